"""A handle on one job."""

from __future__ import annotations

from typing import Any, Generic, TypeVar, overload

from gputui.api.access import Access
from gputui.client.waiting import wait_for
from gputui.core import states
from gputui.core.errors import InputError
from gputui.core.options import parse_option
from gputui.core.units import format_duration, parse_duration
from gputui.display.answers import ALREADY_DONE, what_was_refused
from gputui.store.records import Record

T = TypeVar("T")
REMOVED = "it was removed from the queue before its end was seen"


class _Field(Generic[T]):
    """Read from the queue each time, so a handle is never out of date."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, job: None, owner: type) -> _Field[T]: ...
    @overload
    def __get__(self, job: Job, owner: type) -> T: ...
    def __get__(self, job: Job | None, owner: type) -> Any:
        if job is None:
            return self
        job._outcome_read |= self._name in ("state", "exit_code", "signal")
        return job._current()[self._name]

    def __set__(self, job: Job, value: None) -> None:
        raise AttributeError(f"a job's {self._name} cannot be assigned to")


class Job:
    """One job, from a Queue or a future. Its attributes are the fields of `gputui ls --json`.

    Once the job is removed they keep the values last seen, and the methods raise InputError.
    """

    name = _Field[str | None]()
    state = _Field[str]()
    command = _Field[str | list[str]]()
    cwd = _Field[str]()
    priority = _Field[int]()
    gpus = _Field[int]()
    gpu_memory = _Field[int | str | None]()
    devices = _Field[list[str]]()
    attempt = _Field[int]()
    exit_code = _Field[int | None]()
    signal = _Field[int | None]()
    submitted_at = _Field[float]()
    started_at = _Field[float | None]()
    ended_at = _Field[float | None]()
    log = _Field[str]()
    sweep = _Field[str | None]()
    params = _Field[dict[str, str]]()
    progress = _Field[float | None]()
    eta = _Field[float | None]()
    metrics = _Field[dict[str, float]]()
    peak_gpu_memory = _Field[int | None]()

    def __init__(self, access: Access, job_id: int, seen: Record | None) -> None:
        self._access, self._id, self._seen = access, job_id, seen
        self._outcome_read = False  # by this, Queue.map knows that its `parse` has seen a failure

    @property
    def id(self) -> int:
        return self._id

    @property
    def reason(self) -> str | None:
        """Why it waits, or why it failed."""
        record, self._outcome_read = self._current(), True
        waits = record["state"] in states.WAITING
        reasons = self._access.client.ask("explain", ids=[self._id]) if waits else {}
        reason: str | None = reasons.get(self._id, record["reason"])
        return reason

    def wait(self, timeout: float | str | None = None) -> Job:
        """Until it has ended, however it ends. Raises TimeoutError if `timeout` passes first."""
        seconds = None if timeout is None else _seconds(timeout)
        if self._last_known()["state"] in states.ACTIVE:
            ended = seconds != 0 and wait_for(self._access.home, [self._id], seconds)
            state = self.state
            if not ended and state in states.ACTIVE:
                raise TimeoutError(f"job {self._id} is still {state} after {format_duration(seconds or 0)}")
        return self

    def output(self, *, stderr: bool = False) -> str:
        """What its latest attempt has printed. `stderr` is for a job with `split_stderr`."""
        record = self._read()
        if record is None:
            raise self._gone()
        if stderr and not record["stderr_log"]:
            raise InputError(f"job {self._id} has one log for both streams; add it with split_stderr=True")
        try:
            with open(record["stderr_log" if stderr else "log"], "rb") as file:
                return file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""

    def cancel(self) -> None:
        """Stop it, or see that it never starts. `wait` tells when it is gone."""
        self._steer("cancel")

    def requeue(self) -> None:
        """Run it again under the same id. If it is running, it is stopped first."""
        self._steer("requeue", running=True)

    def hold(self) -> None:
        self._steer("hold")

    def release(self) -> None:
        self._steer("release")

    def set_priority(self, priority: int) -> None:
        self._steer("priority", value=parse_option("priority", priority))

    def remove(self) -> None:
        """Delete an ended job, with its logs and its folder."""
        self._read()  # the last chance to see how it ended
        self._steer("remove")

    def _steer(self, action: str, **arguments: object) -> None:
        answer = self._access.client.steer(action, {"ids": [self._id]}, **arguments)
        if not answer["done"] and not answer["refused"]:
            raise self._gone()
        if any(state not in ALREADY_DONE.get(action, ()) for _, state in answer["refused"]):
            raise InputError(what_was_refused(action, answer))

    def _gone(self) -> InputError:
        return InputError(f"there is no job {self._id}")

    def _read(self) -> Record | None:
        records = self._access.records([self._id])
        if records:
            self._seen = records[0]
        return records[0] if records else None

    def _last_known(self) -> Record:
        if record := self._read():
            return record
        if self._seen is None:
            raise self._gone()
        if self._seen["state"] in states.ACTIVE:  # or a loop that waits for its end would never finish
            self._seen = {**self._seen, "state": states.LOST, "reason": REMOVED, "eta": None}
        return self._seen

    def _current(self) -> Record:
        self._access.refresh()
        return self._last_known()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[str, int]:
        return self._access.home.folder, self._id

    def __repr__(self) -> str:
        record = self._read()
        if record is None:
            return f"<Job {self._id} removed>"
        return f"<Job {self._id} {record['state']}: {repr(record['name'] or record['command'])[:80]}>"


def _seconds(timeout: float | str) -> float:
    """What is left until a deadline may well be negative."""
    return max(0, timeout) if isinstance(timeout, (int, float)) else parse_duration(timeout)


def handles(access: Access, ids: list[int]) -> list[Job]:
    seen = {record["id"]: record for record in access.records(ids)}
    return [Job(access, job_id, seen.get(job_id)) for job_id in ids]


def how_it_ended(record: Record) -> str:
    """For a job that did not succeed."""
    words = states.in_past_tense(record["state"])
    reason = record["reason"] or words
    return f"job {record['id']} " + (reason if reason.startswith(words) else f"{words}: {reason}")
