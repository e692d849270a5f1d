"""How much disk files take."""

from __future__ import annotations

import os

EMPTY_FOLDER = 4096


def disk_usage(paths: list[str], most_entries: int) -> int:
    """Bytes, folders included. It stops after `most_entries`, so that a job's data set costs little."""
    total, pending = 0, list(paths)
    while pending and most_entries > 0:
        path = pending.pop()
        most_entries -= 1
        try:
            status = os.lstat(path)
            total += status.st_blocks * 512
            if status.st_mode >> 12 == 0o04:
                pending += [f"{path}/{name}" for name in os.listdir(path)]
        except OSError:
            continue
    return total
