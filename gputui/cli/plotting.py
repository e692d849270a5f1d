"""plot."""

from __future__ import annotations

import shutil
import sys

from gputui.cli.comparing import chosen_ids, tell_of_metric
from gputui.cli.figure import Style, check_can_write, parse_limits, parse_size, write_figure
from gputui.cli.given import Given
from gputui.cli.listing import open_queue
from gputui.cli.parsing import define_jobs
from gputui.cli.printing import in_colour, notice
from gputui.client.flags import Parser
from gputui.client.leaderboard import Leaderboard, read_leaderboard
from gputui.client.queue import QueueClient
from gputui.display.jobs import label
from gputui.display.scores import setting_in_words, unit_among
from gputui.logs.text import printable
from gputui.model import states
from gputui.model.errors import InputError
from gputui.model.options import parse_option
from gputui.sweeps.charts import Chart, mean_trace, members_to_plot, trace_of
from gputui.system.home import Home

MOST_CURVES = 100
_MOST_SETTINGS = 6  # in a line of the legend
_POINTS_IN_A_FILE, _POINTS_IN_A_TERMINAL = 4000, 400
_COLOURS = {"blue": 94, "green": 32, "yellow": 33, "purple": 35, "cyan": 36, "red": 31, "faint": 2, "bold": 1}


