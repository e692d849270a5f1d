"""When the queue should drain."""

from __future__ import annotations

from collections import Counter, defaultdict

from gputui.core.jobs import Family
from gputui.core.queue_state import QueueState
from gputui.model.records import is_overdue

MOST_FAMILIES = 2000  # beyond this the guess is not worth its cost


def seconds_to_drain(queue: QueueState, now: float, at_least: bool = False) -> float | None:
    """The work left, done at today's parallelism. None unless there is evidence for every job.

    With `at_least`, jobs of which nothing is known count for nothing. Held jobs are left out.
    """
    running = [
        job for job in (*queue.pool.jobs.values(), *queue.remote.values()) if job.started_at is not None
    ]
    if not running or len(queue.families) > MOST_FAMILIES:
        return None
    if not at_least and any(
        job.frozen_at or job.quiet_since or is_overdue(job.eta_at, now) for job in running
    ):
        return None
    typical: dict[Family, float] = {
        family: family.total_seconds / family.finished
        for family in queue.families.values()
        if family.finished
    }
    starts = {job: (job.started_at or 0) + job.seconds_frozen(now) for job in running}
    for job, started in starts.items():
        if job.eta_at:
            typical.setdefault(job.family, job.eta_at - started)
    if at_least and typical:
        typical = defaultdict(float, typical)
    elif any(family not in typical and family.active > family.held for family in queue.families.values()):
        return None
    remaining = [
        max(0, (job.eta_at or started + typical[job.family]) - now) for job, started in starts.items()
    ]
    running_of = Counter(job.family for job in running)
    work, longest = sum(remaining), max(remaining)
    for family in queue.families.values():
        waiting = family.active - family.held - running_of[family]
        if waiting:
            if queue.paused:
                return None
            work += waiting * typical[family]
            longest = max(longest, min(remaining) + typical[family])
    return max(longest, work / len(running))
