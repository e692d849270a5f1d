"""The built-in reading of a line: bars are read here, and tables and prints are passed on."""

from __future__ import annotations

import re

from gputui.logs.text import without_escapes
from gputui.metrics.bars import CURSOR_UP, KERAS, RICH, closed, find_tqdm, is_side_task
from gputui.metrics.clauses import last_split
from gputui.metrics.counters import EPOCH, Counters, amount
from gputui.metrics.curves import REDRAWN, Curves
from gputui.metrics.names import BEARING_WORDS, SPLITS
from gputui.metrics.pairs import Pair, qualified, read_pairs
from gputui.metrics.prints import PrintReader
from gputui.metrics.progress import Progress
from gputui.metrics.recorder import ValueRecorder
from gputui.metrics.statements import BAR
from gputui.metrics.steps import TrainingLoop
from gputui.metrics.tables import Box, TableColumns

# What a logger or a launcher puts before a message. A name is a part of it only beside a sure sign.
_DAY = r"(?:[A-Z][a-z]{2},? +){1,2}\d\d? (?:\w{3} \d{4} )?|[IWE](?:\d{4})? |\d+(?:[-/]\d+){1,2}[ T_,-]{1,3}"
_TIME = rf"(?:{_DAY})?\d\d:\d\d:\d\d[.,\d]*(?: ?[AP]M|Z| ?[-+]\d\d:?\d\d\b| UTC)?"
_NAME = r"(?:(?!(?i:ep|it|step))[A-Za-z_/][\w.\\/:-]*\w|\d{5,})\b"
_STAMP = rf"{_TIME}(?: {_NAME}(?=]))?|\d\d \w{{3}} \d\d:\d\d|(?<=\[)(?:rank|default)\d+|(?<=\()\w+ pid=\d+"
_LEVEL = r"(?:INFO|WARNING|SUCCESS(?= +\|)|DEBUG(?! TRAIN | CV ))\b(?::[\w.]+(?=:\D))?"  # WeNet's is reworded
_PLACE = r"[\w./\\-]+\.py(?:[: ]|\[line:)\d+(?::\w+)?(?=[]) ])|[\w.]+:[\w<>]+:\d+(?= )"
_MODULE = r"[][ |-]{2,3}(?:__\w+|\w+(?:\.[a-z_]\w*)+)(?=]| [-|] )"
_PREAMBLE = re.compile(
    rf"(?:[][ \t():|,-]{{0,8}}(?:{_STAMP}|(?:{_NAME}[] )|,-]{{1,4}}[(\[]?)?(?:{_LEVEL}|{_PLACE}))){{1,6}}"
    rf"(?:{_MODULE})?(?: *[])])?(?:: ?| (?:[-:|]|>>?) (?! )| )?"
)
_LOGGER_OF_A_SPLIT = re.compile(rf"(?i)(?<![\w./\\])(?!train(?!.*\{{))({'|'.join(SPLITS)})(?![\w./])")
_LEADING_EPOCH = re.compile(r"(\d{1,9})/(\d{1,9}) {2}")  # a table's row, as in Ultralytics
_COMPLAINT = re.compile(r"(?:\wError|Exception|Warning): |Error: (?! *-?[\d.])")
_WARNING = re.compile(r" \S{1,300}\.py:\d+: \w*Warning: |(?<=.)Traceback \(most")
_NEXT_PHASE = re.compile(r"(?:fine.?tun|unfr[eo]|resum|prun)(?!\w*['\"=])|(?:phase|stage)\W{1,3}[2-9]")
_OUTER_LOOP = re.compile(r"\W*(?:[a-z]+ )?(?:round|cycle|iteration|update)\W{1,3}\d[^.]*(?:epoch|\.*$)")
_SOURCE = re.compile(r"(?:def|class) \w+[(:]|(?:for \w.* in|if|while|with) .*:$")
# A line of prose, which has none of these, bears on nothing.
_TELLING = rf"[=:|%/\[{{\t│]|  |\.\d|nan|inf|itr|batch|update|data|loss|{BEARING_WORDS}"


