"""What the benchmarks share: a throw-away queue of the installed program, and ways to measure it."""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from tests.lab import Lab, eventually
from tests.terminal import Terminal

BIN = Path(sys.executable).parent
PROGRAM = str(BIN / "gputui")
SCREEN_SIZE = 160, 45


class Bench(Lab):
    def __init__(self, folder: str, settings: str) -> None:
        super().__init__(folder, settings)
        for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
            self.env.pop(name, None)
        self.executable = PROGRAM
        self.env["TERM"] = "xterm-256color"
        self.stamp, self.stamps = str(self.work / "stamp"), self.work / "stamps"
        subprocess.run(["cc", "-O", "-o", self.stamp, Path(__file__).with_name("stamp.c")], check=True)

    def call(self, *words: object, text: str | None = None) -> float:
        """Run any program, and give the seconds that it took."""
        began = time.perf_counter()
        result = subprocess.run(
            list(map(str, words)), cwd=self.work, env=self.env, input=text, text=True, capture_output=True
        )
        assert result.returncode == 0, (words, result.stderr)
        return time.perf_counter() - began

    def gputui(self, *words: object, text: str | None = None) -> float:
        return self.call(self.executable, *words, text=text)

    def serve(self) -> psutil.Process:
        child = self.start("serve", program=[PROGRAM])
        eventually(lambda: (self.scheduler() or {}).get("pid") == child.pid, "the scheduler")
        return psutil.Process(child.pid)

    def stamping(self, milliseconds: int = 0) -> str:
        return f"{self.stamp} {self.stamps} {milliseconds}"

    def no_ops(self, count: int) -> list[str]:
        """The first and the last say when they ran."""
        return [self.stamping(), *["true"] * (count - 2), self.stamping()]

    def take_stamps(self, count: int) -> list[tuple[float, ...]]:
        """Once there are this many. It looks seldom, so as not to compete for the processor."""
        deadline = time.monotonic() + 900
        while not self.stamps.exists() or len(lines := self.stamps.read_text().splitlines()) < count:
            assert time.monotonic() < deadline, "the jobs did not run"
            time.sleep(0.1)
        self.stamps.unlink()
        return sorted(tuple(map(float, line.split())) for line in lines)

    def rate(self, count: int) -> float:
        first, last = self.take_stamps(2)
        return count / (last[1] - first[0])

    def gap(self, count: int) -> float:
        """The median, in milliseconds."""
        return 1000 * median(later[0] - earlier[1] for earlier, later in pairwise(self.take_stamps(count)))

    def queue_then_run(self, commands: Sequence[str], *flags: object) -> None:
        self.gputui("pause")
        self.gputui("submit", *flags, "-", text="\n".join(commands))
        self.gputui("resume")

    @contextmanager
    def terminal(self, *command: str) -> Iterator[Terminal]:
        terminal = Terminal(command, self.env, self.work, SCREEN_SIZE, emulate=False)
        try:
            yield terminal
            terminal.process.terminate()
            terminal.ends()
        finally:
            terminal.close()


@contextmanager
def bench(settings: str = "simulate: 4x24G") -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="gputui-benchmark-") as folder:
        made = Bench(folder, settings)
        try:
            yield made
        finally:
            made.close()


@contextmanager
def drained(terminal: Terminal) -> Iterator[None]:
    done = threading.Event()

    def drain() -> None:
        while not done.is_set():
            terminal.read(0.2)

    thread = threading.Thread(target=drain)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Medians. Taking turns, in a shuffled order, spreads the machine's moods evenly."""
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name in random.sample(list(contenders), len(contenders)):
            figures[name].append(contenders[name]())
    return {name: median(values) for name, values in figures.items()}


def report(title: str, figures: Mapping[str, float], base: str) -> None:
    print(f"\n{title:<52}{'':>10}   / {base}")
    for name, figure in figures.items():
        ratio = f"{figure / figures[base]:8.2f}" if figures.get(base) else ""
        print(f"  {name:<50}{figure:10,.{0 if figure >= 100 else 2}f}{ratio}", flush=True)


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    """From the kernel's nanosecond counters: ticks are too coarse for an idle program."""
    tasks = (task for process in processes for task in Path(f"/proc/{process.pid}/task").iterdir())
    exact = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    ticks = sum(
        sum(process.cpu_times()[:2]) for process in processes
    )  # these include threads that have ended
    return exact if exact >= ticks else ticks


def megabytes(process: psutil.Process, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def describe_machine() -> None:
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].splitlines()[:1]
    print(f"{os.cpu_count()} cores{''.join(model).replace(chr(9), '')}; Python {sys.version.split()[0]}")
