"""Parsers for the values of options and settings.

Each takes whatever a flag, a file, a form or a Python call may hand it (text, a number, a list, a mapping)
and gives plain data. It also accepts its own result.
"""

from __future__ import annotations

import os

from gputui.model import lazy_re as re
from gputui.model.errors import InputError
from gputui.model.option_types import AUTO, LOCAL, SLURM, BackendName, Command
from gputui.model.units import parse_duration, parse_integer, parse_size

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Figure = TypeVar("Figure", int, float)


def _is_scalar(value: object) -> bool:
    """Spot a number of another type, such as NumPy's, that prints as a plain one does."""
    from numbers import Number

    return isinstance(value, Number) or (getattr(value, "shape", None) == () and "(" not in str(value))


def parse_text(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, (str, int, float)) and not _is_scalar(value):
        raise InputError(f"expected text, not {'nothing' if value is None else repr(value)}")
    text = str(value)
    try:
        encoded = os.fsencode(text)
    except UnicodeError:
        raise InputError(f"{text!r} cannot be passed to a program") from None
    if b"\0" in encoded:
        raise InputError("text cannot hold a NUL byte")
    return text


def parse_command(value: object) -> Command:
    """A string is a bash command line; a list is the exact argv."""
    command = [parse_text(word) for word in value] if isinstance(value, (list, tuple)) else parse_text(value)
    if not command or not (command if isinstance(command, str) else command[0]).strip():
        raise InputError("the command is empty")
    return command


def parse_word(value: object) -> str:
    text = parse_text(value).strip()
    if not text:
        raise InputError("it is empty")
    return text


def parse_name(value: object) -> str:
    name = parse_word(value)
    if re.fullmatch(r"\d+(-\d+)?", name):
        raise InputError(f"{name!r} would read as a job id; put a letter in it")
    return name


def _items(value: object) -> list[object]:
    if isinstance(value, (str, bytes, dict)) or not hasattr(value, "__iter__") or _is_scalar(value):
        return [value]
    return list(value)


def parse_references(value: object) -> list[str]:
    """Read ids, ranges or names, as a list or with commas between. Job handles stand for their ids."""
    words = map(_reference, _items(value))
    return list(dict.fromkeys(parse_word(part) for word in words for part in word.split(",")))


def _reference(item: object) -> str:
    word, host = parse_word(getattr(item, "id", item)), getattr(item, "host", None)
    return f"{host}:{word}" if host else word


def parse_devices(value: object) -> list[str]:
    names = parse_references(value)
    if not names:
        raise InputError("it names no GPU")
    for name in names:
        if not re.fullmatch(r"\d+(:\d+)?|(GPU|MIG)-[\w/-]+", name):
            raise InputError(f"{name!r} is not a GPU; write indices like 0,1")
    return names


def _pairs(value: object) -> dict[str, object]:
    if hasattr(value, "items"):
        pairs = {parse_word(key): item for key, item in value.items()}
    else:
        pairs = {}
        for item in _items(value):
            key, equals, text = parse_text(item).partition("=")
            if not equals or not key.strip():
                raise InputError("write it as NAME=VALUE")  # the text may be a token, so it is not shown
            pairs[key.strip()] = text
    if any("=" in key for key in pairs):
        raise InputError("a name cannot hold '='")
    return pairs


def parse_environment(value: object) -> dict[str, str]:
    return {key: "" if item is None else parse_text(item) for key, item in _pairs(value).items()}


def parse_params(value: object) -> dict[str, str]:
    return {key: parse_text(item) for key, item in _pairs(value).items()}


def parse_counts(value: object) -> dict[str, int]:
    counts = {key: parse_integer(item, 0) for key, item in _pairs(value).items()}
    for key in counts.keys() & {"cpus", "ram", "gpus"}:
        raise InputError(f"{key!r} has an option of its own")
    return counts


def parse_gpu_memory(value: object) -> int | str:
    return AUTO if str(value).strip().lower() == AUTO else _positive(parse_size(value))


def parse_timeout(value: object) -> float:
    return _positive(parse_duration(value))


def _positive(figure: Figure) -> Figure:
    if figure <= 0:
        raise InputError("it must be more than 0")
    return figure


