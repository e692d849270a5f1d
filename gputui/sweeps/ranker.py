"""Makes the ranking from what is stored of the trials."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite, nan
from typing import Protocol

from gputui.metrics.directions import may_hold_a_place
from gputui.metrics.names import AFTERWARDS
from gputui.metrics.series import Series
from gputui.model import states
from gputui.model.report import Declared, MetricNotes
from gputui.model.states import Shown, State
from gputui.sweeps.groups import order_by_means
from gputui.sweeps.naming import Goal, fits, goal_of, headline_metric, resolve
from gputui.sweeps.ranking import Ranking, Rule, put_in_order
from gputui.sweeps.runs import Run
from gputui.sweeps.scoring import Score, as_noted, hold_several_runs, open_runs, score_of


class Trials(Protocol):
    """They are read a column at a time, since there may be a million."""

    def ids(self) -> list[int]: ...

    def states(self) -> list[State]: ...

    def stopped_as(self, word: Shown) -> list[int]: ...

    def missed(self) -> list[int]:
        """Return those that may have run edited code in place of what was submitted."""

    def outdated(self) -> list[int]:
        """Return those that ran another version of the code than the newest, if all are of one sweep."""

    def metric_names(self) -> list[str]:
        """Return all that any trial has, in the order in which they first appear."""

    def values(self, metric: str) -> dict[int, float | None]:
        """Return each trial's last value, in id order. None stands for one that is not a number."""

    def notes(self) -> dict[int, MetricNotes]:
        """Return the notes of the trials whose scores these may bear on."""

    def earlier_notes(self, job: int) -> MetricNotes | None:
        """Return those of the attempt before its latest."""

    def rerun(self) -> list[int]:
        """Return those whose later attempt has reported or succeeded. It may carry earlier curves on."""

    def series(self, ids: list[int], metric: str) -> Iterator[tuple[int, Series]]: ...

    def repeated(self) -> str | None:
        """Return the parameter of `--repeat`, if all of their sweeps have the same."""

    def runs(self) -> list[Run]: ...

    def versions(self) -> list[list[int]]: ...


def rank(trials: Trials, rule: Rule, before: Ranking | None = None) -> Ranking:
    """Equal trials keep the order of their ids. An earlier ranking spares reading ended trials' curves."""
    ids, reported = trials.ids(), trials.metric_names()
    ranking = Ranking(rule, ids, dict(zip(ids, trials.states(), strict=True)), reported=reported)
    ranking.pruned = set(trials.stopped_as(states.PRUNED))
    ranking.diverged = set(trials.stopped_as(states.DIVERGED))
    ranking.missed, ranking.repeated = set(trials.missed()), trials.repeated()
    ranking.outdated = set(trials.outdated())
    chosen = rule.metric or headline_metric(reported)
    if chosen is None:
        return ranking
    notes = trials.notes()
    declared: dict[str, Declared] = {}
    for name, said in (item for each in notes.values() for item in each.get("declared", {}).items()):
        declared.setdefault(name, {}).update(said)
    goal = ranking.goal = goal_of(chosen, rule.pick, _names_to_choose_from(ranking, chosen, trials), declared)
    for job in _score(ranking, goal, trials, before):
        ranking.scores[job] = ranking.scores[job]._replace(doubt="from an earlier attempt")
        notes[job] = trials.earlier_notes(job) or {"stale": [], "troubles": []}
    is_chosen = bool(rule.pick) or rule.at_step is not None
    runs = {job: open_runs(notes[job], goal, is_chosen) for job in notes.keys() & ranking.scores.keys()}
    are_several = hold_several_runs(runs.values())
    for job in runs:
        if "runs" in notes[job] or (are_several and runs[job]):
            ranking.several_runs.add(job)
            del ranking.scores[job]
        else:
            ranking.scores[job] = as_noted(ranking.scores[job], goal, notes[job], rule.pick, rule.at_step)
    put_in_order(ranking)
    if ranking.repeated and ranking.placed:
        order_by_means(ranking, ranking.repeated, trials.runs(), trials.versions())
    _compare_running(ranking, goal, trials)
    return ranking


def _names_to_choose_from(ranking: Ranking, chosen: str, trials: Trials) -> list[str]:
    """A final test renames `acc` to `val_acc`, so the plain name may be left to unfinished trials alone."""
    plain = resolve(chosen, ranking.reported)
    others = [name for name in ranking.reported if name != plain]
    if states.SUCCEEDED not in ranking.states.values() or not fits(plain, others):
        return ranking.reported
    is_of_a_result = any(ranking.states[job] == states.SUCCEEDED for job in trials.values(plain))
    return ranking.reported if is_of_a_result else others


def _score(ranking: Ranking, goal: Goal, trials: Trials, before: Ranking | None) -> list[int]:
    """Return the trials whose latest attempt has ended, and added nothing to the curve."""
    rule, scores, metric = ranking.rule, ranking.scores, goal.metric
    last_values = {job: nan if value is None else value for job, value in trials.values(metric).items()}
    needs_curves = rule.with_steps or goal.summary != "last" or rule.at_step is not None
    known = before.scores if before and (before.rule, before.goal) == (rule, goal) else {}
    rerun = set(trials.rerun())
    to_read = list(rerun - last_values.keys())
    for job, value in last_values.items():
        state = ranking.states[job]
        is_plain = state != states.RUNNING and job not in ranking.pruned and job not in rerun
        if is_plain and not needs_curves and not may_hold_a_place(metric, value):
            scores[job] = Score(value, None, None, value)
        elif (
            before
            and job in known
            and known[job].last_value == value
            and before.states[job] == state != "running"
        ):
            scores[job] = known[job]
        else:
            scores[job] = Score(value, None, None, value)  # it stands if the curve could not be saved
            to_read.append(job)
    idle = []
    for job, series in trials.series(to_read, metric):
        last, has_ended = series.values[-1], ranking.states[job] in states.ENDED
        reported = last_values.get(job)
        is_off_the_curve = has_ended and job in rerun and reported != last
        is_idle = is_off_the_curve and (reported is None or _came_afterwards(trials, job, metric, reported))
        if has_ended and reported is not None and not is_idle:
            last = reported
        if score := score_of(series, goal, rule.at_step, last):
            scores[job] = score
            if is_idle:
                idle.append(job)
        else:
            scores.pop(job, None)
    return idle


def _came_afterwards(trials: Trials, job: int, metric: str, value: float) -> bool:
    """What a later attempt reported may be an evaluation, which is no part of the curve."""
    return any(series.values[-1] == value for _, series in trials.series([job], metric + AFTERWARDS))


def _compare_running(ranking: Ranking, goal: Goal, trials: Trials) -> None:
    if not ranking.placed or not ranking.running:
        return
    for _, curve in trials.series(ranking.ids[:1], goal.metric):
        for job in ranking.ids[ranking.placed :][: ranking.running]:
            step = ranking.scores[job].last_step
            then = None if step is None else score_of(curve, goal, step, nan)
            if then and isfinite(then.value):
                ranking.leader_then[job] = then.value
