"""A handler for each row of `model.actions`."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import partial

from gputui.backends.slurm.files import shared_root
from gputui.core.jobs import ActiveJob
from gputui.core.learning import takes_whole_gpus_by_default
from gputui.core.preemption import victims_on_request
from gputui.display.reasons import Explainer
from gputui.model import actions
from gputui.model.errors import InputError, QueueError
from gputui.model.options import without
from gputui.model.requests import Arguments, Remarks, Selection, Steered, Step
from gputui.model.states import ACTIVE, CANCELLED, HELD, LOST, QUEUED, RUNNING, WAITING, State
from gputui.model.units import LARGEST
from gputui.scheduler import renewing, reranking, submitting
from gputui.scheduler.engine import Engine
from gputui.store import changes, dependents, labels
from gputui.store.codes import drop_unused_codes
from gputui.store.database import Database
from gputui.store.job_files import own_files, remove_files
from gputui.store.listing import read_states
from gputui.store.selection import select
from gputui.system.home import log_path

_SEVERAL_RANKS = (
    "its ranks time each other out if they stand still (after 10 minutes, with NCCL), so it might fail at "
    "the thaw; `gputui freeze --force` does it anyway"
)


class SteeringRequest:
    """This is one request, with the jobs that it names and its answer."""

    def __init__(self, engine: Engine, token: str, selection: Selection, undoable: bool) -> None:
        self.engine, self.queue, self._token, self.undoable = engine, engine.queue, token, undoable
        try:
            engine.writer.flush()  # a job may have ended in this very turn
        except QueueError:
            pass  # a full disk must not keep a job from being cancelled
        self.ids = select(engine.database, selection)
        self.selection, self.now = selection, time.time()

    def jobs(self, *wanted: State) -> list[ActiveJob]:
        """Return those that the state machine has, and that are in one of these states."""
        jobs = self.queue.jobs
        return [jobs[job_id] for job_id in self.ids if job_id in jobs and jobs[job_id].state in wanted]

    def ended(self) -> list[int]:
        return [job_id for job_id in self.ids if job_id not in self.queue.jobs]

    def is_named_by_id(self, job_id: int) -> bool:
        return str(job_id) in self.selection.get("words", ()) or self.selection.get("ids") == [job_id]

    def take_back(self, job: ActiveJob) -> bool:
        """Tell whether it is with us, once it has been recalled from any cluster's queue."""
        self.engine.recorder.take_back(job)
        return not job.placed and job.id in self.queue.jobs

    def answer(
        self, done: list[int], remarks: Remarks | None = None, undo: list[Step] | None = None
    ) -> Steered:
        """Make the answer, and record it together with what the state machine has decided."""
        self.engine.recorder.record()
        refused = read_states(self.engine.database, set(self.ids) - set(done))
        answer: Steered = {"done": done, "refused": refused, "remarks": remarks or {}}
        if undo and done and self.undoable:
            answer["remarks"]["undo"] = undo
        self.engine.writer.keep_receipt(self._token, answer)
        return answer


Handler = Callable[[SteeringRequest, Arguments], Steered]
HANDLERS: dict[str, Handler] = {}


def handles(action: actions.Action) -> Callable[[Handler], Handler]:
    return lambda handler: HANDLERS.setdefault(action.name, handler)


@handles(actions.CANCEL)
def _cancel(steering: SteeringRequest, arguments: Arguments) -> Steered:
    jobs = [
        job
        for job in steering.jobs(*ACTIVE, LOST)
        if steering.take_back(job) or not arguments.get("only_waiting")
    ]
    waiting, queue = [job.id for job in jobs if not job.placed], steering.queue
    has_held = steering.undoable and any(family.held for family in queue.families.values())
    held = [job.id for job in queue.jobs.values() if job.state == HELD] if has_held else []
    # Dependents first, so that each is cancelled as asked rather than skipped.
    for job in sorted(jobs, key=lambda job: (not job.gates, -job.id)):
        if job.id in steering.queue.jobs:
            steering.queue.cancel(job, steering.now, arguments.get("force", False))
    back: Arguments = {"in_place": True, "held": [job_id for job_id in held if job_id not in queue.jobs]}
    undo: Step = actions.REQUEUE.name, {"ids": waiting, "states": [CANCELLED]}, back
    return steering.answer([job.id for job in jobs], undo=[undo] if waiting else None)


