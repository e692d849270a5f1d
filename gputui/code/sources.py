"""Where a job's code is: its working tree or, outside one, the scripts that its command names."""

from __future__ import annotations

import os

from gputui.shell.programs import steps_of

_SCRIPT_ENDINGS = (".py", ".sh", ".bash", ".R", ".jl", ".lua")


def working_tree(folder: str) -> str | None:
    """`folder` is a real path."""
    while not is_repository(folder):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def is_repository(folder: str) -> bool:
    return os.path.isfile(f"{folder}/.git/HEAD") or os.path.isfile(f"{folder}/.git")


def telling_words(command: str | list[str]) -> tuple[str, ...]:
    """Commands that agree in these name the same scripts."""
    words = command.split() if isinstance(command, str) else command
    return tuple(
        word
        for before, word in zip(["", *words], words, strict=False)
        if before in ("-m", "cd")
        or (not before and "/" in word)
        or any(ending in word for ending in _SCRIPT_ENDINGS)
    )


def named_scripts(command: str | list[str], folder: str) -> tuple[str, ...]:
    """Relative to the folder, which is a real path."""
    found = set()
    for step in steps_of(command, folder):
        words = step.words
        names = [
            word
            for word in words
            if word.endswith(_SCRIPT_ENDINGS) or (word is words[0] and word.startswith("./"))
        ]
        if "-m" in words[:-1]:
            module = words[words.index("-m") + 1].replace(".", "/")
            names += [f"{module}.py", f"{module}/__main__.py"]
        for name in (*names, *filter(None, [step.file])):
            path = os.path.join(step.folder or folder, os.path.expanduser(name))
            if os.path.isfile(path):
                found.add(os.path.relpath(os.path.realpath(path), folder))
    return tuple(sorted(found))
