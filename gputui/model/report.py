"""What has been read from an attempt's output so far."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict

Summary = Literal["last", "best", "max", "min", "mean"]
RunStart = tuple[float, float | None]  # a run's first step, and its value there if finite
Fold = list[float]  # a metric's last, least and greatest value in it, and its last step


class Declared(TypedDict, total=False):
    """What a script has said of one of its metrics."""

    maximise: bool
    summary: Summary
    value: float  # of its summary


class _OptionalNotes(TypedDict, total=False):
    config: dict[str, str]  # the settings that the script has logged
    declared: dict[str, Declared]
    folds: dict[str, list[Fold]]
    first_fold: float  # the number of the first that it worked on
    in_epochs: list[str]  # the metrics whose steps are epochs
    counted: list[str]  # those whose steps are a count of their reports
    runs: int  # of different settings, where it held several
    starts: dict[str, list[RunStart]]  # of each training, for the metrics whose steps have started over
    length: float  # the steps that the ranking metric will have had by the end
    is_reading: bool  # the job has ended, and the rest of its output is being read


class MetricNotes(_OptionalNotes):
    """All that is known of an attempt's metrics besides their values."""

    stale: list[str]  # those of which a later value may have gone unread
    troubles: list[str]


class Report(NamedTuple):
    """Journals and keepers' messages hold it as a plain tuple, so its fields keep their order."""

    progress: float | None = None  # from 0 to 1
    seconds_left: float | None = None
    metrics: str | None = None  # the latest value of each, as JSON
    notes: MetricNotes | None = None


PackedReport = tuple[Any, ...]


def unpack_report(packed: PackedReport | None) -> Report | None:
    if packed is None:
        return None
    report = Report(*packed)
    return report if isinstance(report.notes, dict) else report._replace(notes=None)


def folds_in(notes: MetricNotes, metric: str) -> list[Fold]:
    """Return the figures of this metric's folds, if it has several."""
    folds = notes.get("folds", {}).get(metric, [])
    return folds if len(folds) > 1 else []


def with_earlier_folds(notes: MetricNotes, earlier: MetricNotes) -> MetricNotes:
    """An attempt that begins with a later fold has skipped those that the one before it finished."""
    skipped = int(notes.get("first_fold", 0) - earlier.get("first_fold", 0))
    if skipped <= 0 or "folds" not in earlier:
        return notes
    folds = dict(notes.get("folds", {}))
    for metric, figures in earlier["folds"].items():
        if len(figures) >= skipped:
            folds[metric] = figures[:skipped] + folds.get(metric, [])
    return {**notes, "folds": folds, "first_fold": earlier.get("first_fold", 0)}


def runs_in(notes: MetricNotes | None, metric: str) -> int:
    """Return how many trainings share this metric's curve, or 0 if it never started over or has folds."""
    if not notes or folds_in(notes, metric):
        return 0
    return len(notes.get("starts", {}).get(metric, ()))
