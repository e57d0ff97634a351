"""Stumps and small trees on columns that are computed, as cascade training's are.

The tree grower's splitters need every column stored, and a pool of HAAR features is far too large for that. The stump
search can read computed columns, so these trees are built from it.
"""

from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._core.stumps.columns import ColumnSource
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner
from fastboost.model.ensemble import NO_SETS, Tree
from fastboost.rows import Statistics, StumpOutput


class _PendingNode(NamedTuple):
    inside: NDArray  # a mask of its rows
    depth: int = 0
    value: float | None = None  # what its parent's stump gave to this side
    parent: NDArray | None = None  # the split that is to point at it
    side: str = ""


class StumpTreeLearner(Learner):
    """Grows a tree level by level. Each split is a stump search, with 0 for the gradients outside its node."""

    def __init__(
        self, columns: ColumnSource, settings: LearnerSettings, sampler: Sampler, max_depth: int, n_threads: int
    ) -> None:
        self._stumps = StumpLearner(columns, None, settings._replace(incremental=False), Sampler(), n_threads)
        self._sampler, self._max_depth = sampler, max_depth

    def _may_split(self, depth: int, gradient: NDArray) -> bool:
        # The root is always searched, since it has no parent to give it a value.
        return depth == 0 or (depth < self._max_depth and 0 < int(np.sum(gradient > 0)) < len(gradient))

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        n_rows, rows = len(statistics.gradient), self._sampler.rows(statistics.gradient, 1, stream)
        sampled = np.ones(n_rows, bool) if rows is None else np.bincount(rows, minlength=n_rows) > 0
        splits: list[NDArray] = []
        leaves: list[tuple] = []
        sets, values, output = [NO_SETS], [], np.empty(n_rows)
        queue = [_PendingNode(np.ones(n_rows, bool))]
        for inside, depth, value, parent, side in queue:
            stump, seen = None, inside & sampled
            if self._may_split(depth, statistics.gradient[seen]):
                hypothesis = self._stumps.fit(statistics.of_rows(seen))
                stump, fitted = hypothesis.tree, cast(StumpOutput, hypothesis.output)
                value = fitted.left if value is None else value
            if stump is None or not len(stump.splits):
                child, output[inside] = ~len(leaves), value
                leaves.append((len(leaves), inside.mean(), inside.sum()))
                values.append([value])
            else:
                child, split = len(splits), stump.splits.copy()
                split["category_set"] = sum(map(len, sets)) if len(stump.sets) else -1
                splits.append(split)
                sets.append(stump.sets)
                queue.append(_PendingNode(inside & (fitted.sides == 0), depth + 1, fitted.left, split, "left"))
                queue.append(_PendingNode(inside & (fitted.sides != 0), depth + 1, fitted.right, split, "right"))
            if parent is not None:
                parent[side] = child
        all_splits = np.concatenate([np.empty(0, SPLIT), *splits])
        return Hypothesis(Tree(all_splits, np.array(leaves, LEAF), np.array(values), np.concatenate(sets)), output)


class ComputedFactory:
    """Stands in for a `LearnerFactory` when the columns are computed."""

    def __init__(self, columns: ColumnSource, sampler: Sampler, max_depth: int, n_threads: int) -> None:
        self._columns, self._sampler, self._max_depth, self._n_threads = columns, sampler, max_depth, n_threads

    def for_gradient(self, settings: LearnerSettings) -> Learner:
        if self._max_depth == 1:
            return StumpLearner(self._columns, None, settings, self._sampler, self._n_threads)
        return StumpTreeLearner(self._columns, settings, self._sampler, self._max_depth, self._n_threads)
