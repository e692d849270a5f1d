"""The job table's columns: which fit, and what each row shows in them."""

from __future__ import annotations

from dataclasses import dataclass

from gputui.display import jobs as words
from gputui.logs.text import printable
from gputui.model import states
from gputui.model.causes import Pruned
from gputui.model.records import JobRecord, Sort
from gputui.model.states import State
from gputui.model.units import format_duration, format_number, format_percent, format_size, plural
from gputui.sweeps.naming import metric_of
from gputui.sweeps.progress import Sweep
from gputui.ui.lines import Line, bar, cells, cut, fit, joined, left, right, width_of
from gputui.ui.palette import GLYPHS, PRUNED_GLYPH
from gputui.ui.widgets.header import counts_line

GAP = (" ", "")
# By the room for the tail. From 18 to 23, a metric is worth more than the bar.
_BAR_WIDTHS = ((70, 16), (42, 10), (24, 5), (18, 0), (-1000, 5))


def state_cell(job: JobRecord) -> Line:
    if job.state == states.CANCELLED and job.stop_cause == Pruned.kind:
        return [(f"{PRUNED_GLYPH} {'pruned':<9}", "steel")]
    if job.frozen:
        return [(f"{GLYPHS[states.HELD]} {'frozen':<9}", states.HELD)]
    return [(f"{GLYPHS[job.state]} {job.state:<9}", job.state)]


def job_title(job: JobRecord) -> Line:
    return [(f"{GLYPHS[job.state]} {job.id} ", f"{job.state} bold"), (words.label(job), "bold")]


def percent(fraction: float) -> str:
    return format_percent(fraction).rjust(4)


def _where(job: JobRecord) -> str:
    return printable(" ".join(filter(None, (job.slurm_id, words.place(job)))))


def _short_label(job: JobRecord, width: int) -> str:
    """Trials differ in their parameters, so those are the last to go."""
    label, params = words.label(job), job.params
    if cells(label) > width and params:
        label = printable(words.pairs(params)[:400])
        return label if cells(label) <= width else printable(" ".join(params.values())[:400])
    return label


@dataclass
class Columns:
    """Widths; 0 is left out. What remains is the tail: a job's progress, or why it waits or failed."""

    id: int
    name: int
    gpu: int
    memory: int
    priority: int
    time: int
    bar: int
    metric: int
    tail: int
    in_slurm: bool

    @classmethod
    def fitting(cls, width: int, jobs: list[JobRecord], longest_name: int, highest_id: int) -> Columns:
        in_slurm = any(job.slurm_id for job in jobs)
        most = (15 if width >= 120 else 8) + (8 if in_slurm else 0)
        gpu = min(most, max([3, *(cells(_where(job)) for job in jobs)]))
        priority = max([0, *(len(str(job.priority)) for job in jobs if job.priority)])
        if priority or width >= 110:
            priority = max(3, priority)
        id_width = max(3, len(str(highest_id)))
        memory, time = 6 if width >= 120 else 0, 6 if width >= 56 else 0
        room = width - 13 - sum(size + 1 for size in (id_width, gpu, memory, priority, time) if size)
        name = max(8, min(longest_name + 1, room * 2 // 5 + 1 if width < 120 else room * 2 // 5))
        tail = room - name - 1
        bar_width = next(bar for least, bar in _BAR_WIDTHS if tail >= least)
        metric = max(0, min(18, tail - bar_width - 13 + (not bar_width)))
        return cls(id_width, name, gpu, memory, priority, time, bar_width, metric, tail, in_slurm)

    @property
    def _progress_width(self) -> int:
        return self.bar + 5 if self.bar else 4

    def _line(self, job_id: str, state: Line, name: Line, others: tuple[str, ...], tail: Line) -> Line:
        gpu, *figures = others
        sizes = (self.memory, self.priority, self.time)
        parts = [
            [(right(job_id, self.id), "dim")],
            state,
            fit(name, self.name),
            [(left(gpu, self.gpu), "blue")],
            *([(right(text, size), "")] for text, size in zip(figures, sizes, strict=True) if size),
            [GAP, *tail],
        ]
        return joined(parts, GAP)

    def headings(self) -> list[tuple[str, Sort | None]]:
        """Each with the sort that a click on it chooses."""
        progress = left("PROGRESS" if self.bar else "DONE", self._progress_width) + right("ETA", 7)
        sized: list[tuple[str, Sort | None]] = [
            (right("ID", self.id), "id"),
            (left("STATE", 11), "queue"),
            (left("NAME", self.name), "name"),
            (left("SLURM" if self.in_slurm and self.gpu > 4 else "GPU", self.gpu), None),
            (right("MEM", self.memory), "memory"),
            (right("PRI", self.priority), "priority"),
            (right("TIME", self.time), "time"),
            (f" {progress}", "progress"),
        ]
        return [
            *((f"{text} ", sort) for text, sort in sized if text),
            ("METRIC" if self.metric >= 6 else "", None),
        ]

    def job(self, job: JobRecord, now: float) -> Line:
        state, ran, memory = job.state, words.seconds_run(job, now), job.peak_gpu_memory
        others = (
            _where(job),
            format_size(memory) if memory else "",
            str(job.priority or ""),
            "" if ran is None else format_duration(ran),
        )
        name = [(_short_label(job, self.name), "dim" if state in (states.CANCELLED, states.SKIPPED) else "")]
        return self._line(str(job.id), state_cell(job), name, others, self._tail(job, now))

    def _tail(self, job: JobRecord, now: float) -> Line:
        state, note = job.state, words.note(job, with_slurm_id=False)
        needs_a_look = bool(job.warning) or job.is_stopping or job.frozen or job.code_changed
        role = "yellow" if needs_a_look else "dim"
        if state in states.FAILURES:
            role = "red"
        has_figures = job.progress is not None or job.metrics
        note_matters_more = state not in (states.RUNNING, states.SUCCEEDED) or (
            needs_a_look and self.tail < 60
        )
        if not has_figures or (note and note_matters_more):
            return [(note, role)]
        left = job.seconds_left(now)
        eta = "" if left is None else format_duration(max(1, left))
        line = [*self._progress(job.progress, state), (right(eta, 7), "dim")]
        if self.metric >= 6:
            line += [GAP, *fit(self._metric(job), self.metric)]
        return [*line, (f" {note}", role)] if note and self.tail - width_of(line) > 12 else line

    def _progress(self, fraction: float | None, state: State) -> Line:
        if fraction is None:
            return [(" " * (self._progress_width), "")]
        return [*bar(fraction, self.bar, state), (" " * bool(self.bar) + percent(fraction), "")]

    def _metric(self, job: JobRecord) -> Line:
        name = metric_of(job)
        if name is None or name not in job.metrics:
            return []
        figure = format_number(job.metrics[name])
        room = self.metric - 7
        return [(cut(printable(name), room) + " " if room >= min(8, len(name)) else "", "dim"), (figure, "")]

    def sweep(self, sweep: Sweep) -> Line:
        name = [(printable(sweep.name), "bold"), (f" {plural(sweep.total, 'job')}", "dim")]
        role: State = states.RUNNING if sweep.is_active else states.SUCCEEDED
        counts = counts_line(sweep.counts, 9 if self.tail >= 80 else 0)
        tail = [*self._progress(sweep.progress, role), ("  ", ""), *counts]
        return self._line("", [("▸ sweep    ", "purple")], name, ("",) * 4, tail)
