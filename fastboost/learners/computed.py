"""Stumps and small trees on columns that are computed, which the tree grower cannot read."""

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._core.stumps.columns import ColumnSource
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner
from fastboost.model.ensemble import NO_SETS, Tree
from fastboost.rows import Statistics


class StumpTreeLearner(Learner):
    """A tree whose every split is the stump search, run on the statistics of that node's rows alone."""

    def __init__(
        self, columns: ColumnSource, goal: LearnerSettings, sampler: Sampler, max_depth: int, n_threads: int
    ) -> None:
        self._stumps = StumpLearner(columns, None, goal._replace(incremental=False), Sampler(), n_threads)
        self._sampler, self._max_depth = sampler, max_depth

    def _split(self, statistics: Statistics, seen: NDArray) -> Hypothesis:
        return self._stumps.fit(statistics.of_rows(seen))

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        n_rows, rows = len(statistics.gradient), self._sampler.rows(statistics.gradient, 1, stream)
        seen = np.ones(n_rows, bool) if rows is None else np.bincount(rows, minlength=n_rows) > 0
        splits: list[NDArray] = []
        leaves: list[tuple] = []
        sets, values, output = [NO_SETS], [], np.empty(n_rows)
        queue: list[tuple] = [(np.ones(n_rows, bool), 0, None, None, None)]  # rows, depth, value, parent, side
        for inside, depth, value, parent, side in queue:
            signs = statistics.gradient[inside & seen] > 0
            stump = None
            if depth == 0 or (depth < self._max_depth and signs.any() and not signs.all()):
                stump, fitted, _ = self._split(statistics, inside & seen)
                value = fitted[1] if value is None else value
            if stump is None or not len(stump.splits):
                child, output[inside] = ~len(leaves), value
                leaves.append((len(leaves), inside.mean(), inside.sum()))
                values.append([value])
            else:
                child, split = len(splits), stump.splits.copy()
                split["category_set"] = sum(map(len, sets)) if len(stump.sets) else -1
                splits.append(split)
                sets.append(stump.sets)
                queue.append((inside & (fitted[0] == 0), depth + 1, fitted[1], split, "left"))
                queue.append((inside & (fitted[0] != 0), depth + 1, fitted[2], split, "right"))
            if parent is not None:
                parent[side] = child
        tree = Tree(
            np.concatenate([np.empty(0, SPLIT), *splits]),
            np.array(leaves, LEAF),
            np.array(values),
            np.concatenate(sets),
        )
        return Hypothesis(tree, output)


class ComputedFactory:
    def __init__(self, columns: ColumnSource, sampler: Sampler, max_depth: int, n_threads: int) -> None:
        self._columns, self._sampler, self._max_depth, self._n_threads = columns, sampler, max_depth, n_threads

    def for_gradient(self, goal: LearnerSettings) -> Learner:
        if self._max_depth == 1:
            return StumpLearner(self._columns, None, goal, self._sampler, self._n_threads)
        return StumpTreeLearner(self._columns, goal, self._sampler, self._max_depth, self._n_threads)
