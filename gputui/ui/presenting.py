"""What the presenter's view shows, and which sweep it follows."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from gputui.client.reading import NO_STANDING, Reader, Standing
from gputui.model import states
from gputui.model.records import JobRecord
from gputui.sweeps.charts import Trace, Traces
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranking import Rule
from gputui.ui.model import Model

LINGER = 20.0  # seconds on a sweep that has ended, while another runs
READ_EVERY = 0.5
MOST_LEADERS, LEADERS_PLOTTED, MOST_RUNNING = 10, 3, 7


class _Findings(NamedTuple):
    standing: Standing
    leaders: list[JobRecord]
    featured: list[int]
    curves: dict[int, Trace]


def _in_state(standing: Standing, wanted: states.State) -> list[int]:
    return [job for job, state in standing.ranking.states.items() if state == wanted]


class Presentation:
    def __init__(self, sweep_id: int | None) -> None:
        self.sweep: Sweep | None = None
        self.standing = NO_STANDING
        self.leaders: list[JobRecord] = []  # and after them, the running trials
        self.featured: list[int] = []  # those that the chart is scaled to
        self.curves: dict[int, Trace] = {}
        self.seconds_left: float | None = None
        self._sweep_id = sweep_id
        self._active_at = time.monotonic()
        self._read: tuple[object, float] = None, 0
        self._traces = Traces[int]()

    def change_sweep(self, model: Model, by: int) -> None:
        if ids := list(model.sweeps):
            self._show(ids[(ids.index(self._sweep_id) + by) % len(ids) if self._sweep_id in ids else 0])

    def _show(self, sweep_id: int) -> None:
        if sweep_id != self._sweep_id:
            self._sweep_id, self._active_at, self._read = sweep_id, time.monotonic(), (None, 0)
            self.standing, self.leaders, self.curves, self.seconds_left = NO_STANDING, [], {}, None

    def _follow(self, model: Model, now: float) -> None:
        shown = model.sweeps.get(self._sweep_id or 0)
        running = [sweep.id for sweep in model.sweeps.values() if states.RUNNING in sweep.counts]
        if self._sweep_id in running:
            self._active_at = now
        elif running and (shown is None or now - self._active_at > LINGER):
            self._show(running[0])
        elif model.sweeps and shown is None:
            self._show(max(model.sweeps))
        self.sweep = model.sweeps.get(self._sweep_id or 0)

    def refresh(self, model: Model, redraw: Callable[[], object]) -> None:
        now = time.monotonic()
        self._follow(model, now)
        if (sweep := self.sweep) is None or self._read[0] == model.data_version:
            return
        if sweep.is_active and now - self._read[1] < READ_EVERY:
            return
        self._read, before = (model.data_version, now), self.standing
        rule = Rule(sweep.metric, sweep.pick)

        def read(stored: Reader) -> _Findings:
            standing = stored.standing(sweep.id, rule, None, before)
            ranking = standing.ranking
            leaders = ranking.leaders(MOST_LEADERS)
            running = ranking.ids[ranking.placed :][: min(MOST_RUNNING, ranking.running)]
            featured = (leaders or running)[:LEADERS_PLOTTED]
            plotted, leaders = list(dict.fromkeys([*featured, *running])), leaders + running
            series = stored.series(plotted, ranking.metric or "")
            curves = self._traces.of({job: [series[job]] for job in plotted if job in series})
            return _Findings(
                standing,
                sorted(stored.jobs(leaders), key=lambda job: leaders.index(job.id)),
                featured,
                curves,
            )

        def take(findings: _Findings) -> None:
            if sweep.id == self._sweep_id:
                self.standing, self.leaders, self.featured, self.curves = findings
                self._ask_for_time_left(model, redraw)

        model.long_reads.read(read, take, key=self)

    def _ask_for_time_left(self, model: Model, redraw: Callable[[], object]) -> None:
        running = _in_state(self.standing, states.RUNNING)
        if not running or not model.overview["pid"]:
            self.seconds_left = None
            return
        questions = model.client.ask(patience=5, start=False)
        trials = [*running, *_in_state(self.standing, states.QUEUED)[-1:]]

        def take(seconds: float | None) -> None:
            self.seconds_left = seconds
            redraw()

        model.explaining.run(lambda: questions.time_left(jobs=trials), take, self, failed=bool)
