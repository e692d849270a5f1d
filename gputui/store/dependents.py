"""Which jobs wait for which."""

from __future__ import annotations

from collections.abc import Callable

from gputui.model.states import WAITING
from gputui.store.database import IN_LIST, Database, id_list


def awaited_by(database: Database, ids: list[int]) -> set[int]:
    """These jobs and all that they wait for, however indirectly."""
    return _reach(ids, lambda jobs: _across(database, "waiters", "members", jobs))


def _across(database: Database, near: str, far: str, jobs: list[int]) -> list[int]:
    sql = f"SELECT job FROM {far} WHERE gate IN (SELECT gate FROM {near} WHERE job {IN_LIST})"
    return database.column(sql, id_list(jobs))


def _reach(ids: list[int], following: Callable[[list[int]], list[int]]) -> set[int]:
    reached, newest = set(ids), ids
    while newest:
        newest = list(set(following(newest)) - reached)
        reached.update(newest)
    return reached


def with_skipped_dependents(database: Database, ids: list[int]) -> list[int]:
    """These jobs, and those that were skipped for want of them, in id order."""

    def skipped_dependents(jobs: list[int]) -> list[int]:
        dependents = id_list(_across(database, "members", "waiters", jobs))
        return database.column(f"SELECT id FROM jobs WHERE id {IN_LIST} AND state = 'skipped'", dependents)

    return sorted(_reach(ids, skipped_dependents))


def would_be_skipped(database: Database, ids: list[int]) -> list[int]:
    """Return the other waiting jobs that need these to succeed, at any remove."""

    def waiting_for(jobs: list[int]) -> list[int]:
        return database.column(
            "SELECT DISTINCT j.id FROM gates g JOIN waiters w ON w.gate = g.id JOIN jobs j ON j.id = w.job "
            f"WHERE success AND state IN {WAITING} "
            f"AND g.id IN (SELECT gate FROM members WHERE job {IN_LIST})",
            id_list(jobs),
        )

    return sorted(set(_reach(ids, waiting_for)) - set(ids))


def awaiting_a_winner_among(database: Database, ids: list[int]) -> int | None:
    """Return a job that has not ended, and is to use the best of a sweep with results among these."""
    found: int | None = database.value(
        "SELECT id FROM jobs WHERE ended_at IS NULL AND spec IN (SELECT id FROM specs WHERE "
        "json_extract(CAST(options AS TEXT), '$.best_of') IN (SELECT name FROM sweeps WHERE id IN "
        f"(SELECT sweep FROM jobs WHERE id {IN_LIST} AND state = 'succeeded'))) LIMIT 1",
        id_list(ids),
    )
    return found
