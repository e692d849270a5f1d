"""What all screens share: how a key finds its action, and the prompt in the bottom line."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from textual.screen import Screen

from gputui.ui.actions import Action, on_offer
from gputui.ui.editor import Editor
from gputui.ui.steering import Steering
from gputui.ui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from gputui.ui.app import Gputui
    from gputui.ui.widgets.log import LogPane


# These do not depend on which rows are where.
_NEED_NO_ROWS = ("sort", "reverse", "filter", "back", "next_sweep", "previous_sweep", "add", "help", "quit")


@dataclass
class Prompt:
    label: str
    editor: Editor
    example: str
    changed: Callable[[str], str | None] | None  # gives what is wrong with the text; told "" on Esc
    accepted: Callable[[str], object] | None
    error: str | None = None


class View(Screen[None], inherit_bindings=False):
    is_dialog = False
    pane: Canvas  # the one that has the keys

    def __init__(self) -> None:
        super().__init__()
        self.prompt: Prompt | None = None

    @property
    def ui(self) -> Gputui:
        return cast("Gputui", self.app)

    def sync(self) -> None:
        """Bring the panes' own state up to date with the model."""

    def redraw(self) -> None:
        self.sync()
        for canvas in self.walk_children(Canvas):
            canvas.redraw()

    def handlers(self) -> list[object]:
        return [self.pane, self, self.app]

    def catch_up(self, action: str) -> None:
        """Finish reading what earlier keys asked for, so that this one meets the rows it was meant for."""

    def _do(self, wanted: Callable[[Action], bool]) -> object:
        for action, method in on_offer(self.handlers()):
            if wanted(action):
                if action.name not in _NEED_NO_ROWS:
                    self.catch_up(action.name)
                return method()
        return None

    def act(self, name: str) -> object:
        return self._do(lambda action: action.name == name)

    def press(self, key: str) -> object:
        if self.prompt:
            return self._press_in_prompt(self.prompt, key)
        self.ui.message = None
        return self._do(lambda action: key in action.keys)

    def paste(self, text: str) -> None:
        """Outside a prompt it is dropped: pasted text must not act as keys."""
        if self.prompt:
            self.prompt.editor.insert(" ".join(text.splitlines()))
            self._prompt_changed(self.prompt)

    def clicked_on(self, canvas: Canvas) -> None:
        self.prompt = None

    def ask(
        self,
        label: str,
        text: str,
        example: str,
        changed: Callable[[str], str | None] | None = None,
        accepted: Callable[[str], object] | None = None,
    ) -> None:
        self.prompt = Prompt(label, Editor(text), example, changed, accepted)

    def _press_in_prompt(self, prompt: Prompt, key: str) -> object:
        if key == "enter":
            if not prompt.error:
                self.prompt = None
                return prompt.accepted and prompt.accepted(prompt.editor.text)
        elif key in ("escape", "ctrl+c"):
            self.prompt, prompt.editor = None, Editor()
            self._prompt_changed(prompt)
        elif key in ("up", "down"):
            self.act(key)
        else:
            prompt.editor.press(key)
            self._prompt_changed(prompt)
        return None

    @staticmethod
    def _prompt_changed(prompt: Prompt) -> None:
        prompt.error = prompt.changed(prompt.editor.text) if prompt.changed else None

    def log_panes(self) -> list[LogPane]:
        return []

    def do_back(self) -> object:
        return self.app.pop_screen()


class JobView(View):
    """A view in which keys act on jobs."""

    def job_id(self) -> int | None:
        raise NotImplementedError

    def targets(self) -> list[int]:
        return [job_id for job_id in [self.job_id()] if job_id]

    def clear_marks(self) -> None:
        """After an action has used them."""

    def handlers(self) -> list[object]:
        return [self.pane, self, Steering(self), self.app]

    def _open(self, make: Callable[[int], View]) -> object:
        job_id = self.job_id()
        if job_id is None:
            self.ui.complain("there is no job to show")
            return None
        view = make(job_id)
        if type(view) is type(self):
            return self.app.pop_screen()
        # Going round between a job's views must not pile them up.
        return self.app.switch_screen(view) if len(self.app.screen_stack) > 2 else self.app.push_screen(view)

    def do_open_log(self) -> object:
        from gputui.ui.screens.log import LogScreen

        return self._open(LogScreen)

    def do_details(self) -> object:
        from gputui.ui.screens.details import DetailsView

        return self._open(DetailsView)

    def do_sweep(self) -> object:
        """The job's sweep, else the newest that is active, else the newest."""
        from gputui.ui.screens.sweep import SweepView

        model = self.ui.model
        job = model.job(self.job_id())

        def fitness(sweep_id: int) -> tuple[bool, bool, int]:
            sweep = model.sweeps[sweep_id]
            return bool(job and job["sweep"] == sweep["name"]), sweep["progress"] < 1, sweep_id

        if not model.sweeps:
            self.ui.complain("there is no sweep yet; a matrix or a job file makes one (press a)")
            return None
        view = SweepView(max(model.sweeps, key=fitness))
        return self.app.switch_screen(view) if len(self.app.screen_stack) > 1 else self.app.push_screen(view)
