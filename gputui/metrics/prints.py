"""Lines that are not bars: plain prints, dicts and the rows of tables, each in the light of those before."""

from __future__ import annotations

import re

from gputui.metrics.bars import is_side_task
from gputui.metrics.clauses import last_split
from gputui.metrics.counters import GLOBAL_UNITS, Counters, read_counters
from gputui.metrics.curves import EXACT, LOG, REDRAWN, TESTED, Curves
from gputui.metrics.dicts import counters_among, metrics_among, read_entries
from gputui.metrics.names import KNOB, TIMING, is_result, kind_of, split_in
from gputui.metrics.pairs import Pair, qualified, read_pairs
from gputui.metrics.progress import Progress
from gputui.metrics.recorder import ValueRecorder
from gputui.metrics.rewording import NUMBER, REPORTS, reworded
from gputui.metrics.sections import Sections, as_best
from gputui.metrics.statements import PART_OF_AN_EVALUATION, TABLE, Headings, Statement, statement_of
from gputui.metrics.steps import TrainingLoop
from gputui.metrics.wording import label_in

_AVERAGE = re.compile(rf"[ :=]{NUMBER} +\( *{NUMBER}\)")
_BEST_MARK = re.compile(r"best[])*!]")  # on an ordinary line, as in "[best] epoch 3"
_PERCENT = re.compile(r"\W*progress[ :=]+(\d{1,3}(?:\.\d+)?) ?%")
_ENDED = re.compile(r"\b(?:done|finished|completed?|ended|end of|took|takes)\b")
_RECALLED = re.compile(  # an old result
    r"\b(?:load|restor|resum)(?:ed|ing) (?:the |from )?(?:checkpoint|model|weights|epoch|pre-?trained)"
    r"(?!.*test)(?=.*\d\.\d)"
)
_STAGE = re.compile(r"(?<!\d )step \d\d?(?:/| of )1?\d\b\W{1,4}[a-z]{3}")  # "Step 2/4: Build the model"
_PAUSE = re.compile(r"(?:resum|eval|valid|test).{0,200} at $")
_RESUMED = re.compile(r"resum.{0,200} from")
_MEASURED = re.compile(r"(?:\.\d{3,20}(?<!999)(?<!00\d)|\d ?%|nan)\W?$")  # a setting is a round figure
_MEASURED_PAIRS = re.compile(r"[^=:]{0,40}:?(?:[^=:]{1,40}[=:]\s*-?\d+\.(?!00\d\b|999)\d{3,}\b)+[%,]?")
_ONE_FIGURE = re.compile(r"[=: ][0.]*\d[0.]*$")  # as the weight of a loss has
_LONE_SETTING = re.compile(r"[ \t│├└─-]*[\w.-]+ *[=:] *\S+$")
_COCO = re.compile(r"\(AP\) @\[ IoU=0\.(50:0\.95|50|75) +\| area= *all .{0,20}\] = +(\d\.\d+)")
_COUNTED_ON = ("step", "iter", "episode", "global_step")
_SPLIT_ENTRY = re.compile(r"""(?i)["'](?:mode|split|phase|stage)["']: ?["'](\w{3,10})["']""")
_OF_SETTINGS = re.compile(r"weight|config|\bargs|param|\bcfg|option|setting")
_TRAINERS_KEYS = {"learning_rate", "eval_runtime", "train_runtime"}


