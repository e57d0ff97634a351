"""The exact stump."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastboost._core.stumps.columns import ColumnSource
from fastboost._core.stumps.search import StumpSearch
from fastboost.binning.sorted_columns import Ranks
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import NO_SETS, Tree, category_set
from fastboost.rows import Statistics, StumpOutput
from fastboost.trees.growing import Criterion

_ANY_FEATURE = -1


def stump_ranks(data: Dataset, n_rounds: int, n_threads: int) -> Ranks:
    """The sorted columns, in bins that let the search skip thresholds. Their number affects speed, never the stump."""
    # The search reads every bin, then the rows of a few, so about sqrt(n_rows) bins balance the two. The more rounds
    # each feature gets, the smaller the edges become, and the finer the bins must be to rule a threshold out. With
    # many rows, staying in cache matters more. The powers and the limits are empirical.
    fineness = min(max(1.0, (n_rounds / data.schema.n_features) ** 0.36), 6.0)
    fineness *= min(1.0, 1e5 / len(data.rows)) ** 0.2
    return Ranks(data, min(int(fineness * math.sqrt(len(data.rows))) + 1, 16384), n_threads)


class StumpLearner(Learner):
    """The best stump over all features and thresholds."""

    def __init__(
        self,
        columns: ColumnSource,
        weights: NDArray | None,
        settings: LearnerSettings,
        sampler: Sampler,
        n_threads: int,
    ) -> None:
        self._settings, self._sampler, self._n_features = settings, sampler, columns.n_features
        self._is_newton, self.is_random = settings.criterion == Criterion.NEWTON, sampler.is_random
        self._samples = not sampler.takes_all
        incremental = settings.incremental and not self._samples
        self._search = StumpSearch(
            columns, weights, settings.criterion, settings.leaf_rule, settings.hessian_floor, incremental, n_threads
        )

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        if not self._samples:
            self._weigh(statistics)
            return self._best(statistics, _ANY_FEATURE)
        self._weigh(statistics.of_rows(self._sampler.rows(statistics.gradient, 1, stream)))
        stump = self._best(statistics, _ANY_FEATURE)
        # The search's sums leave out the rows that were not drawn, so the booster must take its own from the values.
        return stump._replace(output=stump.values())

    def fit_each_feature(self, statistics: Statistics, features: Iterable[int] | None = None) -> Iterator[Hypothesis]:
        """Each feature's best stump. An output is valid until the next is drawn."""
        self._weigh(statistics)
        features = range(self._n_features) if features is None else features
        return (self._best(statistics, feature) for feature in features)

    def _weigh(self, statistics: Statistics) -> None:
        gradient, hessian = statistics.gradient, statistics.hessian
        if hessian is None and self._is_newton:
            hessian = np.abs(gradient)
        self._search.weigh(gradient, hessian, self._settings.l2 * statistics.unit, statistics.steps)

    def _best(self, statistics: Statistics, feature: int) -> Hypothesis:
        arrays, categories, left, right, gain = self._search.best(self._settings.smoothing * statistics.total, feature)
        sides = self._search.sides
        tree = Tree(*arrays, NO_SETS if categories is None else category_set(categories))
        if (unit := self._settings.score_unit) != 1:
            left, right, tree = left * unit, right * unit, tree._replace(values=tree.values * unit)
        output = StumpOutput(sides.of_rows, left, right, sides.agreement(left, right))
        return Hypothesis(tree, output, (gain,) * len(tree.splits))
