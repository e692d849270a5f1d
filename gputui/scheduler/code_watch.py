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

from gputui.code.history import History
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
RECOVERED = 600.0  # a new scheduler looks at the starts of jobs that ended this recently


class Start(NamedTuple):
    job: int
    attempt: int
    code: int  # as submitted
    at: float


class Finding(NamedTuple):
    code: Code
    attempt: int
    jobs: list[int]  # that met it, in that attempt


Work = dict[Source, list[tuple[Start, Code]]]  # each start with the code that was submitted


class CodeWatch:
    def __init__(self, vault: Vault, loop: Loop, writer: Writer) -> None:
        self._vault, self._loop, self._writer = vault, loop, writer
        self._starts: list[Start] = []
        self._histories: dict[Source, History] = defaultdict(History)
        self._thread: threading.Thread | None = None
        self._findings: list[Finding] | None = None  # once the thread has them all
        self._rested_at = 0.0

    def recover(self) -> None:
        self._starts += map(
            Start._make, codes.unrecorded_starts(self._writer.database, time.time() - RECOVERED)
        )
        self._look_soon()

    def submitted(self, code: Code) -> None:
        self._histories[source_of_record(code)].add(code, time.time())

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
                self._histories.clear()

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
        work: Work = defaultdict(list)
        for start in starts:
            if code := stored[start.code]:
                work[source_of_record(code)].append((start, code))
        self._thread = threading.Thread(target=self._record, args=[work], name="code", daemon=True)
        self._thread.start()

    def _record(self, work: Work) -> None:
        began, findings = time.monotonic(), list[Finding]()
        for source, starts in work.items():
            with suppress(CannotRecord, Damaged, OSError):  # its code is then unknown
                findings += self._find(source, starts)
        self._rested_at = time.monotonic() + min(LONGEST_REST, REST * (time.monotonic() - began))
        self._findings = findings
        self._loop.post(self._take_findings)

    def _find(self, source: Source, starts: list[tuple[Start, Code]]) -> list[Finding]:
        now, history = Recording(self._vault, source, time.monotonic() + PATIENCE), self._histories[source]
        history.add(now.code, time.time())
        met = history.codes_met(self._vault, now, [(start.at, submitted) for start, submitted in starts])
        findings: list[Finding] = []
        for (start, _), code in zip(starts, met, strict=True):
            if findings and (findings[-1].code, findings[-1].attempt) == (code, start.attempt):
                findings[-1].jobs.append(start.job)
            elif code:
                findings.append(Finding(code, start.attempt, [start.job]))
        return findings

    def _take_findings(self) -> None:
        if self._findings is None:
            return
        findings, self._findings, self._thread = self._findings, None, None
        for code, attempt, jobs in findings:
            codes.note_ran(self._writer, code, attempt, jobs)
        self._look_soon()
