"""What a ranking must know of an attempt's curves besides their points."""

from __future__ import annotations

import re
from collections.abc import Iterator

from gputui.metrics.curves import LOG, WANDB_SUMMARY, Curves
from gputui.metrics.names import SPLITS
from gputui.metrics.steps import Place
from gputui.model.report import Declared, MetricNotes


def note_curves(notes: MetricNotes, curves: Curves, place: Place, has_ended: bool) -> None:
    by_fold, starts, latest = curves.by_fold(has_ended), curves.starts(), curves.by_name.items()
    # Folds that hold two runs each, as of two seeds, have no single score.
    folds = {
        name: each for name, each in by_fold.items() if each and len(starts.get(name, ())) < 2 * len(each)
    }
    if folds:
        notes["folds"] = folds
    if mixed := {name: len(curves.folds) for name, each in by_fold.items() if not each}:
        notes["mixed_folds"] = mixed
    if declared := _declared(curves, folds):
        notes["declared"] = declared
    if starts:
        notes["starts"] = starts
    if in_epochs := [name for name, each in latest if each.in_epochs]:
        notes["in_epochs"] = in_epochs
    if counted := [name for name, each in latest if each.counted or each.is_a_count]:
        notes["counted"] = counted
    if provisional := [name for name, each in latest if each.provisional_at == place]:
        notes["provisional"] = provisional


def _declared(curves: Curves, folds: dict[str, list[list[float]]]) -> dict[str, Declared]:
    """Where each fold has a run with a summary, their mean is the job's."""
    declared = {name: said.copy() for name, said in curves.declared.items()}
    for name, by_run in curves.summaries.items():
        is_a_curve = name in curves.by_name and curves.by_name[name].source != WANDB_SUMMARY
        if is_a_curve and (given := list(by_run.values())):
            is_of_each_fold = len(given) == len(folds.get(name, ()))
            declared.setdefault(name, {})["value"] = sum(given) / len(given) if is_of_each_fold else given[-1]
    for name, namesake in _namesakes(curves):
        declared.setdefault(name, {}).setdefault("namesakes", []).append(namesake)
    return declared


def _namesakes(curves: Curves) -> Iterator[tuple[str, str]]:
    """The reader has put the split before one of two that were printed alike. A plain loss is training's."""
    for name, held_out in curves.by_name.items():
        split, _, bare = name.partition("_")
        plain = curves.by_name.get(bare)
        if not plain or SPLITS.get(split, "train") == "train" or "loss" in bare.lower():
            continue
        recurs_in_the_log = held_out.laps.count > 1 and plain.source == held_out.source == LOG
        if recurs_in_the_log and not re.search(rf"(?i){split}[a-z]*[ _/]{re.escape(bare)}", held_out.origin):
            yield bare, name
