"""Where a job is by its own counters, made into steps and epochs that only go on."""

from __future__ import annotations

from gputui.metrics.counters import GLOBAL_UNITS, Counters
from gputui.metrics.running_count import RunningCount

Place = tuple[float, float]  # the epoch and the count as they were last stated, or -1
_PER_EPOCH_UNITS = ("", "bar", "inner bar", "rich bar", "batch")
_MOST_LOOPS = 64


class TrainingLoop:
    """One counter, such as the batch of an epoch. `step` is its count through all its restarts."""

    def __init__(self) -> None:
        self.step = 0.0
        self.restarted = False  # so its count alone does not say how far the job is
        self.spans_epochs = False  # it has been seen to go on from one epoch into the next
        self.lap: int | None = None  # the job's, as of its first values since it last started over
        self.total = 0.0
        self.count = -1.0  # as it was last stated
        self.trains = False  # it comes with metrics or an epoch, or says so
        self.epoch: float | None = None
        self._running_count = RunningCount()
        self._per_epoch = False  # it is known to start over with each epoch
        self._seen_part_way = self._had_values = self._counts_epochs = False

    def advance(self, count: float, at: Counters, epoch: float | None, first_epoch: int) -> bool:
        """Return True if it has started over."""
        last, total, starts_over = self.count, at.total, False
        is_new_epoch = self.epoch is not None and epoch != self.epoch
        counts_one_epoch = epoch is not None and _counts_one_epoch(count, at, epoch - first_epoch)
        # A bar over the epochs names each as it begins, though its count may lag.
        is_at_its_epoch = at.has_values and last <= count <= (at.epoch or -1) <= total
        self._counts_epochs |= is_new_epoch and is_at_its_epoch and not self.restarted
        if self._counts_epochs and at.epoch and count >= last:
            self.step = self._running_count.steps(at.epoch)
            self.count, self.epoch, self.spans_epochs = count, epoch, True
            return False
        if last < 0:
            self._per_epoch = counts_one_epoch
        elif count < last:
            # A short way back is a slower worker's line, and a longer one may be a return to a checkpoint.
            starts_over = is_new_epoch or count * 10 <= last
            self.restarted |= count * 2 <= last
            self._per_epoch |= is_new_epoch and not self.spans_epochs
        elif count == last == 0 and at.unit.endswith("bar"):
            # A quick bar stays there, but a new one is blank.
            starts_over = not at.has_values and (self._had_values or (is_new_epoch and not self.restarted))
        elif count == last:
            # A bar may be given its new label before it moves or is reset, unless it is only ever drawn full.
            is_another = epoch != self.epoch or at.unit == "rich bar"  # which is drawn once in a file
            is_redrawn = at.unit.endswith("bar") and (self._seen_part_way or not is_another)
            if is_redrawn:
                return False
            starts_over = is_another and not self.spans_epochs
        elif is_new_epoch and not (self.restarted or (at.epochs and counts_one_epoch)):
            self.spans_epochs, self._per_epoch = True, False
        self._seen_part_way |= 0 < count < total
        self.step = self._running_count.steps(count, total, starts_over)
        starts_over = self._running_count.has_started_over
        self.restarted |= starts_over
        self.count, self.total, self.epoch, self._had_values = count, total, epoch, at.has_values
        if self._per_epoch and epoch is not None and (count != last or starts_over):
            self.go_on_from(int(epoch - first_epoch) * total)
        return starts_over

    @property
    def is_done(self) -> bool:
        return self.count >= self.total

    def go_on_from(self, before: float) -> None:
        if before > self.step - self.count:
            self._running_count = RunningCount(before)
            self.step = self._running_count.steps(self.count)


def _counts_one_epoch(count: float, at: Counters, epochs_done: float) -> bool:
    """One sighting must do, since the first may be that of a resumed run."""
    if at.total and at.epochs > epochs_done:
        return not 0 <= count / at.total * at.epochs - epochs_done <= 1.001
    return at.total > 0 and at.unit in _PER_EPOCH_UNITS


class Steps:
    def __init__(self) -> None:
        self.first_epoch = 1
        self.stated_epoch: float | None = None
        self.epoch_on_bar: float | None = None
        self.stated_loop: TrainingLoop | None = None
        self.heading: Counters | None = None  # a step with no value may be a setting, until a value follows
        self._loops: dict[tuple[str, float], TrainingLoop] = {}
        self._epochs = RunningCount()
        self._laps = 0  # how often the job's outermost count has started over
        self.goes_on = False  # with the same model, as the log has just said, even if a count starts over
        self.in_new_fold = False  # so any epoch that goes back has started over
        self.is_nested = False  # in numbered rounds or the like, through which one model goes on

    def state_epoch(self, epoch: float) -> None:
        self.stated_epoch = epoch
        if epoch == 0:
            self.first_epoch = 0

    def inherited_loop(self) -> TrainingLoop | None:
        if self.heading:
            self.stated_loop = self.loop(self.heading)
        return self.stated_loop

    def epoch(self) -> float | None:
        """Return the last one stated, carried on through folds. Ask only when a value is to be put at it."""
        epoch = self.stated_epoch
        if epoch is None:
            return None
        last = self._epochs.last
        step = self._epochs.steps(
            epoch, starts_over=epoch < last if self.in_new_fold else epoch <= 1 < last - epoch
        )
        self.in_new_fold &= epoch == last
        self._count_lap(self._epochs.has_started_over)
        return step

    def begin_phase(self, loop: TrainingLoop, before: float) -> None:
        """A new loop, of another length, takes over a curve."""
        loop.go_on_from(before)
        self._count_lap(self.stated_epoch is None)

    def _count_lap(self, job_starts_over: bool) -> None:
        if job_starts_over and not (self.goes_on or self.is_nested):
            self._laps += 1

    def lap(self, loop: TrainingLoop | None) -> int:
        """A loop that goes on while the epochs start over holds them, and stays in its lap."""
        if loop is None:
            return self._laps
        if loop.lap is None:
            loop.lap = self._laps
        return loop.lap

    def place(self, loop: TrainingLoop | None = None) -> Place:
        loop = loop or self.stated_loop
        return -1 if self.stated_epoch is None else self.stated_epoch, loop.count if loop else -1

    def is_trainings(self, at: Counters) -> bool:
        """Tell whether the step on an evaluation's line is that of training, and not of its own batches."""
        training = self.stated_loop
        if at.unit in GLOBAL_UNITS:
            return True
        if at.step is None or at.unit in ("", "batch"):
            return False
        if training is None:
            return not at.total and self.stated_epoch is None
        return at.total in (0, training.total) and at.step >= training.count and not training.restarted

    def loop(self, at: Counters) -> TrainingLoop:
        """Return the loop of this step, moved on to it."""
        self.heading = None
        key = at.unit, at.total
        if key not in self._loops:
            if len(self._loops) > _MOST_LOOPS:
                del self._loops[next(iter(self._loops))]
            self._loops[key] = TrainingLoop()
        epoch = None if at.unit in GLOBAL_UNITS else self.stated_epoch
        loop = self._loops[key]
        if loop.advance(at.step or 0, at, epoch, self.first_epoch):
            loop.lap = None
            self._count_lap(self.stated_epoch is None and at.unit not in _PER_EPOCH_UNITS)
        return loop
