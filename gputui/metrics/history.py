"""A job's curves over all its attempts."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Container, Iterator, Mapping
from math import inf, isnan
from typing import TypedDict

from gputui.metrics.names import AFTERWARDS, KNOB, kind_of, split_in
from gputui.metrics.runs import keeps_its_progress
from gputui.metrics.series import Series, plain_step
from gputui.model.folds import first_trained
from gputui.model.report import MetricNotes, RunStart

Attempts = Mapping[int, Mapping[str, Series]]  # in order; for each, its series by name
Pieces = list[tuple[int, Series]]  # of one curve, each with its attempt


class _InARun(TypedDict, total=False):
    run: int  # from 1, where several trainings share its curve


class Point(_InARun):
    id: int
    attempt: int
    name: str
    step: float
    time: float | None
    value: float


def joined(
    attempts: Attempts, succeeded: Container[int] = (), notes: Mapping[int, MetricNotes] | None = None
) -> dict[str, Pieces]:
    """An attempt that resumes supersedes the steps that it repeats, and one that starts over all of them."""
    curves: dict[str, Pieces] = {}
    for attempt, reported in attempts.items():
        so_far = {name: whole(pieces) for name, pieces in curves.items()}
        by_name = {name: _past_its_opening(so_far.get(name), series) for name, series in reported.items()}
        is_new_work = attempt - 1 in succeeded
        trained = {name: curve for name, curve in so_far.items() if len(curve) > 1}
        if not is_new_work and (carried_on := _carried_on(so_far, by_name, attempt, notes or {})):
            by_name |= {name: _after(so_far, name, by_name[name]) for name in carried_on}
        elif _only_evaluates(trained, by_name, is_new_work):
            by_name = {name + AFTERWARDS if name in trained else name: one for name, one in by_name.items()}
        elif not any(_resumes(so_far[name], by_name[name], is_new_work) for name in so_far.keys() & by_name):
            curves = {}
        for name, series in by_name.items():
            earlier = [(number, piece.before(series.steps[0])) for number, piece in curves.get(name, ())]
            beyond = [(number, piece.after(series.steps[-1])) for number, piece in curves.get(name, ())]
            curves[name] = [
                (number, piece) for number, piece in (*earlier, (attempt, series), *beyond) if piece
            ]
    return curves


def _past_its_opening(earlier: Series | None, later: Series) -> Series:
    """A script may report at its first step before it jumps to that of its checkpoint."""
    if not earlier or len(earlier) < 2 or len(later) < 2 or later.steps[0] > earlier.steps[0]:
        return later
    first, second, *more = later.steps[:3]
    jumps = second > earlier.steps[-1] or any(second - first > 2 * (third - second) > 0 for third in more)
    return later.after(first) if jumps else later


def _only_evaluates(trained: Mapping[str, Series], later: Mapping[str, Series], is_new_work: bool) -> bool:
    """An attempt that finds training done gives each metric once at most."""
    if later and (not trained or any(len(series) > 1 for series in later.values())):
        return False
    shared = trained.keys() & later
    return not any(
        is_new_work or _is_of_training(name, trained[name], later[name].steps[0]) for name in shared
    )


def _is_of_training(name: str, earlier: Series, step: float) -> bool:
    """An evaluation is at the last step, or states none, which counts as 1."""
    if kind_of(name) == KNOB or ("loss" in name.lower() and split_in(name) in ("", "train")):
        return True
    return step > earlier.steps[-1] or (1 < step < earlier.steps[-1] and step in earlier.steps)


def _resumes(earlier: Series, later: Series, is_new_work: bool) -> bool:
    """A fresh start may first show a metric a little later than before, on a bar or at a longer interval."""
    if is_new_work and later.steps[-1] <= earlier.steps[-1]:  # it is not training for longer
        return False
    start, first = later.steps[0], earlier.steps[0]
    second = earlier.steps[1] if len(earlier) > 1 else -inf
    interval = later.steps[1] - start if len(later) > 1 else 0
    return start > first and start >= second and not (interval >= start and interval > second - first > 0)


def _carried_on(
    so_far: Mapping[str, Series], later: Mapping[str, Series], attempt: int, notes: Mapping[int, MetricNotes]
) -> Collection[str]:
    """Return the curves whose steps begin again although it goes on, as with a later fold or a new bar."""
    shared = so_far.keys() & later.keys()
    own = notes.get(attempt, {"stale": [], "troubles": []})
    earlier = [each for number, each in notes.items() if number < attempt]
    folds = [first for first in map(first_trained, earlier) if first is not None]
    if folds and (first_trained(own) or 0) > folds[0]:
        have_started_over = any(name in each.get("starts", ()) for each in earlier for name in shared)
        goes_back = any(later[name].steps[0] <= so_far[name].steps[0] for name in shared)
        return shared if have_started_over or goes_back else ()
    counted = shared.intersection(own.get("counted", ()))
    if any(_resumes(so_far[name], later[name], False) for name in shared - counted):
        return counted
    doubtful = shared if own.get("has_resumed") else counted
    curves = {name: (so_far[name].values, later[name].values[0]) for name in doubtful if len(later[name]) > 1}
    return doubtful if keeps_its_progress(curves) else ()


def _after(so_far: Mapping[str, Series], name: str, later: Series) -> Series:
    """Curves that are reported together stay in step, though the end of an attempt came between them."""
    end = max(each.steps[-1] for each in so_far.values() if each.steps[:2] == so_far[name].steps[:2])
    end += (so_far[name].steps[0] or 1) - later.steps[0]
    return Series((end + step for step in later.steps), later.values, later.times)


def whole(pieces: Pieces) -> Series:
    if len(pieces) == 1:
        return pieces[0][1]
    series = Series()
    for _, piece in pieces:
        series.extend(piece)
    return series


def apart(attempts: Attempts) -> dict[str, Pieces]:
    """Return every point that any attempt reported."""
    curves: dict[str, Pieces] = {}
    for attempt, by_name in attempts.items():
        for name, series in by_name.items():
            curves.setdefault(name, []).append((attempt, series))
    return curves


def points_of(
    job_id: int, name: str, attempt: int, series: Series, starts: list[RunStart]
) -> Iterator[Point]:
    # Its steps may have been carried on after an earlier attempt's.
    shift = series.steps[0] - starts[0][0] if starts and series.values[0] == starts[0][1] else 0
    later_runs = [_position_of(series, step + shift, value) for step, value in starts[1:]]
    for index, (step, at, value) in enumerate(zip(series.steps, series.times, series.values, strict=True)):
        time = None if isnan(at) else at
        point = Point(id=job_id, attempt=attempt, name=name, step=plain_step(step), time=time, value=value)
        if later_runs:
            point["run"] = 1 + bisect_right(later_runs, index)
        yield point


def _position_of(series: Series, step: float, value: float | None) -> int:
    """A run that counts from 0 may begin at the step at which the last one ended."""
    first, end = bisect_left(series.steps, step), series.count_until(step)
    return next((at for at in range(first, end) if series.values[at] == value), max(first, end - 1))
