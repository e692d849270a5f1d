"""Cancel, requeue, hold, release, priority, edit and remove.

Each answers with the ids that it was `done` to, and those that it `refused`, as [id, state] pairs.
"""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from typing import Any

from gputui.core.errors import InputError, QueueError
from gputui.core.jobs import Job
from gputui.core.states import HELD, LOST, QUEUED, RUNNING, WAITING
from gputui.core.units import LARGEST
from gputui.scheduler import submitting
from gputui.scheduler.worker import Worker
from gputui.store import changes
from gputui.store.database import IN_LIST, from_json, from_text, id_list
from gputui.store.selection import Selection, select
from gputui.system.home import job_folder, log_path, remove_file
from gputui.system.payloads import remove_payload

Answer = dict[str, Any]


class Steering:
    def __init__(self, worker: Worker, token: str, selection: Selection) -> None:
        self._worker, self._machine, self._token = worker, worker.machine, token
        try:
            worker.writer.flush()  # a job may have ended in this very turn
        except QueueError:
            pass  # a full disk must not keep a job from being cancelled
        self._ids = select(worker.database, selection)
        self._now = time.time()

    def _active(self, wanted: Callable[[Job], bool] = bool) -> list[Job]:
        jobs = self._machine.jobs
        return [jobs[job_id] for job_id in self._ids if job_id in jobs and wanted(jobs[job_id])]

    def _answer(self, done: list[int], **more: object) -> Answer:
        sql = f"SELECT id, state FROM jobs WHERE id {IN_LIST}"
        refused = self._worker.database.rows(sql, id_list(set(self._ids) - set(done)))
        answer = {"done": done, "refused": refused, **more}
        self._worker.writer.keep_receipt(self._token, answer)
        return answer

    def _take_back(self, job: Job) -> bool:
        """True if it is with us: it may have been waiting in a cluster's queue."""
        if job.placed and job.state == QUEUED and self._worker.backend(job.spec.remote).recall(job):
            self._worker.returned(job)
        return not job.placed and job.id in self._machine.jobs

    def cancel(self, force: bool = False, only_waiting: bool = False) -> Answer:
        jobs = [job for job in self._active() if self._take_back(job) or not only_waiting]
        # Dependents first, so that each is cancelled as asked rather than skipped.
        for job in sorted(jobs, key=lambda job: (not job.gates, -job.id)):
            if job.id in self._machine.jobs:
                self._machine.cancel(job, self._now, force)
        self._worker.record()
        return self._answer([job.id for job in jobs])

    def hold(self) -> Answer:
        return self._set_held([job for job in self._active(_in(QUEUED)) if self._take_back(job)], True)

    def release(self) -> Answer:
        return self._set_held(self._active(_in(HELD)), False)

    def _set_held(self, jobs: list[Job], held: bool) -> Answer:
        for job in jobs:
            if job.id in self._machine.jobs:
                self._machine.set_held(job, held, self._now)
        self._worker.record()
        return self._answer([job.id for job in jobs])

    def priority(self, value: int, relative: bool = False) -> Answer:
        jobs = self._active(_in(RUNNING, *WAITING))
        return self._set_priorities({job: value + job.priority * relative for job in jobs})

    def front(self) -> Answer:
        jobs = self._active(_in(*WAITING))
        top = self._worker.database.value(
            "SELECT priority FROM jobs WHERE ended_at IS NULL AND state = 'queued' "
            f"AND id NOT {IN_LIST} ORDER BY priority DESC LIMIT 1",
            id_list(self._ids),
        )
        return self._set_priorities(
            {job: job.priority if top is None else max(job.priority, top + 1) for job in jobs}
        )

    def _set_priorities(self, priorities: dict[Job, int]) -> Answer:
        for job, priority in priorities.items():
            self._machine.set_priority(job, max(-LARGEST, min(LARGEST, priority)))
            if job.placed:
                self._worker.backend(job.spec.remote).reprioritised(job)
        self._worker.record()
        return self._answer(
            [job.id for job in priorities], priorities=sorted({j.priority for j in priorities})[:2]
        )

    def requeue(self, running: bool = False) -> Answer:
        """With `running`, jobs that run are stopped first."""
        worker = self._worker
        restarted = self._active(lambda job: job.state == LOST or (running and job.state == RUNNING))
        ended = [job_id for job_id in self._ids if job_id not in self._machine.jobs]
        with worker.writer.transaction():
            revived = changes.revive(worker.database, ended, self._machine.next_turn)
            for job in restarted:
                worker.writer.set(job.id, intent=QUEUED)
            answer = self._answer(
                sorted([*ended, *(job.id for job in restarted)]), revived=sorted(set(revived) - set(ended))
            )
        worker.load(revived)
        for job_id in revived:
            if job_id in self._machine.jobs:
                self._machine.jobs[job_id].family.failures = 0
        for job in restarted:
            self._machine.restart(job)
        worker.record()
        jobs = self._machine.jobs
        answer["revived"] = [job_id for job_id in answer["revived"] if job_id in jobs]
        answer["skipped_again"] = [job_id for job_id in revived if job_id not in jobs]
        answer["over_the_limit"] = changes.skipped_by_limit(worker.database, ended)
        return answer

    def edit(self, options: dict[str, Any]) -> Answer:
        if not options:
            raise InputError("name an option to change, such as --gpu-memory 8G")
        jobs = [job for job in self._active(_in(*WAITING)) if self._take_back(job)]
        notices: list[str] = []
        with self._worker.writer.transaction():
            submitting.edit(self._worker, jobs, options, notices)
            answer = self._answer([job.id for job in jobs], notices=list(dict.fromkeys(notices)))
        self._worker.load(answer["done"])
        return answer

    def remove(self) -> Answer:
        worker = self._worker
        ids = [job_id for job_id in self._ids if job_id not in self._machine.jobs]
        # Files first: on a full disk, that is what makes room for the rest.
        for job_id, attempt, stored_root in worker.database.rows(
            f"SELECT id, attempt, root FROM jobs WHERE id {IN_LIST} "
            "AND (started_at IS NOT NULL OR root IS NOT NULL) "
            f"UNION ALL SELECT job, attempt, root FROM attempts WHERE job {IN_LIST}",
            *[id_list(ids)] * 2,
        ):
            root = from_text(stored_root) or worker.home.folder
            shutil.rmtree(job_folder(root, job_id), ignore_errors=True)
            for stderr in (False, True):
                try:
                    remove_file(log_path(root, job_id, attempt, stderr))
                except OSError as error:
                    raise QueueError(f"cannot remove {error.filename}: {error.strerror}") from None
        sql = f"SELECT env FROM jobs WHERE id {IN_LIST} AND env IS NOT NULL"
        for variables in worker.database.column(sql, id_list(ids)):
            remove_payload(from_json(variables))
        with worker.writer.transaction():
            changes.remove(worker.database, ids)
            worker.jobs_version += 1
            return self._answer(ids)


def _in(*states: str) -> Callable[[Job], bool]:
    return lambda job: job.state in states


ACTIONS = ("cancel", "hold", "release", "priority", "front", "requeue", "edit", "remove")
