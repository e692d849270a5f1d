"""Dispatch, beside that of an earlier commit, which is installed into an environment of its own."""

from __future__ import annotations

import argparse
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from benchmarks.common import PROGRAM, Bench, bench, describe_machine
from tests.fake_nvml import fake_nvml_environment, idle_machine, write_state
from tests.lab import ROOT

JOBS, GAPS = 1000, 20
SETTINGS = {
    "Simulated GPUs": "simulate: 4x24G",
    "The stand-in for NVML, with no claims": "claims_dir: none",
    "The stand-in for NVML, with claims": "",
}


def install(revision: str, folder: str) -> str:
    source = Path(folder, "source")
    source.mkdir()
    archive = subprocess.run(["git", "archive", revision], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([f"{folder}/bin/pip", "install", "-q", "--disable-pip-version-check", source], check=True)
    return f"{folder}/bin/gputui"


def start(stack: ExitStack, program: str, settings: str) -> Bench:
    queue = stack.enter_context(bench())
    queue.executable = program
    if "simulate" not in settings:
        nvml = queue.folder / "nvml"
        queue.env.update(fake_nvml_environment(nvml, "workstation"))
        write_state(nvml, idle_machine(4))
    queue.settings(settings)
    probe = subprocess.run([program, "gpus"], env=queue.env, capture_output=True, text=True)
    if "claims_dir" in probe.stderr:  # it is from before queues saw each other
        queue.claims = None
        queue.settings("" if "claims_dir" in settings else settings)
    queue.gputui("stop")
    queue.start("serve", program=[program])
    stack.callback(queue.gputui, "stop")
    return queue


def rate_of(command: str) -> Callable[[Bench], float]:
    def rate(queue: Bench) -> float:
        queue.queue_then_run([queue.stamping(20)] * 4)  # so that the keepers are there
        queue.take_stamps(4)
        queue.queue_then_run([queue.stamping(), *[command] * (JOBS - 2), queue.stamping()])
        return queue.rate(JOBS)

    return rate


def gap(queue: Bench) -> float:
    queue.queue_then_run([queue.stamping(20)] * GAPS, "--on", 0)
    return queue.gap(GAPS)


def compare(title: str, measure: Callable[[Bench], float], queues: list[Bench], rounds: int) -> None:
    figures: dict[Bench, list[float]] = {queue: [] for queue in queues}
    for _ in range(rounds):
        for queue in random.sample(queues, len(queues)):
            figures[queue].append(measure(queue))
    then, now = figures.values()
    low, middle, high = quantiles(ours / theirs for ours, theirs in zip(now, then, strict=True))
    ratios = f"{middle:8.2f}   {low:.2f} to {high:.2f}"
    print(f"  {title:<44}{median(then):10,.2f}{median(now):10,.2f}{ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory(prefix="gputui-earlier-") as folder:
        programs = install(arguments.revision, folder), PROGRAM
        for title, settings in SETTINGS.items():
            print(f"\n{title:<46}{arguments.revision[:9]:>10}{'now':>10}   ratio   middle half of the rounds")
            with ExitStack() as stack:
                queues = [start(stack, program, settings) for program in programs]
                compare("No-op jobs a second", rate_of("true"), queues, arguments.rounds)
                compare("Gap between jobs, ms", gap, queues, 4 * arguments.rounds)
                compare(
                    "Jobs that print a metric, a second", rate_of("echo loss=1"), queues, arguments.rounds
                )


if __name__ == "__main__":
    main()
