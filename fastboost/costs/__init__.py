"""The costs that boosting minimises: of the margin for classifiers, and of a target and a score for regressors.

To add one, derive from `MarginCost` or `RegressionCost`, write `value` and `derivative` with NumPy, and `register` it.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

from fastboost._registry import Registry
from fastboost.costs import margin, regression
from fastboost.costs.margin import (
    CompiledCost,
    Exponential,
    Logistic,
    MadaBoost,
    MarginCost,
    Savage,
    Sigmoid,
    SmoothedHinge,
    Squared,
    SquaredHinge,
)
from fastboost.costs.margin import registry as registry
from fastboost.costs.regression import (
    AbsoluteError,
    Gamma,
    Huber,
    Poisson,
    Quantile,
    RegressionCost,
    SquaredError,
    Tweedie,
)

__all__ = [
    "AbsoluteError",
    "CompiledCost",
    "Exponential",
    "Gamma",
    "Huber",
    "Logistic",
    "MadaBoost",
    "MarginCost",
    "Poisson",
    "Quantile",
    "RegressionCost",
    "Savage",
    "Sigmoid",
    "SmoothedHinge",
    "Squared",
    "SquaredError",
    "SquaredHinge",
    "Tweedie",
    "get",
    "names",
    "register",
]

_Registered = TypeVar("_Registered")


@overload
def register(name: str, factory: None = None, *, replace: bool = False) -> Callable[[_Registered], _Registered]: ...
@overload
def register(name: str, factory: _Registered, *, replace: bool = False) -> _Registered: ...
def register(name: str, factory: Any = None, *, replace: bool = False) -> Any:
    """Give a cost a name, which estimators then accept and model files can hold.

    Parameters
    ----------
    name : str
        The new name.
    factory : subclass or instance of MarginCost or RegressionCost, optional
        A class is called with no arguments at each use. If this is left out, the result is a class decorator.
    replace : bool, default=False
        Whether a name that is taken may be given again.

    Returns
    -------
    object
        `factory` itself, or else the decorator.

    Examples
    --------
    >>> import fastboost as fb
    >>> cautious = fb.costs.register("cautious_logistic", fb.costs.Logistic(curvature_floor=1.0))
    >>> fb.costs.get("cautious_logistic") is cautious
    True
    """
    if factory is None and isinstance(name, str):
        return lambda decorated: register(name, decorated, replace=replace)
    is_regression = issubclass(factory if isinstance(factory, type) else type(factory), RegressionCost)
    return _registry("regression" if is_regression else "margin").register(name, factory, replace=replace)


@overload
def get(name: str | MarginCost, kind: Literal["margin"]) -> MarginCost: ...
@overload
def get(name: str | RegressionCost, kind: Literal["regression"]) -> RegressionCost: ...
@overload
def get(name: str | MarginCost | RegressionCost, kind: None = None) -> Any: ...
def get(name: Any, kind: str | None = None) -> Any:
    """Look up a cost.

    Parameters
    ----------
    name : str, MarginCost or RegressionCost
        One of `names(kind)`. An instance is returned as it is.
    kind : {"margin", "regression"}, optional
        The kind that it must be. If this is left out and both kinds have the name, the margin cost is taken.

    Returns
    -------
    MarginCost or RegressionCost
        A new instance, unless an instance was registered.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.get("logistic")
    Logistic()
    """
    is_regression = isinstance(name, RegressionCost) or (name in names("regression") and name not in names())
    return _registry(kind or ("regression" if is_regression else "margin")).get(name)


def names(kind: str = "margin") -> list[str]:
    """The registered costs.

    Parameters
    ----------
    kind : {"margin", "regression"}, default="margin"
        Whether to list the classifiers' costs, or the regressors'.

    Returns
    -------
    list of str
        Their names, in the order of registration.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.names()[:3]
    ['exponential', 'logistic', 'madaboost']
    >>> fb.costs.names("regression")[:3]
    ['squared_error', 'absolute_error', 'huber']
    """
    return _registry(kind).names()


def _registry(kind: str) -> Registry:
    if kind not in ("margin", "regression"):
        raise ValueError(f"a cost's kind is 'margin' or 'regression'; got {kind!r}")
    return margin.registry if kind == "margin" else regression.registry