@handles(actions.HOLD)
def _hold(steering: SteeringRequest, _: Arguments) -> Steered:
    return _set_held(steering, [job for job in steering.jobs(QUEUED) if steering.take_back(job)], True)


@handles(actions.RELEASE)
def _release(steering: SteeringRequest, _: Arguments) -> Steered:
    return _set_held(steering, steering.jobs(HELD), False)


def _set_held(steering: SteeringRequest, jobs: list[ActiveJob], held: bool) -> Steered:
    for job in jobs:
        if job.id in steering.queue.jobs:
            steering.queue.set_held(job, held, steering.now)
    ids = [job.id for job in jobs]
    return steering.answer(ids, undo=[((actions.RELEASE if held else actions.HOLD).name, {"ids": ids}, {})])


@handles(actions.PRIORITY)
def _priority(steering: SteeringRequest, arguments: Arguments) -> Steered:
    value, relative = arguments["value"], arguments.get("relative")
    return _set_priorities(
        steering, {job: job.priority + value if relative else value for job in steering.jobs(*ACTIVE)}
    )


@handles(actions.FRONT)
def _front(steering: SteeringRequest, _: Arguments) -> Steered:
    top = changes.highest_priority(steering.engine.database, other_than=steering.ids)
    least = -LARGEST if top is None else top + 1
    return _set_priorities(steering, {job: max(job.priority, least) for job in steering.jobs(*WAITING)})


def _set_priorities(steering: SteeringRequest, priorities: dict[ActiveJob, int]) -> Steered:
    before: dict[int, list[int]] = {}
    for job, priority in priorities.items():
        before.setdefault(job.priority, []).append(job.id)
        steering.queue.set_priority(job, max(-LARGEST, min(LARGEST, priority)))
        if job.placed:
            steering.engine.backend_of(job).reprioritised(job)
    return steering.answer(
        [job.id for job in priorities],
        {"priorities": sorted({job.priority for job in priorities})[:2]},
        [(actions.PRIORITY.name, {"ids": ids}, {"value": value}) for value, ids in before.items()],
    )


@handles(actions.RUN_NOW)
def _run_now(steering: SteeringRequest, arguments: Arguments) -> Steered:
    queue = steering.queue
    jobs = steering.jobs(QUEUED)[:1]
    for job in jobs:
        victims = victims_of(steering.engine, job.id)
        if not {victim.id for victim in victims} <= set(arguments["victims"]):
            raise InputError("other jobs have started meanwhile, so nothing was stopped; ask again")
        # Above its victims too, or they would take their places back.
        top = changes.highest_priority(steering.engine.database, other_than=[job.id])
        rivals = [*([] if top is None else [top]), *(victim.priority for victim in victims)]
        queue.set_priority(job, min(LARGEST, max([job.priority, *(priority + 1 for priority in rivals)])))
        queue.preempt(victims, job)
    return steering.answer([job.id for job in jobs])


def victims_of(engine: Engine, job_id: int) -> list[ActiveJob]:
    queue, now = engine.queue, time.time()
    job = queue.jobs.get(job_id)
    if job is None or job.state != QUEUED or job.placed or job.spec.on_slurm:
        raise InputError("only a job that is queued for this machine can be run now")
    could_start = job in queue.ready and not job.family.full and not queue.paused
    victims = victims_on_request(job, queue.pool, now) if could_start else None
    if victims is None:
        raise InputError(
            f"stopping jobs would not let job {job_id} start: {Explainer(queue, now).explain(job)}"
        )
    return victims


