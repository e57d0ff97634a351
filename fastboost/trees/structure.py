"""A fitted tree as scikit-learn's `tree_` shows it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.schema import Schema
from fastboost.trees.nodes import Nodes
from fastboost.trees.rules import categories_by_side

TREE_LEAF, TREE_UNDEFINED = -1, -2  # scikit-learn's marks for a leaf's children, and for its feature and threshold


class TreeStructure:
    """Read-only arrays with an entry for each node, in scikit-learn's order. docs/inspection.md has the details.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        Each node's children, or -1 for a leaf.
    feature : ndarray of shape (node_count,)
        The column of X that a node tests, or -2 for a leaf.
    threshold : ndarray of shape (node_count,)
        A value goes left if it is at most this. It is -2 for a leaf, and NaN for a split on categories.
    missing_go_to_left : ndarray of shape (node_count,)
        1 where a missing value goes left.
    categories : dict
        By node, for each split on categories: the list of those that go left, and of those that go right.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        The classes' shares, or the predicted targets.
    impurity : ndarray of shape (node_count,)
        By the tree's criterion. It is NaN in a booster's tree.
    n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The number of training rows that reached each node, and their weight.
    n_classes : ndarray of shape (n_outputs,)
        The number of classes, or 1 for each target.
    node_count, capacity, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
        The tree's sizes.
    """

    def __init__(self, nodes: Nodes, schema: Schema, has_classes: bool) -> None:
        splits, self._nodes, self._schema = nodes.tree.splits, nodes, schema

        def placed(values: Any, at_leaves: Any = None, dtype: Any = None) -> NDArray:
            """In scikit-learn's order, from a value for each node, or for each split and one for all the leaves."""
            array = np.empty((nodes.n_nodes, *values.shape[1:]), dtype or values.dtype)
            array[nodes.numbers[: len(values)]] = values
            if at_leaves is not None:
                array[nodes.numbers[len(values) :]] = at_leaves
            array.flags.writeable = False
            return array

        self.children_left, self.children_right = (placed(side, TREE_LEAF) for side in nodes.numbers[nodes.children].T)
        is_encoded = np.isin(splits["feature"], list(schema.encoding_of))
        self._on_categories = (splits["category_set"] >= 0) | is_encoded
        self.feature = placed(schema.sources[splits["feature"]], TREE_UNDEFINED, np.intp)
        self.threshold = placed(np.where(self._on_categories, np.nan, splits["threshold"]), TREE_UNDEFINED)
        missing_left = splits["missing_left"].copy()
        for split in np.flatnonzero(is_encoded):  # An encoding gives a missing value a number of its own.
            missing_left[split] = schema.encoding_of[splits["feature"][split]].goes_left(splits[split])[-1]
        self.missing_go_to_left = placed(missing_left, 0)
        self.value = placed(nodes.values[:, None, :] if has_classes else nodes.values[:, :, None])
        self.impurity = placed(nodes.impurities)
        self.n_node_samples, self.weighted_n_node_samples = placed(nodes.n_rows), placed(nodes.weights)
        self.node_count, self.n_outputs, self.max_n_classes = self.value.shape
        self.capacity, self.n_leaves, self.n_features = self.node_count, nodes.n_splits + 1, schema.n_columns
        self.n_classes, self.max_depth = np.full(self.n_outputs, self.max_n_classes, np.intp), int(nodes.depths.max())

    @cached
    def categories(self) -> dict[int, tuple[list, list]]:
        tree, numbers = self._nodes.tree, self._nodes.numbers
        splits = np.flatnonzero(self._on_categories).tolist()
        return {int(numbers[split]): categories_by_side(tree, split, self._schema) for split in splits}
