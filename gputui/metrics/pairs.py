"""The named values in a line of text."""

from __future__ import annotations

import re

from gputui.metrics import names
from gputui.metrics.clauses import Clause, read_clause
from gputui.metrics.names import COUNTER, KNOB, LIKELY_RESULT, OTHER, SETTING, SPLITS, SURE_RESULT, TIMING
from gputui.metrics.rewording import NUMBER, plainly
from gputui.metrics.wording import Wording, label_in

# A name, the fuller name that it takes if something else is printed under it too, and the value.
Pair = tuple[str, str, float]

WRAPPER = r"(?:(?:tensor|Array|np\.float\d\d)\()?"
# A whole number is a value only after `:` or `=`, or as a share. Elsewhere it is a word, as in `top 1`.
_VALUE = re.compile(
    r"(?:(?<=[=:])(?<![^\w@-]\d:)(?<![^\w@-]\d\d:)|(?<=[=:] )|(?<=\w-)(?=0\.\d{3})"
    r"|(?<![\w.@/\\:-])(?!\d+(?![\d%e]|\.\d| %)))"
    rf"{WRAPPER}({NUMBER})(?: ?dB|[mc]?m|px)?(?![\w/]|[.:]\w|-(?!\d\.\d)\w|%\[)"
    r"( ?%| (?:ms|s|secs?|seconds|min|minutes?|hours?|days?|[KMG]i?B)\b(?! ?[=:]))?"
)
_PLAIN_PAIR = re.compile(rf"(?<![\w/@.-])[\w/@.-]{{1,128}} ?[=:] {{0,12}}{NUMBER}(?![\w/:%]|\.\d)")
_SPLIT_AFTERWARDS = re.compile(rf" ?(?:[(\[]|on (?:the )?)({'|'.join(SPLITS)})\b")
_RATE = re.compile(r"(?i)lr|rate")
_COUNTED = re.compile(r"(?<!per )(?:step|iter|iteration|epoch)\b")
_CALL = re.compile(r"\w\((?:[A-Z]\w+\((?=.*\w=)|\w+=)")
_OF_SETTINGS = re.compile(r"[^=:]*\b(?:weights? ?[:(-]|thresholds\b|findfont)")
_LONGEST_LIST, _MOST_VALUES = 6, 1024


def without_pairs(text: str) -> str:
    return _PLAIN_PAIR.sub("", text)


def qualified(pairs: list[Pair], split: str) -> list[Pair]:
    """Give the split of an earlier line, or a prefix, to values that state none."""
    found = []
    for name, fuller, value in pairs:
        takes_it = names.kind_of(name) > KNOB and not (names.split_in(fuller) or name.startswith("best"))
        found.append((name, f"{split}_{fuller}" if takes_it else fuller, value))
    return found


def _named_numbers(text: str, wanted: str | None, averages: bool) -> list[tuple[Clause, list[str]]]:
    """A number with no name of its own belongs to the one before, as its average or as the next of a list."""
    pieces = _VALUE.split(text, _MOST_VALUES)
    found: list[tuple[Clause, list[str]]] = []
    subject = None  # as in "accuracy - train: 0.9, val: 0.8"
    for gap, number, unit in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        if found and gap.strip() == "(":
            found[-1][1][-1] = number if averages else found[-1][1][-1]
            continue
        if found and gap.strip() in ("", ",", "-") and len(gap) < 4 and not (unit or "%").strip(" %"):
            found[-1][1].append(number)
            continue
        clause = read_clause(gap[-200:], wanted)
        if (word := clause.name.lower()) in SPLITS:
            heading = read_clause(clause.lead.rstrip(" :(|"), wanted)
            subject = heading if heading.is_a_result else subject
            clause = subject._replace(separator=":", prefix=word, words=(word,)) if subject else clause
        elif word == "best" and found and found[-1][0].is_a_result:
            clause = found[-1][0]._replace(lead="", words=(word,))
        elif clause.is_a_result:
            names_its_split_last = clause.prefix and gap.rstrip(" :=").lower().endswith(clause.prefix)
            subject = clause if names_its_split_last else None
        if unit and "%" not in unit:
            clause = clause._replace(name="")
        found.append((clause, [number + "%" if unit else number]))
    return found


