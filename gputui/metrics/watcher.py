"""A running job's progress, ETA and metrics. It runs in the keeper, so it imports little."""

from __future__ import annotations

import json
import re

from gputui.metrics.curves import LOG, MOST_METRICS, REPORTED, SIDE_BAR, Curves
from gputui.metrics.eta import Estimator
from gputui.metrics.follower import Follower
from gputui.metrics.formats import FormatReader, is_whole_bar
from gputui.metrics.odometer import Odometer
from gputui.metrics.paths import points_path
from gputui.metrics.pattern import PatternReader
from gputui.metrics.pointfile import PointWriter
from gputui.metrics.progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from gputui.metrics.files.finder import Finder
    from gputui.metrics.files.reading import MetricFiles
    from gputui.model.records import Doubts, Report

_FOR_LINES, _FOR_FILES = 0.1, 0.35  # seconds of CPU time for each poll
_USUAL_WORDS = (b"loss", b"acc", b"score", b"reward", b"epoch", b"%|")
_COUNTERS = {"step", "global_step", "epoch"}
_MOST_WORDS = 40
_STDIO_BUFFER = 4096
_encode = json.JSONEncoder(separators=(",", ":")).encode


class _Stream:
    def __init__(self, path: str, reader: FormatReader | PatternReader, curves: Curves) -> None:
        self._curves = curves
        self.follower = Follower(path)
        self._reader = reader
        self._read_early = ""  # a bar that was read before its line ended
        self._held = ""

    def read(self, seconds: float, patience: float, words: Callable[[], list[bytes]]) -> bool:
        """True if some lines were lost."""
        lost = False
        for line in self.follower.read(seconds, patience, words):
            early, self._read_early = self._read_early, ""
            if line is None:
                self._curves.missed_some(SIDE_BAR, LOG)
                lost = True
                if isinstance(self._reader, FormatReader):
                    self._reader.skipped()
            elif line != early:
                self._reader.read(line)
        return lost

    def read_open_bar(self) -> None:
        line = self.follower.unfinished
        if line == self._read_early or self.follower.is_behind or not is_whole_bar(line):
            return
        if line != self._held and isinstance(self._reader, FormatReader) and self._reader.may_be_nested(line):
            self._held = line
            return
        self._read_early = line
        self._reader.read(line)

    def read_last_line(self) -> None:
        line = self.follower.unfinished
        # A killed program's output stops where its buffer last filled, perhaps inside a number.
        if line and line != self._read_early and (self.follower.offset % _STDIO_BUFFER or is_whole_bar(line)):
            self._read_early = line
            self._reader.read(line)


