"""What front ends may read from the database. They get one from `QueueClient.read`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gputui.metrics.history import Point, apart, points_of, whole
from gputui.metrics.series import Series
from gputui.model.design import Design
from gputui.model.digest import SweepDigest
from gputui.model.errors import Outdated, QueueError
from gputui.model.records import AttemptRecord, Counts, Dependency, JobRecord, KeyedRow, Query
from gputui.model.requests import Selection
from gputui.store import dependents, designs, digest, filters, listing, records, selection, summary
from gputui.store.database import Database
from gputui.store.histories import Histories
from gputui.store.trials import StoredTrials
from gputui.sweeps.effects import Effect, effects_of
from gputui.sweeps.gains import Gains, gains_of
from gputui.sweeps.groups import Group, group_over
from gputui.sweeps.naming import resolve
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranker import rank
from gputui.sweeps.ranking import Ranking, Rule
from gputui.sweeps.runs import Run
from gputui.system.home import Home, inode_of


class Standing(NamedTuple):
    """Trials at one moment."""

    ranking: Ranking
    parameters: list[str]  # those that vary
    groups: list[Group]  # where they were asked for
    gains: Gains
    versions: list[list[int]]  # the trials of each, where they ran different versions of the code


NO_STANDING = Standing(Ranking(), [], [], Gains(), [])


def open_reader(home: Home, migrate: Callable[[], object] | None) -> Reader:
    try:
        return Reader(Database(home))
    except Outdated:
        if migrate is None:
            raise
        migrate()
        return Reader(Database(home))


def check_filter(text: str) -> None:
    """Raise InputError if `Reader.rows` could not use the text. This reads nothing."""
    filters.conditions(text)


def _has_the_same_settings(before: Ranking, now: Ranking) -> bool:
    """A script logs its config before its first metric. In a large sweep, others have shown what varies."""
    is_large = len(before.scores) > 100
    return before.states.keys() == now.states.keys() and (
        is_large or before.scores.keys() == now.scores.keys()
    )


class Reader:
    def __init__(self, database: Database) -> None:
        self._database, self._histories = database, Histories(database)
        self._inode = inode_of(self._database.home.database) if database.exists else None

    def close(self) -> None:
        self._database.close()

    def was_created_since(self) -> bool:
        """A queue that is yet to be made reads as an empty one, until it is opened again."""
        return not self._database.exists and inode_of(self._database.home.database) is not None

    def was_replaced(self, or_deleted: bool = False) -> bool:
        current = inode_of(self._database.home.database)
        return self._database.exists and current != self._inode and (or_deleted or current is not None)

    def version(self) -> object:
        """Return a stamp that differs from the last one once anything has been written."""
        return id(self), self._inode, self._database.value("PRAGMA data_version")

    def check(self) -> None:
        if self._database.value("PRAGMA quick_check(1)") != "ok":
            raise QueueError(
                f"{self._database.home.database} is damaged; restore it from a backup, or move it aside"
            )

    # The queue

    def queues(self) -> int:
        """In a lab, this grows as the hosts answer."""
        return 1

    def counts(self) -> Counts:
        return summary.read_counts(self._database)

    def has_active(self) -> bool:
        return summary.has_active(self._database)

    def is_paused(self) -> bool:
        return bool(summary.read_meta(self._database, "paused", False))

    def why_paused(self) -> str:
        return str(summary.read_meta(self._database, "why_paused", ""))

    def disk_usage(self) -> int:
        return summary.read_disk_usage(self._database)

    def largest_sweeps(self, most: int) -> list[tuple[str, int]]:
        return summary.read_largest_sweeps(self._database, most)

    def names(self, with_jobs: bool) -> list[str]:
        return selection.read_names(self._database, with_jobs)

    def gpu_hours(self, since: float, now: float) -> float:
        return digest.read_gpu_hours(self._database, since, now)

    def ended_counts(self, since: float) -> Counts:
        return digest.read_ended_counts(self._database, since)

    def warned(self, since: float) -> list[int]:
        return digest.read_warned(self._database, since)

    def sweep_digests(self, since: float) -> list[SweepDigest]:
        sweeps = digest.read_recent_sweeps(self._database, since)
        return [digest.best_of(self._database, sweep) for sweep in sweeps]

    # Jobs

    def ids(self, wanted: Selection) -> list[int]:
        return selection.select(self._database, wanted)

    def jobs(self, ids: list[int]) -> list[JobRecord]:
        return records.read_records(self._database, ids)

    def with_skipped_dependents(self, ids: list[int]) -> list[int]:
        return dependents.with_skipped_dependents(self._database, ids)

    def would_be_skipped(self, ids: list[int]) -> list[int]:
        return dependents.would_be_skipped(self._database, ids)

    def attempts(self, job: JobRecord) -> list[AttemptRecord]:
        return records.read_attempts(self._database, job)

    def dependencies(self, job_id: int) -> list[Dependency]:
        return records.read_dependencies(self._database, job_id)

    def curves(self, job_id: int) -> dict[str, Series]:
        return {name: whole(pieces) for name, pieces in self._histories.curves(job_id).items()}

    def origins(self, job_id: int) -> dict[str, str]:
        return self._histories.origins(job_id)

    def series(self, ids: list[int], metric: str) -> dict[int, Series]:
        return {job: series.copy() for job, series in self._histories.series(ids, metric)}

    def each_series(self, ids: list[int], metric: str) -> Iterator[tuple[int, Series]]:
        """Yield them one at a time, for many jobs. They are not to be changed or kept."""
        return self._histories.series(ids, metric)

    def points(self, job_id: int, names: Sequence[str], every_attempt: bool) -> Iterator[Point]:
        """Yield the points of these metrics, or of all. `every_attempt` adds those that were replaced."""
        histories = self._histories
        curves = apart(histories.attempts(job_id, every=True)) if every_attempt else histories.curves(job_id)
        shown = {job.metrics_attempt: job.run_starts for job in self.jobs([job_id])}
        for name in dict.fromkeys(resolve(name, curves) for name in names or curves):
            for attempt, series in curves.get(name, []):
                yield from points_of(job_id, name, attempt, series, shown.get(attempt, {}).get(name, []))

    def count_by_state(self, ids: list[int]) -> Counts:
        return listing.count_by_state(self._database, ids)

    def rows(self, query: Query, most: int = -1) -> list[int]:
        return listing.list_rows(self._database, query, most)

    def keyed_rows(self, query: Query, most: int) -> list[KeyedRow]:
        return listing.list_keyed_rows(self._database, query, most)

    def last_failure(self) -> JobRecord | None:
        job_id = listing.last_failure(self._database)
        return next(iter(self.jobs([job_id] if job_id else [])), None)

    # Sweeps

    def sweeps(self) -> dict[int, Sweep]:
        return summary.read_sweeps(self._database)

    def sweep_id(self, name: str) -> int:
        return selection.sweep_id(self._database, name)

    def extensible(self, sweep: int) -> designs.Extensible | None:
        with self._database.snapshot():
            return designs.read_extensible(self._database, sweep)

    def design_of(self, job_id: int) -> Design | None:
        return designs.design_of(self._database, job_id)

    def sweep_jobs(self, sweep: int, text: str) -> list[int]:
        return listing.sweep_jobs(self._database, sweep, text)

    def leading_job(self, sweep: int) -> int | None:
        return listing.leading_job(self._database, sweep)

    def effects(self, sweep: int, standing: Standing) -> list[Effect]:
        trials = StoredTrials(self._database, self._histories, sweep)
        return effects_of(standing.parameters, trials.runs(), standing.ranking)

    def runs(self, ids: list[int]) -> list[Run]:
        return StoredTrials(self._database, self._histories, ids).runs()

    def standing(
        self, which: int | list[int], rule: Rule, over: str | None = None, before: Standing | None = None
    ) -> Standing:
        """Rank a sweep, given its id, or any jobs. An earlier standing spares some reading."""
        trials = StoredTrials(self._database, self._histories, which)
        with self._database.snapshot():
            ranking = rank(trials, rule, before.ranking if before else None)
            if before and _has_the_same_settings(before.ranking, ranking) and not trials.is_searched():
                parameters = before.parameters
            else:
                parameters = trials.varying_settings()
            versions = trials.versions()
            groups = group_over(over, trials.runs(), ranking, parameters, versions) if over else []
            return Standing(ranking, parameters, groups, gains_of(trials, ranking), versions)
