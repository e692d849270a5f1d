"""PyTorch processes near a job's folder that are not the job's, such as a run that was started by hand."""

from __future__ import annotations

import os
import time

from gputui.metrics.files.job_processes import folder_of
from gputui.system.processes import read_proc

_IDLE_TICKS = 3  # between two looks; a notebook that is left open takes no more


def _has_pytorch(pid: int) -> bool | None:
    """Return None if it is no Python, or has ended."""
    try:
        if "python" not in os.readlink(f"/proc/{pid}/exe"):
            return None
        with open(f"/proc/{pid}/maps", "rb") as maps:
            return b"/libtorch" in maps.read()
    except OSError:
        return None


def _ticks(pid: int) -> int | None:
    fields = read_proc(pid, "stat").rpartition(b")")[2].split()
    return int(fields[11]) + int(fields[12]) if fields else None


class OutsideRuns:
    def __init__(self, cwd: str) -> None:
        self._cwd = os.path.join(os.path.realpath(cwd), "")
        self._ages: dict[int, int] = {}  # in looks, of those that may yet load PyTorch
        self._ticks: dict[int, int | None] = {}  # the CPU time of those that have
        self.last_busy = 0.0  # when one of them may last have been at work

    @property
    def is_any_open(self) -> bool:
        return bool(self._ticks)

    def refresh(self, new: set[int]) -> None:
        for pid in new:
            folder = os.path.join(folder_of(pid) or "\0", "")
            if folder.startswith(self._cwd) or self._cwd.startswith(folder):
                self._ages[pid] = 0
        for pid, age in list(self._ages.items()):
            self._ages[pid] = age + 1
            if age.bit_count() <= 1 or age % 64 == 0:  # ever less often
                loaded = _has_pytorch(pid)
                if loaded is not False:
                    del self._ages[pid]
                if loaded:
                    self._ticks[pid], self.last_busy = _ticks(pid), time.time()
        for pid, before in list(self._ticks.items()):
            self._ticks[pid] = now = _ticks(pid)
            if now is None or before is None or now - before > _IDLE_TICKS:
                self.last_busy = time.time()
            if now is None:
                del self._ticks[pid]
