"""What some libraries print in a form of their own is put into the usual one, a name and its value."""

from __future__ import annotations

import re
from collections.abc import Callable

from gputui.metrics.names import is_result

NUMBER = r"[-+]?(?:(?:\d{1,309}(?:\.\d{1,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,3})?|(?i:nan|inf(?:inity)?))"
_EITHER = r"(?<!/)([Tt]rain|mean|min)/([Vv]al|[Vv]alid|[Tt]est|median|max)"
_ONE = rf" ?[:= ] ?({NUMBER})%?"
_TWO = rf"{_ONE} ?/ ?({NUMBER})"
_SHARE = r"(?<=[:=]) ?(\d{1,9})(?:\.0)? ?/ ?([1-9]\d{0,8})(?:\.0)? ?(?:= ?|\( ?(\d+\.?\d*)(?= ?%))"
_THRESHOLD = r"(?:(?: ?\(|@)\w+ ?= ?|\()(0?\.\d+|1e-\d+)(?:(?:, \w+)?\))?(?= ?[:=](?!0?\.95\)))"
_SEVERAL_VALUES = re.compile(rf"(?<! ) ?[:=] ?[(\[]?({NUMBER}%?(?: ?[,/] ?(?!\d+ [a-z]){NUMBER}%?){{1,5}})")
_CHINESE = {"训练": " train ", "验证": " val ", "测试": " test ", "上的": " ", "集": "", "\uff1a": ": "}

Rules = tuple[tuple[str, str, str | Callable[[re.Match[str]], str]], ...]


def _share(found: re.Match[str]) -> str:
    """Of `975/1000 = 0.975` the value is the result, and of `975/1000 (98%)` the exact 97.5."""
    if not found[3]:
        return " "
    percent = round(100 * int(found[1]) / int(found[2]), 4)
    return f" {percent}" if abs(percent - float(found[3])) <= 1 else found[0]


def _each_with_its_name(found: re.Match[str]) -> str:
    """The names may all come first, as in `loss, acc: 0.5, 0.75`."""
    values = re.split(" ?[,/] ?", found[2])
    lead, *names = re.sub(r"/|, and | and ", ",", found[1]).rsplit(",", len(values) - 1)
    if len(names) + 1 < len(values) or not all(is_result(name.split(" ")[-1]) for name in (lead, *names)):
        return found[0]
    return ", ".join(f"{name}: {value}" for name, value in zip((lead, *names), values, strict=True))


