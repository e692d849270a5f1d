"""Which settings of a sweep trail the others at equal shares of their length, by ASHA or the median rule."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise, takewhile
from math import inf, isfinite
from typing import NamedTuple

from gputui.model.causes import Pruned
from gputui.model.design import Stopping

FIRST_RUNG = 1 / 9  # of a trial's length, unless the sweep names a step
NEARLY_DONE = 0.9  # from here on, stopping saves little and may cost the final checkpoint
_MOST_RUNGS = 200
_SAME_LENGTH = 0.15  # estimates that are this close are of one length
_SAME_SHARE = 0.02  # and places that are this close are one, in trials of different lengths


class TrialCurve(NamedTuple):
    metric: str
    steps: Sequence[float]
    values: Sequence[float]
    length: float | None = None  # the steps that it will have had by its end
    fold_ends: Sequence[float] = ()  # past the first, a value is the mean of the folds that have ended
    budget: str = ""  # the values of those parameters that may set its length, such as `epochs`

    @property
    def gap(self) -> float | None:
        """Return the gap between its points, if that is steady."""
        gaps = {
            round(later - earlier, 6)
            for earlier, later in pairwise(self.steps[1:6] if len(self.steps) > 2 else self.steps)
        }
        return gaps.pop() or None if len(gaps) == 1 else None


class _Mark(NamedTuple):
    """A trial's first point at or past a rung. A cost is a value with the sign that makes less better."""

    position: float  # its step, as if its trial were of the usual length; or its number among the reports
    step: float
    cost: float
    cost_before: float | None
    folds: int  # that had ended by then
    budget: str
    is_a_share: bool  # of a length that is known

    def is_like(self, other: _Mark) -> bool:
        is_as_far = self.budget == other.budget or (self.is_a_share and other.is_a_share)
        return is_as_far and self.folds == other.folds


class _Trial(NamedTuple):
    marks: list[_Mark]
    position: float  # of its last point
    least_cost: float
    progress: float | None
    step: float  # of its last point


def first_rung(curve: TrialCurve, progress: float | None) -> float | None:
    """Derive it from a trial that has shown its length. It is never the very first report."""
    if progress is None or progress < FIRST_RUNG - 1e-9 or len(curve.steps) < 2:
        return None
    index = bisect_left(curve.steps, curve.steps[-1] / progress * FIRST_RUNG - 1e-9)
    return curve.steps[max(1, min(index, len(curve.steps) - 1))] or None


