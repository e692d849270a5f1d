"""How a job's end is told in Python."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gputui.api.job import Job


class Cancelled(Exception):
    """The job was told to stop. Raised inside it by `progress`, and outside it by its future."""

    __module__ = "gputui"


class JobFailed(Exception):
    """A job gave no result. `job.state`, `job.reason` and `job.output()` say why."""

    __module__ = "gputui"

    def __init__(self, message: str, job: Job) -> None:
        super().__init__(message)
        self.job = job

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.job)
