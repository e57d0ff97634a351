"""Driving the compiled grower."""

import enum
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import to_frequencies
from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.trees.grower import Grower
from fastboost._core.trees.monotone import clip_leaves
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term, Tree
from fastboost.model.growth import NOT_KEPT, Growth, class_impurities
from fastboost.trees.constraints import Constraints
from fastboost.trees.limits import Limits
from fastboost.trees.splitters import Splitters

T = TypeVar("T")


@enum.unique
class Criterion(enum.IntEnum):
    """What a split maximises, summed over its sides. The kernels' `Kind`, in common/criteria.pxd, mirrors it.

    W+ and W- sum the gradient's magnitude over the rows where it is positive and negative. G = W+ - W- is the summed
    gradient, and H is the summed hessian.
    """

    GINI = 0  # G^2 / (W+ + W-)
    ERROR = 1  # |G|
    REAL = 2  # -sqrt(W+ W-)
    NEWTON = 3  # G^2 / (H + l2)
    ENTROPY = 4  # W+ log W+ + W- log W- - (W+ + W-) log(W+ + W-)
    POISSON = 5  # G ln(G / H), where G sums weighted counts and H their weights
    ABSOLUTE = 6  # minus the targets' weighted distance from their median
    SVM = 7  # for stumps alone: |G|, at the threshold of each feature's support vector machine
    LEAST_SQUARES = 8  # for a booster's trees alone: G^2 / the summed sample weight


REGRESSION_CRITERIA = {
    "squared_error": Criterion.NEWTON,
    "poisson": Criterion.POISSON,
    "absolute_error": Criterion.ABSOLUTE,
}


class LeafRule(enum.IntEnum):
    SIGN = 0  # +1 if G > 0, else -1
    LOG_RATIO = 1  # ln((W+ + d) / (W- + d)) / 2, with d = smoothing * the whole tree's weight
    MEAN = 2  # G / (H + l2)
    CLASS_WEIGHTS = 3


