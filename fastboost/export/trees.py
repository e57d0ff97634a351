"""A model as every export reads it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost.base.classifier import NO_CHANCE, Classifier
from fastboost.base.supervised import SupervisedEstimator, check_model
from fastboost.data.codes import as_codes
from fastboost.data.frames import Table
from fastboost.data.matrices import is_sparse
from fastboost.data.schema import Encoding, Schema
from fastboost.model.ensemble import Model, Tree, set_members
from fastboost.model.links import Link
from fastboost.model.median import side_by_side


class WeightedTree(NamedTuple):
    """A tree, and a row for each leaf of what it adds to the scores from column `output` on."""

    tree: Tree
    values: NDArray
    output: int

    def all_values(self, n_outputs: int) -> NDArray:
        """`values`, with a column for every output."""
        wide = np.zeros((len(self.values), n_outputs))
        wide[:, self.output : self.output + self.values.shape[1]] = self.values
        return wide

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


def scoring_trees(model: SupervisedEstimator, reported: bool = False) -> tuple[list[WeightedTree], int]:
    """A model's trees and their number of outputs, in which a class that had no weight has its place too.

    With `reported`, every leaf has all the outputs, and they add up to the scores as users see them. Under a median,
    each tree has an output of its own.
    """
    ensemble = model.model_ if model.model_.is_sum else side_by_side(model.model_)
    trees, n_outputs = list(weighted_trees(ensemble)), ensemble.n_outputs
    if reported:
        trees = [WeightedTree(one.tree, ensemble.link.reported(one.all_values(n_outputs)), 0) for one in trees]
    if not isinstance(model, Classifier) or model._scored is None:
        return trees, n_outputs
    trees = [WeightedTree(one.tree, model._for_all_classes(one.all_values(n_outputs), 0.0), 0) for one in trees]
    return [*trees, _constant(model._for_all_classes(np.zeros((1, n_outputs)), NO_CHANCE)[0])], model.n_classes_


def portable_link(model: Model, job: str) -> Link:
    """The model's link, unless it is Python code, which `job` could not hold."""
    if model.link.function is not None:
        raise ValueError(f"{job} cannot hold the probabilities of a cost written in Python; refit with a built-in cost")
    return model.link


def input_encodings(schema: Schema) -> list[Encoding]:
    """The look-ups that make features of a row from `encode`, in which codes are themselves and not their indices."""
    encodings = list(schema.encodings)
    for j in schema.coded:
        if j not in schema.encoding_of:
            indices = np.append(np.arange(len(schema.categories[j])), [np.nan, np.nan])
            encodings.append(Encoding(j, j, None, indices.astype(np.float32)))
    for number, (feature, j, _, values) in enumerate(encodings):
        if j in schema.coded:
            codes = np.array(schema.categories[j][: len(values) - 2], float)
            order = np.argsort(codes)
            encodings[number] = Encoding(feature, j, codes[order], values[np.append(order, [-2, -1])])
    return encodings


def encode(model: SupervisedEstimator, X: Any) -> NDArray:
    """Turn a table into the matrix of floats that exported models take.

    A category becomes its index in ``model.schema_.categories[column]``, a time becomes microseconds, and a missing
    value becomes NaN. An unseen category is NaN, or -1 in a target-encoded column. The codes of
    `categorical_features` stay as they are, so an array of them needs no conversion.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model.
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
    check_model(model)
    schema, matrix = model.schema_, indexed(model, X)
    if schema.coded:
        columns = Table(X).columns
        for j in schema.coded:
            matrix[:, j] = as_codes(columns[j], schema.label(j))
    return matrix


def indexed(model: SupervisedEstimator, X: Any) -> NDArray:
    """X as a dense matrix in which every category is its index."""
    matrix = model.schema_.encode(X, type(model).__name__)
    matrix = matrix.toarray() if is_sparse(matrix) else matrix
    return np.ascontiguousarray(matrix, np.float32 if model.schema_.is_single else float)
