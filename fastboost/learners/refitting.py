"""Trees that keep their splits, and take new leaf values from other rows."""

from collections.abc import Iterable

import numpy as np

from fastboost._core.costs.leaf_sums import sums_by_leaf
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.factory import LearnerFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Term
from fastboost.rows import Statistics, TreeOutput
from fastboost.trees.constraints import Constraints
from fastboost.trees.growing import make_monotone


class RefitLearner(Learner):
    """Gives the trees of `terms` in turn, with Newton's leaves for the statistics."""

    def __init__(self, data: Dataset, terms: Iterable[Term], settings: LearnerSettings, n_threads: int) -> None:
        self._data, self._terms, self._settings, self._n_threads = data, iter(terms), settings, n_threads
        self._constraints = Constraints.of(data.schema)

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        data, term, gradient = self._data, next(self._terms), statistics.gradient
        n_leaves = len(term.tree.leaves)
        leaves = term.tree.leaves_of(data.matrix, self._n_threads, data.rows).astype(np.uint16)
        if statistics.refit:
            values, sums = statistics.refit(leaves, n_leaves, None), None
        else:
            hessian = gradient if statistics.hessian is None else statistics.hessian
            sums = data.shards.sum(
                sums_by_leaf(gradient[None], hessian[None], leaves, None, n_leaves, self._n_threads)[0]
            )
            values = (
                self._settings.score_unit * sums[:, 0] / (sums[:, 1] + (self._settings.l2 * statistics.unit + 1e-300))
            )
        tree = term.tree._replace(values=values.reshape(n_leaves, -1))
        make_monotone(tree, tree.values[:, 0], self._constraints)
        return Hypothesis(tree, TreeOutput(leaves, tree.values.ravel(), sums), term.gains)


class RefitFactory(LearnerFactory):
    """A booster with this factory goes through the rounds of another again, on its own rows."""

    def __init__(self, data: Dataset, terms: Iterable[Term], n_threads: int) -> None:
        super().__init__(data, Sampler(), n_threads)
        self._terms = terms

    def _for_gradient(self, settings: LearnerSettings, n_threads: int) -> Learner:
        return RefitLearner(self._data, self._terms, settings, n_threads)
