"""A counter that starts over, such as the batch of an epoch, made into steps that go on."""

from __future__ import annotations


class RunningCount:
    def __init__(self, before: float = 0) -> None:
        self._before = before
        self._first: float | None = None
        self.last = 0.0
        self._gaps = 0.0, 0.0  # the last two between its counts
        self.restarts = 0
        self.has_started_over = False  # with its last count

    def steps(
        self, count: float, total: float = 0, starts_over: bool = False, is_new_writer: bool = False
    ) -> float:
        """A count that only goes some way back, as to a checkpoint, is taken at its word."""
        self.has_started_over = False
        if self._first is None:
            self._first = count
        elif (
            starts_over
            or self._is_off_its_grid(count)
            or (count <= self._first and (is_new_writer or self._first < self.last))
        ):
            self.has_started_over = True
            self.restarts += 1
            self._before += total or (self.last + 1 if count == 0 else self.last)
        elif count > self.last:
            self._gaps = self._gaps[1], count - self.last
        self.last = count
        return self._before + count

    def _is_off_its_grid(self, count: float) -> bool:
        """A run that goes back reports at the same steps again. Another phase has steps of its own."""
        earlier, gap = self._gaps
        return count < self.last and gap == earlier >= 2 and (self.last - count) % gap != 0
