"""Feeds running trials' curves to the core, which decides which of them to stop."""

from __future__ import annotations

import json
import re
import time
from dataclasses import dataclass, field
from math import isfinite

from gputui.core.jobs import ActiveJob, Family
from gputui.core.pruning import Pruner, TrialCurve
from gputui.core.queue_state import QueueState
from gputui.metrics.names import split_in
from gputui.metrics.series import Series
from gputui.model.causes import NotFinite, Pruned
from gputui.model.design import Stopping
from gputui.model.folds import folds_in
from gputui.model.option_types import Pick
from gputui.model.report import Declared, MetricNotes, Report
from gputui.model.states import ENDED, RUNNING, SUCCEEDED
from gputui.store.database import Database
from gputui.store.designs import design_of, family_of, read_members
from gputui.store.histories import Histories
from gputui.store.records import read_records
from gputui.store.trials import StoredTrials
from gputui.sweeps.groups import SEED, alike_but_for
from gputui.sweeps.naming import Goal, goal_of, is_main_loss, never_reported, no_direction, split_metric
from gputui.sweeps.repeats import runs_of_a_setting
from gputui.sweeps.scoring import first_result, hold_several_runs, judged_by_folds, open_runs

PATIENCE_SECONDS, PATIENCE_PROGRESS = 900, 1 / 3  # a trial should have shown the metric by either
_OF_LENGTH = re.compile(
    r"(?i)(?:.*\.)?(?:(?:max|num|n|total|train|training)[_-]?)*(?:e|ep|epochs?|(?:time)?steps|iter\w*|episodes)"
)


@dataclass
class _Seen:
    """This is what has been seen of a family with a metric."""

    sweep: str
    metric: str  # as the user gave it
    pick: Pick | None
    names: dict[str, None] = field(default_factory=dict)
    declared: dict[str, Declared] = field(default_factory=dict)
    is_overdue: bool = False
    has_succeeded: bool = False
    runs: dict[int, int] = field(default_factory=dict)  # of each trial whose steps have started over
    notes: dict[int, MetricNotes | None] = field(default_factory=dict)  # as last reported; the store lags
    params: dict[int, dict[str, str]] = field(default_factory=dict)
    refereed: Goal | None = None

    def goal(self) -> Goal:
        return goal_of(self.metric, self.pick, self.names, self.declared)

    def note_runs(self, job: int, goal: Goal, notes: MetricNotes | None) -> None:
        if runs := open_runs(notes, goal, is_chosen=bool(self.pick)):
            self.runs[job] = runs
        else:
            self.runs.pop(job, None)

    def why_not_steered(self, goal: Goal) -> str | None:
        """Return why the goal is not sure enough to steer by."""
        if goal.maximise is None:
            return no_direction(goal.metric).replace("give ", "give `gputui edit` ")
        if goal.rivals:
            own = goal.metric if split_in(goal.metric) else f"train_{goal.metric}"
            names = " or ".join((own, *goal.rivals))
            return f"{split_metric(self.metric)[0]} may mean {names}; choose with `gputui edit --metric`"
        if hold_several_runs(self.runs.values()):
            return "its trials hold several runs; `gputui results` gives the choices"
        return None

    def lengths_in_doubt(self, stopping: Stopping) -> str:
        """Return the parameters that may make its trials differ in length, unless that has been measured."""
        differ = len(set(map(_budget, self.params.values()))) > 1
        if "length" in stopping or stopping["counts_reports"] or not differ:
            return ""
        return " and ".join(filter(_OF_LENGTH.fullmatch, next(iter(self.params.values()))))

    def may_yet_have_a_rival(self, goal: Goal) -> bool:
        """`train_acc` is printed long before `val_acc`."""
        is_its_own = split_in(self.metric) == "train" or split_in(goal.metric) != "train"
        return not (is_its_own or self.has_succeeded)


