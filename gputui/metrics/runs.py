"""Several trainings in one job. When the steps start over, the same model may go on, or another begin."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from math import isfinite, log
from typing import NamedTuple

from gputui.metrics.directions import higher_is_better
from gputui.metrics.names import OTHER, is_result, kind_of
from gputui.model.report import RunStart

MOST_LAPS = 200  # of one curve; any later ones belong to its last run
_RECENT = 32  # values of a lap, whose last quarter says how far its curve has got
# A new model's first report lacks these shares of the progress so far: on average, and in every curve.
_MEAN_SETBACK, _LEAST_SETBACK = 0.5, 0.3
_LEAST_PROGRESS = 0.02  # of a curve's size


class _Lap(NamedTuple):
    """A curve's first point, or its first since the steps started over."""

    number: int  # how often they have done so
    position: int  # among the curve's values
    step: float
    value: float
    setback: float | None


class Laps:
    """What one curve shows of the trainings that it spans."""

    __slots__ = ("all", "count", "number", "recent")

    def __init__(self) -> None:
        self.all: list[_Lap] = []
        self.number = -1  # of the last
        self.count = 0  # of its values
        self.recent: deque[float] = deque(maxlen=_RECENT)

    def begin(self, number: int, name: str, step: float, value: float) -> None:
        setback = _setback(name, self.all[0].value, list(self.recent), value) if self.recent else None
        self.all.append(_Lap(number, self.count, step, value, setback))
        self.number = number
        self.recent.clear()

    def has_begun_anew(self) -> bool:
        """Tell whether its last lap has no value yet."""
        return self.all[-1].position == self.count

    def of_training(self) -> list[_Lap]:
        """A lap with a lone value is an evaluation."""
        ends = (*(lap.position for lap in self.all[1:]), self.count)
        return [lap for lap, end in zip(self.all, ends, strict=False) if lap.position + 1 < end]


def run_starts(curves: Mapping[str, Laps]) -> dict[str, list[RunStart]]:
    """Return where each run begins, in each curve that has started over. It may have only one.

    A source's curves decide together, so that a result which comes once in each run is split too.
    """
    afresh, found = _laps_of_new_models(curves), {}
    for name, laps in curves.items():
        if len(laps.all) > 1:
            runs = groupby(laps.all, key=lambda lap: bisect_right(afresh, lap.number))
            firsts = [next(of_a_run) for _, of_a_run in runs]
            found[name] = [(lap.step, lap.value if isfinite(lap.value) else None) for lap in firsts]
    return found


def _laps_of_new_models(curves: Mapping[str, Laps]) -> list[int]:
    setbacks: dict[int, list[float]] = {}
    stages = set()  # a lap that brings a new result is the next stage, as fine-tuning is after pretraining
    for name, laps in curves.items():
        for lap in laps.of_training() if kind_of(name) >= OTHER else ():
            if lap.setback is not None:
                setbacks.setdefault(lap.number, []).append(lap.setback)
            elif lap.position == 0 and is_result(name):
                stages.add(lap.number)
    afresh = sorted(
        lap
        for lap, each in setbacks.items()
        if lap not in stages and sum(each) / len(each) > _MEAN_SETBACK and min(each) > _LEAST_SETBACK
    )
    return afresh if 3 * len(afresh) >= len(setbacks) else []  # a few among many are noise


def keeps_its_progress(curves: Mapping[str, tuple[Sequence[float], float]]) -> bool:
    """Tell, from each curve's values and the one that came next, whether the same model has gone on."""
    setbacks = [
        setback
        for name, (values, following) in curves.items()
        if kind_of(name) >= OTHER
        and (setback := _setback(name, values[0], list(values[-_RECENT:]), following)) is not None
    ]
    return bool(setbacks) and sum(setbacks) / len(setbacks) < _MEAN_SETBACK


def _setback(name: str, first: float, recent: list[float], value: float) -> float | None:
    """Return the share of its progress that a curve has lost with this value, if it had made any."""
    rises = higher_is_better(name)
    if rises is None:
        rises = recent[-1] > first
    # One batch's loss is noisy, so only what the curve has held for a while counts as progress.
    reached = (min if rises else max)(recent[-max(1, len(recent) // 4) :])
    figures = [first, reached, value]
    if not all(map(isfinite, figures)):
        return None
    if rises:  # a share is judged by what it lacks
        whole = 1 if max(figures) <= 1 else 100 if max(figures) <= 100 and "acc" in name.lower() else 0
        figures = [whole - figure for figure in figures]
    first, reached, value = figures
    if first - reached <= _LEAST_PROGRESS * max(abs(first), abs(reached)):
        return None
    if min(figures) > 0:  # a loss falls by factors
        first, reached, value = map(log, figures)
    return min(1.0, max(0.0, (value - reached) / (first - reached)))