def define_plot(parser: Parser) -> None:
    define_jobs(parser, with_json=False)
    parser.add_argument(
        "--metric",
        dest="metrics",
        action="append",
        default=[],
        metavar="NAME",
        help="a chart of this; repeatable",
    )
    parser.add_argument(
        "--over", metavar="PARAM", help="a mean and a band for trials that differ only in this"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write a PNG, SVG or PDF file")
    figure = parser.add_argument_group("for a file")
    figure.add_argument("--title", metavar="TEXT", help="put this above the figure")
    figure.add_argument("--xlabel", metavar="TEXT", help="in place of step or epoch")
    figure.add_argument("--ylabel", metavar="TEXT", help="in place of the metric's name")
    figure.add_argument("--log", action="store_true", help="use a log scale for the values")
    figure.add_argument("--ylim", metavar="LOW:HIGH", help="the range of the values; either may be left out")
    figure.add_argument("--size", metavar="WxH", help="in inches; 3.3x2.4 suits one column of a paper")


def plot(home: Home, arguments: Given) -> None:
    metrics = [parse_option("metric", name) for name in arguments.metrics]
    limits = (None, None) if arguments.ylim is None else parse_limits(arguments.ylim, arguments.log)
    size = None if arguments.size is None else parse_size(arguments.size)
    style = Style(arguments.title, arguments.xlabel, arguments.ylabel, arguments.log, limits, size)
    if arguments.output is not None:
        check_can_write(arguments.output)
    elif style != Style():
        raise InputError("a title, labels, a log scale, limits and a size are for a file; add -o FILE")
    most = _POINTS_IN_A_TERMINAL if arguments.output is None else _POINTS_IN_A_FILE
    with open_queue(home) as client:
        ids = chosen_ids(client, arguments)
        boards = [read_leaderboard(client, ids, name, over=arguments.over) for name in metrics or [None]]
        charts = [_chart(client, board, most) for board in boards]
    if arguments.output is None:
        for chart in charts:
            _print_chart(chart, len(charts))
    else:
        write_figure(charts, style, arguments.output)
    for board in boards:
        tell_of_metric(board)


def _chart(client: QueueClient, board: Leaderboard, most: int) -> Chart:
    ranking = board.ranking
    metric = ranking.metric or next(iter(ranking.reported), "")
    rows = (
        [members_to_plot(group) for group in board.groups] if board.over else [[job] for job in ranking.ids]
    )
    rows = [
        jobs
        for jobs in rows
        if any(job in ranking.scores or metric in board.jobs[job].metrics for job in jobs)
    ]
    if not rows:
        others = f"; they have {', '.join(ranking.reported[:12])}" if ranking.reported else ""
        raise InputError(f"none of these jobs has reported {metric or 'a metric'}{others}")
    if len(rows) > MOST_CURVES:
        notice(f"only the best {MOST_CURVES} of {len(rows):,} curves are drawn")
    curves, spans_sweeps = [], board.spans_sweeps
    for jobs in rows[:MOST_CURVES]:
        if not (series := list(client.read.series(jobs, metric).values())):
            continue
        job = board.jobs[jobs[0]]
        setting = setting_in_words(board.settings_of(jobs), board.parameters[:_MOST_SETTINGS])
        setting = f"{printable(board.name_of(jobs))} {setting}".strip()
        if spans_sweeps and setting and job.sweep:
            setting = f"{printable(job.sweep_word or '')} {setting}"
        if board.over:
            is_whole = all(ranking.caveat(one) is None for one in jobs)
            why_not = ", several runs" if jobs[0] in ranking.several_runs else ", unfinished"
            caveat = "" if is_whole else why_not
            words = f"{setting or printable(job.sweep or label(job))} (n={len(series)}{caveat})"
            curves.append((words, mean_trace(series, most)))
        else:
            state = "" if job.state == states.SUCCEEDED else f", {job.state}"
            state += f", {len(starts)} runs" if (starts := job.run_starts.get(metric)) else ""
            curves.append((f"{setting or label(job)[:60]} (job {job.id}{state})", trace_of(series[0], most)))
    drawn = [board.jobs[job] for jobs in rows[:MOST_CURVES] for job in jobs]
    return Chart(printable(metric), curves, unit_among(drawn, metric))


def _print_chart(chart: Chart, charts: int) -> None:
    from gputui.ui.charting.plot import Axes, Drawn, is_cut_off, plot
    from gputui.ui.lines import Line, crop
    from gputui.ui.palette import SERIES

    width, rows = shutil.get_terminal_size((100, 30))
    named = list(zip(chart.curves, SERIES, "ABCDEF", strict=False))
    leaders = "ABC"[: (len(named) + 1) // 2]
    drawn = [Drawn(trace, role, letter, letter not in leaders) for (_, trace), role, letter in named]
    drawn += [Drawn(trace, "faint", may_overflow=True) for _, trace in chart.curves[len(named) :]]
    legend: list[Line] = [
        [(f"  {letter} ", f"{role} bold"), (words, "")] for (words, _), role, letter in named
    ]
    if len(drawn) > len(named):
        legend.append([(f"  and {len(drawn) - len(named)} more, with no letter", "faint")])
    has_bands = any(trace.deviations for _, trace in chart.curves)
    title: Line = [(chart.metric, "bold"), (" (mean, and one standard deviation)" if has_bands else "", "")]
    height = max(10, min(24, rows // min(2, charts) - len(legend) - 3))
    colour, has_dots = in_colour(), "utf" in sys.stdout.encoding.lower()
    lines = plot(drawn, max(30, width - 1), height, Axes(chart.unit))
    if is_cut_off(lines):
        legend.append([("  ▲▼ mark where a curve leaves the scale, which is made for the leaders", "faint")])
    for line in (title, *lines, *legend, []):
        text = "".join(
            _coloured(*span) if colour else span[0] for span in crop(line, max(30, width - 1))
        ).rstrip()
        print(text if has_dots else "".join(map(_in_ascii, text)))


def _coloured(text: str, role: str) -> str:
    codes = [str(_COLOURS[word]) for word in role.split() if word in _COLOURS]
    return f"\x1b[{';'.join(codes)}m{text}\x1b[0m" if codes else text


def _in_ascii(char: str) -> str:
    return (
        "*"
        if "\u2800" < char <= "\u28ff"
        else dict(zip("┤│└┬─·…▲▼", "+|++-.~^v", strict=True)).get(char, char)
    )
