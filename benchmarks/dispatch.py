"""Dispatch speed, `add`, and the idle scheduler, beside each peer that is installed."""

from __future__ import annotations

import argparse
import sys
import time
from functools import partial

import psutil

from benchmarks import common
from benchmarks.common import PROGRAM, Bench, cpu_seconds, interleaved, megabytes, report
from benchmarks.peers import Peer, peers
from tests.lab import eventually

NO_OPS = 3000
GAPS, JOB_MILLISECONDS = 40, 20
LOUD = "import time\nfor step in range(10**9): print(f'step {step} loss={1 / (step + 1)}'); time.sleep(0.01)"


def throughput(bench: Bench, others: dict[str, Peer], rounds: int) -> None:
    def ours() -> float:
        bench.queue_then_run(bench.no_ops(NO_OPS))
        return bench.rate(NO_OPS)

    def theirs(peer: Peer) -> float:
        peer.run(bench.no_ops(peer.batch), 4)
        return bench.rate(peer.batch)

    contenders = {
        "xargs": lambda: NO_OPS / bench.call("xargs", "-P4", "-n1", "true", text="x\n" * NO_OPS),
        "gputui": ours,
        **{name: partial(theirs, peer) for name, peer in others.items()},
    }
    report("No-op jobs a second, 4 at a time", interleaved(contenders, rounds), "xargs")


def gaps(bench: Bench, others: dict[str, Peer], rounds: int) -> None:
    def ours(queue: Bench) -> float:
        queue.queue_then_run([queue.stamping(JOB_MILLISECONDS)] * GAPS, "--on", 0)
        return queue.gap(GAPS)

    def with_screen() -> float:
        with common.bench() as watched, watched.terminal(PROGRAM) as terminal, common.drained(terminal):
            eventually(lambda: (watched.scheduler() or {}).get("host") == "screen")
            watched.gputui("add", "--gpus", 0, sys.executable, "-c", LOUD)
            eventually(lambda: b"loss=" in terminal.output)
            return ours(watched)

    def xargs() -> float:
        bench.call("xargs", "-n1", bench.stamp, bench.stamps, text=f"{JOB_MILLISECONDS}\n" * GAPS)
        return bench.gap(GAPS)

    def theirs(peer: Peer) -> float:
        count = min(GAPS, peer.batch // 3)
        peer.run([bench.stamping(JOB_MILLISECONDS)] * count, 1)
        return bench.gap(count)

    contenders = {
        "xargs": xargs,
        "gputui": partial(ours, bench),
        "gputui, in a screen with a log scrolling": with_screen,
        **{name: partial(theirs, peer) for name, peer in others.items()},
    }
    report("From one job's end to the next one's start, ms", interleaved(contenders, rounds), "xargs")


def adding(bench: Bench, others: dict[str, Peer], rounds: int) -> None:
    commands = {
        "python -c pass": (sys.executable, "-c", "pass"),
        "gputui add": (PROGRAM, "add", "true"),
        "gputui add, with options": (PROGRAM, "add", "--gpus", "1", "--name", "x", "true"),
        **{name: peer.add for name, peer in others.items() if peer.add},
    }
    seconds = interleaved(
        {name: partial(bench.call, *words) for name, words in commands.items()}, rounds * 10
    )
    report("Queueing one job, ms", {name: 1000 * value for name, value in seconds.items()}, "python -c pass")


def idling(others: dict[str, Peer], seconds: float) -> None:
    with common.bench() as empty, common.bench("simulate: 8x24G") as busy:
        watched = {"gputui, empty": empty.serve(), "gputui, 8 jobs running": busy.serve()}
        watched |= {name: psutil.Process(peer.pid) for name, peer in others.items() if peer.pid}
        busy.gputui("submit", "-", text="echo step 1/9 loss=0.5; exec sleep 1000\n" * 8)
        time.sleep(8)
        keepers = watched["gputui, 8 jobs running"].children()
        groups = {name: [process] for name, process in watched.items()} | {"each job's keeper": keepers}
        before = {name: cpu_seconds(group) for name, group in groups.items()}
        time.sleep(seconds)
        print(f"\n{'A scheduler at rest':<52}{'% CPU':>10}{'MB':>8}")
        for name, group in groups.items():
            share = 100 * (cpu_seconds(group) - before[name]) / seconds / len(group)
            print(f"  {name:<50}{share:10.2f}{sum(map(megabytes, group)) / len(group):8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    common.describe_machine()
    with common.bench() as bench, peers(bench) as others:
        bench.serve()
        for measure in (throughput, gaps, adding):
            measure(bench, others, rounds)
        idling(others, 6 * rounds)


if __name__ == "__main__":
    main()