@handles(actions.FREEZE)
def _freeze(steering: SteeringRequest, arguments: Arguments) -> Steered:
    jobs = [job for job in steering.jobs(RUNNING) if not job.stop_cause and not job.spec.on_slurm]
    in_step = [
        job.id for job in jobs if not arguments.get("force") and steering.engine.local.has_several_ranks(job)
    ]
    jobs = [job for job in jobs if job.id not in in_step]
    for job in jobs:
        steering.queue.set_frozen(job, True, steering.now)
    remarks: Remarks = {"declined": in_step, "refusal": _SEVERAL_RANKS}
    if jobs:
        remarks["notices"] = [
            "frozen jobs keep their GPUs, and their memory stays taken; `gputui thaw` lets them go on"
        ]
    return steering.answer([job.id for job in jobs], remarks)


@handles(actions.THAW)
def _thaw(steering: SteeringRequest, _: Arguments) -> Steered:
    jobs = [job for job in steering.jobs(RUNNING, LOST) if job.frozen_at is not None]
    for job in jobs:
        steering.queue.set_frozen(job, False, steering.now)
    return steering.answer([job.id for job in jobs])


@handles(actions.REQUEUE)
def _requeue(steering: SteeringRequest, arguments: Arguments) -> Steered:
    engine, queue = steering.engine, steering.queue
    engine.writer.flush()  # ended jobs are read from the database, which must not be behind
    notices = []
    if recovered := set(changes.recovered(engine.database, steering.ids)):
        notices.append(f"job {min(recovered)} was recovered without its options and environment; add it anew")
        steering.ids = [job_id for job_id in steering.ids if job_id not in recovered]
        if not steering.ids:
            raise InputError(notices[0])
    if piped := changes.piped(engine.database, steering.ids):
        notices.append(
            f"job {piped[0]} had its input or output through a pipe, which is gone; run it with `exec` again"
        )
        steering.ids = [job_id for job_id in steering.ids if job_id not in piped]
        if not steering.ids:
            raise InputError(notices[-1])
    ended = steering.ended()
    restarted = steering.jobs(LOST, RUNNING) if arguments.get("running") else steering.jobs(LOST)
    revived = dependents.with_skipped_dependents(engine.database, ended)
    revived = sorted(set(revived) - set(changes.piped(engine.database, revived)))
    over_the_limit = set(changes.skipped_by_limit(engine.database, ended)) - set(revived)
    if not arguments.get("in_place"):
        notices += renewing.for_another_run(engine, revived, restarted, arguments)
    jobs = engine.stored_jobs(revived)
    for job in jobs:  # a database from a backup may not know of all its attempts
        while os.path.exists(
            log_path(engine.home.folder, job.id, job.attempt if job.started_at is None else job.attempt + 1)
        ):
            job.attempt += 1
    queue.requeue(jobs, steering.now, arguments.get("in_place", False))
    for job_id in set(arguments.get("held", ())) & set(revived) & queue.jobs.keys():
        queue.set_held(queue.jobs[job_id], True, steering.now)
    for job in restarted:
        queue.restart(job)
    remarks: Remarks = {
        "notices": notices,
        "revived": sorted(job_id for job_id in set(revived) - set(ended) if job_id in queue.jobs),
        "skipped_again": [job_id for job_id in revived if job_id not in queue.jobs],
        "over_the_limit": sorted(over_the_limit),
    }
    return steering.answer(sorted([*ended, *(job.id for job in restarted)]), remarks)


