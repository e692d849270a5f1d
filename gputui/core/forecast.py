"""When the queue should drain."""

from __future__ import annotations

from gputui.core.jobs import Family
from gputui.core.machine import Machine

MOST_FAMILIES = 2000  # beyond this the guess is not worth its cost


def seconds_to_drain(machine: Machine, now: float) -> float | None:
    """The work left, done at today's parallelism. None unless there is evidence for every job."""
    running = [job for job in (*machine.pool.jobs.values(), *machine.remote.values()) if job.started_at]
    if not running or len(machine.families) > MOST_FAMILIES:
        return None
    typical: dict[Family, float] = {
        family: family.total_seconds / family.finished
        for family in machine.families.values()
        if family.finished
    }
    remaining = []
    for job in running:
        started = job.started_at or now
        if job.eta_at:
            typical.setdefault(job.family, job.eta_at - started)
    for job in running:
        if job.family not in typical:
            return None
        remaining.append(max(0, (job.eta_at or (job.started_at or now) + typical[job.family]) - now))
    work, longest = sum(remaining), max(remaining)
    for family in machine.families.values():
        waiting = family.active - sum(job.family is family for job in running)
        if waiting:
            if family not in typical or machine.paused:
                return None
            work += waiting * typical[family]
            longest = max(longest, min(remaining) + typical[family])
    return max(longest, work / len(running))
