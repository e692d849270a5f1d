"""What interactive jobs, and recording the code, cost."""

from __future__ import annotations

import sys
import time
from functools import partial
from statistics import median, quantiles

from benchmarks import common
from benchmarks.common import PROGRAM, Bench, interleaved, report
from gputui.system.disk import disk_usage

FILES, NO_OPS, KEYS = 500, 1000, 300


def executing(bench: Bench) -> None:
    def on_a_terminal(*words: str) -> float:
        began = time.perf_counter()
        with bench.terminal(*words) as terminal:
            terminal.process.wait()
            return 1000 * (time.perf_counter() - began)

    python, ours = (sys.executable, "-c", "pass"), (PROGRAM, "exec", "true")
    contenders = {
        "python -c pass": lambda: 1000 * bench.call(*python, text=""),
        "gputui exec true": lambda: 1000 * bench.call(*ours, text=""),
    }
    report("On pipes, ms", interleaved(contenders, 50), "python -c pass")
    contenders = dict(
        zip(contenders, (partial(on_a_terminal, *words) for words in (python, ours)), strict=True)
    )
    report("On a terminal, ms", interleaved(contenders, 50), "python -c pass")


def echoing(bench: Bench) -> None:
    delays = []
    with bench.terminal(PROGRAM, "exec", "stty raw -echo; echo ready; exec cat") as terminal:
        terminal.until(lambda: b"ready" in terminal.output)
        for _ in range(KEYS):
            time.sleep(0.01)
            began = time.perf_counter()
            terminal.send("x")
            while b"x" not in terminal.read(1):
                pass
            delays.append(1000 * (time.perf_counter() - began))
    figures = {"median": median(delays), "p99": quantiles(delays, n=100)[-1], "longest": max(delays)}
    report("From a key to the job's echo of it, ms", figures, "median")


def recording(outside: Bench, inside: Bench) -> None:
    for number in range(FILES):
        inside.write(f"pkg{number % 25}/module{number}.py", f"VALUE = {number}\n" * 300)
    inside.commit()
    places = {"outside a repository": outside, f"in one of {FILES} files": inside}

    def add(bench: Bench) -> float:
        seconds = bench.gputui("add", "true")
        time.sleep(0.1)  # the scheduler's own look at the code must not slow the other contender
        return 1000 * seconds

    def rate(bench: Bench) -> float:
        bench.queue_then_run(bench.no_ops(NO_OPS))
        return bench.rate(NO_OPS)

    for title, measure, rounds in (("Queueing one job, ms", add, 50), ("No-op jobs a second", rate, 15)):
        contenders = {name: partial(measure, bench) for name, bench in places.items()}
        report(title, interleaved(contenders, rounds), "outside a repository")


def snapshots(bench: Bench) -> None:
    def kilobytes_after(count: int) -> float:
        for _ in range(count // 10 or 1):
            bench.gputui("add", "--snapshot", "--matrix", f"n=1..{min(count, 10)}", "true {n}")
        bench.gputui("wait")
        left = [str(path) for path in (bench.folder / "state/jobs").glob("*/.snapshot*")]
        return disk_usage([bench.home.code, *left], 10**7) / 1024

    bench.gputui("rm", "--all")
    sizes = {"one": kilobytes_after(1)}
    began = time.perf_counter()
    sizes["1,000"] = kilobytes_after(1000)
    report("Disk taken by the code of snapshots, kB", sizes, "one")
    print(f"  They ran at {1000 / (time.perf_counter() - began):.0f} a second.")


def main() -> None:
    common.describe_machine()
    with common.bench() as outside, common.bench() as inside:
        outside.serve()
        inside.serve()
        executing(outside)
        echoing(outside)
        recording(outside, inside)
        snapshots(inside)


if __name__ == "__main__":
    main()
