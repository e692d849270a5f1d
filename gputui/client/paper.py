"""The columns of a leaderboard that a paper needs."""

from __future__ import annotations

from gputui.client.leaderboard import Leaderboard
from gputui.display.jobs import id_ranges
from gputui.display.paper import Column, Figure, FigureColumn, TextColumn
from gputui.display.scores import caveat_in_words, note_on_group, score_heading
from gputui.metrics.directions import higher_is_better
from gputui.sweeps.also import mean_over
from gputui.sweeps.config import read_command
from gputui.sweeps.ranking import Ranking


def paper_columns(board: Leaderboard) -> list[Column]:
    """The rows are those of `results`, in its order. A column with nothing in it is left out."""
    ranking = board.ranking
    columns: list[Column] = list(_naming_columns(board))
    if board.over:
        figures = [[Figure(group.mean, group.std, group.is_whole) for group in board.groups]]
        for values in board.also.values():
            figures.append([Figure(*mean_over(group, values), group.is_whole) for group in board.groups])
        counts = [str(len(group.counted)) for group in board.groups]
        notes = [note_on_group(group, ranking) for group in board.groups]
    else:
        scores = {job: score.value for job, score in ranking.scores.items()}
        figures = [
            [Figure(values.get(job), None, _competes(ranking, job)) for job in ranking.ids]
            for values in (scores, *board.also.values())
        ]
        counts, notes = [], [caveat_in_words(ranking, board.jobs[job]) or "" for job in ranking.ids]
    if ranking.goal:
        columns.append(FigureColumn(score_heading(ranking), figures[0], ranking.goal.maximise))
    for name, cells in zip(board.also, figures[1:], strict=True):
        columns.append(FigureColumn(name, cells, higher_is_better(name)))
    return columns + [TextColumn(*column) for column in (("n", counts), ("note", notes)) if any(column[1])]


def _competes(ranking: Ranking, job: int) -> bool:
    """With `--repeat`, the lucky seed of a setting that lost is not in bold."""
    return ranking.caveat(job) is None and ranking.means.get(job) == ranking.means.get(ranking.ids[0])


def _naming_columns(board: Leaderboard) -> list[TextColumn]:
    rows = [group.jobs for group in board.groups] if board.over else [[job] for job in board.ranking.ids]
    jobs = [board.jobs[ids[0]] for ids in rows]
    settings, names = list(map(board.settings_of, rows)), list(map(board.name_of, rows))
    if not board.parameters and not board.spans_sweeps:
        names = [name or read_command(job.command).program for name, job in zip(names, jobs, strict=True)]
    columns = [
        TextColumn("sweep", [job.sweep_word or "" for job in jobs] if board.spans_sweeps else []),
        TextColumn("name", ["" if job.params else name for name, job in zip(names, jobs, strict=True)]),
        *(TextColumn(name, [each.get(name, "") for each in settings]) for name in board.parameters),
    ]
    columns = [column for column in columns if any(column.cells)]
    if len(set(zip(*(column.cells for column in columns), strict=True))) < max(1, len(rows)):
        columns.append(TextColumn("jobs", list(map(id_ranges, rows))))
    return columns
