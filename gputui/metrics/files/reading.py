"""Reads the files that were found to be a job's. Their readers are loaded only when one is needed."""

from __future__ import annotations

import os
import sys
import time
from functools import partial

from gputui.metrics import curves as sources
from gputui.metrics.curves import Curves
from gputui.metrics.files.config import agreed
from gputui.metrics.files.counts import Counts
from gputui.metrics.files.finder import EVENTS, TABLE, WANDB, Finder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.metrics.files.events import EventNames
    from gputui.metrics.files.growing import GrowingFile
    from gputui.metrics.files.table import SharedColumns

_SOURCES = {EVENTS: sources.EVENTS, WANDB: sources.WANDB, TABLE: sources.CSV}


class MetricFiles:
    def __init__(self, finder: Finder, curves: Curves, libraries: list[str]) -> None:
        """A keeper starts without site-packages. `libraries` are the folders where its scheduler has them."""
        self._finder, self._curves, self._libraries = finder, curves, libraries
        self._files: dict[str, GrowingFile] = {}
        self._given_up: dict[str, str] = {}
        self._event_names: EventNames | None = None
        self._columns: SharedColumns | None = None
        self._run_counts = Counts()
        self.is_behind = False

    def read(self, seconds: float) -> None:
        """Read for about that much CPU time at most, the oldest file first."""
        deadline, self.is_behind = time.thread_time() + seconds, False
        pending = [path for path in self._finder.files if path not in self._given_up]
        for path in pending:  # an event file's tags are named in the light of the other files
            if path not in self._files and self._finder.files[path] == EVENTS:
                self._read_slice(path, only_opens=True)
        while pending and not self.is_behind:
            if not self._read_slice(pending[0]):
                del pending[0]
            if self._event_names and self._event_names.reread_if_renamed():
                pending = [path for path in self._finder.files if path not in self._given_up]
            self.is_behind = bool(pending) and time.thread_time() > deadline

    def end(self) -> None:
        """The next job may add to a table."""
        for path, kind in self._finder.files.items():
            if kind == TABLE and path not in self._given_up:
                if path not in self._files:
                    self._files[path] = self._open(path)
                self._files[path].end()

    def _read_slice(self, path: str, only_opens: bool = False) -> bool:
        try:
            if path not in self._files:
                self._files[path] = self._open(path)
            self._curves.origin = path
            return only_opens or self._files[path].read()
        except Exception as error:  # whatever is wrong with one file, the others and the log are still read
            self._given_up[path] = f"could not be read ({str(error)[:100] or type(error).__name__})"
            return False

    def _open(self, path: str) -> GrowingFile:
        kind = self._finder.files[path]
        if kind == TABLE:
            from gputui.metrics.files.table import SharedColumns, Table

            self._columns = self._columns or SharedColumns(self._curves)
            was_named = path in self._finder.given
            is_alone = partial(self._finder.is_only_writer, path)
            earlier = self._finder.earlier.get(path)
            return Table(path, self._curves, was_named, is_alone, earlier, self._columns)
        sys.path += [folder for folder in self._libraries if folder not in sys.path]
        if kind == WANDB:
            from gputui.metrics.files.wandb import RunFile

            _, rank = self._finder.writer_of(path)
            return RunFile(path, self._curves, self._run_counts, len(self._files), rank)
        from gputui.metrics.files.events import EventNames

        self._event_names = self._event_names or EventNames(self._curves)
        return self._event_names.open(path, *self._finder.writer_of(path))

    def unread_sources(self) -> set[int]:
        """Return those of which later values may lie in a file, unread."""
        stuck = [path for path, file in self._files.items() if file.is_stuck]
        paths = self._finder.files if self.is_behind else (*stuck, *self._given_up)
        return {_SOURCES[self._finder.files[path]] for path in paths}

    def config(self) -> dict[str, str]:
        """W&B's counts before TensorBoard's, which spells lists and None as Python does."""
        by_kind = [
            agreed(file.config for path, file in self._files.items() if self._finder.files[path] == kind)
            for kind in (EVENTS, WANDB)
        ]
        return by_kind[0] | by_kind[1]

    def troubles(self) -> list[str]:
        of_files = {path: file.trouble for path, file in self._files.items() if file.trouble} | self._given_up
        return [*self._finder.troubles, *(f"{os.path.basename(path)} {of_files[path]}" for path in of_files)]
