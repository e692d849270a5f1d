"""Where the gap between two jobs goes, by the times of system calls. Needs perf, and the right to trace."""

from __future__ import annotations

import subprocess
from bisect import bisect
from itertools import pairwise
from statistics import median

from benchmarks import common
from benchmarks.common import PROGRAM, Bench
from benchmarks.dispatch import JOB_MILLISECONDS
from tests.lab import eventually

JOBS = 500
Step = tuple[str, str | None]  # what happens, and the tracepoint that ends it
EXIT: Step = "The job exits, and is reaped", "syscalls:sys_exit_wait4"
START: Step = "The next is spawned, and loads", None
OURS = [
    EXIT,
    ("The keeper writes down the result", "syscalls:sys_enter_sendto"),
    ("The scheduler wakes, and hears of it", "syscalls:sys_exit_recvfrom"),
    ("It decides, and changes the rows", "syscalls:sys_enter_pwrite64"),
    ("It commits, and makes the order", "syscalls:sys_enter_sendto"),
    ("The keeper wakes, and hears of it", "syscalls:sys_exit_recvfrom"),
    ("It makes the claim, the log and the folder", "syscalls:sys_enter_clone3"),
    START,
]
XARGS = [EXIT, ("It reads the next argument", "syscalls:sys_enter_clone"), START]


def traced(bench: Bench, steps: list[Step]) -> list[str]:
    """To put before a command. It follows that process and its descendants alone."""
    events = ",".join({event for _, event in steps if event})
    return ["perf", "record", "-q", "-k", "monotonic", "-e", events, "-o", f"{bench.folder}/trace", "--"]


def report(title: str, bench: Bench, steps: list[Step], stamps: list[tuple[float, ...]]) -> None:
    script = ["perf", "script", "-F", "time,event", "-i", f"{bench.folder}/trace"]
    times: dict[str, list[float]] = {}
    for line in subprocess.check_output(script, text=True).splitlines():
        at, event = (word.rstrip(":") for word in line.split())
        times.setdefault(event, []).append(float(at))
    gaps = []
    for (_, ended), (began, _) in pairwise(stamps):
        moments = [ended]
        for _, event in steps:
            moments.append(times[event][bisect(times[event], moments[-1])] if event else began)
        if moments == sorted(moments):  # or something else came between
            gaps.append([1000 * (later - earlier) for earlier, later in pairwise(moments)])
    print(f"\n{title}, median ms of {len(gaps)} gaps")
    for (name, _), spans in zip(steps, zip(*gaps, strict=True), strict=True):
        print(f"  {name:<50}{median(spans):8.2f}")
    print(f"  {'The whole':<50}{median(map(sum, gaps)):8.2f}")


def main() -> None:
    common.describe_machine()
    with common.bench() as bench:
        perf = bench.start("serve", program=[*traced(bench, OURS), PROGRAM])
        eventually(bench.scheduler, "the scheduler")
        bench.queue_then_run([bench.stamping(JOB_MILLISECONDS)] * JOBS, "--on", 0)
        stamps = bench.take_stamps(JOBS)
        bench.gputui("stop")
        perf.wait()
        report("gputui", bench, OURS, stamps)

        xargs = ["xargs", "-n1", bench.stamp, bench.stamps]
        bench.call(*traced(bench, XARGS), *xargs, text=f"{JOB_MILLISECONDS}\n" * JOBS)
        report("xargs", bench, XARGS, bench.take_stamps(JOBS))


if __name__ == "__main__":
    main()
