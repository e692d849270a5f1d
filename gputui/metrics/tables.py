"""Tables: rows of numbers under a header, and boxes of one name and one number to a row."""

from __future__ import annotations

import re
from collections import deque

from gputui.metrics.counters import Counters
from gputui.metrics.dicts import counter_among, metrics_among
from gputui.metrics.names import COUNTER, KNOB, OTHER, is_result, kind_of, tidy
from gputui.metrics.pairs import Pair, listed
from gputui.metrics.rewording import NUMBER

_NUMBER = re.compile(NUMBER)
_COUNT = re.compile(r"(\d{1,15})(?:/(\d{1,15}))?")
_NO_HEADER = re.compile(r"=|: |\d\.\d{3}|(?<![^\s|,])\d[\d.]*(?![^\s|,])")  # it has a value
_RULING = re.compile(r"[|│┃\t]|  |,\S")
_WIDE_GAP = re.compile(r"[|│┃&\t,]| {2,}")
_CELL_WALL = re.compile(r"[|│\t,]")
_ANY_GAP = re.compile(r"[|│┃&\\\t, ]+")
# A list is one cell, and a unit or a spread is none.
_LIST_OR_UNIT = re.compile(r"(\[[^][]{1,400}\])|(?<=\d) {1,9}(?:m?s|sec|min)\b| ?± ?[\d.]+")
_HEADING = re.compile(r"#|\d?[A-Za-z][\w/@.()% -]{0,127}(?::0?\.95)?")
_GROUP = re.compile(r"([A-Za-z]+)\(([PR])$")  # Ultralytics: Box(P R mAP50 mAP50-95)
_ABBREVIATED = {"P": "precision", "R": "recall", "e": "epoch", "E": "epoch", "#": "step"}
_BOX_ROW = re.compile(r" {0,8}[|│]( {0,80})([^\W\d][^|│]{0,200})[|│]([^|│]{0,200})[|│]")
_OPEN_ROW = re.compile(rf" {{0,80}}(\S{{1,128}}) {{2,120}}({NUMBER})")
_STEP_NAMES = ("total_timesteps", "global_step", "step", "totalenvinteracts", "iteration", "iter")
_MOST_ROWS = 2048

Reading = tuple[list[Pair], Counters]


def _cells(gap: re.Pattern[str], text: str) -> list[str]:
    return [cell for cell in map(str.strip, gap.split(text)) if cell]


def _column_names(cells: list[str]) -> list[str]:
    names: list[str] = []
    group = ""
    for cell in cells:
        if opens := _GROUP.match(cell):
            group, cell = opens[1].lower(), opens[2]
        cell = cell.removesuffix("(%)") or cell
        name = "_".join(map(tidy, (cell if "(" in cell else cell.rstrip(")")).split()))
        name = _ABBREVIATED.get(name, name)
        names.append(f"{group}_{name}" if name in names else name)
    return names


