"""How fast a log is read: python -m benchmarks.reading"""

from __future__ import annotations

import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from multiprocessing.pool import Pool
from statistics import fmean

from benchmarks.common import describe_machine, report
from gputui.metrics.watcher import Watcher

LINES = 100_000
_WORDS = "the quick brown fox jumps over a lazy dog near 3 towns on day 12".split()  # noqa: SIM905
FORMS: dict[str, Callable[[int], str]] = {
    "loss=V": lambda n: f"loss={random.random():.5f}",
    "step=N, return=V": lambda n: f"step={n}, return={100 * random.random():.2f}",
    "JSON": lambda n: f'{{"step": {n}, "loss": {random.random()}, "lr": 0.001}}',
    "a time, two counters and three metrics": lambda n: (
        f"2026-01-02 10:{n // 60 % 60:02}:{n % 60:02},123 INFO Epoch [{n // 5000 + 1}/300] "
        f"Step [{n % 5000 + 1}/5000] loss: {random.random():.4f} acc: {random.random():.3f} "
        f"lr: {random.random() / 1e4:.2e}"
    ),
    "prose with numbers, no two lines alike": lambda n: " ".join(random.choices(_WORDS, k=12)),
}


def read(form: str, lines: int) -> tuple[float, float]:
    """The seconds of processor time, and the megabytes at the peak."""
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/job.log", "w") as log:
            log.writelines(f"{FORMS[form](n)}\n" for n in range(lines))
        watcher, began = Watcher([log.name], f"{folder}/reports", None), time.process_time()
        while watcher.catch_up():
            pass
        watcher.conclude()
        return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compare(pool: Pool, form: str) -> tuple[float, float, float]:
    """The seconds for a short log and for one of ten times its length, and the megabytes for the latter.

    The short runs lie around the long one and last as long, so that noise falls on both alike.
    """
    before = [pool.apply(read, (form, LINES)) for _ in range(5)]
    seconds, peak = pool.apply(read, (form, 10 * LINES))
    after = [pool.apply(read, (form, LINES)) for _ in range(5)]
    return fmean(short for short, _ in before + after), seconds, peak


def main() -> None:
    describe_machine()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = {form: compare(pool, form) for form in FORMS}
    rates = {form: 10 * LINES / long for form, (_, long, _) in runs.items()}
    report("A million lines: lines a second of processor time", rates, "loss=V")
    report("Their time, over that of a tenth of them", {form: b / a for form, (a, b, _) in runs.items()}, "")
    report("Their peak of memory, MB", {form: peak for form, (_, _, peak) in runs.items()}, "")


if __name__ == "__main__":
    main()
