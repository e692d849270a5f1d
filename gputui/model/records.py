"""Jobs as the front ends read them. Times are Unix seconds and sizes are MiB. No environment is here."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from gputui.model.causes import DROPPED, CauseKind
from gputui.model.code import Code, PublicCode
from gputui.model.ids import on_host
from gputui.model.option_types import Command, Options
from gputui.model.options import is_interactive
from gputui.model.report import MetricNotes, RunStart
from gputui.model.states import QUEUED, RUNNING, Shown, State, shown
from gputui.model.units import format_duration

Counts = dict[Shown, int]
UNDRAWN = "state:undrawn"  # the filter for the waiting trials of a search, which share one row


def notes_in_words(notes: MetricNotes) -> list[str]:
    stale = notes["stale"]
    if not stale:
        return list(notes["troubles"])
    names = ", ".join(stale[:3]) + (f" and {len(stale) - 3} more" if stale[3:] else "")
    return [f"{names} may be stale, since not all that followed was read", *notes["troubles"]]


def stall_in_words(seconds: float) -> str:
    return f"stalled: no output, metric or GPU use for {format_duration(seconds)}"


def is_overdue(eta_at: float | None, now: float) -> bool:
    """Tell whether the job has outlasted its estimate. Reports take a moment to arrive."""
    return eta_at is not None and now > eta_at + 2


@dataclass(slots=True, kw_only=True)
class AttemptRecord:
    attempt: int = 1
    state: State = QUEUED
    started_at: float | None = None
    ended_at: float | None = None
    devices: list[str] = field(default_factory=list)
    exit_code: int | None = None
    signal: int | None = None
    reason: str | None = None
    peak_gpu_memory: int | None = None
    peak_ram: int | None = None
    cpu_time: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    notes: MetricNotes | None = None
    slurm_id: str | None = None
    node: str | None = None
    host: str | None = None  # None is this machine
    folder: str = ""
    log: str = ""
    stderr_log: str | None = None

    @property
    def stale_metrics(self) -> list[str]:
        return self.notes["stale"] if self.notes else []

    @property
    def run_starts(self) -> dict[str, list[RunStart]]:
        """Return them for the curves that several trainings share."""
        starts = self.notes.get("starts", {}) if self.notes else {}
        return {name: each for name, each in starts.items() if len(each) > 1}

    def counts_epochs(self, metric: str) -> bool:
        """Tell whether the steps of this metric are known to be epochs."""
        return bool(self.notes and metric in self.notes.get("in_epochs", ()))

    def log_of(self, stderr: bool) -> str:
        """Where the streams are not split, one log has both."""
        return (self.stderr_log if stderr else None) or self.log


@dataclass(slots=True, kw_only=True)
class JobRecord(AttemptRecord):
    """This is a job with its latest attempt, except that `metrics` are those of `metrics_attempt`."""

    id: int
    name: str | None
    command: Command
    cwd: str
    options: Options  # shared between records: do not change it
    params: dict[str, str]
    priority: int
    submitted_at: float
    tags: list[str] = field(default_factory=list)
    note: str | None = None  # the user's
    sweep: str | None = None
    metric: str | None = None  # what ranks its sweep
    metrics_attempt: int = 1
    progress: float | None = None
    eta_at: float | None = None
    warning: str | None = None
    booked_gpu_memory: int | None = None
    stop_cause: CauseKind | None = None
    ran_out_of_memory: bool = False  # in an earlier attempt, so it now books more
    frozen: bool = False
    is_undrawn: bool = False  # a search has not chosen its parameters
    submitted_code: Code | None = None
    ran_code: Code | None = None  # in its latest attempt
    has_older_code: bool = False  # it waits, and what it will run has been edited since
    quiet_since: float | None = None  # once it counts as stalled

    @property
    def sweep_word(self) -> str | None:
        """Return its sweep as a user names it here."""
        return self.sweep and on_host(self.host, self.sweep)

    @property
    def shown_state(self) -> Shown:
        return shown(self.state, self.stop_cause)

    @property
    def gpus(self) -> int:
        return self.options["gpus"]

    @property
    def gpu_memory(self) -> int | str | None:
        return self.options.get("gpu_memory")

    @property
    def backend(self) -> str:
        return self.options["backend"]

    @property
    def recorded_code(self) -> Code | None:
        return self.submitted_code if self.started_at is None else self.ran_code

    @property
    def code_changed(self) -> bool:
        ran, submitted = self.ran_code, self.submitted_code
        if ran is None or submitted is None:
            return False
        return "missed" in ran if "named" in ran else ran["tree"] != submitted["tree"]

    @property
    def missed_edits(self) -> list[str]:
        """Return the edited files that it may have read, although it was to run its submitted code."""
        return self.ran_code.get("missed", []) if self.ran_code else []

    @property
    def code(self) -> PublicCode | None:
        code = self.recorded_code
        return code and {
            "commit": code["commit"],
            "dirty": code["dirty"],
            "tree": code["tree"],
            "changed": self.code_changed,
        }

    @property
    def is_interactive(self) -> bool:
        return is_interactive(self.options)

    @property
    def is_being_read(self) -> bool:
        return self.state == RUNNING and bool(self.notes and self.notes.get("is_reading"))

    @property
    def is_stopping(self) -> bool:
        return self.stop_cause is not None and self.ended_at is None

    @property
    def was_dropped(self) -> bool:
        """It was not worth finishing, or all that it waited for was not. That is no failure."""
        return self.stop_cause in DROPPED and self.ended_at is not None

    def seconds_left(self, now: float) -> float | None:
        is_moving = self.state == RUNNING and not self.frozen and self.quiet_since is None
        return (
            max(0, self.eta_at - now)
            if self.eta_at and is_moving and not is_overdue(self.eta_at, now)
            else None
        )


class Dependency(NamedTuple):
    label: str
    success: bool  # they must succeed, not merely end
    jobs: list[int]


Sort = Literal["queue", "id", "name", "priority", "time", "progress", "memory"]


class Query(NamedTuple):
    """The rows of the screen's table."""

    text: str = ""
    sort: Sort = "queue"
    reverse: bool = False
    folded: frozenset[int] = frozenset()  # sweeps that are one row, which has the negative of their id

    @property
    def is_volatile(self) -> bool:
        """Tell whether its rows may change although no job has come, gone or moved."""
        return self.sort in ("time", "progress", "memory") or any(sign in self.text for sign in "<>")


class KeyedRow(NamedTuple):
    """A row with what it is sorted by, so that several hosts' rows can be merged."""

    entry: int
    part: int
    figure: float
    text: str
    per_second: int  # what the figure gains from a clock that is a second ahead
