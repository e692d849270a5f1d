"""A sweep on the whole screen."""

from __future__ import annotations

from gputui.display.jobs import label
from gputui.display.scores import gap_in_words, is_ahead, setting_in_words, unit_among
from gputui.logs.text import printable
from gputui.model import states
from gputui.model.overview import GpuView
from gputui.model.records import Counts, JobRecord
from gputui.model.units import format_duration, format_number, format_percent
from gputui.sweeps.config import settings_of
from gputui.sweeps.progress import Sweep
from gputui.ui.charting.plot import Axes, Drawn, plot
from gputui.ui.large import large
from gputui.ui.lines import Line, apart, beside, centred, fit, framed, joined, right, shares, with_role
from gputui.ui.presenting import Presentation
from gputui.ui.widgets.canvas import Canvas
from gputui.ui.widgets.header import counts_line

ROOMY = 36  # rows


def _gauge(fraction: float, width: int, role: str) -> Line:
    full = int(max(0, min(1, fraction)) * width)
    return [("█" * full, role), ("░" * (width - full), "faint")]


class PresentedSweep(Canvas):
    def __init__(self, presentation: Presentation) -> None:
        super().__init__()
        self._shown = presentation
        self._plotted: tuple[object, list[Line]] = None, []

    def gather(self, height: int) -> None:
        self._shown.refresh(self.model, self.ui.redraw)

    def draw(self, width: int, height: int) -> list[Line]:
        sweep = self._shown.sweep
        gap: list[Line] = [[]] if height >= ROOMY else []
        if sweep is None:
            return [
                self._title("", {}, width),
                *[[]] * (height // 2 - 2),
                centred([("Waiting for a sweep.", "bold")], width),
            ]
        top = [self._title(sweep.name, sweep.counts, width), [], *self._figures(sweep, width), *gap]
        top += [[(" ", ""), *_gauge(sweep.progress, width - 2, "green")], *gap]
        gpus = self._gpus(width)
        room, wide = max(2, height - len(top) - len(gpus)), width * 11 // 20
        roles = self.model.colours.of(list(self._shown.curves))
        return [
            *top,
            *beside(self._chart(roles, wide, room), self._leaders(roles, width - wide, room)),
            *gpus,
        ]

    def _title(self, name: str, counts: Counts, width: int) -> Line:
        overview = self.model.overview
        badges = [(" SIMULATED ", "purple reverse")] if overview["simulated"] else []
        if overview["paused"]:
            badges.append((" PAUSED ", "yellow reverse bold"))
        start = joined(
            [[(f" {printable(name)}", "accent bold")], badges, counts_line(counts, 11 if width >= 110 else 4)]
        )
        if overview["troubles"]:
            start = [start[0], (printable(f"  ! {overview['troubles'][0]}"), "yellow bold")]
        return with_role(apart(start, [(" Esc", "accent bold"), (" back ", "dim")], width), "band")

    def _figures(self, sweep: Sweep, width: int) -> list[Line]:
        standing, left = self._shown.standing, self._shown.seconds_left
        best = format_number(standing.gains.records[-1].score) if standing.gains.records else "-"
        seconds, words = (left, "left, roughly") if sweep.is_active else (standing.gains.seconds, "in all")
        which = "mean " if standing.ranking.means else "finished " if sweep.is_active else ""
        figures = (
            (best, printable(f"best {which}{standing.ranking.metric or 'score'}"), "green"),
            (format_percent(sweep.progress), f"{sweep.ended:,} of {sweep.total:,} trials", "text"),
            (format_duration(max(1, seconds)), words, "blue")
            if seconds
            else ("-", "time left is unknown", "blue"),
        )
        # By what they may grow to, so that the figures do not jump about.
        least = [
            max(len(large(text, 1)[0]), len(large(most, 1)[0]))
            for (text, _, _), most in zip(figures, ("0.0000", "00%", "00m00s"), strict=True)
        ]
        thickness = max(1, min(3, (width - 8) // sum(least)))
        blocks = []
        for (text, caption, role), size, spare in zip(
            figures, least, shares(max(0, width - thickness * sum(least)), 3), strict=True
        ):
            rows = [*([(row, role)] for row in large(text, thickness)), [(caption, "bold")]]
            blocks.append([centred(row, size * thickness + spare) for row in rows])
        return beside(*blocks)

    def _chart(self, roles: dict[int, str], width: int, height: int) -> list[Line]:
        featured = self._shown.featured  # a diverging trial would flatten them
        drawn = [
            Drawn(trace, f"{roles[job]} bold", may_overflow=job not in featured)
            for job, trace in self._shown.curves.items()
        ]
        axes = Axes(unit_among(self._shown.leaders, self._shown.standing.ranking.metric or ""))
        if self._plotted[0] != (drawn, width, height, axes):
            self._plotted = (drawn, width, height, axes), plot(drawn, width - 4, height - 2, axes)
        title = [
            (printable(self._shown.standing.ranking.metric or "Curves"), "bold"),
            ("  leaders and running trials", "dim"),
        ]
        return framed(self._plotted[1], width, height, (title, []))

    def _leaders(self, roles: dict[int, str], width: int, height: int) -> list[Line]:
        standing, room = self._shown.standing, height - 2
        ranking = standing.ranking

        def rows(job: JobRecord, place: int | None) -> list[Line]:
            mean = ranking.means.get(job.id)
            varying = [name for name in standing.parameters if not mean or name != ranking.repeated]
            start = [
                (f"{place or '':2} ", "bold"),
                ("■ " if job.id in roles else "  ", roles.get(job.id, "")),
                (
                    setting_in_words(settings_of(job, varying), varying) or label(job),
                    "bold" if place == 1 else "",
                ),
            ]
            figure = format_number((mean or ranking.scores[job.id]).value), "bold" if place else ""
            if gap := gap_in_words(ranking, job.id):
                figure = gap, "green" if is_ahead(ranking, job.id) else "yellow"
            doubts = ranking.doubts(job.id)
            if mean and mean.shortfall:
                doubts.append(mean.shortfall)
            line = apart(start, [(" ", ""), figure], width - 4)
            return [line, *([(printable(f"     {doubt}"), "yellow")] for doubt in doubts)]

        jobs = self._shown.leaders
        finished = [
            rows(job, place) for place, job in enumerate(jobs, 1) if ranking.states[job.id] != states.RUNNING
        ]
        running = [rows(job, None)[0] for job in jobs if ranking.states[job.id] == states.RUNNING]
        if running:
            heading = "running, against the leader" if finished else "running; none has finished"
            heading += " at the same step" if finished and width >= 48 else ""
            running = [
                [(heading, states.RUNNING)],
                *running[: max(1, room - 1 - len(finished), room // 2 - 1)],
            ]
        while finished[1:] and sum(map(len, finished)) + len(running) > room:
            finished.pop()
        blocks = [*finished, *([line] for line in running)]
        spare = room - sum(map(len, blocks))
        if spare >= len(blocks):
            blocks = [[*block, []] for block in blocks]
        elif finished and running and spare > 0:
            finished[-1].append([])
        order = (
            ranking.goal.in_words(of_means=bool(ranking.means))
            if ranking.goal and ranking.has_direction
            else ""
        )
        title = joined([[("Leaders", "bold")], [(printable(order), "dim")] if order else []])
        lines = [line for block in blocks for line in block]
        return framed(lines or [[("No score yet.", "dim")]], width, height, (title, []))

    def _gpus(self, width: int) -> list[Line]:
        gpus = self.model.overview["gpus"]
        across = max(1, min(len(gpus), 4 if width < 240 and len(gpus) <= 8 else width // 19))

        def cell(gpu: GpuView, size: int) -> Line:
            load, name = gpu["utilization"], f" GPU {gpu['id']} "
            figure = right("n/a" if load is None else f"{load}%", 4)
            return fit(
                [
                    (name, "bold"),
                    *_gauge((load or 0) / 100, max(0, size - len(name) - 6), "cyan"),
                    (f" {figure}", ""),
                ],
                size,
            )

        rows = (gpus[first : first + across] for first in range(0, len(gpus), across))
        return [[span for gpu in row for span in cell(gpu, width // across)] for row in rows][:4]
