"""The state machine. Events are its methods, and what must be done gathers in `take()`.

It holds only jobs that have not ended, and no event's cost grows with their number, bar the few that
concern a whole sweep.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping

from gputui.core.gates import Gates
from gputui.core.instructions import (
    Draw,
    Finish,
    Instruction,
    Launch,
    Recall,
    Remember,
    Requeue,
    Stop,
    Suspend,
    Update,
)
from gputui.core.jobs import ActiveJob, Family, Gate, Outcome
from gputui.core.learning import auto_need, more_room
from gputui.core.lifecycle import Event, Phase
from gputui.core.planner import Planner
from gputui.core.pool import Observation, Pool
from gputui.core.preemption import preemptions
from gputui.core.pruning import TrialCurve, first_rung
from gputui.core.ready import ReadyJobs
from gputui.core.sizing import Sizing
from gputui.model.causes import (
    DROPPED,
    AfterDropped,
    ByUser,
    DependencyFailed,
    ForRequeue,
    NotFinite,
    Preempted,
    Pruned,
    StopCause,
    TooManyFailures,
)
from gputui.model.states import CANCELLED, FAILED, FAILURES, LOST, SKIPPED, SUCCEEDED, TIMEOUT


class QueueState:
    def __init__(self, totals: Mapping[str, int], most_on_slurm: int = 0) -> None:
        self.jobs: dict[int, ActiveJob] = {}
        self.families: dict[str, Family] = {}
        self.gates = Gates()
        self.pool = Pool(totals)
        self.ready = ReadyJobs()
        self.planner = Planner(self.ready, self.pool)
        self.on_slurm: dict[int, ActiveJob] = {}  # handed to the cluster
        self.vacated: dict[int, ActiveJob] = {}
        self.awaited_by_callers: dict[int, ActiveJob] = {}
        self.most_on_slurm = most_on_slurm
        self.paused = False
        self._last_turn = 0
        self._instructions: list[Instruction] = []
        self.sizing = Sizing(self.ready, self.pool, lambda item: self._instructions.append(item))

    def take(self) -> list[Instruction]:
        instructions, self._instructions = self._instructions, []
        return instructions

    def next_turn(self) -> int:
        self._last_turn += 1
        return self._last_turn

    def has_ended(self, job_id: int) -> bool:
        """Tell whether it has ended, as far as anyone who waits for it is concerned."""
        job = self.jobs.get(job_id)
        return job is None or (job.phase is Phase.ORPHANED and not job.stop_cause)

    # Jobs arrive

    def add(self, jobs: Iterable[ActiveJob], now: float) -> None:
        """Take jobs that are new, edited, or found in the store. One that is placed is adopted."""
        jobs = list(jobs)
        for job in jobs:
            self._enter(job)
        for job in jobs:
            for waiter in self.gates.await_again(job):
                self.ready.discard(waiter)
        for job in jobs:
            if job.id in self.jobs and not job.placed:
                self._wait(job, now)

    def requeue(self, jobs: list[ActiveJob], now: float, in_place: bool = False) -> None:
        """Queue ended jobs again. Unless `in_place`, they count failures afresh."""
        for job in jobs:
            job.undergo(Event.REQUEUE)
            if job.started_at is not None:
                job.attempt += 1
            job.started_at = None
            if not in_place:
                job.turn, job.retried = self.next_turn(), 0
            self._instructions.append(Requeue(job))
            if job.family.failures and not in_place:
                job.family.failures = 0
                self._instructions.append(Remember(job.family))
        self.add(jobs, now)

    def _enter(self, job: ActiveJob) -> None:
        self.jobs[job.id] = job
        self.families[job.family.key] = job.family
        if job.spec.caller:
            self.awaited_by_callers[job.id] = job
        self._last_turn = max(self._last_turn, job.turn)
        job.family.active += 1
        if job.phase is Phase.HELD:
            job.family.held += 1
        self.sizing.add(job)
        self.gates.add_waiter(job)
        if job.placed:
            self._book(job)

    def forget(self, job: ActiveJob) -> None:
        """Drop a job that holds no resources: it is ending, or is about to be added again as edited."""
        self.ready.discard(job)
        del self.jobs[job.id]
        self.awaited_by_callers.pop(job.id, None)
        job.family.active -= 1
        if job.phase is Phase.HELD:
            job.family.held -= 1
        self.sizing.forget(job)
        if not job.family.active:
            del self.families[job.family.key]
        self.gates.remove_waiter(job)

    # The user steers

    def cancel(self, job: ActiveJob, now: float, force: bool = False) -> None:
        if job.phase is Phase.DRAWING:
            job.stop_cause = ByUser()
            self.returned(job, now)
        elif job.placed:
            self._stop(job, ByUser(), force)
        else:
            self._end(job, Outcome(CANCELLED, now, cause=ByUser()))

    def withdraw(self, job: ActiveJob, now: float) -> None:
        """Cancel a waiting job whose submitter has gone."""
        self._end(job, Outcome(CANCELLED, now, reason="withdrawn, since nobody waits for it", cause=ByUser()))

    def restart(self, job: ActiveJob) -> None:
        """Stop a running job, to queue it again."""
        job.spared |= isinstance(job.stop_cause, Pruned)
        self._stop(job, ForRequeue(), force=False)

    def preempt(self, victims: list[ActiveJob], for_job: ActiveJob) -> None:
        for victim in victims:
            self._stop(victim, Preempted(for_job.id), force=False)

    def set_frozen(self, job: ActiveJob, frozen: bool, now: float) -> None:
        job.frozen_seconds, job.frozen_at = job.seconds_frozen(now), now if frozen else None
        job.eta_at = job.quiet_since = None
        self._instructions += [Update(job), Suspend(job)]

    def set_held(self, job: ActiveJob, held: bool, now: float) -> None:
        job.undergo(Event.HOLD if held else Event.RELEASE)
        job.family.held += 1 if held else -1
        self.ready.discard(job)
        self._instructions.append(Update(job))
        self._wait(job, now)

    def set_priority(self, job: ActiveJob, priority: int) -> None:
        was_ready = job in self.ready
        self.ready.discard(job)
        job.priority = priority
        if was_ready:
            self.ready.add(job)
        self._instructions.append(Update(job))

    def set_paused(self, paused: bool) -> None:
        self.paused = paused
        if paused:
            self._recall(self.on_slurm.values())

    def set_limits(self, totals: Mapping[str, int], most_on_slurm: int) -> None:
        """Take the settings' limits. Running jobs keep what they have booked, even beyond them."""
        self.pool.set_totals(totals)
        self.most_on_slurm = most_on_slurm

    def _stop(self, job: ActiveJob, cause: StopCause, force: bool) -> None:
        job.stop_cause, job.forced = cause, job.forced or force
        job.frozen_at = None  # the signal wakes it
        self._instructions += [Update(job), Stop(job)]

    def _recall(self, jobs: Iterable[ActiveJob], over_the_limit: bool = False) -> None:
        self._instructions += [Recall(job, over_the_limit) for job in jobs if job.phase is Phase.HANDED_OVER]

    # The world reports

    def observe(self, observations: Iterable[Observation], trouble: str | None = None) -> None:
        known = self._usable()
        self.pool.observe(observations, trouble)
        if known != self._usable():
            self.sizing.resize_all()

    def _usable(self) -> list[str]:
        return [gpu.id for gpu in self.pool.gpus.values() if not gpu.seen.fault]

    def started(self, job: ActiveJob, at: float) -> None:
        """The cluster has started a job that was handed to it."""
        job.undergo(Event.START)
        job.started_at = at
        self._instructions.append(Update(job))

    def vacate(self, job: ActiveJob) -> None:
        """Its processes are gone, and it ends once its output has been read. Its GPUs are free meanwhile."""
        if job.id in self.pool.jobs:
            self.pool.release(job)
            self.vacated[job.id] = job

    def not_drawn(self, job: ActiveJob, now: float, reason: str) -> None:
        """Skip a job for which there are no parameters to be had."""
        self.returned(job, now)
        if job.id in self.jobs:
            self._end(job, Outcome(SKIPPED, now, reason=reason))

    def drawn(self, job: ActiveJob, now: float) -> None:
        """The search has given it its parameters."""
        job.undrawn = False
        if self.paused or any(gate.pending or gate.is_shut for gate in job.gates):
            self.returned(job, now)
        elif job.family.has_failed:
            self.returned(job, now, over_the_limit=True)
        else:
            job.undergo(Event.HAND_OVER if job.spec.on_slurm else Event.LAUNCH)
            job.started_at = None if job.spec.on_slurm else now
            self._instructions.append(Launch(job))

    def drop(self, job: ActiveJob, cause: Pruned | NotFinite) -> None:
        """Stop a trial that is not worth finishing, unless it is being stopped already."""
        if job.phase is Phase.RUNNING and not job.stop_cause:
            self._stop(job, cause, force=False)

    def observed(
        self, job: ActiveJob, curve: TrialCurve, progress: float | None, has_ended: bool = False
    ) -> None:
        """A trial's curve has grown. Its family has a pruner."""
        family = job.family
        assert family.pruner
        open_to_pruning = [
            other.id
            for other in (*self.pool.jobs.values(), *self.on_slurm.values())
            if other.family is family and not other.spared and not (has_ended and other is job)
        ]
        for job_id, verdict in family.pruner.observe(
            job.id, curve, progress, open_to_pruning, self.jobs
        ).items():
            self.drop(self.jobs[job_id], verdict)

    def find_rungs(self, family: Family, curve: TrialCurve, progress: float | None) -> bool:
        """Return False while the steps at which its trials are judged are still unknown."""
        stopping = family.stopping
        assert stopping
        first = stopping["first"] or first_rung(curve, progress)
        has_no_measure = "length" not in stopping and "gap" not in stopping and not stopping["counts_reports"]
        if first and (stopping["first"] is None or (has_no_measure and (curve.length or curve.gap))):
            stopping["first"], family.pruner = first, None
            if curve.length:
                stopping["length"] = curve.length
            if curve.gap:
                stopping["gap"] = curve.gap
            self._instructions.append(Remember(family))
        return stopping["first"] is not None

    def returned(self, job: ActiveJob, now: float, over_the_limit: bool = False) -> None:
        """A placed job is known not to have started, and never will from that launch."""
        cause = job.stop_cause
        job.undergo(Event.RETURN)
        self._release(job)
        self._instructions.append(Update(job))
        if isinstance(cause, ByUser):
            self._end(job, Outcome(CANCELLED, now, cause=cause))
        elif over_the_limit:
            self._end(job, _over_the_limit(job.family, now))
        else:
            self._wait(job, now)

    def orphaned(self, job: ActiveJob) -> None:
        """It keeps its resources until `ended`."""
        job.undergo(Event.ORPHAN)
        self._instructions.append(Update(job))

    def ended(self, job: ActiveJob, outcome: Outcome) -> None:
        self.sizing.ended(job, outcome)
        if job.family.pruner:
            job.family.pruner.note_end(job.id, outcome.state == SUCCEEDED, isinstance(outcome.cause, Pruned))
        again = self._prepare_another_attempt(job, outcome)
        self._release(job)
        if again:
            job.undergo(Event.RETRY)
            job.attempt += 1
            self._instructions += [Finish(job, outcome, again=True), Requeue(job)]
            self._wait(job, outcome.ended_at)
            return
        self._end(job, outcome)
        if outcome.state in FAILURES:
            self._count_failure(job.family, outcome.ended_at)

    def _prepare_another_attempt(self, job: ActiveJob, outcome: Outcome) -> bool:
        """Return False if it gets none."""
        if isinstance(job.stop_cause, ForRequeue):
            job.turn, job.retried = self.next_turn(), 0
            return True
        if isinstance(job.stop_cause, Preempted):
            if outcome.cause == job.stop_cause or outcome.state == LOST:  # or it had ended by itself
                return True
        elif job.stop_cause:
            return False
        was_squeezed = job.spec.auto and job.need.slots != 1
        if outcome.state == FAILED and outcome.out_of_memory and was_squeezed:
            job.room = more_room(job, outcome, self.pool)
            return True
        if outcome.state in (FAILED, TIMEOUT) and job.retried < job.spec.retries:
            job.retried += 1
            return True
        return False

    def dispatch(self, now: float) -> None:
        """Start whatever can start."""
        if self.paused or not self.ready.groups:
            return
        self._make_way(now)  # first, or a lesser job could start in the room that is nearly enough
        for job, devices in self.planner.starts(now):
            job.devices, job.started_at = devices, now
            self._launch(job, Event.LAUNCH)
        self._make_way(now)
        while len(self.on_slurm) < self.most_on_slurm and (following := self.next_for_slurm()):
            self._launch(following, Event.HAND_OVER)

    def _make_way(self, now: float) -> None:
        if self.pool.preemptible:
            for job, victims in preemptions(self.ready, self.pool, now):
                self.preempt(victims, job)

    def next_for_slurm(self) -> ActiveJob | None:
        groups = self.ready.groups.values()
        firsts = [group.first for group in groups if group.on_slurm and not group.first[2].family.full]
        return min(firsts)[2] if firsts else None

    # Bookkeeping

    def _launch(self, job: ActiveJob, event: Event) -> None:
        job.undergo(Event.DRAW if job.undrawn else event)
        self.ready.discard(job)
        self._book(job)
        self._instructions.append(Draw(job) if job.undrawn else Launch(job))

    def _book(self, job: ActiveJob) -> None:
        job.family.placed += 1
        if job.spec.on_slurm:
            self.on_slurm[job.id] = job
        else:
            self.pool.book(job)

    def _release(self, job: ActiveJob) -> None:
        if job.spec.on_slurm:
            del self.on_slurm[job.id]
        elif self.vacated.pop(job.id, None) is None:
            self.pool.release(job)
        job.family.placed -= 1
        job.devices, job.started_at, job.eta_at = (), None, None
        job.stop_cause, job.forced = None, False
        job.frozen_at, job.frozen_seconds, job.quiet_since = None, 0, None

    def _wait(self, job: ActiveJob, now: float) -> None:
        """Put a waiting job where its gates say: among the ready ones, outside them, or to its end."""
        if job.family.pruner:
            job.family.pruner.forget(job.id)
        for gate in job.gates:
            if gate.is_shut:
                self._end(job, _skipped(gate, now))
                return
        self._make_ready(job)

    def _make_ready(self, job: ActiveJob) -> None:
        if job.phase is not Phase.WAITING or job in self.ready or any(gate.pending for gate in job.gates):
            return
        if job.spec.auto:
            job.need = auto_need(job, self.pool)
        self.ready.add(job)

    def _end(self, first: ActiveJob, outcome: Outcome) -> None:
        ending = deque([(first, outcome)])  # not recursion: a chain of dependencies may be long
        while ending:
            job, outcome = ending.popleft()
            if job.id not in self.jobs:
                continue
            self.forget(job)
            job.undergo(Event.END)
            job.ending = outcome.state
            self._instructions.append(Finish(job, outcome))
            for gate in self.gates.awaiting(job):
                gate.pending.discard(job.id)
                was_shut = gate.is_shut
                if gate.success and _was_dropped(outcome):
                    gate.dropped.add(job.id)
                elif gate.success and outcome.state != SUCCEEDED:
                    gate.unsuccessful[job.id] = outcome.state
                if gate.is_shut:
                    if not was_shut:
                        skipped = _skipped(gate, outcome.ended_at)
                        ending += [(other, skipped) for other in gate.waiters.values() if not other.placed]
                elif not gate.pending:
                    for waiter in gate.waiters.values():
                        self._make_ready(waiter)

    def _count_failure(self, family: Family, now: float) -> None:
        if family.max_failures is None:
            return
        family.failures += 1
        self._instructions.append(Remember(family))
        if not family.has_failed:
            return
        if family.active > family.placed:
            for job in [job for job in self.jobs.values() if job.family is family and not job.placed]:
                self._end(job, _over_the_limit(family, now))
        waiting = (job for job in self.on_slurm.values() if job.family is family and not job.stop_cause)
        self._recall(waiting, over_the_limit=True)


def _was_dropped(outcome: Outcome) -> bool:
    return outcome.cause is not None and outcome.cause.kind in DROPPED


def _skipped(gate: Gate, now: float) -> Outcome:
    if not gate.unsuccessful:
        return Outcome(SKIPPED, now, cause=AfterDropped(gate.label, min(gate.dropped)))
    member, state = next(iter(gate.unsuccessful.items()))
    return Outcome(SKIPPED, now, cause=DependencyFailed(gate.label, member, state))


def _over_the_limit(family: Family, now: float) -> Outcome:
    return Outcome(SKIPPED, now, cause=TooManyFailures(family.failures))
