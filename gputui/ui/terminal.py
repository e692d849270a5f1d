"""The ways in which we use the terminal besides drawing."""

from __future__ import annotations

import codecs
import os
import re
import signal
import subprocess
import sys
import termios
from collections.abc import Iterable
from functools import partial
from typing import Any

from textual._xterm_parser import XTermParser
from textual.drivers import linux_driver
from textual.events import Key
from textual.keys import Keys

# Neither the start of a sequence, nor readline's Alt-b, Alt-f and Alt-Backspace.
_ESCAPE_AND_KEY = re.compile(r"\x1b[^\[Obf\x7f]")
_WHOLE_SEQUENCE = re.compile(r"\x1b(\[(?![<M\[])[0-?]*|O)[@-~]")  # the mouse's aside


def _lenient_decoder(encoding: str) -> Any:
    return partial(codecs.getincrementaldecoder(encoding), errors="replace")


class KeyParser(XTermParser):
    """Textual loses an Esc that a key follows closely, and types out a sequence that it does not know."""

    def _sequence_to_key_events(self, sequence: str, alt: bool = False) -> Iterable[Key]:
        parse = super()._sequence_to_key_events
        if _ESCAPE_AND_KEY.fullmatch(sequence):
            return [Key("escape", "\x1b"), *parse(sequence[1])]
        keys = list(parse(sequence, alt))
        return keys or [Key(Keys.Ignore, sequence)] * bool(_WHOLE_SEQUENCE.fullmatch(sequence))


class Driver(linux_driver.LinuxDriver):
    """Draws on standard output, so that `2>file` works, and survives a typed byte that is not UTF-8."""

    def __init__(self, *arguments: Any, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._file = sys.__stdout__
        linux_driver.getincrementaldecoder = _lenient_decoder  # type: ignore[attr-defined]
        linux_driver.XTermParser = KeyParser  # type: ignore[attr-defined]
        signal.signal(signal.SIGTSTP, lambda *_: None)  # suspending the screen would suspend its scheduler


def run_pager(path: str) -> int:
    """While the app is suspended. Ctrl-C is the pager's alone, and Ctrl-Z is off.

    Without -n, less counts a large log's lines before it takes a key.
    """
    before = termios.tcgetattr(0)
    without_suspend = termios.tcgetattr(0)
    without_suspend[6][termios.VSUSP] = b"\0"
    handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    termios.tcsetattr(0, termios.TCSANOW, without_suspend)
    try:
        return subprocess.call(
            ["/bin/sh", "-c", f'{os.environ.get("PAGER") or "less -Rn +G"} "$1"', "sh", path]
        )
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
        for number, handler in handlers.items():
            signal.signal(number, handler)


def copy_to_tmux(text: str) -> None:
    """tmux drops an application's OSC 52 unless told otherwise, but takes text into its own buffer."""
    if os.environ.get("TMUX"):
        try:
            subprocess.run(
                ["tmux", "load-buffer", "-w", "-"], input=text.encode(), capture_output=True, timeout=2
            )
        except (OSError, subprocess.TimeoutExpired):
            pass
