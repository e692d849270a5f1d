"""One attempt, from its launch until the last of its descendants is gone."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from gputui.keeper import journal
from gputui.keeper.spawn import CannotStart, NoSpace, spawn
from gputui.system.disk import disk_usage
from gputui.system.home import report_path
from gputui.system.processes import Stopper, all_processes, descendants, look_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gputui.keeper.spawn import Order
    from gputui.output.watcher import Report, Watcher

READ_EVERY = 0.5
LOOK_EVERY = 0.05
LINGER = 3.0  # for what the job leaves behind to finish by itself: a tee, an upload
PARSE_LIMIT = 2.0  # a job's own pattern may backtrack without end
NEVER = float("inf")


class Attempt:
    def __init__(self, order: Order, environment: dict[str, str], journal_fd: int) -> None:
        self.order = order
        self.record: dict[str, Any] = {
            "version": journal.VERSION,
            "job": order["job"],
            "attempt": order["attempt"],
        }
        self.report: Report | None = None
        self.over = False
        self.has_company = False  # a scheduler that the job started is now our child
        self._journal = journal_fd
        self._result: dict[str, Any] = {"started_at": time.time(), "cpu_time": 0.0, "max_rss": 0}
        self._began = time.monotonic()
        self._deadline = self._began + (order["timeout"] or NEVER)
        self._read_at = self._began + READ_EVERY
        self._exited_at: float | None = None
        self._stopper: Stopper | None = None
        self._watcher: Watcher | None = None
        self._pid = 0
        self._start(environment)

    def _start(self, environment: dict[str, str]) -> None:
        try:
            journal.write(self._journal, self.record)  # the claim: from here on it is never run again
            self._pid = spawn(self.order, environment)
        except NoSpace as error:
            self._finish(no_space=True, obstacle=str(error))
        except OSError:
            self._finish(no_space=True)
        except CannotStart as error:
            self._finish(error=str(error)[:500])
        else:
            process = look_up(self._pid)
            self.record.update(pid=self._pid, started=process.started if process else 0)
            self._write()

    def stop(self, why: str, force: bool = False, already_signalled: bool = False) -> None:
        self._reap()
        if self._exited_at is None:
            self._result.setdefault("stopped", why)
        now = time.monotonic()
        if self._stopper is None:
            self._stopper = Stopper(self.order["grace"], now)
            if already_signalled:
                self._stopper.count_as_warned(descendants([os.getpid()], all_processes())[0])
        if force:
            self._stopper.end_grace(now)

    def seconds_to_wait(self) -> float:
        if self._stopper:
            return self._stopper.pause(time.monotonic())
        if self._exited_at is not None:
            return LOOK_EVERY
        return max(0, min(self._deadline, self._read_at) - time.monotonic())

    def advance(self) -> bool:
        """Do what is due. True if there is a new report."""
        if self.over:
            return False
        if self._reap():
            self._finish()
            return False
        now = time.monotonic()
        if now >= self._deadline and self._stopper is None:
            self.stop("timeout")
        if self._stopper or self._exited_at is not None:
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
            if pid == self._pid and self._exited_at is None:
                self._exited_at = time.monotonic()
                self._result["status"] = os.waitstatus_to_exitcode(status)

    def _clear_up(self, now: float) -> None:
        left, self.has_company = descendants([os.getpid()], all_processes())
        if self._exited_at is not None:
            if self.has_company and not left:
                self._finish()
                return
            if self._stopper is None and now >= self._exited_at + min(LINGER, self.order["grace"]):
                self._result["left_behind"] = len(left)
                self.stop("left behind")
        if self._stopper:
            self._stopper.press(left, now)

    def _finish(self, **fields: object) -> None:
        self._result.update(fields, ended_at=time.time())
        self._result["disk"] = disk_usage([self.order["folder"], *self.order["logs"]], 5000)
        self.record["result"] = self._result
        if not fields and self._read_output(final=True):
            journal.write_report(self._journal, self.record, self.report)
        self._write()
        self.over = True

    def _write(self) -> None:
        try:
            journal.write(self._journal, self.record)
        except OSError:
            pass  # a full copy-on-write disk; a scheduler that is listening still hears

    def _read_output(self, final: bool) -> bool:
        order = self.order
        if self._read_at == NEVER:
            return False
        reports = report_path(order["folder"], order["attempt"])
        if self._watcher is None and not any(map(_has_content, (*order["logs"], reports))):
            return False
        try:
            _signal.setitimer(_signal.ITIMER_VIRTUAL, PARSE_LIMIT)
            try:
                if self._watcher is None:
                    from gputui.output.watcher import Watcher

                    self._watcher = Watcher(order["logs"], reports, order["pattern"])
                elapsed = time.monotonic() - self._began
                report = self._watcher.finish(elapsed) if final else self._watcher.poll(elapsed)
            finally:
                _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)
        except Exception as error:  # no fault in reading output may cost the run
            self._result["unread"] = str(error)[:200] or type(error).__name__
            self._read_at = NEVER
            return False
        self.report = report or self.report
        return report is not None


def _has_content(path: str) -> bool:
    try:
        return os.stat(path).st_size > 0
    except OSError:
        return False


def _too_slow(*_: object) -> None:
    raise TimeoutError("the pattern is too slow")


class Signals:
    """Makes this process a keeper: it adopts orphans, and signals only wake it."""

    def __init__(self) -> None:
        import _ctypes

        class Prctl(_ctypes.CFuncPtr):  # all of ctypes would add a megabyte
            _flags_ = _ctypes.FUNCFLAG_CDECL

        prctl = Prctl(_ctypes.dlsym(_ctypes.dlopen(None), "prctl"))  # type: ignore[arg-type]
        set_child_subreaper = 36
        prctl(set_child_subreaper, 1, 0, 0, 0)
        self.fd, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT):
            _signal.signal(number, lambda *_: None)
        _signal.signal(_signal.SIGVTALRM, _too_slow)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
        os.umask(0o077)

    def terminated(self) -> bool:
        """Take the signals that have come, and say whether SIGTERM was among them."""
        try:
            return _signal.SIGTERM in os.read(self.fd, 4096)
        except BlockingIOError:
            return False