class Pruner:
    """It keeps a few points of each trial, and can be made anew from their curves at any time."""

    def __init__(self, stopping: Stopping, metric: str, settings: Sequence[Sequence[int]] = ()) -> None:
        """Each of the `settings` is trials that differ only in their seed, and are judged by their
        mean.
        """
        self._stopping, self.metric = stopping, metric
        self._sign = -1 if stopping["maximise"] else 1
        self._seeds = {job: tuple(setting) for setting in settings for job in setting}
        self.awaiting_seeds: set[int] = set()  # trials whose other seeds the search has yet to draw
        self._trials: dict[int, _Trial] = {}
        self._dropped: set[int] = set()  # they ended with no result
        self._lost: set[int] = set()  # those of them that were not pruned
        self._scales = [1.0]
        self._furthest = 0.0
        self._length = 0.0  # of the longest trial that succeeded

    def knows(self, job: int) -> bool:
        return job in self._seeds

    def _scale(self, curve: TrialCurve) -> float | None:
        """Return what its steps are multiplied by. None while that is yet to be seen."""
        length, gap = self._stopping.get("length"), self._stopping.get("gap")
        if length and curve.length:
            scale = length / curve.length
        elif gap and curve.gap:
            scale = gap / curve.gap
        else:
            return None if (length or gap) and len(curve.steps) < 2 else 1.0
        known = next((each for each in self._scales if abs(scale / each - 1) < _SAME_LENGTH), None)
        if known is None:
            self._scales.append(scale)
        return known or scale

    def remember(self, job: int, curve: TrialCurve, progress: float | None = None) -> None:
        count, slack = len(curve.steps), 1.0
        if self._stopping["counts_reports"]:
            positions: Sequence[float] = range(1, count + 1)
            scale: float | None = 1.0
        else:
            positions, scale = curve.steps, self._scale(curve)
        if scale is None:
            return
        if scale != 1:
            slack = 1 - _SAME_SHARE
        marks, least, done = [], inf, 0
        # W&B's rule counts reports, whatever the lengths.
        is_a_share = self._stopping["counts_reports"] or bool(curve.length and self._stopping.get("length"))
        for rung in takewhile(lambda rung: rung * slack <= positions[-1] * scale, self._rungs()):
            index = min(count - 1, bisect_left(positions, rung * slack / scale))
            least, done = min(least, self._least(curve.values[done:index])), index
            cost = self._least(curve.values[index : index + 1])
            before = self._least(curve.values[index - 1 : index]) if index else None
            if folds := bisect_left(curve.fold_ends, curve.steps[index]):
                before = cost
            elif self._stopping["pick"] == "best":
                cost, before = min(cost, least), least if index else None
            place = positions[index] * scale, curve.steps[index]
            marks.append(_Mark(*place, cost, before, folds, curve.budget, is_a_share))
        least = (
            self._least(curve.values[-1:])
            if curve.fold_ends
            else min(least, self._least(curve.values[done:]))
        )
        self._trials[job] = _Trial(marks, positions[-1] * scale, least, progress, curve.steps[-1])
        self._furthest = max(self._furthest, positions[-1] * scale)

    def note_end(self, job: int, succeeded: bool, pruned: bool) -> None:
        if not succeeded:
            self._dropped.add(job)
            if not pruned:
                self._lost.add(job)
        elif job in self._trials:
            self._length = max(self._length, self._trials[job].position)

    def forget(self, job: int) -> None:
        """It is to run again, perhaps with other code."""
        self._trials.pop(job, None)
        self._dropped.discard(job)
        self._lost.discard(job)

    def observe(
        self,
        job: int,
        curve: TrialCurve,
        progress: float | None,
        running: Sequence[int],
        active: Container[int] = (),
    ) -> Mapping[int, Pruned]:
        """Return those of the `running` trials that are to stop, now that this one has this curve.

        A setting waits for those of its seeds that are `active`, as those that have yet to start are.
        """
        before = len(self._trials[job].marks) if job in self._trials else 0
        # Its verdict may have been put off, until it was seen that its rung is not the end.
        was_open = self._is_open(self._setting_of(job, active))
        self.remember(job, curve, progress)
        has_arrived = job in self._trials and len(self._trials[job].marks) > before
        verdicts = {}
        for other in running if has_arrived else {job}.intersection(running):
            setting = self._setting_of(other, active)
            is_due = (has_arrived or was_open) and job in self._seeds.get(other, (other,))
            if (is_due or self._is_open(setting)) and (verdict := self._verdict(other, setting, active)):
                verdicts[other] = verdict
        return verdicts

    def _is_open(self, trial: _Trial | None) -> bool:
        """The first at a rung has no rivals yet, so it stays open to judgement a quarter of the way on."""
        if trial is None or not trial.marks:
            return False
        return trial.position < trial.marks[-1].position * (3 + self._stopping["factor"]) / 4

    def _setting_of(self, job: int, active: Container[int]) -> _Trial | None:
        """Return its seeds as one trial, as far as all of them have come."""
        seeds = self._seeds.get(job, (job,))
        if job in self.awaiting_seeds:
            return None
        if len(seeds) == 1:
            return self._trials.get(job)
        if any(seed in active and seed not in self._trials for seed in seeds):
            return None
        trials = [self._trials[seed] for seed in seeds if seed in self._trials]
        if not trials:
            return None
        marks = []
        for alike in zip(*(trial.marks for trial in trials), strict=False):
            befores = [mark.cost_before for mark in alike if mark.cost_before is not None]
            before = sum(befores) / len(alike) if len(befores) == len(alike) else None
            marks.append(
                max(alike)._replace(cost=sum(mark.cost for mark in alike) / len(alike), cost_before=before)
            )
        last = min(trials, key=lambda trial: trial.position)
        return last._replace(marks=marks, least_cost=sum(trial.least_cost for trial in trials) / len(trials))

    def _verdict(self, job: int, trial: _Trial | None, active: Container[int]) -> Pruned | None:
        stopping = self._stopping
        if trial is None or not trial.marks or job not in self._trials:
            return None
        if not self._has_far_to_go(self._trials[job]) or trial.step < stopping.get("least_step", 0):
            return None
        mark = trial.marks[-1]
        costs = sorted(self._costs_at(len(trial.marks) - 1, mark, active))
        one_in = stopping["factor"] if stopping["rule"] == "asha" else None
        needed = costs[int(len(costs) / (one_in or 2))]
        is_forgiven = (stopping["lenient"] or stopping["pick"] == "best") and trial.least_cost <= needed
        if mark.cost <= needed or is_forgiven or not isfinite(mark.cost):
            return None
        what = f"mean {self.metric}" if self._seeds.get(job, ())[1:] else self.metric
        return Pruned(what, mark.step, self._sign * mark.cost, self._sign * needed, one_in)

    def _has_far_to_go(self, trial: _Trial) -> bool:
        if trial.progress is not None:
            return trial.progress < NEARLY_DONE
        is_surely_not_the_end = self._furthest > trial.marks[-1].position
        return is_surely_not_the_end and trial.position < NEARLY_DONE * (self._length or inf)

    def _costs_at(self, rung: int, judged: _Mark, active: Container[int]) -> Iterator[float]:
        """Return a cost for each setting. None gains from a later point than the one that is judged."""
        slack = 1 + _SAME_SHARE if self._scales[1:] else 1
        for seeds in dict.fromkeys(self._seeds.get(job, (job,)) for job in self._trials):
            trial = self._setting_of(seeds[0], active)
            if trial and rung < len(trial.marks):
                mark = trial.marks[rung]
                cost = mark.cost if mark.position <= judged.position * slack else mark.cost_before
                if cost is not None and mark.is_like(judged):
                    yield cost if self._lost.isdisjoint(seeds) else inf  # it cannot win, so it sets no bar
            elif self._stopping["rule"] == "median" and not self._dropped.isdisjoint(seeds):
                yield inf  # or each rung would halve the survivors again

    def _rungs(self) -> Iterator[float]:
        stopping = self._stopping
        if stopping["rungs"] is not None:
            yield from stopping["rungs"]
        elif stopping["first"] is not None:
            for number in range(_MOST_RUNGS):
                rung = stopping["first"] * stopping["factor"] ** number
                yield int(rung) if stopping["counts_reports"] else rung

    def _least(self, values: Sequence[float]) -> float:
        best = (min if self._sign > 0 else max)(filter(isfinite, values), default=None)
        return inf if best is None else self._sign * best
