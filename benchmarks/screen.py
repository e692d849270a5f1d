"""The screen's budgets, in a real 160x45 pty on the `dgx` stand-in, beside nvitop and a bare Textual app."""

from __future__ import annotations

import argparse
import random
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from statistics import median, quantiles

import psutil

from benchmarks import common
from benchmarks.common import BIN, PROGRAM, Bench, cpu_seconds, interleaved, megabytes, report
from tests.fake_nvml import fake_nvml_environment
from tests.terminal import Terminal

BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    BINDINGS = [("q", "quit")]
    def compose(self): yield Static("76W")
Bare().run()
"""
# A job that keeps its GPU's readings changing, and prints ten lines a second.
BUSY = """
import os, random, time
claim = os.path.join(os.environ["FAKE_NVML_PROCS"], str(os.getpid()))
for step in range(1, 20_000):
    if step % 5 == 1:
        with open(claim + ".new", "w") as file:
            memory, load = random.randrange(50_000, 70_000), random.randrange(60, 100)
            file.write(f"proc gpu={os.environ['GPUTUI_GPUS']} pid={os.getpid()} mem={memory} util={load}\\n")
        os.replace(claim + ".new", claim)
    print(f"step {step}/20000 loss={random.random():.4f} acc={random.random():.4f} lr=3e-4 grad_norm=1.25")
    time.sleep(0.1)
"""
CURSOR = b"48;5;24"  # the background of the cursor's row
LAST_GPU = b"76W"  # the power that it draws
SETTLE = 4


@contextmanager
def dgx() -> Iterator[Bench]:
    with common.bench("") as bench:
        bench.env.update(fake_nvml_environment(bench.folder / "nvml", "dgx"))
        yield bench


def first_frame(bench: Bench, command: list[str], *signs: bytes) -> float:
    began = time.perf_counter()
    with bench.terminal(*command) as terminal:
        terminal.until(lambda: all(sign in terminal.output for sign in signs))
        seconds = time.perf_counter() - began
    bench.gputui("stop")  # so that the next start has no scheduler's help either
    return 1000 * seconds


def pump(terminal: Terminal, seconds: float) -> float:
    """Bytes a second."""
    end, count = time.monotonic() + seconds, 0
    while (left := end - time.monotonic()) > 0:
        count += len(terminal.read(left))
    return count / seconds


def at_rest(bench: Bench, programs: dict[str, list[str]], seconds: float) -> None:
    print(f"\n{'With nothing changing':<52}{'% CPU':>10}{'B/s':>8}{'MB':>8}")
    for name, command in programs.items():
        with bench.terminal(*command) as terminal:
            pump(terminal, SETTLE)
            process = psutil.Process(terminal.process.pid)
            family = [process, *process.children(recursive=True)]
            before = cpu_seconds(family)
            rate = pump(terminal, seconds)
            share = 100 * (cpu_seconds(family) - before) / seconds
            print(f"  {name:<50}{share:10.2f}{rate:8.0f}{sum(map(megabytes, family)):8.0f}", flush=True)


def key_to_paint(terminal: Terminal, presses: int) -> list[float]:
    """Among the waiting jobs, whose rows change only when the cursor moves."""
    delays = []
    for _ in range(presses):
        pump(terminal, random.uniform(0.03, 0.09))
        seen, began = b"", time.perf_counter()
        terminal.send("j")
        while CURSOR not in seen:
            seen += terminal.read(1)
            assert time.perf_counter() - began < 10, "the cursor did not move"
        delays.append(1000 * (time.perf_counter() - began))
    return delays


def at_work(bench: Bench, count: int, seconds: float) -> None:
    bench.write("busy.py", BUSY)
    bench.gputui("submit", "--priority", 1, "-", text=f"{sys.executable} -S busy.py\n" * 8)
    bench.gputui("resume")
    bench.gputui("stop")
    print(f"\nWith {count:,} jobs waiting and 8 running, the scheduler in the app")
    with bench.terminal(PROGRAM) as terminal:
        pump(terminal, 2 * SETTLE)
        process = psutil.Process(terminal.process.pid)
        assert bench.scheduler()["pid"] == process.pid
        before = cpu_seconds([process])
        print(f"  {'output with a log moving, B/s':<50}{pump(terminal, seconds):10,.0f}")
        print(f"  {'CPU, %':<50}{100 * (cpu_seconds([process]) - before) / seconds:10.1f}")
        terminal.send("l")
        pump(terminal, 2)
        print(f"  {'output with that log full-screen, B/s':<50}{pump(terminal, seconds / 2):10,.0f}")
        terminal.send("lo" + "j" * 12)
        pump(terminal, 2)
        delays = key_to_paint(terminal, 300)
        middle, high = median(delays), quantiles(delays, n=20)[-1]
        print(f"  {'key to paint, median and p95, ms':<50}{middle:10.1f}{high:8.1f}")
        sizes = []
        for _ in range(4):
            terminal.send("\x1b[6~" * 100 + "+")  # a hundred pages down, and a change of order
            pump(terminal, seconds)
            sizes.append(f"{megabytes(process):.0f}")
        print(f"  {f'memory every {seconds:.0f} s of paging, MB':<50}{', '.join(sizes):>20}")


CURVE = """
import math, random, sys, gputui
job, rate = gputui.current_job(), int(sys.argv[1])
for step in range(10_000):
    job.log(step=step, loss=math.exp(-step * rate / 1e5) + random.random() / 20 + rate / 200)
