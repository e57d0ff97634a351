"""Weak learners. A learner prepares the data once, then fits once a round, to statistics of the rows."""

import enum
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.columns import ColumnSource, StoredColumns
from fastboost._core.stumps import StumpSearch
from fastboost.data.dataset import Dataset
from fastboost.data.ranks import Ranks
from fastboost.model import LEAF, NO_SETS, NO_SPLITS, SPLIT, Tree, category_set
from fastboost.rows import Statistics, StumpOutput


class Criterion(enum.IntEnum):
    """What a split maximises, summed over its sides. W+ and W- sum |r| by sign, R = W+ - W-, and Q sums q."""

    GINI = 0  # R^2 / (W+ + W-)
    ERROR = 1  # |R|
    REAL = 2  # -sqrt(W+ W-)
    NEWTON = 3  # R^2 / (Q + l2)


class LeafRule(enum.IntEnum):
    SIGN = 0  # +1 if R > 0, else -1
    LOG_RATIO = 1  # ln((W+ + d) / (W- + d)) / 2, with d = smoothing * sum |r|
    MEAN = 2  # R / (Q + l2)


class Goal(NamedTuple):
    """What a learner is to make of the statistics."""

    criterion: Criterion
    rule: LeafRule
    kappa: float = 1.0  # q is at least kappa |r|
    smoothing: float = 1e-4
    l2: float = 0.0
    incremental: bool = False  # whether the statistics will usually come with `steps`


class Hypothesis(NamedTuple):
    tree: Tree
    output: NDArray | StumpOutput  # on the training rows
    gains: Sequence[float]  # of each split


class StumpLearner:
    """The best stump over all features and thresholds."""

    def __init__(self, columns: ColumnSource, weights: NDArray | None, goal: Goal, n_threads: int) -> None:
        self._goal, self._n_features = goal, columns.n_features
        self._search = StumpSearch(columns, weights, goal.criterion, goal.rule, goal.kappa, goal.incremental, n_threads)

    @staticmethod
    def columns(data: Dataset, n_threads: int) -> ColumnSource:
        n_rows = len(data.rows)
        n_bins = max(4, min(int(float(__import__("os").environ.get("BINS", 3)) * math.sqrt(n_rows)), n_rows // 16, 8192))
        return StoredColumns(Ranks(data, n_bins, n_threads))

    def fit(self, statistics: Statistics) -> Hypothesis:
        self._weigh(statistics)
        return self._best(statistics, -1)

    def fit_each_feature(self, statistics: Statistics) -> Iterator[Hypothesis]:
        """Each feature's best stump. An output is valid until the next is drawn."""
        self._weigh(statistics)
        return (self._best(statistics, feature) for feature in range(self._n_features))

    def _weigh(self, statistics: Statistics) -> None:
        curvature = statistics.curvature
        if curvature is None and self._goal.criterion == Criterion.NEWTON:
            curvature = np.abs(statistics.gradient)
        self._search.weigh(statistics.gradient, curvature, self._goal.l2 * statistics.unit, statistics.steps)

    def _best(self, statistics: Statistics, only_feature: int) -> Hypothesis:
        found = self._search.best(self._goal.smoothing * statistics.total, only_feature)
        feature, threshold, missing_left, categories, left, right, gain = found
        sides = self._search.sides
        output = StumpOutput(sides.of_rows, left, right, sides.agreement(left, right))
        if feature < 0:
            return Hypothesis(Tree(NO_SPLITS, np.array([(0, 1.0)], LEAF), np.array([[left]])), output, ())
        left_weight, right_weight = sides.leaf_weights()
        share = left_weight / (left_weight + right_weight)
        tree = Tree(
            np.array([(threshold, feature, ~0, ~1, -1 if categories is None else 0, missing_left)], SPLIT),
            np.array([(0, share), (1, 1 - share)], LEAF),
            np.array([[left], [right]]),
            NO_SETS if categories is None else category_set(categories),
        )
        return Hypothesis(tree, output, (gain,))
