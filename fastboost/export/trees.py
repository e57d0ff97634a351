"""A model as every export reads it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost.base.classifier import NO_CHANCE, Classifier, check_classifier
from fastboost.data.matrices import is_sparse
from fastboost.model.ensemble import Model, Tree, set_members
from fastboost.model.links import Link


class WeightedTree(NamedTuple):
    """A tree, and a row for each leaf of what it adds to the scores from column `output` on."""

    tree: Tree
    values: NDArray
    output: int

    def members(self, category_set: int) -> list[int]:
        return set_members(self.tree.sets, category_set).tolist()

    def children(self) -> tuple[list[int], list[int]]:
        """Each split's left and right child, where the splits are numbered first and the leaves after them."""
        splits = self.tree.splits
        left, right = (np.where(side < 0, len(splits) + ~side, side) for side in (splits["left"], splits["right"]))
        return left.tolist(), right.tolist()


def _constant(scores: NDArray, output: int = 0) -> WeightedTree:
    """A tree of one leaf, which adds these scores to every row."""
    return WeightedTree(Tree(np.empty(0, SPLIT), np.array([(0, 1, 0)], LEAF), scores[None]), scores[None], output)


def weighted_trees(model: Model) -> Iterator[WeightedTree]:
    """The base scores, then the trees that count. There is always one, since other formats have no empty ensemble."""
    used = np.flatnonzero(model.tree_weights)
    if model.base_scores.any() or not len(used):
        is_wide = model.values.shape[1] > 1  # Some formats need all leaves to be equally wide.
        parts = [model.base_scores] if is_wide else model.base_scores[:, None]
        yield from (_constant(scores, output) for output, scores in enumerate(parts))
    for index in used.tolist():
        tree = model.tree(index)
        yield WeightedTree(tree, tree.leaf_values() * model.tree_weights[index], int(model.terms["output"][index]))


def scoring_trees(model: Classifier, reported: bool = False) -> tuple[list[WeightedTree], int]:
    """A classifier's trees and their number of outputs, in which a class that had no weight has its place too.

    With `reported`, every leaf has all the outputs, and they add up to the scores as users see them.
    """
    ensemble = model.model_
    if model._scored is None and not reported:
        return list(weighted_trees(ensemble)), ensemble.n_outputs
    trees = []
    for tree, values, output in weighted_trees(ensemble):
        wide = np.zeros((len(values), ensemble.n_outputs))
        wide[:, output : output + values.shape[1]] = values
        trees.append(
            WeightedTree(tree, model._for_all_classes(ensemble.link.reported(wide) if reported else wide, 0.0), 0)
        )
    if model._scored is not None:
        trees.append(_constant(model._for_all_classes(np.zeros((1, ensemble.n_outputs)), NO_CHANCE)[0]))
    return trees, trees[0].values.shape[1]


def portable_link(model: Model, job: str) -> Link:
    """The model's link, unless it is Python code, which `job` could not hold."""
    if model.link.function is not None:
        raise ValueError(f"{job} cannot hold the probabilities of a cost written in Python; refit with a built-in cost")
    return model.link


def encode(model: Classifier, X: Any) -> NDArray:
    """Turn a table into the matrix of floats that exported models take.

    A category becomes its index in ``model.schema_.categories[column]``, a time becomes microseconds, and a missing
    value becomes NaN. An unseen category is NaN, or -1 in a target-encoded column.

    Parameters
    ----------
    model : classifier
        A fitted fastboost classifier.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as `predict` takes them.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        It is float32 if the training data was, and otherwise float64.

    Examples
    --------
    >>> import fastboost as fb
    >>> import pandas as pd
    >>> X = pd.DataFrame({"age": [31.0, 45.0], "town": ["Oslo", "Lima"]})
    >>> model = fb.DecisionTreeClassifier().fit(X, [0, 1])
    >>> fb.export.encode(model, X).tolist()
    [[31.0, 1.0], [45.0, 0.0]]
    """
    check_classifier(model)
    matrix = model.schema_.encode(X, type(model).__name__)
    matrix = matrix.toarray() if is_sparse(matrix) else matrix
    return np.ascontiguousarray(matrix, np.float32 if model.schema_.is_single else float)
