"""Writing a job's progress and metrics for its keeper, at a pace that costs a tight loop little."""

from __future__ import annotations

import _thread
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Timer

INTERVAL = 0.1


class Reporter:
    """Of what comes within an interval, the latest values are written at its end."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = _thread.RLock()  # a signal handler may report too
        self._progress: tuple[float, float] | None = None
        self._metrics: dict[str, float] = {}
        self._timer: Timer | None = None
        self._due = 0.0

    def progress(self, done: float, total: float) -> None:
        with self._lock:
            self._progress = done, total
            self._flush_soon()

    def metrics(self, values: dict[str, float]) -> None:
        with self._lock:
            self._metrics.update(values)
            self._flush_soon()

    def _flush_soon(self) -> None:
        left = self._due - time.monotonic()
        if left <= 0:
            self.flush()
        elif self._timer is None:
            from threading import Timer

            self._timer = Timer(left, self.flush)
            self._timer.daemon = False  # so the last values are written, even where atexit does not run
            try:
                self._timer.start()
            except RuntimeError:  # the interpreter is exiting, or out of threads
                self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            report = {"progress": self._progress, "metrics": self._metrics}
            self._timer, self._progress, self._metrics = None, None, {}
            if any(report.values()):
                self._write({key: value for key, value in report.items() if value})
                self._due = time.monotonic() + INTERVAL

    def _write(self, report: dict[str, object]) -> None:
        import json

        try:
            # One appending write a line, so that the processes of a job do not mix theirs.
            file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                os.write(file, f"{json.dumps(report)}\n".encode())
            finally:
                os.close(file)
        except OSError:
            pass  # a full disk may cost the progress bar, but not the run
