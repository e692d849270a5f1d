"""The form that adds trials to a sweep."""

from __future__ import annotations

from gputui.client.asking import JobRequest, Queued
from gputui.display.answers import jobs_in_words
from gputui.logs.text import printable
from gputui.model.option_types import Options
from gputui.ui.lines import Line
from gputui.ui.preferences import Preferences
from gputui.ui.screens.form import Form

_EXAMPLES = {"count": "none; or so many more draws", "matrix": "none; or more values, as in seed=3..4"}


class ExtendForm(Form):
    kind, verb = "extend", "queue"

    def __init__(self, preferences: Preferences, sweep: str) -> None:
        super().__init__(preferences, dict.fromkeys(_EXAMPLES, ""), _EXAMPLES)
        self._sweep, self.heading = sweep, f"Add trials to {printable(sweep)}"

    def preview(self, width: int) -> list[Line]:
        return [[("Only points that the sweep lacks are added.", "dim")]]

    def send(self, options: Options) -> None:
        def sent(answer: Queued) -> None:
            ids, notices, goals, _ = answer
            if ids:
                self.sent("; ".join([f"queued {jobs_in_words(ids)}", *notices, *goals]))
            else:
                self.refused("; ".join(notices))

        self.ui.command(
            lambda client: client.queue(JobRequest(options, extends=self._sweep)), sent, self.refused
        )
