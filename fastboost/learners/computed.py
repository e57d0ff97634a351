"""Stumps and small trees on columns that are computed. A pool of HAAR features is far too large to store."""

import functools

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.stumps.columns import ColumnSource
from fastboost._core.trees.grower import Grower
from fastboost._core.trees.stump_splitter import StumpSplitter
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner
from fastboost.model.ensemble import Tree
from fastboost.model.growth import UNKNOWN
from fastboost.rows import Statistics, TreeOutput
from fastboost.trees.limits import Limits


def _best_stump(stumps: StumpLearner, statistics: Statistics, rows: NDArray) -> Hypothesis | None:
    gradient = statistics.gradient[rows]
    return stumps.fit(statistics.of_rows(rows)) if gradient.min() < 0 < gradient.max() else None


class ComputedTreeLearner(Learner):
    """A tree whose splits are found by the stump search."""

    def __init__(
        self, columns: ColumnSource, settings: LearnerSettings, sampler: Sampler, max_depth: int, n_threads: int
    ) -> None:
        self._stumps = StumpLearner(columns, None, settings._replace(incremental=False), Sampler(), n_threads)
        self._limits = Limits(max_depth=max_depth, n_drawn=columns.n_features)
        self._settings, self._sampler = settings, sampler

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        # Rows that are not drawn stay in the tree, with no weight, since only a stump search can tell their sides.
        drawn = statistics.of_rows(self._sampler.rows(statistics.gradient, 1, stream))
        settings, n_features = self._settings, self._limits.n_drawn
        splitter = StumpSplitter(len(drawn.gradient), n_features, functools.partial(_best_stump, self._stumps, drawn))
        rules = settings.criterion, settings.leaf_rule, settings.hessian_floor
        grower = Grower(
            splitter,
            None,
            self._limits,
            *rules,
            n_outputs=1,
            by_class=False,
            has_hessians=False,
            cancellation=Cancellation(),
            n_threads=1,
        )
        grower.take_gradient(drawn.gradient, drawn.hessian, settings.l2 * drawn.unit)
        features, smoothing = np.arange(n_features, dtype=np.int32), settings.smoothing * drawn.total
        *arrays, gains = grower.grow(None, None, features, n_features, seed=0, smoothing=smoothing, labels_rows=True)
        tree, leaves = Tree._make((*arrays, UNKNOWN)), grower.leaf_of_row
        assert leaves is not None
        return Hypothesis(tree, TreeOutput(leaves, tree.values.ravel(), None), gains)


class ComputedFactory:
    """Stands in for a `LearnerFactory` when the columns are computed."""

    def __init__(self, columns: ColumnSource, sampler: Sampler, max_depth: int, n_threads: int) -> None:
        self._columns, self._sampler, self._max_depth, self._n_threads = columns, sampler, max_depth, n_threads

    def for_gradient(self, settings: LearnerSettings) -> Learner:
        if self._max_depth == 1:
            return StumpLearner(self._columns, None, settings, self._sampler, self._n_threads)
        return ComputedTreeLearner(self._columns, settings, self._sampler, self._max_depth, self._n_threads)
