"""Deleting the files of jobs that are being removed."""

from __future__ import annotations

import os
import shutil
from itertools import count

from gputui.metrics.paths import points_path
from gputui.model.errors import QueueError
from gputui.store.database import IN_LIST, Database, from_json, from_text, id_list
from gputui.system.home import job_folder, log_path, mirror_path, remove_file
from gputui.system.payloads import remove_payload


def remove_files(database: Database, ids: list[int]) -> None:
    """Their logs, folders and function calls."""
    for job_id, attempt, root in _attempts_with_files(database, ids):
        _save_outputs(job_id, job_folder(root, job_id), database.home.code)
        shutil.rmtree(job_folder(root, job_id), ignore_errors=True)
        log = log_path(root, job_id, attempt)
        for path in (log, log_path(root, job_id, attempt, stderr=True), points_path(log)):
            try:
                remove_file(path)
            except OSError as error:
                raise QueueError(f"cannot remove {error.filename}: {error.strerror}") from None
    sql = f"SELECT env FROM jobs WHERE id {IN_LIST} AND env IS NOT NULL"
    for variables in database.column(sql, id_list(ids)):
        remove_payload(from_json(variables))


def _attempts_with_files(database: Database, ids: list[int]) -> list[tuple[int, int, str]]:
    """Each with its job and its root. A restored backup does not know of them all."""
    home, listed = database.home.folder, id_list(ids)
    stored = database.rows(
        f"SELECT id, attempt, root FROM jobs WHERE id {IN_LIST} "
        "AND (started_at IS NOT NULL OR root IS NOT NULL) "
        f"UNION ALL SELECT job, attempt, root FROM attempts WHERE job {IN_LIST}",
        *[listed] * 2,
    )
    found = {(job_id, attempt, from_text(root) or home) for job_id, attempt, root in stored}
    for job_id, last in database.rows(f"SELECT id, attempt FROM jobs WHERE id {IN_LIST}", listed):
        for attempt in count(1):
            if (job_id, attempt, home) in found or os.access(log_path(home, job_id, attempt), os.F_OK):
                found.add((job_id, attempt, home))
            elif attempt >= last:
                break
    return sorted(found)


def _save_outputs(job_id: int, folder: str, vault: str) -> None:
    """Those that are still in its snapshot, as after a crash."""
    if os.path.isdir(mirror_path(folder)):
        from gputui.code.outputs import return_outputs

        try:
            return_outputs(job_id, folder, vault)
        except OSError as error:
            where = f"job {job_id} has outputs in {mirror_path(folder)}"
            raise QueueError(
                f"{where} that cannot be moved to its folder ({error.strerror}); move or delete them"
            ) from None
