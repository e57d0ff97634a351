"""Trees as weak learners."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.trees.grower import Grower
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings, Sampler
from fastboost.model.ensemble import Tree
from fastboost.rows import Statistics
from fastboost.trees.growing import BinnedData, Criterion, LeafRule


class TreeLearner(Learner):
    """A tree fitted to the gradient, or, by `fit_classes`, to weighted classes."""

    def __init__(self, binned: BinnedData, grower: Grower, goal: LearnerSettings, sampler: Sampler) -> None:
        self._binned, self._grower, self._goal, self._sampler = binned, grower, goal, sampler
        self._draws = binned.limits.n_drawn < binned.data.schema.n_features
        self.is_random = self._draws or sampler.is_random
        self._leaf_of_row = np.empty(len(binned.data.rows), np.int32)

    def fit(self, statistics: Statistics, turn: tuple[int, ...] = ()) -> Hypothesis:
        goal = self._goal
        self._grower.take_gradient(
            statistics.gradient, statistics.curvature, self._binned.data.weights, goal.l2 * statistics.unit
        )
        rows = self._sampler.rows(statistics.gradient, goal.n_outputs, turn)
        tree, gains, leaves = self._grow(rows, goal.smoothing * statistics.total / goal.n_outputs, turn)
        if goal.rule == LeafRule.MEAN and goal.criterion != Criterion.NEWTON and statistics.curvature is not None:
            # Only Newton's criterion tallies the curvature, but the leaves need it all the same.
            seen = slice(None) if rows is None else rows
            sums = [np.bincount(leaves[seen], part[seen], len(tree.leaves)) for part in statistics[:2]]  # type: ignore[index]
            edge, bend = self._binned.data.shards.sum(sums)
            tree.values[:, 0] = edge / np.where(bend > 0, bend + goal.l2 * statistics.unit, np.inf)
        return tree, self._grower.look_up(tree.values, leaves), gains

    def fit_classes(self, weights: NDArray, turn: tuple[int, ...], scores: Callable[[NDArray], NDArray]) -> Hypothesis:
        """`scores` maps rows of class weights to leaf values."""
        self._grower.take_classes(self._binned.data.labels, weights)
        tree, gains, leaves = self._grow(self._sampler.rows(weights, 1, turn), 0.0, turn)
        values = scores(tree.values)
        return tree._replace(values=values), self._grower.look_up(values, leaves).reshape(len(leaves), -1), gains

    def _grow(self, rows: NDArray | None, smoothing: float, turn: tuple[int, ...]) -> tuple[Tree, Any, NDArray]:
        """A tree, its gains, and each row's leaf."""
        data = self._binned.data
        seed = int(self._sampler.generator(turn).integers(1, 2**63)) if self._draws else 0
        grown = self._binned.grow(self._grower, seed, rows, data.weights, None, smoothing, self._leaf_of_row)
        leaves = (
            self._leaf_of_row if rows is None else grown.tree.leaves_of(data.matrix, self._grower.n_threads, data.rows)
        )
        return grown.tree, grown.gains, leaves
