"""What earlier lines say about values that do not say whose they are, as under "Validation:"."""

from __future__ import annotations

import re
from collections import deque

from gputui.metrics.counters import Counters
from gputui.metrics.names import SPLITS, is_result, split_in
from gputui.metrics.pairs import Pair, qualified
from gputui.metrics.statements import Statement, are_peers

_SPLIT_WORD = re.compile(rf"(?<![\w.])({'|'.join(SPLITS)})(?![\w]|\.\w)")
_SURELY_A_HEADING = re.compile(r"evaluat|validating|testing|result|performa|summary|^\W*[a-z]+(?: set)?\W*$")
_NO_HEADING = re.compile(
    r"load|sampl|size|image|example|prepar|build|creat|sav|found|num"
    r"|time|done|finish|complet|skip|\bno\b|every|=\w|: *\d"
)
_BEST_HEADING = re.compile(
    r"(?<![\w(])best (?:iteration|results?|epoch|metrics|model|scores?)\b[^.,]{0,24}:$"
)
_TASK = re.compile(r"(?:results for |iou metric: |annotation type \*)(bbox|segm|keypoints)")


class Sections:
    def __init__(self) -> None:
        self._split = ""
        self._placed: dict[str, Statement] = {}  # under that split: each line's names, and who printed it
        self._unplaced: deque[Statement] = deque(maxlen=8)  # the last that printed under no split
        self._tests = 0  # how many sections have been of the test set
        self._above = self._under_training = ""  # the names of the last line, and of one under that loss
        self._listed: set[str] = set()  # under a heading of the best results
        self._training_is_marked = False  # by a count or a heading, so that the end of a section shows
        self._best = False
        self._task = ""
        self._last_summary: tuple[float | None, list[Pair]] = (None, [])
        self._opening: tuple[object, str] = None, ""  # the first line with results, and the split above it
        self._first_loop: tuple[float | None, Counters] = (None, Counters())

    def read_heading(self, lowered: str) -> None:
        end = lowered[-120:] if " " in lowered.strip() else lowered[-120:].replace("_", " ")
        if _BEST_HEADING.search(end):
            self._best, self._listed = True, set()
        elif task := _TASK.search(end):
            self._task = task[1]
        elif _SPLIT_WORD.search(end):
            self._read_split(end)

    def _read_split(self, words: str) -> None:
        """Spot a short line that names a split, and says nothing about data or about being done."""
        splits = list(dict.fromkeys(SPLITS[word] for word in _SPLIT_WORD.findall(words)))
        if re.search(r": *-?\d+\.\d|train\w*/", words):  # it has given its result, or names two splits
            self._split = "" if self._split in splits or splits[1:] else self._split
        elif splits[:1] == ["train"] and "eval" not in splits:
            self.training()
        elif splits and len(words.split()) < 10 and not _NO_HEADING.search(re.sub(r"epoch\W*\d+", "", words)):
            split = next((each for each in reversed(splits) if each != "eval"), "eval")
            self.evaluating(split, is_sure=bool(_SURELY_A_HEADING.search(words)))

    def training(self) -> None:
        self._split, self._best, self._training_is_marked = "", False, True

    def evaluating(self, split: str, is_sure: bool = False) -> None:
        if split not in ("", "train") and (is_sure or self._training_is_marked):
            if split == "test" and self._split != "test":
                self._tests += 1
            self._split, self._placed = split, {}

    def is_the_test(self, pairs: list[Pair]) -> bool:
        """A job's one test may be printed by the code that validates."""
        is_validation = all(split_in(fuller) not in ("", "train", "test") for _, fuller, _ in pairs)
        return self._tests == 1 and self._split == "test" and is_validation and not self._placed

    def proved(self, pairs: list[Pair], at: Counters) -> list[tuple[str, str]]:
        """A job may open with an evaluation that prints as training does. Give its true names."""
        (first, split), line = self._opening, (at.epoch, at.step, [name for name, _, _ in pairs])
        self._opening = (line, self._split) if first is None and at else ((), "")
        is_proved = split and line == first and not any(map(split_in, line[2]))
        return [(name, f"{split}_{name}") for name in line[2] if is_proved]

    def is_second_loop(self, epoch: float | None, at: Counters, says_training: bool) -> bool:
        """A shorter loop after an epoch's first is an evaluation, even if it prints the same names."""
        first_epoch, first = self._first_loop
        if epoch is None or epoch != first_epoch or not 0 < at.total < first.total - 1 or says_training:
            self._first_loop = epoch, at
            return False
        return at.unit == first.unit and (first.step or 0) * 2 >= first.total

    def lists_the_best(self, pairs: list[Pair], counted: bool) -> bool:
        """Under a heading such as "Best results:" comes one line of values, or several of one value each."""
        if not (self._best and pairs):
            return False
        names = {name for name, _, _ in pairs}
        listed = not names & self._listed
        self._best, self._listed = listed and not counted and len(pairs) == 1, self._listed | names
        return listed

    def of_table(self, pairs: list[Pair]) -> list[Pair]:
        """Boxes and masks each have an AP."""
        return [(name, f"{self._task}_{fuller}".lstrip("_"), value) for name, fuller, value in pairs]

    def place(self, pairs: list[Pair], at: Counters, statement: Statement) -> list[Pair]:
        counted = at.epoch is not None or (at.step is not None and bool(pairs or at.unit != "batch"))
        if at.step is None and counted and pairs:
            (epoch, before), self._last_summary = self._last_summary, (at.epoch, pairs)
            # After the heading of an evaluation, an epoch's line may come again with other values.
            counted = epoch != at.epoch or [pair[1] for pair in before] != [pair[1] for pair in pairs]
        if not self._split:
            self._unplaced.append(statement)
            self._training_is_marked |= counted or any(split_in(pair[1]) == "train" for pair in pairs[:1])
            return self._under_a_loss(pairs, counted)
        placed = qualified(pairs, self._split)
        names = " ".join(fuller for name, fuller, _ in placed if is_result(name))
        states_another = any(split_in(fuller) not in ("", self._split) for _, fuller, _ in pairs)
        may_be_training = statement in self._unplaced or "loss" in names  # or else it is a list's next class
        repeats = names in self._placed and (may_be_training or not are_peers(statement, self._placed[names]))
        if counted or states_another or (names and repeats):
            self._split = ""
            return pairs
        self._placed.setdefault(names, statement)
        return placed

    def _under_a_loss(self, pairs: list[Pair], counted: bool) -> list[Pair]:
        """A score that comes right under each split's loss is of that split."""
        above, self._above = self._above, " ".join(pair[1] for pair in pairs)
        if counted or " " in above or not above.endswith("loss") or "loss" in self._above:
            return pairs
        if (split := split_in(above)) in ("", "train"):
            self._under_training = self._above
            return pairs
        return qualified(pairs, split) if self._above == self._under_training else pairs


def as_best(pairs: list[Pair]) -> list[Pair]:
    return [pair if "best" in pair[0] else (f"best_{pair[0]}", f"best_{pair[1]}", pair[2]) for pair in pairs]
