"""Epochs, bars and step counts, combined into one figure for the job."""

from __future__ import annotations

import re

from gputui.metrics.lengths import Lengths, Lightning
from gputui.metrics.steps import TrainingLoop

_FOLD = re.compile(r"\b(?:fold|round)[ :\[]{1,3}(\d{1,4}) ?(?:/| of ) ?(\d{1,4})\b")


class Progress:
    def __init__(self) -> None:
        self._value: float | None = None
        self.lengths = Lengths()
        self.lightning = Lightning(self.lengths)  # its figure stands in where there is no other
        self.has_results = False
        self.names_the_last_epoch = False  # counting from 0, as in "0/9" for ten
        self._heading: int | None = None
        self._first_seen_epoch: int | None = None
        self._epochs_from_settings = False
        self._epoch: int | None = None
        self.epochs: float | None = None
        self._first_epoch = 1
        self._within_epoch = 0.0
        self.main: TrainingLoop | None = None  # the loop that the figure follows
        self._inner: TrainingLoop | None = None
        self._within_step = 0.0
        self._rival_lines = 0  # of other loops, since the main one last moved
        self._prints_count = False  # results have come with a count that has no total
        self._fold, self._folds = 0, 0

    @property
    def value(self) -> float | None:
        if self._value is None or not (self._folds and self.epochs):
            return self._value
        return (self._fold - 1 + self._value) / self._folds

    def state(self, fraction: float | None) -> None:
        """The job has said how far it is in so many words."""
        if self.main is None and self.epochs is None:
            self._value = fraction

    def _stated_epochs(self, number: int, on_bar: bool) -> int:
        """Return the total that the settings give for an epoch that states none, or 0 if it is in doubt."""
        if self._first_seen_epoch is None:
            self._first_seen_epoch = number
        if self.epochs and not self._epochs_from_settings:
            return 0
        epochs, first = self.lengths.of("epoch"), min(self._first_seen_epoch, number)
        # A resumed run does not show whether it counts from 0, which matters unless epochs are many.
        unsure = (first > 1 and epochs < 30) or (on_bar and number == first == 1)
        if unsure or number - min(first, 1) >= epochs or self.lightning.in_use:
            epochs = 0
        if self._epochs_from_settings and not epochs:
            self.epochs = self._value = None
        self._epochs_from_settings = bool(epochs)
        return epochs

    def saw_results(self) -> None:
        self.has_results = True
        if self.main and not self.main.is_done:
            self.main.trains = True

    def saw_open_count(self, epoch: float | None) -> None:
        """Results at a count with no total show that a loop which ended before was not the whole job."""
        is_first, self._prints_count, main = not self._prints_count, True, self.main
        if main and main.is_done and not self.epochs:
            if not main.trains:
                self.main = self._value = None
            elif is_first and epoch is not None and epoch + 1 < main.total:
                self.epoch(int(epoch), None)

    def read_fold(self, lowered: str) -> None:
        """Folds and federated rounds each hold all the epochs. They count if each is announced in turn."""
        if not (fold := _FOLD.search(lowered)):
            return
        number, folds = int(fold[1]), int(fold[2])
        if number == 1 and self._epoch is None:
            self._fold, self._folds = number, folds
        elif self._fold < number <= folds == self._folds:
            if self._epoch is None:  # a list of them, or rounds with no epochs
                self._folds = 0
            else:
                self._fold, self._epoch, self._value = number, None, 0.0

    def epoch(self, number: int, total: float | None, ended: bool = False, on_bar: bool = False) -> None:
        if self._epoch is not None and number < self._epoch:
            if number > self._first_epoch:  # a slower worker's line
                return
            self._value = None  # another fit or fold
        if number == 0 or self.names_the_last_epoch:
            self._first_epoch = 0
        if total:
            self._epochs_from_settings = False
            # Counting from 0, "0/9" names the last epoch and "0/10" names how many there are.
            if self._first_epoch == 0 and (self.names_the_last_epoch or number == total or total % 10 == 9):
                total += 1
        else:
            total = self._stated_epochs(number, on_bar)
        if total and total != self.epochs:
            self.epochs, self._value = total, None
        if number != self._epoch:
            self._epoch, self._within_epoch = number, 0.0
        if ended:
            self._within_epoch = 1.0
        self._update()

    def heading(self, number: int) -> None:
        """Note an epoch with no total. A loop that starts under it is then not the whole job."""
        if self._epoch is None:
            self._heading = number
        else:
            self.epoch(number, None)

    def end_epoch(self) -> None:
        self._within_epoch = 1.0
        self._update()

    def nested(self, loop: TrainingLoop, outer_label: str) -> None:
        if self.main is None or self.main is loop:
            self.count(loop)
            return
        # A bar that first shows up part way through a run of steps is an evaluation.
        if self._inner is None and (self.main.count == 0 or "epoch" in outer_label):
            self._inner = loop
        if loop is self._inner:
            self._within_step = loop.count / loop.total
            self._update()

    def count(self, loop: TrainingLoop, names_epoch: bool = False, may_be_an_epoch: bool = True) -> None:
        main, heading, self._heading = self.main, self._heading, None
        if heading is not None and may_be_an_epoch and (main is None or main.is_done):
            self.epoch(heading, None)
        if loop is not main:
            self._rival_lines += 1
            if not self._gives_way_to(loop):
                return
            self.main, self._inner = loop, None
            if not self.epochs:
                self._value = None
        self._within_step, self._rival_lines = 0.0, 0
        if names_epoch or not loop.is_done or loop.epoch == self._epoch:  # or it is the last epoch's
            self._within_epoch = max(self._within_epoch, loop.count / loop.total)
        self._update()

    def _gives_way_to(self, rival: TrainingLoop) -> bool:
        if self.main is None:  # a bare bar among counted results is an evaluation
            return rival.trains or bool(self.epochs) or not self._prints_count
        if rival.trains != self.main.trains:
            return rival.trains
        if self.epochs:
            return self._within_epoch == 0 or rival.total == self.main.total
        return self.main.is_done or self._rival_lines > 3

    def _update(self) -> None:
        main = self.main
        if main and (main.spans_epochs or (self._epoch is None and not main.restarted)):
            fraction = (main.count + self._within_step) / main.total
        elif self._epoch is not None and self.epochs:
            fraction = (self._epoch - self._first_epoch + self._within_epoch) / self.epochs
        else:
            self._value = None
            return
        self._value = min(1.0, max(fraction, self._value or 0.0))