class FormatReader:
    """This reads one stream. A job's streams share its progress and its recorder."""

    def __init__(self, progress: Progress, curves: Curves, recorder: ValueRecorder) -> None:
        self._progress = progress
        self._curves = curves
        self._recorder = recorder
        self._steps = self._recorder.steps
        self._prints = PrintReader(progress, curves, self._recorder)
        self._columns, self._box = TableColumns(), Box()
        self._in_source = False  # indented lines after a traceback's header or a warning are code
        self._in_traceback = False
        wanted = re.escape((curves.ranking_metric or "loss").lower())
        self._telling = re.compile(rf"{_TELLING}|{wanted}")
        self._outer_label = ""
        self._bar_width = 400  # of the last that was drawn whole
        self._inner_bar: tuple[str, float] | None = None  # the label and total of a nested one, just drawn
        self._rich_loop: TrainingLoop | None = None  # while the lines under its bar go on
        self._keras_end: tuple[float | None, int] | None = None  # the epoch that has ended, and its length

    def settle(self) -> None:
        """No more is to come."""
        self._prints.settle()
        self._read_box("")

    def may_be_nested(self, line: str) -> bool:
        """Tell whether a cursor-up that is yet to be written could change what this bar means."""
        bar = find_tqdm(line)
        if bar is None or not bar[2] or CURSOR_UP in line or not (main := self._progress.main):
            return False
        names_the_epoch = self._progress.epochs and EPOCH.search(line.lower())
        return not (names_the_epoch or (amount(bar[2]) == main.total and amount(bar[1]) >= main.count))

    def read(self, line: str) -> None:
        text = without_escapes(line).replace("\b", "").rstrip()
        self._curves.origin, self._recorder.statement, self._prints.logger = text, BAR, ""
        if "old" in text or "OLD" in text or "efit" in text or "etrain" in text or " data" in text:
            self._steps.in_new_fold |= self._curves.folds.read(text, self._curves.has_results)
        is_amid_something = self._in_source or self._box.is_open or self._columns.expects_row
        if len(text) > 40 and not (is_amid_something or self._telling.search(text.lower())):
            return
        if self._in_source:
            if text.startswith(("  ", "│")) and "%|" not in text and "━ " not in text:
                self._in_source = self._in_traceback
                return
            self._in_source = False
        if (":" in text or "INFO" in text or "pid=" in text) and (preamble := _PREAMBLE.match(text)):
            self._prints.logger, split = preamble[0], _LOGGER_OF_A_SPLIT.search(text, 0, preamble.end() + 1)
            text = (f"{SPLITS[split[1].lower()]}: " if split else "") + text[preamble.end() :]
        opening = text[:200].lower()
        self._steps.goes_on |= bool(_NEXT_PHASE.search(opening))
        self._steps.is_nested |= bool(_OUTER_LOOP.match(opening))
        if (self._box.is_open or text.endswith(("|", "│", "DataLoader 0"))) and self._read_box(text):
            return
        if text.endswith(":") and _SOURCE.match(text):  # a script that prints itself
            self._in_source = self._in_traceback = True
            return
        if self._rich_loop and text.startswith(" " * 8):
            self._recorder.record(self._pairs(text), self._rich_loop, REDRAWN)
            return
        self._rich_loop = None
        drawn, text = text, closed(text, self._bar_width) if "%|" in text else text
        if bar := find_tqdm(text) or ("━" in text and RICH.search(text)):
            width = bar.end() if text is drawn else min(self._bar_width, len(without_escapes(line)))
            self._bar_width = self._bar_width if CURSOR_UP in line else width
            self._read_tqdm(bar, line.rpartition("]")[2].count(CURSOR_UP))
            if rest := text[bar.end() :]:  # a bar does not end its line, so a print may follow on it
                (self.read if len(rest) < 4096 else self._read_print)(rest)
        elif "/" in text and not text[0].isalpha() and (bar := KERAS.match(text)):
            self._read_keras(bar)
        elif text:
            self._read_print(text)

    def _pairs(self, text: str) -> list[Pair]:
        return read_pairs(text, True, self._curves.ranking_metric) or []

    def _read_box(self, text: str) -> bool:
        if self._box.read_row(text):
            return True
        if self._box.is_open:
            self._curves.origin = "a box of figures in its output"
            self._prints.read_row(*self._box.close(self._curves.ranking_metric))
            self._box = Box()
        return False

    def _read_print(self, text: str) -> None:
        self._progress.lightning.read(text)
        self._in_traceback = "Traceback (most" in text or text.startswith('  File "')
        self._in_source = self._in_traceback or bool(_COMPLAINT.search(text))
        if self._in_source:
            # A print that does not end its line is followed on it by the complaint.
            if warning := _WARNING.search(text, 0, 2048):
                self._prints.read(text[: warning.start()])
            return
        if self._columns.read_header(text):
            return
        if self._columns.expects_row and (row := self._columns.read_row(text, self._curves.ranking_metric)):
            self._prints.read_row(*row)
        else:
            self._prints.read(text)

    def _read_tqdm(self, bar: re.Match[str], depth: int) -> None:
        label = bar.string[: bar.start()].strip(" :")
        if self._columns.read_header(label):
            return
        row = self._columns.expects_row and self._columns.read_row(label, self._curves.ranking_metric)
        postfix = bar[4].replace("best_epoch=", "epoch=")  # what follows it on a bar is current, not the best
        pairs, lowered = row[0] if row else self._pairs(f"{label} {postfix}"), label.lower()
        if bar[3].endswith(("B/s", "s/B")) or is_side_task(label):
            self._recorder.record_aside(pairs)
            self._prints.sections.evaluating(last_split(lowered))
            return
        done, total = amount(bar[1]), amount(bar[2])
        # tqdm draws a nested bar one last time in the outer bar's place.
        is_nested = depth > 0 or (self._inner_bar == (label, total) and done == total)
        self._inner_bar = (label, total) if depth else None
        counts = 0 <= done <= total and total > 0 and depth <= 1
        if counts:
            self._progress.lightning.bar(label, bar[4], done, total)
        self._progress.read_fold(lowered)
        at = self._state_epoch(lowered, is_rich := bar.re is RICH)
        at.step, at.total, at.has_values = done, total, bool(pairs)
        at.unit = "inner bar" if is_nested else "rich bar" if is_rich else "bar"
        loop, sections = self._steps.loop(at), self._prints.sections
        self._rich_loop = loop if is_rich else None
        says_training = at.epoch is not None or "train" in lowered
        # Validation may be labelled as training is. A second data set is seldom so much shorter.
        epoch, main = self._steps.stated_epoch, self._progress.main
        trains = "train" in lowered or (at.epoch is not None and main is not None and 2 * total > main.total)
        if pairs and not is_nested and sections.is_second_loop(epoch, at, trains):
            self._recorder.record(qualified(pairs, "eval"), kind=REDRAWN)
            return
        self._recorder.record(pairs, loop, REDRAWN)
        if pairs or says_training:
            sections.training()
            loop.trains = True
        if label and pairs:
            self._steps.stated_loop = loop
        elif not (label or pairs or is_nested or is_rich):
            self._prints.saw_bare_bar(loop)
        if counts and is_nested:
            self._progress.nested(loop, self._outer_label)
        elif counts:
            self._outer_label = lowered
            if at.epoch is not None:
                self._progress.epoch(int(at.epoch), at.epochs, on_bar=True)
            self._progress.count(loop, names_epoch=at.epoch is not None)

    def _state_epoch(self, label: str, is_rich: bool) -> Counters:
        """Counting from 0, YOLOv5 and Lightning name the last epoch, and not how many there are."""
        epoch = EPOCH.search(label) or _LEADING_EPOCH.match(label)
        if self._progress.lightning.in_use or (is_rich and epoch):
            self._steps.first_epoch = 0
        if not epoch:
            return Counters()
        self._steps.state_epoch(amount(epoch[1]))
        self._steps.epoch_on_bar = self._steps.stated_epoch
        names_the_last = is_rich or epoch.re is _LEADING_EPOCH
        self._progress.names_the_last_epoch |= names_the_last and self._steps.first_epoch == 0
        return Counters(amount(epoch[1]), amount(epoch[2]))

    def _read_keras(self, bar: re.Match[str]) -> None:
        done, total = int(bar[1]), 0 if bar[2] == "Unknown" else int(bar[2])
        pairs, epoch, end = self._pairs(bar.string[bar.end() :]), self._steps.epoch(), self._keras_end
        after_epoch = end is not None and end[0] == epoch and (done, total) != (end[1], end[1])
        # Outside `fit`, this is `evaluate`, `predict` or a download.
        validates = any(name.startswith("val_") for name, _, _ in pairs)
        is_fitting = validates or (self._progress.epochs and self._progress.value != 1)
        if after_epoch or not (pairs and is_fitting):
            self._recorder.record_aside(pairs)
            return
        loop = self._steps.loop(Counters(step=done, total=total, unit="batch"))
        if end and epoch is None:  # a fit of one epoch has no heading, and this is another
            loop.go_on_from(loop.step)
        is_redrawn = done != total or (epoch is not None and end == (epoch, total))
        added = [pair for pair in pairs if is_redrawn and pair[0].startswith(("val_", "learning_rate"))]
        others = [pair for pair in pairs if pair not in added]
        loop.trains = True
        self._recorder.record(others, loop, REDRAWN if is_redrawn else None)
        self._recorder.record(added, loop)
        if done == total:
            self._keras_end = epoch, total
            self._progress.end_epoch()
        elif done < total:
            self._progress.count(loop, names_epoch=True)
