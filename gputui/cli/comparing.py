"""The jobs that `results` and `plot` compare, ranked."""

from __future__ import annotations

from argparse import Namespace
from typing import NamedTuple

from gputui.cli.parsing import given_jobs
from gputui.cli.printing import notice
from gputui.client.queue import QueueClient
from gputui.display.scores import versions_in_words
from gputui.model.errors import InputError, unknown
from gputui.model.options import Pick
from gputui.model.records import JobRecord
from gputui.sweeps.gains import Gains
from gputui.sweeps.groups import Group
from gputui.sweeps.naming import split_metric
from gputui.sweeps.ranking import Ranking, Rule


class Leaderboard(NamedTuple):
    jobs: dict[int, JobRecord]
    ranking: Ranking
    parameters: list[str]  # those that vary
    groups: list[Group]
    over: str | None
    gains: Gains


def chosen_ids(client: QueueClient, arguments: Namespace) -> list[int]:
    """By default, the newest sweep's. A sweep's name means that sweep, even if other jobs have it too."""
    selection, sweeps = given_jobs(arguments, required=False), client.read.sweeps()
    if not selection and not arguments.all:
        if not sweeps:
            raise InputError("there is no sweep in the queue; name the jobs, or give --all")
        selection = {"sweep": sweeps[max(sweeps)].name}
    elif "sweep" not in selection and any(arguments.jobs == [sweep.name] for sweep in sweeps.values()):
        selection["sweep"] = selection.pop("words")[0]
    return client.read.ids(selection)


def read_leaderboard(
    client: QueueClient,
    ids: list[int],
    metric: str | None = None,
    pick: Pick | None = None,
    at_step: float | None = None,
    over: str | None = None,
) -> Leaderboard:
    """What is not given comes from the jobs' sweeps, where those agree."""
    jobs = {job.id: job for job in client.read.jobs(ids)}
    names = {job.sweep for job in jobs.values()}
    sweeps = [sweep for sweep in client.read.sweeps().values() if sweep.name in names]
    metrics, picks = {sweep.metric for sweep in sweeps} - {None}, {sweep.pick for sweep in sweeps}
    if metric is None and len(metrics) > 1:
        raise InputError("these sweeps are ranked by different metrics; choose one with --metric")
    declared = next((one for one in metrics if one and metric in (None, split_metric(one)[0])), None)
    if over and jobs and over not in (known := {name: None for job in jobs.values() for name in job.params}):
        raise unknown("parameter", over, known)
    pick = pick or (picks.pop() if len(picks) == 1 else None)
    rule = Rule(declared or metric, pick or "last", at_step, with_steps=True)
    ranking, parameters, groups, gains, versions = client.read.standing(list(jobs), rule, over)
    if versions:
        notice(versions_in_words(versions))
    return Leaderboard(jobs, ranking, [name for name in parameters if name != over], groups, over, gains)


def tell_of_metric(ranking: Ranking) -> None:
    asked = ranking.rule.metric and split_metric(ranking.rule.metric)[0]
    if ranking.metric and ranking.metric not in ranking.reported and not ranking.scores:
        others = f"; they have {', '.join(ranking.reported[:12])}" if ranking.reported else ""
        notice(f"no job has reported {ranking.metric} yet{others}")
    elif asked and asked != ranking.metric:
        notice(f"{asked} is taken to mean {ranking.metric}")
