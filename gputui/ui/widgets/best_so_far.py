"""A sweep's best result against time."""

from __future__ import annotations

from gputui.logs.text import printable
from gputui.sweeps.charts import Trace
from gputui.sweeps.gains import Gains
from gputui.ui.lines import Line, framed
from gputui.ui.widgets.canvas import Canvas
from gputui.ui.widgets.leaderboard import Leaderboard
from gputui.ui.widgets.plot import Drawn, plot

_UNITS = ((7200, 3600, "hours"), (120, 60, "minutes"), (0, 1, "seconds"))


def staircase(gains: Gains) -> tuple[Trace, str]:
    """With the unit of its times."""
    size, unit = next((size, unit) for least, size, unit in _UNITS if max(0, gains.seconds) >= least)
    stairs, ends = Trace([], []), [*(record.seconds for record in gains.records[1:]), gains.seconds]
    for record, until in zip(gains.records, ends, strict=False):
        stairs.steps.extend((round(record.seconds / size, 2), round(until / size, 2)))
        stairs.values.extend((record.score, record.score))
    return stairs, unit


class BestSoFar(Canvas):
    def __init__(self, board: Leaderboard) -> None:
        super().__init__()
        self._board = board

    def draw(self, width: int, height: int) -> list[Line]:
        ranking, gains = self._board.standing.ranking, self._board.standing.gains
        stairs, unit = staircase(gains)
        lines = plot([Drawn(stairs, "green")], width - 4, height - 2, f"{unit} since it began")
        title = [("Best so far", "bold"), (f"  {printable(ranking.metric or '')}", "dim")]
        return framed(lines, width, height, (title, []))
