"""A keeper inside a Slurm allocation. It talks to nobody: its journal is on the shared file system."""

from __future__ import annotations

import marshal
import os
import select
import sys

from gputui.keeper import journal
from gputui.keeper.attempt import Attempt, Signals
from gputui.system.processes import original_environment

RECALLED = "recalled"


def claim(folder: str, claimant: str) -> bool:
    """One launch is claimed once: by the Slurm job that runs it, or by the scheduler taking it back.

    Making a symbolic link is atomic on NFS too, and its target says who won.
    """
    try:
        os.symlink(claimant, f"{folder}/claim")
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def main() -> None:
    folder = sys.argv[2]
    signals = Signals()
    if not claim(folder, os.environ["SLURM_JOB_ID"]):
        return
    with open(f"{folder}/order", "rb") as file:
        order = marshal.load(file)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    fd = journal.create(f"{folder}/journal")
    attempt = Attempt(order, {**original_environment(), **order["set"]}, fd)
    os.fsync(fd)
    while not attempt.over:
        select.select([signals.fd], [], [], min(60, attempt.seconds_to_wait()))
        if signals.terminated():
            attempt.stop("slurm", already_signalled=True)
        if attempt.advance():
            journal.write_report(fd, attempt.record, attempt.report)
    os.fsync(fd)
    result = attempt.record["result"]
    status = result.get("status", 1)
    sys.exit(status if status >= 0 else 128 - status)  # for sacct, and for whoever reads squeue
