"""Reading jobs and their attempts."""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from gputui.model.causes import DROPPED, CauseKind
from gputui.model.records import AttemptRecord, Dependency, JobRecord, notes_in_words, stall_in_words
from gputui.model.states import SUCCEEDED, State
from gputui.store.database import IN_LIST, Database, Stored, columns_of, from_json, from_text, id_list
from gputui.sweeps.naming import metric_of, never_reported
from gputui.system.home import job_folder, log_path

# A rerun that was called off, or that failed before it reported anything, must not hide what the job had
# achieved. This is the attempt whose metrics stand in for the job `j`'s: the last that succeeded or, if it
# has none of its own, the last that had any.
_STAND_IN = f"""CASE WHEN j.attempt > 1 AND (
    (j.state IN ('cancelled', 'skipped') AND ifnull(j.stop_cause, '') NOT IN {DROPPED})
    OR (j.state IN ('failed', 'timeout', 'lost') AND j.metrics IS NULL)
) THEN (
    SELECT a.{{}} FROM attempts a WHERE a.job = j.id AND a.metrics IS NOT NULL
    AND (a.state = 'succeeded' OR j.metrics IS NULL)
    ORDER BY a.state = 'succeeded' DESC, a.attempt DESC LIMIT 1
) END"""
SHOWN_METRICS = f"ifnull({_STAND_IN.format('metrics')}, j.metrics)"
# SQLite's JSON has no NaN or infinity.
EACH_METRIC = (
    f"json_each(replace(replace(replace({SHOWN_METRICS}, ':NaN', ':null'), "
    "':Infinity', ':9e999'), ':-Infinity', ':-9e999'))"
)
SHOWN_NOTES = f"ifnull({_STAND_IN.format('doubts')}, j.doubts)"
SHOWN_ATTEMPT = f"ifnull({_STAND_IN.format('attempt')}, j.attempt)"


class AttemptRow(NamedTuple):
    """The columns that `jobs` has for the latest attempt, and `attempts` for each earlier one."""

    attempt: int
    state: State
    started_at: float | None
    ended_at: float | None
    devices: str | None
    exit_code: int | None
    signal: int | None
    reason: Stored
    peak_gpu_memory: int | None
    peak_ram: int | None
    cpu_time: float | None
    metrics: Stored
    root: Stored
    slurm_id: str | None
    node: str | None
    doubts: Stored  # its MetricNotes
    ran_code: int | None


class _JobRow(NamedTuple):
    id: int
    name: Stored
    command: Stored
    cwd: Stored
    options: Stored
    params: Stored
    tags: Stored
    note: Stored
    priority: int
    submitted_at: float
    sweep_name: Stored
    metric: Stored
    progress: float | None
    eta_at: float | None
    warning: Stored
    memory: int | None
    stop_cause: CauseKind | None
    room: int
    undrawn: bool
    frozen_at: float | None
    quiet_since: float | None
    shown_attempt: int
    earlier_metrics: Stored
    earlier_notes: Stored
    submitted_record: Stored
    ran_record: Stored


ATTEMPT_COLUMNS = columns_of(AttemptRow)
_JOB_COLUMNS = columns_of(
    _JobRow,
    id="j.id",
    name="j.name",
    sweep_name="w.name",
    shown_attempt=SHOWN_ATTEMPT,
    earlier_metrics=_STAND_IN.format("metrics"),
    earlier_notes=_STAND_IN.format("doubts"),
    submitted_record="(SELECT code FROM codes WHERE id = submitted_code)",
    ran_record="(SELECT code FROM codes WHERE id = ran_code)",
)
_JOBS = f"""
    SELECT {_JOB_COLUMNS}, {ATTEMPT_COLUMNS}
    FROM jobs j JOIN specs s ON s.id = j.spec LEFT JOIN sweeps w ON w.id = j.sweep
    WHERE j.id {IN_LIST} ORDER BY j.id
"""
_shared = lru_cache(maxsize=256)(from_json)


