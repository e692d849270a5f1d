"""The bottom line: what is being typed, else the last action's result, else the keys on offer."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from gputui.ui.actions import ACTIONS, key_name
from gputui.ui.lines import Line, apart, cells, fit, width_of, with_role, wrapped
from gputui.ui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from gputui.ui.screens.view import View

_ALWAYS = ("help", "quit")
_PAIRS = {"raise": "+/-", "earlier_attempt": "</>"}


def _hint(name: str) -> Line:
    action = ACTIONS[name]
    return [(f" {_PAIRS.get(name) or key_name(action.keys[0])}", "accent bold"), (f" {action.hint} ", "dim")]


class Footer(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self._spots: list[tuple[int, str]] = []  # where each hint starts

    @property
    def _view(self) -> View:
        return cast("View", self.screen)

    def _message(self, width: int) -> list[str]:
        return wrapped(self.ui.message[0], width - 4)[:3] if self.ui.message and not self._view.prompt else []

    def wanted_height(self, width: int, screen_height: int) -> int:
        return max(1, len(self._message(width)))

    def draw(self, width: int, height: int) -> list[Line]:
        self._spots = []
        if prompt := self._view.prompt:
            remark = [(f" {prompt.error} ", "red")] if prompt.error else []
            room = width - cells(prompt.label) - 2 - width_of(remark)
            lines = [
                [
                    (f" {prompt.label} ", "accent bold"),
                    *prompt.editor.draw(room, True, prompt.example),
                    *remark,
                ]
            ]
        elif self.ui.message:
            role = self.ui.message[1]
            sign = {"green": "✓", "red": "✗"}.get(role, "·")
            lines = [
                [(f" {' ' if row else sign} {text}", role)] for row, text in enumerate(self._message(width))
            ]
        else:
            lines = [self._hints(width)]
        return [with_role(fit(line, width), "band") for line in lines]

    def _hints(self, width: int) -> Line:
        end = [span for name in _ALWAYS for span in _hint(name)]
        start: Line = []
        for name in self._view.pane.hints:
            if width_of(start) + width_of(_hint(name)) + width_of(end) <= width:
                self._spots.append((width_of(start), name))
                start += _hint(name)
        self._spots += [(width_of(start), ""), (width - width_of(end), "help")]
        self._spots.append((width - width_of(_hint("quit")), "quit"))
        return apart(start, end, width)

    def clicked(self, x: int, y: int, twice: bool) -> object:
        name = next((name for start, name in reversed(self._spots) if x >= start), "")
        self.ui.message = None
        return self._view.act(name)