# A sign, a pattern that is tried only on lines with that sign, and what takes its place.
_VALUES: Rules = (
    *((word, word, meaning) for word, meaning in _CHINESE.items()),
    ("-Set", "-Set", " set"),
    ("{", r"(?<=[=: ])\{(-?\d+\.[\de-]+)\}", r"\1"),  # loss: {0.25}
    ("([", r"(?<=[=:]) ?(?:tensor|array)\((?=\[)", " "),
    ("cur metric", "cur metric", "eval metric"),  # PaddleOCR
    ("Saving dict", "Saving dict for", "eval at"),  # TensorFlow's estimators
    (" CV Batch", " CV Batch", " valid Batch"),  # WeNet
    (")", r"\b(?:Root )?Mean(?: [A-Z]\w+){1,3} \(([A-Z]{3,5})\)", r"\1"),  # Mean Absolute Error (MAE)
    (" so far", " so far", ""),
    (",", r"(?<=[=: ])\d{1,3}(?:,\d{3})+(?!\d|,\d)", lambda found: found[0].replace(",", "")),
    ("/", _SHARE, _share),
    ("  ", r"(?<=[=:]) {2,}|(?<=\d) {2,}(?=nan)", " "),
    ("op ", r"\b([Tt]op) (\d) ", r"\1\2 "),  # top 1
    ("ihood", r"(?i)\b(neg\w*.)?log.likelihood", lambda found: "nll" if found[1] else "log_likelihood"),
    ("@", r"( ?\(\w+\))?(?: @ |(?<=\))@)(\d+)(?= ?[:=])", r"@\2\1"),  # hits (raw) @ 10
    ("", rf"(?<=\w){_THRESHOLD}", r"@\1"),  # mAP(0.5), accuracy (IoU=0.7), TPR@FAR=0.01
    ("tion over", r"Evaluation over \d+ [Ee]pisode\(?s\)?:", "eval reward:"),  # TD3
    (": ", r"^ *(Highest|Final) (Train|Valid|Test):", r"\1 \2 score:"),  # OGB
    ("std", r"(?<=[Mm]ean) ?(?:\+/?-|±|/) ?std\w*", ""),
    ("ank", r"\b([Mm]ean) ([Rr]ank)", r"\1_\2"),
    ("cc", r"(cc(?:uracy)?) +(?=[01](?:$|,))", r"\1: "),  # %g prints 1.0 as 1
    ("AP@", r"(AP@0?\.5\d?):(?=0?\.95)", r"\1-"),  # AP@0.5:0.95
    ("AP", r"AP[@ ](0?\.[57][\d.-]*)(?=[ :=]+\d)", r"AP@\1:"),  # AP 0.5 : 0.25
    ("->", rf"(?<=[=: ]){NUMBER}%? ?--?> ?(?=[\d.])", ""),  # loss: 0.5 -> 0.25
    (">", r"(?<=[A-Za-z]) [-=]+> ?(?=-?[\d.])", ": "),  # loss -> 0.25
    (") ", r" \([a-z ]+\)(?= at | this )", ""),  # loss (of one batch) at step 3
    ("n/", rf"{_EITHER} ([\w@]+){_TWO}", r"\1 \3: \4, \2 \3: \5"),  # train/val loss: 0.5/0.75
    ("n/", rf"(?<![\w@])([\w@]+) \({_EITHER}\){_TWO}", r"\2 \1: \4, \3 \1: \5"),  # loss (train/val)
    ("(train)", rf"\b(\w+){_ONE} \(train\),? ({NUMBER})%? \((\w+)\)", r"train \1: \2, \4 \1: \3"),
    ("'s ", r"(?<=\w)'s (?=[\w@-]{1,40}: )", "_"),  # valid's auc
    ("]", r"(?<=\w)\[([\d.]+)\](?=[\"']?:)", r"@\1"),  # Recall[20]
    ("]", r"(?<=\d)\.(?!\d) *(?=[ ,.\de-]{0,99}])", ".0 "),  # [18.  0.5]
    ("', ", rf"\('([\w@/-]+)', (?={NUMBER}\))", r" \1: "),  # ('auc', 0.75)
)
REPORTS = (  # for a whole line, before anything is read from it
    ("fit progress", r"fit progress: \((\d+), (\S+), \{(.*)\}, .*", r"round \1 loss: \2, \3"),  # Flower
    (" Best is trial ", r".* Best is trial \d+ with value: (\S+)\.$", r"best_objective: \1"),  # Optuna
    ("%) ", r"^ *\d+m \d+s \(- ?\d+m \d+s\) \((\d+) \d+%\)", r"iter \1 loss:"),  # PyTorch's tutorials
    # scikit-learn's
    (" " * 20, r"^ *accuracy {20,}([\d.]+) +[\d.]+$", r"report_accuracy: \1"),
    ("avg ", r"^ *(\w+) avg +(\d\S+) +(\d\S+) +(\d\S+) +\d\S*$", r"\1_precision=\2 \1_recall=\3 \1_f1=\4"),
)
COUNTS = (
    ("best", r"(\.\d.{0,80}best[^|]{0,40}(?:at|in|@|\()) ?(?:ep|step|it)\w*\W*\d+\b(?!/)", r"\1"),  # past
    ("轮", r"第 ?(\d+) ?轮", r" epoch \1 "),
    (":train:", r":train:\d+-(\d+)batch", r" batch \1"),  # ESPnet
    ("epoch", r"(?<![\w.])(\d{1,9}(?:/\d{1,9})?)epoch\b", r"epoch \1"),  # ESPnet
    ("epoch/iter", r"epoch/iter: (\d+)/(\d+) ", r"epoch \1 iter \2 "),  # FastReID
    ("debug cv", "debug cv", "debug valid"),
    ("debug ", r"debug (train|valid) batch (\d+)/(\d+) ", r"\1 epoch \2 batch \3 "),  # WeNet
    ("batch_cost", r"\[train\] epoch: \d+, iter", "iter"),  # PaddleSeg's iterations run through the job
    (") ", r"\b(epoch|iter)\((val|test)\) ", r"\2 \1 "),  # MMEngine
    (", ", r"^\s*\[(\d{1,6}), {1,6}(\d+)\] ", r"epoch \1 batch \2 "),  # PyTorch's tutorial
    ("[", r"(?:\[ *([\d/]+)\]|(?<=train: )(\d+)) ?(?=\[ *\d+/ *\d+[] ](?! ?ep))", r" epoch \1\2 "),
    (") ", r"(\) |/\d+\) +)(\d+/\d+)$", r"\1[\2]"),
    ("]", r"^\s*\[(\d+)\](?=\t|  |\s(?:train|val|eval|test))", r"round \1"),  # XGBoost and LightGBM
    ("", r"^\s*(\d+):?\s+(?=learn: |test: |\[[a-z]+ loss)", r"round \1 "),  # CatBoost
)


def reworded(text: str, rules: Rules) -> str:
    for sign, pattern, plain in rules:
        if sign in text:
            text = re.sub(pattern, plain, text)
    return text


def plainly(text: str, wanted: str | None) -> str:
    text = reworded(text, _VALUES)
    if _SEVERAL_VALUES.search(text):
        text = re.sub(rf"([^=:|]{{1,100}}){_SEVERAL_VALUES.pattern}", _each_with_its_name, text)
    if wanted and f"{wanted} " in text:  # its value may be whole
        text = re.sub(rf"(?<={re.escape(wanted)}) +(?=\d+\b(?![./]))", ": ", text)
    return text
