"""The steps of a source's curves, which several writers may add to in turn."""

from __future__ import annotations

from gputui.metrics.running_count import RunningCount


class Counts:
    def __init__(self) -> None:
        self.by_name: dict[str, RunningCount] = {}
        self._writers: dict[str, object] = {}  # of each name's last point, since any count last went back
        self._epochs: dict[str, float] = {}

    def place(self, name: str, count: float, writer: object, epoch: float | None = None) -> tuple[float, int]:
        """Return its step and its lap. A result that comes once in each lap has the same count each time."""
        running_count = self.by_name.get(name) or self.by_name.setdefault(name, RunningCount())
        is_new_writer = self._writers.get(name) is not writer
        starts_over = count <= running_count.first and (is_new_writer or count < running_count.last)
        step = running_count.steps(count, starts_over=starts_over)
        if running_count.has_started_over and epoch is not None and epoch > self._epochs.get(name, epoch):
            running_count.restarts -= 1  # it counts the batches of each epoch
        elif running_count.has_started_over and not is_new_writer:
            self._writers.clear()
        self._writers[name] = writer
        if epoch is not None:
            self._epochs[name] = epoch
        return step, running_count.restarts

    def rename(self, name: str, other: str) -> None:
        if name in self.by_name:
            self.by_name[other], self._writers[other] = self.by_name.pop(name), self._writers.pop(name, None)
