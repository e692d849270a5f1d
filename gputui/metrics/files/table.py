"""A CSV with a row for each step, such as Lightning's, which is written anew when it gains a column."""

from __future__ import annotations

import csv
import os
from collections.abc import Callable
from typing import BinaryIO

from gputui.metrics.curves import COARSE, CSV, EXACT, Curves
from gputui.metrics.files.counts import Counts
from gputui.metrics.files.given import Earlier
from gputui.metrics.files.growing import COUNTERS, SLICE, GrowingFile, epoch_among, fold_among, step_among
from gputui.metrics.names import SPLITS, split_in

_MIXED = "was written to by another run too"


def _cells(line: bytes) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line.decode("utf-8-sig", errors="replace")]), [])]


class SharedColumns:
    """What a job's tables share. A column's name gains a split once it has been used for two."""

    def __init__(self, curves: Curves) -> None:
        self.counts = Counts()
        self._curves = curves
        self._splits: dict[str, set[str]] = {}

    def name_of(self, column: str, split: str) -> str:
        if split_in(column):
            return column
        splits = self._splits.setdefault(column, set())
        if len(splits) == 1 and split not in splits and (first := min(splits)):
            self._curves.rename(column, f"{first}_{column}", CSV)
            self.counts.rename(column, f"{first}_{column}")
        splits.add(split)
        return f"{split}_{column}" if split and len(splits) > 1 else column


class Table(GrowingFile):
    def __init__(
        self,
        path: str,
        curves: Curves,
        was_named: bool,
        is_alone: Callable[[], object],
        earlier: Earlier | None,
        columns: SharedColumns,
    ) -> None:
        """A table that the user named may have any columns.

        `is_alone` says that no other job can write it.
        """
        super().__init__(path)
        self._curves, self._was_named, self._is_alone = curves, was_named, is_alone
        self._earlier = earlier
        self._header = b""
        self._taken = self._passed = 0  # rows: of all time, and since the file was last written anew
        self._first_row: dict[str, str] | None = None
        self._last_steps: dict[str, float] = {}
        self._columns = columns
        self._split = split_in(os.path.basename(path)) or SPLITS.get(
            os.path.basename(os.path.dirname(path)), ""
        )

    def _read_from(self, file: BinaryIO, size: int) -> bool:
        header = file.readline(SLICE)
        if self.trouble == _MIXED or not header.endswith(b"\n"):
            return False
        if self._was_named and not self._is_alone():
            self._stick(_MIXED)
            return False
        first, size = file.readline(SLICE), min(size, self.final_size or size)
        try:
            names = _cells(header)
            if not (first.endswith(b"\n") or self.final_size) or not self._may_go_on(names, _cells(first)):
                return False
            if header != self._header or size + 1 < self.offset or not self._taken:
                self._header, self.offset, self._passed = header, len(header), 0
            if self._earlier:
                self._taken, self._earlier = self._earlier.rows_kept_in(self.path), None
            file.seek(self.offset)
            data = file.read(max(0, min(SLICE, size - self.offset)))
            if os.pread(file.fileno(), len(header), 0) != header:  # it was written anew meanwhile
                return True
            self._unstick()
            *lines, rest = data.split(b"\n")
            if rest and self.offset + len(data) == self.final_size:
                lines.append(rest)
            for line in lines:
                self._passed += 1
                if self._passed > self._taken and self.trouble != _MIXED:
                    self._taken += 1
                    self._take_row(names, _cells(line))
                self.offset += len(line) + 1
        except csv.Error:
            self._stick("is no table of numbers")
            return False
        return len(data) == SLICE and bool(lines)

    def _may_go_on(self, names: list[str], first_cells: list[str]) -> bool:
        if len(names) < 2 and self._was_named and any(mark in "".join(names) for mark in ";\t\0"):
            self._stick("is not UTF-8 with commas between its columns")
            return False
        if "step" not in names and not self._was_named:  # not Lightning's
            return False
        first = {name: cell for name, cell in zip(names, first_cells, strict=False) if cell}
        if self._first_row not in (None, first):
            if not self._is_alone():
                self._stick(_MIXED)
                return False
            self._taken = 0  # a later phase of the job has begun it again
        self._first_row = first
        return True

    def _take_row(self, names: list[str], cells: list[str]) -> None:
        if len(cells) != len(names):
            if any(cells):
                self.trouble = "has a row that does not fit its columns"
            return
        numbers = {}
        for name, cell in zip(names, cells, strict=True):
            try:
                numbers[name.lower() if name.lower() in COUNTERS else name] = float(cell)
            except ValueError:
                continue
        step, epoch = step_among(numbers), epoch_among(numbers)
        count = epoch if step is None else step
        split = next((SPLITS[cell] for cell in map(str.lower, cells) if cell in SPLITS), self._split)
        columns = (name for name in numbers if name and name not in COUNTERS)
        values = {self._columns.name_of(name, split): numbers[name] for name in columns}
        fold = fold_among(numbers)
        if count is None:
            self._curves.record(values, CSV, fold=fold)
        elif any(count < self._last_steps.get(name, count) for name in values) and not self._is_alone():
            self._stick(_MIXED)
        else:
            kind = COARSE if step is None else EXACT
            for name, value in values.items():
                self._last_steps[name] = count
                own, lap = self._columns.counts.place(name, count, self, None if step is None else epoch)
                self._curves.record({name: value}, CSV, own, kind, lap=lap, fold=fold)
            self._curves.note_unit(values, CSV, in_epochs=step is None)
