"""The jobs that `results` and `plot` compare, and what is said of their ranking."""

from __future__ import annotations

from collections.abc import Iterable

from gputui.cli.given import Given
from gputui.cli.parsing import given_jobs
from gputui.cli.printing import notice
from gputui.client.leaderboard import Leaderboard
from gputui.client.queue import QueueClient
from gputui.display.scores import versions_in_words
from gputui.model.errors import InputError
from gputui.model.ids import host_of
from gputui.model.states import ENDED
from gputui.sweeps.naming import no_direction, split_metric


def chosen_ids(client: QueueClient, arguments: Given) -> list[int]:
    """Default to the newest sweep. A sweep's name means that sweep, even if other jobs have it too."""
    selection, sweeps = given_jobs(arguments, required=False), client.read.sweeps()
    if not selection and not arguments.all:
        if not sweeps:
            raise InputError("there is no sweep in the queue; name the jobs, or give --all")
        selection = {"sweep": sweeps[_newest(client, sweeps)].word}
    elif "sweep" not in selection and any(
        arguments.jobs in ([sweep.name], [sweep.word]) for sweep in sweeps.values()
    ):
        selection["sweep"] = selection.pop("words")[0]
    return client.read.ids(selection)


def _newest(client: QueueClient, sweeps: Iterable[int]) -> int:
    newest = list({host_of(sweep): sweep for sweep in sorted(sweeps)}.values())

    def began(sweep: int) -> float:
        return max(
            (job.submitted_at for job in client.read.jobs([client.read.leading_job(sweep) or 0])), default=0
        )

    return max(newest, key=began) if newest[1:] else newest[0]


def tell_of_metric(board: Leaderboard) -> None:
    ranking, goal = board.ranking, board.ranking.goal
    if board.versions:
        notice(versions_in_words(board.versions))
    if goal is None:
        return
    asked = ranking.rule.metric and split_metric(ranking.rule.metric)[0]
    if goal.metric not in ranking.reported and not ranking.scores:
        others = f"; they have {', '.join(ranking.reported[:12])}" if ranking.reported else ""
        yet = "" if all(state in ENDED for state in ranking.states.values()) else " yet"
        notice(f"no job has reported {goal.metric}{yet}{others}")
    elif asked and asked.lower() != goal.metric.lower() and not asked.startswith(f"{goal.metric}."):
        rivals = f", and not {' or '.join(goal.rivals)}" if goal.rivals else ""
        notice(f"{asked} is taken to mean {goal.metric}{rivals}")
    if goal.maximise is None:
        notice(f"the jobs are not ranked, since {no_direction(goal.metric)}")
    else:
        notice(ranking.in_words() + (", as the script declares" if goal.is_declared else ""))
    if (other := ranking.leader_at_its_best()) is not None:
        notice(f"job {other} was better at its best; if the best checkpoint is kept, give --pick best")
