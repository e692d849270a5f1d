"""Talking to the scheduler, and starting one when none runs. `gputui add` loads this: keep it light."""

from __future__ import annotations

import os
import time

from gputui.core.errors import InputError, QueueError
from gputui.system import wire
from gputui.system.processes import original_environment, read_proc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gputui.core.plan import Plan
    from gputui.store.selection import Selection
    from gputui.system.home import Home

PATIENCE = 300.0  # a million jobs take a while to queue
MOST_TRIES = 50


class NotRunning(QueueError):
    pass


def connect(home: Home, start: bool = True) -> wire.Channel:
    deadline = time.monotonic() + 60
    while True:
        try:
            if channel := wire.connect(home.socket):
                return channel
        except OSError as error:
            raise QueueError(f"cannot reach the scheduler at {home.socket}: {error.strerror}") from None
        if not start:
            raise NotRunning("no scheduler is running")
        if time.monotonic() > deadline:
            raise QueueError(f"the scheduler does not start; see {home.scheduler_log}")
        lock = home.try_lock()
        if lock is None:
            time.sleep(0.01)  # another is just starting, or just leaving
        else:
            from gputui.client.starting import start_in_background

            start_in_background(home, lock)


def unwrap(reply: tuple[Any, ...]) -> Any:
    if reply[0] == "input":
        raise InputError(reply[1])
    if reply[0] == "queue":
        raise QueueError(reply[1])
    return reply[1]


def exchange(channel: wire.Channel, request: tuple[Any, ...], patience: float | None) -> Any:
    """The reply, or None if the scheduler went away first."""
    channel.socket.settimeout(patience)
    try:
        channel.send((wire.PROTOCOL, *request))
        while (messages := channel.receive()) == []:
            pass
    except TimeoutError:
        raise QueueError("the scheduler does not answer; is its process suspended?") from None
    return messages and messages[0]


def _umask() -> int:
    """Read without setting it, which would race with other threads."""
    return int(read_proc("self", "status").partition(b"Umask:")[2][:6].strip() or b"22", 8)


def current_folder() -> str:
    """As the shell spells it, symbolic links and all."""
    try:
        real, spelled = os.getcwd(), os.environ.get("PWD", "")
    except FileNotFoundError:
        raise InputError("the current folder no longer exists") from None
    try:
        return spelled if os.path.isabs(spelled) and os.path.samefile(spelled, real) else real
    except OSError:
        return real


class Client:
    """Each request has a connection of its own, so one client serves any number of threads."""

    def __init__(self, home: Home, start: bool = True) -> None:
        self.home = home
        self._start = start

    def ask(self, verb: str, token: str | None = None, patience: float = PATIENCE, **arguments: Any) -> Any:
        for _ in range(MOST_TRIES):
            channel = connect(self.home, self._start)
            try:
                reply = exchange(channel, (verb, arguments, token), patience)
            finally:
                channel.close()
            if reply:
                return unwrap(reply)
        raise QueueError(f"the scheduler keeps failing; see {self.home.scheduler_log}")

    def command(self, verb: str, **arguments: Any) -> Any:
        """Done exactly once, even if the scheduler dies before it answers."""
        return self.ask(verb, f"{time.time():011.0f}-{os.urandom(8).hex()}", **arguments)

    def submit(self, plan: Plan, dry_run: bool = False) -> dict[str, Any]:
        """Gives `ids` and `notices`; a dry run gives no ids, but `jobs`."""
        sent = {**plan, "jobs": []} if dry_run else plan  # only what jobs share is checked there
        answer: dict[str, Any] = self.command(
            "submit", plan=sent, environment=original_environment(), umask=_umask(), dry_run=dry_run
        )
        answer["ids"] = range(answer["first"], answer["first"] + answer["count"])
        answer["notices"] = [*plan["notices"], *answer["notices"]]
        if dry_run:
            from gputui.client.planned import PlannedJobs

            answer["jobs"] = PlannedJobs(plan, answer.pop("settled"))
        return answer

    def steer(self, action: str, selection: Selection, **arguments: Any) -> dict[str, Any]:
        """See scheduler.steering."""
        answer: dict[str, Any] = self.command("steer", action=action, selection=selection, **arguments)
        return answer


def stop_scheduler(home: Home, give_way: bool = False) -> dict[str, Any] | None:
    """Its last status, once it has let go of the queue; None if none was running."""
    try:
        channel = connect(home, start=False)
    except NotRunning:
        return None
    try:
        reply = exchange(channel, ("stop", {"give_way": give_way}, None), 60)
        status: dict[str, Any] | None = reply and unwrap(reply)
        while channel.receive() is not None:
            pass
        return status
    finally:
        channel.close()