def parse_variable(value: object) -> str:
    name = parse_word(value)
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise InputError(f"{name!r} is not the name of an environment variable")
    return "none" if name.lower() == "none" else name


def parse_metric(value: object) -> str:
    text = parse_word(value)
    name, colon, goal = (part.strip() for part in text.rpartition(":"))
    if colon and (not name or goal.lower() not in ("min", "max")):
        raise InputError(f"{text!r} is not NAME, NAME:min or NAME:max")
    return f"{name}:{goal.lower()}" if colon else text


def parse_pattern(value: object) -> str:
    text = parse_text(value)
    try:
        groups = re.compile(text).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{text!r} is not a regular expression: {error}") from None
    if not groups:
        raise InputError("it has no named group, such as (?P<loss>[\\d.]+)")
    return text


def parse_backend(value: object) -> BackendName:
    name = parse_word(value).lower()
    if name not in (LOCAL, SLURM):
        raise InputError(f"{value!r} is neither local nor slurm")
    return SLURM if name == SLURM else LOCAL


def parse_sbatch_args(value: object) -> list[str]:
    words = [parse_word(item) for item in _items(value)]
    for word in words:
        if not word.startswith("-") or re.fullmatch(r"-\w?|--", word) or re.match(r"[^=]*\s", word):
            raise InputError(f"write {word!r} as one word, like --qos=long")
        if re.match(r"--(array|wrap|wait|test-only|comment|output|error)(=|$)|-[aoeW]", word):
            raise InputError(f"gputui cannot follow a job that is submitted with {word}")
    return words


def parse_matrix(value: object) -> dict[str, object]:
    pairs = _pairs(value)
    if not pairs:
        raise InputError("it is empty")
    if not hasattr(value, "items") and len(pairs) < len(_items(value)):
        raise InputError("a name is given twice")
    return pairs


def parse_repeat(value: object) -> dict[str, object]:
    pairs = parse_matrix(value)
    if len(pairs) > 1:
        raise InputError("it takes one parameter, as in seed=0..2")
    return pairs


def parse_step(value: object) -> float:
    try:
        step = float(parse_text(value))
    except ValueError:
        step = -1
    if not 0 <= step < 1e15:
        raise InputError(f"{value!r} is not a step; write a number such as 500")
    return step


def one_of(*words: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if (word := parse_word(value).lower()) not in words:
            raise InputError(f"{value!r} is none of {', '.join(words)}")
        return word

    return parse


def parse_tags(value: object) -> list[str]:
    """Read a list, or text with commas between."""
    tags = sorted({parse_word(part) for item in _items(value) for part in parse_text(item).split(",")})
    for tag in tags:
        if len(tag) > 64 or not tag.isprintable() or " " in tag:
            raise InputError(f"a tag is one word of at most 64 characters, which {tag[:70]!r} is not")
        if re.fullmatch(r"\d+(-\d+)?", tag):
            raise InputError(
                f"{tag!r} looks like a job id; the tag comes first, as in `gputui tag keep {tag}`"
            )
    return tags


def parse_note(value: object) -> str:
    """An empty one takes the note away."""
    note = parse_text(value).strip()
    if len(note) > 2000:
        raise InputError("a note has at most 2,000 characters")
    return note


def parse_globs(value: object) -> list[str]:
    globs = [parse_word(item) for item in _items(value)]
    for glob in globs:
        if glob.endswith((".json", ".jsonl", ".log", ".txt", ".tsv")):
            raise InputError(f"{glob!r} is no event file, W&B file or CSV; print its lines to have them read")
        for first, last in re.findall(r"\[[^]]*?([^]!])-([^]])[^]]*\]", glob):
            if first > last:
                raise InputError(f"{glob!r} has the empty range {first}-{last}")
    return globs


def parse_signal(value: object) -> str:
    from signal import Signals

    word = parse_word(getattr(value, "name", value)).upper()
    for signal in Signals:
        if word in (signal.name, signal.name.removeprefix("SIG"), str(signal.value)):
            if signal.name in ("SIGSTOP", "SIGCONT", "SIGTSTP"):
                raise InputError(f"{signal.name} does not tell a program to end")
            return signal.name
    raise InputError(f"{value!r} is not a signal; write a name such as USR1")


def at_least(least: int) -> Callable[[object], int]:
    return lambda value: parse_integer(value, least)
