"""A single decision tree, whatever it predicts."""

import copy
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import NONE, check_value, generator, integer
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.model.ensemble import Model, Term, Tree
from fastboost.model.links import Link
from fastboost.trees.limits import TreeParameters
from fastboost.trees.nodes import Nodes, decision_paths, leaf_numbers
from fastboost.trees.pruning import PruningPath, pruning_path
from fastboost.trees.rules import rules
from fastboost.trees.structure import TreeStructure

#: Programs read `tree_` in loops. It is kept here, and not on the estimator, so that it stays out of pickles.
_structures: weakref.WeakKeyDictionary[Model, TreeStructure] = weakref.WeakKeyDictionary()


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
        data, grown = self._encode_and_grow(data)
        model = self._model(data, grown.tree)
        return self._store(data, model_=model, _gains=self._feature_gains(data.schema, model, [[grown]], np.ones(1)))

    def _encode_and_grow(self, data: Dataset) -> tuple[Dataset, Term]:
        data = encode_categories(data.with_weight())
        return data, self._grow(data, int(generator(self.random_state).integers(1, 2**63)))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> PruningPath:
        """Grow an unpruned tree, and find each `ccp_alpha` at which it loses a branch. This estimator is unchanged.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Each row's label, or for a regressor its target, or several.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        dict
            `ccp_alphas` rises from 0 to the value that leaves the root alone. `impurities` has the leaves' mean
            impurity at each. Both are also attributes.
        """
        unpruned = type(self)(**copy.deepcopy(self.get_params(deep=False)))
        unpruned.ccp_alpha = 0.0
        _, grown = unpruned._encode_and_grow(unpruned._training_data(X, y, sample_weight))
        return pruning_path(Nodes(grown.tree), np.asarray(grown.gains))

    def _model(self, data: Dataset, tree: Tree) -> Model:
        return Model.from_rounds([[Term(tree)]], data.schema.n_features, tree.values.shape[1], Link("mean"))

    def _tree(self) -> Tree:
        self._check_fitted()
        return self.model_.tree(0)

    @property
    def tree_(self) -> TreeStructure:
        """The nodes, as scikit-learn's arrays. They are worked out on first use."""
        self._check_fitted()
        if self.model_ not in _structures:
            _structures[self.model_] = TreeStructure(Nodes(self._tree()), self.schema_, hasattr(self, "classes_"))
        return _structures[self.model_]

    @property
    def max_features_(self) -> int:
        """The number of columns that a node tries."""
        self._check_fitted()
        return self._n_columns_tried(self.n_features_in_)

    @property
    def feature_importances_(self) -> NDArray:
        """Each column's share of the gain of all the splits."""
        if "_gains" in vars(self):
            return super().feature_importances_
        tree = self._tree()  # of a member of an ensemble
        gains = Nodes(tree).gains
        if np.isnan(gains).any():
            if len(gains) > 1:
                raise AttributeError(
                    "this tree was saved by fastboost 0.1, so it has no feature_importances_ of its own"
                )
            gains = np.ones(1)
        totals = np.bincount(self.schema_.sources[tree.splits["feature"]], gains, self.n_features_in_)
        return totals / (totals.sum() or 1)

    def apply(self, X: Any) -> NDArray:
        """Find the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            The leaves' node numbers in `tree_`.
        """
        matrix = self._matrix(X)
        return leaf_numbers(self.model_, matrix, self.n_jobs)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Find the nodes that each row passes. This needs SciPy.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_samples, n_nodes)
            1 where a row passes a node of `tree_`.
        """
        matrix = self._matrix(X)
        return decision_paths(self.model_, matrix, self.n_jobs)[0]

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return len(self._tree().leaves)

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return int(Nodes(self._tree()).depths.max())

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
        check_value("export_text", "max_depth", max_depth, NONE, integer(0))
        return rules(tree, self.schema_, self._leaf_texts(tree), max_depth)

    def __str__(self) -> str:
        return self.export_text() if self.__sklearn_is_fitted__() else repr(self)


def names_to_show(
    tree: Any, job: str, feature_names: Any, class_names: Any, unnamed: str
) -> tuple[list[str], list[str] | None]:
    """Check that `job` got a fitted tree of ours. Returns the names of its columns, and of any classes.

    Names that are not given are the tree's own. `unnamed` is the format for the columns of an array.
    """
    if not isinstance(tree, BaseDecisionTree):
        kind = type(tree)
        raise TypeError(
            f"{job} takes a fastboost decision tree, such as one of an ensemble's estimators_; "
            f"got {kind.__module__.partition('.')[0]}'s {kind.__name__}"
        )
    tree._check_fitted()

    def checked(parameter: str, given: Any, own: Any) -> list[str]:
        if given is not None and (isinstance(given, str) or not np.iterable(given)):
            raise ValueError(f"{parameter} must be a list of names; got {given!r}")
        names = [*map(str, own if given is None else given)]
        if len(names) != len(own):
            raise ValueError(f"{parameter} must contain {len(own)} elements, got {len(names)}")
        return names

    columns = getattr(tree, "feature_names_in_", [*map(unnamed.format, range(tree.n_features_in_))])
    classes = getattr(tree, "classes_", None)
    class_names = None if classes is None else checked("class_names", class_names, classes)
    return checked("feature_names", feature_names, columns), class_names
