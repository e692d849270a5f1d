"""Several users' queues on one machine, which is the stand-in for NVML with four GPUs.

The jobs allocate nothing, as in their first seconds, so only claims can keep them apart. Each writes down
when and where it ran, and the figures come from that alone.
"""

from __future__ import annotations

import argparse
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from tests.lab import Lab, eventually
from tests.workstation import Workstation, python_for_others

GPUS, GIGABYTES, USERS = 4, 24, 4


class Run(NamedTuple):
    user: int
    gpus: list[str]
    gigabytes: int
    began: float
    ended: float


class Race(NamedTuple):
    launches: int
    overbooked: int
    kills: int
    busy: float  # the mean share of the GPUs' memory that was booked


def _job(station: Workstation, user: int, seconds: float, gigabytes: int = GIGABYTES, gpus: int = 1) -> str:
    said = f"{user} $CUDA_VISIBLE_DEVICES {gigabytes} $began $EPOCHREALTIME"
    command = f"began=$EPOCHREALTIME; sleep {seconds:.3f}; echo {said} >> {station.public}/{user}"
    memory = "" if gigabytes == GIGABYTES else f", gpu_memory: {gigabytes}G"
    return f"- {{command: '{command}', gpus: {gpus}{memory}}}\n"


def _runs(station: Workstation) -> list[Run]:
    rows = (line.split() for path in station.public.iterdir() for line in path.read_text().splitlines())
    return [Run(int(user), on.split(","), int(size), float(a), float(b)) for user, on, size, a, b in rows]


def _overbooked(runs: list[Run]) -> int:
    events = sorted((at, sign, run) for run in runs for at, sign in ((run.began, 1), (run.ended, -1)))
    booked, count = Counter[str](), 0
    for _, sign, run in events:
        booked.update(dict.fromkeys(run.gpus, sign * run.gigabytes))
        count += sign > 0 and any(booked[gpu] > GIGABYTES for gpu in run.gpus)
    return count


def _kill_scheduler(lab: Lab) -> bool:
    """Its standby starts the next."""
    if status := lab.scheduler():
        with suppress(ProcessLookupError):
            os.kill(status["pid"], signal.SIGKILL)
    return bool(status)


def race(jobs: int, seed: int, settings: str = "") -> Race:
    chance, kills = random.Random(seed), 0
    with Workstation(GPUS) as station:
        labs = [station.queue(settings) for _ in range(USERS)]
        for user, lab in enumerate(labs):
            sizes = chance.choices([24, 24, 16, 12, 8, 6], k=jobs // USERS)
            counts = chance.choices([1, 2, 4], [90, 8, 2], k=len(sizes))
            lines = (
                _job(station, user, chance.uniform(0.02, 0.2), *need)
                for need in zip(sizes, counts, strict=True)
            )
            lab.run("pause")
            lab.submit("jobs:\n" + "".join(lines))
        for lab in labs:
            lab.run("resume")
        deadline = time.monotonic() + 120 + jobs / 2
        while len(runs := _runs(station)) < jobs:
            assert time.monotonic() < deadline, f"only {len(runs)} jobs ran"
            time.sleep(chance.uniform(0.1, 1.5))
            lab = chance.choice(labs)
            lab.run("ls", "--state", "running")
            kills += _kill_scheduler(lab)
    work = sum(len(run.gpus) * run.gigabytes * (run.ended - run.began) for run in runs)
    span = max(run.ended for run in runs) - min(run.began for run in runs)
    return Race(len(runs), _overbooked(runs), kills, work / span / GPUS / GIGABYTES)


def late_share(seconds: float) -> tuple[float, float]:
    """The late user's share of the GPUs' time from the moment of submission, and both users' together."""
    chance = random.Random(0)
    with Workstation(GPUS) as station:
        for user in range(2):
            lab = station.queue()
            lab.submit("jobs:\n" + "".join(_job(station, user, chance.uniform(1, 3)) for _ in range(500)))
            began = time.time()
            eventually(lambda: _runs(station))
        time.sleep(seconds + 4)
        runs = _runs(station)
    times = Counter[int]()
    for run in runs:
        times[run.user] += max(0, min(run.ended, began + seconds) - max(run.began, began))
    return times[1] / seconds / GPUS, times.total() / seconds / GPUS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("Each queue is a real user's." if python_for_others() else "All the queues are one user's.")
    for title, settings in (("With claims", ""), ("With claims_dir: none", "claims_dir: none")):
        result = race(arguments.jobs, arguments.seed, settings)
        print(
            f"{title}: {result.overbooked} of {result.launches} launches overbooked, through "
            f"{result.kills} kills; {result.busy:.0%} of the memory booked",
            flush=True,
        )
    share, busy = late_share(60)
    print(f"A late user's share of {GPUS} busy GPUs: {share:.1%}; in use in all: {busy:.1%}")


if __name__ == "__main__":
    main()
