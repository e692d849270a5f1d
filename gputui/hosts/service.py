"""All that a host can be asked. This machine, as one of a lab, is asked in the same way."""

from __future__ import annotations

import json
import os
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from gputui.client.asking import JobRequest, Queued
from gputui.client.difference import Difference
from gputui.client.logs import Frame, Log, LogLooker, Move, Shape
from gputui.client.queue import QueueClient
from gputui.client.reading import Reader, Standing
from gputui.client.readings import OwnReadings
from gputui.hosts.frames import RELEASE
from gputui.hosts.ledger import Fate, Ledger
from gputui.hosts.workplace import Comparison, SentFile, Workplace
from gputui.logs.search import SearchFailed
from gputui.model import actions, states
from gputui.model.errors import InputError, NotRunning
from gputui.model.overview import Farewell, Overview, Status
from gputui.model.records import Counts
from gputui.model.requests import Arguments, Questions, Selection, Steered
from gputui.sweeps.effects import Effect
from gputui.sweeps.progress import Sweep
from gputui.sweeps.ranking import Rule
from gputui.system.home import Home
from gputui.system.processes import read_proc

ENDED = -1  # in place of the number of the attempt that a job runs
MOST_PLANNED = 20_000  # jobs that a dry run lists
MOST_FILES = 200_000
_MOST_KEPT = 32

# The methods of a Reader that can be called as they are.
READS = (
    *(Reader.counts, Reader.has_active, Reader.is_paused, Reader.why_paused, Reader.disk_usage),
    *(Reader.largest_sweeps, Reader.names, Reader.gpu_hours, Reader.ended_counts, Reader.warned),
    *(Reader.sweep_digests, Reader.ids, Reader.jobs, Reader.attempts, Reader.dependencies, Reader.curves),
    *(Reader.origins, Reader.series, Reader.points, Reader.count_by_state, Reader.rows, Reader.keyed_rows),
    *(
        Reader.last_failure,
        Reader.sweeps,
        Reader.sweep_jobs,
        Reader.leading_job,
        Reader.runs,
        Reader.would_be_skipped,
    ),
)
# For each question, whether it is worth starting a scheduler.
QUESTIONS: dict[Any, bool] = {
    **dict.fromkeys((Questions.status, Questions.overview, Questions.victims, Questions.ending), True),
    **dict.fromkeys((Questions.explain, Questions.trends, Questions.starts, Questions.time_left), False),
}


class Hello(NamedTuple):
    release: str
    time: float
    boot: str  # with `folder`, it tells one queue under two names
    folder: str
    simulate: str | None


class Pulse(NamedTuple):
    overview: Overview
    version: int  # grows with any change in the database
    counts: Counts
    sweeps: dict[int, Sweep]


class StoredFile(NamedTuple):
    path: str  # within a job's folder
    size: int | None  # None for what cannot be copied
    is_executable: bool
    changed_at: float


def hello_of(home: Home) -> Hello:
    boot = read_proc("sys", "kernel/random/boot_id").decode().strip()
    return Hello(RELEASE, time.time(), boot, os.path.realpath(home.folder), home.simulate)


