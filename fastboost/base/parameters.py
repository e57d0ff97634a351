"""Estimator parameters: attributes that know what they may hold."""

import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, dataclass_transform

import numpy as np

# NumPy would import these during the first fit, and a child forked at that moment would wait for the import for ever.
import numpy.ma  # noqa: F401
import numpy.random  # noqa: F401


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
AUTO = one_of("auto")
BOOLEAN = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
POSITIVE = number(0, ends="()")
JOBS = Rule("an integer other than 0", lambda value: is_integer(value) and value != 0)
SEED = Rule(
    "an integer from 0 up, or a NumPy Generator or RandomState",
    lambda value: isinstance(value, (np.random.Generator, np.random.RandomState)) or (is_integer(value) and value >= 0),
)


class Parameter(NamedTuple):
    default: Any
    rules: tuple[Rule, ...]
    positional: bool


def parameter(default: Any, *rules: Rule, positional: bool = False) -> Any:
    """An attribute that must meet one of `rules` when the estimator is fitted. With no rules, its user checks it."""
    return Parameter(default, rules, positional)


@dataclass_transform(eq_default=False)
def estimator(cls: Any) -> Any:
    """Gives a class the constructor that its `parameter` attributes, and its bases', describe.

    A dataclass would do, but compiling their constructors took a third of the package's import time.
    """
    cls._declared = {name: value for name, value in vars(cls).items() if isinstance(value, Parameter)}
    for name, declared in cls._declared.items():
        setattr(cls, name, declared.default)
    known = {name: one for base in cls.__mro__[::-1] for name, one in vars(base).get("_declared", {}).items()}
    in_order = [name for name, one in known.items() if one.positional]
    defaults = {name: one.default for name, one in known.items()}

    def __init__(self: Any, *args: Any, **params: Any) -> None:
        if unknown := params.keys() - known:
            raise TypeError(f"{type(self).__name__} has no parameter {min(unknown)!r}. Valid ones are {sorted(known)}")
        if len(args) > len(in_order) or params.keys() & in_order[: len(args)]:
            raise TypeError(f"{type(self).__name__} takes only {in_order} by position, and each parameter once")
        vars(self).update(defaults, **dict(zip(in_order, args)), **params)

    listed = inspect.Parameter
    signature = [listed(name, listed.POSITIONAL_OR_KEYWORD, default=defaults[name]) for name in in_order]
    signature += [listed(name, listed.KEYWORD_ONLY, default=defaults[name]) for name in known if name not in in_order]
    vars(__init__)["__signature__"] = inspect.Signature([listed("self", listed.POSITIONAL_OR_KEYWORD), *signature])
    cls.__init__, cls._parameters = __init__, known
    return cls


def parameter_names(cls: Any) -> list[str]:
    return list(cls._parameters)


def check_parameters(estimator: Any, owner: str | None = None) -> None:
    for name, (_, rules, _) in estimator._parameters.items():
        value = getattr(estimator, name)
        if rules and not any(rule.accepts(value) for rule in rules):
            allowed = ", or ".join(rule.description for rule in rules)
            raise ValueError(
                f"The {name!r} parameter of {owner or type(estimator).__name__} must be {allowed}; got {value!r}"
            )


def generator(random_state: Any) -> np.random.Generator:
    """As in scikit-learn, None draws on NumPy's global state, so `np.random.seed` makes a fit repeatable."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # One by one, since drawing an array lets other threads run, and perhaps fork, while the state is locked.
        random_state = [(random_state or np.random).randint(2**31 - 1) for _ in range(4)]  # noqa: NPY002
    return np.random.default_rng(random_state)
