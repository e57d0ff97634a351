"""Checking sample weights and class weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.data.cells import is_missing


def check_weights(
    sample_weight: Any, n_rows: int, name: str = "sample_weight", may_be_zero: bool = False
) -> NDArray | None:
    """A finite float64 of 0 or more for each row, or None if no weights were given."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.dtype == object:
        weights = np.reshape([np.nan if is_missing(weight) else weight for weight in weights.flat], weights.shape)
    weights = weights.astype(float, copy=False)
    if np.ma.isMaskedArray(sample_weight):
        weights = np.where(sample_weight.mask, np.nan, weights)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} has shape {weights.shape}; it needs one weight for each of {n_rows} rows")
    if not (weights.min() >= 0 and weights.max() < math.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[0]
        raise ValueError(f"{name} must be finite and not negative, but row {row} holds {weights[row]}")
    if not (may_be_zero or weights.any()):
        raise ValueError(f"every {name} is zero; at least one weight must be positive")
    return np.require(weights, float, ["C", "A"])


def class_factors(class_weight: Any, classes: NDArray, totals: NDArray) -> NDArray | None:
    """Each class's weight, given the sum of its rows' sample weights."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        known = classes.tolist()
        if (strangers := set(class_weight) - set(known)) and not set(known) <= set(class_weight):
            raise ValueError(f"class_weight names {sorted(strangers, key=str)}, but the classes are {known}")
        factors = np.array([class_weight.get(label, 1.0) for label in known], float)
        if not ((factors >= 0) & (factors < math.inf)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, math.inf)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict from class to weight; got {class_weight!r}")
    return factors


def with_class_weight(class_weight: Any, classes: NDArray, labels: NDArray, weights: NDArray | None) -> NDArray | None:
    """`weights`, each multiplied by its class's."""
    if class_weight is None:
        return weights
    factors = class_factors(class_weight, classes, np.bincount(labels, weights, len(classes)))
    assert factors is not None
    return check_weights(
        factors[labels] * (1 if weights is None else weights), len(labels), "class-weighted sample_weight"
    )
