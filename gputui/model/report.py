"""What has been read from an attempt's output so far."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict

Summary = Literal["last", "best", "max", "min", "mean"]
RunStart = tuple[float, float | None]  # a run's first step, and its value there if finite


class Declared(TypedDict, total=False):
    """What a script has said of one of its metrics."""

    maximise: bool
    summary: Summary
    value: float  # of its summary
    namesakes: list[str]  # the held-out metrics that it prints under this name too


class _OptionalNotes(TypedDict, total=False):
    config: dict[str, str]  # the settings that the script has logged
    declared: dict[str, Declared]
    folds: dict[str, list[list[float]]]
    first_fold: float  # in stored notes whose folds lack their last step and number
    mixed_folds: dict[str, int]  # how many a metric spans, where they cannot be told apart
    in_epochs: list[str]  # the metrics whose steps are epochs
    counted: list[str]  # those whose steps are a count of their reports
    provisional: list[str]  # those whose last point may be of an evaluation that is under way
    runs: int  # of different settings, where it held several
    starts: dict[str, list[RunStart]]  # of each training, for the metrics whose steps have started over
    length: float  # the steps that the ranking metric will have had by the end
    has_resumed: bool  # from a checkpoint, as its log says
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
