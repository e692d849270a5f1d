"""Reading jobs' points: from the files that keepers write, else from the curves of an older format."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import nan

from gputui.metrics.history import Attempts, Pieces, joined, whole
from gputui.metrics.pointfile import PointReader
from gputui.metrics.series import Series
from gputui.model.report import MetricNotes
from gputui.model.states import SUCCEEDED
from gputui.store.database import IN_LIST, Database, from_json, from_text, id_list
from gputui.store.records import SHOWN_ATTEMPT
from gputui.system.home import log_path, origins_path, points_path

_MOST_KEPT_POINTS, _MOST_KEPT_FILES = 1_000_000, 400

NewestNotes = Mapping[int, MetricNotes | None]  # by job


class Histories:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._readers: dict[tuple[str, str | None], tuple[PointReader, int]] = {}  # the last used is last
        self._kept_points = 0

    def attempts(self, job_id: int, every: bool = False) -> Attempts:
        """Read those up to the one whose metrics are shown, unless `every` one is wanted."""
        for _, last, shown, root in self._rows([job_id]):
            return self._attempts(job_id, last if every else shown, last, root, None)
        return {}

    def curves(self, job_id: int) -> dict[str, Pieces]:
        return self._joined(job_id, self.attempts(job_id))

    def _joined(
        self, job_id: int, attempts: Attempts, newest: MetricNotes | None = None
    ) -> dict[str, Pieces]:
        columns = "SELECT attempt, state, doubts FROM"
        rows = self._database.rows(
            f"{columns} attempts WHERE job = ?1 UNION {columns} jobs WHERE id = ?1 ORDER BY 1", job_id
        )
        succeeded = [attempt for attempt, state, _ in rows if state == SUCCEEDED]
        notes = {attempt: from_json(notes) for attempt, _, notes in rows if notes}
        return joined(attempts, succeeded, notes | ({max(attempts): newest} if newest else {}))

    def series(self, ids: list[int], metric: str) -> Iterator[tuple[int, Series]]:
        """Yield the series of the jobs that have any. One is not to be changed, and it may grow."""
        for job_id, _, pieces in self._pieces(ids, metric, {}):
            yield job_id, whole(pieces)

    def fresh_series(self, notes: NewestNotes, metric: str) -> Iterator[tuple[int, Series]]:
        """Yield those to which their job's latest attempt has added. The stored notes may lag."""
        for job_id, last, pieces in self._pieces(list(notes), metric, notes):
            if last in dict(pieces):
                yield job_id, whole(pieces)

    def _pieces(self, ids: list[int], metric: str, notes: NewestNotes) -> Iterator[tuple[int, int, Pieces]]:
        is_kept = len(ids) <= _MOST_KEPT_FILES  # or each would only push another out
        for job_id, last, shown, root in self._rows(ids):
            # Whether an attempt has resumed or started over may show only in its other metrics.
            attempts = self._attempts(job_id, shown, last, root, metric if shown == 1 else None, is_kept)
            if shown > 1:
                pieces = self._joined(job_id, attempts, notes.get(job_id)).get(metric, [])
            else:
                pieces = [(1, found)] if (found := attempts[1].get(metric)) else []
            if pieces:
                yield job_id, last, pieces

    def origins(self, job_id: int) -> dict[str, str]:
        """Return the line or the file that each metric of the shown attempt came from."""
        for _, _, shown, root in self._rows([job_id]):
            try:
                with open(
                    origins_path(log_path(from_text(root) or self._database.home.folder, job_id, shown))
                ) as file:
                    return dict(from_json(file.read()))
            except (OSError, ValueError):
                pass
        return {}

    def _rows(self, ids: list[int]) -> list[tuple[int, int, int, str | None]]:
        sql = f"SELECT id, attempt, {SHOWN_ATTEMPT}, root FROM jobs j WHERE id {IN_LIST} ORDER BY id"
        return self._database.rows(sql, id_list(ids))

    def _attempts(
        self, job_id: int, until: int, last: int, root: str | None, only: str | None, is_kept: bool = True
    ) -> Attempts:
        roots = {last: root}
        if last > 1:
            roots = (
                dict(self._database.rows("SELECT attempt, root FROM attempts WHERE job = ?", job_id)) | roots
            )
        attempts = {}
        for attempt in range(1, until + 1):
            folder = from_text(roots.get(attempt)) or self._database.home.folder
            path = points_path(log_path(folder, job_id, attempt))
            found = self._read(path, only) if is_kept else PointReader(path, only).read()
            attempts[attempt] = found or self._stored_curves(job_id, attempt)
        return attempts

    def _read(self, path: str, only: str | None) -> dict[str, Series]:
        reader, points = self._readers.pop((path, only), (PointReader(path, only), 0))
        found = reader.read()
        self._readers[path, only] = reader, (now := sum(map(len, found.values())))
        self._kept_points += now - points
        while self._kept_points > _MOST_KEPT_POINTS or len(self._readers) > _MOST_KEPT_FILES:
            self._kept_points -= self._readers.pop(next(iter(self._readers)))[1]
        return found

    def _stored_curves(self, job_id: int, attempt: int) -> dict[str, Series]:
        sql = "SELECT points FROM attempt_curves WHERE job = ? AND attempt = ?"
        curves = from_json(self._database.value(sql, job_id, attempt)) or {}
        return {
            name: Series((x for x, _ in points), (y for _, y in points), [nan] * len(points))
            for name, points in curves.items()
            if points
        }
