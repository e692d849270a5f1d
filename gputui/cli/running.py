"""run."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence

from gputui.cli.comparing import tell_of_metric
from gputui.cli.given import Given
from gputui.cli.listing import as_public
from gputui.cli.parsing import define_json
from gputui.cli.printing import cut, notice, print_json_list
from gputui.cli.results import print_leaderboard
from gputui.cli.submitting import define_files, given_files
from gputui.client.flags import Parser, define_options
from gputui.client.leaderboard import read_leaderboard
from gputui.client.planning import with_texts
from gputui.client.queue import QueueClient
from gputui.display import jobs as words
from gputui.display.answers import jobs_in_words
from gputui.hosts import client_for
from gputui.model import actions
from gputui.model.records import JobRecord
from gputui.model.states import RUNNING, SUCCEEDED, Shown
from gputui.model.units import format_duration, format_percent
from gputui.sweeps.progress import fraction_done
from gputui.system.home import Home

REDRAW_SECONDS = 0.25
BEST_SHOWN = 5


def define_run(parser: Parser) -> None:
    define_files(parser)
    define_json(parser)
    define_options(parser)


def run(home: Home, arguments: Given) -> int:
    request, client, interrupts = given_files(arguments), client_for(home), list[int]()
    request = with_texts(request)  # while Ctrl-C can still end the reading of a pipe
    signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    ids, notices, *_ = client.queue(request)
    for text in [*notices, f"queued {jobs_in_words(ids)}"]:
        notice(text)
    subscription = client.subscribe(ids)
    with client:
        progress, handled = _Progress(client, ids, quiet=arguments.json), 0
        while subscription.pending:
            progress.show(*subscription.news(REDRAW_SECONDS))
            if len(interrupts) > handled:
                handled = len(interrupts)
                progress.clear()
                notice("killing them" if handled > 1 else "cancelling them; Ctrl-C again kills them at once")
                client.steer(actions.CANCEL, {"ids": list(ids)}, force=handled > 1)
        progress.clear()
        jobs = client.read.jobs(list(ids))
        if arguments.json:
            print_json_list(map(as_public, jobs))
        else:
            _summarise(client, jobs, time.monotonic() - progress.began)
    ends = {job.state for job in jobs if not job.was_dropped}
    return 130 if interrupts else int(bool(jobs) and ends != {SUCCEEDED})


def _summarise(client: QueueClient, jobs: list[JobRecord], seconds: float) -> None:
    for sweep in dict.fromkeys(job.sweep for job in jobs if job.sweep and job.metrics):
        board = read_leaderboard(client, [job.id for job in jobs if job.sweep == sweep])
        if board.ranking.metric:
            print()
            tell_of_metric(board)
            print_leaderboard(board, BEST_SHOWN)
    print(f"\n{words.count_states(Counter(job.shown_state for job in jobs))} in {format_duration(seconds)}")


class _Progress:
    """This shows a bar on a terminal, and in a pipe a line for each job that ends."""

    def __init__(self, client: QueueClient, ids: Sequence[int], quiet: bool) -> None:
        self._client, self._ids, self._quiet = client, ids, quiet
        self._terminal = sys.stdout.isatty() and not quiet
        self._running: set[int] = set()
        self._ended: Counter[Shown] = Counter()
        self.began, self._drawn_at = time.monotonic(), 0.0

    def show(self, started: list[int], ended: list[int]) -> None:
        self._running = self._running.union(started).difference(ended)
        for job in self._client.read.jobs(ended) if not self._quiet else ():
            self._ended[job.shown_state] += 1
            if not self._terminal or job.state != SUCCEEDED:
                self.clear()
                line = f"[{self._ended.total()}/{len(self._ids)}] {job.id} {words.label(job)}"
                print(": ".join(filter(None, (line, job.shown_state, words.note(job)))), flush=True)
        if self._terminal and time.monotonic() - self._drawn_at >= REDRAW_SECONDS * 0.9:
            self._draw()

    def _draw(self) -> None:
        self._client.catch_up()
        self._drawn_at = time.monotonic()
        running = [job for job in self._client.read.jobs(list(self._running)) if job.state == RUNNING]
        done, elapsed = self._ended.total(), self._drawn_at - self.began
        fraction = fraction_done(done, sum(job.progress or 0 for job in running), len(self._ids))
        status = words.count_states({**self._ended, RUNNING: len(running)})
        if not running:
            waiting = self._client.jobs([self._ids[-1]])
            status = "; ".join(filter(None, (status, *map(words.note, waiting))))
        left = f", {format_duration(elapsed / fraction - elapsed)} left" if 0.02 < fraction < 1 else ""
        full, empty = ("━", "─") if "utf" in sys.stdout.encoding.lower() else ("#", "-")
        bar = (full * int(fraction * 24)).ljust(24, empty)
        times = f"{format_duration(elapsed)}{left}"
        line = f"{format_percent(fraction):>4} {bar} {done}/{len(self._ids)}  {times}  {status}"
        print(f"\r{cut(line, (os.get_terminal_size().columns or 80) - 1)}\x1b[K", end="", flush=True)

    def clear(self) -> None:
        if self._terminal:
            print("\r\x1b[K", end="", flush=True)
            self._drawn_at = 0
