"""Trees as weak learners."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.leaf_sums import sums_by_leaf
from fastboost._core.trees.grower import Grower
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Term, Tree
from fastboost.rows import Statistics, TreeOutput
from fastboost.trees.growing import BinnedData, Criterion, LeafRule, make_monotone

#: The largest leaf of a least-squares tree. A rare class has next to no hessian, so its Newton step can wreck a model.
MAX_LEAF = 30.0


class _Growing(Learner):
    def __init__(self, binned: BinnedData, grower: Grower, sampler: Sampler, draws_features: bool) -> None:
        self._binned, self._grower, self._sampler, self._draws_features = binned, grower, sampler, draws_features
        self.is_random = draws_features or sampler.is_random

    def _grow(self, rows: NDArray | None, smoothing: float, stream: tuple[int, ...]) -> tuple[Term, NDArray]:
        """A tree on what the grower has taken, and each row's leaf."""
        data = self._binned.data
        # A seed of 0 tells the grower to make no random choice.
        seed = self._sampler.grower_seed(stream) if self._draws_features else 0
        grown = self._binned.grow(self._grower, seed, rows, data.weights, None, smoothing, labels_rows=True)
        if self._grower.leaf_of_row is not None:
            return grown, self._grower.leaf_of_row
        return grown, grown.tree.leaves_of(data.matrix, self._grower.n_threads, data.rows)


class TreeLearner(_Growing):
    """A tree fitted to the gradient."""

    def __init__(
        self, binned: BinnedData, settings: LearnerSettings, sampler: Sampler, draws_features: bool, n_threads: int
    ) -> None:
        grower = binned.grower(
            settings.criterion,
            settings.leaf_rule,
            settings.hessian_floor,
            settings.n_outputs,
            n_threads,
            gain_unit=settings.gain_unit,
        )
        super().__init__(binned, grower, sampler, draws_features)
        self._settings = settings

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        settings, data = self._settings, self._binned.data
        gradient, hessian, l2 = statistics.gradient, statistics.hessian, settings.l2 * statistics.unit
        self._grower.take_gradient(gradient, hessian, l2)
        rows = self._sampler.rows(gradient, settings.n_outputs, stream)
        grown, leaves = self._grow(rows, settings.smoothing * statistics.total / settings.n_outputs, stream)
        tree = grown.tree
        if statistics.refit:
            tree = tree._replace(values=statistics.refit(leaves, len(tree.leaves), rows).reshape(len(tree.leaves), -1))
        elif settings.score_unit != 1:
            tree.values[:] *= settings.score_unit
        elif settings.leaf_rule == LeafRule.MEAN and settings.criterion != Criterion.NEWTON and hessian is not None:
            # The grower sums the hessian only under Newton's criterion, but Newton leaves need it under any.
            seen = slice(None) if rows is None else rows
            sums = [np.bincount(leaves[seen], part[seen], len(tree.leaves)) for part in (gradient, hessian)]
            gradients, hessians = data.shards.sum(sums)
            tree.values[:, 0] = gradients / np.where(hessians > 0, hessians + l2, np.inf)
        if data.schema.directions:
            self._make_monotone(tree)
        if settings.n_outputs > 1 or len(tree.leaves) >= 2**16:
            return Hypothesis(tree, tree.values.take(leaves, axis=0).ravel(), grown.gains)
        has_sums = rows is None and settings.criterion == Criterion.NEWTON
        leaves = leaves.astype(np.uint16, copy=False)
        output = TreeOutput(leaves, tree.values.ravel(), self._grower.leaf_sums() if has_sums else None)
        return Hypothesis(tree, output, grown.gains)

    def _make_monotone(self, tree: Tree) -> None:
        """Leaves of ±1 are clipped as means, and then take their sign, since a clipped sign would not be ±1."""
        first, second = self._grower.leaf_sums().T
        is_newton, votes = self._settings.criterion == Criterion.NEWTON, self._settings.leaf_rule == LeafRule.SIGN
        gradients, hessians = (first, second) if is_newton else (first - second, first + second)
        values = gradients / np.maximum(hessians, 1e-300) if votes else tree.values[:, 0]
        make_monotone(tree, values, self._binned.limits.constraints, hessians)
        if votes:
            tree.values[:, 0] = np.where(values > 0, 1.0, -1.0)


