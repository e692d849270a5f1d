"""A counter that starts over, such as the batch of an epoch, made into steps that go on."""

from __future__ import annotations

from math import inf


class RunningCount:
    def __init__(self, before: float = 0) -> None:
        self._before = before
        self.first, self.last = -inf, 0.0
        self._gaps = 0.0, 0.0  # the last two between its counts
        self.restarts = 0
        self.has_started_over = False  # with its last count

    def steps(self, count: float, total: float = 0, starts_over: bool = False) -> float:
        """A count that only goes some way back, as to a checkpoint, is taken at its word."""
        goes_back = count < self.last and (count <= self.first < self.last or self._is_off_its_grid(count))
        self.has_started_over = self.first > -inf and (starts_over or goes_back)
        if self.has_started_over:
            self.restarts += 1
            self._before += total or (self.last + 1 if count == 0 else self.last)
        elif count > self.last and self.first > -inf:
            self._gaps = self._gaps[1], count - self.last
        if self.first == -inf or count < self.first == self.last:  # a lone count may be an evaluation's
            self.first = count
        self.last = count
        return self._before + count

    def _is_off_its_grid(self, count: float) -> bool:
        """A run that goes back reports at the same steps again. Another phase has steps of its own."""
        earlier, gap = self._gaps
        return gap == earlier >= 2 and (self.last - count) % gap != 0
