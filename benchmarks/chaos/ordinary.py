"""Mishaps that need no violence: a shutdown, Ctrl-Z, a folder that turns read-only, a hung driver."""

from __future__ import annotations

import random
import signal
import subprocess
import time

from benchmarks.chaos.arena import Arena
from benchmarks.chaos.workload import MACHINE, Planned
from gputui.system.processes import send_signals
from tests.fake_nvml import add_records, write_state

COMEBACK_SECONDS = 20
BLIND_AFTER = 7  # seconds: the five that the manual states, and two for a launch that was under way
HANG_MILLISECONDS = 9000


def _has_just_begun_a_long_job(arena: Arena) -> bool:
    latest = {line[0]: line[2] for line in arena.ledger()[-4:]}
    begun = (arena.printed.get(int(job)) for job, event in latest.items() if event == "start")
    return any(job and job.seconds >= 0.1 and job.manner != "stubborn" for job in begun)


def shut_down(arena: Arena, _: random.Random) -> None:
    """If it can, while a job runs that will exit with 0 when it is told to stop."""
    until = time.monotonic() + 3
    while time.monotonic() < until and not _has_just_begun_a_long_job(arena):
        time.sleep(0.005)
    keepers, jobs = arena.keepers_then_jobs()
    arena.mishaps["shutdowns"] += 1
    arena.bereft += len(keepers)
    for process in (*arena.schedulers(), *keepers, *jobs):
        send_signals(process, signal.SIGTERM)


def suspend(arena: Arena, rng: random.Random) -> None:
    """Long enough for commands to give up. Half of the time, the user then kills it."""
    arena.gputui("gpus")
    time.sleep(rng.uniform(0, 0.2))
    schedulers = arena.schedulers()
    arena.mishaps["suspensions"] += 1
    for process in schedulers:
        send_signals(process, signal.SIGSTOP)
    time.sleep(3)
    for process in schedulers:
        send_signals(process, rng.choice([signal.SIGCONT, signal.SIGKILL]))


def make_logs_read_only(arena: Arena, rng: random.Random) -> None:
    logs = arena.state / "logs"
    logs.mkdir(0o700, exist_ok=True)
    arena.mishaps["read-only log folders"] += 1
    subprocess.run(["mount", "--bind", "-o", "ro", logs, logs], check=True)
    time.sleep(rng.uniform(0.3, 1.5))
    subprocess.run(["umount", "--lazy", logs], check=True)


def kill_unattended(arena: Arena, _: random.Random) -> None:
    """No command follows, so the queue must carry on by itself."""
    with arena.no_commands():
        job = arena.gputui_now("add", "--hold", "true").stdout.strip()  # so that it is needed
        killed = arena.schedulers()
        for process in killed:
            send_signals(process, signal.SIGKILL)
        arena.mishaps["unattended kills"] += 1
        deadline = time.monotonic() + COMEBACK_SECONDS
        while not {process.pid for process in arena.schedulers()} - {process.pid for process in killed}:
            if time.monotonic() > deadline:
                arena.faults.append(("stuck", "no scheduler came back by itself"))
                break
            time.sleep(0.05)
        arena.gputui_now("cancel", job)
        arena.gputui_now("rm", job)


def hang_the_driver(arena: Arena, _: random.Random) -> None:
    """Once the last reading is too old, a job comes that would fit."""
    arena.mishaps["hung drivers"] += 1
    arena.gputui("gpus")
    add_records(arena.nvml, f"delay call=nvml* ms={HANG_MILLISECONDS}")
    time.sleep(BLIND_AFTER)
    began = time.time()
    arena.submit([Planned(f"blind{arena.mishaps['hung drivers']}", 0, 0, gpus=1, shared=True)])
    time.sleep(0.5)
    arena.blind_spells.append((began, time.time()))
    write_state(arena.nvml, MACHINE)
