"""Costs and optimizers, side by side."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastboost.costs
import fastboost.optimizers
from fastboost.boosting.classifiers.anyboost import AnyBoostClassifier
from fastboost.boosting.regressors.anyboost import AnyBoostRegressor


def cost_curves(
    costs: Iterable[Any] | None = None, margins: ArrayLike | None = None
) -> tuple[NDArray, dict[str, NDArray]]:
    """Evaluate margin costs on a grid, beside the 0/1 loss that they stand in for.

    Parameters
    ----------
    costs : iterable of str or MarginCost, default=None
        The costs, by name or as instances. None is all of `fastboost.costs.names()`.
    margins : array-like of shape (n_points,), default=None
        Where to evaluate them. None is 501 points from -2 to 3.

    Returns
    -------
    margins : ndarray of shape (n_points,)
        The grid.
    curves : dict of str to ndarray
        The "0/1 loss", and then each cost, scaled to be 1 at a margin of 0.

    Examples
    --------
    >>> import fastboost as fb
    >>> grid, curves = fb.diagnostics.cost_curves(["exponential"], margins=[-1, 0, 1])
    >>> curves["exponential"].round(2).tolist()
    [2.72, 1.0, 0.37]
    """
    grid = np.linspace(-2, 3, 501) if margins is None else np.asarray(margins, float)
    curves = {"0/1 loss": (grid <= 0).astype(float)}
    if costs is None:
        costs = fastboost.costs.names()
    for name in [costs] if isinstance(costs, str) else costs:
        if not isinstance(cost := fastboost.costs.get(name), fastboost.costs.MarginCost):
            raise ValueError(f"cost_curves needs costs of the margin, but {name!r} is for regression")
        curves[str(name)] = cost.value(grid) / (cost.value(np.zeros(1))[0] or 1)
    return grid, curves


def convergence(
    X: Any, y: Any, optimizers: Iterable[Any] | None = None, *, sample_weight: Any = None, **parameters: Any
) -> dict[str, NDArray]:
    """Fit one booster with each optimizer, and record how fast its training cost falls.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    optimizers : iterable of str or Optimizer, default=None
        The optimizers, by name or as instances. None is all of `fastboost.optimizers.names()`.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row. None weighs them equally.
    **parameters
        Passed to `AnyBoostClassifier`, such as `cost` and `n_estimators`. With a regression cost, they go to
        `AnyBoostRegressor`.

    Returns
    -------
    dict of str to ndarray
        By optimizer, the training cost after each round.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> costs = fb.diagnostics.convergence(X, y, ["newton"], n_estimators=10)
    >>> bool(costs["newton"][-1] < costs["newton"][0])
    True
    """
    booster: Any = functools.partial(AnyBoostClassifier, calibrate=False)  # The cost does not need that slow step.
    if "cost" in parameters and isinstance(fastboost.costs.get(parameters["cost"]), fastboost.costs.RegressionCost):
        booster = AnyBoostRegressor
    return {
        str(optimizer): booster(optimizer=optimizer, **parameters).fit(X, y, sample_weight).train_cost_
        for optimizer in (fastboost.optimizers.names() if optimizers is None else optimizers)
    }
