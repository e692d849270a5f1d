"""The parameters of a Weights & Biases sweep: their values and their distributions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple

import yaml

from gputui.model.design import Dimension, Law
from gputui.model.errors import unknown
from gputui.yamlfile import Node, normal_key

KEYS = (
    "parameters", "value", "values", "probabilities", "distribution",
    "min", "max", "q", "mu", "sigma", "a", "b",
)  # fmt: skip
_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
_BOUNDED: dict[str, Callable[[Random, float, float], float]] = {
    "uniform": lambda rng, low, high: rng.uniform(low, high),
    "log_uniform": lambda rng, low, high: math.exp(rng.uniform(low, high)),
    "inv_log_uniform": lambda rng, low, high: math.exp(-rng.uniform(low, high)),
    "log_uniform_values": lambda rng, low, high: math.exp(rng.uniform(math.log(low), math.log(high))),
}
_BOUNDED["inv_log_uniform_values"] = _BOUNDED["log_uniform_values"]  # the two have the same density
_CONTINUOUS = (*_BOUNDED, "normal", "log_normal", "beta")
_LISTED = ("categorical", "categorical_w_probabilities")
_NAMES = ("constant", *_LISTED, "int_uniform", *_CONTINUOUS, *(f"q_{name}" for name in _CONTINUOUS))
Notice = Callable[[str, str], None]  # takes a place and the words


class Parameter(NamedTuple):
    path: tuple[str, ...]  # several names, where `parameters` are nested
    node: Node
    draw: Callable[[Random], Any]
    dimension: Dimension  # the same, for a search and for extending the sweep
    size: int | None = None  # how many values a grid takes from it; None when it is continuous
    pick: Callable[[int], Any] = int

    @property
    def name(self) -> str:
        return ".".join(self.path)


def read_scalar(text: str) -> Any:
    if _EXPONENT.fullmatch(text):
        return float(text)
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call, unused-ignore]
    if not tag.endswith(("int", "float", "bool", "null")) or len(text) > 100:
        return text
    try:
        return yaml.constructor.SafeConstructor().construct_object(yaml.ScalarNode(tag, text))
    except ValueError:
        return text


def typed(node: Node) -> Any:
    """Return the value as wandb reads it: by YAML 1.1, except that `1e-4` is a number."""
    if isinstance(node.value, list):
        return [typed(item) for item in node.value]
    if isinstance(node.value, dict):
        return {key: typed(item) for key, item in node.value.items()}
    return read_scalar(node.value) if node.bare else node.value


def _number(node: Node, label: str) -> int | float:
    value = read_scalar(node.value.strip()) if isinstance(node.value, str) else None
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not math.isfinite(value):
        raise node.error(f"{label} must be a number")
    return value


class _Reader:
    """The keys of one parameter."""

    def __init__(self, path: tuple[str, ...], node: Node, fields: dict[str, Node]) -> None:
        self.path, self.node, self.fields = path, node, fields
        self.name = ".".join(path)
        self.used = {"distribution"}

    def field(self, key: str) -> Node:
        self.used.add(key)
        if key not in self.fields:
            raise self.node.error(f"{self.name}: '{key}' is missing")
        return self.fields[key]

    def number(self, key: str, default: int | None = None, positive: bool = False) -> int | float:
        if key not in self.fields and default is not None:
            return default
        value = _number(self.field(key), f"{self.name}: {key}")
        if positive and value <= 0:
            raise self.fields[key].error(f"{self.name}: {key} must be more than 0")
        return value

    def bounds(self, positive: bool = False) -> tuple[int | float, int | float]:
        low, high = self.number("min", positive=positive), self.number("max")
        if high < low:
            raise self.fields["max"].error(f"{self.name}: max is less than min")
        return low, high

    def distribution(self) -> str:
        if node := self.fields.get("distribution"):
            name = normal_key(str(node.plain()))[:100]
            if name not in _NAMES:
                raise node.error(f"{self.name}: {unknown('distribution', name, _NAMES)}")
            return name
        given = [key for key in ("value", "values", "min") if key in self.fields]
        if len(given) != 1:
            raise self.node.error(f"{self.name}: give one of value, values, min and max, or a distribution")
        if given == ["min"]:
            return "int_uniform" if all(isinstance(bound, int) for bound in self.bounds()) else "uniform"
        return "constant" if given == ["value"] else "categorical"

    def listed(self, values: Sequence[Any]) -> Parameter:
        if not values:
            raise self.node.error(f"{self.name}: it has no values")
        totals, dimension = None, Dimension(values=list(values))
        if node := self.fields.get("probabilities"):
            self.used.add("probabilities")
            weights = [_number(item, f"{self.name}: a probability") for item in node.items()]
            if len(weights) != len(values) or min(weights) < 0 or not 0.99 <= sum(weights) <= 1.01:
                raise node.error(f"{self.name}: give one probability for each value, adding up to 1")
            totals, dimension["weights"] = list(accumulate(weights)), weights

        def draw(rng: Random) -> Any:
            return rng.choices(values, cum_weights=totals)[0]

        return Parameter(self.path, self.node, draw, dimension, len(values), values.__getitem__)

    def integers(self) -> Parameter:
        low, high = self.bounds()
        if low != int(low) or high != int(high):
            raise self.node.error(f"{self.name}: int_uniform needs whole numbers")
        first, last = int(low), int(high)
        dimension = Dimension(law="uniform", shape=[first, last], multiple_of=1)
        return Parameter(
            self.path,
            self.node,
            lambda rng: rng.randint(first, last),
            dimension,
            last - first + 1,
            first.__add__,
        )

    def continuous(self, name: str) -> Callable[[Random], float]:
        if name in _BOUNDED:
            low, high = self.bounds(positive=name.endswith("_values"))
            return lambda rng: _BOUNDED[name](rng, low, high)
        if name == "beta":
            a, b = self.number("a", 1, positive=True), self.number("b", 1, positive=True)
            return lambda rng: rng.betavariate(a, b)
        mu, sigma = self.number("mu", 0), self.number("sigma", 1, positive=True)
        law = Random.normalvariate if name == "normal" else Random.lognormvariate
        return lambda rng: law(rng, mu, sigma)

    def dimension(self, name: str) -> Dimension:
        """Describe a continuous distribution."""
        if name == "beta":
            return {"law": "beta", "shape": [self.number("a", 1), self.number("b", 1)]}
        if name not in _BOUNDED:
            law: Law = "normal" if name == "normal" else "log_normal"
            return {"law": law, "shape": [self.number("mu", 0), self.number("sigma", 1)]}
        low, high = self.bounds()
        if name in ("log_uniform", "inv_log_uniform"):
            sign = 1 if name == "log_uniform" else -1
            low, high = sorted(math.exp(max(-700, min(700, sign * bound))) for bound in (low, high))
        if low == high:
            return {"values": [float(low)]}
        return {"law": "uniform" if name == "uniform" else "log", "shape": [low, high]}

    def quantised(self, name: str) -> Parameter:
        draw, q = self.continuous(name), self.number("q", 1, positive=True)
        dimension: Dimension = {**self.dimension(name), "multiple_of": q}
        parameter = Parameter(self.path, self.node, lambda rng: round(draw(rng) / q) * q, dimension)
        if name != "uniform":
            return parameter
        low, high = self.bounds()
        size = math.ceil(min((high - low) / q, 1e18))  # as numpy.arange counts, which W&B uses: without max
        return parameter._replace(size=size, pick=lambda position: round(low + position * q, 12))

    def parameter(self) -> Parameter:
        name = self.distribution()
        if name == "constant":
            return self.listed([typed(self.field("value"))])
        if name in _LISTED:
            return self.listed([typed(item) for item in self.field("values").items()])
        if name == "int_uniform":
            return self.integers()
        if name.startswith("q_"):
            return self.quantised(name[2:])
        return Parameter(self.path, self.node, self.continuous(name), self.dimension(name))


def _read_parameter(path: tuple[str, ...], entry: Node, fields: dict[str, Node], notice: Notice) -> Parameter:
    reader = _Reader(path, entry, fields)
    parameter = reader.parameter()
    if unused := [key for key in fields if key not in reader.used]:
        name = reader.distribution()
        hint = "; it takes mu and sigma, and has no bounds" if name.endswith("normal") else ""
        notice(entry.where, f"{reader.name}: {name} ignores {' and '.join(unused)}, in W&B too{hint}")
    return parameter


def read_parameters(
    node: Node, ignored: list[str], notice: Notice, above: tuple[str, ...] = ()
) -> list[Parameter]:
    """Read them in the order of their sorted names, with nested ones in their parent's place."""
    if node.is_null or not node.pairs():
        raise node.error("parameters: it is empty")
    parameters = []
    for name, entry in sorted(node.pairs().items()):
        if not isinstance(entry.value, dict):
            raise entry.error(f"{name}: put 'value:' or 'values:' before what it is set to")
        others: list[str] = []
        fields = entry.fields(KEYS, others)
        for key in others:
            if get_close_matches(key[:100], KEYS, cutoff=0.8):  # ignoring a slip would change the sweep
                raise entry.value[key].error(unknown("key", key, KEYS))
            ignored.append(f"{name}.{key}")
        if "parameters" in fields:
            parameters += read_parameters(fields["parameters"], ignored, notice, (*above, name))
        else:
            parameters.append(_read_parameter((*above, name), entry, fields, notice))
    return parameters
