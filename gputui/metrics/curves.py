"""Where an attempt's sources meet: which of them owns a name, and where a value goes. Nothing is erased."""

from __future__ import annotations

import time
from math import inf

from gputui.metrics.directions import may_hold_a_place
from gputui.metrics.folds import MOST_FOLDS, Folds, without_what_follows
from gputui.metrics.names import AFTERWARDS, KNOB, is_result, kind_of
from gputui.metrics.pointfile import PointWriter
from gputui.metrics.runs import MOST_LAPS, Laps, run_starts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from gputui.metrics.folds import Figures
    from gputui.metrics.steps import Place, TrainingLoop
    from gputui.model.report import Declared, RunStart

MOST_METRICS = 512
LONGEST_NAME = 128
LAST_STEP = 1e15  # a double counts exactly up to here
_MOST_AFTERWARDS = 3  # more values at one step than this are no evaluations
_MOST_FOLDED = 32  # metrics

# Where a value comes from. For one name, a later source in this list silences the earlier ones.
SIDE_BAR, WANDB_SUMMARY, LOG, CSV, WANDB, EVENTS, REPORTED = range(7)
# What a second value at one step is: usually an evaluation after training; usually just another value, as in
# an epoch; surely another, since training has moved on; or a newer state of the same one, as on a bar.
# A tested value looks like an evaluation after training, whatever its step.
EXACT, COARSE, FURTHER, REDRAWN, TESTED = range(5)

Point = tuple[float, float, float]  # a step, a value and a time


class Latest:
    __slots__ = (
        "apart",
        "at",
        "counted",
        "furthest",
        "gap",
        "has_laps_for_parts",
        "held",
        "in_epochs",
        "is_a_count",
        "laps",
        "lone_steps",
        "loop",
        "origin",
        "parts",
        "provisional_at",
        "source",
        "step",
        "value",
    )

    def __init__(self, source: int, counted: bool, origin: str) -> None:
        self.source = source
        self.counted = counted  # its steps are a count of reports
        self.is_a_count = False  # so they are, though its logger states them
        self.provisional_at: Place | None = None  # where training stood, if it is an evaluation's so far
        self.in_epochs = False  # its steps are epochs
        self.loop: TrainingLoop | None = None  # whose steps they are, if it is read from the log
        self.origin = origin  # the line or the file that it first came from
        self.step = self.furthest = -inf
        self.gap = inf  # between its last two steps
        self.value = self.at = 0.0
        self.laps = Laps()
        self.lone_steps = 0.0  # with one value each; -inf once a step has had more
        self.held: list[Point] = []  # its points that are under the name for afterwards
        self.apart: list[Point] = []  # those of earlier laps, which stay there
        self.parts: dict[float | None, Figures] = {}  # by fold, or by lap
        self.has_laps_for_parts = True  # until a value comes from the log, or with its fold