class Service:
    """One is made for each call. Its methods can be called on a host, and what they share is in `Shared`."""

    def __init__(self, shared: Shared, client: QueueClient) -> None:
        self._shared, self._client, self._home = shared, client, client.home

    def catch_up(self) -> tuple[Status | None, list[str]]:
        self._client.catch_up()
        return self._client.status, self._client.troubles

    def glance(self) -> Pulse:
        """Tell how things stand. Unless there is work, this starts no scheduler."""
        self._client.catch_up()
        try:
            return self._shared.pulse(self._client.ask(patience=5, start=False).overview(fresh=True))
        except NotRunning:
            readings = OwnReadings(self._home)
            try:
                return self._shared.pulse(readings.overview(None))
            finally:
                readings.stop()

    def watch(self) -> None:
        """Have the host send a Pulse whenever anything changes."""
        self._shared.is_watched.set()

    def standing(self, which: int | list[int], rule: Rule, over: str | None) -> Standing:
        kept, key = self._shared.standings, repr((which, rule))
        kept[key] = standing = self._client.read.standing(which, rule, over, kept.pop(key, None))
        _trim(kept)
        return standing

    def effects(self, sweep: int, rule: Rule) -> list[Effect]:
        return self._client.read.effects(sweep, self.standing(sweep, rule, None))

    def with_older_code(self, ids: list[int]) -> set[int]:
        return self._client.with_older_code(self._client.read.jobs(ids))

    def difference(self, job: int, other: int | None) -> Difference:
        client = self._client
        return client.difference(client.job(str(job)), None if other is None else client.job(str(other)))

    def changes(self, known: dict[int, int], seconds: float) -> dict[int, int]:
        """Wait until one of the jobs has ended, or runs another attempt than is known; 0 is none."""
        self._client.catch_up()
        deadline, stored, seen = time.monotonic() + seconds, self._client.read, None
        while time.monotonic() < deadline:
            if seen != (seen := stored.version()):
                active = stored.ids({"ids": list(known), "awaitable": True})
                now = dict.fromkeys(known.keys() - set(active), ENDED)
                now |= {
                    job.id: job.attempt
                    for job in stored.jobs(stored.ids({"ids": active, "states": [states.RUNNING]}))
                }
                if news := {job: mark for job, mark in now.items() if known[job] != mark}:
                    return news
            time.sleep(0.05)
        return {}

    def examine(self, sends_a_test: bool) -> list[tuple[str, str, str, str | None]]:
        """Return the findings of `doctor` that are about this machine."""
        flags = ["--json", "--notify"] if sends_a_test else ["--json"]
        done = subprocess.run([sys.executable, "-m", "gputui", "doctor", *flags], capture_output=True)
        found = (tuple(each.values()) for each in json.loads(done.stdout))
        return [each for each in found if each[0] not in ("terminal", "hosts")]

    # Commands

    def queue(self, request: JobRequest, folder: str, dry_run: bool) -> Queued:
        def submit() -> Queued:
            with self._shared.in_folder(folder):
                return self._client.queue(request, dry_run)

        if not dry_run:
            return Ledger(self._home).once(self._client.token or "", submit)
        answer = submit()
        if len(answer.planned) > MOST_PLANNED:
            answer.notices.append(f"these are the first {MOST_PLANNED:,} of {len(answer.planned):,} jobs")
        return answer._replace(planned=list(islice(answer.planned, MOST_PLANNED)))

    def settle(self, token: str) -> Fate:
        return Ledger(self._home).settle(token)

    def steer(self, action: str, selection: Selection, arguments: Arguments) -> Steered:
        return self._client.steer(actions.ACTIONS[action], selection, **arguments)

    def pause(self, paused: bool) -> bool:
        return self._client.command().pause(paused=paused)

    def enable(self, names: list[str], enabled: bool) -> list[str]:
        return self._client.command().enable(names=names, enabled=enabled)

    def stop(self) -> Farewell | None:
        return self._client.stop_scheduler()

    # Code and files

    def find_folder(self, candidates: list[str]) -> str:
        """Return the first that exists. A relative path begins at the home folder."""
        paths = [os.path.join(os.path.expanduser("~"), os.path.expanduser(each)) for each in candidates]
        for path in filter(os.path.isdir, paths):
            return path
        raise InputError(f"cwd: there is no folder {paths[0]}")

    def sent_before(self, root: str) -> list[str]:
        return Workplace(self._home, root).sent_before()

    def compare_code(
        self, root: str, identity: list[int], digests: dict[str, str], executable: list[str]
    ) -> Comparison:
        return Workplace(self._home, root).compare(identity, digests, executable)

    def receive_code(self, root: str, files: dict[str, SentFile]) -> None:
        Workplace(self._home, root).receive(files)

    def files_in(self, folder: str) -> list[StoredFile]:
        """A link counts as the file that it leads to, if that is in the folder too."""
        found, inside = [], f"{os.path.realpath(folder)}/"
        for parent, folders, names in os.walk(folder):
            for name in (*names, *(name for name in folders if os.path.islink(f"{parent}/{name}"))):
                path = f"{parent}/{name}"
                if parent == folder and name.startswith((".console", ".alone-", ".report-")):
                    continue
                is_ours = os.path.isfile(path) and os.path.realpath(path).startswith(inside)
                status = os.stat(path) if is_ours else os.lstat(path)
                size, is_executable = status.st_size if is_ours else None, bool(status.st_mode & stat.S_IXUSR)
                found.append(StoredFile(os.path.relpath(path, folder), size, is_executable, status.st_mtime))
            if len(found) > MOST_FILES:
                raise InputError(f"{folder} has over {MOST_FILES:,} files; copy it with rsync")
        return found

    def size_of(self, path: str) -> int | None:
        return Log(path).size()

    def bytes_of(self, path: str, start: int, end: int) -> bytes:
        return b"".join(Log(path).read(start, end))

    def start_of_last(self, path: str, lines: int, size: int) -> int:
        return Log(path).start_of_last(lines, size)

    def look(self, viewer: str, path: str, shape: Shape, moves: list[Move]) -> Frame | None:
        lookers = self._shared.lookers
        lookers[viewer] = looker = lookers.pop(viewer, None) or Log(path).looker()
        _trim(lookers)
        return looker.look(shape, moves)

    def find(self, path: str, pattern: str, start: int, backwards: bool) -> int | None:
        with _searching():
            return Log(path).find(pattern, start, backwards)

    def count(self, path: str, pattern: str, offset: int) -> tuple[int, int]:
        with _searching():
            return Log(path).count(pattern, offset)


