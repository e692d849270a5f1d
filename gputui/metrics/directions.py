"""Metrics whose direction is well known, by the names that torchmetrics, evaluate and scikit-learn use."""

from __future__ import annotations

import re
from functools import lru_cache
from math import inf

_ERRORS = r"[a-z]*loss(?:es)?|err|errors?|deviance|divergence|brier"
_LOWER = r"""
    ppl|perplexity|nll|xent|ce|bce|cross ?entropy|kl|kld|bp[bcdw]|cost|regret|l[12]|huber|hinge|pinball|crps
    |n?r?msl?e|n?mae|[sw]?mape|mase|rae|rse|[wcmsdet]er|wil|ece|mce|fpr|fnr|[ms]?fid|kid|fvd|fad|lpips
    |dists|niqe|brisque|ergas|mmd|emd|chamfer|hausdorff|hd ?95|assd|distortion(?! ratio)|disparity
    |(?:edit|inception|hamming|minkowski|wasserstein|levenshtein) distance
    |(?:pa ?)?mpjpe|(?:min ?)?[af]de|epe|nme|abs ?rel|mean ?rank|min ?dcf|davies ?bouldin|fall ?out
    |miss ?rate|ranked probability|word info lost|total variation|image patch similarity|misclassification
"""
_HIGHER = r"""
    [abm]?acc|accuracy|top ?(?:\d+|k)|(?:m[ai]cro)?fb? ?[12]|f ?beta|f ?score|f ?measure|prec|precision
    |recall|specificity|sensitivity|tpr|[pn]pv|(?:roc|pr)? ?auc|au ?roc|au ?prc?|m?ap|[mgcd]?iou
    |intersection over union|jaccard|m?dice|dsc|pq|panoptic quality|r ?2|r squared|explained variance
    |mcc|matthews|kappa|qwk
    |pearsonr?|spearmanr?|kendall(?:tau)?|corr|corrcoef|correlation|[ps][lr]?cc|ccc|c index|(?:sacre)? ?bleu
    |gleu|rouge(?:[l12]|lsum)?|meteor|cider|spice|chrf|bert ?score|bleurt|comet|mauve|sari|exact match|em
    |pass ?@|(?:win|success|pass|hit) ?rate|success|n?dcg|mrr|hits?|hr ?@|[pr] ?@|rank ?(?:[15]|20)|psnr
    |(?:ms)? ?ssim|vif|vmaf|pesq|e?stoi|(?:si)? ?s[dn]ri?|signal (?:noise|distortion) ratio
    |structural similarity|cosine similarity|inception score|clip score|nmi|ari|ami|mutual info|rand score
    |silhouette|v measure|homogeneity|completeness|fowlkes mallows|calinski harabasz|rewards?|rew|returns?
    |rsum|fitness|mota|hota|idf ?1|pck|nds|[ul]as|(?:log ?)?likelihood(?! ratio)
"""
_SPLIT = r"train(?:ing)?|val(?:id(?:ation)?)?|eval|test|dev|mean|avg|best"
# A spread, a difference or a setting of a metric is not that metric.
_OF_SOMETHING_ELSE = r"""
    std|stddev|stdev|var|gap|diff|delta|drop|gain|reduction|improvement|change|len|length|count|weight|scale
    |threshold|coef|margins?|rejected|skill|time|epoch of|ratio of|inverse|inv|minus
"""
_DURATIONS = (
    r"latency|runtime|(?:train|training|eval|inference|step|epoch|wall|total|elapsed) (?:time|seconds)"
)


def _any_word(words: str) -> re.Pattern[str]:
    words = re.sub(r"\n *", "", words)
    return re.compile(rf"(?<![a-z])(?:{_SPLIT})?(?:{words})(?![a-z])")


_ERROR, _LOW, _HIGH, _OTHER, _DURATION = map(
    _any_word, (_ERRORS, _LOWER, _HIGHER, _OF_SOMETHING_ELSE, _DURATIONS)
)
_PLAIN_SCORE = re.compile(rf"(?:(?:{_SPLIT}|cv|final|total|episode) )*score(?: (?:{_SPLIT}))*")
_RATE = re.compile(r"\b(?:throughput|(?:samples|steps|tokens|images) per sec(?:ond)?)\b")
_NEGATED = re.compile(r"\bneg(?:ative)? ")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")


def _words(name: str) -> str:
    return re.sub(r"[^a-z\d@]+", " ", _CAMEL.sub(" ", name).lower().replace("²", "2")).strip()


def _of_a_result(words: str) -> bool | None:
    if _ERROR.search(words):
        is_higher = "d2" in words.split()  # scikit-learn's share of an error that is explained
        if not is_higher and "loss" not in words and _HIGH.search(_ERROR.split(words)[-1]):
            return None  # as in `error_detection_f1`
    elif (is_higher := bool(_HIGH.search(words))) == bool(_LOW.search(words)):
        return True if _PLAIN_SCORE.fullmatch(words) else None
    return is_higher != (len(_NEGATED.findall(words)) % 2 == 1)


def is_known_result(name: str) -> bool:
    words = _words(name)
    return bool(_ERROR.search(words) or _LOW.search(words) or _HIGH.search(words))


@lru_cache(maxsize=1024)
def higher_is_better(name: str) -> bool | None:
    """Return None unless that is well known. Of `loss/accuracy`, the last part decides."""
    for part in reversed(name.split("/")):
        words = _words(part)
        if _RATE.search(words):
            return True
        if re.search(r"(?<![A-Za-z\d])1 ?-", part):
            return None
        if _DURATION.search(words) and not is_known_result(part):
            return False
        if _OTHER.search(words.replace("corr coef", "corrcoef").replace("dice coef", "dice")):
            return None
        if (is_higher := _of_a_result(words)) is not None or is_known_result(part):
            return is_higher
    return None


def may_hold_a_place(name: str, value: float) -> bool:
    """Before the first step, a loss of 0 or inf, or an accuracy of -1, is no result."""
    if value == -1:
        return not re.search("(?i)rew|return", name)
    return value in (0, inf) and higher_is_better(name) is False
