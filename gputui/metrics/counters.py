"""The epoch and the step that a line states."""

from __future__ import annotations

import re

from gputui.metrics.rewording import COUNTS, reworded

_COUNT = r"\d{1,3}(?:,\d{3}){1,4}|\d{1,9}(?:\.\d{1,3})?k|\d{1,15}"
_OUT_OF = (
    rf"({_COUNT})(?:(?: {{0,3}}/ {{0,8}}| of | out of )({_COUNT})"
    r"(?:\.\d{1,20})?)?"  # a total may be a quotient
    r"(?![\d/%]|\.\d|:\d\d:|m?s\b|s\d|[km]\b)"
)
_GAP = r"(?:\([a-z]{3,5}\)| num(?:ber)?| id| no\.?|(?<=\bep)\.)?[ \t:=#\[(]{0,12}"
EPOCH = re.compile(
    r"(?<![\w-])(?<!per )(?<!each )(?<!/)"
    r"(?:epoch(?<!total epoch)(?<!max epoch)|ep|epochs(?=[ :\[]{1,9}\d+ ?/))" + _GAP + _OUT_OF
)
_FRACTIONAL_EPOCH = re.compile(
    r"(?<![\w/-])(?<!per |the |for )(?<!this |each )(?<!of )"  # as in `loss of the epoch: 0.5`
    r"epoch[ :=]{1,3}(\d{1,9}\.\d{1,20})(?![\w.:]| ?(?:s|sec|min)\b)"
)
_STEP = re.compile(
    r"(?<![\w/-])(?<!per )(step|iter|iteration|batch|batch_idx?|update|episode|^generation(?= \d)|iters(?=: )"
    r"|itr|^it(?= \d)|(?:steps|it)(?=[ :\[]{1,3}\d{1,15} ?/)|(?:train|training)_(?:step|iter)"
    r"|(?<=\d, )training steps)" + _GAP + _OUT_OF
)
_NUMBERED_ROUND = re.compile(r"(?<![\w/-])(?<!per )(round)" + _GAP + _OUT_OF)
_GLOBAL_STEP = re.compile(r"(?<![\w-])(global[_ ]step|num_updates|(?:num|total)_timesteps)" + _GAP + _OUT_OF)
# One that a time follows is a date.
_BARE_STEP = re.compile(
    r"(?:^|\[|\] [a-z-]+|train: ) {0,8}(\d{1,15})/ {0,6}(\d{1,15})(?=[\] :])(?! +\d\d?:\d\d)"
)
_STEP_AFTER_EPOCH = re.compile(r"[\]:|, ]{1,12}\(?(\d{1,15}) ?/ {0,6}(\d{1,15})(?=[ ),:])")
Stated = float | None
GLOBAL_UNITS = ("global_step", "update", "num_timesteps", "total_timesteps")
_UNIT = re.compile(r"global|^it|iter|batch|update|(?<!time)step")
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_UNITS = {"global": "global_step", "it": "iter"}


class Counters:
    """`unit` is the word for the step, and empty for a bare `[3/10]`. A total of 0 is unknown."""

    def __init__(
        self, epoch: Stated = None, epochs: float = 0, step: Stated = None, total: float = 0, unit: str = ""
    ) -> None:
        self.epoch, self.epochs = epoch, epochs
        self.step, self.total, self.unit = step, total, unit
        self.overall: Counters | None = None  # the step of the whole job, where it is stated beside another
        self.has_values = False  # on a bar
        self.lead = ""  # what comes before the innermost count

    def __bool__(self) -> bool:
        return self.epoch is not None or self.step is not None


def amount(text: str | None) -> float:
    text = (text or "0").replace(",", "")
    return round(float(text[:-1]) * _SCALES[text[-1]], 3) if text[-1] in _SCALES else float(text)


def read_counters(lowered: str) -> Counters:
    text, found = reworded(lowered, COUNTS), Counters()
    if epoch := EPOCH.search(text):
        found.epoch, found.epochs = amount(epoch[1]), amount(epoch[2])
    elif epoch := _FRACTIONAL_EPOCH.search(text):
        found.epoch = float(epoch[1])
    overall = _GLOBAL_STEP.search(text)
    rest = _GLOBAL_STEP.sub("", text) if overall else text
    if step := _STEP.search(rest) or (not epoch and _NUMBERED_ROUND.search(text)):
        found.step, found.total, found.unit = _step_of(step)
    elif "/" in text and (step := _bare_step(text, epoch.end() if epoch else 0)):
        found.step, found.total = amount(step[1]), amount(step[2])
    if overall and found.total:
        found.overall = Counters(None, 0, *_step_of(overall))
    elif overall:
        (found.step, found.total, found.unit), step = _step_of(overall), overall
    if innermost := step or epoch:
        found.lead = text[: innermost.start()]
    return found


def _step_of(step: re.Match[str]) -> tuple[float, float, str]:
    unit = _UNIT.search(step[1])
    return amount(step[2]), amount(step[3]), _UNITS.get(unit[0], unit[0]) if unit else step[1]


def _bare_step(text: str, after_epoch: int) -> re.Match[str] | None:
    step = (_STEP_AFTER_EPOCH.match(text, after_epoch) or _BARE_STEP.match(text)) if after_epoch else None
    return step or _BARE_STEP.search(text, after_epoch)
