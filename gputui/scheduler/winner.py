"""--best-of: checks a job that asks for a sweep's winner, and later fills that in."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gputui.jobfiles.batch import Row
from gputui.jobfiles.trials import Blanks
from gputui.model.design import Design
from gputui.model.errors import InputError, located, unknown
from gputui.model.option_types import Options
from gputui.model.options import command_text
from gputui.model.plan import Plan, is_searched
from gputui.store.database import Database
from gputui.store.designs import read_designs
from gputui.store.digest import rank_sweep
from gputui.store.histories import Histories
from gputui.store.loading import Recipe
from gputui.store.records import read_records
from gputui.store.summary import read_sweeps
from gputui.store.trials import StoredTrials
from gputui.sweeps.config import config_of, read_command

_PLACEHOLDER = re.compile(r"(?<!\$)\{best\.([\w.-]+)\}")
_MOST_READ = 200  # jobs of a sweep, for the keys of their config


class NoWinner(Exception):
    """The job that asked for one is to be skipped, for this reason."""


def _asked_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def check_requests(database: Database, plan: Plan) -> None:
    """A slip must show now, and not after the sweep has run for a week."""
    jobs = plan["jobs"]
    for number, group in enumerate(plan["groups"]):
        if (sweep := group["options"].get("best_of")) is None:
            continue
        own = [position for position, each in enumerate(jobs["group"]) if each == number]
        texts = [command_text(jobs["command"][position]) for position in own]
        texts += [value for position in own for value in (jobs["env"][position] or {}).values()]
        try:
            if any(is_searched(each) and each["group"] == number for each in plan["sweeps"]):
                raise InputError("it cannot be combined with search: bayes")
            if any(each["name"] == sweep and each["group"] == number for each in plan["sweeps"]):
                raise InputError(f"these jobs would join {sweep} itself; give them another name")
            known = _names_of(database, plan, sweep)
            for name in sorted(_asked_in(texts) - known):
                raise InputError(f"{sweep} has no parameter {name}; choose from {', '.join(sorted(known))}")
        except InputError as error:
            raise InputError(located(group["where"], f"best_of: {error}")) from None


def _names_of(database: Database, plan: Plan, name: str) -> set[str]:
    stored = {sweep.name: sweep for sweep in read_sweeps(database).values()}
    planned = [sweep for sweep in plan["sweeps"] if sweep["name"] == name]
    if not planned and name not in stored:
        raise unknown("sweep", name, [*stored, *(sweep["name"] for sweep in plan["sweeps"])])
    designs: list[Design] = [sweep["design"] for sweep in planned if sweep["design"]]
    has_metric = any(sweep["metric"] for sweep in planned)
    if name in stored:
        designs += read_designs(database, stored[name].id).values()
        has_metric = has_metric or stored[name].metric is not None
    if not has_metric:
        raise InputError(f"{name} needs a metric, which `gputui edit --metric NAME {name}` gives it")
    inherited = _asked_in(command_text(command) for design in designs for command in design["commands"])
    own, jobs = {sweep["group"] for sweep in planned}, plan["jobs"]
    commands = [
        command for command, group in zip(jobs["command"], jobs["group"], strict=True) if group in own
    ]
    config = {key for command in commands[:_MOST_READ] for key in read_command(command).settings}
    if name in stored:
        ids = StoredTrials(database, Histories(database), stored[name].id).ids()[:_MOST_READ]
        config.update(key for job in read_records(database, ids) for key in config_of(job))
    return {"id", "dir", *inherited, *config, *(key for design in designs for key in design["dimensions"])}


def filled_with_winner(database: Database, job_id: int, recipe: Recipe) -> Row:
    """What it took from the winner joins its parameters, so that its results say what they are of."""
    sweep = recipe.options["best_of"]
    [job], [winner] = read_records(database, [job_id]), read_records(database, [_winner(database, sweep)])
    offered = config_of(winner)
    offered |= {name.removeprefix("best."): value for name, value in winner.params.items()}
    offered |= {name: value for name, value in winner.params.items() if not name.startswith("best.")}
    offered |= {"id": str(winner.id), "dir": winner.folder}
    asked = _asked_in([command_text(recipe.command), recipe.name or "", *recipe.env.values()])
    for name in sorted(asked - offered.keys()):
        raise NoWinner(f"the best of {sweep}, job {winner.id}, has no parameter {name}")
    values = {f"best.{name}": offered[name] for name in sorted({"id", *asked})}
    blanks = Blanks([recipe.command], Options(name=recipe.name or "", env=recipe.env), values)
    try:
        row = next(blanks.rows(lambda: [values], ""))
    except InputError as error:
        raise NoWinner(f"the best of {sweep} does not fit: {error}") from None
    return *row[:4], job.params | values


def _winner(database: Database, name: str) -> int:
    sweep = next((sweep for sweep in read_sweeps(database).values() if sweep.name == name), None)
    if sweep is None:
        raise NoWinner(f"the sweep {name} has been removed")
    ranking = rank_sweep(database, sweep)
    if ranking.goal and ranking.goal.rivals:
        raise NoWinner(f"the metric of {name} fits several; choose with `gputui edit --metric`, and requeue")
    if ranking.several_runs:
        raise NoWinner(f"a trial of {name} holds several runs; `gputui results {name}` gives the choices")
    if ranking.winner is None:
        raise NoWinner(f"the sweep {name} has no result")
    return ranking.winner
