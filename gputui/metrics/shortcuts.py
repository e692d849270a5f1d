"""Reads a flood quickly. A line like the ones before it only has its numbers copied, as theirs were.

What is done with a shape of line is learned by watching the full reader, so this knows no format itself.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from operator import itemgetter

from gputui.metrics.curves import LOG, Curves
from gputui.metrics.names import BEARING_WORDS

Call = tuple[dict[str, float], float | None, int]  # the values, the step and the kind that were recorded
_TOKEN = re.compile(rb"(\d+:\d\d(?::\d\d)?(?:[.,]\d+)?|(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\d+)")
_PATTERNS = (rb"\d+:[\d:]+(?:[.,]\d+)?()", rb"(-?\d+\.\d+(?:e[-+]?\d+)?)", rb"(-?\d+(?:e[-+]?\d+)?)")
_BEARS_ON_OTHER_LINES = re.compile(rf"(?i){BEARING_WORDS}|error|warn|rank|^\s".encode())
_WATCHED, _COMMON, _MOST_SHAPES = 3, 24, 512


class _Shape:
    def __init__(self) -> None:
        self.statuses = 0
        self.watched: list[
            tuple[list[bytes], list[Call]]
        ] = []  # its last few lines' numbers, and their fates
        self.era = -1  # in which its shortcut holds
        self.pattern: re.Pattern[bytes] | None = None
        self.columns: dict[str, int] = {}  # empty for a line that gives nothing
        self.first_name = ""
        self.step_column: int | None = None
        self.offset: float | None = None  # from that column to the step; without one, the step
        self.kind = 0
        self.fixed: Callable[[tuple[bytes, ...]], object] = len  # the numbers that may have a bearing
        self.expected: object = None


class Shortcuts:
    def __init__(self, read: Callable[[str], None], curves: Curves, calls: list[Call]) -> None:
        """`read` is the full reader, which adds to `calls` whatever it records."""
        self._read, self._curves, self._calls = read, curves, calls
        self._shapes: dict[bytes, _Shape] = {}
        self._seen_once: set[bytes] = set()
        self._rare = _Shape()  # stands for any of those
        self._now = 0.0
        self._era = 0  # any line that is not as expected begins another
        self._unsettled: dict[_Shape, bytes] = {}  # the last of the lines that the full reader has not seen

    def read(self, lines: list[bytes]) -> None:
        if len(self._shapes) > _MOST_SHAPES:
            self._shapes = {key: shape for key, shape in self._shapes.items() if shape.era == self._era}
        self._now = time.time()
        if len(self._seen_once) > _MOST_SHAPES:
            self._seen_once.clear()
        for line in lines:
            key = line.translate(None, b"0123456789- ")
            if not (shape := self._shapes.get(key)) and key not in self._seen_once:
                self._seen_once.add(key)
                shape = self._rare
                shape.statuses = 0
            shape = shape or self._shapes.setdefault(key, _Shape())
            if shape.era == self._era and self._copy(shape, line):
                self._unsettled[shape] = line
            else:
                self._read_fully(shape, line)
        self._settle()

    def _copy(self, shape: _Shape, line: bytes) -> bool:
        if not shape.columns:
            return True
        match = shape.pattern and shape.pattern.fullmatch(line)
        if not match or shape.fixed(numbers := match.groups()) != shape.expected:
            return False
        step = shape.offset
        if shape.step_column is not None and step is not None:
            step += float(numbers[shape.step_column])
            latest = self._curves.by_name.get(shape.first_name)
            if not latest or (step <= latest.step and latest.source == LOG):
                return False
        values = {}
        for name, column in shape.columns.items():
            values[name] = float(numbers[column])
        self._curves.record(values, LOG, step, shape.kind, self._now)
        return True

    def _settle(self) -> None:
        """The full reader catches up with where the job is. It records no value twice."""
        for shape, line in self._unsettled.items():
            if shape.step_column is not None or not shape.columns:
                self._read(line.decode(errors="replace"))
        self._unsettled.clear()
        self._calls.clear()

    def _read_fully(self, shape: _Shape, line: bytes) -> None:
        if self._unsettled:
            self._settle()
        self._calls.clear()
        self._read(line.decode(errors="replace"))
        shape.statuses += 1
        if shape.statuses >= _COMMON:
            shape.watched = [*shape.watched[1 - _WATCHED :], (_TOKEN.findall(line), self._calls.copy())]
            if len(shape.watched) == _WATCHED and _learn(shape, line):
                shape.era = self._era
                return
            if shape.statuses > 2 * _COMMON:  # it is watched again after a while
                shape.statuses, shape.watched = -10 * _COMMON, []
        self._era += 1


def _learn(shape: _Shape, line: bytes) -> bool:
    """Tell whether the lines that were watched were all dealt with in one simple way."""
    rows, fates = zip(*shape.watched, strict=True)
    if not any(fates):
        shape.columns = {}
        return not _BEARS_ON_OTHER_LINES.search(line)
    calls = [fate[0] for fate in fates if len(fate) == 1]
    if (
        len(calls) < _WATCHED
        or len({(len(row), *call[0], call[2]) for row, call in zip(rows, calls, strict=True)}) > 1
    ):
        return False
    columns = [
        [0.0 if b":" in text else float(text) for text in column] for column in zip(*rows, strict=True)
    ]
    places = {
        name: [at for at, column in enumerate(columns) if column == [call[0][name] for call in calls]]
        for name in calls[0][0]
    }
    steps = [call[1] for call in calls]
    offsets = [
        {step - number for step, number in zip(steps, column, strict=True) if step is not None}
        for column in columns
    ]
    step_column = next(
        (at for at, each in enumerate(offsets) if len(each) == 1 and len(set(columns[at])) == _WATCHED), None
    )
    if (
        not places
        or any(len(found) != 1 for found in places.values())
        or (step_column is None and len(set(steps)) > 1)
    ):
        return False
    shape.columns, shape.kind = {name: found[0] for name, found in places.items()}, calls[0][2]
    shape.first_name = next(iter(places))
    shape.step_column, shape.offset = (
        step_column,
        steps[0] if step_column is None else min(offsets[step_column]),
    )
    kinds = [0 if b":" in text else 1 if b"." in text else 2 for text in rows[-1]]
    free = {step_column, *shape.columns.values()}
    fixed = [
        at
        for at, kind in enumerate(kinds)
        if kind == 2 and at not in free and len(set(columns[at])) < _WATCHED
    ]
    if not (shape.pattern and shape.pattern.fullmatch(line)):
        texts = (b" *".join(map(re.escape, re.split(b" +", text))) for text in _TOKEN.split(line)[::2])
        numbers = (*(b" *" + _PATTERNS[kind] for kind in kinds), b"")
        shape.pattern = re.compile(
            b"".join(text.removesuffix(b" *") + number for text, number in zip(texts, numbers, strict=True))
            + b" *"
        )
    match = shape.pattern.fullmatch(line)
    shape.fixed = itemgetter(*fixed) if fixed else len
    shape.expected, shape.statuses = match and shape.fixed(match.groups()), _COMMON
    return match is not None
