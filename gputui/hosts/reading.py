"""Reads the queues of a lab as if they were one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from gputui.client.reading import NO_STANDING, Reader, Standing
from gputui.hosts.calls import Call
from gputui.hosts.lab import Lab
from gputui.hosts.members import Member
from gputui.hosts.ranking import rank_across
from gputui.hosts.service import Service
from gputui.hosts.translating import (
    attempt_here,
    ids_here,
    job_here,
    selections_there,
    standing_here,
    sweeps_here,
    time_here,
)
from gputui.metrics.history import Point
from gputui.metrics.series import Series
from gputui.model import states
from gputui.model.digest import SweepDigest
from gputui.model.errors import InputError
from gputui.model.ids import number_of, on_host
from gputui.model.records import AttemptRecord, Counts, Dependency, JobRecord, Query
from gputui.model.requests import Selection
from gputui.sweeps.effects import Effect
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranking import Rule
from gputui.sweeps.runs import Run

_JOBS_AT_ONCE, _CURVES_AT_ONCE = 5000, 200


def summed(counts: Iterable[Counts]) -> Counts:
    total: Counter[states.Shown] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


class LabReader(Reader):
    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def close(self) -> None:
        pass

    def was_replaced(self, or_deleted: bool = False) -> bool:
        return False  # each host looks at its own

    # The queues

    def counts(self) -> Counts:
        return dict.fromkeys(states.SHOWN, 0) | summed(self._lab.ask_all(Call(Reader.counts)).values())

    def has_active(self) -> bool:
        return any(self._lab.ask_all(Call(Reader.has_active)).values())

    def is_paused(self) -> bool:
        return all(self._lab.ask_all(Call(Reader.is_paused)).values())

    def why_paused(self) -> str:
        return self._lab.ask(self._lab.only(), Call(Reader.why_paused), "")

    def disk_usage(self) -> int:
        return self._lab.ask(self._lab.only(), Call(Reader.disk_usage), 0)

    def largest_sweeps(self, most: int) -> list[tuple[str, int]]:
        return self._lab.ask(self._lab.only(), Call(Reader.largest_sweeps, most), [])

    def names(self, with_jobs: bool) -> list[str]:
        return self._lab.ask(self._lab.only(), Call(Reader.names, with_jobs), [])

    def gpu_hours(self, since: float, now: float) -> float:
        calls = {one: Call(Reader.gpu_hours, since + one.skew, now + one.skew) for one in self._lab.members}
        return sum(self._lab.gather(calls).values())

    def ended_counts(self, since: float) -> Counts:
        calls = {one: Call(Reader.ended_counts, since + one.skew) for one in self._lab.members}
        return summed(self._lab.gather(calls).values())

    def warned(self, since: float) -> list[int]:
        return _all_ids(
            self._lab.gather({one: Call(Reader.warned, since + one.skew) for one in self._lab.members})
        )

    def sweep_digests(self, since: float) -> list[SweepDigest]:
        calls = {one: Call(Reader.sweep_digests, since + one.skew) for one in self._lab.members}
        return [
            {
                **each,
                "name": on_host(one.name, each["name"]),
                "best": each["best"] and one.hosted(each["best"]),
            }
            for one, digests in self._lab.gather(calls).items()
            for each in digests
        ]

    # Jobs

    def ids(self, wanted: Selection) -> list[int]:
        shares = selections_there(self._lab, wanted)
        if not self._lab.is_whole or len(shares) < 2 or not wanted.keys() & {"words", "sweep", "tag"}:
            return _all_ids(self._lab.gather({one: Call(Reader.ids, share) for one, share in shares.items()}))
        # In the whole lab, a name need only be known to one host.
        found: set[int] = set()
        for word in wanted.get("words") or [""]:
            errors = []
            shares = selections_there(self._lab, {**wanted, "words": [word]} if word else wanted)
            for member, share in shares.items():
                try:
                    found.update(ids_here(member, self._lab.ask(member, Call(Reader.ids, share), [])))
                except InputError as error:
                    errors.append(error)
            if errors and len(errors) == len(shares):
                raise errors[0]
        return sorted(found)

    def jobs(self, ids: list[int]) -> list[JobRecord]:
        found: list[JobRecord] = []
        for start in range(0, len(ids), _JOBS_AT_ONCE):
            shares = self._lab.by_owner(ids[start : start + _JOBS_AT_ONCE])
            answers = self._lab.gather({one: Call(Reader.jobs, own) for one, own in shares.items()})
            for member, jobs in answers.items():
                asked = set(shares[member])
                found += (job_here(member, job) for job in jobs if job.id in asked)
        return sorted(found, key=lambda job: job.id)

    def would_be_skipped(self, ids: list[int]) -> list[int]:
        calls = {one: Call(Reader.would_be_skipped, own) for one, own in self._lab.by_owner(ids).items()}
        return _all_ids(self._lab.gather(calls))

    def attempts(self, job: JobRecord) -> list[AttemptRecord]:
        member = self._lab.owner(job.id)
        attempts = self._lab.ask(member, Call(Reader.attempts, replace(job, id=number_of(job.id))), [])
        return [attempt_here(member, attempt) for attempt in attempts]

    def dependencies(self, job_id: int) -> list[Dependency]:
        member = self._lab.owner(job_id)
        gates = self._lab.ask(member, Call(Reader.dependencies, number_of(job_id)), [])
        return [gate._replace(jobs=ids_here(member, gate.jobs)) for gate in gates]

    def curves(self, job_id: int) -> dict[str, Series]:
        return self._lab.ask(self._lab.owner(job_id), Call(Reader.curves, number_of(job_id)), {})

    def origins(self, job_id: int) -> dict[str, str]:
        return self._lab.ask(self._lab.owner(job_id), Call(Reader.origins, number_of(job_id)), {})

    def series(self, ids: list[int], metric: str) -> dict[int, Series]:
        return dict(self.each_series(ids, metric))

    def each_series(self, ids: list[int], metric: str) -> Iterator[tuple[int, Series]]:
        for start in range(0, len(ids), _CURVES_AT_ONCE):
            shares = self._lab.by_owner(ids[start : start + _CURVES_AT_ONCE])
            answers = self._lab.gather({one: Call(Reader.series, own, metric) for one, own in shares.items()})
            for member, curves in answers.items():
                yield from ((member.hosted(job), curves[job]) for job in shares[member] if job in curves)

    def points(self, job_id: int, names: Sequence[str], every_attempt: bool) -> Iterator[Point]:
        member = self._lab.owner(job_id)
        call = Call(Reader.points, number_of(job_id), names, every_attempt)
        for point in self._lab.ask(member, call, iter(())):
            yield {**point, "id": job_id, "time": time_here(member, point["time"])}

    def count_by_state(self, ids: list[int]) -> Counts:
        calls = {one: Call(Reader.count_by_state, own) for one, own in self._lab.by_owner(ids).items()}
        return summed(self._lab.gather(calls).values())

    def rows(self, query: Query, most: int = -1) -> list[int]:
        folded, calls = self._lab.by_owner(query.folded), {}
        for member in self._lab.members:
            if (text := self._filter_there(member, query.text)) is not None:
                own = query._replace(text=text, folded=frozenset(folded.get(member, ())))
                calls[member] = Call(Reader.keyed_rows, own, most)
        keyed = [
            (row.part, row.figure - (member.skew * row.per_second), row.text, member.hosted(row.entry))
            for member, rows in self._lab.gather(calls).items()
            for row in rows
        ]
        keyed.sort(key=lambda row: row[1:3], reverse=query.reverse and query.sort != "queue")
        keyed.sort(key=lambda row: row[0])
        rows = list(dict.fromkeys(row[-1] for row in keyed))
        return rows[::-1] if query.reverse and query.sort == "queue" else rows

    def _filter_there(self, member: Member, text: str) -> str | None:
        """Return None if the filter leaves that host out."""
        words = []
        for word in text.split():
            key, colon, value = word.partition(":")
            if key.lower() == "host" and colon:
                titles = {one.title for one in self._lab.members}
                wanted = value.split(",")
                if not any(
                    member.title == name or (name not in titles and member.title.startswith(name))
                    for name in wanted
                ):
                    return None
                continue
            has_key = key.lower() in ("gpu", "sweep")
            owner, own = self._lab.split(value if has_key else word)
            if owner not in (None, member):
                return None
            words.append(f"{key}{colon}{own}" if has_key else own)
        return " ".join(words)

    def last_failure(self) -> JobRecord | None:
        found = [
            job_here(one, job) for one, job in self._lab.ask_all(Call(Reader.last_failure)).items() if job
        ]
        return max(found, key=lambda job: job.ended_at or 0, default=None)

    # Sweeps

    def sweeps(self) -> dict[int, Sweep]:
        answers = self._lab.ask_all(Call(Reader.sweeps))
        return {key: sweep for one, own in answers.items() for key, sweep in sweeps_here(one, own).items()}

    def sweep_jobs(self, sweep: int, text: str) -> list[int]:
        member = self._lab.owner(sweep)
        if (own := self._filter_there(member, text)) is None:
            return []
        return ids_here(member, self._lab.ask(member, Call(Reader.sweep_jobs, number_of(sweep), own), []))

    def leading_job(self, sweep: int) -> int | None:
        member = self._lab.owner(sweep)
        job = self._lab.ask(member, Call(Reader.leading_job, number_of(sweep)), None)
        return job and member.hosted(job)

    def effects(self, sweep: int, standing: Standing) -> list[Effect]:
        call = Call(Service.effects, number_of(sweep), standing.ranking.rule)
        return self._lab.ask(self._lab.owner(sweep), call, [])

    def runs(self, ids: list[int]) -> list[Run]:
        calls = {one: Call(Reader.runs, own) for one, own in self._lab.by_owner(ids).items()}
        return [
            replace(run, job=member.hosted(run.job), sweep=run.sweep and member.hosted(run.sweep))
            for member, runs in self._lab.gather(calls).items()
            for run in runs
        ]

    def standing(
        self, which: int | list[int], rule: Rule, over: str | None = None, before: Standing | None = None
    ) -> Standing:
        shares: dict[Member, int | list[int]] = (
            {self._lab.owner(which): number_of(which)}
            if isinstance(which, int)
            else {**self._lab.by_owner(which)}
        )

        def standings(rule: Rule, over: str | None) -> list[Standing]:
            calls = {one: Call(Service.standing, own, rule, over) for one, own in shares.items()}
            return [standing_here(one, standing) for one, standing in self._lab.gather(calls).items()]

        if isinstance(which, int) or len(shares) < 2:
            return next(iter(standings(rule, over)), NO_STANDING)
        return rank_across(lambda rule: standings(rule, None), self.runs(which), rule, over)


def _all_ids(answers: dict[Member, list[int]]) -> list[int]:
    return sorted(job for member, ids in answers.items() for job in ids_here(member, ids))
