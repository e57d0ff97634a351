"""What a tree keeps of its growth. Prediction reads none of it, and `fastboost.trees.nodes` works out the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: A model holds a criterion as its place in this list.
CRITERIA = ("", "gini", "entropy", "squared_error", "poisson", "absolute_error")
GROWTH = np.dtype([("best_first", "u1"), ("criterion", "u1"), ("weight", "f8")])
NOT_KEPT = np.empty(0)


class Growth(NamedTuple):
    """The arrays are empty, or hold NaN, if their numbers follow from the leaves' values or are not known."""

    best_first: bool = False  # whether scikit-learn would number the nodes in the order of splitting
    criterion: str = ""  # none if the leaves hold a booster's scores or votes
    weight: float = 0.0  # of all the tree's rows, or 0 if it is not known
    impurities: NDArray = NOT_KEPT  # of each leaf
    gains: NDArray = NOT_KEPT  # of each split: the fall in impurity, times the node's share of the weight


UNKNOWN = Growth()


def growth_arrays(growths: Sequence[Growth], n_leaves: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """A model's `growths`, `impurities` and `gains`, from each tree's growth and number of leaves."""
    records = np.array([(one.best_first, CRITERIA.index(one.criterion), one.weight) for one in growths], GROWTH)
    impurities, gains = [one.impurities for one in growths], [one.gains for one in growths]
    return records, _joined(impurities, n_leaves), _joined(gains, n_leaves - 1)


def _joined(parts: list[NDArray], sizes: NDArray) -> NDArray:
    if not any(map(len, parts)):
        return NOT_KEPT
    return np.concatenate([part if len(part) else np.full(size, np.nan) for part, size in zip(parts, sizes.tolist())])


def class_impurities(weights: NDArray, criterion: str) -> NDArray:
    """The Gini impurity, or the entropy in bits, of each row of class weights."""
    shares = weights / weights.sum(axis=1, keepdims=True)
    if criterion == "entropy":
        return np.abs((shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1))
    return (shares * (1 - shares)).sum(axis=1)
