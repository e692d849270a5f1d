"""What the words before a number say of it: its name, and whose it is."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from gputui.metrics.names import FILLER, KNOB, OTHER, SETTING, SPLITS, SURE_RESULT, is_result, kind_of, tidy

AVERAGES = ("average", "avg", "mean", "running", "total")
EXTREMES = "best highest lowest largest smallest max maximum maximal min minimum minimal".split()  # noqa: SIM905
# After these words, a number says which of several things a line is about.
ONE_OF_SEVERAL = re.compile(
    r"\b(class|client|horizon|layer|domain|subject|agent|dataloader)(?:_id)?[ :#=\[]{0,3}(\d{1,4})"
)
# Punctuation ends a clause, and so does a figure that is no value, such as a time or a fraction.
_BREAK = re.compile(
    r"[,;|│\t:=\[\]{}()<>!*#%—]| -+ |\.\.+|(?<!\b[Vv]al)(?<!\b[Aa]vg)\. "
    r"|(?<![\w@.-])\d+(?:[.:/][\d.:/]*(?:(?<!:)\w*)?|(?:m?s|[kKMG]i?[Bb]?)\b)|^ ?\w+/(?:s|sec) (?= *[A-Za-z])"
)
_REMARK = re.compile(r"(?<=\w) *\(((?:[^()]|\([^()]*\))*)\)$")
_WORD = re.compile(r"[\w@](?:[\w/@.^-]*\w)?")
_NAME = re.compile(r"(?:\d+[dD]?_)?[^\W\d_]")
_COUNT = re.compile(r"(?i)(?:e|ep|@?epoch|it|iter|step)?-?\d+")
_PREPOSITIONS = {"on", "of", "for", "at", "after", "over", "in", "per"}
_VERBS = ("is", "was", "of", "value", "reached")
_SPLIT_WORD = re.compile(
    rf"(?<![a-z/])(?<!before )(?<!after )({'|'.join(sorted(SPLITS, key=len, reverse=True))})"
    r"(?![a-z/]|\.py|(?<=training) (?:done|complete|finished))"
)


class Clause(NamedTuple):
    lead: str  # all that comes before it
    separator: str
    name: str = ""  # empty where the number only follows another
    kind: int = SETTING
    prefix: str = ""  # a split, as it was printed next to the name
    words: tuple[str, ...] = ()  # its others, in lower case
    details: tuple[str, ...] = ()  # those that may tell it from another of its name

    @property
    def is_a_result(self) -> bool:
        return self.kind > OTHER


def last_split(lowered: str) -> str:
    words = _SPLIT_WORD.findall(lowered)
    return SPLITS[words[-1]] if words else ""


@lru_cache(maxsize=2048)
def read_clause(gap: str, wanted: str | None) -> Clause:
    """`gap` is all that stands between two values."""
    text = gap.rstrip(" \t:=[(-'\"`")
    separator, remark = gap[len(text) :].strip(" \t'\"`"), []
    if in_brackets := _REMARK.search(text):
        text = text[: in_brackets.start()]
        remark = [] if "=" in in_brackets[1] else _WORD.findall(in_brackets[1])
    phrase = _BREAK.split(text)[-1]
    lead, words = text[: len(text) - len(phrase)], _WORD.findall(phrase)
    results = [at for at, word in enumerate(words) if wanted in (word, tidy(word)) or is_result(word)]
    head = results[-1] if results else len(words) - 1
    is_a_flag_or_path = (
        words and not separator.strip("-") and (f"--{words[head]}" in phrase or words[head].count("/") > 1)
    )
    if not words or not _NAME.match(words[head]) or is_a_flag_or_path or phrase[-1] in "+~":
        return Clause(lead + phrase, separator)
    start = max([0, head - 3, *(at + 1 for at in range(head) if _COUNT.fullmatch(words[at]))])
    lead, before, name = " ".join((lead, *words[:start])), words[start:head], words[head]
    name = name if name == wanted else tidy(name)
    if results:
        clause = _of_a_result(Clause(lead, separator, name), before, words[head + 1 :], remark)
    else:
        clause = _of_anything_else(Clause(lead, separator, name), before, remark)
    is_wanted = wanted in (clause.name, f"{clause.prefix}_{clause.name}")
    return clause._replace(kind=SURE_RESULT) if is_wanted else clause


def _of_a_result(clause: Clause, before: list[str], after: list[str], remark: list[str]) -> Clause:
    name, separator = clause.name, clause.separator
    while after and after[-1] in _VERBS:
        after, separator = after[:-1], separator or after[-1]
    cut = next((at for at, word in enumerate(after) if word in _PREPOSITIONS), len(after))
    own = [word.lower() for word in after[:cut] if is_a_detail(word)]  # as in `reward std`
    if name == "score" and before and is_result(before[-1]):
        name, before = f"{before[-1].lower()}_score", before[:-1]
    name = "_".join((name, *own)).replace("_@", "@")
    words = tuple(word.lower() for word in (*before, *after, *remark))
    is_prose = own[2:] or (own and "@" not in name and not (separator.strip("[(-") or after[0].isupper()))
    is_a_time = own[-1:] == ["time"] or (name == "cost" and before and kind_of(f"{before[-1]}_cost") < KNOB)
    is_of_another = after and (after[-1] in ("from", "to", "by", "class") or kind_of(after[-1]) == KNOB)
    if is_prose or is_a_time or is_of_another or before[-1:] == ["from"]:
        return Clause(" ".join((clause.lead, *words, name)), ":")
    prefix = next((word for word in map(str.lower, (*before[-1:], *after, *remark)) if word in SPLITS), "")
    prefix = prefix if last_split(" ".join(words)) else ""  # "after training" is none
    of_what = [word.lower() for word in after[cut:] if is_a_detail(word) and word != "network"][-2:]
    details = (*(word.lower() for word in (*before, *remark) if is_a_detail(word)), *of_what)
    if of_what and not prefix:  # the accuracy of one class is never the plain `accuracy`
        return Clause(clause.lead, separator, "_".join((*details, name)), kind_of(name), "", words)
    return Clause(clause.lead, separator, name, kind_of(name), prefix, words, details)


def _of_anything_else(clause: Clause, before: list[str], remark: list[str]) -> Clause:
    """`learning rate` and `grad norm` are one name each, and so is `D(x)`."""
    name, words = clause.name, tuple(word.lower() for word in before)
    if kind_of(name) == OTHER and FILLER.fullmatch(name):
        return Clause(" ".join((clause.lead, *words, name)), ":")
    phrase = "_".join((*(word.lower() for word in before if word.isalpha() and is_a_detail(word)), name))
    if name.lower() not in SPLITS and kind_of(name) in (OTHER, KNOB):
        name = phrase if clause.separator != "=" or kind_of(phrase) != kind_of(name) else name
    if remark and (len(name) == 1 or remark in (["s"], ["ms"])):
        name = "_".join((name, *remark)).lower()
    prefix = words[-1] if words and words[-1] in SPLITS else ""
    kind = kind_of(f"{prefix}_{name}" if prefix and kind_of(name) == OTHER else name)
    return clause._replace(name=name, kind=kind, prefix=prefix, words=words)


def is_a_detail(word: str) -> bool:
    lowered = word.lower()
    is_filler = FILLER.fullmatch(lowered) and word != "A"
    return not (is_filler or lowered in SPLITS or lowered in EXTREMES or word.isdigit() or "." in word)