def read_records(database: Database, ids: list[int]) -> list[JobRecord]:
    """Read those of the jobs that exist, in id order."""
    own = len(_JobRow._fields)
    return [
        _job(_JobRow._make(row[:own]), AttemptRow._make(row[own:]), database.home.folder)
        for row in database.stream(_JOBS, id_list(ids))
    ]


def _job(row: _JobRow, latest: AttemptRow, home: str) -> JobRecord:
    job = JobRecord(
        id=row.id,
        name=from_text(row.name),
        command=from_json(row.command),
        cwd=from_text(row.cwd),
        options=_shared(row.options),
        params=from_json(row.params) or {},
        tags=from_json(row.tags) or [],
        note=from_text(row.note),
        priority=row.priority,
        submitted_at=row.submitted_at,
        sweep=from_text(row.sweep_name),
        metric=from_text(row.metric),
        metrics_attempt=row.shown_attempt,
        progress=row.progress,
        eta_at=row.eta_at,
        booked_gpu_memory=row.memory,
        stop_cause=row.stop_cause,
        ran_out_of_memory=bool(row.room),
        is_undrawn=bool(row.undrawn),
        frozen=row.frozen_at is not None,
        submitted_code=_shared(row.submitted_record),
        ran_code=_shared(row.ran_record),
        quiet_since=row.quiet_since,
    )
    _fill_attempt(job, latest, job, home)
    if row.earlier_metrics:
        job.metrics, job.notes = from_json(row.earlier_metrics), from_json(row.earlier_notes)
    job.warning = "; ".join(filter(None, (from_text(row.warning), *_warnings(job)))) or None
    return job


def _warnings(job: JobRecord) -> Iterator[str]:
    if job.quiet_since is not None:
        yield stall_in_words(time.time() - job.quiet_since)
    if job.notes:
        yield from notes_in_words(job.notes)
    metric = metric_of(job) if job.state == SUCCEEDED and "judged" in job.options else None
    if metric and metric not in job.metrics:
        yield f"it never {never_reported(metric, job.metrics)}"


def _fill_attempt(record: AttemptRecord, row: AttemptRow, job: JobRecord, home: str) -> AttemptRecord:
    root = from_text(row.root) or home
    record.attempt = row.attempt
    record.state = row.state
    record.started_at = row.started_at
    record.ended_at = row.ended_at
    record.devices = row.devices.split(",") if row.devices else []
    record.exit_code = row.exit_code
    record.signal = row.signal
    record.reason = from_text(row.reason)
    record.peak_gpu_memory = row.peak_gpu_memory
    record.peak_ram = row.peak_ram
    record.cpu_time = row.cpu_time
    record.metrics = from_json(row.metrics) or {}
    record.notes = from_json(row.doubts)
    record.slurm_id = row.slurm_id
    record.node = row.node
    record.folder = job_folder(root, job.id)
    record.log = log_path(root, job.id, row.attempt)
    if job.options.get("split_stderr"):
        record.stderr_log = log_path(root, job.id, row.attempt, stderr=True)
    return record


def read_attempts(database: Database, job: JobRecord) -> list[AttemptRecord]:
    """Read every attempt that was launched, the latest last."""
    sql = (
        f"SELECT {ATTEMPT_COLUMNS} FROM attempts WHERE job = ?1 UNION ALL "
        f"SELECT {ATTEMPT_COLUMNS} FROM jobs WHERE id = ?1 AND started_at IS NOT NULL ORDER BY attempt"
    )
    rows = database.named(AttemptRow, sql, job.id)
    return [_fill_attempt(AttemptRecord(), row, job, database.home.folder) for row in rows]


def read_dependencies(database: Database, job_id: int) -> list[Dependency]:
    sql = "SELECT g.id, label, success FROM waiters w JOIN gates g ON g.id = w.gate WHERE w.job = ?"
    members = "SELECT job FROM members WHERE gate = ?"
    return [
        Dependency(from_text(label), bool(success), database.column(members, gate))
        for gate, label, success in database.rows(sql, job_id)
    ]