def read_pairs(
    text: str, trusted: bool, wanted: str | None = None, averages: bool = False
) -> list[Pair] | None:
    """Read `loss=0.3` and the like, or return None for settings.

    Unfamiliar names count only in a `trusted` line or in good company. The `wanted` name always counts.
    With `averages`, `0.47 (1.56)` gives the second figure.
    """
    text = plainly(text, wanted)
    if call := _CALL.search(text):  # Namespace(lr=0.1), a model's repr
        text = text[: call.start()]
        if not _VALUE.search(text):
            return None
    lowered = text.lower()
    if _OF_SETTINGS.match(lowered):
        return None
    numbers = _named_numbers(text, wanted, averages)
    if not numbers:
        return []
    has_result = any(clause.is_a_result for clause, _ in numbers)
    first = numbers[0][0]
    wording = Wording(lowered, "" if trusted or first.prefix else label_in(first.lead))
    # A line of nothing but pairs is a deliberate report, and may be that of a benchmark.
    is_a_report = not has_result and "=" in text and not without_pairs(text).strip(" \t,;|")
    found: list[Pair] = []
    kinds, is_assigned, is_counted = [], False, trusted
    for clause, figures in numbers:
        wording.pass_over(clause)
        is_whole = figures[0].lstrip("+-").isdigit()
        kind = OTHER if clause.name == "total" and not is_whole else clause.kind
        is_amid_a_step = is_counted and bool(found)
        if not clause.name or not _is_a_value(clause, figures[0], has_result, trusted, is_amid_a_step):
            continue
        if figures[1:] and "[" in clause.separator and not is_counted and max(map(len, figures)) < 5:
            kind = SETTING  # a list of round figures
        kinds.append(kind)
        trusted |= kind == SURE_RESULT or kind == (COUNTER if is_whole else LIKELY_RESULT)
        if clause.separator == "=" and not is_whole and kind in (TIMING, OTHER) and not clause.name.isupper():
            is_assigned = True
        is_a_label = kind == KNOB and has_result and not (is_counted or found or _RATE.search(clause.name))
        if kind > (COUNTER if is_a_report else TIMING) and not is_a_label:
            found += listed(*wording.names(clause), figures, is_bracketed="[" in clause.separator)
    has_settings = kinds.count(SETTING) > 1 or (not is_assigned and (SETTING in kinds or KNOB in kinds))
    has_nothing_else = SETTING in kinds and max(kinds) <= KNOB and not _COUNTED.search(lowered)
    if names.is_dump(kinds) or (has_settings and (has_nothing_else or not trusted)):
        return None
    if not (trusted or (is_assigned and is_a_report)):
        return []
    afterwards = _SPLIT_AFTERWARDS.match(_VALUE.split(text)[-1].lower())
    return qualified(found, SPLITS[afterwards[1]]) if afterwards else found


def _is_a_value(clause: Clause, number: str, has_result: bool, trusted: bool, is_amid_a_step: bool) -> bool:
    decimals = 9 if number[-1].isalpha() else len(number.rstrip("%").partition(".")[2])  # nan is measured
    if clause.is_a_result:
        return clause.separator != "of" or decimals > 0  # "a loss of 20%" is prose
    is_spaced = not clause.separator.strip("[(-")
    if is_spaced and clause.name.lower() in SPLITS:  # as in `epoch 3 | train 0.312 | val 0.415`
        return trusted and decimals > (0 if number.endswith("%") else 2)
    if is_spaced:
        least = 0 if "norm" in clause.name or "%" in number else 1 if has_result else 2
        is_measured = clause.kind == OTHER and "." not in clause.name and decimals > least
        return (has_result and clause.kind == KNOB) or (is_measured and (has_result or trusted))
    # Elsewhere a whole number is a count, a size or a setting, as in `i=50` or `Train: 5000`.
    if clause.kind == KNOB and number.isdigit():
        return int(number) <= 1 or bool(_RATE.search(clause.name))
    is_beside_results = has_result and is_amid_a_step and clause.name not in SPLITS
    return clause.kind != OTHER or not number.isdigit() or is_beside_results


def listed(name: str, fuller: str, figures: list[str], is_bracketed: bool) -> list[Pair]:
    """Each of a short list, such as the recall at several depths, is a metric of its own."""
    values = [float(figure.rstrip("%")) for figure in figures]
    if len(values) == 1 or names.kind_of(name) < OTHER or (len(values) == 2 and not is_bracketed):
        return [(name, fuller, values[0])]
    if len(values) > _LONGEST_LIST:
        return []
    return [(f"{name}[{at}]", f"{fuller}[{at}]", value) for at, value in enumerate(values)]
