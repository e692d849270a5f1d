"""Puts the values of a log on curves: one name for one thing, and one unit of steps for each name."""

from __future__ import annotations

import re

from gputui.metrics.curves import COARSE, EXACT, FURTHER, LOG, MOST_METRICS, REDRAWN, SIDE_BAR, Curves
from gputui.metrics.names import SPLITS, split_in
from gputui.metrics.pairs import Pair
from gputui.metrics.shortcuts import Call
from gputui.metrics.statements import Line, Statement, Statements
from gputui.metrics.steps import Steps, TrainingLoop

_MOST_NAMES = 4 * MOST_METRICS


class ValueRecorder:
    def __init__(self, curves: Curves, prefix: str = "", calls: list[Call] | None = None) -> None:
        self.steps = Steps()
        self.statement = Statement()  # of the line that is being read
        self.calls = [] if calls is None else calls  # for that line
        self._curves, self._prefix = curves, prefix
        self._statements = Statements(curves)
        # A short name such as `accuracy` stands for a fuller one, until something else is given it too.
        self._meanings: dict[str, str] = {}
        self._contested: set[str] = set()
        self._spellings: dict[str, tuple[str, str]] = {}

    def record(self, pairs: list[Pair], loop: TrainingLoop | None = None, kind: int | None = None) -> None:
        """Record at the step of the line's own `loop`, else at the last epoch or step that was stated."""
        if not pairs:
            return
        values, epoch = {}, self.steps.epoch()
        home = loop or (self.steps.inherited_loop() if epoch is None else None)
        line = Line(self.statement, self.steps.place(loop), frozenset(name for name, _, _ in pairs))
        named = self._named(pairs)
        if kind is None:
            has_moved = (self._statements.has_moved(self._prefix + name, line.place) for name in named)
            kind = EXACT if loop else FURTHER if any(has_moved) else COARSE
        for name, value in named.items():
            if series := self._statements.series_of(self._prefix + name, value, line):
                values[series] = value
        for name in tuple(values):
            latest = self._curves.by_name.get(name)
            if not latest or latest.source != LOG or latest.loop is home:
                continue
            if latest.counted or not latest.furthest:  # it has no unit yet
                continue
            if loop and loop.lap is None and latest.loop and loop.step < latest.step:
                self.steps.begin_phase(loop, latest.step)
            if not (home and latest.loop) or home.step < latest.step:  # a series keeps its unit and its order
                step = max(latest.loop.step, latest.step) if latest.loop else epoch
                self._put({name: values.pop(name)}, step, COARSE if kind == EXACT else kind, home)
        self._put(values, home.step if home else epoch, kind, home)
        self.steps.goes_on = False
        if kind == REDRAWN and loop is None:
            self._curves.note_provisional(values, LOG, self.steps.place())
        self._curves.note_unit(values, LOG, in_epochs=home is None and epoch is not None, loop=home)

    def record_aside(self, pairs: list[Pair]) -> None:
        """Record from an evaluation's bar, whose names give way to those of any other line."""
        if pairs:
            epoch, loop = self.steps.epoch(), self.steps.stated_loop
            values = {self._prefix + name: value for name, _, value in pairs}
            self._curves.record(values, SIDE_BAR, loop.step if loop and epoch is None else epoch, REDRAWN)
            self._curves.note_provisional(values, SIDE_BAR, self.steps.place())
            self.calls.append(({}, None, REDRAWN))

    def note_spellings(self, pairs: list[Pair]) -> None:
        """An evaluation's batches may say `acc1`, and its last line `Acc@1`."""
        for name, fuller, _ in pairs if len(self._spellings) < _MOST_NAMES else ():
            self._spellings.setdefault(_bare(fuller), (name, fuller))

    def _put(
        self, values: dict[str, float], step: float | None, kind: int, loop: TrainingLoop | None
    ) -> None:
        self._curves.record(values, LOG, step, kind, lap=self.steps.lap(loop))
        self.calls.append((values, step, kind))

    def _named(self, pairs: list[Pair]) -> dict[str, float]:
        meanings, known = self._meanings, self._curves.by_name
        if self._spellings:
            pairs = [(*self._spellings.get(_bare(pair[1]), pair[:2]), pair[2]) for pair in pairs]
        plain = {name for name, fuller, _ in pairs if name == fuller}
        for name, fuller, _ in pairs:
            split, _, bare = name.partition("_")
            has_a_rival = meanings.get(bare) == f"train_{bare}" and _is_a_rival(split, bare, pairs)
            if has_a_rival or (meanings.get(bare) == name and split != "train"):
                self._contest(bare)
            if name not in meanings:
                if name == fuller or len(meanings) > _MOST_NAMES:
                    continue
                is_taken = name in plain or fuller in known or (name in known and known[name].source == LOG)
                # Beside `train_loss`, a plain `loss` would not be understood as the test set's.
                is_taken |= f"train_{name}" in (*known, *plain) and split_in(fuller) not in ("", "train")
                meanings[name] = name if is_taken else fuller
            if meanings[name] != fuller and name not in self._contested:
                if {meanings[name], fuller} == {name, f"train_{name}"}:  # what says no split is training
                    meanings[name] = name
                else:
                    self._contest(name)
        values: dict[str, float] = {}
        for name, fuller, value in pairs:  # a name that comes again in its line means something else
            keeps_it = name not in self._contested or (meanings[name] == name and fuller == f"train_{name}")
            values.setdefault(name if keeps_it else fuller, value)
        return values

    def _contest(self, name: str) -> None:
        if name not in self._contested:
            self._contested.add(name)
            if self._prefix + self._meanings[name] in self._curves.by_name:  # another statement has it
                self._meanings[name] = name
            self.rename(name, self._meanings[name])

    def rename(self, name: str, other: str) -> None:
        if name != other and self._prefix + other not in self._curves.by_name:
            name, other = self._prefix + name, self._prefix + other
            self._curves.rename(name, other)
            self._statements.renamed(name, other)


def _is_a_rival(split: str, bare: str, pairs: list[Pair]) -> bool:
    """Beside `val_acc`, a plain `acc` should not be training's. A plain `loss` of other lines may be."""
    # After `train loss`, a `BLEU` may be held out. Only a line that mirrors that one shows otherwise.
    mirrors = bare != "loss" and (split != "test" or any("loss" in name for name, _, _ in pairs))
    return SPLITS.get(split, "train") != "train" and (mirrors or any(name == bare for name, _, _ in pairs))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
