"""How many steps the ranking metric will have had by the end, from the progress at two of its points."""

from __future__ import annotations

from bisect import bisect_left

_MOST_MOMENTS = 4096


class Pace:
    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None  # a step, and the progress at it
        self._last: tuple[float, float] | None = None
        self._moments: list[tuple[float, float]] = []  # times, and the progress then

    def note_progress(self, at: float, progress: float | None) -> None:
        if progress is not None and (not self._moments or self._moments[-1][1] != progress):
            self._moments = self._moments[:: 2 if len(self._moments) > _MOST_MOMENTS else 1]
            self._moments.append((at, progress))

    def progress_at(self, at: float) -> float | None:
        """Estimate it for a point from a file, which may be written long after its time."""
        index = bisect_left(self._moments, (at, 0.0))
        return self._moments[min(index, len(self._moments) - 1)][1] if self._moments else None

    def note_point(self, step: float, progress: float | None) -> None:
        if progress is None or (self._last and step == self._last[0]):
            return
        if self._first is None or step < self._first[0] or progress < self._first[1]:
            self._first = step, progress
        self._last = step, progress

    @property
    def length(self) -> float | None:
        if not (self._first and self._last):
            return None
        (first, begun), (last, done) = self._first, self._last
        if done > begun:
            return round((last - first) / (done - begun), 6)
        return round(last / done, 6) if last > 0 and done > 0 else None