"""


def charting(bench: Bench, curves: int = 50) -> None:
    """Each key is timed until the last of its frame has arrived."""
    bench.write("curve.py", CURVE)
    bench.gputui("add", "--matrix", f"n=1..{curves}", sys.executable, "curve.py", "{n}")
    bench.gputui("wait")
    print(
        f"\n{f'Key to paint in a chart of {curves} curves of 10,000 points, ms':<60}{'median':>8}{'p95':>8}"
    )
    kinds = {
        "cursor": ["\x1b[D"],
        "zoom": "++--",
        "log scale": "L",
        "smoothing": "ssssSSSS",
        "next curve": "j",
    }
    with bench.terminal(PROGRAM) as terminal:
        pump(terminal, SETTLE)
        terminal.send("\x01C")
        terminal.until(lambda: f"/{curves}".encode() in terminal.output and b"Last values" in terminal.output)
        for name, keys in kinds.items():
            delays = []
            for key in islice(cycle(keys), 80):
                pump(terminal, random.uniform(0.05, 0.1))
                began = time.perf_counter()
                terminal.send(key)
                assert terminal.read(10), "nothing was painted"
                ended = time.perf_counter()
                while terminal.read(0.02):
                    ended = time.perf_counter()
                delays.append(1000 * (ended - began))
            print(f"  {name:<58}{median(delays):8.1f}{quantiles(delays, n=20)[-1]:8.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    common.describe_machine()
    programs = {"bare Textual": [sys.executable, "-c", BARE], "gputui": [PROGRAM]}
    if (BIN / "nvitop").exists():
        programs["nvitop"] = [str(BIN / "nvitop")]
    with dgx() as empty, dgx() as full:
        full.gputui("pause")
        full.gputui("add", "--name", "many", "--matrix", f"n=1..{arguments.jobs}", "sleep 9999.{n}")
        full.gputui("stop")
        contenders = {
            name: partial(first_frame, empty, command, LAST_GPU) for name, command in programs.items()
        }
        contenders[f"gputui, {arguments.jobs:,} jobs"] = partial(
            first_frame, full, [PROGRAM], LAST_GPU, b"n=9"
        )
        report("First frame with data, ms", interleaved(contenders, arguments.rounds), "bare Textual")
        at_rest(empty, programs, arguments.seconds)
        at_work(full, arguments.jobs, arguments.seconds)
    with dgx() as bench:
        charting(bench)


if __name__ == "__main__":
    main()
