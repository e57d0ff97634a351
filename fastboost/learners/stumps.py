"""The exact stump."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastboost._core.stumps.columns import ColumnSource
from fastboost._core.stumps.search import StumpSearch
from fastboost.binning.sorted_columns import Ranks
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings, Sampler, dense
from fastboost.model.ensemble import NO_SETS, Tree, category_set
from fastboost.rows import Statistics
from fastboost.trees.growing import Criterion


def stump_ranks(data: Dataset, n_rounds: int, n_threads: int) -> Ranks:
    # The more rounds each feature gets, the smaller the edges become, and the finer bins must be to prune.
    fineness = min(max(1.0, (n_rounds / data.schema.n_features) ** 0.36), 6.0)
    fineness *= min(1.0, 1e5 / len(data.rows)) ** 0.2  # with many rows, staying in cache matters more
    return Ranks(data, min(int(fineness * math.sqrt(len(data.rows))) + 1, 16384), n_threads)


class StumpLearner(Learner):
    """The best stump over all features and thresholds."""

    def __init__(
        self, columns: ColumnSource, weights: NDArray | None, goal: LearnerSettings, sampler: Sampler, n_threads: int
    ) -> None:
        self._goal, self._sampler, self._n_features = goal, sampler, columns.n_features
        self._is_newton, self.is_random = goal.criterion == Criterion.NEWTON, sampler.is_random
        self._samples = not sampler.takes_all
        incremental = goal.incremental and not self._samples
        self._search = StumpSearch(columns, weights, goal.criterion, goal.rule, goal.kappa, incremental, n_threads)

    def fit(self, statistics: Statistics, turn: tuple[int, ...] = ()) -> Hypothesis:
        if not self._samples:
            self._weigh(statistics)
            return self._best(statistics, -1)
        self._weigh(statistics.of_rows(self._sampler.rows(statistics.gradient, 1, turn)))
        tree, output, gains = self._best(statistics, -1)
        return tree, dense(output), gains

    def fit_each_feature(self, statistics: Statistics, features: Iterable[int] | None = None) -> Iterator[Hypothesis]:
        """Each feature's best stump. An output is valid until the next is drawn."""
        self._weigh(statistics)
        return (
            self._best(statistics, feature) for feature in (range(self._n_features) if features is None else features)
        )

    def _weigh(self, statistics: Statistics) -> None:
        gradient, curvature, _, unit, steps = statistics
        if curvature is None and self._is_newton:
            curvature = np.abs(gradient)
        self._search.weigh(gradient, curvature, self._goal.l2 * unit, steps)

    def _best(self, statistics: Statistics, only_feature: int) -> Hypothesis:
        arrays, categories, left, right, gain = self._search.best(self._goal.smoothing * statistics.total, only_feature)
        sides = self._search.sides
        tree = Tree(*arrays, NO_SETS if categories is None else category_set(categories))
        return tree, (sides.of_rows, left, right, sides.agreement(left, right)), (gain,) * len(tree.splits)
