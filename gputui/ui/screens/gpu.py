"""One GPU's view."""

from __future__ import annotations

from textual.app import ComposeResult

from gputui.ui.screens.view import JobView
from gputui.ui.widgets.footer import Footer
from gputui.ui.widgets.gpu_processes import GpuProcesses
from gputui.ui.widgets.gpu_trends import GpuTrends
from gputui.ui.widgets.header import Header


class GpuScreen(JobView):
    def __init__(self, gpu_id: str) -> None:
        super().__init__()
        self.pane = self._processes = GpuProcesses(gpu_id)

    def compose(self) -> ComposeResult:
        yield from (Header(), self._processes, GpuTrends(self._processes), Footer())

    def job_id(self) -> int | None:
        return self._processes.job_id
