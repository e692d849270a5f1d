"""cancel, requeue, hold, release, priority, edit, rm and wait."""

from __future__ import annotations

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gputui.cli.listing import open_reader, print_jobs
from gputui.cli.parsing import Parser, define_jobs, define_options, given_jobs, given_options
from gputui.cli.printing import notice, print_json
from gputui.client.connection import Client
from gputui.client.editing import changes
from gputui.client.waiting import wait_for
from gputui.core import states
from gputui.core.options import EDITABLE_KEYS
from gputui.core.units import format_duration, parse_duration, parse_integer
from gputui.display.answers import ALREADY_DONE, jobs_in_words, what_was_done, what_was_refused
from gputui.store.selection import Selection
from gputui.system.home import Home

define_requeue = define_hold = define_release = define_jobs


def _steer(
    home: Home, arguments: Namespace, action: str, selection: Selection | None = None, **more: Any
) -> int:
    answer = Client(home).steer(action, selection or given_jobs(arguments, required=True), **more)
    done, refused = what_was_done(action, answer), what_was_refused(action, answer)
    said = [*answer.get("notices", ()), *filter(None, (done, refused)), *_still_skipped(answer)]
    for text in said or ["no job matches"]:
        notice(text)
    if arguments.json:
        print_json({"done": answer["done"], "refused": [job for job, _ in answer["refused"]]})
    wrong = {str(job) for job, state in answer["refused"] if state not in ALREADY_DONE.get(action, ())}
    return 2 if wrong & set(arguments.jobs) or (wrong and arguments.jobs and not done) else 0


def _still_skipped(answer: dict[str, Any]) -> Iterator[str]:
    if ids := answer.get("skipped_again"):
        yield f"still skipped, for want of another job that did not succeed: {jobs_in_words(ids)}"
    if ids := answer.get("over_the_limit"):
        yield f"still skipped by max_failures: {jobs_in_words(ids)}; requeue those too if they are to run"


def define_cancel(parser: Parser) -> None:
    parser.add_argument("--kill", action="store_true", help="SIGKILL at once, with no grace")
    define_jobs(parser)


def cancel(home: Home, arguments: Namespace) -> int:
    return _steer(home, arguments, "cancel", force=arguments.kill)


def requeue(home: Home, arguments: Namespace) -> int:
    named = given_jobs(arguments, required=True)
    return _steer(
        home, arguments, "requeue", running="words" in named or states.RUNNING in named.get("states", ())
    )


def hold(home: Home, arguments: Namespace) -> int:
    return _steer(home, arguments, "hold")


def release(home: Home, arguments: Namespace) -> int:
    return _steer(home, arguments, "release")


def define_priority(parser: Parser) -> None:
    parser.add_argument("value", metavar="N", help="default 0; may be negative")
    define_jobs(parser)


def priority(home: Home, arguments: Namespace) -> int:
    return _steer(home, arguments, "priority", value=parse_integer(arguments.value))


def define_edit(parser: Parser) -> None:
    parser.usage = "gputui edit [OPTIONS] JOBS"
    define_jobs(parser)
    parser.add_argument("--command", metavar="LINE", help="a new bash command line")
    parser.add_argument("--unset", action="append", default=[], metavar="OPTION", help="drop an option")
    define_options(parser, EDITABLE_KEYS)


def edit(home: Home, arguments: Namespace) -> int:
    options = changes(given_options(arguments), arguments.command, arguments.unset)
    return _steer(home, arguments, "edit", options=options)


def define_rm(parser: Parser) -> None:
    define_jobs(parser)
    parser.add_argument("--older-than", metavar="D", help="only jobs that ended longer ago than this")


def rm(home: Home, arguments: Namespace) -> int:
    selection = given_jobs(arguments, required=arguments.older_than is None)
    if arguments.older_than is not None:
        selection["ended_before"] = time.time() - parse_duration(arguments.older_than)
    return _steer(home, arguments, "remove", selection)


def define_wait(parser: Parser) -> None:
    parser.add_argument("--timeout", metavar="D", help="give up after this long, with exit status 124")
    define_jobs(parser)


def wait(home: Home, arguments: Namespace) -> int:
    timeout = None if arguments.timeout is None else parse_duration(arguments.timeout)
    deadline = None if timeout is None else time.monotonic() + timeout
    with open_reader(home) as reader:
        given = given_jobs(arguments, required=False)
        # With no JOBS, those that are added meanwhile count too.
        scope: Selection = {"ids": reader.ids(given)} if given else {}
        if held := reader.ids({**scope, "states": [states.HELD]}):
            notice(f"waiting for the held {jobs_in_words(held)} too")
        status = 0
        while active := reader.ids({**scope, "awaitable": True}):
            if reader.status and reader.status["paused"]:
                notice("the queue is paused")
            if deadline is not None and time.monotonic() >= deadline:
                notice(f"still waiting for {jobs_in_words(active)} after {format_duration(timeout or 0)}")
                status = 124
                break
            wait_for(home, active, None if deadline is None else deadline - time.monotonic())
        unsuccessful = [state for state in states.ENDED if state != states.SUCCEEDED]
        may_have_failed = not status and any(map(reader.counts().get, unsuccessful))
        if may_have_failed and (failed := reader.ids({**scope, "states": unsuccessful})):
            notice(f"{jobs_in_words(failed)} did not succeed")
            status = 1
    if arguments.json:
        print_jobs(home, scope, as_json=True)
    return status
