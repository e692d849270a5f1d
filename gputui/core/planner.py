"""One pass over the line: what starts now, and where."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush

from gputui.core.jobs import Job, Need
from gputui.core.line import Group, Line
from gputui.core.placement import choose
from gputui.core.pool import Gpu, Pool
from gputui.core.reservation import Reservation, reserve


class Planner:
    def __init__(self, line: Line, pool: Pool) -> None:
        self._line = line
        self._pool = pool
        self._reserved_before: tuple[str, ...] = ()

    def starts(self, now: float) -> Iterator[tuple[Job, tuple[str, ...]]]:
        """Each job must be booked and taken out of the line before the next is asked for."""
        any_open = self._any_open()
        heap = [
            (group.first, 0, group)
            for group in self._line.groups.values()
            if not group.remote and (any_open or not group.floor.gpus)
        ]
        heapify(heap)
        passed: list[Job] = []
        reservations: list[Reservation] | None = []
        while heap:
            (_, _, job), index, group = heappop(heap)
            if job.family.full:
                continue
            fitting = self.fitting(job, job.need)
            following: int | None = None
            if fitting is None:
                passed.append(job)
                reservations = None
                if group.floor != job.need and self.fitting(job, group.floor) is not None:
                    following = group.seek(index + 1, self._may_fit(job.need))
            else:
                # Worked out only now, since on a full machine nothing asks.
                if reservations is None:
                    reservations = self._reserve(passed, now)
                devices = self.around(reservations, job, fitting, now)
                if devices is None:
                    following = group.seek(index + 1, self._may_pass(job, reservations, now))
                else:
                    yield job, devices
                    reservations = None if passed else []
                    following = index if index < len(group.entries) else None
                    if job.need.gpus and not self._any_open():
                        following = None
                        heap = [item for item in heap if not item[2].floor.gpus]
                        heapify(heap)
            if following is not None:
                heappush(heap, (group.entries[following], following, group))

    def reservations(self, now: float) -> list[Reservation]:
        """Those in force, for explaining waits."""
        firsts = sorted(group.first for group in self._line.groups.values() if not group.remote)
        blocked = [job for _, _, job in firsts if not job.family.full and self.fitting(job, job.need) is None]
        return self._reserve(blocked, now)

    def fitting(self, job: Job, need: Need) -> list[Gpu] | None:
        """The GPUs with room for it now, or None if it cannot start even with nothing reserved."""
        if need.counted and not self._pool.has_counted(need):
            return None
        if not need.gpus:
            return []
        gpus = [gpu for gpu in self._pool.eligible(job, need) if gpu.fits(need)]
        return gpus if len(gpus) >= need.gpus else None

    @staticmethod
    def around(
        reservations: list[Reservation], job: Job, fitting: list[Gpu], now: float
    ) -> tuple[str, ...] | None:
        """The job's GPUs, if it can start without delaying a job that has reserved."""
        for reservation in reservations:
            if not reservation.in_time(job, now):
                if not reservation.spares_counted(job):
                    return None
                fitting = [gpu for gpu in fitting if reservation.spares_gpu(job, gpu)]
        return choose(job.need, fitting) if job.need.gpus else ()

    def _any_open(self) -> bool:
        return any(gpu.open for gpu in self._pool.gpus.values())

    def _reserve(self, blocked: list[Job], now: float) -> list[Reservation]:
        """One for the first job with GPUs, and one for the first without."""
        found: dict[bool, Reservation] = {}
        for job in blocked:
            wants_gpus = job.need.gpus > 0
            if wants_gpus in found:
                continue
            reservation = reserve(job, self._pool, now, self._reserved_before)
            if reservation:
                found[wants_gpus] = reservation
                if wants_gpus:
                    self._reserved_before = tuple(reservation.gpus)
        return list(found.values())

    def _may_fit(self, refused: Need) -> Callable[[Job], bool]:
        most_free = max((gpu.free for gpu in self._pool.gpus.values() if gpu.open), default=0)
        return lambda job: (job.need.memory or 0) <= most_free and _smaller(job.need, refused)

    @staticmethod
    def _may_pass(refused: Job, reservations: list[Reservation], now: float) -> Callable[[Job], bool]:
        missed = [reservation for reservation in reservations if not reservation.in_time(refused, now)]
        return lambda job: (
            _smaller(job.need, refused.need) or any(reservation.in_time(job, now) for reservation in missed)
        )


def _smaller(need: Need, other: Need) -> bool:
    """Whether it asks for less of anything. Both are of one group, so only their figures differ."""
    if need == other:
        return False
    if (need.memory or 0) < (other.memory or 0):
        return True
    return any(mine < theirs for mine, theirs in zip(need.counted, other.counted, strict=True))
