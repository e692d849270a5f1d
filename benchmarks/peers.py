"""Each queue that is installed, behind one call: have these commands waiting, then run so many at a time."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.common import BIN, Bench
from tests.lab import eventually


class Peer(NamedTuple):
    run: Callable[[list[str], int], object]
    batch: int  # how many no-ops it is given: some hold few, and some are slow
    add: tuple[str, ...] = ()  # its command to queue one job
    pid: int | None = None


def _path(name: str) -> str | None:
    return shutil.which(name, path=f"{BIN}:{os.environ['PATH']}")


@contextmanager
def peers(bench: Bench) -> Iterator[dict[str, Peer]]:
    bench.env.update(HOME=str(bench.work), XDG_RUNTIME_DIR=str(bench.work), TMPDIR=str(bench.work))
    bench.env["TS_SOCKET"] = str(bench.work / "tsp.socket")
    found = {}
    if tsp := _path("tsp"):
        found["task-spooler"] = Peer(
            lambda commands, slots: _spool(bench, tsp, commands, slots), 900, (tsp, "true")
        )
    if parallel := _path("parallel"):
        found["parallel"] = Peer(
            lambda commands, slots: bench.call(
                parallel, "--will-cite", f"-j{slots}", text="\n".join(commands)
            ),
            300,
        )
    if simple := _path("simple_gpu_scheduler"):
        found["simple-gpu-scheduler"] = Peer(
            lambda commands, slots: bench.call(simple, "--gpus", *range(slots), text="\n".join(commands)),
            2000,
        )
    if (pueue := _path("pueue")) and (daemon := _path("pueued")):
        pid = bench.start(program=[daemon], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).pid
        eventually(
            lambda: not subprocess.run([pueue, "status"], env=bench.env, capture_output=True).returncode
        )
        found["pueue"] = Peer(
            lambda commands, slots: _pueue(bench, pueue, commands, slots), 24, (pueue, "add", "true"), pid
        )
    absent = {"task-spooler", "parallel", "simple-gpu-scheduler", "pueue"} - found.keys()
    if absent:
        print(f"not installed, so left out: {', '.join(sorted(absent))}")
    try:
        yield found
    finally:
        if tsp:
            bench.call(tsp, "-K")


def _spool(bench: Bench, tsp: str, commands: list[str], slots: int) -> None:
    """It cannot pause, so a first job takes every slot until the rest are queued."""
    gate = bench.work / "gate"
    os.mkfifo(gate)
    script = [f"{tsp} -C", f"{tsp} -S {slots}", f"{tsp} -N {slots} cat {shlex.quote(str(gate))}"]
    script += [f"{tsp} {command}" for command in commands]
    subprocess.run(["sh", "-c", "\n".join(script)], env=bench.env, stdout=subprocess.DEVNULL, check=True)
    gate.write_text("")
    gate.unlink()


def _pueue(bench: Bench, pueue: str, commands: list[str], slots: int) -> None:
    for words in (
        ["wait"],
        ["clean"],
        ["parallel", slots],
        ["pause"],
        *(["add", one] for one in commands),
        ["start"],
    ):
        bench.call(pueue, *words)
