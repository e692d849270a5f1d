"""Jobs, ranked: for `results`, `plot` and Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gputui.client.queue import QueueClient
from gputui.metrics.series import Series
from gputui.model.errors import InputError
from gputui.model.option_types import Pick
from gputui.model.records import JobRecord
from gputui.sweeps.also import matching_value, one_metric, values_at_score
from gputui.sweeps.config import one_setting, settings_of
from gputui.sweeps.gains import Gains
from gputui.sweeps.groups import Group, common_value
from gputui.sweeps.naming import no_direction, split_metric
from gputui.sweeps.ranking import Ranking, Rule


class Leaderboard(NamedTuple):
    jobs: dict[int, JobRecord]
    ranking: Ranking
    parameters: list[str]  # those that vary, and the keys of the config that do
    groups: list[Group]
    over: str | None
    gains: Gains
    versions: list[list[int]]
    also: dict[str, dict[int, float]]  # for each further metric, the jobs' values at their scores

    @property
    def spans_sweeps(self) -> bool:
        return len({job.sweep_word for job in self.jobs.values()}) > 1

    def name_of(self, ids: list[int]) -> str:
        """Return the name that the user gave a row's jobs, unless they are trials, or are named apart."""
        jobs = [self.jobs[job] for job in ids]
        return common_value(
            [job.name for job in jobs if job.name and job.name != job.sweep and not job.params]
        )

    def settings_of(self, ids: list[int]) -> dict[str, str]:
        """Return the varying settings that a row's jobs share."""
        each = [settings_of(self.jobs[job], self.parameters) for job in ids]
        values = {name: [one[name] for one in each if name in one] for name in self.parameters}
        is_whole = all(values.values())  # or the group may know a variable that its jobs have inherited
        grouped = {} if is_whole else next((one.params for one in self.groups if one.jobs == ids), {})
        found = {name: common_value(values[name]) or grouped.get(name, "") for name in self.parameters}
        return {name: value for name, value in found.items() if values[name] or value}

    def check_direction(self) -> None:
        """Refuse a metric that was asked for and has no direction. One that gputui chose is not refused."""
        if self.ranking.rule.metric and self.ranking.metric and not self.ranking.has_direction:
            raise InputError(no_direction(self.ranking.metric))


def read_leaderboard(
    client: QueueClient,
    ids: list[int],
    metric: str | None = None,
    pick: Pick | None = None,
    at_step: float | None = None,
    over: str | None = None,
    also: Sequence[str] = (),
) -> Leaderboard:
    """What is not given comes from the jobs' sweeps, where those agree."""
    jobs = {job.id: job for job in client.jobs_once_read(ids)}
    names = {job.sweep_word for job in jobs.values()}
    sweeps = [sweep for sweep in client.read.sweeps().values() if sweep.word in names]
    metrics, picks = {sweep.metric for sweep in sweeps} - {None}, {sweep.pick for sweep in sweeps}
    if metric is None and len(metrics) > 1:
        raise InputError("these sweeps are ranked by different metrics; choose one with --metric")
    declared = next((one for one in metrics if one and metric in (None, split_metric(one)[0])), None)
    if over and jobs:
        over = one_setting(over, jobs.values())
    pick = pick or (picks.pop() if len(picks) == 1 else None)
    rule = Rule(declared or metric, pick, at_step, with_steps=True)
    ranking, parameters, groups, gains, versions = client.read.standing(list(jobs), rule, over)
    names_beside = [one_metric(name, ranking.reported) for name in also]
    beside = {name: _read_beside(client, jobs, ranking, name) for name in names_beside}
    if over:  # a path that has the seed in it varies between runs, but not between their groups
        own = {name for job in jobs.values() for name in job.params} - {over}
        parameters = [
            name
            for name in parameters
            if name in own or len({group.params.get(name) for group in groups}) > 1
        ]
    parameters = [name for name in parameters if name not in ("best.id", "best.dir")] or parameters
    return Leaderboard(jobs, ranking, parameters, groups, over, gains, versions, beside)


def _read_beside(
    client: QueueClient, jobs: dict[int, JobRecord], ranking: Ranking, name: str
) -> dict[int, float]:
    metric, found = ranking.metric or "", {}
    for job, series in client.read.each_series(list(ranking.scores), name):
        score = ranking.scores[job]
        if score.fold_means and name in score.fold_means and score.value == score.last_value:
            found[job] = score.fold_means[name]
            continue
        has_the_same_unit = jobs[job].counts_epochs(name) == jobs[job].counts_epochs(metric)
        values = values_at_score(series, score, has_the_same_unit)
        if len(values) == 1:
            found[job] = values[0]
        elif values:
            ranked = client.read.series([job], metric).get(job, Series())
            if (value := matching_value(values, ranked, score)) is not None:
                found[job] = value
    return found
