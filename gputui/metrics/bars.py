"""Finding the bars of tqdm, Rich, Keras and Ultralytics, and telling training from other work."""

from __future__ import annotations

import re

from gputui.metrics.pairs import without_pairs

CURSOR_UP = "\x1b[A"
_AMOUNT = r"(\d{1,15}(?:\.\d{1,6})?[kMGT]?)"
# The groups of these three are the count, the total, the rate and the postfix.
_TQDM = re.compile(
    rf"(?:(?:(?<!\d)\d{{1,3}}% ?)?\|[^|]{{0,400}}\| *|(?<!\d)\d{{1,3}}% |(?<![\d.])){_AMOUNT}"
    rf"(?:/(?:{_AMOUNT}|\?)|[A-Za-z]{{1,12}}) \[[\d:]+(?:<[\d:?]+)?, *([^,\]]*)((?:,(?:\[[^]]*]|.)*?)?)\]"
)
_TQDM_CLOCK = re.compile(r" \[\d+:\d\d")
_CUT_SHORT = re.compile(r"(.*\d%\|.\| \S+ \[)(?:[\d:<?]+, ([^]]*(?:=0\.0*[1-9]\d\d+$|(?=,))))?[^]]*")
_ULTRALYTICS = re.compile(r"(?<=: ) {0,2}\d{1,3}% [━╸─]{1,80} (\d{1,15})/(\d{1,15})\b(?! +\d+:\d\d:)()().*")
RICH = re.compile(r"[━╸╺][━╸╺ ]{0,200} (\d{1,15})/(\d{1,15})(?= +[\d-]+:[\d-]{2}:[\d-]{2})()(.*)")
KERAS = re.compile(r" *(\d{1,15})/(\d{1,15}|Unknown) (?:━|\[[=>.]+\]|- \d+s)")
_SIDE_TASK = re.compile(
    r"(?<![a-z])(?:val|valid|validat\w+|eval|evaluat\w+|test|testing|sanity|predict\w*|(?:down|up)?load(?:ing)?"
    r"|fetching|sav(?:ing|ed)|writing|checkpoint|shards?|map|filter|tokeniz\w+|preprocess\w*|extracting|scanning"
    r"|caching|resolving|casting|generating \w+ split|warm-?up|best|finding|inference|loaded)(?![a-z_]|\.py)"
    r"|\.(?:safetensors|bin|pth?|zip|gz|json)\b"
)


def is_whole_bar(line: str) -> bool:
    """tqdm ends a bar only when it draws the next, but the closing bracket shows it is all there."""
    return line.replace(CURSOR_UP, "").rstrip().endswith("]") and find_tqdm(line) is not None


def closed(text: str, width: int) -> str:
    """tqdm cuts a bar at its `ncols`, perhaps inside a number. One that may lack more than 1% is left out."""
    cut = _CUT_SHORT.fullmatch(text, 0, width)
    return f"{cut[1]}0:00, {cut[2] or ''}]{text[width:]}" if cut else text


def find_tqdm(text: str) -> re.Match[str] | None:
    """Find tqdm's bar, or that of Ultralytics, which has the same parts."""
    if "]" not in text or not (clock := _TQDM_CLOCK.search(text)):
        return _ULTRALYTICS.search(text) if "% " in text and not text.isascii() else None
    percent = text.find("%|", 0, clock.start())
    return _TQDM.search(text, max(0, (percent - 3) if percent >= 0 else (clock.start() - 60)))


def is_side_task(label: str) -> bool:
    return bool(_SIDE_TASK.search(label.lower()) and _SIDE_TASK.search(without_pairs(label).lower()))
