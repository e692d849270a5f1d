"""What a name says about the number that goes with it."""

from __future__ import annotations

import re
from functools import lru_cache

from gputui.metrics.directions import is_known_result

# A knob, such as the learning rate, is a setting on its own and a schedule beside a step or a result.
SETTING, COUNTER, TIMING, KNOB, OTHER, LIKELY_RESULT, SURE_RESULT = range(7)

AFTERWARDS = "_afterwards"  # ends the name of an evaluation that followed training

_SPLITS = ("train", "val", "valid", "validation", "vali", "eval", "test", "dev", "holdout")
SPLITS = {word: word for word in _SPLITS} | {"training": "train", "testing": "test"}
SPLITS |= dict.fromkeys(("crossval", "validate", "validating"), "val")
SPLITS |= dict.fromkeys(("evaluate", "evaluating", "evaluation"), "eval")
HELD_OUT_LABEL = "val|valid|validation|eval|test|dev"  # as a line or a name opens
# A line with one of these may bear on later lines though it gives no value, so it is never skipped.
BEARING_WORDS = "ep|iter|round|cycle|fold|refit|train|val|test|dev|best|class|tun|unfr|resum|prun|phase|stage"
_WORDS = re.compile(r"[a-z]+|\d+")
_SURE = {"loss", "acc", "accuracy", "score", "reward", "returns", "ppl", "perplexity", "objective", "metric"}
_LIKELY = re.compile(r"loss|acc(?!um|el|es|ep|o[umr])|(?<![a-z])(?:elbo|cost)(?![a-z])")
FILLER = re.compile(
    r"a|an|the|from|and|or|by|as|with|is|was|of|on|at|in|for|to|over|after|per|took|has|got|all|images|samples"
    r"|set|data|dataset|average|averaged|avg|mean|current|cur"
    r"|final|total|overall|global|running|last|new|now|this|model|epoch|step|iter|iteration|batch|batches|episode|done|sav(?:ed|ing)"
    r"|finished|completed?|ended|results?|metrics?|stats|summary|info|debug|warning|root|main|trainer|logger|wandb|[smh]|ms|sec|seconds|it"
)
_COUNTER = re.compile(
    r"(?:global_|_|\w+@)?(?:step|epo?ch|ep|iter|iteration|it|batch|update|episode|round)(?:_idx|_end|_num|_no|\d+)?"
    r"|(?:total|train|val|eval|test|cur|current|local)_(?:step|iter|epoch|batch|episode)"
    r"|num_updates|(?:\w+/)?(?:\w+_)?timesteps"
)
_SETTING = re.compile(
    r"(?:^|[_/.-])(?:v_num|version|port|pid|seed|(?<!mean_)rank|(?<!loss_)id|size|workers|epochs|steps|iters|dropout|decay|momentum"
    r"|weight|coef|date|timestamp|line|code|errno|device|gpus?|cuda|python|torch|total|eta|progress|status|seen"
    r"|weights|coeff|coefficient|patience|imgsz|interval|freq|frequency|every|thr|split|range|list|lambdas|mom"
    r"|smoothing|regulari[sz]ation|floor|factor|multiplier|dim|layers|heads|channels|classes|params|parameters|samples|examples|images"
    r"|instances|labels|batches|iterations|updates|bsz|wpb|fold|run|trial|support|min_\w*delta"
    r"|per_class|num|count|numsteps|loaded|skipped|hyp_len|ref_len|scale_loss|th|(?<=/)n|(?<=[_/])correct)$"
    r"|^(?:num|max|min_num|n|number_of)_(?!.*(?:loss|acc|reward|err|iou|auc|f1|dice|psnr|score))"
    r"|^(?:lambda|weight|use|w)_.*loss|(?:loss|iou|kl)_(?:scale|t|lambda|alpha|beta|gamma|w|type|target)$"
    r"|^(?:train|val|valid|validation|eval|test)[_-](?:ratio|frac|fraction|portion|percent|len|num|count|numsteps|set|data)$"
    r"|^(?:n|n/\w+|prev|previous|predicted|actual|buffer|(?:train_)?wall|instance|episodes|frames|(?:env|gradient)_step|best_(?:\w+_)?(?:ep|step|it)[a-z]*)$"
    r"|^[\u03b1\u03b3]$"  # alpha and gamma, which label a run
    r"|(?:cfg|config|args)/|^params_m|^trainer\.(?!.*(?:loss|acc))|^(?!loss).*thres|^(?:target|desired)_kl$|\.(?:py|cc|cpp|sh|com|org|log|txt)$"
)
_COEFFICIENT = re.compile(r"(?:dice|iou|jacc?ard|corr\w*)_coef\w*$")  # a result, unlike `entropy_coef`
_TIMING = re.compile(
    r"(?:^|[_/.-])(?:time|runtime|elapsed|duration|remaining|clock|secs?|seconds?|ms|hrs|hours|speed|(?:through|e?t)puts?|[fisuw]ps"
    r"|mem|memory|v?ram|gb|mb|[gmt]?flop?s|mfu)(?:$|[_/.-])|(?:reader|batch|data)_cost$|(?:/|_per_)s$|persec|^(?:data|dur|[bd]?t|step_avg)$"
    r"|^(?:data|updt|step|iter|wall|train|val)_(?:s|t|min)$"
)
_KNOB = re.compile(
    r"(?:^|[_/.-])(?:lr[\df]?|learning[_-]rate|wd|alpha|beta\d?|gamma|eps|epsilon|lambda|temperature|tau|ratio"
    r"|prob|c|margin|clip|scale)$|^(?:lr_|lambda_|subsample|colsample)"
)


@lru_cache(maxsize=8192)
def kind_of(name: str) -> int:
    name = name.lower()
    words = _WORDS.findall(name) or [""]
    if _COUNTER.fullmatch(name):
        return COUNTER
    if _SETTING.search(name) and not _COEFFICIENT.search(name):
        return SETTING
    if words[-1] in _SURE:
        return SURE_RESULT
    likely = _LIKELY.search(name)
    if _TIMING.search(name) and (not likely or likely[0] == "cost"):
        return TIMING
    if likely or is_known_result(name) or _SURE.intersection(words):
        return LIKELY_RESULT
    if _KNOB.search(name):
        return KNOB
    return LIKELY_RESULT if words[0] in HELD_OUT_LABEL.split("|") and words[1:] else OTHER


def is_result(name: str) -> bool:
    """Tell whether the name alone says that this measures a model."""
    return kind_of(name) >= LIKELY_RESULT


def split_in(name: str) -> str:
    """Return the split that the name itself states, as `val_loss` and `loss/train` do."""
    return next((SPLITS[word] for word in _WORDS.findall(name.lower()) if word in SPLITS), "")


def tidy(name: str) -> str:
    """`Loss` is `loss`, but `mAP` and `PSNR` stay as they are."""
    return name.lower() if name[1:].islower() else name


def is_dump(kinds: list[int]) -> bool:
    """Tell whether names of these kinds are a configuration, where `iou=0.7` is a threshold."""
    if kinds.count(SETTING) < 3 or SURE_RESULT in kinds:
        return False
    return LIKELY_RESULT not in kinds or (len(kinds) >= 8 and kinds[-1] != LIKELY_RESULT)
