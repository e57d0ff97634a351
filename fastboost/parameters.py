"""Estimator parameters: dataclass fields that know what they may hold."""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]


def integer(low: int, high: float = math.inf) -> Rule:
    description = f"an integer from {low}" + (f" to {high:,}" if high < math.inf else " up")
    return Rule(description, lambda value: is_integer(value) and low <= value <= high)


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def number(low: float, high: float = math.inf, ends: str = "[)") -> Rule:
    def accepts(value: Any) -> bool:
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            return False
        return low < float(value) < high or (value == low and ends[0] == "[") or (value == high and ends[1] == "]")

    return Rule(f"a number in {ends[0]}{low}, {high}{ends[1]}", accepts)


def one_of(*choices: str) -> Rule:
    return Rule(" or ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices)


NONE = Rule("None", lambda value: value is None)
BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
POSITIVE = number(0, ends="()")
JOBS = Rule("an integer other than 0", lambda value: is_integer(value) and value != 0)
SEED = Rule(
    "an integer from 0 up, or a NumPy Generator or RandomState",
    lambda value: isinstance(value, (np.random.Generator, np.random.RandomState)) or (is_integer(value) and value >= 0),
)


def parameter(default: Any, *rules: Rule, positional: bool = False) -> Any:
    """A field that must meet one of `rules` when the estimator is fitted. With no rules, its user checks it."""
    return dataclasses.field(default=default, kw_only=not positional, metadata={"rules": rules})


def check_parameters(estimator: Any, owner: str | None = None) -> None:
    for field in dataclasses.fields(estimator):
        rules, value = field.metadata.get("rules"), getattr(estimator, field.name)
        if rules and not any(rule.accepts(value) for rule in rules):
            allowed = ", or ".join(rule.description for rule in rules)
            raise ValueError(
                f"The {field.name!r} parameter of {owner or type(estimator).__name__} must be {allowed}; got {value!r}"
            )


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, None draws on NumPy's global state, so `np.random.seed` makes a fit repeatable."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = (random_state or np.random).randint(2**31 - 1, size=4)  # noqa: NPY002
    return np.random.default_rng(random_state)