@contextmanager
def _searching() -> Iterator[None]:
    try:
        yield
    except SearchFailed as error:
        raise InputError(f"the search was given up: {error}") from None


def _trim(kept: dict[str, Any]) -> None:
    for key in list(kept)[:-_MOST_KEPT]:
        kept.pop(key, None)


METHODS: dict[str, Any] = {
    method.__qualname__: method
    for method in (*READS, *QUESTIONS, *(each for name, each in vars(Service).items() if name[0] != "_"))
}


class Shared:
    """It carries calls out, from any number of threads."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._idle: list[QueueClient] = []
        self._pulsing, self._moving = threading.Lock(), threading.Lock()
        self._watcher = QueueClient(home, start=False)
        self._stamp: object = None
        self._totals: tuple[int, Counts, dict[int, Sweep]] = 0, {}, {}
        self.is_watched = threading.Event()
        self.standings: dict[str, Standing] = {}
        self.lookers: dict[str, LogLooker] = {}

    def carry_out(self, name: str, arguments: dict[str, Any], token: str | None) -> Any:
        method = METHODS[name]
        try:
            client = self._idle.pop()
        except IndexError:
            client = QueueClient(self._home)
        client.token = token
        try:
            client.check_still_there()
            if method in QUESTIONS:
                return getattr(client.ask(30, start=QUESTIONS[method]), method.__name__)(**arguments)
            answer = method(client.read if method in READS else Service(self, client), **arguments)
            return list(answer) if isinstance(answer, Iterator) else answer
        finally:
            self._idle.append(client)

    def pulse(self, overview: Overview) -> Pulse:
        with self._pulsing:
            stored = self._watcher.read
            if self._stamp != (stamp := stored.version()):
                self._stamp, self._totals = stamp, (self._totals[0] + 1, stored.counts(), stored.sweeps())
            return Pulse(overview, *self._totals)

    @contextmanager
    def in_folder(self, folder: str) -> Iterator[None]:
        with self._moving:
            os.chdir(folder)
            os.environ["PWD"] = folder
            try:
                yield
            finally:
                os.chdir(os.path.expanduser("~"))
