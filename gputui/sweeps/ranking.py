"""The one ranking of trials, for the screen and for `results`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from math import isfinite
from typing import NamedTuple

from gputui.model import states
from gputui.model.option_types import Pick
from gputui.model.states import Shown, State
from gputui.model.units import format_number
from gputui.sweeps.naming import Goal, main_metrics
from gputui.sweeps.scoring import Score


class Rule(NamedTuple):
    metric: str | None = None  # NAME, NAME:min or NAME:max
    pick: Pick | None = None
    at_step: float | None = None
    with_steps: bool = False  # scores are to have their steps, even where only their values decide


class Caveat(IntEnum):
    """Why a trial is no result. They are listed in this order, after the results."""

    UNFINISHED = 1
    PRUNED = 2
    FAILED = 3
    NOT_FINITE = 4
    SHORT = 5  # it has not reached the step
    OTHER_CODE = 6
    SEVERAL_RUNS = 7
    SILENT = 8


class SettingMean(NamedTuple):
    """With `--repeat`, it is settings that compete."""

    place: int
    value: float
    results: int
    trials: int  # that it should have

    @property
    def shortfall(self) -> str | None:
        return f"from {self.results} of {self.trials} trials" if self.results < self.trials else None


@dataclass
class Ranking:
    rule: Rule = field(default_factory=Rule)
    ids: list[int] = field(default_factory=list)  # best first
    states: dict[int, State] = field(default_factory=dict)  # in id order
    goal: Goal | None = None
    reported: list[str] = field(default_factory=list)  # every metric
    scores: dict[int, Score] = field(default_factory=dict)
    pruned: set[int] = field(default_factory=set)
    diverged: set[int] = field(default_factory=set)
    missed: set[int] = field(default_factory=set)
    outdated: set[int] = field(default_factory=set)  # later trials of their sweep ran edited code
    several_runs: set[int] = field(default_factory=set)
    placed: int = 0  # so many of `ids` are results
    running: int = 0  # so many follow them, which still run and have a score
    leader_then: dict[int, float] = field(default_factory=dict)  # its score at each running trial's step
    repeated: str | None = None
    means: dict[int, SettingMean] = field(default_factory=dict)  # over that parameter, for each result

    @property
    def metric(self) -> str | None:
        return self.goal.metric if self.goal else None

    @property
    def maximise(self) -> bool:
        return bool(self.goal and self.goal.maximise)

    @property
    def has_direction(self) -> bool:
        """Without a direction, trials have scores, but stay in the order of their ids."""
        return bool(self.goal and self.goal.maximise is not None)

    @property
    def winner(self) -> int | None:
        return self.ids[0] if self.placed else None

    def leaders(self, most: int) -> list[int]:
        """With `--repeat`, each setting's best trial stands for it."""
        if not self.means:
            return self.ids[: min(most, self.placed)]
        best = {self.means[job].place: job for job in reversed(self.ids) if job in self.means}
        return [best[place] for place in sorted(best)[:most]]

    def leader_at_its_best(self) -> int | None:
        """Return the trial that `--pick best` would put first, where the default puts another there."""
        if self.rule.pick or self.means or not self.goal or self.goal.summary != "last":
            return None
        bests = {job: self.scores[job].best_value for job in self.ids[: self.placed]}
        known = {job: best for job, best in bests.items() if best is not None}
        leader = (max if self.maximise else min)(known, key=known.__getitem__, default=None)
        return None if leader == self.winner else leader

    def columns(self) -> list[str]:
        """Return the metrics, with the ranking one first."""
        others = [name for name in self.reported if name != self.metric]
        return [self.metric, *others] if self.metric else others

    def main_columns(self) -> list[str]:
        """Return the metrics that a table shows beside the score.

        They are last values, which would mislead beside a score from another step.
        """
        is_last = self.rule.at_step is None and (not self.goal or self.goal.summary == "last")
        return main_metrics(self.reported, self.metric) if is_last else []

    def beside(self, job: int, last_values: dict[str, float]) -> dict[str, float]:
        """Return the values for `main_columns`. Beside a mean of folds, the last fold's would mislead."""
        score = self.scores.get(job)
        return last_values | score.fold_means if score and score.fold_means else last_values

    def shown_state(self, job: int) -> Shown:
        if job in self.pruned:
            return states.PRUNED
        return states.DIVERGED if job in self.diverged else self.states[job]

    def caveat(self, job: int) -> Caveat | None:
        score, state, at_step = self.scores.get(job), self.states[job], self.rule.at_step
        if score is None:
            return Caveat.SEVERAL_RUNS if job in self.several_runs else Caveat.SILENT
        if job in self.missed:
            return Caveat.OTHER_CODE
        if at_step is not None and (score.last_step or 0) < at_step:
            return Caveat.SHORT
        if not isfinite(score.value):
            return Caveat.NOT_FINITE
        if state in states.FAILURES:
            return Caveat.FAILED
        if state == states.SUCCEEDED or at_step is not None:
            return None
        return Caveat.PRUNED if job in self.pruned else Caveat.UNFINISHED

    def doubts(self, job: int) -> list[str]:
        """Return what goes with its score in every format, even where that is a result."""
        if not (self.goal and (score := self.scores.get(job))):
            return []
        has_diverged = isfinite(score.value) and not isfinite(score.last_value)
        rivals = self.goal.rivals and f"by {self.goal.metric}, not {' or '.join(self.goal.rivals)}"
        folds = f"mean of {score.folds} folds" if score.folds else None
        code = job in self.outdated and "older code"
        doubts = score.doubt, has_diverged and "not finite later", rivals, code, folds
        return [each for each in doubts if each]

    def remarks(self, job: int) -> list[str]:
        """Return the mean that gave it its place, and its doubts."""
        if not (mean := self.means.get(job)):
            return self.doubts(job)
        short = f"{mean.shortfall}, " if mean.shortfall else ""  # first, since a narrow screen cuts the end
        return [f"{short}mean over {self.repeated} {format_number(mean.value)}", *self.doubts(job)]

    def in_words(self) -> str:
        """Say how it is ordered, if it is."""
        if not (self.goal and self.has_direction):
            return ""
        return self.goal.in_words() + (f", by each setting's mean over {self.repeated}" if self.means else "")

    def _merit(self, job: int) -> tuple[int, float]:
        score = self.scores.get(job)
        if score is None or score.value != score.value:
            return (2 if score is None else 1), 0.0
        return 0, -score.value if self.maximise else score.value


def put_in_order(ranking: Ranking) -> None:
    ids, goal = ranking.ids, ranking.goal
    if goal is None or goal.maximise is None:
        return
    kinds: dict[Caveat | None, list[int]] = {kind: [] for kind in (None, *Caveat)}
    for job in sorted(sorted(ranking.scores), key=ranking._merit):
        kinds[ranking.caveat(job)].append(job)
    kinds[Caveat.SILENT] = [job for job in ids if job not in ranking.scores]
    kinds[Caveat.PRUNED].sort(key=lambda job: -(ranking.scores[job].last_step or 0))
    kinds[Caveat.UNFINISHED].sort(key=lambda job: ranking.states[job] != states.RUNNING)
    ranking.running = sum(ranking.states[job] == states.RUNNING for job in kinds[Caveat.UNFINISHED])
    ranking.ids, ranking.placed = [job for some in kinds.values() for job in some], len(kinds[None])
