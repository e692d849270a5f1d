"""An attempt's points, in a file beside its log. Its keeper writes them, and anyone may read.

The file is a row of chunks, each of one metric: a header, the name, and then the steps, the values and the
times, as little-endian doubles. The header gives a step from which the chunk replaces earlier points, or NaN
if it replaces only those at its own steps.
"""

from __future__ import annotations

import os
import struct
from io import BufferedReader, BytesIO
from math import inf, isnan, nan

from gputui.metrics.series import Series
from gputui.system.home import open_private, write_private

MOST_POINTS = 500_000  # of an attempt; beyond them its longest series are thinned
_FEW_CHUNKS = 2000
_HEADER = struct.Struct("<HId")  # bytes of the name, points, the step from which they replace
_POINT_BYTES = 24


def _chunk(name: str, series: Series, replaces_from: float = inf) -> bytes:
    encoded = name.encode(errors="surrogatepass")
    header = _HEADER.pack(len(encoded), len(series), replaces_from)
    return b"".join((header, encoded, series.steps, series.values, series.times))


class PointReader:
    """Each `read` takes in only what the file has gained."""

    def __init__(self, path: str, only: str | None = None) -> None:
        self._path = path
        self._only = None if only is None else only.encode(errors="surrogatepass")
        self._series: dict[str, Series] = {}
        self._offset = 0
        self._identity: tuple[int, bytes] | None = None

    def read(self) -> dict[str, Series]:
        """Return nothing if there is no file. A chunk that is cut short or damaged ends it."""
        try:
            with open(self._path, "rb", buffering=0) as raw:
                status = os.fstat(raw.fileno())
                # A sweep has thousands of small files, and each seek would be a system call.
                file = BytesIO(raw.read(status.st_size)) if status.st_size < 1 << 16 else BufferedReader(raw)
                identity = status.st_ino, file.read(_HEADER.size)  # an inode's number may be given out again
                if identity != self._identity or status.st_size < self._offset:
                    self._series, self._offset, self._identity = {}, 0, identity
                file.seek(self._offset)
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    length, points, replaces_from = _HEADER.unpack(header)
                    end = self._offset + _HEADER.size + length + points * _POINT_BYTES
                    if not length or end > status.st_size:
                        break
                    name = file.read(length)
                    if self._only in (None, name):
                        self._take(name, file.read(points * _POINT_BYTES), replaces_from)
                    self._offset = file.seek(end)
        except (OSError, ValueError):
            pass
        return self._series

    def _take(self, encoded: bytes, data: bytes, replaces_from: float) -> None:
        name, third = encoded.decode(errors="surrogatepass"), len(data) // 3
        more = Series(data[:third], data[third : 2 * third], data[2 * third :])
        if (earlier := self._series.get(name)) and isnan(replaces_from) and more:
            earlier.take_repeated(more)
        elif earlier:
            earlier.drop_from(replaces_from)
            earlier.extend(more)
        else:
            self._series[name] = more
        if not self._series[name]:
            del self._series[name]


class PointWriter:
    """It holds only the points that are read back, or not yet written, as while the disk is full."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._pending: list[tuple[str, Series, float]] = []  # each as `_chunk` takes it
        self._open: dict[str, tuple[Series, bool]] = {}  # a name's last one, and whether it repeats steps
        self._size = self._chunks = self._points = self._tidy_chunks = 0
        self._readers: dict[str, PointReader] = {}
        self.trouble: str | None = None

    def add(self, name: str, step: float, value: float, at: float, repeats: bool = False) -> None:
        """A point that `repeats` supersedes any other at its step."""
        series, is_repeating = self._open.get(name) or (None, False)
        if (
            series is None
            or step < series.steps[-1]
            or (repeats and not is_repeating and step != series.steps[-1])
        ):
            self._open[name] = (series := Series()), repeats
            self._pending.append((name, series, nan if repeats else inf))
        elif repeats:
            series.drop_from(step)
        series.steps.append(step)
        series.values.append(value)
        series.times.append(at)

    def drop_from(self, name: str, step: float) -> None:
        self._open.pop(name, None)
        self._pending.append((name, Series(), step))

    def copy(self, name: str, other: str, all_at: float | None = None) -> None:
        self.flush()
        if series := PointReader(self._path, name).read().get(name):
            steps = series.steps if all_at is None else [all_at] * len(series)
            self._pending.append((other, Series(steps, series.values, series.times), -inf))

    def written(self, name: str) -> Series | None:
        """Read a series back, as far as it has been flushed."""
        return self._readers.setdefault(name, PointReader(self._path, name)).read().get(name)

    def flush(self, last: bool = False) -> None:
        try:
            if self._pending:
                self._append()
            loose_chunks = self._chunks - self._tidy_chunks
            allowed = 32 if last else max(_FEW_CHUNKS, self._points // 8)
            if loose_chunks > allowed or self._points > MOST_POINTS:
                self._rewrite()
            self.trouble = None
        except OSError as error:
            if self._pending:
                self.trouble = f"its curves could not be saved: {error.strerror}"
                room = max(4, MOST_POINTS // 2 // len(self._pending))
                self._pending = [(name, series.thinned(room), step) for name, series, step in self._pending]
                self._open = {}

    def _append(self) -> None:
        data = b"".join(_chunk(*pending) for pending in self._pending)
        # At its own offset, so that what a full disk cut short is written over.
        with open(open_private(self._path, os.O_WRONLY), "wb") as file:
            if file.seek(0, os.SEEK_END) != self._size:  # truncating a new file makes ext4 write it at once
                file.truncate(self._size)
                file.seek(self._size)
            file.write(data)
        self._size += len(data)
        self._chunks += len(self._pending)
        self._points += sum(len(series) for _, series, _ in self._pending)
        self._pending, self._open = [], {}

    def _rewrite(self) -> None:
        """Write the file anew, with one chunk for each metric."""
        by_name = PointReader(self._path).read()
        if not by_name:
            return
        if sum(map(len, by_name.values())) > MOST_POINTS:
            by_name = _within(by_name, MOST_POINTS // 8)
        data = b"".join(_chunk(name, series) for name, series in by_name.items())
        write_private(self._path, data)
        self._size, self._points = len(data), sum(map(len, by_name.values()))
        self._chunks = self._tidy_chunks = len(by_name)


def _within(by_name: dict[str, Series], room: int) -> dict[str, Series]:
    """Short series stay whole, and the long ones share the rest of the room."""
    kept = dict(by_name)
    for done, name in enumerate(sorted(by_name, key=lambda name: len(by_name[name]))):
        kept[name] = by_name[name].thinned(room // (len(by_name) - done))
        room -= len(kept[name])
    return kept
