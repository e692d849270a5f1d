"""The child process that draws trials. It reads a job's id, and prints that job's row or what went wrong.

The queue is its only record, so a crash changes nothing.
"""

from __future__ import annotations

import json
import signal
import sys
from math import isfinite
from statistics import fmean

from gputui.jobfiles.batch import Row
from gputui.jobfiles.designs import rows_of
from gputui.model import states
from gputui.model.causes import NotFinite, Pruned
from gputui.model.design import Design, Point
from gputui.model.errors import InputError, QueueError
from gputui.model.option_types import Options
from gputui.scheduler.winner import NoWinner, filled_with_winner
from gputui.store.database import Database
from gputui.store.designs import DrawnTrial, family_of, read_designs, read_members
from gputui.store.histories import Histories
from gputui.store.loading import Loader
from gputui.store.trials import StoredTrials
from gputui.sweeps.bayes import Fate, Known, random_trials, suggest
from gputui.sweeps.naming import no_direction
from gputui.sweeps.ranker import rank
from gputui.sweeps.ranking import Ranking, Rule
from gputui.sweeps.repeats import runs_of_a_setting, settings_space, with_repeats
from gputui.sweeps.scoring import Score
from gputui.system.home import Home
from gputui.system.processes import END_OF_NOISE

_FATES_BY_WEIGHT: tuple[Fate, ...] = ("failed", "running", "pruned", "unknown", "complete")


def _known(member: DrawnTrial, score: Score | None) -> Known:
    params = member.params or {}
    if member.has_missed:
        return Known(params, "unknown")
    if member.state in states.ACTIVE:
        return Known(params, "running")
    if member.stop_cause == NotFinite.kind or member.state == states.FAILED:
        return Known(params, "failed")
    if score is None:
        return Known(params, "unknown")
    if not isfinite(score.value):
        return Known(params, "failed")
    if member.state == states.SUCCEEDED:
        return Known(params, "complete", score.value)
    if member.stop_cause == Pruned.kind or member.state == states.TIMEOUT:
        return Known(params, "pruned", score.value, score.last_step or 0)
    return Known(params, "unknown")


def _as_one(runs: list[Known]) -> Known:
    """A setting has the mean of its runs, and a score only once all of them have one."""
    fates = {run.fate for run in runs}
    fate = next(fate for fate in _FATES_BY_WEIGHT if fate in fates)
    step = min((run.step for run in runs if run.fate == "pruned"), default=0)
    scores = [run.score for run in runs if run.fate in ("complete", "pruned")]
    return Known(runs[0].params, fate, fmean(scores or [0]), step)


def _next_point(design: Design, known: list[Known], maximise: bool, number: int, total: int) -> Point:
    """A setting gets all its repeats before another is drawn."""
    space, settings = settings_space(design), dict[object, list[Known]]()
    for trial in known:
        settings.setdefault(space.key(trial.params), []).append(trial)
    if repeated := design.get("repeated"):
        for runs in settings.values():
            had = {run.params[repeated] for run in runs}
            for point in with_repeats(design, [runs[0].params]):
                if point[repeated] not in had:
                    return point
    trials, total = list(map(_as_one, settings.values())), total // runs_of_a_setting(design)
    return next(with_repeats(design, [suggest(space, trials, maximise, design["seed"], number, total)]))


class Searcher:
    def __init__(self, database: Database) -> None:
        self._database, self._histories, self._loader = database, Histories(database), Loader(database)
        self._ranking: Ranking | None = None

    def draw(self, job_id: int) -> Row:
        database = self._database
        with database.snapshot():
            recipe = self._loader.recipe(job_id)
            if "best_of" in recipe.options:
                return filled_with_winner(database, job_id, recipe)
            sweep, family = family_of(database, job_id)
            design, members = read_designs(database, sweep)[family], read_members(database, sweep, family)
            trials = StoredTrials(database, self._histories, [member.job for member in members])
            rule = Rule(design["metric"], design["pick"], with_steps=True)
            ranking = self._ranking = rank(trials, rule, self._ranking)
        succeeded = sum(member.state == states.SUCCEEDED for member in members)
        if not (ranking.scores or ranking.several_runs) and succeeded >= random_trials(len(members)):
            raise InputError(f"none of {succeeded} trials has reported {ranking.metric}")
        if ranking.metric and not ranking.has_direction:
            raise InputError(no_direction(ranking.metric))
        awaits_a_choice = ranking.several_runs or (ranking.goal and ranking.goal.rivals)
        scores = {} if awaits_a_choice else ranking.scores
        known = [_known(member, scores.get(member.job)) for member in members if member.params]
        number = [member.job for member in members].index(job_id)
        point = _next_point(design, known, ranking.maximise, number, len(members))
        # From the job's own row, which may have been edited.
        surroundings = Options(name=recipe.name or "", env=recipe.env)
        edited: Design = {**design, "commands": [recipe.command], "surroundings": surroundings}
        return next(rows_of(edited, [point], ""))


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # it goes quietly if the scheduler has died
    searcher: Searcher | None = None
    for line in sys.stdin:
        answer: Row | str | dict[str, str]
        try:
            searcher = searcher or Searcher(Database(Home(sys.argv[1], "")))
            answer = searcher.draw(int(line))
        except NoWinner as reason:
            answer = {"skip": str(reason)}
        except (InputError, QueueError) as error:
            answer = str(error)
        except Exception as error:  # as when Optuna is missing
            answer = f"{type(error).__name__}: {error}"[:300]
        print(END_OF_NOISE.decode() + json.dumps(answer), flush=True)
