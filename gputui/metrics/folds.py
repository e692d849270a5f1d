"""The folds that a job announces, and which of a curve's points belong to each."""

from __future__ import annotations

import time
from bisect import bisect_left, bisect_right
from itertools import pairwise
from math import isfinite

from gputui.metrics.directions import may_hold_a_place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from gputui.metrics.series import Series

    Figures = list[float]  # those of a `Fold`, without its number
    Window = tuple[float, float]  # the times between which a line was printed

MOST_FOLDS = 100
_ROUND = 10_000  # more than any fold's number


class Folds:
    def __init__(self) -> None:
        self.current: float | None = None
        self.log_read_at = 0.0  # to its end, so any later line was printed since
        self._announced: dict[float, Window] = {}
        self._skipped = 0  # they were announced before any result came

    def __len__(self) -> int:
        return len(self._announced)

    def announce(self, number: float, begins_it: bool, has_results: bool) -> None:
        """A heading that `begins_it` may repeat a number, in another round of the folds."""
        is_the_same = self.current is not None and self.current % _ROUND == number
        while begins_it and not is_the_same and number in self._announced:
            number += _ROUND
        if len(self) < MOST_FOLDS and not is_the_same:
            self._skipped = self._skipped if has_results else len(self)
            self.current = number
            self._announced.setdefault(number, (self.log_read_at, time.time()))

    def of_a_log(self, parts: Mapping[float | None, Figures]) -> list[Figures]:
        """The log's points come between its announcements, unless a fold is named as it ends."""
        numbered = [[*figures, number] for number, figures in parts.items() if number is not None]
        return self.in_turn(parts) if None in parts and len(numbered) < len(self) else numbered

    def in_turn(self, parts: Mapping[float | None, Figures]) -> list[Figures]:
        """Number them, unless there are more of them than folds."""
        numbers = list(self._announced)[min(self._skipped, max(0, len(self) - len(parts))) :]
        numbered = [[*figures, number] for figures, number in zip(parts.values(), numbers, strict=False)]
        return numbered if len(numbered) == len(parts) else []

    def of_laps(self, parts: Mapping[float | None, Figures], series: Series) -> list[Figures]:
        """A retry may have skipped some folds, so each lap is of the one that was under way at its middle."""
        ends = [0, *(series.count_until(last_step) for *_, last_step in parts.values())]
        begun, numbers = [until for _, until in self._announced.values()], list(self._announced)
        places = [
            bisect_left(begun, series.times[max(0, start + end - 1) // 2]) - 1
            for start, end in pairwise(ends)
        ]
        if any(earlier >= later for earlier, later in pairwise([-1, *places])):
            return self.in_turn(parts)
        return [[*figures, numbers[place]] for figures, place in zip(parts.values(), places, strict=True)]

    def by_rows(self, name: str, series: Series, has_ended: bool) -> list[Figures] | None:
        """A table's rows have no times, so they tell the folds apart only if each has one."""
        if has_ended and len(series) == len(self):
            return self.in_turn({row: _figures(name, series, row, row + 1) for row in range(len(series))})
        return None if len(self) - self._skipped > 1 else []

    def by_time(self, name: str, series: Series, has_ended: bool) -> list[Figures] | None:
        """A logger's steps may run through all the folds. Return None if its times do not tell them apart."""
        windows, times = list(self._announced.values()), series.times
        since, until = windows[0][0], windows[-1][1]
        if windows[-1][0] == since and not since <= times[0] <= times[-1] <= until:
            return []  # a list of them, before training or after it
        are_named_last = times[0] < since
        cuts = _cuts(times, windows[:-1] if are_named_last else windows[1:], has_ended)
        if cuts is None:
            return None
        stretches = zip(self._announced, pairwise([0, *cuts, len(series)]), strict=True)
        return [
            [*_figures(name, series, start, end), number] for number, (start, end) in stretches if start < end
        ]


def _cuts(times: Sequence[float], windows: list[Window], has_ended: bool) -> list[int] | None:
    """Return how many points came before each of these lines."""
    bounds = [(bisect_left(times, since), bisect_right(times, until)) for since, until in windows]
    length, rest = divmod(len(times), len(windows) + 1)
    even = [length * count for count in range(1, len(windows) + 1)]
    if (
        has_ended
        and not rest
        and all(least <= cut <= most for cut, (least, most) in zip(even, bounds, strict=True))
    ):
        return even
    for (least, most), (since, until) in zip(bounds, windows, strict=True):
        # A fold's last point comes just before the next fold's line, and its first a whole interval after.
        is_a_last = most == least + 1 and (most == len(times) or times[most] - times[least] > until - since)
        if least < most and not is_a_last:
            return None
    return [most for _, most in bounds]


def _figures(name: str, series: Series, start: int, end: int) -> Figures:
    start += start + 1 < end and may_hold_a_place(name, series.values[start])
    last = series.values[end - 1]
    finite = list(filter(isfinite, series.values[start:end])) or [last]
    return [last, min(finite), max(finite), series.steps[end - 1]]
