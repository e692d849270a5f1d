"""One attempt, from its launch until the last of its descendants is gone."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from gputui.keeper import journal
from gputui.keeper.reading import Reading
from gputui.keeper.spawn import CannotStart, NoSpace, RanBefore, spawn
from gputui.metrics.paths import points_path
from gputui.system.disk import disk_usage
from gputui.system.freezing import freeze, thaw
from gputui.system.processes import (
    Process,
    StartTimes,
    Stopper,
    all_processes,
    descendants,
    look_up,
    send_signals,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.keeper.aftermath import Aftermath
    from gputui.keeper.console import Console
    from gputui.keeper.messages import About, Order, Record, Result, Stopped
    from gputui.model.records import Report

READ_EVERY = 0.5
LOOK_EVERY = 0.05
LINGER = 3.0  # for what the job leaves behind to finish by itself: a tee, an upload
LINGER_AT_SHUTDOWN = 90.0  # for a checkpoint; it is what systemd gives
NEVER = float("inf")
_START_TIMES = StartTimes()


class Attempt:
    def __init__(self, order: Order, environment: dict[str, str], journal_fd: int) -> None:
        self.order = order
        self.record: Record = {
            "version": journal.VERSION,
            "job": order["job"],
            "attempt": order["attempt"],
            "about": _about(order),
        }
        self.report: Report | None = None
        self.over = False
        self.first_signal: int = _signal.SIGTERM  # when it is stopped
        self.has_company = False  # a scheduler that the job started is now our child
        self._journal = journal_fd
        self._result: Result = {"started_at": time.time(), "cpu_time": 0.0, "max_rss": 0}
        self._began = time.monotonic()
        self._deadline = self._began + (order["timeout"] or NEVER)
        self._read_at = self._began + READ_EVERY
        self._exited_at: float | None = None  # of its first process, or of the last work that this left
        self._work: set[int] | None = None  # the pids of that work, once they have been sought
        self._orphan_status: int | None = None  # of the first orphan that failed by itself
        self._aftermath: Aftermath | None = None
        self._stopper: Stopper | None = None
        self._frozen_at: float | None = None
        self._pid = 0
        self._copiers: list[int] = []  # our own children, which write its logs
        self._console: Console | None = None
        self._start(environment)

    def _start(self, environment: dict[str, str]) -> None:
        try:
            journal.write(self._journal, self.record)  # the claim: from here on it is never run again
            tick = _START_TIMES.tick()
            self._pid, denied, self._console = spawn(self.order, environment, self._copiers)
            self._reading = Reading(self.order, environment, self._pid, self._result["started_at"])
        except RanBefore:
            self._result["ran_before"] = True
            self._reading = Reading(self.order, environment, 0, 0)
            self._finish()
        except NoSpace as error:
            self._finish({"no_space": True, "obstacle": str(error)})
        except OSError:
            self._finish({"no_space": True})
        except CannotStart as error:
            self._finish({"error": str(error)[:500]})
        else:
            if denied:
                self._result["denied"] = self.record["denied"] = denied
            self.record.update({"pid": self._pid, "started": _START_TIMES.of(self._pid, tick)})
            self._write()

    def interrupt(self, sender: int | None = None) -> None:
        """However it ends from now on, it may only have saved and left. It gets no signal of ours."""
        if sender in (self._pid, *(process.pid for process in self._processes())):
            return  # as in `kill $PPID`
        self.set_frozen(False)
        if self._exited_at is None or self._seek_work():
            self._result["interrupted"] = True

    def stop(self, why: Stopped, force: bool = False, already_signalled: bool = False) -> None:
        self.set_frozen(False)
        all_gone = self._reap()
        if self._exited_at is None or (not all_gone and self._seek_work()):
            self._result.setdefault("stopped", why)
        now = time.monotonic()
        if self._stopper is None:
            self._stopper = Stopper(self.order["grace"], now, self.first_signal)
            if already_signalled:
                self._stopper.count_as_warned(self._processes())
        if force:
            self._stopper.end_grace(now)

    def set_frozen(self, frozen: bool) -> None:
        """Its clocks stand still meanwhile."""
        if frozen and self._frozen_at is None and self._stopper is None:
            self._frozen_at = time.monotonic()
            freeze(self._processes)
        elif not frozen and self._frozen_at is not None:
            seconds, self._frozen_at = time.monotonic() - self._frozen_at, None
            self._began += seconds
            self._deadline += seconds
            thaw(self._processes)

    def seconds_to_wait(self) -> float:
        if self._frozen_at is not None:
            return NEVER
        if self._stopper:
            return self._stopper.pause(time.monotonic())
        if self._exited_at is not None and not self._work:
            return LOOK_EVERY
        return max(0, min(self._deadline, self._read_at) - time.monotonic())

    def advance(self) -> bool:
        """Do what is due. True if there is a new report."""
        if self.over:
            return False
        if self._reap():
            self._finish()
            return False
        if self._frozen_at is not None:
            return False
        now = time.monotonic()
        if now >= self._deadline and self._stopper is None:
            self.stop("timeout")
        if self._stopper or (self._exited_at is not None and not self._work):
            self._clear_up(now)
        if now < self._read_at or self.over:
            return False
        self._read_at = now + READ_EVERY
        return self._read_output(final=False)

    def _reap(self) -> bool:
        """True once we have no child left. As a subreaper, we inherit every orphan of the job's."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                return True
            if not pid:
                return False
            self._result["cpu_time"] += usage.ru_utime + usage.ru_stime
            self._result["max_rss"] = max(self._result["max_rss"], usage.ru_maxrss // 1024)
            if pid in self._copiers:
                self._copiers.remove(pid)
            elif pid == self._pid and self._exited_at is None:
                self._exited_at = time.monotonic()
                self._result["status"] = os.waitstatus_to_exitcode(status)
            elif status and not self._stopper and not self._orphan_status:
                self._orphan_status = os.waitstatus_to_exitcode(status)
            if self._work and pid in self._work:
                self._work.remove(pid)
                self._exited_at = time.monotonic()

    def _processes(self) -> list[Process]:
        """The job's own."""
        others = [process for process in all_processes() if process.pid not in self._copiers]
        left, self.has_company = descendants([os.getpid()], others)
        return left

    def _examined(self) -> Aftermath:
        if self._aftermath is None:
            from gputui.keeper.aftermath import Aftermath

            self._aftermath = Aftermath(self.order)
        return self._aftermath

    def _seek_work(self) -> bool:
        """Whether work that the shell started with `&` is still running."""
        if self._work is None:
            self._work = set()
            try:
                self._work = self._examined().work_among(self._processes())
            except Exception as error:  # gputui may have been upgraded or removed under this keeper
                self._result["unread"] = repr(error)[:200]
        return bool(self._work)

    def _clear_up(self, now: float) -> None:
        left = self._processes()
        if self._console and self._stopper and len(left) == 1:
            self._console.hang_up_on_shell(left[0])
        if self._exited_at is not None:
            if self._console and not left:
                self._console.tell_of_end()
            if self.has_company and not left:
                self._finish()
                return
            linger = LINGER_AT_SHUTDOWN if "interrupted" in self._result else min(LINGER, self.order["grace"])
            lingered = now >= self._exited_at + linger
            if lingered and not left and self._copiers:
                # A process that is not ours holds their pipe. A console only waits for a slow reader.
                if self._stopper or not self._console:
                    for copier in filter(None, map(look_up, self._copiers)):
                        send_signals(copier, _signal.SIGKILL)
            elif self._stopper is None and lingered and not self._seek_work():
                self._result["left_behind"] = len(left)
                self.stop("left behind")
        if self._stopper:
            self._stopper.press(left, now)

    def _finish(self, never_ran: Result | None = None) -> None:
        if self._console:
            self._console.tell_of_end()
        self._result.update(never_ran or {})
        self._result["ended_at"] = time.time()
        if never_ran or not self._reading.has_left_nothing():
            self._take_stock(has_run=not never_ran)
        self.record["result"] = self._result
        try:
            self._look_for_hidden_failure()
        except Exception:  # no fault here may cost the run its result
            pass
        self._write()
        self.over = True

    def _take_stock(self, has_run: bool) -> None:
        files = [self.order["folder"], *self.order["logs"]]
        if has_run and self._read_output(final=True):
            journal.write_report(self._journal, self.record, self.report)
            files.append(points_path(self.order["logs"][0]))
        if "snapshot" in self.order and "ran_before" not in self._result:
            from gputui.keeper.snapshot import leave

            self._result.update(leave(self.order))
        self._result["disk"] = disk_usage(files, 5000)

    def _look_for_hidden_failure(self) -> None:
        order, pipeline = self.order, []
        if "PIPESTATUS" in order["argvs"][0][-1]:
            pipeline = _take_statuses(f"{order['folder']}/.pipeline-{order['attempt']}")
        if self._result.get("status") != 0 or "stopped" in self._result:
            return
        has_traceback = self._reading.watcher is not None and any(map(_has_traceback, order["logs"]))
        if any(pipeline) or self._orphan_status or has_traceback:
            self._result["hidden_failure"] = self._examined().hidden_failure(pipeline, self._orphan_status)

    def _write(self) -> None:
        try:
            journal.write(self._journal, self.record)
        except OSError:
            pass  # a full copy-on-write disk; a scheduler that is listening still hears

    def _read_output(self, final: bool) -> bool:
        reading, elapsed = self._reading, time.monotonic() - self._began
        hurried = "stopped" in self._result or "interrupted" in self._result
        report = reading.finish(elapsed, hurried) if final else reading.poll(elapsed)
        if reading.fault:
            self._result["unread"], self._read_at = reading.fault, NEVER
        if reading.watcher and reading.watcher.log_was_rewritten:
            self._result["log_rewritten"] = True
        self.report = report or self.report
        return report is not None


def _about(order: Order) -> About:
    command = order.get("command", order["argvs"][0])
    return {
        "keeper": os.getpid(),
        "started_at": time.time(),
        "devices": order["set"].get("GPUTUI_GPUS", ""),
        "command": os.fsencode(command if isinstance(command, str) else " ".join(command))[:600],
        "cwd": os.fsencode(order["cwd"])[:400],
    }


def _has_traceback(path: str) -> bool:
    with open(path, "rb", buffering=0) as log:
        start = max(0, log.seek(0, os.SEEK_END) - 65536)
        return b"Traceback" in os.pread(log.fileno(), 65536, start)


def _take_statuses(path: str) -> list[int]:
    try:
        with open(path, "rb") as file:
            os.unlink(path)
            return [int(word) for word in file.read().split()]
    except OSError:
        return []
