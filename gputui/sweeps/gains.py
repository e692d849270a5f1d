"""What a sweep has gained over time: its best score so far, and the time that early stopping saved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from gputui.model.records import Counts
from gputui.model.states import Shown
from gputui.sweeps.ranking import Ranking


class StoppedEarly(NamedTuple):
    seconds: float
    gpus: int
    word: Shown


class Timed(Protocol):
    def succeeded_in_order(self) -> list[int]: ...
    def ends(self, ids: list[int]) -> dict[int, float]: ...
    def span(self) -> tuple[float | None, float | None]: ...
    def stopped_early(self) -> list[StoppedEarly]: ...
    def usual_seconds(self) -> float | None: ...


class NewBest(NamedTuple):
    """A result that beat all before it."""

    job: int
    seconds: float  # since the sweep began
    score: float


class Gains(NamedTuple):
    records: tuple[NewBest, ...] = ()
    seconds: float = 0  # until its last end
    dropped: Counts = {}  # noqa: RUF012
    saved_seconds: float | None = None
    on_gpus: bool = True  # the saving is then of GPU time


def gains_of(trials: Timed, ranking: Ranking) -> Gains:
    first, last = trials.span()
    if first is None or last is None or (ranking.goal and not ranking.has_direction):
        return Gains()
    best: dict[int, float] = {}
    sign, least = -1 if ranking.maximise else 1, float("inf")
    for job, score in _results_in_order(trials, ranking):
        if sign * score < least:
            best[job], least = score, sign * score
    ends, stopped = trials.ends(list(best)), trials.stopped_early()
    records = tuple(NewBest(job, ends[job] - first, score) for job, score in best.items())
    saved = _saved_seconds(stopped, trials.usual_seconds()) if stopped else None
    dropped = dict(Counter(trial.word for trial in stopped))
    return Gains(records, last - first, dropped, saved, any(trial.gpus for trial in stopped))


def _results_in_order(trials: Timed, ranking: Ranking) -> Iterator[tuple[int, float]]:
    """With `--repeat`, a result is a setting's mean, which comes with the last of its trials."""
    seen = Counter[int]()
    for job in trials.succeeded_in_order():
        if mean := ranking.means.get(job):
            seen[mean.place] += 1
            if seen[mean.place] == mean.trials:
                yield job, mean.value
        elif not ranking.means and job in ranking.scores and not ranking.caveat(job):
            yield job, ranking.scores[job].value


def _saved_seconds(stopped: list[StoppedEarly], usual: float | None) -> float | None:
    """Estimate it from the trials that finished. A trial's own progress would multiply its start-up."""
    if usual is None:
        return None
    return sum(max(0, usual - trial.seconds) * max(1, trial.gpus) for trial in stopped)