class LeastSquaresLearner(_Growing):
    """Friedman's tree: its splits fit the gradient by least squares, and then each leaf takes a Newton step."""

    def __init__(self, binned: BinnedData, sampler: Sampler, draws_features: bool, n_threads: int) -> None:
        grower = binned.grower(Criterion.NEWTON, LeafRule.MEAN, 0.0, 1, n_threads)
        super().__init__(binned, grower, sampler, draws_features)
        self._weights, self._unit = np.empty(0), 0.0  # the sample weights, on the scale of the gradient

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        data, gradient = self._binned.data, statistics.gradient
        if statistics.unit != self._unit:
            self._unit = statistics.unit
            self._weights = self._unit * (np.ones(len(gradient)) if data.weights is None else data.weights)
        self._grower.take_gradient(gradient, self._weights, 0.0)
        rows = self._sampler.rows(gradient, 1, stream)
        grown, leaves = self._grow(rows, 0.0, stream)
        tree, sums = grown.tree, self._grower.leaf_sums()
        hessian = gradient if statistics.hessian is None else statistics.hessian
        leaves_fit = leaves.dtype == np.uint16
        if leaves_fit:
            by_leaf = sums_by_leaf(gradient[None], hessian[None], leaves, rows, len(sums), self._grower.n_threads)
            hessians = by_leaf[0, :, 1]
        else:
            seen = slice(None) if rows is None else rows
            hessians = np.bincount(leaves[seen], np.abs(hessian[seen]), len(sums))
        sums[:, 1] = np.maximum(data.shards.sum(hessians), np.abs(sums[:, 0]) / MAX_LEAF + 1e-300)
        tree.values[:, 0] = sums[:, 0] / sums[:, 1]
        make_monotone(tree, tree.values[:, 0], self._binned.limits.constraints, sums[:, 1])
        values = tree.values.ravel()
        output = TreeOutput(leaves, values, sums if rows is None else None) if leaves_fit else values[leaves]
        return Hypothesis(tree, output, grown.gains)


class ClassTreeLearner(_Growing):
    """A tree fitted to the classes, with the gradient as the rows' weights."""

    def __init__(
        self,
        binned: BinnedData,
        to_scores: Callable[[NDArray], NDArray],
        sampler: Sampler,
        draws_features: bool,
        n_threads: int,
    ) -> None:
        super().__init__(binned, binned.class_grower(n_threads), sampler, draws_features)
        self._to_scores = to_scores

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        self._grower.take_classes(self._binned.data.labels, statistics.gradient)
        grown, leaves = self._grow(self._sampler.rows(statistics.gradient, 1, stream), 0.0, stream)
        values = self._to_scores(grown.tree.values)
        output = values.take(leaves, axis=0)
        return Hypothesis(grown.tree._replace(values=values), output, grown.gains)


class TargetTreeLearner(Learner):
    """A regression tree fitted to the targets, with the gradient as the rows' weights."""

    def __init__(self, binned: BinnedData, sampler: Sampler, n_threads: int) -> None:
        self._binned, self._grower, self._sampler = binned, binned.regression_grower(n_threads), sampler

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        data, grower, weights = self._binned.data, self._grower, statistics.gradient
        seed = int(self._sampler.generator(stream).integers(1, 2**63))
        grown = self._binned.grow_on_targets(grower, seed, weights, np.flatnonzero(weights > 0), labels_rows=True)
        tree = self._binned.described(grown, statistics.total).tree
        if grower.leaf_of_row is None:
            return Hypothesis(tree, tree.evaluate(data.matrix, grower.n_threads, data.rows).ravel(), grown.gains)
        return Hypothesis(tree, TreeOutput(grower.leaf_of_row, tree.values.ravel(), None), grown.gains)
