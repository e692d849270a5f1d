"""A sweep's leaderboard."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

from gputui.output.metrics import is_result

_HIGHER_IS_BETTER = (
    r"acc|f1|auc|score|reward|return|precision|recall|bleu|rouge|iou|dice|psnr|ssim|\bm?ap\b|r2"
)


@dataclass
class Leaderboard:
    jobs: list[dict[str, Any]]  # best first; those with no figure last
    metric: str | None
    maximise: bool
    parameters: list[str]  # those that vary
    metrics: list[str]  # the ranking one first


def split_metric(text: str) -> tuple[str, bool]:
    """Its name, and whether more is better. Unless it says, the name decides."""
    name, _, goal = text.rpartition(":")
    if goal in ("min", "max") and name:
        return name, goal == "max"
    lower = text.lower().replace("_", " ")
    return text, "loss" not in lower and "err" not in lower and bool(re.search(_HIGHER_IS_BETTER, lower))


def headline_metric(names: list[str]) -> str | None:
    """For jobs that name none: a held-out result if there is one, and a loss before others."""
    results = [name for name in names if is_result(name)]
    return min(
        results, key=lambda name: (not re.match("val|eval|test", name), "loss" not in name), default=None
    )


def metric_of(job: dict[str, Any]) -> str | None:
    """The name of the one that stands for the job: its sweep's, else the headline."""
    return split_metric(job["metric"])[0] if job["metric"] else headline_metric(list(job["metrics"]))


def rank(jobs: list[dict[str, Any]], declared: str | None) -> Leaderboard:
    metrics = list(dict.fromkeys(name for job in jobs for name in job["metrics"]))
    chosen = declared or headline_metric(metrics)
    metric, maximise = split_metric(chosen) if chosen else (None, False)

    def place(job: dict[str, Any]) -> tuple[int, float, int]:
        value = job["metrics"].get(metric)
        if value is None or math.isnan(value):
            return 1 + (value is None), 0, job["id"]
        return 0, -value if maximise else value, job["id"]

    names = dict.fromkeys(name for job in jobs for name in job["params"])
    varying = [name for name in names if len({job["params"].get(name) for job in jobs}) > 1 or len(jobs) == 1]
    columns = [*([metric] if metric else []), *(name for name in metrics if name != metric)]
    return Leaderboard(sorted(jobs, key=place), metric, maximise, varying, columns)
