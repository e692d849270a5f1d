"""results."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Iterator

from gputui.cli.comparing import chosen_ids, tell_of_metric
from gputui.cli.csv_output import print_csv
from gputui.cli.given import Given
from gputui.cli.listing import as_public, open_queue
from gputui.cli.parsing import define_jobs
from gputui.cli.printing import notice, print_json_list, print_table
from gputui.client.flags import Parser
from gputui.client.leaderboard import Leaderboard, read_leaderboard
from gputui.client.paper import paper_columns
from gputui.client.queue import QueueClient
from gputui.display.answers import jobs_in_words
from gputui.display.jobs import id_ranges, label
from gputui.display.paper import as_latex, as_markdown
from gputui.display.scores import (
    also_fields,
    caveat_in_words,
    group_fields,
    note_on_group,
    saving_in_words,
    score_fields,
    score_heading,
    several_runs_in_words,
)
from gputui.logs.text import printable
from gputui.model.errors import InputError
from gputui.model.options import parse_option
from gputui.model.parsers import parse_step
from gputui.model.records import JobRecord
from gputui.model.states import RUNNING
from gputui.model.units import format_number, format_step, plural
from gputui.sweeps.also import mean_over
from gputui.sweeps.config import setting_of
from gputui.sweeps.groups import SEED, Group
from gputui.system.home import Home

_FORMATS = ("table", "csv", "json", "markdown", "latex")
_SCORE_COLUMNS = ("score", "score_step", "score_last", "score_best", "score_caveat")

_MOST_SETTINGS = 12  # columns of the table
Row = list[str | float | None]


def define_results(parser: Parser) -> None:
    define_jobs(parser)
    parser.add_argument("--csv", action="store_true", help="print CSV")
    parser.add_argument("--format", metavar="|".join(_FORMATS), help="how to print the rows")
    parser.add_argument("--metric", metavar="NAME[:min|:max]", help="rank by this instead")
    parser.add_argument("--pick", metavar="last|best", help="which of its values is the score")
    parser.add_argument("--at-step", metavar="N", help="score each by its last value at or before this step")
    parser.add_argument("--over", metavar="PARAM", help="one row for the trials that differ only in this")
    also = "show this metric too, at the step of the score; repeatable"
    parser.add_argument("--also", action="append", default=[], metavar="METRIC", help=also)


def results(home: Home, arguments: Given) -> None:
    form = _chosen_format(arguments)
    metric = None if arguments.metric is None else parse_option("metric", arguments.metric)
    pick = None if arguments.pick is None else parse_option("pick", arguments.pick)
    at_step = None if arguments.at_step is None else parse_step(arguments.at_step)
    gc.disable()  # a large sweep makes many objects and no cycles, and this process is about to end
    with open_queue(home) as client:
        ids = chosen_ids(client, arguments)
        board = read_leaderboard(client, ids, metric, pick, at_step, arguments.over, arguments.also)
        board.check_direction()
        tell_of_metric(board)
        _tell_of_caveats(board)
        if form == "json":
            print_json_list(_json_rows(client, board))
        elif form == "csv":
            print_csv(_group_csv_rows(board) if board.over else _csv_rows(board))
        elif form in ("markdown", "latex"):
            sys.stdout.write((as_latex if form == "latex" else as_markdown)(paper_columns(board)))
        elif board.over:
            _print_groups(board)
        else:
            print_leaderboard(board)
            _offer_other_views(board)


def _chosen_format(arguments: Given) -> str:
    chosen = {name for name, is_given in (("csv", arguments.csv), ("json", arguments.json)) if is_given}
    if arguments.format is not None:
        if arguments.format not in _FORMATS:
            raise InputError(f"unknown format {arguments.format!r}; choose from {', '.join(_FORMATS)}")
        chosen.add(arguments.format)
    if len(chosen) > 1:
        raise InputError(f"choose one format: {' or '.join(sorted(chosen))}")
    return chosen.pop() if chosen else "table"


def _json_rows(client: QueueClient, board: Leaderboard) -> Iterator[dict[str, object]]:
    ranking = board.ranking
    if board.over:
        for group in board.groups:
            yield group_fields(group, ranking, board.jobs[group.jobs[0]]) | also_fields(board.also, group)
    else:
        for job in client.explained([board.jobs[job] for job in ranking.ids]):
            yield {**as_public(job), **score_fields(ranking, job), **also_fields(board.also, job.id)}


def _tell_of_caveats(board: Leaderboard) -> None:
    jobs, metric = board.jobs.values(), board.ranking.metric
    if not jobs:
        notice("no job matches")
    if earlier := [job.id for job in jobs if job.metrics_attempt != job.attempt]:
        notice(
            f"the rerun of {jobs_in_words(earlier)} did not finish, so an earlier attempt's metrics are shown"
        )
    if missed := [job for job in jobs if job.missed_edits]:
        which, files = jobs_in_words([job.id for job in missed]), printable(", ".join(missed[0].missed_edits))
        notice(f"{which} may have read {files} as edited after submission, and so cannot be ranked")
    if several := [board.jobs[job] for job in sorted(board.ranking.several_runs)]:
        notice(printable(several_runs_in_words(several, metric or "")))
    if stale := [job.id for job in jobs if metric in job.stale_metrics]:
        notice(f"{metric} of {jobs_in_words(stale)} may be stale; `gputui show {stale[0]}` says why")
    for name, values in board.also.items():
        if without := [job for job in board.ranking.scores if job not in values]:
            notice(f"{name} has no value at the step of the score in {jobs_in_words(sorted(without))}")


def _offer_other_views(board: Leaderboard) -> None:
    ranking = board.ranking
    steps = [score.last_step for job, score in ranking.scores.items() if ranking.states[job] == RUNNING]
    if ranking.rule.at_step is None and (reached := [step for step in steps if step is not None]):
        notice(f"some trials still run; --at-step {format_step(min(reached))} compares all at one step")
    if saving := saving_in_words(board.gains):
        notice(saving)
    if SEED in board.parameters and ranking.scores:
        notice(f"--over {SEED} gives each setting's mean and deviation over its seeds")


def print_leaderboard(board: Leaderboard, most: int | None = None) -> None:
    ranking, spans_sweeps, columns = board.ranking, board.spans_sweeps, board.parameters[:_MOST_SETTINGS]
    shown = [] if board.also else ranking.main_columns()
    if sys.stdout.isatty():
        del shown[max(0, ((os.get_terminal_size().columns or 80) - 50) // 12 - len(columns)) :]
    # With the score go its best and its last value, unless no trial's differs from its score.
    scores = ranking.scores.values()
    has_best = ranking.has_direction and any(score.best_value not in (None, score.value) for score in scores)
    takes_another = bool(ranking.goal and ranking.goal.summary != "last")
    differs = takes_another or not all(score.is_the_last_value for score in scores)
    has_last = differs and ranking.rule.at_step is None

    def row(job: JobRecord) -> tuple[str, ...]:
        score = ranking.scores.get(job.id)
        is_told_apart = columns and (job.params or not job.name)
        return (
            *(str(job.id), job.shown_state, printable(job.sweep_word or "") if spans_sweeps else ""),
            "" if is_told_apart else label(job),
            *(printable(setting_of(job, name) or "") for name in columns),
            _number(score.value if score else None),
            *([_number(score.best_value if score else None)] if has_best else []),
            *([_number(score.last_value if score else None)] if has_last else []),
            *(_number(values.get(job.id)) for values in board.also.values()),
            *map(_number, map(ranking.beside(job.id, job.metrics).get, shown)),
            format_step(score.step) if score else "",
            (job.shown_state == job.state and caveat_in_words(ranking, job)) or "",
        )

    beside = [heading for heading, is_shown in (("BEST", has_best), ("LAST", has_last)) if is_shown]
    figures = (score_heading(ranking), *beside, *map(printable, (*board.also, *shown)), "STEP")
    headings = ("ID", "STATE", "SWEEP", "NAME", *map(printable, columns), *figures, "NOTE")
    print_table(headings, (row(board.jobs[job]) for job in ranking.ids[:most]), ("ID", *figures))
    if (left_out := len(ranking.reported) - len(shown) - 1) > 0 and shown and most is None:
        notice(f"{plural(left_out, 'more metric')} can be had with --also, --csv or --json")
    if hidden := board.parameters[_MOST_SETTINGS:]:
        notice(f"they also differ in {plural(len(hidden), 'setting')} that --csv and --json have")


def _headings(fixed: list[str], parameters: list[str], metrics: list[str]) -> list[str]:
    """Name those columns so that they clash neither with the `fixed` ones nor with each other."""
    headings = dict.fromkeys(fixed)
    for kind, names in (("param", parameters), ("metric", metrics)):
        headings |= dict.fromkeys([f"{kind}.{name}" if name in headings else name for name in names])
    return list(headings)[len(fixed) :]


def _csv_rows(board: Leaderboard) -> Iterator[Row]:
    ranking, spans_sweeps = board.ranking, board.spans_sweeps
    jobs = [board.jobs[job] for job in ranking.ids]
    parameters = list(dict.fromkeys([*(name for job in jobs for name in job.params), *board.parameters]))
    metrics = ranking.columns()
    fixed = ["id", "name", "state"]
    last = [*_SCORE_COLUMNS, *(f"also.{name}" for name in board.also), *(["sweep"] if spans_sweeps else [])]
    yield [*fixed, *_headings([*fixed, *last], parameters, metrics), *last]
    for job in jobs:
        yield [
            *(job.id, job.name, job.state),
            *(setting_of(job, name) for name in parameters),
            *map(job.metrics.get, metrics),
            *map(score_fields(ranking, job).get, _SCORE_COLUMNS),
            *(values.get(job.id) for values in board.also.values()),
            *([job.sweep_word] if spans_sweeps else []),
        ]


def _group_csv_rows(board: Leaderboard) -> Iterator[Row]:
    names = list({name: None for group in board.groups for name in group.params})
    fixed = ["mean", "std", "n", "jobs"]
    last = ["caveat", *(f"also.{name}.{part}" for name in board.also for part in ("mean", "std"))]
    last += ["metric"]
    last += ["sweep"] if (spans_sweeps := board.spans_sweeps) else []
    yield [*fixed, *_headings([*fixed, *last], names, []), *last]
    for group in board.groups:
        yield [
            *(group.mean, group.std, len(group.counted), " ".join(map(str, group.jobs))),
            *map(group.params.get, names),
            note_on_group(group, board.ranking),
            *_also_figures(board, group),
            score_heading(board.ranking),
            *([board.jobs[group.jobs[0]].sweep_word] if spans_sweeps else []),
        ]


def _print_groups(board: Leaderboard) -> None:
    spans_sweeps = board.spans_sweeps

    def row(group: Group) -> tuple[str, ...]:
        return (
            printable(board.jobs[group.jobs[0]].sweep_word or "") if spans_sweeps else "",
            printable(board.name_of(group.jobs)),
            *(printable(group.params.get(name, "")) for name in board.parameters),
            *map(_number, (group.mean, group.std, *_also_figures(board, group))),
            *(str(len(group.counted)), id_ranges(group.jobs), note_on_group(group, board.ranking)),
        )

    metrics = (score_heading(board.ranking), *map(printable, board.also))
    figures = (*(heading for name in metrics for heading in (f"mean {name}", "STD")), "N")
    headings = ("SWEEP", "NAME", *map(printable, board.parameters), *figures, "JOBS", "NOTE")
    print_table(headings, map(row, board.groups), figures)


def _also_figures(board: Leaderboard, group: Group) -> list[float | None]:
    """Give the mean and the deviation of each further metric."""
    return [figure for values in board.also.values() for figure in mean_over(group, values)]


def _number(value: float | None) -> str:
    return "" if value is None else format_number(value)
