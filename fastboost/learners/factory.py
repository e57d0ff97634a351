"""Making the learners of one fit, which share one preparation of the data."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.stumps.columns import ColumnSource, StoredColumns
from fastboost._support import cached
from fastboost.binning.sorted_columns import Ranks
from fastboost.binning.sorted_table import is_mostly_empty
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Learner, LearnerSettings
from fastboost.learners.external import (
    ExternalClassLearner,
    ExternalLearner,
    ExternalRegressionLearner,
    ExternalTargetLearner,
)
from fastboost.learners.sampling import Sampler, Undersampled
from fastboost.learners.stumps import StumpLearner, stump_ranks
from fastboost.learners.svm import SvmStumpLearner
from fastboost.learners.trees import ClassTreeLearner, LeastSquaresLearner, TargetTreeLearner, TreeLearner
from fastboost.trees.growing import BinnedData, Criterion
from fastboost.trees.limits import Limits


class LearnerFactory:
    """What a booster knows of its learners. It says what to fit, and the factory chooses how."""

    def __init__(self, data: Dataset, sampler: Sampler, n_threads: int) -> None:
        if sampler.balanced:
            sampler = sampler._replace(class_sizes=tuple(np.bincount(data.labels).tolist()))
        self._data, self.sampler, self.n_threads = data, sampler, n_threads

    def for_gradient(self, settings: LearnerSettings, n_threads: int | None = None) -> Learner:
        """A learner that is fitted to the gradient, and gives a value for each of its entries."""
        return self._sampled(self._for_gradient(settings, n_threads or self.n_threads))

    def for_classes(self, discrete: bool, to_scores: Callable[[NDArray], NDArray]) -> Learner:
        """A learner that is fitted to weighted classes. `to_scores` maps rows of class weights to its output."""
        return self._sampled(self._for_classes(discrete, to_scores))

    def for_targets(self) -> Learner:
        """A learner that is fitted to the targets themselves. Its gradient says how often each row was drawn."""
        raise NotImplementedError

    def plain_stumps(self, settings: LearnerSettings) -> StumpLearner:
        """The exact stump on all the rows, whatever the other learners are."""
        raise NotImplementedError

    @property
    def gives_plain_stumps(self) -> bool:
        """Whether the learner is a stump with no limits, free to take any threshold of any feature."""
        return False

    @property
    def suits_threads(self) -> bool:
        """Whether learners may work side by side, each for longer than it takes to hand the interpreter over."""
        return False

    @property
    def cancellation(self) -> Cancellation | None:
        """What stops the learners that have been made, while they work on other threads."""
        return None

    def _for_gradient(self, settings: LearnerSettings, n_threads: int) -> Learner:
        raise NotImplementedError

    def _for_classes(self, discrete: bool, to_scores: Callable[[NDArray], NDArray]) -> Learner:
        raise NotImplementedError

    def _sampled(self, learner: Learner) -> Learner:
        return Undersampled(learner, self.sampler.class_sizes) if self.sampler.balanced else learner


class ExternalFactory(LearnerFactory):
    """Copies of another library's estimator."""

    def __init__(self, data: Dataset, estimator: Any, sampler: Sampler, n_threads: int) -> None:
        super().__init__(data, sampler, n_threads)
        self._estimator = estimator

    def for_targets(self) -> Learner:
        return ExternalTargetLearner(self._estimator, self._data, self.sampler)

    def _for_gradient(self, settings: LearnerSettings, n_threads: int) -> Learner:
        kind = ExternalLearner if self._data.has_classes else ExternalRegressionLearner
        return kind(self._estimator, self._data, settings, self.sampler)

    def _for_classes(self, discrete: bool, to_scores: Callable[[NDArray], NDArray]) -> Learner:
        return ExternalClassLearner(self._estimator, self._data, discrete, to_scores, self.sampler)


class TreeFactory(LearnerFactory):
    """Our own stumps and trees. The data is sorted or binned when the first learner needs it so."""

    def __init__(self, data: Dataset, limits: Limits, sampler: Sampler, n_rounds: int, n_threads: int) -> None:
        super().__init__(data, sampler, n_threads)
        self._limits, self._n_rounds = limits, n_rounds
        # The grower draws a node's features and thresholds itself. All that a learner does for it is to pass a seed.
        self._draws_features = limits.n_drawn < data.schema.n_features or limits.splitter == "random"

    @cached
    def _ranks(self) -> Ranks:
        return stump_ranks(self._data, self._n_rounds, self.n_threads)

    @cached
    def _columns(self) -> ColumnSource:
        return StoredColumns(self._ranks)

    @cached
    def _binned(self) -> BinnedData:
        return BinnedData(self._data, self._limits, self.n_threads)

    def plain_stumps(self, settings: LearnerSettings) -> StumpLearner:
        if self._data.schema.directions:
            raise ValueError("monotonic_cst does not work with equal_weight_start, whose stumps may point either way")
        return StumpLearner(self._columns, self._data.weights, settings, Sampler(), self.n_threads)

    def for_targets(self) -> Learner:
        return TargetTreeLearner(self._binned, self.sampler, self.n_threads)

    @property
    def gives_plain_stumps(self) -> bool:
        limits = self._limits
        return (
            self._data.shards.is_alone
            and limits.is_stump
            and (limits.min_samples_split, limits.min_samples_leaf) == (2, 1)
            and not (limits.min_weight_fraction_leaf or limits.min_impurity_decrease or limits.ccp_alpha)
            and not self._draws_features
            and limits.constraints.directions is None
        )

    @property
    def suits_threads(self) -> bool:
        # Shards must make their all-reduce calls in one order, which threads would not keep.
        return self._data.shards.is_alone and self._limits.is_worth_a_thread(len(self._data.rows))

    @property
    def cancellation(self) -> Cancellation | None:
        return self._binned.cancellation if "_binned" in vars(self) else None

    def _for_gradient(self, settings: LearnerSettings, n_threads: int) -> Learner:
        if settings.criterion == Criterion.LEAST_SQUARES:
            return LeastSquaresLearner(self._binned, self.sampler, self._draws_features, n_threads)
        is_plain = self.gives_plain_stumps and settings.n_outputs == 1 and not settings.refits
        if settings.criterion == Criterion.SVM:
            if self._data.schema.directions:
                raise ValueError("monotonic_cst does not work with criterion='svm', whose stumps may point either way")
            if not is_plain:
                raise ValueError("criterion='svm' makes stumps, so the other tree parameters must keep their defaults")
            by_error = self.plain_stumps(settings._replace(criterion=Criterion.ERROR, incremental=False))
            return SvmStumpLearner(self._data, self._ranks, by_error, settings, self.sampler, n_threads)
        # The stump search has no entropy criterion, and it would store every zero of a sparse matrix.
        if is_plain and settings.criterion != Criterion.ENTROPY and not is_mostly_empty(self._data.matrix):
            return StumpLearner(self._columns, self._data.weights, settings, self.sampler, n_threads)
        return TreeLearner(self._binned, settings, self.sampler, self._draws_features, n_threads)

    def _for_classes(self, discrete: bool, to_scores: Callable[[NDArray], NDArray]) -> Learner:
        return ClassTreeLearner(self._binned, to_scores, self.sampler, self._draws_features, self.n_threads)
