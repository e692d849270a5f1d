"""Changes what sweeps are ranked and steered by."""

from __future__ import annotations

from gputui.model.errors import InputError
from gputui.model.option_types import Options
from gputui.scheduler.engine import Engine
from gputui.store import designs
from gputui.sweeps.naming import check_direction, goal_of, ranking_in_words, split_metric


def rerank(engine: Engine, ids: list[int], given: Options) -> list[str]:
    """Rank these jobs' whole sweeps by the given `metric` and `pick`, and return the notices."""
    if "metric" in given:
        check_direction(given["metric"])
    with engine.writer.transaction():
        sweeps = designs.set_ranking(engine.database, ids, given.get("metric"), given.get("pick"))
        if not sweeps:
            raise InputError("only a sweep has a metric, and these jobs are in none")
        steering = {}
        for sweep in sweeps:
            for key, stopping in designs.read_stoppings(engine.database, sweep.id).items():
                if sweep.metric:
                    name = split_metric(sweep.metric)[0]
                    if name != stopping["metric"] and not (
                        stopping["counts_reports"] or stopping.get("least_step")
                    ):
                        stopping["first"] = None  # it was found on another metric's steps
                    stopping["metric"], stopping["maximise"] = (
                        name,
                        bool(goal_of(sweep.metric, None, ()).maximise),
                    )
                stopping["pick"] = sweep.pick
                designs.set_stopping(engine.database, key, stopping)
                steering[key] = stopping
    for key in steering.keys() & engine.queue.families.keys():
        engine.queue.families[key].stopping, engine.queue.families[key].pruner = steering[key], None
    engine.judging.forget()
    return [ranking_in_words(sweep.name, sweep.metric, sweep.pick) for sweep in sweeps if sweep.metric]
