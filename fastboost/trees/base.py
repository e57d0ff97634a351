"""A single decision tree, whatever it predicts."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import generator
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.model.ensemble import Model, Term, Tree
from fastboost.model.links import Link
from fastboost.trees.limits import TreeParameters
from fastboost.trees.rules import rules


class BaseDecisionTree(SupervisedEstimator, TreeParameters):
    """A task supplies `_grow` and `_leaf_texts`."""

    def _with_constraints(self, data: Dataset) -> Dataset:
        return self._constrain(data)

    def _grow(self, data: Dataset, seed: int) -> Term:
        """The tree, with its predictions in its leaves, and its splits' gains."""
        raise NotImplementedError

    def _leaf_texts(self, tree: Tree) -> Callable[[int], str]:
        """A function that says what a leaf predicts."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Each row's label, or for a regressor its target, or several.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(self._training_data(X, y, sample_weight))

    def _fit(self, data: Dataset, warn: Any = None) -> Self:
        """Dask calls this and a booster's `_fit` alike. A tree has nothing to warn of."""
        data = encode_categories(data.with_weight())
        grown = self._grow(data, int(generator(self.random_state).integers(1, 2**63)))
        model = self._model(data, grown.tree)
        return self._store(data, model_=model, _gains=self._feature_gains(data.schema, model, [[grown]], np.ones(1)))

    def _model(self, data: Dataset, tree: Tree) -> Model:
        return Model.from_rounds([[Term(tree)]], data.schema.n_features, tree.values.shape[1], Link("mean"))

    def _tree(self) -> Tree:
        self._check_fitted()
        return self.model_.tree(0)

    def apply(self, X: Any) -> NDArray:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaves' numbers, from 0 to `get_n_leaves() - 1`.
        """
        return self._tree().leaves_of(self._matrix(X), self.n_jobs).astype(np.intp)

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._tree().leaves)

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        splits, level, depth = self._tree().splits, np.zeros(1, int), 0
        while len(splits) and len(level):
            children = np.concatenate([splits["left"][level], splits["right"][level]])
            level, depth = children[children >= 0], depth + 1
        return depth

    def export_text(self, max_depth: int | None = 10) -> str:
        """Write the tree as nested rules.

        Parameters
        ----------
        max_depth : int or None, default=10
            The depth below which branches are left out. None shows all.

        Returns
        -------
        str
            What `print(tree)` shows.
        """
        tree = self._tree()
        return rules(tree, self.schema_, self._leaf_texts(tree), max_depth)

    def __str__(self) -> str:
        return self.export_text() if self.__sklearn_is_fitted__() else repr(self)
