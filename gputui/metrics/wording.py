"""The names of a line's values, in the light of what the line has said before each."""

from __future__ import annotations

import re

from gputui.metrics.clauses import AVERAGES, EXTREMES, ONE_OF_SEVERAL, Clause, is_a_detail, last_split
from gputui.metrics.names import HELD_OUT_LABEL, KNOB, SPLITS, is_result, split_in

_HELD_OUT_LINE = re.compile(
    r"\W{0,8}(?:(?:epoch|step)[ \d/:=#\[\](),|-]{1,24})?"
    rf"({HELD_OUT_LABEL})(?: set)?[\]:| ](?!.*train)"
)
_BEST = re.compile(r"(?<![\w/])(?:best|highest|lowest)(?![\w/]|\.\w)")
_COUNTS_THE_BEST = re.compile(r"best[_ ](?:ep|step|it)[a-z]*$")
_AVERAGED_MODEL = re.compile(r"\bema\b")
_OF_ONE_METRIC = re.compile(r"m[ai]cro|weighted|balanced|top|mean|av")
# With one of these words, a value is never the model's plain result.
_NOT_THE_WHOLE = re.compile(
    r"(?:^|_)(?:baseline|prev|previous|target|random|chance|(?:un|pre)trained|teacher|worst|std(?=_err)|class\d*|client\d+)[_-]"
)
_LABEL = re.compile(r"(?:^|[-|:\]] )[ \t*•-]*((?:[A-Za-z][\w-]* ){0,2}[A-Za-z][\w-]*) *(?::| -|\|) *$")


class Wording:
    """What has been said so far in a line: whose values these are, and whether they are the best so far."""

    def __init__(self, lowered: str, label: str) -> None:
        # In "Test set: average loss: 0.3", the loss is not the training loss that other lines give.
        opening = _HELD_OUT_LINE.match(lowered)
        self._opening = opening[1] if opening else ""
        self._split = self._last_stated = ""
        which = ONE_OF_SEVERAL.search(lowered.partition(".")[0])
        self._variant = which[1] + which[2] if which else label
        self._best = self._of_the_best = False  # the next value is, and the whole line is
        self._results: list[str] = []
        self._fullers: list[str] = []
        self._last_details: tuple[str, ...] = ()

    def pass_over(self, clause: Clause) -> None:
        words = " ".join((clause.lead.lower(), *clause.words))
        if split := last_split(words):
            self._split = self._last_stated = split
            if split != "train" and clause.lead.lower().rstrip().endswith(f"{split}:"):
                self._opening = split
            elif split != SPLITS.get(self._opening):
                self._opening = ""
        if _AVERAGED_MODEL.search(words):
            self._variant = "ema"
        counts_the_best = _COUNTS_THE_BEST.search(f"{words} {clause.name}") and not self._results
        if counts_the_best or _BEST.search(clause.lead.lower()):
            self._best = self._of_the_best = True
        if "current" in words:
            self._best = False

    def names(self, clause: Clause) -> tuple[str, str]:
        bare, prefix = clause.name, clause.prefix
        extreme = next((word for word in clause.words if word in EXTREMES), "")
        stated = split_in(f"{prefix} {bare}")
        if extreme:
            self._best = extreme == "best" and not self._results
        if clause.is_a_result:
            self._note_result(clause, stated, extreme)
            prefix = prefix or ("" if stated or extreme or bare.startswith("best") else self._opening)
        details = [word for word in clause.details if not self._variant.startswith(word)]
        if bare in ("reward", "return", "score"):  # one episode's is not the mean of many
            details = [word for word in clause.words if word in details or word in AVERAGES]
        prefix, split = ("", "") if split_in(bare) else (prefix, self._split)
        if split == "train" and details and self._results[1:] and "train" not in clause.words:
            split = ""  # after `train loss`, a `macro F1` may well be validation's
        name = f"{prefix}_{bare}" if prefix else bare
        if clause.kind == KNOB:
            return name, name
        fuller = "_".join(filter(None, (prefix or split, self._variant, *details, bare)))
        if (extreme or self._best) and not name.lower().startswith(("best", "max_", "min_")):
            name, fuller = f"{extreme or 'best'}_{name}", f"{extreme or 'best'}_{fuller}"
        if fuller in self._fullers:  # "loss 0.3, avg loss 0.4"
            word = next((word for word in (*clause.words, *self._last_details) if word not in SPLITS), "")
            name = fuller = f"{word}_{fuller}" if word else f"{fuller}_{self._fullers.count(fuller) + 1}"
        opens_the_line = not (self._fullers or self._variant or clause.lead.strip() or "loss" in bare)
        if opens_the_line and not _OF_ONE_METRIC.match("_".join(details)):  # "I2T R@1: 41.5 R@5: 60.5"
            self._variant = "_".join(details)
        self._fullers.append(fuller)
        self._last_details = clause.details
        return fuller if _NOT_THE_WHOLE.search(fuller) else name, fuller

    def _note_result(self, clause: Clause, stated: str, extreme: str) -> None:
        if not extreme and clause.name in self._results and not (clause.prefix and self._of_the_best):
            self._best = False  # "best acc 0.9, acc 0.8"
            self._split = self._last_stated or self._split  # "train_loss=1 acc=2 val_loss=3 acc=4"
        self._last_stated = stated or self._last_stated
        # Bars list `val_acc` and `loss` in any order, so a joined name speaks for others only as the first.
        if stated and stated != self._split and clause.name.endswith("loss"):
            self._split = "" if self._results else stated
        self._results.append(clause.name)


def label_in(lead: str) -> str:
    """Return what a line such as `cat - F1: 0.5` is about. It may be one class or another model."""
    label = _LABEL.search(lead.rstrip())
    words = label[1].split() if label else []
    if any(word in SPLITS or word in EXTREMES or is_result(word) for word in map(str.lower, words)):
        return ""
    return "_".join(word for word in words if is_a_detail(word) or word == "PER").lower()
