"""The last hour of each GPU's readings, and of the host's."""

from __future__ import annotations

import marshal
import os
from collections import deque
from contextlib import suppress
from math import nan

from gputui.devices.model import Reading
from gputui.model.overview import HOST, TREND_SECONDS, Trend
from gputui.system.home import write_private

EVERY = 5.0  # seconds between two points
LONGEST_GAP = 20.0  # beyond it, nobody was looking, and the curve is broken
_Sample = dict[str, float | None]


class Trends:
    def __init__(self, path: str) -> None:
        """The file carries them from one scheduler to the next."""
        self._path = path
        self._points: dict[str, deque[dict[str, float]]] = {}
        self._samples: dict[str, list[_Sample]] = {}  # since the last point
        self._closed_at = self._noted_at = 0.0
        with suppress(OSError, ValueError, EOFError, TypeError), open(path, "rb") as file:
            self._points = {source: deque(points) for source, points in marshal.loads(file.read())}

    def save(self) -> None:
        if not os.path.isdir(os.path.dirname(self._path)):
            return  # a state folder that was deleted stays deleted
        with suppress(OSError):
            stored = [(source, list(points)) for source, points in self._points.items()]
            write_private(self._path, marshal.dumps(stored, 4))

    def note(self, reading: Reading, now: float) -> None:
        samples: dict[str, _Sample] = {HOST: {"cpu": reading.cpu_percent, "ram": reading.ram_used or None}}
        for device in reading.devices:
            samples[device.id] = {
                "utilization": device.utilization,
                "memory": device.memory_used,
                "power": device.power,
                "temperature": device.temperature,
            }
        if now - self._noted_at > LONGEST_GAP:
            self._samples = {}
        self._noted_at = now
        for source, sample in samples.items():
            self._samples.setdefault(source, []).append(sample)
        if abs(now - self._closed_at) >= EVERY:
            for source, some in self._samples.items():
                self._add(self._points.setdefault(source, deque()), some, now)
            self._samples, self._closed_at = {}, now

    @staticmethod
    def _add(points: deque[dict[str, float]], samples: list[_Sample], now: float) -> None:
        while points and not 0 < now - points[0]["time"] <= TREND_SECONDS:
            points.popleft()
        if points and now - points[-1]["time"] > LONGEST_GAP + EVERY:
            points.append({"time": now - EVERY})
        point = {"time": now}
        for name in samples[0]:
            if values := [value for sample in samples if (value := sample[name]) is not None]:
                point[name] = max(values) if name == "memory" else sum(values) / len(values)
        points.append(point)

    def of(self, source: str) -> Trend:
        points = self._points.get(source, ())
        names = {name for point in points for name in point}
        return {name: [point.get(name, nan) for point in points] for name in names}
