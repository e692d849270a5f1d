"""Runs that differ only in one setting, such as the seed, taken together."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from math import hypot, inf, isfinite, sqrt
from typing import NamedTuple

from gputui.metrics.series import Series
from gputui.sweeps.config import comparable, is_label, is_number
from gputui.sweeps.ranking import Ranking, SettingMean
from gputui.sweeps.runs import Run

SEED = "seed"
_DIGITS = re.compile(r"(\d+)")


class Group(NamedTuple):
    params: dict[str, str]  # without the one that it is over
    jobs: list[int]
    counted: list[int]  # the results among them
    mean: float | None
    std: float | None  # of the sample
    planned: int  # how many values it should have a result for
    removed: int  # values, as by `rm`

    @property
    def is_whole(self) -> bool:
        return len(self.counted) == self.planned


def mean_and_deviation(values: Sequence[float]) -> tuple[float | None, float | None]:
    if not values:
        return None, None
    mean = values[0] if len(set(values)) == 1 else sum(values) / len(values)  # equal ones do not deviate
    return mean, hypot(*(value - mean for value in values)) / sqrt(len(values) - 1) if values[1:] else None


def group_over(
    name: str,
    runs: Sequence[Run],
    ranking: Ranking,
    shown: Sequence[str] = (),
    versions: Sequence[list[int]] = (),
) -> list[Group]:
    """Order the groups by the mean of their results, the whole ones before the others.

    Of several runs with one value, the latest result counts. The `shown` settings join a group's parameters.
    """
    groups, version_of = [], {job: number for number, jobs in enumerate(versions) for job in jobs}
    settings = [
        part for alike in alike_but_for(name, runs) for part in _by_version(name, alike, ranking, version_of)
    ]
    widest = _most_values(name, settings)
    for members in settings:
        results = {one.value(name): one.job for one in members if ranking.caveat(one.job) is None}
        counted = sorted(results.values())
        params = {key: value for key, value in members[0].params.items() if key != name}
        for key in shown:
            if (
                key != name
                and key not in params
                and (values := [v for one in members if (v := one.value(key))])
            ):
                params[key] = common_value(values)
        figures = mean_and_deviation([ranking.scores[job].value for job in counted])
        present = len({one.value(name) for one in members})
        planned = max(present, *(widest[one.sweep, one.grid] for one in members))
        removed = max(planned, *(one.sizes.get(name, 0) for one in members)) - present
        groups.append(Group(params, [one.job for one in members], counted, *figures, planned, removed))
    if not ranking.has_direction:
        return groups
    sign = -1 if ranking.maximise else 1
    return sorted(
        groups, key=lambda group: (group.mean is None, not group.is_whole, sign * (group.mean or 0))
    )


def _most_values(name: str, settings: list[list[Run]]) -> Counter[tuple[int | None, str | None]]:
    """A grid gives each of its settings the same values, so one that has fewer has lost some."""
    most = Counter[tuple[int | None, str | None]]()
    for members in settings:
        own = {(run.sweep, run.grid, run.params[name]) for run in members if run.grid and name in run.params}
        most |= Counter((sweep, grid) for sweep, grid, _ in own)
    return most


def order_by_means(ranking: Ranking, name: str, runs: Sequence[Run], versions: Sequence[list[int]]) -> None:
    """A lucky seed must not lead. Within a setting, the results keep their order."""
    for place, group in enumerate(group_over(name, runs, ranking, (), versions)):
        if group.mean is not None:
            mean = SettingMean(place, group.mean, len(group.counted), group.planned)
            ranking.means |= dict.fromkeys(group.counted, mean)
    places = {job: mean.place for job, mean in ranking.means.items()}
    results = ranking.ids[: ranking.placed]
    ranking.ids[: ranking.placed] = sorted(results, key=lambda job: places.get(job, inf))


def _by_version(name: str, runs: list[Run], ranking: Ranking, version_of: dict[int, int]) -> list[list[Run]]:
    """A seed that has a result under each of two versions of the code belongs to two experiments."""
    results = {(run.value(name), version_of.get(run.job)) for run in runs if ranking.caveat(run.job) is None}
    if len(results) == len({value for value, _ in results}):
        return [runs]
    parts: dict[int | None, list[Run]] = {}
    for run in runs:
        parts.setdefault(version_of.get(run.job), []).append(run)
    return list(parts.values())


def common_value(values: Sequence[str]) -> str:
    """Values that have the seed in them, such as paths, get `*` for the numbers that differ."""
    if len(set(map(comparable, values))) < 2:
        return "".join(values[:1])
    pieces = [_DIGITS.split(value) for value in values]
    if len({tuple(each[::2]) for each in pieces}) > 1:
        return "*"
    return "".join(column[0] if len(set(column)) == 1 else "*" for column in zip(*pieces, strict=True))


def alike_but_for(name: str, runs: Sequence[Run]) -> list[list[Run]]:
    alike: dict[object, list[Run]] = {}
    are_numbers = all((run.value(name) or "0").isdecimal() for run in runs)
    for run in runs:
        others = frozenset(item for item in run.params.items() if item[0] != name)
        if name in run.params:
            key: object = run.sweep, others
        elif run.value(name) is not None:
            key = run.sweep, others, _outline(name, run, are_numbers)
        else:
            key = run.job
        alike.setdefault(key, []).append(run)
    return [part for some in alike.values() for part in _parts(name, some)]


def _may_hold(name: str, key: str, value: str) -> bool:
    """Tell whether a setting may have the seed in it, as a path does, or `data_seed`."""
    return name in key or not is_number(value)


def _outline(name: str, run: Run, are_numbers: bool) -> frozenset[tuple[str, str]]:
    """Return what must be the same in all runs of a group, so that few need to be compared in pairs."""
    outline = {}
    for key, value in run.given(name).items():
        if _may_hold(name, key, value):
            outline[key] = _DIGITS.sub("", value) if are_numbers else ""
        else:
            outline[key] = comparable(value)
    return frozenset(outline.items())


def _parts(name: str, runs: list[Run]) -> list[list[Run]]:
    """Trials with the same parameters may differ too: a sweep can have several commands or submissions."""
    values = [run.value(name) or "" for run in runs]
    if name in runs[0].params:
        by_command: dict[str, list[Run]] = {}
        for run, text in zip(runs, _without_own_value([run.in_words for run in runs], values), strict=True):
            by_command.setdefault(text, []).append(run)
        return list(by_command.values())
    settings = [
        {
            key: value
            for key, value in (run.logged | run.given(name)).items()
            if key != name and not is_label(key)
        }
        for run in runs
    ]
    for key in {key for own in settings for key, value in own.items() if _may_hold(name, key, value)}:
        having = [(own, value) for own, value in zip(settings, values, strict=True) if key in own]
        texts = _without_own_value([own[key] for own, _ in having], [value for _, value in having])
        for (own, _), text in zip(having, texts, strict=True):
            own[key] = text
    parts: list[tuple[dict[str, str], list[Run]]] = []
    for run, own in zip(runs, settings, strict=True):
        # A setting that only one has logged is no difference, since the other may have failed too early.
        for known, part in parts:
            if run.given(name).keys() == part[0].given(name).keys() and _agree(own, known):
                part.append(run)
                known.update(own)
                break
        else:
            parts.append((own, [run]))
    return [each for _, part in parts for each in _by_label(name, part)]


def _agree(one: dict[str, str], other: dict[str, str]) -> bool:
    return all(comparable(value) == comparable(other[key]) for key, value in one.items() if key in other)


def _without_own_value(texts: list[str], values: list[str]) -> list[str]:
    """Blank each place at which every run has its own value, such as its seed.

    The 1 of `fold1` is no such place, although one run has the seed 1.
    """
    pattern = _DIGITS if all(map(str.isdecimal, values)) else _any_of(values)
    pieces = [pattern.split(text) for text in texts]
    alike: dict[tuple[str, ...], list[tuple[list[str], str]]] = {}
    for own, value in zip(pieces, values, strict=True):
        alike.setdefault(tuple(own[::2]), []).append((own, value))
    for some in alike.values():
        for place in range(1, len(some[0][0]), 2):
            if all(own[place].endswith(value) for own, value in some):  # as a port may
                for own, value in some:
                    own[place] = own[place].removesuffix(value).lstrip("0") + "\0"
    return list(map("".join, pieces))


def _any_of(values: list[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(set(values), key=len, reverse=True)))})")


def _by_label(name: str, runs: list[Run]) -> list[list[Run]]:
    """Runs with other names are other experiments, where a seed comes twice or a name stands for several."""
    names = [_DIGITS.sub("", run.name or "") for run in runs]
    has_each_once = len({run.value(name) for run in runs}) == len(runs)
    if has_each_once and len(set(names)) == len(runs):
        return [runs]
    parts: dict[str, list[Run]] = {}
    for run, own in zip(runs, names, strict=True):
        parts.setdefault(own if has_each_once else _DIGITS.sub("", run.labels), []).append(run)
    return list(parts.values())


class Band(NamedTuple):
    steps: list[float]
    means: list[float]
    deviations: list[float]


def band_of(curves: Sequence[Series], most: int) -> Band:
    """Average over the steps that all have reached, each by its last value at or before the step."""
    first, last = max(curve.steps[0] for curve in curves), min(curve.steps[-1] for curve in curves)
    steps = sorted({step for step in max(curves, key=len).steps if first <= step <= last})
    band = Band([], [], [])
    for step in dict.fromkeys([*steps[:: len(steps) // most + 1], *steps[-1:]]):
        mean, deviation = mean_and_deviation([curve.values[curve.count_until(step) - 1] for curve in curves])
        if mean is not None and isfinite(mean):
            band.steps.append(step)
            band.means.append(mean)
            band.deviations.append(deviation or 0.0)
    return band
