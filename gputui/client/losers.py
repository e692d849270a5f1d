"""The trials that `rm --except-best` may remove."""

from __future__ import annotations

from collections.abc import Callable

from gputui.client.leaderboard import read_leaderboard
from gputui.client.queue import QueueClient
from gputui.display.answers import jobs_in_words
from gputui.model import states
from gputui.model.errors import InputError
from gputui.model.option_types import Pick
from gputui.model.requests import Selection
from gputui.sweeps.ranking import Caveat

Tell = Callable[[str], object]


def losers_among(
    client: QueueClient, selection: Selection, best: int, pick: Pick | None, tell: Tell
) -> list[int]:
    """Each sweep is ranked as a whole, however few of its trials are selected."""
    selected = client.read.jobs(client.read.ids(selection))
    sweeps = sorted({job.sweep_word for job in selected if job.sweep_word})
    if selected and not sweeps:
        raise InputError("--except-best is for the trials of sweeps, and none of these jobs is one")
    return [job for sweep in sweeps for job in _losers_of(client, sweep, best, pick, tell)]


def _losers_of(client: QueueClient, sweep: str, best: int, pick: Pick | None, tell: Tell) -> list[int]:
    ids = client.read.ids({"sweep": sweep})
    board = read_leaderboard(client, ids, pick=pick)
    if board.ranking.repeated:
        board = read_leaderboard(client, ids, pick=pick, over=board.ranking.repeated)
    ranking = board.ranking
    # A deletion must not rest on a metric that gputui chose.
    if not (ranking.rule.metric and ranking.goal and ranking.has_direction) or ranking.goal.rivals:
        raise InputError(
            f"it is not sure what ranks {sweep}; run `gputui edit --metric NAME:max {sweep}`, or :min"
        )
    if not ranking.placed:
        raise InputError(f"the sweep {sweep} has no result, so it has no best trials")

    def has_lost(job: int) -> bool:
        """One that succeeded but cannot be ranked may yet be the best."""
        state = ranking.states[job]
        is_ranked = ranking.caveat(job) in (None, Caveat.NOT_FINITE)
        return is_ranked if state == states.SUCCEEDED else state in states.ENDED

    # With --repeat it is settings that compete, and one lucky run must not cost the best its others.
    if board.over:
        entries = [[job for job in group.jobs if ranking.caveat(job) is None] for group in board.groups]
    else:
        entries = [[job] for job in ranking.ids[: ranking.placed]]
    # An edit may have mended what made the older trials look good.
    newest = [jobs for jobs in entries if not ranking.outdated.issuperset(jobs)]
    kept = {job for jobs in (*entries[:best], *newest[:best]) for job in jobs}
    tell(f"{sweep} keeps {jobs_in_words(sorted(kept))}: {ranking.goal.in_words()}")
    return [job for job in ranking.ids if job not in kept and has_lost(job)]
