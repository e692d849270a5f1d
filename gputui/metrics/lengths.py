"""How long training is, where a printed configuration says so."""

from __future__ import annotations

import re

from gputui.metrics.lightning import BANNER

_EPOCHS = (
    r"max[_ -]epochs?|(?<![a-z] )epochs|(?:total[_ ]|num_|n_)epoch"
    r"|(?:num_train_|num[_ -]|n_?|total[_ ]|number of |scheduled |train(?:ing)?[_ ])epochs"
)
_STEPS = (
    r"(?:(?:max|total|train|max_train|num_train(?:ing)?)[_-]|max |total (?:train(?:ing)? )?)"
    r"(?:steps|iters?|iterations|updates?|episodes|timesteps)|n(?:um)?_(?:iterations|iters|episodes)"
)
_SETTING = re.compile(
    rf"(?<![\w-])(?:--)?(accumulate_grad_batches|{_EPOCHS}|{_STEPS})"
    r"""["']?(?: {0,40}[=:|] {0,40}| \.{3,60} | )["']?"""
    r"(-?\d{1,3}(?:[,_]\d{3}){1,3}|-?\d{1,12})(?![\w/]|\.\d)"
)
_SENTENCE = re.compile(r"(?:train(?:ing)? for|, max:) (?=\d+ (epochs|steps|iterations))(\d{1,9}) ")
_LIGHTNING_LABEL = re.compile(r"Epoch (\d{1,9})")
_UNIT = re.compile(r"epoch|timestep|step|iter|update|episode|batches")


class Lengths:
    def __init__(self) -> None:
        self._said: dict[str, int | None] = {}  # None once the log has given two different figures

    def read(self, lowered: str) -> None:
        if not _UNIT.search(lowered):
            return
        for name, figure in _SETTING.findall(lowered) + _SENTENCE.findall(lowered):
            unit, number = _UNIT.findall(name)[-1], int(figure.replace(",", ""))
            unit = "max_epoch" if unit == "epoch" and name.startswith("max") else unit
            self._said[unit] = number if self._said.get(unit, number) == number else None

    def of(self, unit: str, unless_said: int = 0) -> int:
        """Only the same word will do, since a step may be several iterations and an episode many steps."""
        if unit.endswith("timesteps") or (unit == "global_step" and "timestep" in self._said):
            unit = "timestep"
        said = self._said.get(unit.removeprefix("global_"), unless_said)
        return max(0, self._said.get(f"max_{unit}", said) or 0)


class Lightning:
    """Lightning's tqdm bar never says how long training is, so its figure rests on a stated length."""

    def __init__(self, lengths: Lengths) -> None:
        self.value: float | None = None
        self.in_use = False
        self._lengths = lengths
        self._stopped = False

    def read(self, text: str) -> None:
        if text.startswith(BANNER):
            self.in_use = True
        elif "`Trainer.fit` stopped: `max_" in text:
            self._stopped, self.value = True, 1.0

    def bar(self, label: str, postfix: str, done: float, total: float) -> None:
        self.in_use = self.in_use or "v_num=" in postfix
        self._stopped &= done > 0  # it is drawn once more as it closes
        if self._stopped or not self.in_use or not (epoch := _LIGHTNING_LABEL.fullmatch(label)):
            return
        epochs_done = int(epoch[1]) + done / total
        fractions = [epochs_done / epochs] if (epochs := self._lengths.of("epoch")) else []
        steps, accumulated = self._lengths.of("step"), self._lengths.of("batches", unless_said=1)
        if steps and accumulated:
            fractions.append(round(epochs_done * total) // accumulated / steps)
        # Training ends at the first limit. One that it has gone past was something else's.
        self.value = max((fraction for fraction in fractions if 0 <= fraction <= 1), default=None)
