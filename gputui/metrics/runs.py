"""Several trainings in one job. When the steps start over, the same model may go on, or another begin."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque
from collections.abc import Mapping
from itertools import groupby
from math import isfinite, log
from typing import NamedTuple

from gputui.metrics.directions import higher_is_better
from gputui.metrics.names import OTHER, kind_of
from gputui.model.report import RunStart

_MOST_LAPS = 200  # of one curve; any later ones belong to its last run
_RECENT = 32  # values of a curve, whose last quarter says how far it has got
_SETBACK = 0.4  # a new model's first report lacks more than this share of the progress so far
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
        self.number = number
        if len(self.all) < _MOST_LAPS:
            setback = _setback(name, self.all[0].value, list(self.recent), value) if self.recent else None
            self.all.append(_Lap(number, self.count, step, value, setback))

    def trainings(self) -> list[_Lap]:
        """Return the laps that have a curve in them and before them. A lone value is an evaluation."""
        ends = (*(lap.position for lap in self.all[1:]), self.count)
        return [lap for lap, end in zip(self.all, ends, strict=False) if 1 < lap.position < end - 1]


def run_starts(curves: Mapping[str, Laps]) -> dict[str, list[RunStart]]:
    """A source's curves decide together, so that a result which comes once in each run is split too."""
    afresh, found = _laps_of_new_models(curves), {}
    for name, laps in curves.items() if afresh else ():
        runs = groupby(laps.all, key=lambda lap: bisect_right(afresh, lap.number))
        firsts = [next(of_a_run) for _, of_a_run in runs]
        if len(firsts) > 1:
            found[name] = [(lap.step, lap.value if isfinite(lap.value) else None) for lap in firsts]
    return found


def _laps_of_new_models(curves: Mapping[str, Laps]) -> list[int]:
    """Curves that had got nowhere show nothing. That lap is a new model's, unless most others were not."""
    setbacks: dict[int, list[float]] = {}
    for name, laps in curves.items():
        for lap in laps.trainings() if kind_of(name) >= OTHER else ():
            setbacks.setdefault(lap.number, []).extend(() if lap.setback is None else [lap.setback])
    is_new = {number: sum(each) / len(each) > _SETBACK for number, each in setbacks.items() if each}
    by_default = 2 * sum(is_new.values()) >= len(is_new)
    return sorted(number for number in setbacks if is_new.get(number, by_default))


def _setback(name: str, first: float, recent: list[float], value: float) -> float | None:
    """Return how much of its progress a curve has lost with this value, if it had made any."""
    rises = higher_is_better(name)
    if rises is None:
        rises = recent[-1] > first
    # One batch's loss is noisy, so only what the curve has held for a while counts as progress.
    reached = (min if rises else max)(recent[-max(1, len(recent) // 4) :])
    progress = reached - first if rises else first - reached
    if not isfinite(progress + value) or progress <= _LEAST_PROGRESS * max(abs(first), abs(reached)):
        return None
    if not rises and min(reached, value) > 0:  # a loss falls by factors
        first, reached, value = log(first), log(reached), log(value)
    return min(1.0, max(0.0, (value - reached) / (first - reached)))