class TableColumns:
    """A table that counts epochs or steps lasts through other output. Any other ends with its rows."""

    def __init__(self) -> None:
        self._counted: list[list[str]] = []  # each way to cut the header, since a name may have a space
        self._once: list[list[str]] = []
        self._lines_left = 0
        self._rows: deque[str] = deque(maxlen=_MOST_ROWS)  # a table may be printed again as it grows

    @property
    def expects_row(self) -> bool:
        return bool(self._counted or self._once)

    def read_header(self, text: str) -> bool:
        if len(text) > 4096 or _NO_HEADER.search(text):
            return False
        words = _cells(_ANY_GAP, text)
        cells = _cells(_WIDE_GAP, text) if _RULING.search(text) else words
        is_prose = cells is words and 2 * sum(map(is_result, words)) < len(words)
        if is_prose or len(cells) < 2 or not all(map(_HEADING.fullmatch, cells)):
            return False
        headers = [_column_names(cells), _column_names(cells if text.count("|") > 1 else words)]
        if cells[0] == "#":  # the header may be a comment
            headers[1] = _column_names(words[1:])
        has_result = any(map(is_result, headers[0] + headers[1]))
        if kind_of(headers[0][0]) == COUNTER and (has_result or len(cells) > 3):
            self._counted = headers
        elif has_result:
            self._once, self._lines_left = headers, 3
        else:
            return False
        return True

    def read_row(self, text: str, wanted: str | None) -> Reading | None:
        once, self._lines_left = self._once, self._lines_left - 1
        if self._lines_left <= 0:
            self._once = []
        text = _LIST_OR_UNIT.sub(lambda found: ";".join(_NUMBER.findall(found[1] or "")), text)
        if "=" in text or ": " in text or not (words := _cells(_ANY_GAP, text)):
            return None
        headers = self._counted if self._counted and _COUNT.fullmatch(words[0]) else once
        # A time such as `2m 10s` is one cell, and between rulings a cell may be empty.
        ways = words, _cells(_WIDE_GAP, text), [cell.strip() for cell in _CELL_WALL.split(text.strip(" |│"))]
        fitting = ((names, cells) for cells in ways for names in headers if len(names) == len(cells))
        names, cells = next(fitting, ([], []))
        if headers is once and names:
            goes_on = is_result(names[0]) and _NUMBER.fullmatch(cells[0]) and not cells[0].isdigit()
            if not (goes_on or cells[0] in ("all", "global")):  # a class, a model or a threshold
                return None
            self._once, self._lines_left = once if goes_on else [], 1
        elif len(headers) == 2 and names:  # a column of marks is empty in some rows, as skorch's `cp` is
            headers.append([name for name, cell in zip(names, cells, strict=True) if cell not in ("+", "*")])
        if names and headers is not once:
            if (row := " ".join(words)) in self._rows:
                return [], Counters()
            self._rows.append(row)
        return _reading(names, cells, wanted) if names else None


def _reading(names: list[str], cells: list[str], wanted: str | None) -> Reading:
    pairs, at = [], Counters()
    for name, cell in zip(names, cells, strict=True):
        kind, figures = kind_of(name), cell.rstrip("%").split(";")
        is_a_metric = kind > OTHER or name == wanted or (kind >= KNOB and not cell.isdigit())
        if kind == COUNTER and (count := _COUNT.fullmatch(cell)):
            if name.lower().startswith("ep") and name != "episode":
                at.epoch, at.epochs = int(count[1]), int(count[2] or 0)
            else:
                at.step, at.total, at.unit = int(count[1]), int(count[2] or 0), name
        elif is_a_metric and all(map(_NUMBER.fullmatch, figures)):
            pairs += listed(name, name, figures, is_bracketed=True)
    return pairs, at


class Box:
    """Its rows are held until it closes, since its step may come last."""

    def __init__(self) -> None:
        self.is_open = False
        self._entries: dict[str, float] = {}
        self._section = ""
        self._without_sides = False

    def read_row(self, text: str) -> bool:
        if row := _BOX_ROW.fullmatch(text):
            name, number = row[2].strip(), row[3].strip()
            if name.endswith("/") and not number:
                self._section = name
            elif _NUMBER.fullmatch(number):
                self._add((self._section if len(row[1]) > 1 else "") + name, number)
            else:
                return self.is_open
        elif " metric " in text and "DataLoader 0" in text:  # Lightning, without Rich
            self._without_sides = "DataLoader 1" not in text
        elif self._without_sides and (row := _OPEN_ROW.fullmatch(text)):
            self._add(row[1], row[2])
        elif not (self._without_sides and not self._entries and text[:1] in ("─", "-")):
            return False
        self.is_open = True
        return True

    def _add(self, name: str, number: str) -> None:
        if len(self._entries) < _MOST_ROWS:
            self._entries["_".join(map(tidy, name.split()))] = float(number)

    def close(self, wanted: str | None) -> Reading:
        entries = self._entries
        short = {name.rpartition("/")[2].lower(): value for name, value in entries.items()}
        unit = next((name for name in _STEP_NAMES if counter_among(short, name) is not None), "")
        at = Counters(counter_among(short, "epoch"), step=short.get(unit), unit=unit)
        pairs = [each for each in metrics_among(entries, wanted) if each[0].split("/")[-1].lower() != unit]
        return (pairs, at) if wanted in entries or any(map(is_result, entries)) else ([], Counters())
