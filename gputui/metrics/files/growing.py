"""What the readers of metric files share."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import BinaryIO

SLICE = 256 * 1024  # bytes for each call of `read`
_STEP_NAMES = ("trainer/global_step", "train/global_step", "global_step", "step", "iteration", "iter")
_EPOCH_NAMES = ("epoch", "train/epoch")
COUNTERS = frozenset((*_STEP_NAMES, *_EPOCH_NAMES))


def step_among(values: Mapping[str, float]) -> float | None:
    return next((values[name] for name in _STEP_NAMES if name in values), None)


def fold_among(numbers: dict[str, float]) -> float | None:
    return numbers.get("fold", numbers.get("Fold"))


def epoch_among(values: Mapping[str, float]) -> float | None:
    return next((values[name] for name in _EPOCH_NAMES if name in values), None)


class GrowingFile:
    """Its last record may be half written, and is then left for later."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0
        self.config: dict[str, str] = {}  # the settings that it holds
        self.trouble: str | None = None  # completes "metrics.csv …"
        self.final_size: int | None = None
        self.is_stuck = False  # what follows the offset cannot be read

    def end(self) -> None:
        """Its writer has gone."""
        try:
            self.final_size = os.stat(self.path).st_size
        except OSError:
            pass

    def read(self) -> bool:
        """Take in the next slice. True if there may be more."""
        try:
            with open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return self._read_from(file, os.fstat(file.fileno()).st_size)
        except FileNotFoundError:  # what was read stays true
            return False
        except OSError as error:
            if error.errno is None:  # not the file's: the keeper's alarm raises TimeoutError
                raise
            self._stick(f"cannot be read ({error.strerror})")
            return False

    def _read_from(self, file: BinaryIO, size: int) -> bool:
        raise NotImplementedError

    def _stick(self, trouble: str) -> None:
        self.trouble, self.is_stuck = trouble, True

    def _unstick(self) -> None:
        """Over NFS, what was just written may read as zeros for a moment."""
        if self.is_stuck:
            self.trouble, self.is_stuck = None, False
