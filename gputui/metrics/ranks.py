"""Whose line it is, where several ranks print to one log. Rank 0 speaks for the job."""

from __future__ import annotations

import re

from gputui.logs.text import without_escapes
from gputui.metrics.curves import LOG, Curves
from gputui.metrics.formats import FormatReader
from gputui.metrics.progress import Progress
from gputui.metrics.recorder import ValueRecorder
from gputui.metrics.shortcuts import Call

_RANK = re.compile(
    r"(?i)\[(?:rank|default)(\d+)\]:"
    r"""|(?:(?:\b|local_)rank"?|\[gpu|^\[cuda)[ :=]{0,2}(\d+)\b(?![.%@]| ?[:=] *\d)"""
)
_MOST_RANKS, _MOST_BEFORE_RANK_0 = 8, 64


class Ranks:
    def __init__(self, curves: Curves, calls: list[Call]) -> None:
        self._curves, self._calls = curves, calls
        self._others: dict[int, tuple[Progress, FormatReader]] = {}
        self._has_rank_0 = False
        self._before_rank_0: list[str] = []

    @property
    def progress(self) -> float | None:
        """Return that of the first other rank to speak."""
        return next((progress.value for progress, _ in self._others.values()), None)

    def take(self, line: str) -> bool:
        """Read it and return True, if it is another rank's."""
        found = _RANK.search(line, 0, 80) if "ank" in line or "ANK" in line or "[" in line else None
        if not found:
            return False
        if not (rank := int(found[1] or found[2])):
            if not self._has_rank_0:
                self._meet_rank_0()
            return False
        # Only a launcher's prefix is sure. `rank=8` may be a setting, unless there is a rank 0 too.
        if not (found[1] or self._has_rank_0):
            if "=" not in found[0] and len(self._before_rank_0) <= _MOST_BEFORE_RANK_0:
                self._before_rank_0.append(line)
            return False
        if rank not in self._others and len(self._others) < _MOST_RANKS:
            progress, recorder = Progress(), ValueRecorder(self._curves, f"rank{rank}/", self._calls)
            self._others[rank] = progress, FormatReader(progress, self._curves, recorder)
        if rank in self._others:
            self._others[rank][1].read(line)
        return True

    def _meet_rank_0(self) -> None:
        """The lines of ranks that were quicker have been taken for the job's own."""
        self._has_rank_0, lines = True, self._before_rank_0
        if len(lines) <= _MOST_BEFORE_RANK_0:
            for name, latest in list(self._curves.by_name.items()):
                if any(latest.origin.strip() in without_escapes(line) for line in lines):
                    self._curves.forget(name, LOG)
            for line in lines:
                self.take(line)
