"""Weak learners. A learner prepares the data once, then fits once a round, to statistics of the rows."""

import enum
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.columns import ColumnSource, StoredColumns
from fastboost._core.stumps import StumpSearch
from fastboost.data.dataset import Dataset
from fastboost.data.ranks import Ranks
from fastboost.model import NO_SETS, Tree, category_set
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


#: A tree, its output on the training rows, and what each of its splits gained
Hypothesis = tuple[Tree, NDArray | StumpOutput, NDArray | tuple]


class StumpLearner:
    """The best stump over all features and thresholds."""

    def __init__(self, columns: ColumnSource, weights: NDArray | None, goal: Goal, n_threads: int) -> None:
        self._goal, self._n_features = goal, columns.n_features
        self._is_newton = goal.criterion == Criterion.NEWTON
        self._search = StumpSearch(columns, weights, goal.criterion, goal.rule, goal.kappa, goal.incremental, n_threads)

    @staticmethod
    def columns(data: Dataset, n_rounds: int, n_threads: int) -> ColumnSource:
        # The more rounds each feature gets, the smaller the edges become, and the finer bins must be to prune.
        fineness = min(max(1.0, (n_rounds / data.schema.n_features) ** 0.36), 6.0)
        return StoredColumns(Ranks(data, min(int(fineness * math.sqrt(len(data.rows))) + 1, 16384), n_threads))

    def fit(self, statistics: Statistics) -> Hypothesis:
        self._weigh(statistics)
        return self._best(statistics, -1)

    def fit_each_feature(self, statistics: Statistics) -> Iterator[Hypothesis]:
        """Each feature's best stump. An output is valid until the next is drawn."""
        self._weigh(statistics)
        return (self._best(statistics, feature) for feature in range(self._n_features))

    def _weigh(self, statistics: Statistics) -> None:
        curvature = statistics.curvature
        if curvature is None and self._is_newton:
            curvature = np.abs(statistics.gradient)
        self._search.weigh(statistics.gradient, curvature, self._goal.l2 * statistics.unit, statistics.steps)

    def _best(self, statistics: Statistics, only_feature: int) -> Hypothesis:
        arrays, categories, left, right, gain = self._search.best(self._goal.smoothing * statistics.total, only_feature)
        sides = self._search.sides
        tree = Tree(*arrays, NO_SETS if categories is None else category_set(categories))
        return tree, (sides.of_rows, left, right, sides.agreement(left, right)), (gain,) * len(tree.splits)
