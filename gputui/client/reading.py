"""Reading the queue, with what only the scheduler knows filled in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gputui.client.connection import Client, NotRunning
from gputui.core.errors import InputError, QueueError
from gputui.core.states import WAITING
from gputui.store.database import Database, Outdated
from gputui.store.records import Record, read_records
from gputui.store.selection import Selection, select
from gputui.store.summary import has_active, read_counts
from gputui.system.home import Home

_AT_ONCE = 5000


def open_migrated(home: Home) -> Database:
    """For reading. One of an older format is first brought up to date, by starting a scheduler."""
    try:
        return Database(home)
    except Outdated:
        Client(home).ask("status")
        return Database(home)


class Reader:
    """For one thread at a time. Making one first lets a scheduler pick up whatever happened without it."""

    def __init__(self, home: Home, start: bool = True) -> None:
        self.home = home
        self.status: dict[str, Any] | None = None  # the scheduler's, if one runs
        self.troubles: list[str] = []
        self.database = open_migrated(home) if start else Database(home)
        self._client = Client(home, start=start and has_active(self.database))
        self.refresh()

    def refresh(self) -> None:
        try:
            self.status = self._client.ask("refresh", patience=30)
            self.troubles = self.status["troubles"] if self.status else []
        except NotRunning:
            self.status = None
        except QueueError as error:  # what is stored can still be shown
            self.status, self.troubles = None, [str(error)]

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def counts(self) -> dict[str, int]:
        return read_counts(self.database)

    def ids(self, selection: Selection) -> list[int]:
        return select(self.database, selection)

    def jobs(self, ids: list[int]) -> list[Record]:
        jobs = read_records(self.database, ids)
        waiting = [job["id"] for job in jobs if job["state"] in WAITING]
        if waiting and self.status:
            try:
                reasons = self._client.ask("explain", ids=waiting)
            except NotRunning:  # it has left since
                reasons = {}
            for job in jobs:
                job["reason"] = reasons.get(job["id"], job["reason"])
        return jobs

    def each_job(self, ids: list[int]) -> Iterator[Record]:
        """`jobs`, without holding them all. `ids` are in order."""
        for start in range(0, len(ids), _AT_ONCE):
            yield from self.jobs(ids[start : start + _AT_ONCE])

    def job(self, word: str) -> Record:
        """By id, or the newest of that name."""
        jobs = self.jobs(self.ids({"words": [word]})[-1:])
        if not jobs:
            raise InputError(f"there is no job {word}")
        return jobs[0]
