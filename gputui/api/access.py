"""One queue as the API reaches it, from any number of threads."""

from __future__ import annotations

import os
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gputui.client.connection import Client
from gputui.client.reading import open_migrated
from gputui.store.database import Database
from gputui.store.records import Record, read_records
from gputui.store.selection import Selection, select
from gputui.store.summary import has_active
from gputui.system.home import Home

if TYPE_CHECKING:
    from gputui.core.plan import Plan

FRESH_SECONDS = 0.1


class Access:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.client = Client(home)
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._database: Database | None = None
        self._fresh_until = 0.0

    def __reduce__(self) -> tuple[object, ...]:
        return Access, (self.home,)

    @contextmanager
    def _reading(self) -> Iterator[Database]:
        """The connection is kept, because opening one costs many times what a read does."""
        if self._pid != os.getpid():  # neither a connection nor a lock survives a fork
            self._pid, self._lock, self._database = os.getpid(), threading.RLock(), None
        with self._lock:
            database = self._database or open_migrated(self.home)
            if database.exists and not self._database:
                self._database = database
                weakref.finalize(self, database.close).atexit = False
            try:
                yield database
            finally:
                if not database.exists:
                    database.close()

    def refresh(self) -> None:
        """Have a scheduler record the progress of running jobs, and the ends that came without one."""
        if time.monotonic() < self._fresh_until:
            return
        with self._reading() as database:
            active = has_active(database)
        if active:
            self.client.ask("refresh", patience=30)
            self._fresh_until = time.monotonic() + FRESH_SECONDS

    def ids(self, selection: Selection) -> list[int]:
        with self._reading() as database:
            return select(database, selection)

    def records(self, ids: list[int]) -> list[Record]:
        """Of those that still exist."""
        with self._reading() as database:
            return read_records(database, ids)

    def submit(self, plan: Plan) -> tuple[list[int], list[str]]:
        """The ids of the new jobs, and the notices for their submitter."""
        answer = self.client.submit(plan)
        return list(answer["ids"]), answer["notices"]


def warn_caller(notices: list[str], depth: int) -> None:
    """`depth` counts the API's own frames, from the one that calls this."""
    for notice in notices:
        warnings.warn(f"gputui: {notice}", stacklevel=depth + 2)
