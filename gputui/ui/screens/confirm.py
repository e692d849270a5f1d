"""The question before anything that cannot be undone."""

from __future__ import annotations

from collections.abc import Callable

from gputui.ui.lines import Line, fit, wrapped
from gputui.ui.screens.dialog import Dialog


class Confirm(Dialog):
    width = 64

    def __init__(
        self, question: str, subject: str | list[str], effect: str, then: Callable[[], None]
    ) -> None:
        super().__init__()
        self.heading, self._subject, self._effect, self._then = question, subject, effect, then

    def lines(self, width: int) -> list[Line]:
        rows = wrapped(self._subject, width, 3) if isinstance(self._subject, str) else self._subject
        subject = [fit([(row, "")], width) for row in rows]
        effect = [[(row, "dim")] for row in wrapped(self._effect, width) if row]
        return [
            [],
            *subject,
            *effect,
            [],
            [(" y  yes ", "red reverse bold"), ("  ", ""), (" n  no ", "reverse")],
        ]

    def press(self, key: str) -> object:
        """Only `y` confirms: not Enter, which may have been typed ahead."""
        closing = self.app.pop_screen()
        if key in ("y", "Y"):
            self._then()
        else:
            self.ui.tell("nothing was done", "accent")
        return closing

    def clicked(self, x: int, row: int) -> object:
        on_buttons = row == len(self.lines(self.sheet.size.width - 4)) - 1
        return self.press("y" if x < 8 else "n") if on_buttons and x < 17 else None