class Reusable(Generic[T]):
    """Objects that are costly to make, each lent to one thread at a time."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._idle: list[T] = []

    def take(self) -> T:
        try:
            return self._idle.pop()
        except IndexError:
            return self._make()

    def give_back(self, item: T) -> None:
        self._idle.append(item)


class BinnedData:
    """The data, prepared once for all the trees of a fit."""

    def __init__(self, data: Dataset, limits: Limits, n_threads: int, features_vary: bool = False) -> None:
        self.data, self.limits, self.cancellation = data, limits, Cancellation()
        self.all_features = np.arange(data.schema.n_features, dtype=np.int32)
        share = 0 if features_vary else limits.n_drawn / len(self.all_features)
        self._splitters = Splitters(data, limits, share, n_threads)

    def grower(
        self,
        criterion: Criterion,
        rule: LeafRule,
        hessian_floor: float,
        n_outputs: int,
        n_threads: int,
        by_counts: bool = False,
        gain_unit: float = 1.0,
    ) -> Grower:
        """`gain_unit` is the impurity that a gain of 1 stands for, if the statistics will be scaled."""
        by_class = rule == LeafRule.CLASS_WEIGHTS
        splitter, fallback = self._splitters.make(by_class, by_counts, parts_all_rows=criterion != Criterion.NEWTON)
        settings = criterion, rule, hessian_floor, n_outputs, by_class
        least, price = self.limits.min_impurity_decrease / gain_unit, self.limits.ccp_alpha / gain_unit
        limits = self.limits._replace(min_impurity_decrease=least, ccp_alpha=price)
        return Grower(
            splitter,
            fallback,
            limits,
            *settings,
            has_hessians=False,
            cancellation=self.cancellation,
            n_threads=n_threads,
        )

    def class_grower(self, n_threads: int, by_counts: bool = False) -> Grower:
        """`by_counts` promises that each row's weight will be the number of times that it was drawn."""
        criterion = Criterion[self.limits.criterion.replace("auto", "gini").upper()]
        return self.grower(criterion, LeafRule.CLASS_WEIGHTS, 1.0, len(self.data.classes), n_threads, by_counts)

    def regression_grower(self, n_threads: int) -> Grower:
        criterion = REGRESSION_CRITERIA[self.limits.criterion]
        settings = criterion, LeafRule.MEAN, 0.0, self.data.targets[0].size
        splitter, fallback = self._splitters.make(needs_precision=True, by_counts=False, parts_all_rows=True)
        return Grower(
            splitter,
            fallback,
            self.limits,
            *settings,
            by_class=False,
            has_hessians=True,
            cancellation=self.cancellation,
            n_threads=n_threads,
        )

    def grow_on_targets(
        self,
        grower: Grower,
        seed: int,
        weights: NDArray,
        rows: NDArray | None = None,
        features: NDArray | None = None,
        labels_rows: bool = False,
    ) -> Term:
        """A regression tree, from a `regression_grower`."""
        grower.take_targets(self.data.targets.reshape(len(weights), -1), weights)
        grown = self.grow(grower, seed, rows, weights, features, labels_rows=labels_rows)
        make_monotone(grown.tree, grown.tree.values[:, 0], self.limits.constraints)
        growth = grown.tree.growth._replace(impurities=grower.targets.impurities)
        return grown._replace(tree=grown.tree._replace(growth=growth))

    def grow(
        self,
        grower: Grower,
        seed: int,
        rows: NDArray | None = None,
        weights: NDArray | None = None,
        features: NDArray | None = None,
        smoothing: float = 0.0,
        labels_rows: bool = False,
    ) -> Term:
        """Grow a tree on the statistics that `grower` has taken. `weights` are the rows' sample weights.

        `rows` ascend, and None stands for all. With `labels_rows`, the grower sets its `leaf_of_row`.
        """
        features = self.all_features if features is None else features
        rows = None if rows is None else rows.astype(np.int32, copy=False)
        n_drawn = min(self.limits.n_drawn, len(features))
        *arrays, gains = grower.grow(rows, weights, features, n_drawn, seed, smoothing, labels_rows)
        # scikit-learn numbers the nodes of a pruned tree afresh, depth first.
        growth = Growth(self.limits.max_leaf_nodes > 0 and not self.limits.ccp_alpha, gains=gains)
        tree = Tree._make((*arrays, growth))
        if self.limits.constraints.directions is not None and tree.values.shape[1] == 2:  # two classes' weights
            tree = tree._replace(
                growth=growth._replace(impurities=class_impurities(tree.values, self.limits.criterion))
            )
            shares = tree.values[:, 1] / tree.values.sum(axis=1)
            make_monotone(tree, shares, self.limits.constraints)
            tree.values[:, 0], tree.values[:, 1] = 1 - shares, shares
        return Term(tree, gains=gains)

    def described(self, grown: Term, weight: float, votes: bool = False) -> Term:
        """Note the criterion of a tree that was fitted to the targets themselves, and the `weight` of its rows.

        Its leaves are as the grower gave them. Its gains follow from them, and are dropped, unless they were clipped,
        are medians, or will become `votes`.
        """
        tree, criterion = grown.tree, self.limits.criterion
        growth = tree.growth._replace(criterion=criterion, weight=float(weight))
        if votes and not len(growth.impurities):
            growth = growth._replace(impurities=class_impurities(tree.values, criterion))
        elif self.limits.constraints.directions is None and criterion != "absolute_error":
            growth = growth._replace(gains=NOT_KEPT)
        return grown._replace(tree=tree._replace(growth=growth))


def make_monotone(tree: Tree, values: NDArray, constraints: Constraints, weights: NDArray | None = None) -> None:
    """Clip a value of each leaf in place. Every tree under monotone constraints needs this, once its values are final.

    It clips least if `weights` are those of the search's own means: for a Newton tree, the leaves' hessians.
    """
    if constraints.directions is not None:
        weights = tree.leaves["weight"] if weights is None else weights
        clip_leaves(tree.splits, np.array(weights, float), constraints.directions, values)


def with_frequencies(tree: Tree, vote: bool = False) -> Tree:
    """Turn leaves of class weights into class frequencies, or into a vote. A leaf of one class needs no values."""
    return tree._replace(values=tree.values[: to_frequencies(tree.values, tree.leaves, vote)].copy())


def among_all_classes(tree: Tree, present: NDArray, n_classes: int) -> Tree:
    """A tree of frequencies that was grown as if only the `present` classes existed."""
    if len(present) == n_classes:
        return tree
    values, rows = np.zeros((len(tree.values), n_classes)), tree.leaves["value"]
    values[:, present], rows[rows < 0] = tree.values, ~present[~rows[rows < 0]]
    return tree._replace(values=values)


def scaled(weights: NDArray | None) -> NDArray | None:
    """Sample weights on a scale where squares neither overflow nor vanish. Equal weights are no weights."""
    if weights is None or weights.min() == weights.max():
        return None
    return np.maximum(np.ldexp(weights, -np.frexp(weights.max())[1]), 1e-300)
