"""One print statement, one series. A statement is known by the words with which its lines open."""

from __future__ import annotations

import re
from functools import lru_cache
from math import isclose
from typing import NamedTuple

from gputui.metrics.clauses import AVERAGES, ONE_OF_SEVERAL, is_a_detail
from gputui.metrics.counters import Counters
from gputui.metrics.curves import LOG, Curves, Latest
from gputui.metrics.names import AFTERWARDS, TIMING, kind_of, split_in
from gputui.metrics.pairs import Pair
from gputui.metrics.steps import Place

_WORD = re.compile(r"[^\W\d_]{2,}|(?<= )/(?= )")
_LABEL = re.compile(r"(?<![\w./-])(?:[^\W\d][\w@-]{0,30}|0\.\d\d?|\d\d?-[a-z]{3,})(?![\w./-]*[./]\w|\w)")
_NO_HEADING = re.compile(r"[=:] *-?\d+\.\d|\d\.\d+ +\d+\.\d|\d\.\d{4}|\bsav(?:ing|ed)\b")
_BANNER = re.compile(r"\s*(?:[-=#*]{2,} ?\w|\w+: +\w+$)")
_OF_THE_CLOCK = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|(?:jan|febr?)(?:uary)?|mar(?:ch)?|apr(?:il)?"
    r"|may|june?|july?|aug(?:ust)?|(?:sept?|nov|dec)(?:ember)?|oct(?:ober)?|info|warning|debug"
    r"|[ap]m|[muµ]s|it|st|nd|rd|th|hrs?|(?:sec|second|min|minute|hour|day)s?|nan|inf|eta|id"
)
_TELLING = ("final", "after", *AVERAGES, "overall", "epoch", "batch", "step", "iter")
_WITHOUT_DIGITS = str.maketrans("0123456789", " " * 10)
_MOST_SHARERS = 24  # of one name; any more are lines about single samples
_MOST_STATEMENTS = 256

Words = tuple[str, ...]


class Statement(NamedTuple):
    words: Words = ()
    has_step: bool = False
    has_epoch: bool = False
    first_names: Words = ()
    under: Words = ()  # the words of its heading that its first heading lacks
    instead_of: Words = ()  # and the reverse

    @property
    def counts(self) -> tuple[bool, bool, bool]:
        """Return whether it states a step, an epoch, and how many steps there are."""
        return self.has_step, self.has_epoch, self.has_step and "/" in self.words


class Line(NamedTuple):
    statement: Statement
    place: Place
    names: frozenset[str]


PART_OF_AN_EVALUATION = Statement(("batch",), has_step=True)
BAR, TABLE = Statement(("bar", "/"), has_step=True), Statement(("table",), has_epoch=True)


@lru_cache(maxsize=512)
def _words_of(masked: str) -> Words:
    return tuple(word for word in _WORD.findall(masked) if not _OF_THE_CLOCK.fullmatch(word))


def statement_of(logger: str, lowered: str, pairs: list[Pair], at: Counters) -> Statement:
    """What follows the first value is left out, since a statement may add to its line now and then."""
    first = pairs[0][0].lower() if pairs else "{"
    last_word = _words_of(first)[-1:] or [first]
    opening = f"{logger.lower()} {lowered.partition(last_word[0])[0][-300:]}".translate(_WITHOUT_DIGITS)
    names = (first,) if at else tuple(name for name, _, _ in pairs[:2] if "best" not in name)
    return Statement(_words_of(opening), at.step is not None, at.epoch is not None, names)


