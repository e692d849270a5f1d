"""One trial's score, from its curve and from what its script has declared."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from math import fsum, isfinite, nan
from typing import NamedTuple

from gputui.metrics.directions import may_hold_a_place
from gputui.metrics.series import Series
from gputui.model.folds import Fold, folds_in, runs_in
from gputui.model.option_types import Pick
from gputui.model.report import MetricNotes
from gputui.sweeps.naming import Goal


class Score(NamedTuple):
    value: float
    step: float | None = None
    last_step: float | None = None  # of the whole curve
    last_value: float = nan
    best_value: float | None = None  # where its curve was read
    folds: int = 0  # of which each of the values is the mean
    fold_means: dict[str, float] | None = None  # of the last values of all metrics that have folds
    doubt: str | None = None  # what a reader should know of where it comes from

    @property
    def is_the_last_value(self) -> bool:
        return repr(self.value) == repr(self.last_value)  # NaN is not equal to itself


def first_result(series: Series, metric: str) -> int:
    """Return its position, which is past a placeholder."""
    return int(bool(series) and series.steps[0] <= 0 and may_hold_a_place(metric, series.values[0]))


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


def _given(notes: MetricNotes, goal: Goal) -> float | None:
    """Return the value that the script has put in its summary."""
    return notes.get("declared", {}).get(goal.metric, {}).get("value")


def _fold_means(notes: MetricNotes) -> dict[str, float]:
    return {name: sum(last for last, *_ in folds) / len(folds) for name, folds in notes["folds"].items()}


def as_noted(score: Score, goal: Goal, notes: MetricNotes, pick: Pick | None, at_step: float | None) -> Score:
    """Unless the user says otherwise, the score is the script's summary, or else the mean of its folds."""
    given, folds = _given(notes, goal), folds_in(notes, goal.metric)
    runs, doubt = runs_in(notes, goal.metric), None
    if given is not None and not pick and at_step is None:
        score = score._replace(value=given, step=None)
        doubt = "the script's summary" if given != score.last_value else None
    elif folds and at_step is None:
        last, least, most = (sum(fold[figure] for fold in folds) / len(folds) for figure in range(3))
        value = {"last": last, "min": least, "max": most}.get(goal.summary, score.value)
        best = most if goal.maximise else least
        score = score._replace(
            value=value,
            step=None,
            last_value=last,
            best_value=best,
            folds=len(folds),
            fold_means=_fold_means(notes),
        )
    elif (folds or runs > 1) and goal.summary != "mean":
        doubt = f"from one of {len(folds)} folds" if folds else f"from one of {runs} runs"
    return score._replace(doubt="may be stale" if goal.metric in notes["stale"] else doubt or score.doubt)


def judged_by_folds(series: Series, goal: Goal, folds: list[Fold]) -> Series:
    """Past its first fold, a trial stands at the mean of those that it has finished.

    It is empty if the curve is not that of these folds alone, as after a retry that skipped some.
    """
    judged, total, start = Series(), 0.0, first_result(series, goal.metric)
    for finished, fold in enumerate(folds):
        end = series.count_until(fold.last_step)
        if fold.last not in series.values[max(start, bisect_left(series.steps, fold.last_step)) : end]:
            return Series()
        values = [total / finished] * (end - start) if finished else series.values[start:end]
        judged.extend(Series(series.steps[start:end], values, series.times[start:end]))
        total, start = total + _of_a_fold(fold, goal), end
    return judged


def _of_a_fold(fold: Fold, goal: Goal) -> float:
    return {"min": fold.least, "max": fold.most}.get(goal.summary, fold.last)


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
