"""Between a host's own ids and clock, and this machine's. What a host has answered is never changed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from gputui.client.reading import Standing
from gputui.hosts.lab import Lab
from gputui.hosts.members import Member
from gputui.model.errors import InputError, QueueError
from gputui.model.ids import number_of, on_host
from gputui.model.option_types import Options
from gputui.model.overview import GpuView
from gputui.model.records import AttemptRecord, JobRecord
from gputui.model.requests import Arguments, Remarks, Selection, Steered
from gputui.sweeps.progress import Sweep

A = TypeVar("A", bound=AttemptRecord)


def ids_here(member: Member, ids: Iterable[int]) -> list[int]:
    return list(map(member.hosted, ids))


def time_here(member: Member, moment: float | None) -> float | None:
    return moment and moment - member.skew


def attempt_here(member: Member, attempt: A) -> A:
    started_at, ended_at = time_here(member, attempt.started_at), time_here(member, attempt.ended_at)
    return replace(attempt, host=member.name, started_at=started_at, ended_at=ended_at)


def job_here(member: Member, job: JobRecord) -> JobRecord:
    if not isinstance(job.options.get("gpus"), int) or "backend" not in job.options:
        raise QueueError(f"what {member.title} sent makes no sense (a job has no options)")
    job = attempt_here(member, job)
    job.id, job.submitted_at = job.id and member.hosted(job.id), job.submitted_at - member.skew
    job.reason, job.warning = (text and member.said(text) for text in (job.reason, job.warning))
    job.eta_at, job.quiet_since = time_here(member, job.eta_at), time_here(member, job.quiet_since)
    return job


def sweeps_here(member: Member, sweeps: dict[int, Sweep]) -> dict[int, Sweep]:
    found = (replace(sweep, id=member.hosted(sweep.id)) for sweep in sweeps.values() if sweep.total > 0)
    return {sweep.id: sweep for sweep in found}


def gpu_here(member: Member, gpu: GpuView) -> GpuView:
    return {
        **gpu,
        "host": member.name,
        "id": on_host(member.name, gpu["id"]),
        "jobs": ids_here(member, gpu["jobs"]),
        "underused": {member.hosted(job): share for job, share in gpu["underused"].items()},
        "processes": [
            {
                **process,
                "job": process["job"] and member.hosted(process["job"]),
                "started_at": time_here(member, process["started_at"]),
            }
            for process in gpu["processes"]
        ],
    }


def standing_here(member: Member, standing: Standing) -> Standing:
    before, hosted = standing.ranking, member.hosted
    if not {*before.ids, *before.scores} <= before.states.keys():
        raise QueueError(f"what {member.title} sent makes no sense (a ranking has unknown jobs)")
    ranking = replace(
        before,
        ids=ids_here(member, before.ids),
        states={hosted(job): state for job, state in before.states.items()},
        scores={hosted(job): score for job, score in before.scores.items()},
        pruned=set(map(hosted, before.pruned)),
        diverged=set(map(hosted, before.diverged)),
        leader_then={hosted(job): value for job, value in before.leader_then.items() if job in before.scores},
        means={hosted(job): mean for job, mean in before.means.items()},
        missed=set(map(hosted, before.missed)),
        several_runs=set(map(hosted, before.several_runs)),
    )
    groups = [
        group._replace(jobs=ids_here(member, group.jobs), counted=ids_here(member, group.counted))
        for group in standing.groups
    ]
    records = tuple(record._replace(job=hosted(record.job)) for record in standing.gains.records)
    versions = [ids_here(member, jobs) for jobs in standing.versions]
    return Standing(ranking, standing.parameters, groups, standing.gains._replace(records=records), versions)


def add_steered(whole: Steered, member: Member, answer: Steered) -> None:
    whole["done"] += ids_here(member, answer["done"])
    whole["refused"] += [(member.hosted(job), state) for job, state in answer["refused"]]
    said: Remarks = answer["remarks"]
    remarks = whole["remarks"]
    for key in ("revived", "skipped_again", "over_the_limit", "declined", "tagged"):
        if key in said:
            remarks[key] = remarks.get(key, []) + ids_here(member, said[key])
    if "files" in said:
        remarks.setdefault("files", []).extend((member.hosted(job), size) for job, size in said["files"])
    if "priorities" in said:
        remarks["priorities"] = sorted({*remarks.get("priorities", ()), *said["priorities"]})
    if "refusal" in said:
        remarks["refusal"] = said["refusal"]
    if "dry_run" in said:
        remarks["dry_run"] = said["dry_run"]
    remarks.setdefault("notices", []).extend(map(member.said, said.get("notices", ())))
    for action, selection, arguments in said.get("undo", ()):
        arguments = {**arguments, "held": ids_here(member, arguments.get("held", ()))}
        remarks.setdefault("undo", []).append(
            (action, {"ids": ids_here(member, selection.get("ids", ()))}, arguments)
        )


def arguments_there(lab: Lab, member: Member, arguments: Arguments) -> Arguments:
    own = arguments.copy()
    for key in ("among", "victims", "held"):
        if key in own:
            own[key] = [number_of(job) for job in own[key] if lab.owner(job) is member]
    if edit := own.get("edit"):
        own["edit"] = {**edit, "options": options_there(lab, member, edit["options"])}
    return own


def awaited_by(options: Options) -> list[str]:
    words = [*options.get("after", ()), *options.get("after_any", ()), options.get("best_of", "")]
    return [part for word in words for part in word.split(",") if part]


def options_there(lab: Lab, member: Member, options: Options) -> Options:
    def own(words: str) -> str:
        parts = list(map(lab.split, words.split(",")))
        if any(other not in (None, member) for other, _ in parts):
            raise InputError(
                f"a job on {member.title} cannot wait for {words}, since each host has its own queue"
            )
        return ",".join(rest for _, rest in parts)

    options = options.copy()
    for key in ("after", "after_any"):
        if key in options:
            options[key] = list(map(own, options[key]))
    if "best_of" in options:
        options["best_of"] = own(options["best_of"])
    return options


def selections_there(lab: Lab, selection: Selection) -> dict[Member, Selection]:
    """A word with no host means the chosen host or, in the whole lab, this machine's id or anyone's name."""
    rest = selection.copy()
    ids, words = rest.pop("ids", None), rest.pop("words", [])
    shares: dict[Member, Selection] = {
        member: {"ids": own} for member, own in lab.by_owner(ids or ()).items()
    }
    sweeps_owner = None
    if "sweep" in rest:
        sweeps_owner, rest["sweep"] = lab.split(rest["sweep"])
    for word in words:
        owner = None
        for part in word.split(",") if any(lab.split(part)[0] for part in word.split(",")) else [word]:
            named, own = lab.split(part)
            owner = named or owner or sweeps_owner
            is_ours = lab.is_whole and re.fullmatch(r"[\d,-]+", own)
            for member in [owner] if owner else [lab.here] if is_ours else lab.defaults:
                shares.setdefault(member, {}).setdefault("words", []).append(own)
    if ids is None and not words:
        shares = {member: {} for member in ([sweeps_owner] if sweeps_owner else lab.defaults)}
    for member, share in shares.items():
        share.update(rest)
        if rest.keys() & {"ended_before", "active_since"}:
            member.hello()  # which tells its clock
        for key in ("ended_before", "active_since"):
            if key in share:
                share[key] += member.skew
    return {member: share for member, share in shares.items() if sweeps_owner in (None, member)}