class Judging:
    def __init__(self, queue: QueueState, database: Database) -> None:
        self._queue, self._database = queue, database
        self._histories = Histories(database)
        self._seen: dict[Family, _Seen] = {}

    def forget(self) -> None:
        """Start afresh, since what sweeps are ranked by has changed."""
        self._seen = {}

    def reported(
        self, job: ActiveJob, report: Report | None, has_missed: bool, succeeded: bool | None = None
    ) -> None:
        """`succeeded` is None while it runs. One that `has_missed` its code is compared with no other."""
        family = job.family
        if not (job.spec.stop_on_nan or family.stopping or family.searches):
            return
        report = report or Report()
        progress, latest, notes = report.progress, json.loads(report.metrics or "{}"), report.notes
        seen = self._seen_by(job)
        seen.names.update(dict.fromkeys(latest))
        seen.declared.update(notes.get("declared", {}) if notes else {})
        seen.has_succeeded |= bool(succeeded)
        seen.is_overdue |= bool(succeeded) or (progress or 0) >= PATIENCE_PROGRESS
        goal = seen.goal()
        if job.spec.stop_on_nan and succeeded is None:
            for name, value in latest.items():
                if (
                    not isfinite(value)
                    and (is_main_loss(name) or name == goal.metric)
                    and self._has_diverged(job, name)
                ):
                    self._queue.drop(job, NotFinite(name, value))
        seen.note_runs(job.id, goal, notes)
        seen.notes[job.id] = notes
        is_sure = not (has_missed or seen.why_not_steered(goal) or seen.may_yet_have_a_rival(goal))
        if family.stopping and goal.metric in latest and is_sure:
            for _, series in self._histories.fresh_series({job.id: notes}, goal.metric):
                if job.id not in seen.params:
                    seen.params[job.id] = read_records(self._database, [job.id])[0].params
                curve = _curve(series, goal, notes, seen.params[job.id], bool(succeeded))
                # A running trial that claims to be done has a bar for each epoch, and no more.
                known_progress = 1 if succeeded else progress if progress and progress < 1 else None
                if curve.steps and self._queue.find_rungs(family, curve, known_progress):
                    if family.pruner is None or seen.refereed != goal or not family.pruner.knows(job.id):
                        family.pruner, seen.refereed = self._pruner(job, goal, seen.notes), goal
                    self._queue.observed(job, curve, progress, has_ended=succeeded is not None)

    def _has_diverged(self, job: ActiveJob, metric: str) -> bool:
        """A mean over episodes or classes is NaN until there is one. A loss may only start as infinite."""
        least_step = job.family.stopping.get("least_step", 0) if job.family.stopping else 0
        curves = [series for _, series in self._histories.series([job.id], metric)]
        if "loss" in metric.lower():
            return not any(first_result(series, metric) == len(series) for series in curves)
        return any(series.steps[-1] >= least_step and any(map(isfinite, series.values)) for series in curves)

    def _seen_by(self, job: ActiveJob) -> _Seen:
        family, stopping = job.family, job.family.stopping
        if family not in self._seen:
            self._seen = {other: seen for other, seen in self._seen.items() if other.active}
            [record] = read_records(self._database, [job.id])
            metric = record.metric or ""
            if stopping and split_metric(metric)[0] != stopping["metric"]:  # a later submission changed it
                metric = f"{stopping['metric']}:{'max' if stopping['maximise'] else 'min'}"
            steering = stopping or (design_of(self._database, job.id) if family.searches else None)
            pick = steering["pick"] if steering else None
            seen = self._seen[family] = _Seen(record.sweep or "", metric, pick)
            if metric:
                members = read_members(self._database, *family_of(self._database, job.id))
                trials = StoredTrials(self._database, self._histories, [member.job for member in members])
                seen.names = dict.fromkeys(trials.metric_names())
                seen.is_overdue = seen.has_succeeded = any(member.state == SUCCEEDED for member in members)
                goal = seen.goal()
                for member in members:
                    seen.note_runs(member.job, goal, member.notes)
        return self._seen[family]

    def _pruner(self, job: ActiveJob, goal: Goal, reported: dict[int, MetricNotes | None]) -> Pruner:
        assert job.family.stopping
        members = read_members(self._database, *family_of(self._database, job.id))
        ids = [member.job for member in members if not member.has_missed]
        design = design_of(self._database, job.id)
        # One fold may be harder than another.
        usual = "fold" if design and "fold" in design["dimensions"] else SEED
        repeated = design.get("repeated", usual) if design else usual
        settings = alike_but_for(repeated, StoredTrials(self._database, self._histories, ids).runs())
        stopping = job.family.stopping.copy()
        stopping["maximise"], stopping["pick"] = (
            bool(goal.maximise),
            "best" if goal.takes_the_best else "last",
        )
        seeds = [[job.id], *([trial.job for trial in setting] for setting in settings)]
        pruner, others = Pruner(stopping, goal.metric, seeds), {member.job: member for member in members}
        if design and any(member.params is None for member in members):
            runs = runs_of_a_setting(design)
            pruner.awaiting_seeds = {
                trial.job for setting in settings if len(setting) < runs for trial in setting
            }
        # A running trial's points reach the disk before its report, which has its length, gets here.
        notes = {each.job: each.notes for each in members if each.notes or each.state != RUNNING} | reported
        known = {each: notes[each] for each in ids if each != job.id and each in notes}
        for other, series in self._histories.fresh_series(known, goal.metric):
            member = others[other]
            curve = _curve(series, goal, notes[other], member.params or {}, member.state == SUCCEEDED)
            if curve.steps:
                pruner.remember(other, curve)
                if member.state in ENDED:
                    pruner.note_end(other, member.state == SUCCEEDED, member.stop_cause == Pruned.kind)
        return pruner

    def troubles(self) -> list[str]:
        """Return why sweeps are not being steered."""
        troubles, overdue_since = [], time.time() - PATIENCE_SECONDS
        placed = (*self._queue.pool.jobs.values(), *self._queue.on_slurm.values())
        steered = [job for job in placed if job.family.stopping or job.family.searches]
        slow = {job.family: job for job in steered if job.started_at and job.started_at < overdue_since}
        for job in slow.values():
            self._seen_by(job)
        for family, seen in self._seen.items():
            if not family.active or not (family.stopping or family.searches):
                continue
            if (goal := seen.goal()).metric not in seen.names:
                if seen.is_overdue or family in slow:
                    troubles.append(f"{seen.sweep}: no trial has {never_reported(goal.metric, seen.names)}")
            elif why := seen.why_not_steered(goal):
                troubles.append(f"{seen.sweep} is not being steered, since {why}")
            elif family.stopping and family.stopping["first"] is None and family in slow:
                troubles.append(
                    f"{seen.sweep}: with no progress or --min-step, none is pruned until one ends"
                )
            elif family.stopping and (names := seen.lengths_in_doubt(family.stopping)):
                troubles.append(f"{seen.sweep}: with no progress, only trials of equal {names} are compared")
        return troubles


def _budget(params: dict[str, str]) -> str:
    return " ".join(value for name, value in params.items() if _OF_LENGTH.fullmatch(name))


def _curve(
    series: Series, goal: Goal, notes: MetricNotes | None, params: dict[str, str], is_whole: bool
) -> TrialCurve:
    notes = notes or {"stale": [], "troubles": []}
    metric, folds = goal.metric, folds_in(notes, goal.metric)
    if folds:
        series = judged_by_folds(series, goal, folds)
    elif first_result(series, metric):
        series = Series(series.steps[1:], series.values[1:], series.times[1:])
    if metric in notes.get("provisional", ()) and series and not is_whole:
        series = series.before(series.steps[-1])
    fold_ends = [fold.last_step for fold in folds[:-1]]
    length = notes.get("length")
    # With a counter that started over, it is the length of the rest alone.
    if length and series and notes.get("has_resumed") and length < series.steps[-1]:
        length = None
    return TrialCurve(metric, series.steps, series.values, length, fold_ends, _budget(params))
