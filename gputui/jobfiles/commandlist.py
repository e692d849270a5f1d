"""Command lists: one shell command a line, perhaps with comments and prose between them."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

from gputui.core.errors import InputError
from gputui.core.plan import MOST_JOBS
from gputui.jobfiles.source import Source
from gputui.jobfiles.submission import Submission

_NOTICES_OF_A_KIND = 10
_SHELL_WORD = re.compile(
    r"[!.:{]|\[\[?|alias|builtin|case|cd|command|coproc|declare|echo|eval|exec|exit|export|false|for|function|if"
    r"|kill|let|printf|pushd|pwd|read|set|shopt|source|test|time|trap|true|type|ulimit|umask|unset|until|wait|while"
)
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_FIRST_WORD = re.compile(rf"""[(\s]*((?:[A-Za-z_]\w*=(?:{_QUOTED}|[^\s'"\\])*\s*)*)([^\s;&|<>()]*)""")
_CLOSES_A_BLOCK = re.compile(r"(done|fi|esac|\})\s*($|[;&|<>#])")
_SETS_UP_A_SHELL = re.compile(r"(cd|export|source|\.|module load|(conda|mamba) activate) [^;&|]*$|wait$")
_IN_THE_BACKGROUND = re.compile(r"(?<![\\&])&$")
_AS_ONE_SCRIPT = "to queue the file as one script, start it with #!/bin/bash"
_LINES_SHOWN_TO_BASH = 50
_ARGUMENT = re.compile(r"\s--?[A-Za-z]|\w=\S|\w\.(py|sh|R|jl|js|ya?ml|json|txt)\b|\s[.~]*/\w|&&|\$[\w{(]")
_SMALL_WORD = re.compile(
    r"(?<!\S)(the|these|those|this|for|of|on|with|and|are|is|to|in|we|below|above|then|next)(?!\S)"
)
COMMAND, UNKNOWN, PROSE = "command", "unknown", "prose"


def _code(line: str) -> str:
    """The line without what is quoted and without its comment."""
    return re.sub(r"\s#.*", "", re.sub(_QUOTED, "_", line))


class _Judge:
    """Tells commands from prose by their first word."""

    def __init__(self, submission: Submission, environ: Mapping[str, str]) -> None:
        self._folder = os.path.join(submission.cwd, os.path.expanduser(submission.flags.get("cwd", "")))
        self._path = environ.get("PATH", os.defpath)
        self._runs: dict[str, bool] = {}
        self._shown_to_bash = 0

    def is_cut_short(self, line: str) -> bool:
        """Whether the command goes on in later lines. Quotes can nest, so bash has the last word."""
        if self._shown_to_bash >= _LINES_SHOWN_TO_BASH or not ("'" in line or '"' in line or "<<" in line):
            return False
        if not re.search(r"""['"]|(?<!<)<<(?!<)""", _code(line)):
            return False
        self._shown_to_bash += 1
        try:
            said = subprocess.run(
                [shutil.which("bash") or "/bin/bash", "-n"],
                input=os.fsencode(line + "\n"),
                env={},
                capture_output=True,
            ).stderr
        except OSError:
            return False
        return b"unexpected EOF" in said or b"here-document" in said

    def _can_run(self, word: str) -> bool:
        if _SHELL_WORD.fullmatch(word) or re.match(r"""["']?\$[\w{]|[\\"']\S*[\w"']$""", word):
            return True
        if "/" in word:
            return os.path.isfile(os.path.join(self._folder, os.path.expanduser(word)))
        return shutil.which(word, path=self._path) is not None

    def judge(self, line: str) -> tuple[str, str]:
        """What the line is, and its first word."""
        match = _FIRST_WORD.match(line)
        assert match
        word = match[2]
        if word not in self._runs:
            self._runs[word] = self._can_run(word)
        if self._runs[word] or "$(" in match[0] + line[match.end() : match.end() + 1]:
            return COMMAND, word
        if match[1]:
            return UNKNOWN if word else COMMAND, word
        if not re.match(r"[.~]*/[\w.{]|[{\w]|`\w", word) or re.fullmatch(r".*[:,]|\d+\.?", word):
            return PROSE, word
        if word[0] in "./~{" or _ARGUMENT.search(line):
            return UNKNOWN, word
        worded = not word[0].islower() or not word.isascii() or line[-1] in ":.!?" or _SMALL_WORD.search(line)
        return PROSE if worded else UNKNOWN, word


def starts_with_commands(lines: list[str], submission: Submission, environ: Mapping[str, str]) -> bool:
    """Whether each of these lines starts with something that can be run."""
    judge = _Judge(submission, environ)
    commands = [command for _, command in _joined_lines("\n".join(lines))]
    return bool(commands) and all(judge.judge(command)[0] == COMMAND for command in commands)


def _continues(line: str) -> bool:
    if not line.endswith(("\\", "&&", "|")):
        return False
    code = re.sub(_QUOTED, "_", line)
    return code.endswith(("\\", "&&", "|")) and line[0] != "|" and not re.search(r"\s#", code)


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each command, with the number of the line that it starts on."""
    pieces: list[str] = []
    first = number = 1
    counted = 0
    for match in re.finditer(r"\S.*", text):
        line, newlines = match[0].rstrip(), text.count("\n", counted, match.start())
        number, counted = number + newlines, match.start()
        # An option that is commented out in the middle of a command does not end it.
        if pieces and (newlines > 1 or (line[0] == "#" and line[-1] != "\\")):
            yield first, "".join(pieces).strip()
            pieces = []
        if line[0] == "#":
            continue
        continues = _continues(line)
        if not pieces:
            first = number
        elif text[match.start() - 1] != "\n" and not pieces[-1].endswith(" "):
            line = " " + line
        pieces.append(line if not continues else line[:-1] if line[-1] == "\\" else line + " ")
        if not continues:
            yield first, "".join(pieces)
            pieces = []
    if pieces:
        yield first, "".join(pieces).strip()


def _check_length(source: Source, submission: Submission) -> None:
    if source.text.count("\n") >= MOST_JOBS // 2:
        lines = (match[0] for match in re.finditer(r"\S.*", source.text))
        last_lines = (line for line in lines if line[0] != "#" and line[-1] not in "\\|&")
        submission.check_room(sum(1 for _ in islice(last_lines, MOST_JOBS + 1)), source.name)


def _doubt(line: str, verdict: str, word: str) -> tuple[str, str] | None:
    """What the user should hear about a line: the kind of notice, and its words."""
    if verdict == PROSE:
        return "were skipped as prose", f"skipped, because {word[:40] or line[:40]!r} is no command"
    if verdict == UNKNOWN:
        return "start with a command that was not found", f"queued, although {word[:80]!r} was not found"
    if _SETS_UP_A_SHELL.match(line) or not word:
        return "only set up a shell", "each line has a shell of its own, so this one affects no other"
    if line.startswith("CUDA_VISIBLE_DEVICES="):
        return (
            "set CUDA_VISIBLE_DEVICES",
            "setting CUDA_VISIBLE_DEVICES overrides the GPU that the job is given",
        )
    return None


def read_command_list(source: Source, submission: Submission, environ: Mapping[str, str]) -> None:
    _check_length(source, submission)
    judge, commands = _Judge(submission, environ), []
    doubts: Counter[str] = Counter()
    for number, line in _joined_lines(source.text):
        if not line:
            continue
        if _CLOSES_A_BLOCK.match(line):
            raise InputError(f"{source.name}:{number}: this ends a block of several lines; {_AS_ONE_SCRIPT}")
        verdict, word = judge.judge(line)
        if verdict == COMMAND and judge.is_cut_short(line):
            if _ARGUMENT.search(line) or not re.search(r"\w'\w", line):
                cause = "a quote or here-document is not closed on this line"
                raise InputError(f"{source.name}:{number}: {cause}; {_AS_ONE_SCRIPT}")
            verdict, word = PROSE, line  # the quote is an apostrophe
        doubt = _doubt(line, verdict, word)
        if verdict != PROSE and line[-1] == "&" and _IN_THE_BACKGROUND.search(_code(line)):
            line = line[:-1].rstrip()  # else the job would succeed at once, and its work be stopped
            doubt = doubt or (
                "had their final & dropped",
                "the final & is dropped: a job ends when its shell does",
            )
        if verdict != PROSE:
            commands.append(line)
        if doubt:
            doubts[doubt[0]] += 1
            if doubts[doubt[0]] <= _NOTICES_OF_A_KIND:
                submission.notice(f"{source.name}:{number}", doubt[1])
    for kind, count in doubts.items():
        if count > _NOTICES_OF_A_KIND:
            submission.notice(source.name, f"in all, {count:,} lines {kind}")
    if not commands:
        raise InputError(f"{source.name}: the file holds no commands")
    options = submission.overlay({})
    submission.add_commands(commands, options, source.name, submission.start_sweep(options, source.stem))