class Headings:
    """A statement that reports again at one place, under another heading, is about another thing."""

    def __init__(self) -> None:
        self._nearest: Words = ()  # the last line with no value
        self._banner: Words = ()  # the last of those that stands out, as `--- 2-hop ---` and `lang: af` do
        self._plain: dict[Statement, tuple[Words, Words]] = {}  # the two under which it keeps its names
        self._labels: dict[Statement, set[Words]] = {}  # what tells its other headings from those
        self._visits: dict[Statement, tuple[Place, int]] = {}  # where it last reported, and how often

    def read(self, lowered: str, counted: bool) -> None:
        if counted:
            self._nearest = self._banner = ()
        elif lowered.islower() and not _NO_HEADING.search(lowered):
            self._nearest = tuple(_LABEL.findall(ONE_OF_SEVERAL.sub(r"\1\2", lowered[:200])))
            self._banner = self._nearest if _BANNER.match(lowered) else self._banner

    def apply(self, statement: Statement, place: Place, at: Counters) -> Statement:
        if statement not in self._plain and len(self._plain) >= _MOST_STATEMENTS:
            return statement
        above = self._nearest, self._banner
        if at.unit or at.epoch is not None:  # over such a line, only one word is a heading, as `Hits@20` is
            above, place = (() if self._nearest[1:] else self._nearest, ()), (at.epoch or 0, at.step or 0)
            self._nearest = self._banner = ()
        last_place, visits = self._visits.get(statement, (None, 0))
        self._visits[statement] = place, visits + 1 if place == last_place else 1
        plain, labels = self._plain.setdefault(statement, above), self._labels.setdefault(statement, set())
        words, others = (above[1], plain[1]) if above[0] == plain[0] else (above[0], plain[0])
        label = tuple(word for word in words if word not in others)
        is_alike = _are_alike(words, others)
        is_telling = labels or is_alike or (visits == 1 and place[0] >= 0 and others)
        if label and place == last_place and is_telling and len(labels) < _MOST_SHARERS:
            labels.add(label)
        elif not labels:
            self._plain[statement] = above
        if label not in labels:
            return statement
        lacking = tuple(word for word in others if word not in words)
        return statement._replace(under=label, instead_of=lacking if is_alike or len(others) == 1 else ())


class Statements:
    """The first to print a name has it, until a peer or a better claim comes. The others add a word."""

    def __init__(self, curves: Curves) -> None:
        self._curves = curves
        self._names: dict[str, dict[Statement, str]] = {}  # for a printed name, each statement's series
        self._last: dict[str, Line] = {}  # the last that its owner printed

    def renamed(self, name: str, other: str) -> None:
        sharers = self._names.pop(name, {})
        self._names[other] = {each: other if own == name else own for each, own in sharers.items()}
        if name in self._last:
            self._last[other] = self._last.pop(name)

    def has_moved(self, name: str, place: Place) -> bool:
        return name in self._last and self._last[name].place != place

    def series_of(self, name: str, value: float, line: Line) -> str | None:
        """Return None for a value that only repeats another statement's, or is a setting of the same name."""
        statement, last, sharers = line.statement, self._last.get(name), self._names.setdefault(name, {})
        main = sharers.get(last.statement, name) if last else name  # the owner's series
        latest = self._curves.by_name.get(main)
        came_once = latest and latest.lone_steps == 1 and main == name
        is_counted = statement.has_step or statement.has_epoch
        is_saving = ("saving" in statement.words or "saved" in statement.words) and not split_in(name)
        if name.startswith("best"):  # it is told in many ways
            statement = Statement(under=statement.under, instead_of=statement.instead_of)
        elif not is_counted and (is_saving or (latest and value > 1 and isclose(value, 100 * latest.value))):
            return None
        if latest is None or last is None or latest.source != LOG:
            sharers.setdefault(statement, main)
        elif statement in sharers:
            owner_has_stopped = came_once and max(last.place) <= 0 and line.place > last.place
            has_a_claim = is_counted or not any(last.statement.counts)
            if owner_has_stopped and has_a_claim and sharers[statement] not in (name, ""):
                self._hand_over(name, statement)
            elif sharers[statement] == f"initial_{name}":  # it has come again, so that name is untrue
                sharers[statement] = self._another_name(name, statement, last.statement)
                self._curves.rename(f"initial_{name}", sharers[statement])
        elif _goes_on(line, last):
            self._last[name] = last._replace(place=line.place)
            return main
        elif main == name and _has_a_better_claim(statement, last, name, latest):
            self._hand_over(name, statement)
        elif self._is_the_closing_evaluation(name, line.statement, latest):
            sharers[statement] = name + AFTERWARDS
        elif is_saving or _repeats(value, latest) or len(sharers) > _MOST_SHARERS:
            return None
        else:
            sharers[statement] = self._another_name(name, statement, last.statement)
            is_an_echo = value == round(latest.value, 2) != latest.value
            if came_once and not is_an_echo and (line.place, line.names) == (last.place, last.names):
                self._label_owner(name, last.statement, statement)
        if sharers[statement] == main:
            self._last[name] = line._replace(statement=statement)
        return sharers[statement] or None

    def _is_the_closing_evaluation(self, name: str, statement: Statement, latest: Latest) -> bool:
        """After training, it gives a curve's name and no more."""
        says_more = any(statement.counts) or not set(statement.words) <= set(_words_of(name.lower()))
        return self._curves.has_trained(LOG) and latest.lone_steps > 1 and not (latest.held or says_more)

    def _label_owner(self, name: str, owner: Statement, peer: Statement) -> None:
        """Of two peers, neither has the plain name."""
        first = owner._replace(under=peer.instead_of)
        if are_peers(first, peer):
            self._names[name][owner] = self._another_name(name, first, peer)
            self._curves.rename(name, self._names[name][owner])

    def _hand_over(self, name: str, statement: Statement) -> None:
        sharers, owner = self._names[name], self._last[name].statement
        value = self._curves.by_name[name].value
        is_a_setting = not any(owner.counts) and round(value, 1) == value
        is_dropped = is_a_setting or owner == PART_OF_AN_EVALUATION
        sharers[owner] = "" if is_dropped else self._another_name(name, owner, statement, "initial")
        if not is_dropped:
            self._curves.rename(name, sharers[owner])
        self._curves.forget(name, LOG)
        if statement in sharers:
            self._curves.rename(sharers[statement], name)
        sharers[statement] = name

    def _another_name(self, name: str, statement: Statement, other: Statement, fallback: str = "") -> str:
        own = [word for word in _own_words(statement, other) if word not in _words_of(name.lower())]
        word = _label(own) or next((each for each in _TELLING if each in own), fallback)
        is_only_at_steps = "step" in statement.words and not statement.has_epoch
        if not (word or is_only_at_steps) and (statement.has_step or other.has_step):
            word = "epoch" if other.has_step else "step"
        taken = {name, *self._curves.by_name, *self._names[name].values()}
        names = (f"{word}_{name}".lstrip("_"), *(f"{name}_{n}" for n in range(2, _MOST_SHARERS + 4)))
        return next((each for each in names if each not in taken), names[-1])