class PrintReader:
    def __init__(self, progress: Progress, curves: Curves, recorder: ValueRecorder) -> None:
        self.sections = Sections()
        self.logger = ""  # the preamble of the line that is being read
        self._headings = Headings()
        self._progress = progress
        self._curves = curves
        self._recorder = recorder
        self._steps = recorder.steps
        self._settings_in_a_row = 0
        self._epochs_behind_bar = 0
        self._last_bar: TrainingLoop | None = None
        self._trainer_bar: TrainingLoop | None = None
        self._awaiting_bar: tuple[list[Pair], Statement, str] | None = None

    def saw_bare_bar(self, loop: TrainingLoop) -> None:
        """Transformers redraws its bar with the exact step right after each dict."""
        self._last_bar = loop
        self.settle()

    def settle(self) -> None:
        if self._awaiting_bar:
            (pairs, statement, origin), self._awaiting_bar = self._awaiting_bar, None
            later = self._curves.origin
            self._recorder.statement, self._curves.origin = statement, origin
            bar = self._trainer_bar
            is_stuck = bar and bar.count == 0 and self._steps.stated_epoch  # it is drawn somewhere else
            self._recorder.record(pairs, None if is_stuck else bar, EXACT if is_stuck else None)
            self._curves.origin = later

    def read(self, text: str) -> None:
        self.settle()
        if text.endswith("}") and (brace := max(text.find('{"'), text.find("{'"))) >= 0:
            self._read_dict(text, brace)
        elif "@[ IoU=" not in text:
            self._read_plain(reworded(text, REPORTS))
        elif coco := _COCO.search(text):
            name = "AP" + coco[1].removesuffix("50:0.95")
            self.read_row([(name, name, float(coco[2]))], Counters())

    def read_row(self, pairs: list[Pair], at: Counters) -> None:
        self._recorder.statement = TABLE
        if _has_result(pairs):
            self._progress.saw_results()
        self._note(pairs if at else self.sections.of_table(pairs), at, ended=at.step is None)

    def _read_dict(self, text: str, brace: int) -> None:
        entries, lead, wanted = read_entries(text[brace:]), text[:brace].lower(), self._curves.ranking_metric
        pairs = [] if _OF_SETTINGS.search(lead.rpartition(" - ")[2]) else metrics_among(entries, wanted)
        split = last_split(" ".join((lead.replace("train_inner", ""), *_SPLIT_ENTRY.findall(text))).lower())
        at = (lead and read_counters(lead)) or counters_among(entries, split)
        if _has_result(pairs) or wanted in entries or (pairs and at and "loss" in lead):
            self._progress.saw_results()
        elif lead or not (pairs or at.step is not None):
            self._progress.lengths.read(text.lower())
            return
        if whose := split or ("" if at else label_in(lead)):
            pairs = qualified(pairs, whose)
        if "best" in lead:
            pairs = as_best(pairs)
        self._recorder.statement = statement_of(self.logger, lead, pairs, at)
        is_under_a_bar = self._trainer_bar or (self._last_bar and not self._last_bar.is_done)
        is_a_trainers = not (lead or split) and (is_under_a_bar or entries.keys() & _TRAINERS_KEYS)
        if is_a_trainers and at.epoch is not None and at.step is None and not at.epochs:
            self._read_trainers(text, pairs, at.epoch)
        elif split not in ("", "train") or is_side_task(lead):
            self._note_aside(pairs, at)
        else:
            self._note(pairs, at, ended=at.step is None, tells_epoch=bool(lead or at.epochs))

    def _read_trainers(self, text: str, pairs: list[Pair], epoch: float) -> None:
        """In Transformers' dicts, the epoch is how many are done."""
        self._steps.state_epoch(epoch)
        # Before training and after it, an evaluation has its own bar.
        if "learning_rate" in text or not (self._trainer_bar or (epoch == 0 and "eval_runtime" in text)):
            self._trainer_bar = self._last_bar
        if "train_runtime" in text:
            self._curves.end_training(LOG, self._trainer_bar.step if self._trainer_bar else epoch)
        if self._trainer_bar:
            self._awaiting_bar = pairs, self._recorder.statement, text
            return
        self._recorder.record(pairs, kind=EXACT)
        if 0 < epoch <= (epochs := self._progress.lengths.of("epoch")):
            self._progress.state(epoch / epochs)

    def _read_plain(self, text: str) -> None:
        lowered = text.lower()
        if "progress" in lowered and (percent := _PERCENT.match(lowered)) and float(percent[1]) <= 100:
            self._progress.state(float(percent[1]) / 100)
        self._progress.read_fold(lowered)
        at = read_counters(lowered)
        counted = bool(at.unit) or at.epoch is not None  # a bare 3/4 may count anything
        if _BEST_MARK.search(at.lead) and (at.epoch or -1, at.step or -1) > self._steps.place():
            text, at.lead = re.sub("(?i)best", "", text, count=1), at.lead.replace("best", "", 1)
            lowered = text.lower()
        is_past = 1 < (at.epoch or 0) < (self._steps.stated_epoch or 0) and not at.epochs
        # Its count may be that of the best result, and not where the job is.
        best = not (at.total or at.epochs) and "best" in (lowered if is_past else at.lead)
        aside = best or is_side_task(at.lead)
        pairs = self._pairs(text, counted, aside)
        if _has_result(pairs or []):
            self._progress.saw_results()
        else:
            self._progress.lengths.read(lowered)
            if pairs and self._progress.has_results:  # timings are the results only of a benchmark
                wanted = self._curves.ranking_metric
                pairs = [pair for pair in pairs if kind_of(pair[0]) != TIMING or pair[0] == wanted]
        if pairs is None:
            self._settings_in_a_row += 1
            if not (at.total or at.epochs) and (at.epoch is None or "=" in text):
                self.sections.read_heading(lowered)
                return
        if not pairs:
            self.sections.read_heading(lowered)
            self._headings.read(lowered, counted)
            if aside:
                self.sections.evaluating(last_split(lowered))
            if counted and not is_past:
                self._read_count(text, at, aside)
            return
        self._settings_in_a_row = 0
        if not best and _RECALLED.search(lowered):
            return
        if at.epoch == 0 and self._steps.epoch_on_bar == self._steps.first_epoch == 1:
            self._epochs_behind_bar = 1  # its bar counts from 1, and its prints from 0
        if at.epoch is not None and not aside:
            at.epoch += self._epochs_behind_bar
        statement = statement_of(self.logger, lowered, pairs, at)
        self._recorder.statement = self._headings.apply(statement, self._steps.place(), at)
        epoch = self._steps.stated_epoch if at.epoch is None else at.epoch
        if self.sections.lists_the_best(pairs, counted):
            self._recorder.record(as_best(self.sections.place(pairs, at, self._recorder.statement)))
        elif aside:
            self._note_aside(pairs, at, best)
        elif at.total and self.sections.is_second_loop(epoch, at, "train" in lowered):
            self._note_batch(qualified(pairs, "eval"), at, "eval")
        else:
            self._note(pairs, at, ended=at.step is None and any(kind_of(pair[0]) != KNOB for pair in pairs))
            if not counted and self._closes_epoch(pairs):
                self._progress.end_epoch()

    def _closes_epoch(self, pairs: list[Pair]) -> bool:
        """With no loop in it, an epoch ends with its validation, or with a result that comes once in each."""
        if not self._progress.epochs or self._progress.main or not _has_result(pairs):
            return False
        curves = filter(None, map(self._curves.by_name.get, pairs[0][:2]))
        validates = any(split_in(fuller) not in ("", "train") for _, fuller, _ in pairs)
        return any(each.lone_steps > 1 for each in curves) or (validates and not self._steps.stated_loop)

    def _pairs(self, text: str, trusted: bool, aside: bool) -> list[Pair] | None:
        wanted = self._curves.ranking_metric
        pairs = read_pairs(text, trusted, wanted, averages=aside)
        has_begun = self._progress.has_results or self._steps.stated_epoch is not None
        if pairs == [] and has_begun and _MEASURED_PAIRS.fullmatch(text):
            pairs = read_pairs(text, True, wanted)
        if pairs and len(pairs) == 1 and pairs[0][0] != wanted and self._is_setting(text, pairs[0][0]):
            return None
        return pairs

    def _is_setting(self, text: str, name: str) -> bool:
        """Tell whether a line with one value is of a configuration that is printed an entry to a line."""
        if text.endswith((",", ")")) and "(" not in text and _LONE_SETTING.match(text):
            return not _MEASURED.search(text)
        if self._curves.by_name or self._steps.stated_loop or _MEASURED.search(text):
            return False
        may_be_one = not is_result(name) or text[0].isspace() or bool(_ONE_FIGURE.search(text))
        return may_be_one and self._settings_in_a_row >= 2 and not read_counters(text.lower())

    def _read_count(self, text: str, at: Counters, aside: bool) -> None:
        """With no value, it may be a heading, a stage of the script, or a setting such as `epoch: 300`."""
        has_ended = bool(_ENDED.search(text.lower()))
        names_a_checkpoint = at.step is None and not at.epochs and _RESUMED.search(at.lead)
        if aside or names_a_checkpoint or is_side_task(text):  # training may pause for an evaluation
            is_a_pause = (_PAUSE.search(at.lead) or not aside) and at.unit in _COUNTED_ON
            if is_a_pause and not at.total and (at.step or 0) > self._steps.place()[1]:
                self._steps.heading = at
            return
        is_a_stage = at.epoch is None and not has_ended and _STAGE.search(text.lower())
        if at.total or at.epochs or not _LONE_SETTING.match(text):
            self._settings_in_a_row = 0
        is_a_setting = self._settings_in_a_row and not (self._curves.by_name or text.endswith((" 0", " 1")))
        if not (is_a_stage or is_a_setting):
            self._note([], at, ended=at.step is None and has_ended)

    def _note_aside(self, pairs: list[Pair], at: Counters, best: bool = False) -> None:
        """An evaluation counts its own batches, and a summary may name an epoch that is long past."""
        if at.epoch is not None and not best and at.epoch >= (self._steps.stated_epoch or 0):
            self._steps.state_epoch(at.epoch)
        if not best and self._steps.is_trainings(at.overall or at):
            self._recorder.record(pairs, self._steps.loop(at.overall or at))
        elif at.total:
            self._note_batch(pairs, at, next(filter(None, (split_in(pair[1]) for pair in pairs)), ""))
        else:
            self._recorder.record(pairs)

    def _note_batch(self, pairs: list[Pair], at: Counters, split: str) -> None:
        """A batch of an evaluation is no result. Its last line, or a late average, may stand in."""
        self.sections.evaluating(split)
        self._recorder.note_spellings(pairs)
        if (at.step or 0) >= (at.total / 2 if _AVERAGE.search(self._curves.origin) else at.total - 1):
            self._recorder.statement = PART_OF_AN_EVALUATION
            self._recorder.record(pairs, kind=REDRAWN)

    def _note(self, pairs: list[Pair], at: Counters, ended: bool, tells_epoch: bool = True) -> None:
        steps, loop = self._steps, None
        if at.epoch is not None:
            steps.state_epoch(at.epoch)
            if tells_epoch and not at.epoch % 1:
                self._tell_epoch(int(at.epoch), at, bool(pairs), ended)
        elif at.unit == "round" and pairs:  # rounds hold the epochs, so what follows is of this round
            steps.stated_epoch = None
        if at.step is not None and (pairs or at.total):
            loop = steps.stated_loop = steps.loop(at)
        elif at.unit in _COUNTED_ON:
            steps.heading = at
        for name, in_full in self.sections.proved(pairs, at) if pairs else ():
            self._recorder.rename(name, in_full)
        if at.overall:
            steps.stated_loop = steps.loop(at.overall)
        kind = TESTED if not at and self.sections.is_the_test(pairs) else None
        placed = self.sections.place(pairs, at, self._recorder.statement)
        self._recorder.record(placed, loop and steps.stated_loop, kind)
        is_open = not (at.total or at.epochs) and (at.unit or at.epoch is not None)
        if is_open and _has_result(pairs):
            self._progress.saw_open_count(at.epoch)
        if loop:
            self._tell_step(loop, at, bool(pairs))

    def _tell_epoch(self, epoch: int, at: Counters, has_values: bool, ended: bool) -> None:
        progress = self._progress
        if epoch > at.epochs > 0:
            return
        has_stated_total = progress.lengths.of("epoch") and (has_values or epoch <= 1)
        if at.epochs or 0 < at.total >= (at.step or 0) or progress.epochs or has_stated_total:
            progress.epoch(epoch, at.epochs, ended=ended)
        elif not has_values:
            progress.heading(epoch)

    def _tell_step(self, loop: TrainingLoop, at: Counters, has_values: bool) -> None:
        progress, done = self._progress, at.step or 0
        if at.unit == "round" and progress.epochs:  # rounds hold the epochs
            return
        if 0 < at.total >= done:
            loop.trains |= has_values or at.epoch is not None
            # Unlike a batch, `step 3/10` more often counts through the whole job.
            progress.count(loop, at.epoch is not None, may_be_an_epoch=at.unit in ("", "batch"))
        elif not at.total and (length := progress.lengths.of(at.unit)):
            is_global = self._steps.stated_epoch is None or loop.spans_epochs or at.unit in GLOBAL_UNITS
            credible = is_global and not loop.restarted and loop.step <= length
            progress.state(loop.step / length if credible else None)


def _has_result(pairs: list[Pair]) -> bool:
    return any(is_result(name) for name, _, _ in pairs)
