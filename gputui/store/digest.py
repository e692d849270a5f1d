"""Figures about a stretch of time, and each sweep's best."""

from __future__ import annotations

from gputui.model.digest import SweepDigest
from gputui.model.records import Counts
from gputui.store.database import IN_LIST, Database, id_list
from gputui.store.filters import SHOWN_STATE
from gputui.store.histories import Histories
from gputui.store.records import read_records
from gputui.store.summary import read_sweeps
from gputui.store.trials import StoredTrials
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranker import rank
from gputui.sweeps.ranking import Ranking, Rule

_GPU_SECONDS = """
    SELECT total(
        max(0, ifnull(ended_at, ?2) - max(started_at, ?1))
        * (length(devices) - length(replace(devices, ',', '')) + 1)
    ) FROM {} WHERE devices != '' AND started_at IS NOT NULL AND (ended_at IS NULL OR ended_at >= ?1)
"""


def read_gpu_hours(database: Database, since: float, now: float) -> float:
    """Sum every attempt's hours within that time. Jobs that share a GPU each count for all of it."""
    seconds: float = sum(
        database.value(_GPU_SECONDS.format(table), since, now) for table in ("jobs", "attempts")
    )
    return seconds / 3600


def read_ended_counts(database: Database, since: float) -> Counts:
    sql = f"SELECT {SHOWN_STATE}, count(*) FROM jobs WHERE ended_at >= ? GROUP BY 1"
    return dict(database.rows(sql, since))


def read_warned(database: Database, since: float) -> list[int]:
    sql = (
        "SELECT id FROM jobs WHERE ended_at >= ? AND state = 'succeeded' AND warning IS NOT NULL ORDER BY id"
    )
    return database.column(sql, since)


def read_recent_sweeps(database: Database, since: float) -> list[Sweep]:
    ended = set(database.column("SELECT DISTINCT sweep FROM jobs WHERE ended_at >= ?", since))
    return [sweep for sweep in read_sweeps(database).values() if sweep.is_active or sweep.id in ended]


def read_ended_sweeps(database: Database, ids: list[int]) -> list[Sweep]:
    """Return the sweeps of these jobs that have nothing left to run."""
    over = database.column(
        f"SELECT DISTINCT sweep FROM jobs j WHERE id {IN_LIST} AND sweep IS NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM tallies WHERE sweep = j.sweep AND count AND state IN ('queued', 'held', 'running'))",
        id_list(ids),
    )
    return [sweep for sweep in read_sweeps(database).values() if sweep.id in over] if over else []


def rank_sweep(database: Database, sweep: Sweep) -> Ranking:
    return rank(StoredTrials(database, Histories(database), sweep.id), Rule(sweep.metric, sweep.pick))


def best_of(database: Database, sweep: Sweep) -> SweepDigest:
    ranking = rank_sweep(database, sweep)
    best = ranking.winner
    unscored = "some trials hold several runs" if ranking.several_runs else None
    caveats = [*(ranking.remarks(best) if best else ()), unscored]
    return {
        "name": sweep.name,
        "counts": sweep.counts,
        "metric": ranking.metric,
        "goal": ("max" if ranking.maximise else "min") if ranking.has_direction else None,
        "best": best,
        "caveat": "; ".join(filter(None, caveats)) or None,
        "score": ranking.scores[best].value if best else None,
        "params": read_records(database, [best])[0].params if best else {},
    }
