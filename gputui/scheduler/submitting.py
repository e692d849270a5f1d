"""Taking in new jobs, and changing waiting ones."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gputui.core.admission import settle
from gputui.core.errors import InputError
from gputui.core.jobs import Job
from gputui.core.options import SLURM
from gputui.scheduler.worker import Worker
from gputui.store import changes
from gputui.store.database import to_json
from gputui.store.records import read_records
from gputui.store.selection import look_up_dependency

if TYPE_CHECKING:
    from gputui.core.plan import Plan

Answer = dict[str, Any]


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from None


def _admit(worker: Worker, options: dict[str, Any], environment: dict[str, str], notices: list[str]) -> None:
    options.setdefault("backend", worker.settings.backend)
    # Inside a job, the variable is ours, and says nothing about where the jobs that it adds should run.
    visible = None if "GPUTUI_JOB_ID" in environment else environment.get("CUDA_VISIBLE_DEVICES")
    settle(options, worker.monitor.cards(), worker.machine.pool.totals, visible, notices)
    worker.backend(options["backend"] == SLURM).admit(options, environment, notices)


def _check_settings(worker: Worker) -> None:
    if worker.settings_error:
        raise InputError(worker.settings_error)


def submit(
    worker: Worker, token: str, plan: Plan, environment: dict[str, str], umask: int, dry_run: bool = False
) -> Answer:
    """All or nothing. A dry run does all the same, and rolls back."""
    _check_settings(worker)
    worker.monitor.freshen()
    notices: list[str] = []
    for group in plan["groups"]:
        with _at(group["where"]):
            _admit(worker, group["options"], environment, notices)
    with worker.writer.transaction(keep=not dry_run):
        referred: dict[str, list[int]] = {}
        for gate in plan["gates"]:
            if (word := gate["reference"]) and word not in referred:
                with _at(gate["where"]), _at("after"):
                    referred[word] = look_up_dependency(worker.database, word)
        ids = changes.add_jobs(
            worker.writer, plan, referred, (environment, umask), worker.machine.next_turn, time.time()
        )
        if worker.machine.paused and not dry_run:
            notices.append("the queue is paused; `gputui resume` starts it")
        answer = {"first": ids.start, "count": len(ids), "notices": list(dict.fromkeys(notices))}
        if dry_run:
            return {**answer, "jobs": read_records(worker.database, list(ids))}
        worker.writer.keep_receipt(token, answer)
    plan["jobs"].clear()  # the memory is needed for them as jobs
    worker.load(list(ids))
    return answer


def edit(worker: Worker, jobs: list[Job], given: dict[str, Any], notices: list[str]) -> None:
    """Inside a transaction. `given` has parsed options and perhaps `command`; None unsets one."""
    _check_settings(worker)
    given, ids, database = dict(given), [job.id for job in jobs], worker.database
    for key, success in (("after", True), ("after_any", False)):
        if key in given:
            gates = []
            for word in given.pop(key) or ():
                with _at(key):
                    members = look_up_dependency(database, word)
                if circular := changes.awaited_by(database, members) & set(ids):
                    raise InputError(f"{key}: job {min(circular)} would wait for itself, through {word}")
                gates.append(changes.add_gate(database, word, success, members))
            changes.replace_gates(database, ids, success, gates)
    columns: dict[str, Any] = {
        key: given.pop(key) for key in ("name", "cwd", "priority", "command") if key in given
    }
    if "priority" in columns:
        columns["priority"] = columns["priority"] or 0
    env = given.pop("env", None)
    for job in jobs:
        recipe = worker.recipe(job)
        own = {**columns, "env": {**recipe.env, **env}} if env else columns.copy()
        if own.keys() & {"command", "cwd"} and job.family.key.startswith("command:"):
            own["family"] = changes.command_family(
                own.get("command", recipe.command), own.get("cwd", recipe.cwd)
            )
        if own:
            stored = {**own, "command": to_json(own["command"])} if "command" in own else own
            worker.writer.set(job.id, **stored)
        if given or "command" in own:
            options = {key: value for key, value in {**recipe.options, **given}.items() if value is not None}
            if "command" in own:
                options.pop("script", None)
            environment = {**recipe.environment}
            environment.pop("CUDA_VISIBLE_DEVICES", None)  # it had its say at submission
            with _at(f"job {job.id}"):
                _admit(worker, options, environment, notices)
            changes.set_options(worker.writer, job.id, options)
