"""Finds the verb, runs it, and turns errors into messages and exit statuses."""

from __future__ import annotations

import gc
import os
import sys

from gputui import __version__
from gputui.model.errors import InputError, QueueError, unknown
from gputui.system.platform import require_linux

_EXAMPLES = {"--simulate": "4x24G", "--host": "all"}


def main(words: list[str]) -> int:
    require_linux()
    from gputui.system.home import Home

    given = dict[str, str]()
    while words and words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        if flag in ("-h", "--help"):
            words = ["help", *words]
        elif flag in ("-V", "--version"):
            print(f"gputui {__version__}")
            return 0
        elif words and flag in ("--json", "--dry-run"):
            raise InputError(f"{flag} goes after the verb: gputui {words[0]} {flag}")
        elif flag not in _EXAMPLES:
            raise unknown("option", flag, (*_EXAMPLES, "--version", "--help"))
        elif value := value if equals or not words else words.pop(0):
            given[flag] = value
        else:
            raise InputError(f"{flag} needs a value, such as {_EXAMPLES[flag]}")
    if len(given) > 1:
        raise InputError("--simulate is for this machine's queue, and --host for another's; choose one")
    if words[:1] == ["agent"]:
        from gputui.cli.agent import agent

        return agent(words[1:])
    if words == ["help"]:
        from gputui.cli.verbs import general_help

        print(general_help())
        return 0
    if words and words[0] == "help":
        words = [words[1], "--help"]
    home, host = Home.locate(given.get("--simulate")), given.get("--host")
    if not words:
        from gputui.cli.screen import open_screen

        return open_screen(home, host)
    verb, *rest = words
    has_no_flags = bool(rest) and (rest[0] == "--" or not rest[0].startswith("-"))
    if verb == "add" and has_no_flags and not host:  # argparse would take a third of the time
        from gputui.cli.submitting import add_plainly

        return add_plainly(home, rest)
    from gputui.cli.parsing import carry_out
    from gputui.cli.verbs import VERBS

    if verb not in VERBS:
        raise _meant(verb) if verb in _SYNONYMS else unknown("verb", verb, VERBS)
    return carry_out(verb, home, host, rest)


_SYNONYMS = {"list": "ls", "ps": "ls", "queue": "ls", "kill": "cancel", "remove": "rm", "restart": "requeue"}


def _meant(verb: str) -> InputError:
    return InputError(f"unknown verb {verb!r}; did you mean {_SYNONYMS[verb]!r}?")


def _complain(text: str) -> None:
    from gputui.cli.printing import notice

    notice(text)


def run() -> None:
    gc.set_threshold(50_000)  # most commands then end before the first collection
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller; this also keeps its number from being reused
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main(sys.argv[1:])
        sys.stdout.flush()
    except InputError as error:
        _complain(str(error))
        status = 2
    except QueueError as error:
        _complain(str(error))
        status = 3
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 141
    except OSError as error:
        _complain(
            ": ".join(filter(None, (error.filename and str(error.filename), error.strerror or str(error))))
        )
        status = 3
    os._exit(status)  # skips a slow teardown, and waits for no thread that hangs in the driver
