"""The curves of some jobs, read and worked on only as far as they have changed."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from gputui.client.reading import Reader, Standing
from gputui.display.jobs import label
from gputui.display.scores import setting_in_words, unit_among
from gputui.metrics.names import is_result
from gputui.metrics.series import Series
from gputui.model import states
from gputui.model.records import JobRecord
from gputui.model.units import plural
from gputui.sweeps.config import PROGRAM, setting_of, settings_of
from gputui.sweeps.groups import SEED, Group
from gputui.sweeps.naming import metric_of
from gputui.sweeps.ranking import Rule
from gputui.sweeps.runs import Run, varying_config
from gputui.ui.charting.curves import Curve, from_series, mean_of, smoothed
from gputui.ui.model import Model

COUNTERS = ("step", "global_step", "epoch")  # against the step, each is a straight line
_MOST_SETTINGS = 4  # of a config, in a line of the legend


class Treatment(NamedTuple):
    by_time: bool = False
    smoothing: int = 1  # points to a mean


class Entry(NamedTuple):
    """One line of a legend: a job, or a setting with its seeds."""

    jobs: tuple[int, ...]
    counted: tuple[int, ...]
    name: str


class _Kept(NamedTuple):
    stamp: object
    series: list[Series]
    curves: dict[Treatment, Curve]


def _read_changed(
    metric: str, stamps: dict[Entry, object], before: dict[Entry, _Kept], stored: Reader
) -> dict[Entry, _Kept]:
    kept = {}
    for entry, stamp in stamps.items():
        if entry in before and before[entry].stamp == stamp:
            kept[entry] = before[entry]
        else:
            kept[entry] = _Kept(stamp, list(stored.series(list(entry.counted), metric).values()), {})
    return kept


def _read_ranked(
    ids: list[int], over_seeds: bool, stored: Reader
) -> tuple[list[JobRecord], list[Run], Standing]:
    """They are ranked as the oldest of their sweeps that has a metric is."""
    jobs = stored.jobs(ids)
    words = {job.sweep_word for job in jobs}
    sweep = next((each for each in stored.sweeps().values() if each.word in words and each.metric), None)
    rule = Rule(sweep.metric, sweep.pick) if sweep else Rule()
    return (
        jobs,
        stored.runs(ids),
        stored.standing([job.id for job in jobs], rule, SEED if over_seeds else None),
    )


class Collection:
    def __init__(self, ids: list[int], is_ranked: bool) -> None:
        self._ids, self._is_ranked = ids, is_ranked
        self.leaders: list[Entry] = []  # all entries, the best first, or none if that is not known
        self._answer: object = None
        self._over_seeds = False
        self.jobs: dict[int, JobRecord] = {}
        self.entries: list[Entry] = []
        self.metrics: list[str] = []
        self.has_seeds = False
        self._kept: dict[str, dict[Entry, _Kept]] = {}
        self._fresh: set[str] = set()

    def is_for(self, over_seeds: bool) -> bool:
        return self._answer is not None and self._over_seeds == over_seeds

    def refresh(self, model: Model, over_seeds: bool) -> None:
        ids = self._ids
        answer = model.look_up(("charts", tuple(ids), over_seeds), partial(_read_ranked, ids, over_seeds))
        if answer is self._answer:
            return
        self._answer, self._over_seeds, self._fresh = answer, over_seeds, set()
        records, runs, standing = answer
        self.jobs = jobs = {job.id: job for job in sorted(records, key=lambda job: ids.index(job.id))}
        headline = next(filter(None, map(metric_of, jobs.values())), None)
        names = dict.fromkeys(name for job in jobs.values() for name in job.metrics)
        names = {name: None for name in names if name not in COUNTERS} or names
        fresh = sorted(
            names.keys() - set(self.metrics), key=lambda name: (name != headline, not is_result(name), name)
        )
        self.metrics = [*(name for name in self.metrics if name in names), *fresh]
        keys = dict.fromkeys(key for job in jobs.values() for key in job.params)
        varying = [key for key in keys if len({job.params.get(key) for job in jobs.values()}) > 1]
        told = [*varying, PROGRAM] if all(job.name for job in jobs.values()) else varying
        varying += [name for name in varying_config(runs) if name not in told][:_MOST_SETTINGS]
        self.has_seeds = SEED in varying
        ranking = standing.ranking
        if over_seeds:
            self.leaders = self.entries = [self._setting(group, varying) for group in standing.groups]
        else:
            entries = {
                job.id: Entry((job.id,), (job.id,), f"{job.id} {self._name(job, varying)}")
                for job in jobs.values()
            }
            self.entries = list(entries.values())
            self.leaders = (
                self.entries if self._is_ranked else [entries[job] for job in ranking.ids if job in entries]
            )
        if not (ranking.has_direction or self._is_ranked):
            self.leaders = []

    def _name(self, job: JobRecord, varying: list[str]) -> str:
        is_one_sweep = len({other.sweep for other in self.jobs.values()}) == 1
        if job.name and not job.sweep:
            return f"{label(job)} {setting_in_words(settings_of(job, varying), varying)}".strip()
        return (is_one_sweep and setting_in_words(settings_of(job, varying), varying)) or label(job)

    def _setting(self, group: Group, varying: list[str]) -> Entry:
        """Return its results or, while it has none, the trials that have begun. A seed counts once."""
        ids = group.jobs
        jobs, results = [self.jobs[job] for job in ids], [self.jobs[job] for job in group.counted]
        results = results or [job for job in jobs if job.state == states.SUCCEEDED]  # they have no score
        counted = {setting_of(job, SEED): job.id for job in results or jobs if job.metrics}
        name = setting_in_words(settings_of(jobs[0], varying), [key for key in varying if key != SEED])
        count = (
            plural(len(ids), "seed") if len(counted) == len(ids) else f"{len(counted)} of {len(ids)} seeds"
        )
        count += "" if results else ", unfinished"
        return Entry(tuple(ids), tuple(counted.values()), f"{name or label(jobs[0]).split()[0]} ({count})")

    def read(self, model: Model, metrics: list[str]) -> None:
        """Read the curves of these metrics, and forget the others."""
        self._kept = {metric: self._kept.get(metric, {}) for metric in metrics}
        stamps = {entry: self._stamp(entry, model.data_version) for entry in self.entries}
        for metric in set(metrics) - self._fresh:
            query = partial(_read_changed, metric, stamps, self._kept[metric])
            model.long_reads.read(query, partial(self._kept_for, metric), key=(self, metric))
        self._fresh = set(metrics)

    def unit_of(self, metric: str) -> str:
        return unit_among(self.jobs.values(), metric)

    def has_curves(self) -> bool:
        return all(entry in kept for kept in self._kept.values() for entry in self.entries)

    def _stamp(self, entry: Entry, data_version: int) -> object:
        return [(self.jobs[job].attempt, self.jobs[job].ended_at or data_version) for job in entry.counted]

    def _kept_for(self, metric: str, kept: dict[Entry, _Kept]) -> None:
        self._kept[metric] = kept

    def curves(self, metric: str, treatment: Treatment) -> dict[Entry, Curve]:
        curves = {}
        for entry, (_, series, made) in self._kept.get(metric, {}).items():
            if not series or entry not in self.entries:
                continue
            if treatment not in made:
                plain = treatment._replace(smoothing=1)
                curve = made.get(plain) or (
                    mean_of(series, plain.by_time) if series[1:] else from_series(series[0], plain.by_time)
                )
                made.clear()
                made.update({plain: curve, treatment: smoothed(curve, treatment.smoothing)})
            if len(made[treatment].x):
                curves[entry] = made[treatment]
        return curves
