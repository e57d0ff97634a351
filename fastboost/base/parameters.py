"""What an estimator's parameters may hold.

A public estimator lists its parameters and their defaults in a plain `__init__`, as in scikit-learn. The class that
uses a parameter declares its type and its rules, as in `n_estimators: Annotated[int, integer(1)]`, and a fit checks
that the value meets one of them. A class with no use for a parameter leaves it out of `__init__` and sets a constant.
"""

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# NumPy would import these during the first fit, and a child forked at that moment would wait for the import for ever.
import numpy.ma  # noqa: F401
import numpy.random  # noqa: F401
from numpy.typing import ArrayLike

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Scoring: TypeAlias = str | Callable[..., float] | None
CategoricalFeatures: TypeAlias = ArrayLike | str | None
ClassWeight: TypeAlias = Mapping[Any, float] | str | None


class Rule(NamedTuple):
    """One kind of value that a parameter may hold."""

    description: str
    accepts: Callable[[Any], bool]


def integer(low: int, high: float = math.inf) -> Rule:
    description = f"an integer from {low}" + (f" to {high:,}" if high < math.inf else " up")
    return Rule(description, lambda value: is_integer(value) and low <= value <= high)


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def number(low: float, high: float = math.inf, ends: str = "[)") -> Rule:
    """A number in an interval. `ends` are its brackets: a square one includes that end."""

    def accepts(value: Any) -> bool:
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            return False
        return low < float(value) < high or (value == low and ends[0] == "[") or (value == high and ends[1] == "]")

    return Rule(f"a number in {ends[0]}{low}, {high}{ends[1]}", accepts)


def one_of(*choices: str) -> Rule:
    return Rule(" or ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices)


NONE = Rule("None", lambda value: value is None)
AUTO = one_of("auto")
BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
POSITIVE = number(0, ends="()")
COLUMNS = Rule(
    "a boolean mask, or a list of column indices or names",
    lambda value: isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) == 1,
)
JOBS = Rule("an integer other than 0", lambda value: is_integer(value) and value != 0)
SEED = Rule(
    "an integer from 0 up, or a NumPy Generator or RandomState",
    lambda value: isinstance(value, (np.random.Generator, np.random.RandomState)) or (is_integer(value) and value >= 0),
)


@functools.cache
def annotations(cls: type) -> dict[str, Any]:
    """The attributes that a class and its bases declare. Unlike `typing.get_type_hints`, this evaluates no text."""
    return {name: hint for base in reversed(cls.__mro__) for name, hint in inspect.get_annotations(base).items()}


@functools.cache
def declarations(cls: type, kind: type) -> dict[str, list]:
    """By attribute: its `Annotated` metadata of this `kind`, where it has any."""
    metadata = {name: getattr(hint, "__metadata__", ()) for name, hint in annotations(cls).items()}
    found = {name: [item for item in items if isinstance(item, kind)] for name, items in metadata.items()}
    return {name: items for name, items in found.items() if items}


@functools.cache
def defaults(cls: Any) -> dict[str, Any]:
    """The parameters of a class's `__init__`, with their defaults."""
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


def check_parameters(estimator: object, owner: str | None = None) -> None:
    """Raise a `ValueError` for the first parameter that meets none of its rules. The message names the `owner`."""
    cls: type = type(estimator)
    for name, rules in declarations(cls, Rule).items():
        check_value(owner or cls.__name__, name, getattr(estimator, name), *rules)


def check_value(owner: str, name: str, value: Any, *rules: Rule) -> None:
    """The same for one parameter, of a class or of a function."""
    if not any(rule.accepts(value) for rule in rules):
        allowed = ", or ".join(rule.description for rule in rules)
        raise ValueError(f"The {name!r} parameter of {owner} must be {allowed}; got {value!r}")


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, None draws on NumPy's global state, so `np.random.seed` makes a fit repeatable."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # One by one, since drawing an array lets other threads run, and perhaps fork, while the state is locked.
        random_state = [(random_state or np.random).randint(2**31 - 1) for _ in range(4)]  # noqa: NPY002
    return np.random.default_rng(random_state)
