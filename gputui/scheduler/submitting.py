"""Taking in new jobs, and changing waiting ones."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from gputui.core.admission import Card, make_spec, resolve_options
from gputui.core.jobs import ActiveJob
from gputui.jobfiles.implied import implied_options
from gputui.model.errors import InputError, located
from gputui.model.option_types import LOCAL, SLURM, Options
from gputui.model.options import as_given, override_directives, without
from gputui.model.plan import Plan, is_searched, job_count, no_jobs
from gputui.model.requests import Edit, Submitted, Submitter
from gputui.scheduler.engine import Engine
from gputui.scheduler.inheritance import inherit, settle_snapshots
from gputui.scheduler.winner import check_requests
from gputui.store import changes, dependents
from gputui.store.codes import add_code
from gputui.store.restoring import note_last_id
from gputui.store.selection import look_up_dependency
from gputui.store.writer import JobColumns
from gputui.system.allowance import out_of_reach, own_allowance

SEARCHED_AT_ONCE_ON_SLURM = 4
_NOT_IN_THE_SPEC = {"name", "cwd", "priority", "env", "after", "after_any"}


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(located(where, error)) from None


def _admit(
    engine: Engine,
    options: Options,
    environment: dict[str, str],
    cards: list[Card] | None,
    notices: list[str],
) -> None:
    options.setdefault("backend", SLURM if engine.settings.current.backend == SLURM else LOCAL)
    # Inside a job, the variable is ours, and says nothing about where the jobs that it adds should run.
    visible = None if "GPUTUI_JOB_ID" in environment else environment.get("CUDA_VISIBLE_DEVICES")
    if "gpus" not in options and options["backend"] != SLURM and engine.monitor.sees_no_gpu:
        options["unseen_gpus"] = True  # nobody asked for none, and an AMD or Jetson GPU may be here
    resolve_options(options, cards, engine.queue.pool.totals, visible, notices)
    backend = engine.use_slurm() if options["backend"] == SLURM else engine.local
    backend.admit(options, environment, notices)


def _check_settings(engine: Engine) -> None:
    if engine.settings.error:
        raise InputError(engine.settings.error)


def submit(engine: Engine, token: str, plan: Plan, submitter: Submitter, dry_run: bool) -> Submitted:
    """Queue all of the plan or nothing. A dry run only checks it, and resolves each group's options."""
    _check_settings(engine)
    engine.monitor.freshen()
    notices: list[str] = []
    if plan["like"] is not None:
        submitter = inherit(engine, plan, plan["like"], submitter)
    cards = engine.monitor.cards()
    for group in plan["groups"]:
        try:
            _admit(engine, group["options"], submitter["environment"], cards, notices)
        except InputError:
            with _at(group["where"]):
                raise
    _limit_searches_on_slurm(plan, notices)
    settle_snapshots(plan, engine.settings.current)
    if engine.queue.paused and not dry_run:
        notices.append(engine.why_paused or "the queue is paused; `gputui resume` starts it")
    if not dry_run and any(group["options"]["backend"] == LOCAL for group in plan["groups"]):
        notices += engine.logout_guard.notices()
    wanted = submitter["allowance"]
    if wanted and (held_to := out_of_reach(wanted, own_allowance())) and not dry_run:
        notices.append(
            f"jobs may be held to the scheduler's {' and '.join(held_to)}; `gputui stop` and another command "
            "from this shell give it yours"
        )
    resolved = [group["options"] for group in plan["groups"]]
    answer = Submitted(first=0, count=job_count(plan), notices=list(dict.fromkeys(notices)), resolved=[])
    with engine.writer.transaction():
        check_requests(engine.database, plan)
        referred = _look_up_references(engine, plan)
        if dry_run:
            return {**answer, "resolved": resolved}
        specs = changes.add_specs(engine.database, resolved, submitter)
        codes = [add_code(engine.database, code) if code else None for code in plan["codes"]]
        ids = changes.add_jobs(
            engine.writer, plan, referred, specs, codes, engine.queue.next_turn, time.time()
        )
        answer["first"] = ids.start
        engine.writer.keep_receipt(token, answer)
    note_last_id(engine.home, ids.stop - 1)
    known = {
        spec: make_spec(options, engine.settings.current.jobs_per_gpu)
        for spec, options in zip(specs, resolved, strict=True)
    }
    plan["jobs"], plan["groups"], resolved = no_jobs(), [], []  # the memory is needed for them as jobs
    engine.load(list(ids), known)
    return answer


