"""Choosing the learner that a booster's parameters describe."""

from typing import Any

import numpy as np

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.stumps.columns import ColumnSource, StoredColumns
from fastboost._support import cached
from fastboost.binning.sorted_columns import Ranks
from fastboost.binning.tree_table import is_mostly_empty
from fastboost.data.dataset import Dataset
from fastboost.learners.base import LearnerSettings, Sampler, Undersampled
from fastboost.learners.external import ExternalLearner
from fastboost.learners.stumps import StumpLearner, stump_ranks
from fastboost.learners.svm import SvmStumpLearner
from fastboost.learners.trees import TreeLearner
from fastboost.trees.growing import BinnedData, Criterion, LeafRule
from fastboost.trees.limits import Limits


class LearnerFactory:
    """Makes learners that share one preparation of the data. `kind` is a tree's limits, or a foreign classifier."""

    def __init__(self, data: Dataset, kind: Any, sampler: Sampler, n_rounds: int, n_threads: int) -> None:
        self._data, self._kind, self._sampler, self._n_rounds, self.n_threads = data, kind, sampler, n_rounds, n_threads
        self.is_external = not isinstance(kind, Limits)
        if sampler.balanced:
            self._sampler = sampler._replace(class_sizes=tuple(np.bincount(data.labels).tolist()))

    @cached
    def _ranks(self) -> Ranks:
        return stump_ranks(self._data, self._n_rounds, self.n_threads)

    @cached
    def _columns(self) -> ColumnSource:
        return StoredColumns(self._ranks)

    @cached
    def _binned(self) -> BinnedData:
        return BinnedData(self._data, self._kind, self.n_threads)

    @property
    def suits_threads(self) -> bool:
        """Whether learners may work side by side, each for longer than it takes to hand the interpreter over."""
        if self.is_external or not self._data.shards.is_alone:
            return False
        return self._kind.is_worth_a_thread(len(self._data.rows))

    @property
    def cancellation(self) -> Cancellation | None:
        return self._binned.cancellation if "_binned" in vars(self) else None

    @property
    def gives_plain_stumps(self) -> bool:
        """Whether the learner is a stump with no limits, free to take any threshold of any feature."""
        limits = self._kind
        return (
            not self.is_external
            and self._data.shards.is_alone
            and limits.is_stump
            and (limits.min_samples_split, limits.min_samples_leaf) == (2, 1)
            and not (limits.min_weight_fraction_leaf or limits.min_impurity_decrease or limits.ccp_alpha)
            and limits.n_drawn == self._data.schema.n_features
        )

    def plain_stumps(self, goal: LearnerSettings) -> StumpLearner:
        return StumpLearner(self._columns, self._data.weights, goal, Sampler(), self.n_threads)

    def for_gradient(self, goal: LearnerSettings, n_threads: int | None = None) -> Any:
        return self._weighted(self._for_gradient(goal, n_threads or self.n_threads))

    def _for_gradient(self, goal: LearnerSettings, n_threads: int) -> Any:
        if self.is_external:
            return ExternalLearner(self._kind, self._data, goal, self._sampler)
        plain = self.gives_plain_stumps and goal.n_outputs == 1
        if goal.criterion == Criterion.SVM:
            if not plain:
                raise ValueError("criterion='svm' makes stumps, so the other tree parameters must keep their defaults")
            by_error = self.plain_stumps(goal._replace(criterion=Criterion.ERROR, incremental=False))
            return SvmStumpLearner(self._data, self._ranks, by_error, goal, self._sampler, n_threads)
        if plain and goal.criterion != Criterion.ENTROPY and not is_mostly_empty(self._data.matrix):
            return StumpLearner(self._columns, self._data.weights, goal, self._sampler, n_threads)
        grower = self._binned.grower(goal.criterion, goal.rule, goal.kappa, goal.n_outputs, n_threads)
        return TreeLearner(self._binned, grower, goal, self._sampler)

    def for_classes(self, discrete: bool) -> Any:
        goal = LearnerSettings(Criterion.GINI, LeafRule.SIGN if discrete else LeafRule.LOG_RATIO)
        if self.is_external:
            return self._weighted(ExternalLearner(self._kind, self._data, goal, self._sampler))
        return self._weighted(TreeLearner(self._binned, self._binned.class_grower(self.n_threads), goal, self._sampler))

    def _weighted(self, learner: Any) -> Any:
        return Undersampled(learner, self._sampler.class_sizes) if self._sampler.balanced else learner
