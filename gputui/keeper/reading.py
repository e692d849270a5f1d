"""Reading what an attempt prints and logs, in such a way that no fault there can cost the run."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import time

from gputui.system.home import points_path, report_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from gputui.keeper.messages import Order
    from gputui.metrics.files.finder import Finder
    from gputui.metrics.watcher import Watcher
    from gputui.model.report import Report

    T = TypeVar("T")

PARSE_LIMIT = 2.0  # a job's own pattern may backtrack without end
_LOGGERS_FOLDERS = ("wandb", "runs", "lightning_logs")


class OutputReading:
    def __init__(self, order: Order, environment: dict[str, str], started_at: float) -> None:
        """Make it before the job starts."""
        self._order, self._environment, self._started_at = order, environment, started_at
        self._pid = 0  # it stays so for an attempt that another keeper ran
        self._reports = report_path(order["folder"], order["attempt"])
        self._finder: Finder | None = None
        self.watcher: Watcher | None = None  # once there is something to read
        self.fault: str | None = None  # after one, nothing more is read
        if "metrics_from" in order:
            self._guarded(self._look_before_the_start)

    def _look_before_the_start(self) -> None:
        self._finder = self._new_finder()
        self._finder.before_the_start(self._order["metrics_from"])

    def started(self, pid: int) -> None:
        self._pid = pid
        if self._finder:
            self._finder.processes.take_first(pid)

    @property
    def is_behind(self) -> bool:
        return bool(self.watcher and self.watcher.is_behind and not self.fault)

    def poll(self, elapsed: float) -> Report | None:
        self._guarded(lambda: self._prepare(search=True, last=False))
        watcher = self.watcher
        return self._guarded(lambda: watcher.poll(elapsed)) if watcher else None

    @property
    def has_found_files(self) -> bool:
        return bool(self._finder and self._finder.files)

    def has_left_nothing(self) -> bool:
        """It was over before any search for its files, and its logs and its folder are empty."""
        if not self._pid or self._finder or self.watcher or self.fault:
            return False
        try:
            is_silent = not any(map(_has_content, self._order["logs"]))
            return is_silent and not os.listdir(self._order["folder"]) and not self._has_logged_nearby()
        except OSError:
            return False

    def end(self) -> bool:
        """The job is over. True if much of its output is still to be read, with `catch_up`.

        One that ends before the first poll pays for no search, unless it names its files, has put
        some in its own folder, or a logger's usual folder has changed.
        """
        if self._pid or not os.path.exists(points_path(self._order["logs"][0])):
            self._guarded(lambda: self._prepare(self._pid > 0 and self._may_have_files(), last=True))
        if watcher := self.watcher:
            self._guarded(watcher.end_files)
        return self.catch_up(watcher.patience if watcher else 0)

    def catch_up(self, seconds: float) -> bool:
        """Read for about so much CPU time, and tell whether more is left."""
        deadline, watcher = time.thread_time() + seconds, self.watcher
        while watcher and self._guarded(watcher.catch_up):
            if time.thread_time() > deadline:
                return True
        return False

    def so_far(self) -> Report | None:
        return self._guarded(self.watcher.while_reading) if self.watcher else None

    def conclude(self) -> Report | None:
        if self.watcher:
            return self._guarded(self.watcher.conclude)
        has_points = not self._pid and os.path.exists(points_path(self._order["logs"][0]))
        return self._guarded(self._as_saved) if has_points else None

    def close(self) -> None:
        if self._finder:
            self._finder.close()

    def _as_saved(self) -> Report:
        import json

        from gputui.metrics.pointfile import PointReader
        from gputui.model.report import Report

        by_name = PointReader(points_path(self._order["logs"][0])).read()
        latest = {name: series.values[-1] for name, series in by_name.items()}
        return Report(metrics=json.dumps(latest, separators=(",", ":")) if latest else None)

    def _may_have_files(self) -> bool:
        try:
            has_some = bool(self._finder) or any(name[0] != "." for name in os.listdir(self._order["folder"]))
        except OSError:
            return False
        return has_some or self._has_logged_nearby()

    def _has_logged_nearby(self) -> bool:
        try:
            folders = (f"{self._order['cwd']}/{name}" for name in _LOGGERS_FOLDERS)
            return any(os.path.isdir(path) and os.path.getmtime(path) >= self._started_at for path in folders)
        except OSError:
            return False

    def _has_output(self) -> bool:
        return any(map(_has_content, self._order["logs"])) or os.access(self._reports, os.F_OK)

    def _prepare(self, search: bool, last: bool) -> None:
        order = self._order
        if search:
            self._finder = self._finder or self._new_finder()
            self._finder.look(last)
        finder = self._finder
        if self.watcher is None and ((finder and (finder.files or finder.troubles)) or self._has_output()):
            from gputui.metrics.watcher import Watcher

            self.watcher = Watcher(order["logs"], self._reports, order["pattern"], order.get("metric"))
            if (attempt := order["attempt"]) > 1:
                self.watcher.follow(order["logs"][0].replace(f".{attempt}.log", ".1.log"))
            if finder:
                self.watcher.also_read(finder, order["libraries"])

    def _new_finder(self) -> Finder:
        from gputui.metrics.files.finder import Finder
        from gputui.metrics.files.job_processes import JobProcesses

        order, since = self._order, self._started_at
        processes = JobProcesses(self._pid, since, order["folder"], on_slurm="given_to_sbatch" in order)
        finder = Finder(order["cwd"], order["folder"], order["attempt"], order["logs"], since, processes)
        command = order["command"]
        words = command.split() if isinstance(command, str) else command
        finder.take_hints(words, self._environment, order.get("metrics_from", []))
        return finder

    def _guarded(self, work: Callable[[], T]) -> T | None:
        if self.fault:
            return None
        try:
            _signal.setitimer(_signal.ITIMER_VIRTUAL, PARSE_LIMIT)
            try:
                return work()
            finally:
                _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)
        except Exception as error:
            self.fault = str(error)[:200] or type(error).__name__
            return None


def _has_content(path: str) -> bool:
    try:
        return os.stat(path).st_size > 0
    except OSError:
        return False
