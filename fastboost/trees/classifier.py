"""The classification tree."""

from collections.abc import Callable

import numpy as np

from fastboost._threads import thread_count
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import CategoricalFeatures, ClassWeight, Seed
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term, Tree
from fastboost.persistence.records import stored
from fastboost.trees.base import BaseDecisionTree
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.growing import BinnedData, among_all_classes, scaled, with_frequencies


@stored
class DecisionTreeClassifier(Classifier, BaseDecisionTree):
    """A classification tree (CART), with scikit-learn's parameters.

    It takes missing values and categories as they are. `print(tree)` shows its rules.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split lowers. The last two are the same.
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
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    max_features_ : int
        The number of columns that a node tries.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. Only if X was a data frame whose names are all text.
    n_outputs_ : int
        The number of targets of a row, which is 1.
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
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = fb.DecisionTreeClassifier(max_depth=2).fit(X, y)
    >>> tree.get_n_leaves(), tree.score(X, y)
    (3, 0.96)
    """

    class_weight: ClassWeight

    def __init__(
        self,
        *,
        criterion: str = "gini",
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
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _grow(self, data: Dataset, seed: int) -> Term:
        n_threads = thread_count(self.n_jobs)
        weights, present = scaled(data.weights), np.flatnonzero(data.class_sizes())
        binned = BinnedData(data.of_classes(present)._replace(weights=weights), self._limits_for(data), n_threads)
        grower = binned.class_grower(n_threads, by_counts=weights is None)
        grower.take_classes(binned.data.labels, np.ones(len(data.rows)) if weights is None else weights)
        grown = binned.described(binned.grow(grower, seed, weights=weights), data.total_weight())
        return grown._replace(tree=among_all_classes(with_frequencies(grown.tree), present, len(data.classes)))

    def _leaf_texts(self, tree: Tree) -> Callable[[int], str]:
        frequencies, classes = tree.leaf_values(), self.classes_.tolist()

        def describe(leaf: int) -> str:
            best, share = frequencies[leaf].argmax(), tree.leaves["weight"][leaf]
            return f"{classes[best]!r} ({frequencies[leaf, best]:.0%} sure, {share:.1%} of the data)"

        return describe
