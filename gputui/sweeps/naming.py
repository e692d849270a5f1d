"""Which metric is meant, which way is better, and which of its values is the score."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from gputui.metrics.directions import higher_is_better
from gputui.metrics.names import AFTERWARDS, OTHER, is_result, kind_of, split_in
from gputui.model.errors import InputError
from gputui.model.option_types import Pick
from gputui.model.records import JobRecord
from gputui.model.report import Declared, Summary

_SPLITS = ("val", "valid", "validation", "eval", "dev", "test", "train", "training")  # by preference
_BESIDE_A_LOSS = {*_SPLITS, "total", "step", "epoch", "batch", "avg", "average", "mean", "running", "lm"}
_MOST_BESIDE = 4
_SUMMARIES: dict[str, Summary] = {"max": "max", "min": "min", "mean": "mean", "last": "last"}


class Goal(NamedTuple):
    metric: str
    maximise: bool | None  # None where nothing says
    summary: Summary = "last"
    rivals: tuple[str, ...] = ()  # other metrics that the name which was given fits as well
    is_declared: bool = False  # the script chose the summary

    @property
    def takes_the_best(self) -> bool:
        return self.summary == ("max" if self.maximise else "min")

    def in_words(self, of_means: bool = False) -> str:
        which = "" if self.summary == "last" else "best " if self.takes_the_best else f"{self.summary} "
        which = f"mean {which}" if of_means else which
        return f"{'highest' if self.maximise else 'lowest'} {which}{self.metric} first"


def split_metric(text: str) -> tuple[str, bool | None]:
    """Return its name and, if it says so, whether more is better."""
    name, _, goal = text.rpartition(":")
    return (name, goal == "max") if goal in ("min", "max") and name else (text, None)


def no_direction(name: str) -> str:
    return f"it is not known whether more or less {name} is better; give --metric {name}:max or {name}:min"


def check_direction(text: str) -> None:
    if goal_of(text, None, ()).maximise is None:
        raise InputError(no_direction(text))


def goal_of(
    text: str, pick: Pick | None, reported: Collection[str], declared: Mapping[str, Declared] | None = None
) -> Goal:
    """What the user says comes first, then what the script declares, and then what is well known."""
    asked, maximise = split_metric(text)
    base, _, ending = asked.rpartition(".")
    summary = _SUMMARIES.get(ending) if base and asked not in reported else None  # as in W&B's `acc.max`
    metric, *rivals = fits(base if summary else asked, reported) or [asked]
    own = (declared or {}).get(metric, {})
    if not split_in(asked):
        rivals += own.get("namesakes", ())
    is_declared = not (summary or pick) and own.get("summary", "last") != "last"
    summary = summary or own.get("summary", "last")
    if maximise is None:
        maximise = own.get("maximise", higher_is_better(metric))
    if maximise is None and summary in ("max", "min"):
        maximise = summary == "max"
    if pick or summary == "best":
        summary = "last" if pick == "last" else "max" if maximise else "min"
    elif is_declared and summary == ("min" if maximise else "max"):
        summary, is_declared = "last", False
    return Goal(metric, maximise, summary, tuple(rivals), is_declared)


def ranking_in_words(sweep: str, metric: str, pick: Pick | None) -> str:
    return f"{sweep} ranks the {goal_of(metric, pick, ()).in_words()}"


def fits(name: str, reported: Collection[str]) -> list[str]:
    """Where there is no `accuracy`, that name fits `val_accuracy` and its like.

    The likeliest comes first.
    """
    if name in reported:
        return [name]
    by_lower_case, name = {known.lower(): known for known in reported}, name.lower()
    if name in by_lower_case:
        return [by_lower_case[name]]
    spellings = (
        text for split in _SPLITS for mark in "_/" for text in (split + mark + name, name + mark + split)
    )
    found = [by_lower_case[text] for text in spellings if text in by_lower_case]
    bare = name.removeprefix("train_")
    is_held_out_too = any(f"{split}_{bare}" in by_lower_case for split in _SPLITS[:-2])
    if bare in by_lower_case and is_held_out_too and "loss" not in bare:
        return [by_lower_case[bare]]  # training's may have no split in its name
    return found or [
        known for known in reported if re.fullmatch(rf"rank\d+/{re.escape(name)}", known.lower())
    ]


def resolve(name: str, reported: Collection[str]) -> str:
    return goal_of(name, None, reported).metric


def headline_metric(names: Collection[str]) -> str | None:
    """Choose one for jobs that name none."""
    return min(filter(is_result, names), key=_prominence, default=None)


def main_metrics(names: Collection[str], ranked_by: str | None) -> list[str]:
    """Choose the few that are worth a column beside the score: no timings, rates or repeats of another."""

    def is_a_repeat(name: str) -> bool:
        is_derived = re.match(r"best|rank\d+/", name)
        return bool(is_derived) or (name.endswith("_step") and f"{name[:-5]}_epoch" in names)

    worthy = [
        name for name in names if name != ranked_by and kind_of(name) >= OTHER and not is_a_repeat(name)
    ]
    return sorted(worthy, key=lambda name: (not is_result(name), _prominence(name)))[:_MOST_BESIDE]


def _prominence(name: str) -> tuple[object, ...]:
    """Validation comes before the test set, and a loss before the rest."""
    words = re.findall(r"[a-z]+", name.lower())
    split = next((place for place, word in enumerate(_SPLITS[:-2]) if word in words), None)
    is_derived = name.startswith(("best", "rank")) or name.endswith(AFTERWARDS)
    held_out = 2 if split is None else _SPLITS[split] == "test"
    return higher_is_better(name) is None, is_derived, held_out, not is_main_loss(name), "loss" not in words


def metric_of(job: JobRecord) -> str | None:
    """Return the name of the one that stands for the job: its sweep's, else the headline."""
    return resolve(job.metric, job.metrics) if job.metric else headline_metric(job.metrics)


def is_main_loss(name: str) -> bool:
    """A part of the loss, which an empty batch may make NaN, does not count, nor does a `best_loss`."""
    return set(re.findall("[a-z]+", name.lower())) - _BESIDE_A_LOSS == {"loss"}


def never_reported(metric: str, others: Collection[str]) -> str:
    """It follows "it never" or "no trial has"."""
    seen = f"seen: {', '.join(list(others)[:12])}" if others else "no metric was seen"
    return f"reported {metric}, which steers the sweep ({seen})"
