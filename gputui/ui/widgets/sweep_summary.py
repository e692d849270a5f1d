"""A sweep's trials at a glance."""

from __future__ import annotations

from math import ceil

from gputui.display.scores import saving_in_words
from gputui.logs.text import printable
from gputui.model import states
from gputui.model.units import format_duration, format_number, plural
from gputui.ui.lines import Line, apart, bar, framed, joined, width_of
from gputui.ui.palette import GLYPHS
from gputui.ui.widgets.canvas import Canvas
from gputui.ui.widgets.columns import percent
from gputui.ui.widgets.header import counts_line
from gputui.ui.widgets.leaderboard import LeaderboardPane

# A cell that stands for several trials shows the first of these that one of them is in.
_TELLING = (*states.FAILURES, *states.ACTIVE, states.SUCCEEDED, states.CANCELLED, states.SKIPPED)


class SweepSummary(Canvas):
    def __init__(self, board: LeaderboardPane) -> None:
        super().__init__()
        self._board = board

    def _shape(self, width: int, screen_height: int) -> tuple[int, int, int]:
        """Return the cells across, the rows, and the trials to a cell."""
        across, total = max(1, (width - 3) // 2), self._board.sweep.total if self._board.sweep else 1
        each = ceil(total / (across * max(1, screen_height // 11)))
        return across, ceil(total / each / across), each

    def wanted_height(self, width: int, screen_height: int) -> int:
        return 3 + self._shape(width, screen_height)[1] + bool(self._gains())

    def _gains(self) -> Line:
        ranking, _, _, gains, versions = self._board.standing
        parts: list[Line] = (
            [[(f"mixes {len(versions)} versions of the code", "yellow bold")]] if versions else []
        )
        if gains.records:
            best = gains.records[-1]
            what, which = ("best mean ", "") if ranking.means else ("best ", f"job {best.job}, ")
            where = f" ({which}after {format_duration(best.seconds)})"
            parts.append([(what, "dim"), (format_number(best.score), "green bold"), (where, "dim")])
        elif ranking.several_runs:
            parts.append([("its trials hold several runs, and so no score; see `gputui results`", "yellow")])
        elif ranking.metric and ranking.reported and not ranking.scores:
            seen = printable(
                f"no trial has reported {ranking.metric} yet; seen: {', '.join(ranking.reported[:12])}"
            )
            parts.append([(seen, "yellow")])
        if saving := saving_in_words(gains):
            parts.append([(saving, "steel")])
        return joined(parts)

    def draw(self, width: int, height: int) -> list[Line]:
        sweep, ranking = self._board.sweep, self._board.standing.ranking
        ids, in_order = list(ranking.states), list(ranking.states.values())
        if sweep is None:
            return framed([[("This sweep has been removed.", "dim")]], width, height)
        across, rows, each = self._shape(width, self.app.size.height)
        progress = [*bar(sweep.progress, width // 6, "green"), (f" {percent(sweep.progress)}", "bold")]
        counts = counts_line(sweep.counts)
        if width_of(counts) + width_of(progress) > width - 6:
            counts = counts_line(sweep.counts, 0)
        lines = [apart(counts, progress, width - 4), *([] for _ in range(rows)), self._gains()]
        cursor = self._board.cursor
        lit = ids.index(cursor) // each if cursor in ranking.states else None
        for cell in range(min(rows * across, ceil(len(in_order) / each))):
            present = set(in_order[cell * each : (cell + 1) * each])
            state = next(state for state in _TELLING if state in present)
            role = ranking.shown_state(ids[in_order.index(state, cell * each)])
            glyph = GLYPHS[role]
            lines[1 + cell // across] += [(glyph, f"{role} reverse" if cell == lit else role), (" ", "")]
        sweeps = list(self.model.sweeps)
        title = [(printable(sweep.name), "bold"), (f"  {plural(sweep.total, 'trial')}", "dim")]
        among = (
            [(f"← sweep {sweeps.index(sweep.id) + 1} of {len(sweeps)} →", "dim")] if len(sweeps) > 1 else []
        )
        return framed(
            lines,
            width,
            height,
            (title, among),
            ([], [(f"a cell is {each:,} trials", "dim")] if each > 1 else []),
        )

    def clicked(self, x: int, y: int, twice: bool) -> None:
        across, _, each = self._shape(self.size.width, self.app.size.height)
        board, trial = self._board, ((y - 2) * across + (x - 2) // 2) * each
        ids = list(board.standing.ranking.states)
        if y >= 2 and x >= 2 and trial < len(ids) and ids[trial] in board.rows:
            board.move(board.rows.index(ids[trial]) - board.index)
