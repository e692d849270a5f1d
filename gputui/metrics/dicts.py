"""The numbers of a JSON object or a Python dict, and which of any named numbers are metrics."""

from __future__ import annotations

import re

from gputui.metrics.counters import Counters
from gputui.metrics.names import (
    COUNTER,
    KNOB,
    LIKELY_RESULT,
    SETTING,
    SURE_RESULT,
    TIMING,
    is_dump,
    is_result,
    kind_of,
)
from gputui.metrics.pairs import WRAPPER, Pair
from gputui.metrics.rewording import NUMBER

_ENTRY = re.compile(
    rf"""(?:["']([^"']{{1,128}})["']: ?|\b(\w+)=(?=\{{))"""
    rf"""(?:(\{{)|["']?{WRAPPER}({NUMBER})["']?(?= ?[,}})]))|(\{{)|\}}"""
)
_STEP_KEYS = ("global_step", "num_updates", "step", "iter", "iteration", "_step", "train/global_step")
_OF_A_REPORT = {*_STEP_KEYS, "total_timesteps", "time/total_timesteps"}


def read_entries(text: str) -> dict[str, float]:
    """Nested names are joined with a slash."""
    entries = {}
    parents: list[str] = []
    for key, variable, opens, number, anonymous in _ENTRY.findall(text):
        name = key or variable
        if number:
            entries[(parents[-1] if parents else "") + name] = float(number)
        elif opens or anonymous:
            inherited = parents[-1] if parents else ""
            parents.append(f"{inherited}{name}/"[-129:] if name not in ("", "metrics") else inherited)
        elif parents:
            parents.pop()
    return entries


def counter_among(entries: dict[str, float], *names: str) -> float | None:
    return next((entries[name] for name in names if 0 <= entries.get(name, -1) < 1e15), None)


def counters_among(entries: dict[str, float], split: str) -> Counters:
    keys = (*_STEP_KEYS, f"{split}_num_updates")
    key = next((key for key in keys if counter_among(entries, key) is not None), "")
    return Counters(
        counter_among(entries, "epoch"),
        counter_among(entries, "epochs", "total_epochs", "num_epochs", "max_epochs") or 0,
        entries.get(key),
        counter_among(entries, "total_steps", "max_steps", "steps", "total") or 0,
        "update" if key.endswith("updates") else key.removesuffix("ation"),
    )


def metrics_among(entries: dict[str, float], wanted: str | None) -> list[Pair]:
    kinds = [kind_of(name) for name in entries]
    has_result = any(is_result(name) and (value <= 1 or value % 1 != 0) for name, value in entries.items())
    is_a_report = not _OF_A_REPORT.isdisjoint(entries)
    has_result |= SURE_RESULT in kinds or (LIKELY_RESULT in kinds and (is_a_report or SETTING not in kinds))
    is_measured = any(is_result(name) and round(value, 2) != value for name, value in entries.items())
    if is_dump(kinds) and not (wanted in entries or is_a_report or is_measured):
        return []  # a dump of the configuration, whose figures are round
    may_be_settings = SETTING in kinds or set(kinds) == {KNOB} or all(map(float.is_integer, entries.values()))
    if may_be_settings and not (has_result or COUNTER in kinds or wanted in entries):
        return []
    least = KNOB if has_result else TIMING
    return [
        (name, name, value) for name, value in entries.items() if kind_of(name) >= least or name == wanted
    ]
