"""The SVM-stump: each feature's threshold is that of a linear support vector machine on it alone."""

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._core.stumps.svm import SvmSearch, value_of_leaf
from fastboost.binning.sorted_columns import NEW_VALUE, Ranks, map_columns
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import is_sparse
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.learners.stumps import StumpLearner
from fastboost.model.ensemble import Tree
from fastboost.rows import Statistics, StumpOutput

#: The ways to place the missing values. Alone, they are parted from all the others, whatever the threshold.
_NAN_RIGHT, _NAN_LEFT, _NAN_ALONE = range(3)


class SvmStumpLearner(Learner):
    """Keeps the feature with the least weighted error. Categories have no distances, so `by_error` splits those."""

    def __init__(
        self,
        data: Dataset,
        ranks: Ranks,
        by_error: StumpLearner,
        settings: LearnerSettings,
        sampler: Sampler,
        n_threads: int,
    ) -> None:
        self._settings, self._sampler, self._by_error, self.is_random = settings, sampler, by_error, sampler.is_random
        self._data, self._order, self._categorical = data, ranks.order, np.flatnonzero(ranks.categorical).tolist()
        self._weights = np.ones(len(data.rows)) if data.weights is None else data.weights / data.weights.max()
        self._values = np.empty(ranks.order.shape)
        self._scales = np.concatenate(map_columns(self._standardise, data, n_threads))
        self._search = SvmSearch(ranks.order, self._values, n_threads)

    def _rows(self, feature: int) -> NDArray:
        """The rows in the order of a feature's values, without the flag that marks each new value."""
        return self._order[feature] & (NEW_VALUE - 1)

    def _standardise(self, first: int, columns: NDArray) -> list[tuple[float, float, float]]:
        """Store each column as (x / size - mean) / deviation. The size, a power of two, keeps its squares in range."""
        scales = []
        for j, column in enumerate(columns.astype(float), first):
            finite = np.isfinite(column)
            values, weights = column[finite], self._weights[finite] / (self._weights[finite].sum() or 1)
            size = np.ldexp(0.5, np.frexp(np.abs(values).max(initial=0))[1])
            mean = np.sum(weights * (values / size))
            deviation = np.sqrt(np.sum(weights * (values / size - mean) ** 2)) or 1.0
            self._values[j] = (column[self._rows(j)] / size - mean) / deviation
            scales.append((size, mean, deviation))
        return scales

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        seen = statistics.of_rows(self._sampler.rows(statistics.gradient, 1, stream))
        whole, total = seen.gradient.sum(), np.abs(seen.gradient).sum()
        thresholds, left, missing = self._search.solve(seen.gradient, self._settings.svm_c / (total or 1))
        thresholds[self._categorical] = np.nan
        # The edge of each way to place NaN, for each feature
        edges = np.abs(2 * np.stack([left, left + missing, missing]) - whole)
        edges[:_NAN_ALONE, np.isnan(thresholds)], edges[_NAN_ALONE, self._categorical] = 0, 0
        slack = 1e-12 * total  # Edges that differ by rounding alone are a tie, which the first feature wins.
        feature, way = np.argwhere(edges.max() - slack <= edges.T)[0]
        edge, best = edges[way, feature], None
        if self._categorical:
            for stump in self._by_error.fit_each_feature(seen, self._categorical):
                assert isinstance(stump.output, StumpOutput)
                if (found := abs(np.sum(np.where(stump.output.sides, -seen.gradient, seen.gradient)))) > edge + slack:
                    edge, best = found, stump._replace(output=stump.values())
        if edge <= abs(whole) + slack:  # A constant does as well.
            return self._stump(seen, np.zeros(len(self._weights), np.intp), [], ())
        return best or self._split(
            seen, feature, np.inf if way == _NAN_ALONE else thresholds[feature], way == _NAN_LEFT, edge - abs(whole)
        )

    def _split(self, seen: Statistics, feature: int, threshold: float, missing_left: bool, gain: float) -> Hypothesis:
        (size, mean, deviation), rows = self._scales[feature], self._rows(feature)
        with np.errstate(over="ignore"):
            threshold = (threshold * deviation + mean) * size
        column = self._column(feature)
        sides = (column > threshold if missing_left else ~(column <= threshold)).astype(np.intp)
        if not np.isnan(column[rows[-1]]):  # NaN sorts last, so training has none. It will go to the heavier side.
            missing_left = bool(np.average(sides, weights=self._weights) < 0.5 - 1e-9)
        return self._stump(seen, sides, [(threshold, feature, ~0, ~1, -1, missing_left)], (gain,))

    def _column(self, feature: int) -> NDArray:
        column = self._data.matrix[:, [feature]]
        return (column.toarray() if is_sparse(column) else column)[self._data.rows, 0].astype(float)

    def _stump(self, seen: Statistics, sides: NDArray, splits: list, gains: tuple) -> Hypothesis:
        """A stump with one split or none, given each row's leaf."""
        settings, gradient, n_leaves = self._settings, seen.gradient, len(splits) + 1
        hessian = np.abs(gradient) if seen.hessian is None else seen.hessian
        positives, negatives, hessians, weights = (
            np.bincount(sides, part, n_leaves)
            for part in (gradient.clip(min=0), (-gradient).clip(min=0), hessian, self._weights)
        )
        l2, smoothing = settings.l2 * seen.unit, settings.smoothing * seen.total
        values = np.array(
            [
                value_of_leaf(settings.leaf_rule, positives[leaf], negatives[leaf], hessians[leaf], l2, smoothing)
                for leaf in range(n_leaves)
            ]
        )
        leaves = np.array(list(zip(range(n_leaves), weights / weights.sum(), np.bincount(sides, None, n_leaves))), LEAF)
        return Hypothesis(Tree(np.array(splits, SPLIT), leaves, values[:, None]), values[sides], gains)
