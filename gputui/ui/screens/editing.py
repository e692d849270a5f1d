"""The edit form. It sends only the fields that were changed."""

from __future__ import annotations

from typing import Any

from gputui.client.editing import changes
from gputui.core.errors import InputError
from gputui.core.options import EDITABLE_KEYS
from gputui.core.units import format_duration, format_size, plural
from gputui.display.answers import what_was_done, what_was_refused
from gputui.display.jobs import command_line, id_ranges
from gputui.store.records import read_dependencies
from gputui.ui.lines import Line
from gputui.ui.model import Model
from gputui.ui.preferences import Preferences
from gputui.ui.screens.form import EXAMPLES, Form, parse_flags

FIELDS = ("command", "name", "gpus", "gpu_memory", "priority", "timeout", "after", "more")


def _current(model: Model, job_id: int) -> dict[str, str]:
    job = model.job(job_id)
    if job is None:
        return {}
    memory, timeout = job["gpu_memory"], job["options"].get("timeout")
    awaited = [
        other
        for gate in read_dependencies(model.database, job_id)
        if gate["success"]
        for other in gate["jobs"]
    ]
    return {
        "command": command_line(job),
        "name": job["name"] or "",
        "gpus": str(job["gpus"]),
        "gpu_memory": format_size(memory) if memory and isinstance(memory, int) else memory or "",
        "priority": str(job["priority"]),
        "timeout": format_duration(timeout) if timeout else "",
        "after": id_ranges(awaited, len(awaited)).replace(" ", ""),
    }


class EditForm(Form):
    kind, verb = "edit", "save"

    def __init__(self, preferences: Preferences, model: Model, ids: list[int]) -> None:
        single = len(ids) == 1
        self._ids = ids
        self._before = {
            **dict.fromkeys(FIELDS if single else FIELDS[2:], ""),
            **(_current(model, ids[0]) if single else {}),
        }
        examples = EXAMPLES if single else {**dict.fromkeys(FIELDS, "unchanged"), "more": EXAMPLES["more"]}
        super().__init__(preferences, self._before, examples)
        self.heading = f"Edit job {ids[0]}" if single else f"Edit {plural(len(ids), 'job')}"

    def entry(self) -> dict[str, str]:
        return {key: text for key, text in self.texts.items() if text != self._before[key]}

    def preview(self, width: int) -> list[Line]:
        changed = ", ".join(key.replace("_", " ") for key in self.entry())
        return [[(f"Changes: {changed}", "green bold") if changed else ("Nothing is changed yet.", "dim")]]

    def send(self, options: dict[str, Any]) -> None:
        entry = self.entry()
        flagged = parse_flags(self.texts["more"])
        wanted = {key: value for key, value in options.items() if key in entry or key in flagged}
        emptied = [
            key
            for key, text in entry.items()
            if not text.strip() and key not in ("command", "more", *flagged)
        ]
        try:
            for key in wanted.keys() - set(EDITABLE_KEYS):
                raise InputError(f"{key} cannot be changed once a job is queued")
            if not entry:
                raise InputError("nothing is changed")
            request = changes(wanted, entry.get("command"), emptied)
        except InputError as error:
            self.refused(str(error))
            return

        def sent(answer: dict[str, Any]) -> None:
            words = [what_was_done("edit", answer), what_was_refused("edit", answer), *answer["notices"]]
            (self.sent if answer["done"] else self.refused)("; ".join(filter(None, words)) or "it is gone")

        self.ui.command(
            lambda client: client.steer("edit", {"ids": self._ids}, options=request), sent, self.refused
        )
