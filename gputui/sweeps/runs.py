"""What tells one run from another."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from gputui.model.option_types import Command
from gputui.model.options import command_text
from gputui.sweeps.config import PROGRAM, comparable, is_label, read_command


@dataclass
class Run:
    job: int
    sweep: int | None
    params: dict[str, str]
    command: Command
    logged: dict[str, str]  # by its script
    name: str | None = None
    place: str = ""  # its folder and its own variables
    inherited: dict[str, str] = field(
        default_factory=dict
    )  # the submitter's variables that its command reads
    grid: str | None = None  # its submission, if that gave every setting the same values
    sizes: dict[str, int] = field(default_factory=dict)  # how many values, if all its trials are being ranked

    @property
    def in_words(self) -> str:
        return f"{self.place} {command_text(self.command)} {self.inherited}"

    @cached_property
    def typed(self) -> dict[str, str]:
        line = read_command(self.command)
        return {PROGRAM: line.program, **self.inherited, **line.settings}

    @property
    def labels(self) -> str:
        return repr((self.name, [value for name, value in self.typed.items() if is_label(name)]))

    def value(self, name: str) -> str | None:
        return self.params[name] if name in self.params else self.typed.get(name, self.logged.get(name))

    def given(self, but_for: str) -> dict[str, str]:
        """Return all that the user gave it and that may bear on its results."""
        given = {name: value for name, value in self.typed.items() if name != but_for and not is_label(name)}
        return given | {"": self.place}


def varying_config(runs: Iterable[Run]) -> list[str]:
    """List the settings that differ between runs of the same parameters, the typed ones first.

    A flag that only some have is a difference, but a setting that only some have logged is none.
    """
    alike: dict[object, list[Run]] = {}
    for run in runs:
        alike.setdefault(frozenset(run.params.items()), []).append(run)
    typed: dict[str, None] = {}
    logged: dict[str, None] = {}
    for some in (some for some in alike.values() if len(some) > 1):
        for name in {name: None for run in some for name in run.typed if name not in typed}:
            if len({comparable(run.value(name) or "") for run in some}) > 1:
                typed[name] = None
        for name in {name: None for run in some for name in run.logged if name not in logged}:
            if len({comparable(value) for run in some if (value := run.value(name)) is not None}) > 1:
                logged[name] = None
    return [name for name in typed | logged if not is_label(name)]
