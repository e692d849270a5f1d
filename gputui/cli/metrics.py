"""metrics."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from gputui.cli.csv_output import print_csv
from gputui.cli.given import Given
from gputui.cli.listing import open_queue
from gputui.cli.parsing import define_jobs, given_jobs
from gputui.cli.printing import notice, print_json_list, print_table
from gputui.client.flags import Parser
from gputui.client.queue import QueueClient
from gputui.display.jobs import clock
from gputui.logs.text import printable
from gputui.metrics.history import Point
from gputui.model.errors import InputError
from gputui.model.records import notes_in_words
from gputui.model.units import format_number, format_step
from gputui.sweeps.naming import resolve
from gputui.system.home import Home

_MOST_NOTES = 5
_COLUMNS = ("id", "attempt", "name", "step", "time", "value")


def define_metrics(parser: Parser) -> None:
    define_jobs(parser)
    parser.add_argument("--csv", action="store_true", help="print CSV")
    parser.add_argument(
        "--metric", dest="metrics", action="append", default=[], metavar="NAME", help="only this; repeatable"
    )
    parser.add_argument("--all-attempts", action="store_true", help="also the points that a rerun replaced")
    parser.add_argument(
        "--sources", action="store_true", help="the line or the file that each metric came from"
    )


def metrics(home: Home, arguments: Given) -> None:
    if arguments.csv and arguments.json:
        raise InputError("choose --csv or --json")
    selection = given_jobs(arguments, required=True)
    with open_queue(home) as client:
        ids = client.read.ids(selection)
        if arguments.sources:
            _print_sources(client, ids, arguments)
            return
        points = _points(client, ids, arguments.metrics, arguments.all_attempts)
        if arguments.json:
            print_json_list(points)
        elif arguments.csv:
            has_runs = any(job.run_starts for job in client.each_job(ids))
            columns = (*_COLUMNS, "run") if has_runs else _COLUMNS
            print_csv(chain([columns], (_cells(point)[: len(columns)] for point in points)))
        else:
            headings = ("ID", "ATTEMPT", "NAME", "RUN", "STEP", "VALUE", "TIME")
            print_table(headings, map(_row, points), right=("ID", "ATTEMPT", "RUN", "STEP", "VALUE"))


def _print_sources(client: QueueClient, ids: list[int], arguments: Given) -> None:
    rows = []
    for job in ids:
        origins = client.read.origins(job)
        names = [resolve(name, origins) for name in arguments.metrics] or list(origins)
        rows += [(job, name, origins[name]) for name in names if name in origins]
    headings = ("id", "name", "source")
    if arguments.json:
        print_json_list(dict(zip(headings, row, strict=True)) for row in rows)
    elif arguments.csv:
        print_csv([headings, *rows])
    else:
        lines = ((str(job), printable(name), printable(source)) for job, name, source in rows)
        print_table(("ID", "NAME", "SOURCE"), lines, right=("ID",))


def _points(client: QueueClient, ids: list[int], names: list[str], every_attempt: bool) -> Iterator[Point]:
    known, notes, count = dict[str, float](), list[str](), 0
    for job in client.each_job(ids):
        known |= job.metrics
        notes += [f"job {job.id}: {words}" for words in notes_in_words(job.notes)] if job.notes else []
        for point in (
            client.read.points(job.id, names, every_attempt) if job.started_at or job.attempt > 1 else ()
        ):
            count += 1
            yield point
    for text in notes[:_MOST_NOTES]:
        notice(text)
    if not count:
        others = f"; they have {', '.join(list(known)[:12])}" if known else ""
        notice(f"no job has reported {' or '.join(names) or 'a metric'}{others}")


def _cells(p: Point) -> tuple[str | float | None, ...]:
    return p["id"], p["attempt"], p["name"], p["step"], p["time"], p["value"], p.get("run")


def _row(point: Point) -> tuple[str, ...]:
    who = str(point["id"]), str(point["attempt"]), printable(point["name"]), str(point.get("run", ""))
    at = point["time"]
    return *who, format_step(point["step"]), format_number(point["value"]), clock(at) if at else ""
