"""A figure for every node of a tree, and scikit-learn's number for it, worked out from what the leaves keep."""

import heapq
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.predict.tree_sums import add_downwards, add_upwards
from fastboost._optional import require
from fastboost._support import cached, starts_of
from fastboost.data.matrices import is_sparse
from fastboost.model.ensemble import Model, Tree
from fastboost.model.growth import class_impurities


class Nodes:
    """Each array has the splits first, in the tree's own order, and then the leaves. NaN means that it is not known."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.n_splits, self.n_nodes = tree, len(tree.splits), 2 * len(tree.splits) + 1
        children = np.stack([tree.splits["left"], tree.splits["right"]], axis=1).astype(np.intp)
        self.children = np.where(children < 0, self.n_splits + ~children, children)

    def sums(self, of_leaves: Any, of_splits: Any = 0) -> NDArray:
        """For each node, the sum of a number or a row over all the nodes from it down."""
        sums = np.empty((self.n_nodes, *np.shape(of_leaves)[1:]))
        sums[: self.n_splits], sums[self.n_splits :] = of_splits, of_leaves
        add_upwards(self.children, sums.reshape(self.n_nodes, -1))
        return sums

    def _along_paths(self, left: Any, right: Any) -> NDArray:
        """For each node, the sum over the splits above it of a number for the side that was taken."""
        sums = np.zeros(self.n_nodes, np.intp)
        sums[self.children[:, 0]], sums[self.children[:, 1]] = left, right
        add_downwards(self.children, sums)
        return sums

    @property
    def depths(self) -> NDArray:
        return self._along_paths(1, 1)

    def height(self, node: int) -> int:
        """The most splits from a node down to a leaf."""
        level, height = np.array([node]), 0
        while len(level := self.children[level[level < self.n_splits]].ravel()):
            height += 1
        return height

    @cached
    def n_rows(self) -> NDArray:
        return self.sums(self.tree.leaves["n_rows"]).astype(np.intp)

    @cached
    def weights(self) -> NDArray:
        """Where the tree's total is not known, its number of rows stands for that, or else 1."""
        shares, total = self.tree.leaves["weight"], self.tree.growth.weight or max(self.n_rows[0], 1)
        weights = shares.astype(float) * total
        # Shares have seven digits, which is enough to tell whole weights, and to give those exactly.
        are_whole = np.array_equal((np.rint(weights) / total).astype(np.float32), shares)
        return self.sums(np.rint(weights) if are_whole else weights)

    @cached
    def shares(self) -> NDArray:
        """Of the tree's weight. None is 0, so that every node has a mean."""
        return np.maximum(self.weights / (self.weights[0] or 1), 1e-100)

    @cached
    def values(self) -> NDArray:
        """A split's value is the mean of its leaves' values. That does not hold for medians."""
        leaves = self.tree.leaf_values()
        values = self.sums(leaves * self.shares[self.n_splits :, None]) / self.shares[:, None]
        values[self.n_splits :] = leaves
        if self.tree.growth.criterion == "absolute_error":
            values[: self.n_splits] = np.nan
        return values

    @cached
    def class_weights(self) -> NDArray | None:
        """None unless a classifier's leaves still hold their rows' frequencies, which votes and clipping replace."""
        growth = self.tree.growth
        return self.values * self.weights[:, None] if growth.criterion and _are_missing(growth.impurities) else None

    @cached
    def gains(self) -> NDArray:
        """Each split's fall in impurity, times its share of the weight."""
        growth = self.tree.growth
        if not _are_missing(growth.gains):
            return growth.gains
        if not growth.criterion:
            return np.full(self.n_splits, np.nan)
        # Comparing the sides with their parent keeps more digits than subtracting impurities would.
        sides, parents = self.values[self.children], self.values[: self.n_splits, None]
        if growth.criterion in ("gini", "squared_error"):
            distances = (sides - parents) ** 2
        else:
            ratios = np.divide(sides, parents, out=np.ones_like(sides), where=(sides > 0) & (parents > 0))
            distances = sides * (np.log2(ratios) if growth.criterion == "entropy" else np.log(ratios))
        distances = distances.sum(axis=2) if growth.criterion in ("gini", "entropy") else distances.mean(axis=2)
        return np.maximum((self.shares[self.children] * distances).sum(axis=1), 0)

    @cached
    def impurities(self) -> NDArray:
        growth = self.tree.growth
        if not growth.criterion:
            return np.full(self.n_nodes, np.nan)
        if _are_missing(growth.impurities):
            return class_impurities(self.values, growth.criterion)
        return self.sums(growth.impurities * self.shares[self.n_splits :], self.gains) / self.shares

    @cached
    def numbers(self) -> NDArray:
        """scikit-learn numbers the nodes as it makes them: depth first, or two at a time as the best leaf is split."""
        if not self.tree.growth.best_first:
            return self._along_paths(1, 1 + self.sums(1, 1)[self.children[:, 0]])
        # Rounding, as in the grower, lets equal gains go from left to right.
        fractions, exponents = np.frexp(self.gains)
        gains, children = np.ldexp(np.rint(fractions * 2**24), exponents - 24).tolist(), self.children.tolist()
        from_left = self._along_paths(0, self.sums(1)[self.children[:, 0]]).tolist()
        order, waiting = [0], [(0.0, 0, 0)] if self.n_splits else []
        while waiting:
            for child in children[heapq.heappop(waiting)[2]]:
                order.append(child)
                if child < self.n_splits:
                    heapq.heappush(waiting, (-gains[child], from_left[child], child))
        return np.argsort(order)

    def paths(self, leaves: NDArray) -> tuple[NDArray, NDArray]:
        """The numbers of the nodes from the root to each of some leaves, end to end, and each path's length."""
        parents = np.zeros(self.n_nodes, np.intp)
        parents[self.children] = np.arange(self.n_splits)[:, None]
        nodes = leaves + self.n_splits
        lengths = self.depths[nodes] + 1
        numbers, places = np.empty(lengths.sum(), np.intp), lengths.cumsum() - 1
        while len(nodes):
            numbers[places] = self.numbers[nodes]
            nodes, places = parents[nodes[nodes > 0]], places[nodes > 0] - 1
        return numbers, lengths


