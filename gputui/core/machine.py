"""The state machine. Each public method is an event; what must be done gathers in `take()`.

It holds only jobs that have not ended, and no event's cost grows with their number, bar the few that
concern a whole sweep.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping

from gputui.core.instructions import Finish, Instruction, Launch, Remember, Stop, Update
from gputui.core.jobs import Family, Gate, Job, Need, Outcome
from gputui.core.learning import auto_need, learn, more_room, with_margin
from gputui.core.line import Line
from gputui.core.planner import Planner
from gputui.core.pool import Observation, Pool
from gputui.core.states import (
    CANCELLED,
    FAILED,
    FAILURES,
    HELD,
    LOST,
    QUEUED,
    RUNNING,
    SKIPPED,
    SUCCEEDED,
    TIMEOUT,
    in_past_tense,
)


class Machine:
    def __init__(self, totals: Mapping[str, int], most_remote: int = 0) -> None:
        self.jobs: dict[int, Job] = {}
        self.families: dict[str, Family] = {}
        self.gates: dict[int, Gate] = {}
        self.pool = Pool(totals)
        self.line = Line()
        self.planner = Planner(self.line, self.pool)
        self.remote: dict[int, Job] = {}  # handed to the cluster
        self.most_remote = most_remote
        self.paused = False
        self.last_turn = 0
        self._gates_of: dict[int, list[Gate]] = {}
        self._auto: dict[Family, dict[int, Job]] = {}  # the jobs to resize when a family is measured
        self._held: set[int] = set()
        self._instructions: list[Instruction] = []

    def take(self) -> list[Instruction]:
        instructions, self._instructions = self._instructions, []
        return instructions

    def next_turn(self) -> int:
        self.last_turn += 1
        return self.last_turn

    # Jobs arrive

    def add(self, jobs: Iterable[Job], now: float) -> None:
        """Jobs that are new, queued again, or found in the store; one that is `placed` is adopted."""
        jobs = list(jobs)
        for job in jobs:
            self._admit(job)
        for job in jobs:
            for gate in self._gates_of.get(job.id, ()):
                if job.id not in gate.pending:  # it had ended, and is now to be waited for again
                    gate.pending.add(job.id)
                    gate.unsuccessful.pop(job.id, None)
                    for waiter in gate.waiters.values() if len(gate.pending) == 1 else ():
                        self.line.discard(waiter)
        for job in jobs:
            if job.id in self.jobs and not job.placed:
                self._wait(job, now)

    def _admit(self, job: Job) -> None:
        self.jobs[job.id] = job
        self.families[job.family.key] = job.family
        self.last_turn = max(self.last_turn, job.turn)
        job.family.active += 1
        self._count_held(job, job.state == HELD)
        if job.spec.auto:
            self._auto.setdefault(job.family, {})[job.id] = job
        for gate in job.gates:
            gate.waiters[job.id] = job
            if gate.id not in self.gates:
                self.gates[gate.id] = gate
                for member in gate.members:
                    self._gates_of.setdefault(member, []).append(gate)
        if job.placed:
            self._book(job)

    def forget(self, job: Job) -> None:
        """Drop a job that is not placed: it has ended, or is about to be added again as edited."""
        self.line.discard(job)
        del self.jobs[job.id]
        job.family.active -= 1
        if job.id in self._held:
            self._count_held(job, False)
        if job.family in self._auto:
            self._auto[job.family].pop(job.id, None)
        if not job.family.active:
            del self.families[job.family.key]
            self._auto.pop(job.family, None)
        for gate in job.gates:
            del gate.waiters[job.id]
            if not gate.waiters:
                del self.gates[gate.id]
                for member in gate.members:
                    self._gates_of[member].remove(gate)
                    if not self._gates_of[member]:
                        del self._gates_of[member]

    # The user steers

    def cancel(self, job: Job, now: float, force: bool = False) -> None:
        if job.placed:
            self._stop(job, CANCELLED, force)
        else:
            self._end(job, Outcome(CANCELLED, now))

    def restart(self, job: Job) -> None:
        """Stop a running job, to queue it again."""
        self._stop(job, QUEUED, force=False)

    def set_held(self, job: Job, held: bool, now: float) -> None:
        self.line.discard(job)
        job.state = HELD if held else QUEUED
        self._count_held(job, held)
        self._instructions.append(Update(job))
        self._wait(job, now)

    def set_priority(self, job: Job, priority: int) -> None:
        in_line = job in self.line
        self.line.discard(job)
        job.priority = priority
        if in_line:
            self.line.add(job)
        self._instructions.append(Update(job))

    def _count_held(self, job: Job, held: bool) -> None:
        job.family.held += held - (job.id in self._held)
        (self._held.add if held else self._held.discard)(job.id)

    def _stop(self, job: Job, intent: str, force: bool) -> None:
        job.intent, job.forced = intent, job.forced or force
        self._instructions += [Update(job), Stop(job)]

    # The world reports

    def observe(self, observations: Iterable[Observation], trouble: str | None = None) -> None:
        known = self._usable()
        self.pool.observe(observations, trouble)
        if known != self._usable():
            for family in self._auto:
                self._resize(family)

    def _usable(self) -> list[str]:
        return [gpu.id for gpu in self.pool.gpus.values() if not gpu.seen.fault]

    def started(self, job: Job, at: float) -> None:
        """The cluster has started a job that was handed to it."""
        job.state, job.started_at = RUNNING, at
        self._instructions.append(Update(job))

    def returned(self, job: Job, now: float) -> None:
        """A placed job is known not to have started, and never will from that launch."""
        intent = job.intent
        self._release(job)
        job.state = QUEUED
        self._instructions.append(Update(job))
        if intent == CANCELLED:
            self._end(job, Outcome(CANCELLED, now))
        else:
            self._wait(job, now)

    def orphaned(self, job: Job) -> None:
        """Its end will never be known, but its processes live: it keeps its resources until `ended`."""
        job.state = LOST
        self._instructions.append(Update(job))

    def ended(self, job: Job, outcome: Outcome) -> None:
        intent, shared = job.intent, job.need.slots != 1
        self._learn(job.family, outcome)
        if intent == QUEUED:
            job.turn, job.retried = self.next_turn(), 0
        elif intent == CANCELLED:
            pass
        elif outcome.state == FAILED and outcome.out_of_memory and job.spec.auto and shared:
            job.room = more_room(job, outcome, self.pool)
            intent = QUEUED
        elif outcome.state in (FAILED, TIMEOUT) and job.retried < job.spec.retries:
            job.retried += 1
            intent = QUEUED
        self._release(job)
        if intent == QUEUED:
            job.state, job.attempt = QUEUED, job.attempt + 1
            self._instructions.append(Finish(job, outcome, again=True))
            self._wait(job, outcome.ended_at)
            return
        self._end(job, outcome)
        if outcome.state in FAILURES:
            self._count_failure(job.family, outcome.ended_at)

    def dispatch(self, now: float) -> None:
        """Start whatever can start."""
        if self.paused or not self.line.groups:
            return
        for job, devices in self.planner.starts(now):
            job.state, job.devices, job.started_at = RUNNING, devices, now
            self._launch(job)
        while len(self.remote) < self.most_remote and (following := self.next_remote()):
            self._launch(following)

    def next_remote(self) -> Job | None:
        groups = self.line.groups.values()
        firsts = [group.first for group in groups if group.remote and not group.first[2].family.full]
        return min(firsts)[2] if firsts else None

    # Transitions

    def _launch(self, job: Job) -> None:
        self.line.discard(job)
        self._book(job)
        self._instructions.append(Launch(job))

    def _book(self, job: Job) -> None:
        job.placed = True
        job.family.placed += 1
        if job.spec.remote:
            self.remote[job.id] = job
        else:
            self.pool.book(job)

    def _release(self, job: Job) -> None:
        if job.spec.remote:
            del self.remote[job.id]
        else:
            self.pool.release(job)
        job.family.placed -= 1
        job.placed, job.devices, job.started_at, job.eta_at = False, (), None, None
        job.intent, job.forced = None, False

    def _wait(self, job: Job, now: float) -> None:
        """Put a waiting job where its gates say: in the line, out of it, or to its end."""
        for gate in job.gates:
            if gate.unsuccessful:
                self._end(job, _skipped(gate, now))
                return
        self._join_line_if_ready(job)

    def _join_line_if_ready(self, job: Job) -> None:
        ready = job.state == QUEUED and not job.placed and not any(gate.pending for gate in job.gates)
        if ready and job not in self.line:
            if job.spec.auto:
                job.need = auto_need(job, self.pool)
            self.line.add(job)

    def _end(self, first: Job, outcome: Outcome) -> None:
        ending = deque([(first, outcome)])  # not recursion: a chain of dependencies may be long
        while ending:
            job, outcome = ending.popleft()
            if job.id not in self.jobs:
                continue
            job.state = outcome.state
            self.forget(job)
            self._instructions.append(Finish(job, outcome))
            for gate in self._gates_of.get(job.id, ()):
                gate.pending.discard(job.id)
                if gate.success and job.state != SUCCEEDED:
                    gate.unsuccessful[job.id] = job.state
                    if len(gate.unsuccessful) == 1:
                        skipped = _skipped(gate, outcome.ended_at)
                        ending += [(other, skipped) for other in gate.waiters.values() if not other.placed]
                elif not gate.pending:
                    for waiter in gate.waiters.values():
                        self._join_line_if_ready(waiter)

    def _count_failure(self, family: Family, now: float) -> None:
        if family.max_failures is None:
            return
        family.failures += 1
        self._instructions.append(Remember(family))
        if family.has_failed and family.active > family.placed:
            skipped = family.skipping(now)
            for job in [job for job in self.jobs.values() if job.family is family and not job.placed]:
                self._end(job, skipped)

    def _learn(self, family: Family, outcome: Outcome) -> None:
        peak, finished = family.peak, family.finished
        learn(family, outcome)
        # A command that is over in a blink and has no waiting sibling is not worth a row.
        if family.peak != peak or (family.finished != finished and (family.longest or 0) > 1):
            self._instructions.append(Remember(family))
        grown = family.peak and (peak is None or with_margin(peak) != with_margin(family.peak))
        if grown and family.active > family.placed:
            self._resize(family)

    def _resize(self, family: Family) -> None:
        needs: dict[tuple[Need, int], Need] = {}
        for job in self._auto.get(family, {}).values():
            if job in self.line:
                key = (job.spec.need, job.room)
                need = needs.get(key) or needs.setdefault(key, auto_need(job, self.pool))
                if need != job.need:
                    self.line.discard(job)
                    job.need = need
                    self.line.add(job)


def _skipped(gate: Gate, now: float) -> Outcome:
    member, state = next(iter(gate.unsuccessful.items()))
    who = f"job {member}" if gate.label == str(member) else f"{gate.label} (job {member})"
    return Outcome(SKIPPED, now, reason=f"{who} {in_past_tense(state)}")
