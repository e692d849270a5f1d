"""The folds and runs that an attempt's notes tell of, and how those of its earlier attempts join them."""

from __future__ import annotations

from typing import NamedTuple

from gputui.model.report import MetricNotes


class Fold(NamedTuple):
    """What a metric did in one fold. Notes hold it as a list."""

    last: float
    least: float
    most: float
    last_step: float
    number: float


def _folds_of(notes: MetricNotes, metric: str) -> list[Fold]:
    first, folds = notes.get("first_fold", 0), notes.get("folds", {}).get(metric, [])
    whole = ([*each, 0, first + place] if len(each) == 3 else each for place, each in enumerate(folds))
    return [Fold(*each) for each in whole]


def _folds_by_metric(notes: MetricNotes) -> dict[str, list[Fold]]:
    return {metric: _folds_of(notes, metric) for metric in notes.get("folds", {})}


def folds_in(notes: MetricNotes, metric: str) -> list[Fold]:
    """Return this metric's folds, if it has several."""
    folds = _folds_of(notes, metric)
    return folds if len(folds) > 1 else []


def first_trained(notes: MetricNotes) -> float | None:
    """Return the number of that fold. A retry may skip the finished ones, or only evaluate them."""
    folds = [fold for each in _folds_by_metric(notes).values() for fold in each]
    moving = [fold for fold in folds if fold.least < fold.most]
    return min((fold.number for fold in moving or folds), default=None)


def with_earlier_folds(notes: MetricNotes, earlier: MetricNotes) -> MetricNotes:
    """The folds before the first that an attempt trains are those of the attempt before it."""
    own, before, first = _folds_by_metric(notes), _folds_by_metric(earlier), first_trained(notes)
    if first is None or not before:
        return notes
    broken = max(folds[-1].number for folds in before.values())
    for metric, folds in before.items():
        later = {fold.number: fold for fold in own.get(metric, ())}
        if kept := {fold.number: fold for fold in folds if fold.number < first}:
            merged = later | kept | ({broken: later[broken]} if broken in later else {})
            own[metric] = [merged[number] for number in sorted(merged)]
    return {**notes, "folds": {metric: list(map(list, folds)) for metric, folds in own.items()}}


def runs_in(notes: MetricNotes | None, metric: str) -> int:
    """Return how many trainings share this metric's curve, or 0 if it never started over or has folds."""
    if not notes or folds_in(notes, metric):
        return 0
    return notes.get("mixed_folds", {}).get(metric) or len(notes.get("starts", {}).get(metric, ()))