@handles(actions.EDIT)
def _edit(steering: SteeringRequest, arguments: Arguments) -> Steered:
    edit, ranked = arguments["edit"], list[str]()
    if "metric" in edit["options"] or "pick" in edit["options"]:
        ranked = reranking.rerank(steering.engine, steering.ids, edit["options"])
        edit["options"] = without(edit["options"], ("metric", "pick"))
        if not any(edit.values()):
            return steering.answer(steering.ids, {"notices": ranked})
    jobs = [job for job in steering.jobs(*WAITING) if steering.take_back(job)]
    with steering.engine.writer.transaction():
        renewing.give(steering.engine, [job.id for job in jobs], arguments.get("codes", []))
        notices = submitting.edit(steering.engine, jobs, arguments["edit"])
        answer = steering.answer([job.id for job in jobs], {"notices": [*ranked, *notices]})
    steering.engine.load(answer["done"])
    return answer


@handles(actions.RENEW)
def _renew(steering: SteeringRequest, arguments: Arguments) -> Steered:
    return _edit(
        steering, {**arguments, "edit": {"options": {}, "command": None, "unset": [], "this_code": True}}
    )


@handles(actions.SHARE)
def _share(steering: SteeringRequest, _: Arguments) -> Steered:
    """Their waiting siblings are changed too, or nothing could join them."""
    families = {job.family for job in steering.jobs(*ACTIVE) if takes_whole_gpus_by_default(job)}
    jobs = [
        job
        for job in steering.queue.jobs.values()
        if job.family in families and takes_whole_gpus_by_default(job)
    ]
    with steering.engine.writer.transaction():
        changes.set_auto(steering.engine.database, ids := sorted(job.id for job in jobs))
        answer = steering.answer(ids)
    steering.queue.sizing.make_auto(jobs)
    steering.engine.recorder.record()
    return answer


@handles(actions.TAG)
def _tag(steering: SteeringRequest, arguments: Arguments) -> Steered:
    return _label(steering, partial(labels.change_tags, added=arguments["tags"], removed=[]))


@handles(actions.UNTAG)
def _untag(steering: SteeringRequest, arguments: Arguments) -> Steered:
    return _label(steering, partial(labels.change_tags, added=[], removed=arguments["tags"]))


@handles(actions.NOTE)
def _note(steering: SteeringRequest, arguments: Arguments) -> Steered:
    return _label(steering, partial(labels.set_note, note=arguments["note"]))


def _label(steering: SteeringRequest, change: Callable[[Database, list[int]], None]) -> Steered:
    with steering.engine.writer.transaction():
        change(steering.engine.database, steering.ids)
        steering.engine.recorder.jobs_version += 1
        return steering.answer(steering.ids)


@handles(actions.REMOVE)
def _remove(steering: SteeringRequest, arguments: Arguments) -> Steered:
    engine = steering.engine
    if "among" in arguments:
        steering.ids = sorted(set(steering.ids).intersection(arguments["among"]))
    tagged = {
        job for job in labels.tagged(engine.database, steering.ended()) if not steering.is_named_by_id(job)
    }
    steering.ids = [job for job in steering.ids if job not in tagged]
    ids = steering.ended()
    if "among" not in arguments and (needing := dependents.awaiting_a_winner_among(engine.database, ids)):
        raise InputError(
            f"job {needing} needs the best of these trials; cancel it first, or give --except-best"
        )
    files = own_files(engine.database, ids)
    remarks: Remarks = {"files": list(files.items()), "dry_run": arguments.get("dry_run", False)}
    remarks["tagged"] = sorted(tagged)
    if files and not arguments.get("with_files"):
        ids, remarks["declined"] = [job_id for job_id in ids if job_id not in files], list(files)
    if remarks["dry_run"]:
        return steering.answer(ids, remarks)
    remove_files(engine.database, ids)  # first: on a full disk, that is what makes room for the rest
    with engine.writer.transaction():
        changes.remove(engine.database, ids)
        frees_code = drop_unused_codes(engine.database)
        engine.recorder.jobs_version += 1
        answer = steering.answer(ids, remarks)
    if frees_code:
        shared = engine.settings.current.slurm.shared_dir
        engine.recorder.codes.free_unused([shared_root(engine.home, shared)] if shared else [])
    engine.recorder.forget_removed()
    return answer
