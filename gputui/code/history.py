"""Tells what code a start met from a later recording, the files' times, and what was seen earlier."""

from __future__ import annotations

import os
from collections import deque

from gputui.code.recording import Recording
from gputui.code.vault import Vault
from gputui.model.code import Code

RECENT = 5.0  # a file is taken not to change twice between two sightings that are this close to a start
KEPT = 100  # sightings; a start that is older than all of them is only unknown more often


class History:
    """The latest sightings of one source."""

    def __init__(self) -> None:
        self._sightings: deque[tuple[float, Code]] = deque(maxlen=KEPT)

    def add(self, code: Code, known_at: float) -> None:
        self._sightings.append((known_at, code))

    def codes_met(self, vault: Vault, now: Recording, starts: list[tuple[float, Code]]) -> list[Code | None]:
        """A start is its time, and the code that it was submitted with. None is for unknown."""
        sightings = list(self._sightings)[::-1]  # a copy, since another thread adds to them
        changes: dict[str, _Changes] = {}
        answers: list[Code | None] = []
        for at, submitted in starts:
            seen_at, before = next((seen for seen in sightings if seen[0] <= at), (0.0, submitted))
            if before["tree"] not in changes:
                changes[before["tree"]] = _Changes(vault, before, now)
            if changes[before["tree"]].all_precede(at):
                answers.append(now.code)
            elif changes[before["tree"]].all_follow(at) and at - seen_at < RECENT:
                answers.append(before)
            else:
                answers.append(None)
        return answers


class _Changes:
    """When the files came to differ from an earlier record."""

    def __init__(self, vault: Vault, before: Code, now: Recording) -> None:
        earlier = now.files if before["tree"] == now.code["tree"] else vault.files(before["tree"])
        touched_at = {path: stamp[0] / 1e9 for path, stamp in now.stamps.items()}
        edits = [touched_at[path] for path, digest in now.files.items() if digest != earlier.get(path)]
        emptied = {os.path.dirname(f"{before['root']}/{path}") for path in earlier.keys() - now.files.keys()}
        deletions = [_last_touched(folder) for folder in emptied]  # at the latest
        self._taken_at = now.taken_at
        self._first = 0 if deletions else min(edits, default=0)
        self._last = max(edits + deletions, default=0)
        self._last_touch = max(touched_at.values(), default=0)

    def _is_recent(self, start: float) -> bool:
        return self._taken_at - start < RECENT

    def all_precede(self, start: float) -> bool:
        return self._last <= start and (self._last_touch <= start or self._is_recent(start))

    def all_follow(self, start: float) -> bool:
        return start < self._first and self._is_recent(start)


def _last_touched(folder: str) -> float:
    """Or the nearest one above it that is left."""
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return os.stat(folder).st_ctime