def _limit_searches_on_slurm(plan: Plan, notices: list[str]) -> None:
    """There a trial is drawn before it queues, and trials that are drawn together learn nothing."""
    for sweep in filter(is_searched, plan["sweeps"]):
        is_on_slurm = plan["groups"][sweep["group"]]["options"]["backend"] == SLURM
        if is_on_slurm and sweep["max_parallel"] is None and not sweep["extends"]:
            sweep["max_parallel"] = SEARCHED_AT_ONCE_ON_SLURM
            notices.append(
                f"the search keeps {SEARCHED_AT_ONCE_ON_SLURM} trials in Slurm at once; "
                "--max-parallel changes that"
            )


def _look_up_references(engine: Engine, plan: Plan) -> dict[str, list[int]]:
    referred: dict[str, list[int]] = {}
    for gate in plan["gates"]:
        if (word := gate["reference"]) and word not in referred:
            with _at(gate["where"]), _at("after"):
                referred[word] = look_up_dependency(engine.database, word)
    return referred


def edit(engine: Engine, jobs: list[ActiveJob], change: Edit) -> list[str]:
    """Change the jobs, inside a transaction, and return the notices."""
    _check_settings(engine)
    given, unset, ids = change["options"], change["unset"], [job.id for job in jobs]
    if not given and not unset and change["command"] is None and not change["this_code"]:
        raise InputError("name an option to change, such as --gpu-memory 8G")
    for key, success, words in (
        ("after", True, given.get("after")),
        ("after_any", False, given.get("after_any")),
    ):
        if words is not None or key in unset:
            with _at(key):
                _set_dependencies(engine, ids, success, [] if key in unset else words or [])
    notices: list[str] = []
    for job in jobs:
        edit_job(engine, job.id, change, notices)
    return list(dict.fromkeys(notices))


def _set_dependencies(engine: Engine, ids: list[int], success: bool, words: list[str]) -> None:
    database, gates = engine.database, []
    for word in words:
        members = look_up_dependency(database, word)
        if circular := dependents.awaited_by(database, members) & set(ids):
            raise InputError(f"job {min(circular)} would wait for itself, through {word}")
        gates.append(changes.add_gate(database, word, success, members))
    changes.replace_gates(database, ids, success, gates)


def edit_job(engine: Engine, job_id: int, change: Edit, notices: list[str]) -> None:
    recipe, command, unset = engine.loader.recipe(job_id), change["command"], change["unset"]
    given = without(change["options"], unset)
    own: JobColumns = {"command": command or recipe.command, "cwd": given.get("cwd", recipe.cwd)}
    if "name" in given or "name" in unset:
        own["name"] = given.get("name")
    if "priority" in given or "priority" in unset:
        own["priority"] = given.get("priority", 0)
    if "env" in given:
        own["env"] = {**recipe.env, **given["env"]}
    if (job := engine.queue.jobs.get(job_id)) and job.family.key.startswith("command:"):
        own["family"] = changes.command_family(own["command"], own["cwd"])
    engine.writer.set(job_id, **own)
    changed = {*given, *unset} - _NOT_IN_THE_SPEC
    if not changed and not command and given.keys().isdisjoint(("cwd", "env")) and not change["this_code"]:
        return
    dropped = {*unset, *_NOT_IN_THE_SPEC}
    if command:
        dropped |= {"script", "script_arguments"}
    if "gpus" in changed:
        dropped.add("unseen_gpus")
    options = without(as_given(recipe.options) | given, dropped)
    with_env: Options = {**options, "env": own.get("env") or recipe.env}
    options.setdefault("snapshot", "snapshot" in unset and engine.settings.current.snapshot)
    options |= implied_options(own["command"], own["cwd"], with_env, recipe.environment)[0]
    override_directives(options, changed)
    environment = {**recipe.environment}
    environment.pop("CUDA_VISIBLE_DEVICES", None)  # it had its say at submission
    with _at(f"job {job_id}"):
        _admit(engine, options, environment, engine.monitor.cards(), notices)
    changes.set_options(engine.writer, job_id, options)
