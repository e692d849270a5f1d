"""The ledger of GPUs and counted resources, and the one rule by which jobs share a GPU.

Every job books memory on each of its GPUs: its own figure, else 1/N of what other programs leave, where
N is 1 for a whole GPU. It counts for its booking or its measured use, whichever is more. Jobs that take
1/N of a GPU also book that share, and the shares add up to 1 at most.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gputui.core.jobs import Job, Need


class Observation(NamedTuple):
    """What was last seen of one GPU."""

    id: str
    capacity: int
    others: int = 0  # memory that is not our jobs'
    used: Mapping[int, int] = {}  # by job id
    intruder: str | None = None  # who else computes on it, in words
    fault: str | None = None  # why it takes no job: "is lost", "is disabled"
    exclusive: bool = False  # the driver allows one process
    is_slice: bool = False  # of a MIG GPU; a process can use only one
    distances: Mapping[str, int] = {}


@dataclass(slots=True)
class Gpu:
    seen: Observation
    tenants: dict[int, Job] = field(default_factory=dict)
    # Kept up to date by recount(), since placement reads them far more often than they change.
    free: int = 0
    share: float = 0
    open: bool = False

    def __post_init__(self) -> None:
        self.recount()

    @property
    def id(self) -> str:
        return self.seen.id

    def booking(self, need: Need) -> int:
        ours = max(0, self.seen.capacity - self.seen.others)
        return ours // need.slots if need.memory is None or need.slots == 1 else need.memory

    def recount(self) -> None:
        seen = self.seen
        self.free, self.share, self.open = seen.capacity - seen.others, 0, seen.fault is None
        for job in self.tenants.values():
            self.free -= max(self.booking(job.need), seen.used.get(job.id, 0))
            if job.need.slots:
                self.share += 1 / job.need.slots
            if job.need.slots == 1 or seen.exclusive:
                self.open = False

    def fits(self, need: Need) -> bool:
        if not self.open or (self.seen.is_slice and need.gpus > 1):
            return False
        if self.seen.intruder and (need.memory is None or need.slots == 1 or self.seen.exclusive):
            return False
        if need.slots == 1:
            return not self.tenants and (need.memory or 0) <= self.free
        if need.slots and self.share + 1 / need.slots > 1 + 1e-9:
            return False
        return self.booking(need) <= max(0, self.free)

    def with_only(self, jobs: Iterable[Job]) -> Gpu:
        return Gpu(self.seen, {job.id: job for job in jobs})


class Pool:
    def __init__(self, totals: Mapping[str, int]) -> None:
        self.gpus: dict[str, Gpu] = {}  # in order of preference
        self.trouble: str | None = None  # why no GPU can be seen
        self.totals = dict(totals)
        self.free = dict(totals)
        self.jobs: dict[int, Job] = {}

    def observe(self, observations: Iterable[Observation], trouble: str | None) -> None:
        self.trouble = trouble
        self.gpus = {
            seen.id: Gpu(seen, {job.id: job for job in self.jobs.values() if seen.id in job.devices})
            for seen in observations
        }

    def book(self, job: Job) -> None:
        self.jobs[job.id] = job
        for name, amount in job.need.counted:
            self.free[name] = self.free.get(name, 0) - amount
        for gpu in self._gpus_of(job):
            gpu.tenants[job.id] = job
            gpu.recount()

    def release(self, job: Job) -> None:
        del self.jobs[job.id]
        for name, amount in job.need.counted:
            self.free[name] += amount
        for gpu in self._gpus_of(job):
            del gpu.tenants[job.id]
            if job.id in gpu.seen.used:  # or its next attempt would be charged for this one
                used = {other: mib for other, mib in gpu.seen.used.items() if other != job.id}
                gpu.seen = gpu.seen._replace(used=used)
            gpu.recount()

    def _gpus_of(self, job: Job) -> list[Gpu]:
        return [self.gpus[device] for device in job.devices if device in self.gpus]

    def has_counted(self, need: Need) -> bool:
        return all(amount <= self.free.get(name, 0) for name, amount in need.counted)

    def eligible(self, job: Job, need: Need) -> list[Gpu]:
        """The GPUs that the job may use at all, within its file's budgets."""
        gpus = [gpu for gpu in self.gpus.values() if need.on is None or gpu.id in need.on]
        budgets = job.family.budgets
        if budgets is None:
            return gpus
        return [gpu for gpu in gpus if (need.memory or 0) <= self.budget_left(job, gpu)]

    @staticmethod
    def budget_left(job: Job, gpu: Gpu) -> int:
        spent = sum(other.need.memory or 0 for other in gpu.tenants.values() if other.family is job.family)
        return (job.family.budgets or {}).get(gpu.id, 0) - spent
