"""A pane on one job's log."""

from __future__ import annotations

import os
import re
import time

from textual.app import SuspendNotSupported

from gputui.core import states
from gputui.core.units import plural
from gputui.display import jobs as words
from gputui.output.search import find
from gputui.output.terminal import Span
from gputui.output.text import printable
from gputui.output.window import LogView
from gputui.store.records import Record, read_attempts
from gputui.ui import terminal
from gputui.ui.lines import Line, cells, framed, joined, merged, wrapped
from gputui.ui.widgets.canvas import Scrolling
from gputui.ui.widgets.columns import job_title


class LogPane(Scrolling):
    hints: tuple[str, ...] = (
        *("back", "search", "next_match", "follow", "wrap", "earlier_attempt", "copy", "pager", "next_pane"),
        *("pin", "cancel", "requeue", "details", "palette"),
    )

    def __init__(self, job_id: int | None = None, pinned: bool = False) -> None:
        super().__init__()
        self.job_id, self.pinned = job_id, pinned
        self._attempt: int | None = None  # None is the latest
        self._stderr = self._wrap = False
        self._path = ""
        self._log: LogView | None = None
        self._sought = ""
        self._match: int | None = None

    def show(self, job_id: int | None) -> None:
        if job_id != self.job_id:
            self.job_id, self._attempt, self._stderr = job_id, None, False

    @property
    def is_live(self) -> bool:
        job = self.model.job(self.job_id)
        return bool(self.display and job and job["started_at"] and not job["ended_at"])

    def _attempts(self, job: Record) -> list[Record]:
        if job["attempt"] == 1:
            return [job] if job["started_at"] else []
        return read_attempts(self.model.database, job)

    def _open(self, job: Record) -> Record | None:
        """The attempt on view."""
        attempts = self._attempts(job)
        attempt = next(
            (one for one in attempts if one["attempt"] == self._attempt), attempts[-1] if attempts else None
        )
        path = attempt and ((self._stderr and attempt["stderr_log"]) or attempt["log"])
        if path != self._path:
            self._path, self._log, self._match = path or "", LogView(path, cells) if path else None, None
        return attempt

    def draw(self, width: int, height: int) -> list[Line]:
        job = self.model.job(self.job_id)
        if job is None:
            self._path, self._log = "", None
            gone = [[(f"Job {self.job_id} was removed.", "dim")]] if self.job_id else []
            return framed(gone, width, height, ([("Log", "bold")], []), focused=self.has_keys)
        attempt = self._open(job)
        tags = [
            attempt and job["attempt"] > 1 and f"attempt {attempt['attempt']}/{job['attempt']}",
            job["stderr_log"] and ("stderr" if self._stderr else "stdout"),
            self.pinned and "pinned",
        ]
        top = job_title(job), joined([(tag, "yellow")] for tag in tags if tag)
        lines = self._text(job, attempt, width - 4, height - 2)
        ending = self._ending(attempt) if attempt else []
        return framed(lines, width, height, top, (ending, self._position()), self.has_keys)

    def _text(self, job: Record, attempt: Record | None, width: int, height: int) -> list[Line]:
        if self._log is None or attempt is None:
            why = ": ".join(filter(None, (job["state"], words.note(job))))
            command = wrapped(printable(f"$ {words.command_line(job)[:2000]}"), width)
            return [*([(row, "")] for row in command), *([(row, "dim")] for row in wrapped(why, width))]
        self._log.wrap = self._wrap
        lines = [self._styled(spans) for spans in self._log.lines(width, height)]
        # A job that has only just been launched may not have its log yet.
        if self._log.missing and (attempt["ended_at"] or time.time() - attempt["started_at"] > 3):
            return [[("This log has been deleted.", "yellow")]]
        return lines or [[("No output.", "dim")]]

    def _styled(self, spans: list[Span]) -> Line:
        line = [(text, f"={style}" if style else "") for text, style in spans]
        if not self._sought:
            return line
        flags = re.IGNORECASE if self._sought == self._sought.lower() else 0
        matches = re.finditer(re.escape(self._sought), "".join(text for text, _ in line), flags)
        lit = {index for match in matches for index in range(*match.span())}
        if not lit:
            return line
        chars = enumerate((char, role) for text, role in line for char in text)
        return merged((char, "yellow reverse" if index in lit else role) for index, (char, role) in chars)

    @staticmethod
    def _ending(attempt: Record) -> Line:
        if attempt["state"] not in states.ENDED:
            return []
        reason = (
            attempt["reason"] if attempt["reason"] not in (None, f"exit code {attempt['exit_code']}") else ""
        )
        return [(printable(": ".join(filter(None, (words.ending(attempt), reason[:400])))), attempt["state"])]

    def _position(self) -> Line:
        if self._log is None:
            return []
        sought = [(printable(f"/{self._sought}"), "yellow")] if self._sought else []
        wrap = [("wrap", "dim")] if self._wrap else []
        if self._log.following:
            return joined([sought, wrap, [("following", "dim")] if self.is_live else []])
        _, end, size = self._log.position()
        return joined([sought, wrap, [(f"{end * 100 // max(1, size)}%, f follows", "yellow")]])

    def move(self, lines: int) -> None:
        if self._log:
            self._log.scroll(lines)
            self._match = None

    def do_first(self) -> None:
        if self._log:
            self._log.to_start()
            self._match = None

    def do_last(self) -> None:
        if self._log:
            self._log.to_end()
            self._match = None

    def do_left(self) -> None:
        if self._log:
            self._log.scroll_sideways(-16)

    def do_right(self) -> None:
        if self._log:
            self._log.scroll_sideways(16)

    def do_follow(self) -> None:
        if self._log and self._log.following:
            self._log.following = False
        else:
            self.do_last()

    def do_wrap(self) -> None:
        self._wrap = not self._wrap

    def do_earlier_attempt(self) -> None:
        self._change_attempt(-1)

    def do_later_attempt(self) -> None:
        self._change_attempt(1)

    def _change_attempt(self, by: int) -> None:
        job = self.model.job(self.job_id)
        numbers = [attempt["attempt"] for attempt in self._attempts(job)] if job else []
        wanted = (self._attempt or max(numbers, default=0)) + by
        if wanted in numbers:
            self._attempt = None if wanted == numbers[-1] else wanted
        else:
            self.ui.complain(f"there is no {'earlier' if by < 0 else 'later'} attempt")

    def do_stderr(self) -> None:
        job = self.model.job(self.job_id)
        if job and job["stderr_log"]:
            self._stderr = not self._stderr
        else:
            self.ui.complain("this job has one log for both streams; --split-stderr keeps them apart")

    def do_search(self) -> None:
        def accept(text: str) -> None:
            self._sought, self._match = text, None
            if text:
                self._seek(backwards=bool(self._log and self._log.following))

        self.ui.view.ask("search", "", "text; capitals make case count", accepted=accept)

    def do_next_match(self) -> None:
        self._seek(backwards=False)

    def do_previous_match(self) -> None:
        self._seek(backwards=True)

    def _seek(self, backwards: bool) -> None:
        log, path, sought = self._log, self._path, self._sought
        if log is None or not sought:
            self.ui.complain("press / to search" if log else "this job has no log yet")
            return
        first, last, _ = log.position()
        start = (last if backwards else first) if self._match is None else self._match + (not backwards)

        def found(offset: int | None) -> None:
            if offset is None:
                self.ui.complain(f"not found: {sought}")
            elif log is not self._log:
                self.ui.clear_message()
            else:
                self._match = offset
                log.show(offset)
                self.ui.message = None
                if (offset >= start) == backwards:
                    self.ui.tell(f"went on from the {'end' if backwards else 'start'} of the log", "accent")
                self.ui.redraw()

        self.ui.tell(f"searching for {sought}…", "accent", lasting=True)
        self.model.chores.run(lambda: find(path, sought, start, backwards), found, key=self)

    def do_copy(self) -> None:
        rows = self._log.lines(self.size.width - 4, self.size.height - 2) if self._log else []
        lines = ["".join(text for text, _ in row).rstrip() for row in rows]
        self._copy("\n".join(lines), f"{plural(len(lines), 'line')}, up to: {''.join(lines[-1:])[:60]}")

    def do_copy_path(self) -> None:
        self._copy(self._path, self._path)

    def _copy(self, text: str, described: str) -> None:
        if not text:
            self.ui.complain("there is nothing to copy")
            return
        text = text.encode(errors="replace").decode()
        self.app.copy_to_clipboard(text)
        self.model.chores.run(lambda: terminal.copy_to_tmux(text), bool)
        self.ui.tell(f"copied {described}")

    def do_pager(self) -> None:
        if not os.path.exists(self._path):
            self.ui.complain("there is no log to open")
            return
        try:
            with self.app.suspend():
                status = terminal.run_pager(self._path)
        except SuspendNotSupported:
            self.ui.complain("this terminal cannot be lent to a pager")
            return
        self.ui.do_repaint()
        if status in (126, 127):
            self.ui.complain("the pager could not be started; set $PAGER")
