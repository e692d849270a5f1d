"""The folds that a job announces, and which of a curve's points belong to each."""

from __future__ import annotations

import re
import time
from bisect import bisect_left, bisect_right
from itertools import pairwise
from math import isclose, isfinite

from gputui.metrics.directions import may_hold_a_place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence

    from gputui.metrics.series import Series

    Figures = list[float]  # those of a `Fold`, without its number
    Window = tuple[float, float]  # the times between which a line was printed

MOST_FOLDS = 100
_FOLD = re.compile(r"""(?<![\w/-])(?i:fold)["' :#=\[(]{0,4}(\d{1,3})\b(?!\.\w|/[a-z])( ?(?:/|of) ?\d)?""")
_REFIT = re.compile(
    r"(?i)\bre(?:fit|train)\w* (?:on|with|the)"
    r"|\bon (?:all|the (?:full|whole|entire)) (?!val|test)(?:\w+ )?data"
)
_VALUE, _COUNTER = re.compile(r"\d\.\d"), re.compile(r"(?i)\b(?:ep|step|iter|batch)")
_ONE_POLL = 0.1  # seconds between reading the log and the files
_TABLES_LAG = 2.0  # seconds by which a quick job's table may be found after its last line
_ROUND = 10_000  # more than any fold's number


class Folds:
    def __init__(self) -> None:
        self.current: float | None = None
        self.log_read_at = 0.0  # to its end, so any later line was printed since
        self._announced: dict[float, Window] = {}
        self._has_headings = False  # such as `Fold 2/5`, beside which other numbers of folds mean little
        self._are_in_prose = False
        self._skipped = 0  # they were announced before any result came

    def __len__(self) -> int:
        return len(self._announced)

    @property
    def are_gone_through(self) -> bool:
        """One training may mention two, as with `Validating on fold 9` and `Testing on fold 10`."""
        return len(self) > (2 if self._are_in_prose and not self._has_headings else 1)

    def read(self, line: str, has_results: bool) -> bool:
        """Return True if this line of the log moves on to another fold."""
        before = self.current
        if fold := _FOLD.search(line):
            number, has_value = int(fold[1]), bool(_VALUE.search(line, fold.end()))
            self._has_headings |= bool(fold[2])
            self._are_in_prose |= len(re.findall("[A-Za-z]+", line[: fold.start()])) > 1
            if fold[2] or not self._has_headings:
                self._announce(
                    number, has_results, begins_it=not (has_value and (fold[2] or _COUNTER.search(line)))
                )
            elif has_value and number in self._announced:  # a summary may go through them again
                self._announce(number, has_results)
        elif _REFIT.search(line):
            self.current = None
        return self.current not in (before, None)

    def _announce(self, number: float, has_results: bool, begins_it: bool = False) -> None:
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
        """A table's rows have only the times when they were read, each just after the log."""
        windows = list(self._announced.values())
        if windows[-1][0] == windows[0][0] and series.times[-1] > windows[-1][1] + _TABLES_LAG:
            return []  # a list of them, before training
        if has_ended and len(series) == len(self):
            return self._cut(name, series, list(range(1, len(series))))
        cuts = _cuts_by_time(series.times, [(since, until + _ONE_POLL) for since, until in windows[1:]])
        has_rows_in_each = cuts and all(start < end for start, end in pairwise([0, *cuts]))
        return self._cut(name, series, cuts) if has_rows_in_each else None

    def by_time(self, name: str, series: Series, has_ended: bool) -> list[Figures] | None:
        """A logger's steps may run through all the folds. Return None if its times do not tell them apart."""
        windows, times = list(self._announced.values()), series.times
        since, until = windows[0][0], windows[-1][1]
        if windows[-1][0] == since and not since <= times[0] <= times[-1] <= until:
            return []  # a list of them, before training or after it
        between = windows[:-1] if times[0] < since else windows[1:]  # a fold may be named as it ends
        cuts = _cuts_by_time(times, between) or (has_ended and _even_cuts(series, between))
        return self._cut(name, series, cuts) if cuts else None

    def _cut(self, name: str, series: Series, cuts: list[int]) -> list[Figures]:
        stretches = zip(self._announced, pairwise([0, *cuts, len(series)]), strict=True)
        return [
            [*_figures(name, series, start, end), number] for number, (start, end) in stretches if start < end
        ]


def _cuts_by_time(times: Sequence[float], windows: list[Window]) -> list[int]:
    """Return how many points came before each of these lines, if that is sure."""
    cuts = []
    for since, until in windows:
        least, most = bisect_left(times, since), bisect_right(times, until)
        # A fold's last point comes just before the next fold's line, and its first a whole interval after.
        is_a_last = most == least + 1 and (most == len(times) or times[most] - times[least] > until - since)
        if least < most and not is_a_last:
            return []
        cuts.append(most)
    return cuts


def _even_cuts(series: Series, windows: list[Window]) -> list[int]:
    """Quick folds are equally long if the times allow it, and the curve turns at each such cut."""
    length, rest = divmod(len(series), len(windows) + 1)
    cuts, times, values = [length * (1 + at) for at in range(len(windows))], series.times, series.values
    for cut, (since, until) in zip(cuts, windows, strict=True):
        if rest or times[cut - 1] > until or times[cut] < since:
            return []
        if length > 1 and (values[cut] - values[cut - 1]) * (values[cut - 1] - values[cut - length]) > 0:
            return []
    return cuts


def without_what_follows(
    name: str, folds: list[Figures], series: Series, laps: Iterable[float]
) -> list[Figures]:
    """Nothing says when the last fold ends. A final model or the folds' mean may come under the same name.

    `laps` are the steps at which the curve begins, and starts over.
    """
    ends = [0, *(series.count_until(last_step) for *_, last_step, _ in folds)]
    if len(folds) < 2 or any(start >= end for start, end in pairwise(ends)):
        return folds
    starts = sorted({bisect_left(series.steps, step) for step in laps})
    *earlier, own = ([at for at in starts if start <= at < end] for start, end in pairwise(ends))
    *lengths, length = (end - start for start, end in pairwise(ends))
    start, end = ends[-2:]
    mean = (sum(last for last, *_ in folds[:-1]) + series.values[end - 2]) / len(folds)
    if 0 < (usual := max(map(len, earlier))) < len(own):
        end = own[usual]
    elif set(lengths) == {length - 1} and isclose(series.values[end - 1], mean, rel_tol=1e-3):
        end -= 1
    else:
        return folds
    return [*folds[:-1], [*_figures(name, series, start, end), folds[-1][-1]]]


def _figures(name: str, series: Series, start: int, end: int) -> Figures:
    start += start + 1 < end and may_hold_a_place(name, series.values[start])
    last = series.values[end - 1]
    finite = list(filter(isfinite, series.values[start:end])) or [last]
    return [last, min(finite), max(finite), series.steps[end - 1]]
