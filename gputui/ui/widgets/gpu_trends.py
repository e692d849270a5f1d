"""Charts of one GPU's last hour, and of the host's where there is room."""

from __future__ import annotations

import time

from gputui.model.overview import HOST, TREND_SECONDS, Trend
from gputui.sweeps.charts import Trace
from gputui.ui.charting.plot import Axes, Drawn, plot
from gputui.ui.lines import Line, beside, framed, shares
from gputui.ui.widgets.canvas import Canvas
from gputui.ui.widgets.gpu_processes import GpuProcesses

ASK_EVERY = 2.5  # seconds
LEAST_SPAN = 60


class GpuTrends(Canvas):
    def __init__(self, processes: GpuProcesses) -> None:
        super().__init__()
        self._processes = processes
        self._asked: tuple[str, float] = "", 0
        self._trends: dict[str, Trend] = {}
        self._drawn: tuple[object, list[Line]] = None, []

    def gather(self, height: int) -> None:
        gpu_id, now = self._processes.gpu_id, time.monotonic()
        if self.model.overview["pid"] and (self._asked[0] != gpu_id or now - self._asked[1] > ASK_EVERY):
            self._asked, sources = (gpu_id, now), [gpu_id, HOST]
            questions = self.model.client.ask(patience=5, start=False)

            def take(trends: list[Trend]) -> None:
                self._trends = dict(zip(sources, trends, strict=True))
                self.ui.redraw()

            self.model.explaining.run(lambda: questions.trends(sources=sources), take, self, failed=bool)

    def draw(self, width: int, height: int) -> list[Line]:
        gpu = self._processes.gpu
        if gpu is None:
            return []
        own, host = self._trends.get(gpu["id"], {}), self._trends.get(HOST, {})
        if self._drawn[0] == (question := (gpu["id"], own.get("time"), width, height)):
            return self._drawn[1]
        charts = [
            ("Busy, %", own, "utilization", 1, (0, 100), "green"),
            ("Memory, G", own, "memory", 1024, (0, (gpu["memory_total"] or 0) / 1024), "blue"),
            ("Host's CPU, %", host, "cpu", 1, (0, 100), "cyan"),
            ("Power, W", own, "power", 1, (0, gpu["power_limit"] or 0), "yellow"),
            ("Temperature, °C", own, "temperature", 1, (30, 90), "red"),
            ("Host's RAM, G", host, "ram", 1024, (0, self.model.overview["ram_total"] / 1024), "purple"),
        ]
        across, now, lines = 3 if width >= 120 else 2, time.time(), []
        span = min(TREND_SECONDS, max(LEAST_SPAN, now - min(own.get("time", [now]))))
        for row, tall in enumerate(shares(height, 2)):
            blocks = []
            for (title, trend, name, unit, ends, role), wide in zip(
                charts[3 * row :], shares(width, across), strict=False
            ):
                trace = (
                    Trace([at - now for at in trend["time"]], [y / unit for y in trend[name]])
                    if name in trend
                    else None
                )
                axes = Axes("", by_time=True, x_range=(-span, 0), y_range=ends)
                inside = plot([Drawn(trace, role)] if trace else [], wide - 4, tall - 2, axes)
                if trend and not trace and trend is own:
                    inside = [[("This GPU does not report it.", "dim")]]
                blocks.append(framed(inside, wide, tall, ([(title, f"{role} bold")], [])))
            lines += beside(*blocks)
        self._drawn = question, lines
        return lines
