"""A file that starts with `#!`, which is one job."""

from __future__ import annotations

import os
import re
from typing import Any

from gputui.core.errors import InputError
from gputui.jobfiles.source import Source
from gputui.jobfiles.submission import Submission

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's limit; a kept script is handed over as one argument


def _interpreter(source: Source) -> list[str]:
    shebang = re.match(r"#!(.*)", source.text.lstrip())
    words = shebang[1].split() if shebang else ["bash"]
    if words and os.path.basename(words[0]) == "env":
        rest = words[2:] if words[1:2] == ["-S"] else words[1:]
        if not rest or not re.match(r"-|\w+=", rest[0]):
            words = rest
    if not words:
        raise InputError(f"{source.name}:1: the #! line names no interpreter")
    return words


def script_job(source: Source, snapshot: bool) -> tuple[list[str], dict[str, Any]]:
    """The command that runs a script, and the options that it needs.

    A shell script's text is kept when `snapshot` asks for it, or when a shell could not read the file.
    """
    words = _interpreter(source)
    program = os.path.basename(words[0])
    readable = source.on_disk and (source.as_saved or program not in _SHELLS)
    short = len(os.fsencode(source.text)) <= _LONGEST_ARGUMENT
    if not readable and not short:
        raise InputError(f"{source.name}: a script this long must be a file, in UTF-8 with Unix line ends")
    if program in _SHELLS and short and (snapshot or not readable):
        return [*words, source.path], {"script": source.text}
    if readable:
        return [*words, source.path], {}
    if program.startswith("python"):
        return [*words, "-c", source.text], {}
    raise InputError(f"{source.name}:1: a {program} script cannot come from a pipe; save it in a file")


def add_one(
    command: list[str], options: dict[str, Any], where: str, stem: str, submission: Submission
) -> None:
    sweep = submission.start_sweep(options, stem) if "matrix" in options else None
    submission.add_commands([command], options, where, sweep)


def read_script(source: Source, submission: Submission) -> None:
    command, needed = script_job(source, snapshot=False)
    add_one(command, submission.overlay(needed), source.name, source.stem, submission)
