"""What new jobs take from a job that is in the queue, and from the settings' `snapshot`."""

from __future__ import annotations

import os

from gputui.model.code import Code
from gputui.model.errors import InputError
from gputui.model.options import SLURM, Options, is_interactive
from gputui.model.plan import Plan, job_count
from gputui.model.requests import Submitter
from gputui.scheduler.engine import Engine
from gputui.settings import Settings
from gputui.store.changes import recovered
from gputui.store.records import read_records
from gputui.store.selection import look_up
from gputui.system.payloads import PAYLOAD_VARIABLE


def inherit(engine: Engine, plan: Plan, like: int, submitter: Submitter) -> Submitter:
    """Completes the plan, and gives the submitter that it is to have."""
    look_up(engine.database, str(like))
    recipe, jobs = engine.loader.recipe(like), plan["jobs"]
    if recovered(engine.database, [like]):
        raise InputError(f"job {like} was recovered without its options and environment; add it anew")
    if plan["clone"]:
        if PAYLOAD_VARIABLE in recipe.env:
            raise InputError(f"job {like} is a function call; submit it again from Python")
        jobs["env"] = [{**recipe.env, **(own or {})} for own in jobs["env"]]
    if plan["same_code"]:
        engine.recorder.codes.settle()
        engine.writer.flush()
        [record] = read_records(engine.database, [like])
        if record.recorded_code is None:
            raise InputError(f"there is no record of the code of job {like}")
        plan["codes"], plan["code_of"] = [record.recorded_code], [0] * job_count(plan)
    if plan["clone"] == "own environment":
        return submitter
    return {"environment": recipe.environment, "umask": recipe.umask, "allowance": recipe.allowance}


def why_no_snapshot(code: Code | None, cwd: str, options: Options, settings: Settings) -> str | None:
    if code is None:
        return "its code is not recorded"
    if not is_within(cwd, code):
        return f"{cwd} is outside {code['root']}, whose code is recorded"
    if options["backend"] == SLURM and settings.slurm.shared_dir:
        return "the cluster's nodes cannot read the state folder"
    return None


def is_within(cwd: str, code: Code) -> bool:
    return os.path.commonpath([os.path.realpath(cwd), code["root"]]) == code["root"]


def settle_snapshots(plan: Plan, settings: Settings, notices: list[str]) -> None:
    """Where there can be none, the flag is refused, and the setting gives a notice."""
    groups, jobs = [group["options"] for group in plan["groups"]], plan["jobs"]
    if not settings.snapshot and not any(options.get("snapshot") for options in groups):
        return
    troubles: dict[int, str] = {}
    places = zip(jobs["group"], jobs["cwd"], plan["code_of"] or [None] * job_count(plan), strict=True)
    for group, cwd, position in set(places):
        code = None if position is None else plan["codes"][position]
        if "snapshot" not in groups[group] and (position is None or (code and code["scripts"])):
            troubles[group] = f"{cwd} is in no git working tree"
        elif trouble := why_no_snapshot(code, cwd, groups[group], settings):
            troubles[group] = trouble
    for group, options in enumerate(groups):
        by_default = settings.snapshot and "snapshot" not in options and not is_interactive(options)
        if group in troubles and options.get("snapshot"):
            raise InputError(f"snapshot: {troubles[group]}")
        if by_default and group in troubles:
            notices.append(f"there is no snapshot, since {troubles[group]}")
        elif by_default:
            options["snapshot"] = True
