"""Costs and optimizers, side by side."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import fastboost.costs
import fastboost.optimizers
from fastboost.boosting.classifiers.anyboost import AnyBoostClassifier


def cost_curves(
    costs: Iterable[Any] | None = None, margins: ArrayLike | None = None
) -> tuple[NDArray, dict[str, NDArray]]:
    """The margins, and the 0/1 loss and each cost at them. Costs are scaled to be 1 at a margin of 0."""
    grid = np.linspace(-2, 3, 501) if margins is None else np.asarray(margins, float)
    curves = {"0/1 loss": (grid <= 0).astype(float)}
    for name in fastboost.costs.names() if costs is None else [costs] if isinstance(costs, str) else costs:
        cost = fastboost.costs.get(name)
        curves[str(name)] = cost.value(grid) / (cost.value(np.zeros(1))[0] or 1)
    return grid, curves


def convergence(
    X: Any, y: Any, optimizers: Iterable[Any] | None = None, *, sample_weight: Any = None, **parameters: Any
) -> dict[str, NDArray]:
    """The training cost after each round, by optimizer. `parameters` go to `AnyBoostClassifier`."""
    parameters = {"calibrate": False} | parameters
    return {
        str(optimizer): AnyBoostClassifier(optimizer=optimizer, **parameters).fit(X, y, sample_weight).train_cost_
        for optimizer in (fastboost.optimizers.names() if optimizers is None else optimizers)
    }
