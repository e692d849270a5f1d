"""The plan that adds to a sweep the points that it lacks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain, islice
from random import Random

from gputui.client.reading import Reader
from gputui.jobfiles.batch import Batch, Row
from gputui.jobfiles.designs import rows_of, undrawn_rows
from gputui.jobfiles.submission import Submission
from gputui.model.design import Design, Point
from gputui.model.errors import InputError, unknown
from gputui.model.option_types import Options
from gputui.model.options import EXTENSION_KEYS, as_given, without
from gputui.model.plan import MOST_JOBS, Plan, job_count
from gputui.model.states import WAITING
from gputui.model.units import plural
from gputui.store.designs import DrawnTrial
from gputui.sweeps.distributions import read_scalar
from gputui.sweeps.matrix import Axis
from gputui.sweeps.naming import goal_of
from gputui.sweeps.repeats import runs_of_a_setting, settings_space, with_repeats
from gputui.sweeps.space import Listed, Space, canonical

_TOO_MANY = f"that would add more than {MOST_JOBS:,} jobs"


def plan_extension(stored: Reader, name: str, given: Options) -> Plan:
    """It may hold no job."""
    for key in given.keys() - set(EXTENSION_KEYS):
        raise InputError(
            f"{key}: new trials take that from the sweep's; `edit` changes it once they are queued"
        )
    if not given.keys() & {"count", "matrix"}:
        raise InputError("say what to add: more draws with --count N, or more values with --matrix K=a,b")
    sweep_id = stored.sweep_id(name)
    sweep = stored.extensible(sweep_id)
    if sweep is None:
        raise InputError(f"{name} has no matrix on record; submit the new points with --name {name}")
    if sweep.has_own_waits and not given.keys() & {"after", "after_any"}:
        raise InputError(
            f"each trial of {name} waits for a job of its own; say with --after what these wait for"
        )
    design, [like] = sweep.design, stored.jobs([sweep.like])
    submission = Submission(without(given, ("count", "matrix")), design["folder"])
    values = {key: _values(design, key, listed) for key, listed in given.get("matrix", {}).items()}
    for key, more in values.items():
        _widen(design, key, more, must="count" in given)
    if "count" in given:
        rows = _more_draws(design, sweep.members, given["count"])
    else:
        rows = rows_of(design, _more_values(design, sweep.members, values), "")
    options = submission.overlay({**as_given(like.options), "priority": like.priority})
    position = submission.start_sweep({"name": name}, name)
    submission.sweep(position).update({"design": design, "extends": sweep.extension})
    submission.add(Batch(rows, options, "", position, ()), 0)
    plan = submission.plan()
    plan["like"], plan["notices"] = sweep.like, []  # its commands were examined when it was submitted
    plan["same_code"] = like.options.get("snapshot", False) and like.submitted_code is not None
    if (count := job_count(plan)) < given.get("count", 1):
        lacks = f"lacks only {plural(count, 'point')}" if count else "has all those points already"
        plan["notices"].append(f"{name} {lacks}")
    ranked = stored.sweeps()[sweep_id]
    if ranked.metric and goal_of(ranked.metric, ranked.pick, ()).maximise is not None:
        plan["sweeps"][position].update({"metric": ranked.metric, "pick": ranked.pick})
    return plan


def _values(design: Design, name: str, given: object) -> list[object]:
    if name not in design["dimensions"]:
        raise unknown("parameter", name, design["dimensions"])
    try:
        axis = Axis(given)
    except InputError as error:
        raise InputError(f"matrix: {name}: {error}") from None
    if axis.size > MOST_JOBS:
        raise InputError(_TOO_MANY)
    texts = (axis[position] for position in range(axis.size))
    return list(map(read_scalar, texts) if design["wandb_paths"] else texts)


def _widen(design: Design, name: str, values: list[object], must: bool) -> None:
    """Add the values to the design, so that later draws may have them too."""
    dimension = design["dimensions"][name]
    if "law" in dimension:
        if must:
            raise InputError(f"{name} is drawn from a range; give its values without --count")
        return
    listed = Listed(dimension)
    known = {canonical(listed.at(position)) for position in range(min(listed.size, 10_000))}
    new = [value for value in values if canonical(value) not in known]
    if "parts" in dimension:
        dimension["parts"] += map(str, new)
    elif new:
        dimension["values"] += new
        dimension.pop("weights", None)


def _more_draws(design: Design, members: list[DrawnTrial], count: int) -> Iterable[Row]:
    space, runs = settings_space(design), runs_of_a_setting(design)
    if count * runs * len(design["commands"]) > MOST_JOBS:
        raise InputError(_TOO_MANY)
    taken = {space.key(member.params) for member in members if member.params}
    points = space.unseen(Random(f"{design['seed']}:{len(members)}"), taken)
    if design["search"] != "bayes":
        return rows_of(design, with_repeats(design, islice(points, count)), "")
    if space.size:  # trials that are yet to be drawn will take some of what is left
        promised = sum(member.params is None and member.state in WAITING for member in members) // runs
        count = max(0, sum(1 for _ in islice(points, count + promised)) - promised)
    return undrawn_rows(design, count * runs, "")


def _more_values(
    design: Design, members: list[DrawnTrial], values: Mapping[str, list[object]]
) -> list[Point]:
    """Repeat each setting with each value. Outside a grid, those that were pruned are left out."""
    space = Space(design["dimensions"])
    drawn = [member for member in members if member.params]
    taken = {space.key(member.params or {}) for member in drawn}
    kept = (member for member in drawn if design["search"] == "grid" or not member.was_dropped)
    old, new = [typed_point(design, space, member.params or {}) for member in kept], list[Point]()
    if not old:
        raise InputError("it has no trial to repeat with those values yet; add --count to draw with them")
    for name, more in values.items():
        settings = {space.key({**point, name: None}): point for point in chain(old, new)}
        if len(new) + len(settings) * len(more) * len(design["commands"]) > MOST_JOBS:
            raise InputError(_TOO_MANY)
        for point in ({**setting, name: value} for setting in settings.values() for value in more):
            if (key := space.key(point)) not in taken:
                taken.add(key)
                new.append(point)
    return new


def typed_point(design: Design, space: Space, params: Mapping[str, str]) -> Point:
    """A W&B trial's values are stored as text, but its config needs them as its file gave them."""
    if not design["wandb_paths"]:
        return dict(params)
    point = {}
    for name, parameter in space.parameters.items():
        position = parameter.position(params[name]) if isinstance(parameter, Listed) else None
        point[name] = read_scalar(params[name]) if position is None else parameter.at(position)
    return point
