"""Joins the lines over which Rich or pprint has spread one message."""

from __future__ import annotations

import re

from gputui.logs.text import without_escapes
from gputui.metrics.names import SPLITS, is_result

_SIGNS = rb"\.py(?::\d+ *\n|\x1b)", rb",\n +'", rb"\n(?<=[A-Za-z: ]\n)(?:\w+[:= ]+)?(?:\x1b|-?\d+\.)"
_NESTED_DICT = re.compile(r"(?m)^[^{\n]*\{'.*,(?:\n +'.*,){0,200}\n +'.*\}$")
_RICH_RECORD = re.compile(r"((?:\[\d[^]]*\]| {10}) .{20,400}) \S+\.py:\d+ *")
_AMID_A_PAIR = re.compile(r"\.\d.* ([\w@/-]+):?\n(\w+[:= ]+)?-?\d+\.\d+(?![.\d])")
_RICHS_WIDTH = 80  # where it has no terminal


def unwrapped(lines: list[bytes]) -> list[bytes]:
    data = b"\n".join([*lines, b""])
    if not any(re.search(sign, data) for sign in _SIGNS):
        return lines
    joined, above, width = [], "", 0  # a record's text has that width
    for line in _NESTED_DICT.sub(_on_one_line, data[:-1].decode(errors="replace")).split("\n"):
        plain = without_escapes(line)
        room = (width or _RICHS_WIDTH) - len(above)
        was_full = 0 <= room <= len(plain.lstrip().partition(" ")[0])
        if ".py:" in plain and (record := _RICH_RECORD.fullmatch(plain)):
            plain, width = record[1], len(record[1])
            joined.append(plain.strip())
        elif was_full and (plain.startswith(" " * 10) if width else _parts_a_pair(above, plain)):
            joined[-1] += " " + plain.strip()
        else:
            joined.append(line)
            width = 0
        above = plain.rstrip()
    return [line.encode() for line in joined]


def _parts_a_pair(above: str, line: str) -> bool:
    found = _AMID_A_PAIR.search(f"{above}\n{line[:40]}")
    return bool(found and (found[1].lower() in SPLITS if found[2] else is_result(found[1])))


def _on_one_line(found: re.Match[str]) -> str:
    return " ".join(found[0].split()) if "': {" in found[0] else found[0]
