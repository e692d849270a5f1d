"""A running job's progress, ETA and metrics. It runs in the keeper, so it imports little."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress

from gputui.metrics.bars import is_whole_bar
from gputui.metrics.counters import read_counters
from gputui.metrics.curves import COARSE, EXACT, LOG, MOST_METRICS, REPORTED, SIDE_BAR, Curves
from gputui.metrics.eta import Estimator
from gputui.metrics.follower import Follower
from gputui.metrics.formats import FormatReader
from gputui.metrics.lightning import BANNER
from gputui.metrics.multirun import Multirun
from gputui.metrics.notes import note_curves
from gputui.metrics.pace import Pace
from gputui.metrics.pattern import PatternReader
from gputui.metrics.pointfile import PointWriter
from gputui.metrics.progress import Progress
from gputui.metrics.ranks import Ranks
from gputui.metrics.recorder import ValueRecorder
from gputui.metrics.running_count import RunningCount
from gputui.metrics.shortcuts import Shortcuts
from gputui.metrics.unwrapping import unwrapped
from gputui.model.report import MetricNotes, Report
from gputui.system.home import origins_path, points_path, write_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from gputui.metrics.files.finder import Finder
    from gputui.metrics.files.reading import MetricFiles

_SLICE = 0.05  # seconds of CPU time for each source, in one call
_COUNTERS = {"step", "global_step", "epoch"}
_RESUMING = re.compile(
    r"(?i)\bresum(?:ed|ing)\b|\b(?:load|restor)(?:ed|ing) (?:\w+ from )?(?:from |the )*checkpoint(?! shards)"
)
_STDIO_BUFFER = 4096
_encode = json.JSONEncoder(separators=(",", ":")).encode


class _Stream:
    def __init__(self, path: str, reader: FormatReader | PatternReader, read: Callable[[str], None]) -> None:
        self.follower = Follower(path)
        self.reader, self._read = reader, read
        self._read_early = ""  # a bar that was read before its line ended
        self._held = ""

    def read_line(self, line: str) -> None:
        early, self._read_early = self._read_early, ""
        if line != early:
            self._read(line)

    def read_open_bar(self) -> None:
        line = self.follower.unfinished
        if line == self._read_early or self.follower.is_behind or not is_whole_bar(line):
            return
        if line != self._held and isinstance(self.reader, FormatReader) and self.reader.may_be_nested(line):
            self._held = line
            return
        self._read_early = line
        self._read(line)

    def read_last_line(self) -> None:
        line = self.follower.unfinished
        # A killed program's output stops where its buffer last filled, perhaps inside a number.
        if line and line != self._read_early and (self.follower.offset % _STDIO_BUFFER or is_whole_bar(line)):
            self._read_early = line
            self._read(line)
        if isinstance(self.reader, FormatReader):
            self.reader.settle()


class Watcher:
    patience = 0.3  # seconds of reading for which a job that has ended may keep its GPUs

    def __init__(
        self, paths: list[str], report_path: str, pattern: str | None, metric: str | None = None
    ) -> None:
        self._points, self._origins = PointWriter(points_path(paths[0])), origins_path(paths[0])
        self._curves = Curves(self._points, metric)
        self._progress = PatternReader(pattern, self._curves) if pattern else Progress()
        self._recorder = (
            self._progress.recorder
            if isinstance(self._progress, PatternReader)
            else ValueRecorder(self._curves)
        )
        self._ranks = Ranks(self._curves, self._recorder.calls)
        self._streams = dict(map(self._open, dict.fromkeys(paths)))
        self._reports = Follower(report_path)
        self._files: MetricFiles | None = None
        self._reported_progress: float | None = None
        self._reported_fold: float | None = None
        self._estimator, self._pace, self._multirun = Estimator(), Pace(), Multirun()
        self._running_counts: dict[str, RunningCount] = {}  # by one of a report's names
        self._last = Report()
        self._ranked: str | None = None
        self._has_resumed = False
        self._first_log: str | None = None  # of the first attempt, until this one says that it resumes
        self.is_behind = False

    def _open(self, path: str) -> tuple[_Stream, Shortcuts]:
        progress = self._progress
        reader = (
            FormatReader(progress, self._curves, self._recorder)
            if isinstance(progress, Progress)
            else progress
        )
        stream = _Stream(path, reader, lambda line: self._read_line(reader, line))
        return stream, Shortcuts(stream.read_line, self._curves, self._recorder.calls)

    def _read_line(self, reader: FormatReader | PatternReader, line: str) -> None:
        self._curves.origin = line
        if BANNER in line:
            self._curves.under_lightning = True
        elif "[HYDRA]" in line:
            self._multirun.read(line)
            return
        elif self._first_log and _RESUMING.search(line, 0, 300):
            self._resume(self._first_log)
        if isinstance(reader, PatternReader) or not self._ranks.take(line):
            reader.read(line)
            self._note_pace(LOG)

    def _note_pace(self, source: int | None = None) -> None:
        """Call this right after a line of that source, or with none for a file."""
        curves, wanted = self._curves, self._curves.ranking_metric
        if not wanted:
            return
        if self._ranked not in curves.by_name or (self._ranked != wanted and wanted in curves.by_name):
            alike = (name for name in curves.by_name if name.lower().endswith(wanted.lower()))
            self._ranked = wanted if wanted in curves.by_name else next(alike, None)
        if latest := curves.by_name.get(self._ranked or ""):
            if latest.source == source:
                self._pace.note_point(latest.step, self._fraction())
            elif source is None and LOG < latest.source < REPORTED:
                self._pace.note_point(latest.step, self._pace.progress_at(latest.at))

    def _resume(self, first_log: str) -> None:
        """A resumed attempt does not show that its epochs count from 0, but the first one did."""
        self._has_resumed, self._first_log = not self._curves.has_results, None
        with suppress(OSError, ValueError), open(origins_path(first_log)) as file:
            epochs = (read_counters(line.lower()).epoch for line in json.load(file).values())
            if self._has_resumed and next((epoch for epoch in epochs if epoch is not None), None) == 0:
                self._recorder.steps.first_epoch = 0

    def follow(self, first_log: str) -> None:
        """This is a later attempt, which may resume from a checkpoint."""
        self._first_log = first_log

    def also_read(self, finder: Finder, libraries: list[str]) -> None:
        from gputui.metrics.files.reading import MetricFiles

        self._files = MetricFiles(finder, self._curves, libraries)

    def poll(self, elapsed: float) -> Report | None:
        """Return the news, if there is any. The ETA is as of `elapsed`, the seconds since the job started."""
        self.catch_up()
        for stream in self._streams:
            stream.read_open_bar()
        self._save()
        notes = self._notes(ended=False)
        if not self._curves.changed and (self._fraction(), notes) == (self._last.progress, self._last.notes):
            return None
        return self._report(self._estimator.update(elapsed, self._fraction()), notes)

    def catch_up(self, seconds: float = _SLICE) -> bool:
        """Read for a moment. True if more is left."""
        self._curves.origin = "gputui.current_job()"
        for lines in self._reports.read(min(seconds, _SLICE)):
            for line in lines:
                self._read_report(line)
        began = time.time()
        for stream, shortcuts in self._streams.items():
            for lines in stream.follower.read(min(seconds, _SLICE)):
                shortcuts.read(lines if isinstance(stream.reader, PatternReader) else unwrapped(lines))
        if not any(stream.follower.is_behind for stream in self._streams):
            self._curves.folds.log_read_at = began
        self._pace.note_progress(time.time(), self._fraction())
        if self._files:
            self._files.read(min(seconds, _SLICE))
            self._note_pace()
        followers = (self._reports, *(stream.follower for stream in self._streams))
        self.is_behind = any(each.is_behind for each in followers) or bool(
            self._files and self._files.is_behind
        )
        if self.is_behind:
            self._points.flush()
        return self.is_behind

    def end_files(self) -> None:
        """The job is over, so whatever its files gain from now on is another's."""
        if self._files:
            self._files.end()

    def conclude(self) -> Report:
        """Return the final values, from what has been read. A job that has ended has no ETA."""
        if last_report := self._reports.unfinished:
            self._read_report(last_report)
        for stream in self._streams:
            if not stream.follower.is_behind:
                stream.read_last_line()
        self._save(last=True)
        return self._report(None, self._notes(ended=True))

    def while_reading(self) -> Report:
        """Report on a job that is over. If no other report follows, what was not read stays flagged."""
        return self._report(
            None, {**(self._notes(ended=True) or {"stale": [], "troubles": []}), "is_reading": True}
        )

    def _save(self, last: bool = False) -> None:
        self._points.flush(last)
        if self._curves.has_new_names:
            origins = {name: latest.origin.strip() for name, latest in self._curves.by_name.items()}
            try:
                write_private(self._origins, _encode(origins).encode())
                self._curves.has_new_names = False
            except OSError:
                pass  # the points tell of a full disk

    def _notes(self, ended: bool) -> MetricNotes | None:
        files, curves = self._files, self._curves
        unread = files.unread_sources() if files and (ended or not files.is_behind) else set()
        if ended and any(stream.follower.is_behind for stream in self._streams):
            unread |= {SIDE_BAR, LOG}
        if ended and self._reports.is_behind:
            unread.add(REPORTED)
        troubles = [*(files.troubles()[:3] if files else ()), *filter(None, [self._points.trouble])]
        if curves.crowded:
            troubles.append(f"only {MOST_METRICS} of its metrics are kept")
        stale = [name for name, latest in curves.by_name.items() if latest.source in unread]
        notes: MetricNotes = {"stale": stale, "troubles": troubles}
        if self._multirun.runs > 1:
            notes["runs"], notes["troubles"] = self._multirun.runs, [*troubles, self._multirun.in_words()]
        if files and (config := files.config()):
            notes["config"] = config
        note_curves(notes, curves, self._recorder.steps.place(), ended)
        if self._has_resumed:
            notes["has_resumed"] = True
        if length := self._pace.length:
            notes["length"] = length
        return notes if any(notes.values()) else None

    def _read_report(self, line: str | bytes) -> None:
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
            running_count = self._running_counts.setdefault(
                min(numbers.keys() - _COUNTERS, default=""), RunningCount()
            )
            step = None if step is None else running_count.steps(step)
            self._reported_fold = numbers.get("fold", self._reported_fold)
            kind = COARSE if report.get("coarse") is True else EXACT
            self._curves.record(
                numbers, REPORTED, step, kind, at, running_count.restarts, self._reported_fold
            )
            self._note_pace(REPORTED)

    def _fraction(self) -> float | None:
        if self._reported_progress is not None:
            return self._reported_progress
        if self._progress.value is None and isinstance(self._progress, Progress):
            lightnings = self._progress.lightning.value
            return self._ranks.progress if lightnings is None else lightnings
        return self._progress.value

    def _report(self, eta: float | None, notes: MetricNotes | None) -> Report:
        metrics = self._last.metrics
        if self._curves.changed:
            latest = {name: point.value for name, point in self._curves.by_name.items()}
            metrics, self._curves.changed = _encode(latest), False
        self._last = Report(self._fraction(), eta, metrics, notes)
        return self._last