class Curves:
    def __init__(self, points: PointWriter, ranking_metric: str | None = None) -> None:
        self.by_name: dict[str, Latest] = {}
        self.ranking_metric = ranking_metric
        self.changed = self.has_new_names = False
        self.crowded = False  # a metric was left out for want of room
        self.under_lightning = False
        self.origin = ""  # of what is being recorded
        self.declared: dict[str, Declared] = {}
        self.summaries: dict[str, dict[str, float]] = {}  # that the script set: for a metric, each W&B run's
        self.folds = Folds()  # that the log announces
        self._has_stated_folds = False  # as a logger does beside its values
        self._trained_until: dict[int, float] = {}  # by source
        self._points = points
        self._least_worth: tuple[bool, bool, int] = (False, False, -1)  # no name that is kept has less

    @property
    def has_results(self) -> bool:
        return any(map(is_result, self.by_name))

    def end_training(self, source: int, step: float) -> None:
        self._trained_until[source] = step

    def has_trained(self, source: int) -> bool:
        return source in self._trained_until

    def record(
        self,
        values: dict[str, float],
        source: int = LOG,
        step: float | None = None,
        kind: int = EXACT,
        at: float | None = None,
        lap: int | None = None,
        fold: float | None = None,
    ) -> None:
        """With no step, reports are counted from 1. `lap` is how often the steps have started over."""
        at = at or time.time()
        if step is not None and not abs(step) < LAST_STEP:
            step = None
        self._has_stated_folds |= fold is not None
        # A file is not read in step with the log, so it does not know which fold the log is in.
        goes_by_laps = fold is None and source not in (LOG, SIDE_BAR)
        part = lap or 0 if goes_by_laps else self.folds.current if fold is None else fold
        trained_until = self._trained_until.get(source)
        # Lightning logs training at steps counted from 0, and a later evaluation at their number.
        is_lightnings = self.under_lightning and LOG < source < REPORTED
        for name, value in values.items():
            latest = self.by_name.get(name)
            if latest is None or latest.source < source:
                if not (latest := self._begin(name, source, counted=step is None)):
                    continue
            elif latest.source > source:
                continue
            # A bar goes on showing an old value, but each evaluation has its own.
            is_redrawn = kind == REDRAWN and not (latest.provisional_at and (step or 0) > latest.step)
            if is_redrawn and latest.laps.count and repr(value) == repr(latest.value):
                continue
            own = step if step is not None else (latest.step if latest.step > 0 else 0) + latest.counted
            laps = latest.laps
            follows_at_once = 0 < own - latest.step <= 1 + len(latest.held)
            if (lap or 0) > laps.number and len(laps.all) < MOST_LAPS:
                laps.begin(lap or 0, name, own, value)
                latest.apart, latest.held = latest.apart + latest.held, []
            is_at_the_end = (
                (kind == TESTED and own - latest.step != latest.gap)
                or (own == trained_until and latest.step > 0)  # step 0 is before training
                or (is_lightnings and follows_at_once and min(own, latest.gap) > 1)
            )
            if own > latest.furthest and not latest.held and not is_at_the_end:
                self._points.add(name, own, value, at)
                latest.gap, latest.furthest = own - latest.furthest, own
            elif not self._place(name, latest, (own, value, at), kind, values, part, is_at_the_end):
                continue
            latest.step, latest.value, latest.at = own, value, at
            laps.recent.append(value)
            laps.count += 1
            latest.lone_steps += 1
            if step is not None:
                latest.counted = False
            if latest.has_laps_for_parts and not goes_by_laps:
                latest.parts, latest.has_laps_for_parts = {}, False  # they came before the first fold
            own_part = None if goes_by_laps and not latest.has_laps_for_parts else part
            if (figures := latest.parts.get(own_part)) is None:
                if len(latest.parts) <= MOST_FOLDS:
                    latest.parts[own_part] = [value, value, value, own]
            elif figures[1] <= value <= figures[2]:
                figures[0], figures[3] = value, own
            elif figures[1] == figures[2] and may_hold_a_place(name, figures[1]):
                figures[:] = value, value, value, own
            else:
                finite = [figure for figure in (*figures[1:3], value) if figure == figure] or [value]
                figures[:] = value, min(finite), max(finite), own
            self.changed = True

    def note_unit(
        self, names: Iterable[str], source: int, in_epochs: bool, loop: TrainingLoop | None = None
    ) -> None:
        for name in names:
            if (latest := self.by_name.get(name)) and latest.source == source:
                latest.in_epochs, latest.loop = in_epochs, loop

    def note_provisional(self, names: Iterable[str], source: int, place: Place) -> None:
        for name in names:
            if (latest := self.by_name.get(name)) and latest.source == source:
                latest.provisional_at = place

    def _place(
        self,
        name: str,
        latest: Latest,
        point: Point,
        kind: int,
        values: dict[str, float],
        part: float | None,
        is_at_the_end: bool,
    ) -> bool:
        """Place a point that does not simply follow the last. Return False if that series does not get it."""
        step, value, at = point
        if latest.counted and step <= latest.furthest:
            self._put_before(name, latest, step)
        # One value at an earlier step is of its checkpoint. A run that has gone back to it reports more.
        looks_back = step < latest.step == latest.furthest
        trains_again = any(held[0] < latest.step and held[0] != step for held in latest.held)
        may_be_an_evaluation = (is_at_the_end or looks_back or step == latest.step) and not trains_again
        if kind != REDRAWN and latest.parts and may_be_an_evaluation:
            # Two workers may each say it. An evaluation after training is kept, whatever its value.
            is_the_same = (step, value) == (latest.step, latest.value) and part in latest.parts
            if is_the_same and not (is_at_the_end and latest.lone_steps > 1 and not latest.held):
                return False
            # A later training has its own final step, at which a lone value is as regular as the first was.
            is_regular = latest.laps.has_begun_anew() and step == self._trained_until.get(latest.source)
            is_further = not is_regular if step > latest.step else part in latest.parts
            if is_further and self._is_afterwards(latest, COARSE if looks_back else kind, values):
                latest.held.append(point)
                self.record({name + AFTERWARDS: value}, latest.source, step, COARSE, at, latest.laps.number)
                return False
            latest.lone_steps = -inf if step == latest.step else latest.lone_steps
        if latest.held:
            self._take_back(name, latest)
        is_another = step == latest.step and kind != REDRAWN
        self._points.add(name, step, value, at, repeats=step <= latest.furthest and not is_another)
        if step > latest.furthest:
            latest.gap, latest.furthest = step - latest.furthest, step
        return True

    def _begin(self, name: str, source: int, counted: bool) -> Latest | None:
        if name in self.by_name:
            self.forget(name, self.by_name[name].source)
        elif not self._make_room(name, source):
            return None
        latest = self.by_name[name] = Latest(source, counted, self.origin[:200])
        if name.endswith(AFTERWARDS):
            latest.lone_steps = -inf
        self.has_new_names = True
        return latest

    def _put_before(self, name: str, latest: Latest, step: float) -> None:
        """Place the points so far before `step`. They were only counted, as the job had stated no step."""
        latest.step = latest.furthest = max(min(0, step), step - 1)
        latest.lone_steps = -inf if latest.lone_steps > 1 or latest.step == step else 1
        self._points.copy(name, name, latest.step)

    @staticmethod
    def _is_afterwards(latest: Latest, kind: int, values: dict[str, float]) -> bool:
        has_a_knob = any(kind_of(name) == KNOB for name in values)  # an evaluation has no learning rate
        if kind == FURTHER or has_a_knob:
            return False
        is_a_habit = len(latest.held) >= min(latest.lone_steps, _MOST_AFTERWARDS)
        return latest.lone_steps >= (1 if kind == EXACT else 2) and not is_a_habit

    def _take_back(self, name: str, latest: Latest) -> None:
        """Put back the values that were set apart as an evaluation, since the series goes on."""
        self.forget(name + AFTERWARDS, latest.source)
        for step, value, at in latest.apart:
            self.record({name + AFTERWARDS: value}, latest.source, step, COARSE, at)
        for point in latest.held:
            self._points.add(name, *point, repeats=point[0] < latest.step)
        latest.laps.count += len(latest.held)
        latest.furthest = max(latest.furthest, latest.held[-1][0])
        latest.lone_steps, latest.held = latest.lone_steps if latest.lone_steps > 1 else -inf, []

    def forget(self, name: str, source: int) -> None:
        """Drop points that were read wrongly, or that a better source has too."""
        if name in self.by_name and self.by_name[name].source == source:
            if (latest := self.by_name.pop(name)).held or latest.apart:
                self.forget(name + AFTERWARDS, source)
            self._points.drop_from(name, -inf)
            self.changed = self.has_new_names = True

    def rename(self, name: str, other: str, source: int = LOG) -> None:
        """A name has turned out to need more words."""
        latest = self.by_name.get(name)
        if latest and latest.source == source:
            if latest.held:
                self._take_back(name, latest)
            if other not in self.by_name and len(other) <= LONGEST_NAME:
                self._points.copy(name, other)
                self.by_name[other] = latest
                self.rename(name + AFTERWARDS, other + AFTERWARDS, source)
            self.forget(name, source)

    def by_fold(self, has_ended: bool) -> dict[str, list[Figures] | None]:
        """Return each fold's figures for the main results, or None where folds cannot be told apart."""
        found: dict[str, list[Figures] | None] = {}
        for name, latest in self.by_name.items() if self.folds or self._has_stated_folds else ():
            if self._worth(name, LOG)[0] or (is_result(name) and len(found) < _MOST_FOLDED):
                folds = found[name] = self._folds_of(name, latest, has_ended)
                if folds and folds[1:] and (series := self._points.written(name)):
                    laps = (lap.step for lap in latest.laps.all)
                    found[name] = without_what_follows(name, folds, series, laps)
        return {name: folds for name, folds in found.items() if folds != []}

    def _folds_of(self, name: str, latest: Latest, has_ended: bool) -> list[Figures] | None:
        folds, parts = self.folds, latest.parts
        if not latest.has_laps_for_parts:
            return folds.of_a_log(parts)
        series = self._points.written(name) if folds.are_gone_through and len(folds) != len(parts) else None
        if not series or len(series) < 2:
            return folds.in_turn(parts)
        found = (folds.by_rows if latest.source == CSV else folds.by_time)(name, series, has_ended)
        if found is None and len(latest.laps.all) < 2:
            return None
        return found or folds.of_laps(parts, series)

    def starts(self) -> dict[str, list[RunStart]]:
        """Return where each training begins, in the curves that have started over."""
        if not any(len(latest.laps.all) > 1 for latest in self.by_name.values()):
            return {}
        by_source: dict[int, dict[str, Laps]] = {}
        for name, latest in self.by_name.items():
            by_source.setdefault(latest.source, {})[name] = latest.laps
        return {name: starts for curves in by_source.values() for name, starts in run_starts(curves).items()}

    def _worth(self, name: str, source: int) -> tuple[bool, bool, int]:
        wanted = self.ranking_metric
        return bool(wanted and name.lower().endswith(wanted.lower())), is_result(name), source

    def _make_room(self, name: str, source: int) -> bool:
        """Numbers that came early must not keep the sweep's metric or the loss out."""
        if not 0 < len(name) <= LONGEST_NAME:
            return False
        if len(self.by_name) < MOST_METRICS or name == self.ranking_metric:
            return True
        self.crowded = True
        if self._worth(name, source) <= self._least_worth:
            return False
        worth = {old: self._worth(old, latest.source) for old, latest in reversed(self.by_name.items())}
        least = min(worth, key=worth.__getitem__)
        self._least_worth = worth[least]
        if worth[least] >= self._worth(name, source):
            return False
        self.forget(least, self.by_name[least].source)
        return True
