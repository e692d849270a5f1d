"""The curves of a sweep's best rows."""

from __future__ import annotations

from gputui.logs.text import printable
from gputui.sweeps.charts import Trace, Traces, members_to_plot
from gputui.ui.charting.plot import Drawn, plot
from gputui.ui.lines import Line, framed, joined
from gputui.ui.widgets.canvas import Canvas
from gputui.ui.widgets.leaderboard import Leaderboard

MOST_AVERAGED = 30


class Curves(Canvas):
    def __init__(self, board: Leaderboard) -> None:
        super().__init__()
        self._board = board
        self._plotted: tuple[object, list[Line]] = None, []
        self._traces = Traces[int]()
        self._curves: dict[int, Trace] = {}
        self._gathered: object = None

    def gather(self, height: int) -> None:
        board, stored = self._board, self.model.client.read
        metric = board.standing.ranking.metric or ""
        rows = {row: members_to_plot(board.groups[row]) if board.groups else [row] for row in board.plotted()}
        if self._gathered != (question := (rows, metric, self.model.data_version, bool(board.groups))):
            curves = {
                row: list(stored.series(jobs[:MOST_AVERAGED], metric).values()) for row, jobs in rows.items()
            }
            self._curves, self._gathered = self._traces.of(curves, banded=bool(board.groups)), question

    def draw(self, width: int, height: int) -> list[Line]:
        board, curves = self._board, self._curves
        roles = {row: role for row, role in board.plotted().items() if row in curves}
        drawn = [Drawn(curves[row], role) for row, role in roles.items()]
        if self._plotted[0] != (drawn, width, height):
            self._plotted = (drawn, width, height), plot(drawn, width - 4, height - 2)
        ranked = sorted(roles, key=board.rows.index)
        names = {row: f"#{board.rows.index(row) + 1}" if board.groups else str(row) for row in ranked}
        legend = joined([("■ ", roles[row]), (names[row], "dim")] for row in ranked)
        what = "mean and deviation over seeds" if board.groups else "the best trials, and the cursor's"
        title = [(printable(board.standing.ranking.metric or "Curves"), "bold"), (f"  {what}", "dim")]
        return framed(self._plotted[1], width, height, (title, []), (legend, []))
