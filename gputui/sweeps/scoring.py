"""One trial's score, from its curve and from what its script has declared."""

from __future__ import annotations

import re
from collections.abc import Iterable
from math import fsum, inf, isfinite, nan
from typing import NamedTuple

from gputui.metrics.directions import higher_is_better
from gputui.metrics.series import Series
from gputui.model.records import JobRecord
from gputui.model.report import MetricNotes, runs_in
from gputui.sweeps.naming import Goal


class Score(NamedTuple):
    value: float
    step: float | None = None
    last_step: float | None = None  # of the whole curve
    last_value: float = nan
    best_value: float | None = None  # where its curve was read
    folds: int = 0  # of which each of the values is the mean


def first_result(series: Series, metric: str) -> int:
    """Return its position.

    Before the first step, a loss of 0 or inf, or an accuracy of -1, only holds a place.
    """
    if not series or series.steps[0] > 0:
        return 0
    is_loss, value = higher_is_better(metric) is False, series.values[0]
    return int((value in (0, inf) and is_loss) or (value == -1 and not re.search("(?i)rew|return", metric)))


def score_of(series: Series, goal: Goal, at_step: float | None, last: float) -> Score | None:
    """`last` is the value that was reported last, which the curve may lack."""
    start, end = (
        first_result(series, goal.metric),
        len(series) if at_step is None else series.count_until(at_step),
    )
    if end <= start:
        return None
    best = series.best(bool(goal.maximise), start, end)
    whole = Score(last, None, series.steps[-1], last, None if best is None else series.values[best])
    if goal.summary == "mean":
        finite = list(filter(isfinite, series.values[start:end]))
        return whole._replace(value=fsum(finite) / len(finite) if finite else nan)
    index = series.best(goal.summary == "max", start, end) if goal.summary != "last" else None
    if index is None and at_step is None and repr(last) != repr(series.values[-1]):
        return whole
    index = end - 1 if index is None else index
    return whole._replace(value=series.values[index], step=series.steps[index])


def _given(notes: MetricNotes | None, goal: Goal) -> float | None:
    """Return the value that the script has put in its summary."""
    return notes.get("declared", {}).get(goal.metric, {}).get("value") if notes else None


def as_declared(score: Score, goal: Goal, notes: MetricNotes, may_be_given: bool) -> Score:
    """Return the mean of its folds or, where it `may_be_given`, the script's own summary."""
    if may_be_given and (given := _given(notes, goal)) is not None:
        return score._replace(value=given, step=None)
    if not (folds := notes.get("folds", {}).get(goal.metric)):
        return score
    last, least, most = (sum(column) / len(folds) for column in zip(*folds, strict=True))
    value = {"last": last, "min": least, "max": most}.get(goal.summary, score.value)
    return score._replace(
        value=value, step=None, last_value=last, best_value=most if goal.maximise else least, folds=len(folds)
    )


def open_runs(notes: MetricNotes | None, goal: Goal, is_chosen: bool) -> int:
    """Return a trial's `runs_in`, or 0 if the user or the script has chosen which of its values counts."""
    if not notes:
        return 0
    if "runs" in notes:  # Hydra's, among which there is no choosing
        return notes["runs"]
    is_given = _given(notes, goal) is not None
    return 0 if is_chosen or is_given or goal.summary != "last" else runs_in(notes, goal.metric)


def hold_several_runs(runs: Iterable[int]) -> bool:
    """The trials whose steps start over are judged together, so that the ranking treats them alike.

    Too high a rate may make one trial's second phase look like a new model, and too low a one the reverse.
    """
    are_several = [each > 1 for each in runs if each]
    return any(are_several) and 2 * sum(are_several) >= len(are_several)


def score_caveat(score: Score | None, goal: Goal | None, job: JobRecord) -> str | None:
    if score is None or goal is None:
        return None
    if goal.metric in job.stale_metrics:
        return "may be stale"
    if not isfinite(score.last_value):
        return "not finite later"
    runs = runs_in(job.notes, goal.metric)
    is_of_all = goal.summary == "mean" or score.value == _given(job.notes, goal)
    return f"from one of {runs} runs" if runs > 1 and not is_of_all else None
