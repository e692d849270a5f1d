"""Which curve has which colour, in every view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gputui.ui.palette import SERIES

MOST_REMEMBERED = 2000


class Colours:
    def __init__(self) -> None:
        self._given: dict[int, str] = {}
        self._shown: set[int] = set()

    def of(self, jobs: Sequence[int]) -> dict[int, str]:
        """A curve keeps its colour. Only one that returns to find it taken gets another."""
        if len(self._given) > MOST_REMEMBERED:
            self._given = {job: role for job, role in self._given.items() if job in self._shown}
        roles, uses = dict[int, str](), Counter[str]()
        for job in sorted(jobs, key=lambda job: (job not in self._shown, job not in self._given)):
            spare = min(SERIES, key=uses.__getitem__)
            own = self._given.get(job)
            roles[job] = own if own and (not uses[own] or uses[spare]) else spare
            uses[roles[job]] += 1
        self._given |= roles
        self._shown = set(jobs)
        return {job: roles[job] for job in jobs}
