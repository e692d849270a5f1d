"""What an empty Executor call costs, beside a bare interpreter and a process pool that reuses no process.

    python benchmarks/executor.py [--rounds N]

In each round they take turns, in a shuffled order, at a few calls one after another. The queue is a
throw-away one, in the folder that TMPDIR names: a submission waits for that disk. Needs Python 3.11.
"""

import os
import sys
import time

# The pool's children import this file again, so what only the parent needs is imported in its functions.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

BARE, POOL = "python -c pass", "ProcessPoolExecutor, spawn"
WARM_UP, CALLS = 1, 5


def empty() -> None:
    """Sent by value, as a script's functions are, so the call has to load cloudpickle."""


def pool_call(function: "Callable[[], object]") -> float:
    """A pool for each turn, as a kept one would start its next process during the others' turns."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return timed(lambda: pool.submit(function).result())


def timed(action: "Callable[[], object]") -> float:
    began = time.perf_counter()
    for _ in range(CALLS):
        action()
    return (time.perf_counter() - began) / CALLS


def measure(rounds: int) -> dict[str, list[float]]:
    import random
    import subprocess

    import gputui

    with gputui.Executor() as executor:
        contenders = {
            BARE: lambda: timed(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True)),
            POOL: lambda: pool_call(empty),
            "Executor, a module's function": lambda: timed(lambda: executor.submit(os.getpid).result()),
            "Executor, a script's function": lambda: timed(lambda: executor.submit(empty).result()),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(WARM_UP + rounds):
            for name in random.sample(list(contenders), len(contenders)):
                seconds[name].append(contenders[name]())
    return {name: figures[WARM_UP:] for name, figures in seconds.items()}


def main() -> None:
    import argparse
    import tempfile
    from statistics import median

    from gputui.client.connection import stop_scheduler
    from gputui.system.home import Home

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    if sys.flags.dont_write_bytecode:
        print("bytecode is not being cached, so each call may compile gputui's modules", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="gputui-benchmark-") as folder:
        os.environ.update(GPUTUI_HOME=folder, GPUTUI_SIMULATE="1x24G")
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        try:
            medians = {name: median(figures) for name, figures in measure(rounds).items()}
        finally:
            stop_scheduler(Home.locate())
    print(f"{f'Median of {rounds}':32}{'ms/call':>8}{'/ bare':>9}{'/ pool':>9}")
    for name, seconds in medians.items():
        print(f"{name:32}{seconds * 1000:8.1f}{seconds / medians[BARE]:9.2f}{seconds / medians[POOL]:9.2f}")


if __name__ == "__main__":
    main()
