"""Finds out what code each attempt started on, without holding up its start.

The code is recorded a moment later, on a thread and once for many starts. The files' times then tell whether
that is what the job met.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from gputui.code.listing import CannotRecord
from gputui.code.recording import Recording, Source, source_of_record
from gputui.code.vault import Damaged, Vault
from gputui.core.jobs import Job
from gputui.model.code import Code
from gputui.model.errors import QueueError
from gputui.store import codes
from gputui.store.writer import Writer
from gputui.system.loop import Loop

PATIENCE = 20.0
REST = 40  # times as long as the last look took, so that a stream of short jobs loses little to it
LONGEST_REST = 2.0
RECENT = 5.0  # a file that changed within this time of a start is taken to have changed only once
RECOVERED = 600.0  # a new scheduler looks at the starts of jobs that ended this recently


class Start(NamedTuple):
    job: int
    attempt: int
    code: int  # as submitted
    at: float


Finding = tuple[Code, list[Start]]


class CodeWatch:
    def __init__(self, vault: Vault, loop: Loop, writer: Writer) -> None:
        self._vault, self._loop, self._writer = vault, loop, writer
        self._starts: list[Start] = []
        self._latest: dict[Source, Code] = {}
        self._thread: threading.Thread | None = None
        self._findings: list[Finding] | None = None  # once the thread has them all
        self._rested_at = 0.0

    def recover(self) -> None:
        self._starts += map(
            Start._make, codes.unrecorded_starts(self._writer.database, time.time() - RECOVERED)
        )
        self._look_soon()

    def submitted(self, code: Code) -> None:
        self._latest[source_of_record(code)] = code

    def started(self, job: Job) -> None:
        if job.code is None:
            return
        if job.spec.snapshot:
            self._writer.set(job.id, ran_code=job.code)
        else:
            self._starts.append(Start(job.id, job.attempt, job.code, job.started_at or time.time()))
            self._look_soon()

    def settle(self, patience: float = 0.5) -> None:
        """For a reader, who would otherwise find the newest starts without their code."""
        deadline = time.monotonic() + patience
        while (self._starts or self._thread) and time.monotonic() < deadline:
            self._look()
            if self._thread:
                self._thread.join(deadline - time.monotonic())
            self._take_findings()

    def free_unused(self) -> None:
        self.settle()
        with suppress(OSError, QueueError):
            self._writer.flush()
            if self._thread or not self._vault.keep_only(codes.used_trees(self._writer.database)):
                self._loop.within(1, self.free_unused)
            else:
                self._latest.clear()

    def _look_soon(self) -> None:
        if self._starts:
            self._loop.within(max(0, self._rested_at - time.monotonic()), self._look)

    def _look(self) -> None:
        if self._thread or not self._starts:
            return
        starts, self._starts = self._starts, []
        stored = {
            code: codes.read_code(self._writer.database, code) for code in {start.code for start in starts}
        }
        work: dict[Source, Finding] = {}
        for start in starts:
            if code := stored[start.code]:
                source = source_of_record(code)
                work.setdefault(source, (self._latest.get(source, code), []))[1].append(start)
        self._thread = threading.Thread(target=self._record, args=[work], name="code", daemon=True)
        self._thread.start()

    def _record(self, work: dict[Source, Finding]) -> None:
        began, findings = time.monotonic(), list[Finding]()
        for source, (before, starts) in work.items():
            with suppress(CannotRecord, Damaged, OSError):  # its code is then unknown
                now = Recording(self._vault, source, time.monotonic() + PATIENCE)
                findings += _as_met(self._vault, before, now, starts)
        self._rested_at = time.monotonic() + min(LONGEST_REST, REST * (time.monotonic() - began))
        self._findings = findings
        self._loop.post(self._take_findings)

    def _take_findings(self) -> None:
        if self._findings is None:
            return
        findings, self._findings, self._thread = self._findings, None, None
        for code, starts in findings:
            self.submitted(code)
            by_attempt: dict[int, list[int]] = defaultdict(list)
            for start in starts:
                by_attempt[start.attempt].append(start.job)
            for attempt, ids in by_attempt.items():
                codes.note_ran(self._writer, code, attempt, ids)
        self._look_soon()


def _as_met(vault: Vault, before: Code, now: Recording, starts: list[Start]) -> list[Finding]:
    """The starts that met the code as it was last recorded, and those that met it as it is now."""
    earlier = now.files if before["tree"] == now.code["tree"] else vault.files(before["tree"])
    touched_at = {path: stamp[0] / 1e9 for path, stamp in now.stamps.items()}
    last_touch, some_are_gone = max(touched_at.values(), default=0), not earlier.keys() <= now.files.keys()
    changes = [touched_at[path] for path, digest in now.files.items() if digest != earlier.get(path)]
    first_change = 0 if some_are_gone else min(changes, default=0)
    old, new = list[Start](), list[Start]()
    for start in starts:
        if now.taken_at - start.at < RECENT:
            (old if start.at < first_change else new).append(start)
        elif last_touch <= start.at and not some_are_gone:
            new.append(start)
    return [(before, old), (now.code, new)]