def _are_missing(numbers: NDArray) -> bool:
    return not len(numbers) or bool(np.isnan(numbers[0]))


_leaf_numbers: weakref.WeakKeyDictionary[Model, list[NDArray]] = weakref.WeakKeyDictionary()


def leaf_numbers(model: Model, matrix: Any, n_jobs: int | None) -> NDArray:
    """For `apply`: the number of the leaf that each row of a checked matrix reaches, with a column for each tree."""
    trees = [model.tree(index) for index in range(len(model.terms))]
    if model not in _leaf_numbers:
        _leaf_numbers[model] = [Nodes(tree).numbers[len(tree.splits) :].astype(np.int32) for tree in trees]
    matrix = matrix.tocsc() if is_sparse(matrix) else matrix
    found = np.empty((len(trees), matrix.shape[0]), np.intp)
    for row, tree, numbers in zip(found, trees, _leaf_numbers[model]):
        row[:] = numbers.take(tree.leaves_of(matrix, n_jobs))
    return found.T


def decision_paths(model: Model, matrix: Any, n_jobs: int | None) -> tuple[Any, NDArray]:
    """A sparse matrix with a 1 for each node that a row passes, and where each tree's columns start in it."""
    sparse, blocks = require("scipy.sparse", "decision_path"), []
    matrix = matrix.tocsc() if is_sparse(matrix) else matrix
    for index in range(len(model.terms)):
        nodes = Nodes(model.tree(index))
        numbers, lengths = nodes.paths(nodes.tree.leaves_of(matrix, n_jobs))
        entries = np.ones(len(numbers), np.intp), numbers, np.append(0, lengths.cumsum())
        blocks.append(sparse.csr_matrix(entries, (len(lengths), nodes.n_nodes)))
    return sparse.hstack(blocks, "csr"), starts_of([block.shape[1] for block in blocks]).astype(np.intp)