class Watcher:
    patience = 15.0  # the longest catching up that is attempted, in seconds of CPU time
    tells_doubts = False  # a scheduler of the first release would take them for curves

    def __init__(
        self, paths: list[str], report_path: str, pattern: str | None, metric: str | None = None
    ) -> None:
        """Keepers of the first release make one too, and call only `poll` and `finish`."""
        self._points = PointWriter(points_path(paths[0]))
        self._curves = Curves(self._points, metric)
        self._progress = PatternReader(pattern, self._curves) if pattern else Progress()
        self._streams = [_Stream(path, self._new_reader(), self._curves) for path in dict.fromkeys(paths)]
        self._reports = Follower(report_path)
        self._files: MetricFiles | None = None
        self._reported_progress: float | None = None
        self._estimator = Estimator()
        self._odometers: dict[str, Odometer] = {}  # by one of a report's names
        self._lost_lines = False
        self._last: Report = (None, None, None, None)

    def _new_reader(self) -> FormatReader | PatternReader:
        progress = self._progress
        return FormatReader(progress, self._curves) if isinstance(progress, Progress) else progress

    def also_read(self, finder: Finder, libraries: list[str]) -> None:
        from gputui.metrics.files.reading import MetricFiles

        self._files = MetricFiles(finder, self._curves, libraries)

    @property
    def log_was_rewritten(self) -> bool:
        return any(stream.follower.was_rewritten for stream in self._streams)

    def poll(self, elapsed: float) -> Report | None:
        """The news, if there is any. The ETA is as of `elapsed`, the seconds since the job started."""
        self.catch_up(self.patience)
        for stream in self._streams:
            stream.read_open_bar()
        self._points.flush()
        doubts = self._doubts(ended=False)
        if not self._curves.changed and (self._fraction(), doubts) == (self._last[0], self._last[3]):
            return None
        return self._report(self._estimator.update(elapsed, self._fraction()), doubts)

    def catch_up(self, patience: float) -> bool:
        """Read for a moment. True if more is left, which should take no more than `patience` seconds."""
        for line in self._reports.read(_FOR_FILES, patience):
            if line is None:
                self._curves.missed_some(REPORTED)
            else:
                self._read_report(line)
        if self._files:
            self._files.read(_FOR_FILES)
        is_behind = self._reports.is_behind or bool(self._files and self._files.is_behind)
        for stream in self._streams:
            self._lost_lines |= stream.read(_FOR_LINES / len(self._streams), patience, self._telling_words)
            is_behind |= stream.follower.is_behind
        if is_behind:
            self._points.flush()
        return is_behind

    def finish(self, elapsed: float) -> Report:
        """The final values, where `catch_up` has had its time and more may be left."""
        self.catch_up(_FOR_LINES / len(self._streams) / 2)
        return self.conclude()

    def conclude(self) -> Report:
        """The final values, from what has been read. A job that has ended has no ETA."""
        if last_report := self._reports.unfinished:
            self._read_report(last_report)
        for stream in self._streams:
            if not stream.follower.is_behind:
                stream.read_last_line()
        self._points.flush(last=True)
        return self._report(None, self._doubts(ended=True))

    def _telling_words(self) -> list[bytes]:
        """Output that has none of these has no value of a metric that is known or expected."""
        if not isinstance(self._progress, Progress):
            return []
        names = [name for name, latest in self._curves.by_name.items() if latest.source <= LOG]
        ends = (
            re.findall(r"[a-z]+|$", name.lower())[-2:][0]
            for name in (*names, self._curves.ranking_metric or "loss")
        )
        words = {*_USUAL_WORDS, *(end.encode() for end in ends)}
        return list(words) if len(words) <= _MOST_WORDS else []

    def _doubts(self, ended: bool) -> Doubts | None:
        if not self.tells_doubts:
            return None
        files = self._files
        unread = files.unread_sources() if files and (ended or not files.is_behind) else set()
        if ended and any(stream.follower.is_behind for stream in self._streams):
            unread |= {SIDE_BAR, LOG}
        if ended and self._reports.is_behind:
            unread.add(REPORTED)
        by_name = self._curves.by_name.items()
        stale = [name for name, latest in by_name if latest.may_be_stale or latest.source in unread]
        troubles = [*(files.troubles()[:3] if files else ()), *filter(None, [self._points.trouble])]
        if self._curves.crowded:
            troubles.append(f"only {MOST_METRICS} of its metrics are kept")
        if self._lost_lines and by_name and not stale and not self.log_was_rewritten:
            troubles.append("it printed faster than could be read, so its curves have gaps")
        return {"stale": stale, "troubles": troubles} if stale or troubles else None

    def _read_report(self, line: str) -> None:
        try:
            report = json.loads(line, parse_int=float)
        except (ValueError, RecursionError):
            return
        if not isinstance(report, dict):
            return
        match report.get("progress"):
            case [float(done), float(total)] if total > 0 and done / total >= 0:
                if self._reported_progress is None:
                    self._estimator = Estimator()  # the log's figure was on another scale
                self._reported_progress = min(1.0, done / total)
        if isinstance(metrics := report.get("metrics"), dict):
            numbers = {name: value for name, value in metrics.items() if isinstance(value, float)}
            step, at = (
                value if isinstance(value := report.get(key), float) else None for key in ("step", "time")
            )
            if step is not None:
                step = self._odometers.setdefault(
                    min(numbers.keys() - _COUNTERS, default=""), Odometer()
                ).steps(step)
            self._curves.record(numbers, REPORTED, step, coarse=report.get("coarse") is True, at=at)

    def _fraction(self) -> float | None:
        if self._reported_progress is not None:
            return self._reported_progress
        if self._progress.value is None and isinstance(self._progress, Progress):
            return self._progress.lightning.value
        return self._progress.value

    def _report(self, eta: float | None, doubts: Doubts | None) -> Report:
        metrics = self._last[2]
        if self._curves.changed:
            latest = {name: point.value for name, point in self._curves.by_name.items()}
            metrics, self._curves.changed = _encode(latest), False
        self._last = (self._fraction(), eta, metrics, doubts)
        return self._last
