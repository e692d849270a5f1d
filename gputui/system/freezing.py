"""Suspending a job's processes, and letting them go on."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]

from gputui.system.processes import Process, send_signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MOST_ROUNDS = 20


def freeze(find: Callable[[], list[Process]]) -> None:
    """`find` lists parents before their children, so no shell sees a child stop. Any may fork meanwhile."""
    signalled: set[int] = set()
    for _ in range(_MOST_ROUNDS):
        new = [process for process in find() if process.pid not in signalled]
        if not new:
            return
        for process in new:
            signalled.add(process.pid)
            send_signals(process, _signal.SIGSTOP)


def thaw(find: Callable[[], list[Process]]) -> None:
    for process in reversed(find()):
        send_signals(process, _signal.SIGCONT)
