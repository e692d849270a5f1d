"""How time and memory grow with the queue, and what a long queue and a long history cost."""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks import common
from benchmarks.common import PROGRAM, Bench, interleaved, megabytes, report

BATCH = 2000
# Started by a small process, since a child's peak memory begins at its parent's size.
PEAK = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


def job_file(count: int, alike: bool) -> str:
    if alike:
        return f"jobs:\n- {{name: sweep, command: 'true {{n}}', matrix: {{n: 1..{count}}}}}\n"
    # No two ask for the same, and each needs over half a GPU, so that four run at a time here too.
    rng = random.Random(0)
    asks = (f"gpu_memory: {rng.randrange(12289, 24576)}, ram: {rng.randrange(1, 500)}" for _ in range(count))
    return "jobs:\n" + "".join(
        f"- {{command: true {n}, {ask}, timeout: {60 + n}}}\n" for n, ask in enumerate(asks)
    )


def grow(bench: Bench, count: int, alike: bool) -> None:
    scheduler = bench.serve()
    bench.gputui("pause")
    bench.write("jobs.yaml", job_file(count, alike))
    began = time.perf_counter()
    words = [sys.executable, "-S", "-c", PEAK, PROGRAM, "submit", "jobs.yaml"]
    output = subprocess.run(
        words, cwd=bench.work, env=bench.env, capture_output=True, check=True
    ).stdout.split()
    submitting = time.perf_counter() - began
    assert len(output) == count + 1
    bench.gputui("add", "--priority", 1, bench.stamping())
    bench.gputui("add", "--priority", -1, "--gpus", 4, bench.stamping())
    bench.gputui("resume")
    rate = bench.rate(count)
    print(
        f"  {'alike' if alike else 'different':<10}{count:>9,}{submitting:10.2f}"
        f"{int(output[-1]) / 1024:11.0f}{megabytes(scheduler, 'VmHWM'):14.0f}{rate:10,.0f}",
        flush=True,
    )


def compare(small: Bench, large: Bench, count: int, rounds: int) -> None:
    """`large` has run `count` jobs."""
    queues = {"a small queue": small, f"{count:,} ended": large}

    def cold_start(bench: Bench) -> float:
        bench.gputui("stop")
        return 1000 * bench.gputui("add", "true")

    def rate(bench: Bench) -> float:
        bench.queue_then_run(bench.no_ops(BATCH))
        measured = bench.rate(BATCH)
        bench.gputui("pause")
        bench.gputui("cancel", "--kill", "--state", "running")
        return measured

    def measure(title: str, figure: Callable[[Bench], float], times: int) -> None:
        contenders = {name: partial(figure, bench) for name, bench in queues.items()}
        report(title, interleaved(contenders, times), "a small queue")

    measure("Starting the scheduler and adding a job, ms", cold_start, 3 * rounds)
    measure("gputui status, ms", lambda bench: 1000 * bench.gputui("status"), 3 * rounds)
    for bench in queues.values():
        bench.serve()
        bench.gputui("pause")
    large.gputui("add", "--priority", -1, "--matrix", f"n=1..{count}", "sleep 9999.{n}")
    queues = {"a small queue": small, f"{count:,} ended and {count:,} waiting": large}
    measure("No-op jobs a second", rate, rounds)
    measure("gputui add, ms", lambda bench: 1000 * bench.gputui("add", "true"), 10 * rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, default=100_000, help="the largest number of jobs")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(f"\n{'Requests':<12}{'Jobs':>9}{'Submit s':>10}{'Submit MB':>11}{'Scheduler MB':>14}{'Jobs/s':>10}")
    for alike in (False, True):
        for count in (arguments.most // 100, arguments.most // 10, arguments.most):
            with common.bench() as bench:
                grow(bench, count, alike)
                if alike and count == arguments.most:
                    os.sync()
                    with common.bench() as small:
                        compare(small, bench, count, arguments.rounds)


if __name__ == "__main__":
    main()
