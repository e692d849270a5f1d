"""One leaderboard from several hosts' own. Each scores its trials, so that no curve has to be sent."""

from __future__ import annotations

from collections.abc import Callable

from gputui.client.reading import Standing
from gputui.model.errors import InputError
from gputui.sweeps.gains import Gains
from gputui.sweeps.groups import group_over, order_by_means
from gputui.sweeps.naming import Goal, headline_metric
from gputui.sweeps.ranking import Ranking, Rule, put_in_order
from gputui.sweeps.runs import Run, varying_config


def _goals(standings: list[Standing]) -> list[Goal]:
    found = [each.ranking.goal for each in standings if each.ranking.goal and each.ranking.scores]
    return list({(goal.metric, goal.maximise, goal.summary): goal for goal in found}.values())


def rank_across(
    ask: Callable[[Rule], list[Standing]], runs: list[Run], rule: Rule, over: str | None
) -> Standing:
    standings = ask(rule)
    reported = list({name: None for each in standings for name in each.ranking.reported})
    if rule.metric is None and len(_goals(standings)) > 1:
        standings = ask(rule._replace(metric=headline_metric(reported)))
    if len(goals := _goals(standings)) > 1:
        ways = " and ".join(goal.in_words() for goal in goals)
        raise InputError(f"the hosts rank differently ({ways}); choose with --metric and --pick")
    goal = goals[0] if goals else next((each.ranking.goal for each in standings if each.ranking.goal), None)
    ranking = Ranking(rule, goal=goal, reported=reported)
    for part in (each.ranking for each in standings):
        ranking.states |= part.states
        ranking.scores |= part.scores
        ranking.pruned |= part.pruned
        ranking.diverged |= part.diverged
        ranking.missed |= part.missed
        ranking.outdated |= part.outdated
        ranking.several_runs |= part.several_runs
    ranking.ids = sorted(ranking.states)
    put_in_order(ranking)
    runs = [run for run in runs if run.job in ranking.states]
    names = {name: None for run in runs for name in run.params}
    varying = [name for name in names if len({run.params.get(name) for run in runs}) > 1]
    parameters = list(dict.fromkeys([*varying, *varying_config(runs)]))
    versions = [jobs for each in standings for jobs in each.versions]
    repeated = {each.ranking.repeated for each in standings}
    ranking.repeated = repeated.pop() if len(repeated) == 1 else None
    if ranking.repeated and ranking.placed:
        order_by_means(ranking, ranking.repeated, runs, versions)
    groups = group_over(over, runs, ranking, parameters, versions) if over else []
    return Standing(ranking, parameters, groups, Gains(), versions)
