"""A throw-away queue, driven through its command line, and a record of what was done to it."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.chaos.workload import MACHINE, SCRIPT, SETTINGS, Planned
from gputui.system.home import Home
from gputui.system.processes import KEEPER, SCHEDULER, Process, all_processes, read_proc, send_signals
from tests.fake_nvml import fake_nvml_environment, write_state

GPUTUI = [sys.executable, "-m", "gputui"]
_WORTH_REPEATING = ("is full", "is suspended")


class Arena:
    def __init__(self, folder: Path, source: Path, small_disk: bool) -> None:
        """`source` is the folder that holds the gputui package to test."""
        self.folder, self.state, self.small_disk = folder, folder / "disk/state", small_disk
        self.home, self.nvml = Home(str(self.state), str(self.state / "config.yaml")), folder / "nvml"
        self.state.parent.mkdir()
        if small_disk:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "x", self.state.parent], check=True)
        self.state.mkdir(0o700)
        (folder / "claims").mkdir()
        Path(self.home.settings).write_text(f"{SETTINGS}claims_dir: {json.dumps(str(folder / 'claims'))}\n")
        (folder / "ledger").touch()
        inherited = {
            key: value for key, value in os.environ.items() if not key.startswith(("GPUTUI", "CUDA"))
        }
        self.env = {**inherited, "GPUTUI_HOME": str(self.state), "PYTHONPATH": str(source), "TERM": "xterm"}
        self.env.update(fake_nvml_environment(self.nvml, "workstation"))
        write_state(self.nvml, MACHINE)
        self.printed: dict[int, Planned] = {}
        self.allowances: dict[int, str] = {}  # of each job's submitter
        self.visitors: set[int] = set()  # jobs that a mishap queued, and judges by itself
        self.blind_spells: list[tuple[float, float]] = []  # in which the last reading was too old
        self.trials: list[int] = []
        self.cancelled: set[int] = set()
        self.requeued: Counter[int] = Counter()
        self.mishaps: Counter[str] = Counter()
        self.faults: list[tuple[str, str]] = []
        self.bereft = 0  # keepers that were killed or told to stop
        self.forgotten: set[int] = set()  # jobs that a restored backup knew too little of
        self._allowance_under: dict[tuple[str, ...], str] = {}
        self._turns = threading.Condition()
        self._commands, self._is_quiet = 0, False

    @contextmanager
    def no_commands(self) -> Iterator[None]:
        """For one caller at a time."""
        with self._turns:
            self._is_quiet = True
            self._turns.wait_for(lambda: not self._commands)
        try:
            yield
        finally:
            with self._turns:
                self._is_quiet = False
                self._turns.notify_all()

    def gputui(self, *words: object, prefix: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        with self._turns:
            self._turns.wait_for(lambda: not self._is_quiet)
            self._commands += 1
        try:
            return self.gputui_now(*words, prefix=prefix)
        finally:
            with self._turns:
                self._commands -= 1
                self._turns.notify_all()

    def run(self, *command: object) -> subprocess.CompletedProcess[str]:
        words = list(map(str, command))
        return subprocess.run(words, cwd=self.folder, env=self.env, capture_output=True, text=True)

    def gputui_now(self, *words: object, prefix: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        result = self.run(*prefix, *GPUTUI, *words)
        refused = result.returncode not in (0, 1, 124) and not _is_worth_repeating(result)
        if refused or "Traceback" in result.stderr:
            self.faults.append(("command failed", f"{words}: {result.stderr.strip()[-400:]}"))
        return result

    def queue(self, *words: object, prefix: Sequence[str] = ()) -> list[int]:
        """Again and again while the disk is full or the scheduler is suspended, as a user would."""
        while (result := self.gputui(*words, prefix=prefix)).returncode and _is_worth_repeating(result):
            time.sleep(0.3)
        return [int(word) for word in result.stdout.split() if word.isdecimal()]

    def submit(self, jobs: list[Planned], prefix: Sequence[str] = ()) -> None:
        """`prefix` is a command that sets the submitter's surroundings."""
        path = self.folder / f"{jobs[0].token}.yaml"
        path.write_text("jobs:\n" + "".join(f"  - {json.dumps(job.entry(self.folder))}\n" for job in jobs))
        ids = self.queue("submit", path, prefix=prefix)
        self.printed.update(zip(ids, jobs, strict=False))
        if (key := tuple(prefix)) not in self._allowance_under:
            asking = f"import runpy; print(runpy.run_path({SCRIPT!r})['allowance']())"
            self._allowance_under[key] = self.run(*prefix, sys.executable, "-Ic", asking).stdout.strip()
        self.allowances.update(dict.fromkeys(ids, self._allowance_under[key]))

    def ledger(self) -> list[list[str]]:
        """Lines of job, attempt, event and its details."""
        return [line.split() for line in (self.folder / "ledger").read_text().split("\n")[:-1]]

    def starts(self) -> int:
        return (self.folder / "ledger").read_bytes().count(b" start ")

    def processes(self) -> list[Process]:
        """Keepers have an empty environment, but write to the scheduler's log."""
        mark = f"GPUTUI_HOME={self.state}\0".encode()
        return [
            process
            for process in all_processes()
            if process.alive
            and (
                mark in read_proc(process.pid, "environ")
                or _opened(process, "2").startswith(f"{self.state}/")
            )
        ]

    def schedulers(self) -> list[Process]:
        """Those in the background from their first instant, and terminals that hold the lock."""
        found = []
        for process in self.processes():
            words = _words(process)
            in_terminal = _opened(process, "0").startswith("/dev/pts/") and words[-1:] in (
                ["gputui"],
                ["serve"],
            )
            if SCHEDULER in words or (in_terminal and f"{self.state}/run/lock" in _all_opened(process)):
                found.append(process)
        return found

    def keepers(self) -> list[Process]:
        return self.keepers_then_jobs()[0]

    def keepers_then_jobs(self) -> tuple[list[Process], list[Process]]:
        """At one moment. A job that has not yet loaded its program bears its keeper's command line."""
        processes = [(process, _words(process)) for process in self.processes()]
        jobs = [process for process, words in processes if words[3:4] == [SCRIPT]]
        named = {process.pid: process for process, words in processes if KEEPER in words}
        return [process for process in named.values() if process.parent not in named], jobs

    def close(self) -> None:
        while left := self.processes():
            for process in left:
                send_signals(process, signal.SIGKILL)
        if self.small_disk:
            subprocess.run(["umount", "--lazy", self.state.parent], check=True)


def _is_worth_repeating(result: subprocess.CompletedProcess[str]) -> bool:
    return any(words in result.stderr for words in _WORTH_REPEATING)


def _words(process: Process) -> list[str]:
    return os.fsdecode(read_proc(process.pid, "cmdline")).split("\0")[:-1]


def _opened(process: Process, fd: str) -> str:
    try:
        return os.readlink(f"/proc/{process.pid}/fd/{fd}")
    except OSError:
        return ""


def _all_opened(process: Process) -> list[str]:
    try:
        return [_opened(process, fd) for fd in os.listdir(f"/proc/{process.pid}/fd")]
    except OSError:
        return []