def _own_words(statement: Statement, other: Statement) -> list[str]:
    return [word for word in (*statement.words, *statement.under) if word not in (*other.words, "/")]


def _label(own: list[str]) -> str:
    return "_".join([word for word in own if is_a_detail(word) and kind_of(word) != TIMING][-2:])


def are_peers(one: Statement, other: Statement) -> bool:
    """Each says what it is about, as two models, classes or data sets do."""
    labels = _label(_own_words(one, other)), _label(_own_words(other, one))
    return one.counts == other.counts and all(labels)


def _repeats(value: float, latest: Latest) -> bool:
    """Two whole values may be equal by chance, as when two models both score 1."""
    earlier = latest.held[-1][1] if latest.held else latest.value
    if value.is_integer() or earlier.is_integer():
        return False
    shorter, longer = sorted((value, earlier), key=lambda figure: len(repr(figure)))
    return any(repr(round(longer, digits)) == repr(shorter) for digits in (*range(3, 9), 99))


def _are_alike(words: Words, others: Words) -> bool:
    same = sum(word == other for word, other in zip(words, others, strict=False))
    return len(words) == len(others) and same >= max(1, len(words) / 2)


def _goes_on(line: Line, last: Line) -> bool:
    """A line with the same values at the next count, or in the next phase, goes on, whatever its words."""
    new, old = line.statement, last.statement
    count, last_count = (each.place[0 if new.has_epoch else 1] for each in (line, last))
    starts_over = 0 <= count <= 1 < last_count and old != BAR  # a summary may follow a bar, at `[1/10]`
    is_a_phase = starts_over and (set(new.words) ^ set(old.words)).isdisjoint(_TELLING)
    is_by_epochs = new.has_epoch and not new.has_step  # so the steps of other lines do not move it on
    is_next = is_a_phase or (count > last_count if is_by_epochs else line.place > last.place)
    is_alike = new.counts == old.counts and not new.under and PART_OF_AN_EVALUATION not in (new, old)
    return is_next and is_alike and (line.names <= last.names or line.names >= last.names)


def _has_a_better_claim(statement: Statement, last: Line, name: str, latest: Latest) -> bool:
    """A line that recurs with the steps beats a lone one, and an evaluation's summary its batches."""
    owner, is_held_out = last.statement, split_in(name) not in ("", "train")
    if owner == PART_OF_AN_EVALUATION or (is_held_out and owner.has_step and "batch" in owner.words):
        return not statement.has_step
    is_steady = all(part[1] == part[2] for part in latest.parts.values())
    return is_steady and max(last.place) <= 1 and any(statement.counts) and not any(owner.counts)
