"""The presenter's view. None of its keys acts on a job."""

from __future__ import annotations

from textual.app import ComposeResult

from gputui.ui import keys
from gputui.ui.keys import Offers
from gputui.ui.presenting import Presentation
from gputui.ui.screens.view import View
from gputui.ui.widgets.presentation import PresentedSweep


class Presenter(View):
    def __init__(self, sweep_id: int | None) -> None:
        super().__init__()
        self._presentation = Presentation(sweep_id)
        self.pane = PresentedSweep(self._presentation)

    def compose(self) -> ComposeResult:
        yield self.pane

    def on_offer(self) -> Offers:
        return {
            **dict.fromkeys((keys.BACK, keys.PRESENT, keys.QUIT), self.do_back),
            keys.NEXT_SWEEP: lambda: self._presentation.change_sweep(self.ui.model, 1),
            keys.PREVIOUS_SWEEP: lambda: self._presentation.change_sweep(self.ui.model, -1),
            keys.THEME: self.ui.do_theme,
            keys.REPAINT: self.ui.do_repaint,
        }
