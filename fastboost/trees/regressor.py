"""The regression tree."""

from collections.abc import Callable

import numpy as np

from fastboost._threads import thread_count
from fastboost.base.parameters import CategoricalFeatures, Seed
from fastboost.base.regressor import Regressor
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term, Tree
from fastboost.persistence.records import stored
from fastboost.trees.base import BaseDecisionTree
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.growing import BinnedData, scaled
from fastboost.trees.limits import RegressionTreeParameters


@stored
class DecisionTreeRegressor(Regressor, BaseDecisionTree, RegressionTreeParameters):
    """A regression tree (CART), with scikit-learn's parameters.

    It takes missing values and categories as they are, and y may have several columns. `print(tree)` shows its rules.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The error that a split lowers. Under "absolute_error" a leaf holds its median, and `max_bins` has no effect.
        "poisson" is for counts, and needs y >= 0. "friedman_mse" is a deprecated name for "squared_error".
    splitter : {"best", "random"}, default="best"
        Whether a node tries every threshold of a feature, or one that is drawn between its least and greatest value.
    max_depth : int or None, default=None
        The most splits from the root to a leaf. None sets no limit.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is set, the split that gains most is made first.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a share of all the rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all the rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total sample weight in a leaf.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, for which a split is made.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features are drawn at each node: a count, a share, or a function of their number. None tries all.
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    monotonic_cst : array-like of shape (n_features,), dict or None, default=None
        For each column, or by column name: 1 if the prediction must not fall as the column rises, -1 if it must not
        rise, and 0 for no constraint. A classifier must have two classes, and the second's probability is constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups or None, default=None
        Which columns one path through a tree may test: any two, only one, or those of one group. A group lists indices
        or names, and the columns that no group lists form one more.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.

    Attributes
    ----------
    tree_ : TreeStructure
        The nodes, as scikit-learn's arrays.
    n_outputs_ : int
        The number of targets of a row.
    max_features_ : int
        The number of columns that a node tries.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. Only if X was a data frame whose names are all text.
    model_ : Model
        The fitted trees, as plain arrays.
    schema_ : Schema
        The columns' names, kinds and categories.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.

    References
    ----------
    .. [1] L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees", 1984.

    Examples
    --------
    >>> import fastboost as fb
    >>> tree = fb.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [1.0, 2.0, 10.0, 12.0])
    >>> tree.predict([[0], [5]]).tolist()
    [1.5, 11.0]
    """

    _takes_several_outputs = True

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        random_state: Seed = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _grow(self, data: Dataset, seed: int) -> Term:
        self._check_criterion(data)
        n_threads, weights = thread_count(self.n_jobs), scaled(data.weights)
        binned = BinnedData(data._replace(weights=weights), self._limits_for(data), n_threads)
        grower = binned.regression_grower(n_threads)
        grown = binned.grow_on_targets(grower, seed, np.ones(len(data.rows)) if weights is None else weights)
        return binned.described(grown, data.total_weight())

    def _leaf_texts(self, tree: Tree) -> Callable[[int], str]:
        values = tree.leaf_values()

        def describe(leaf: int) -> str:
            numbers = ", ".join(f"{value:.6g}" for value in values[leaf])
            return f"{numbers} ({tree.leaves['weight'][leaf]:.1%} of the data)"

        return describe
