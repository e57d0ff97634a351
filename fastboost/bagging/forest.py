"""Random forests."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from fastboost.bagging.base import BaseBagging
from fastboost.bagging.classifier import BaggedClassifier
from fastboost.bagging.regressor import BaggedRegressor
from fastboost.base.parameters import CategoricalFeatures, ClassWeight, Seed
from fastboost.learners.base_learner import Trees
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.limits import RegressionTreeParameters, TreeParameters
from fastboost.trees.nodes import decision_paths, leaf_numbers


class Forest(BaseBagging, TreeParameters):
    """Bagged trees, whose parameters are the ensemble's own."""

    def _base_learner(self) -> Trees:
        return Trees(self)

    def apply(self, X: Any) -> NDArray:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            The leaves' node numbers in each member's `tree_`.
        """
        matrix = self._matrix(X)
        return leaf_numbers(self.model_, matrix, self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, NDArray]:
        """Find the nodes that each row passes in each tree. This needs SciPy.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        indicator : scipy.sparse.csr_matrix of shape (n_samples, n_nodes)
            1 where a row passes a node. The trees stand side by side.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Tree i has the columns from `n_nodes_ptr[i]` up to `n_nodes_ptr[i + 1]`.
        """
        matrix = self._matrix(X)
        return decision_paths(self.model_, matrix, self.n_jobs)


@stored
class RandomForestClassifier(BaggedClassifier, Forest):
    """A random forest: bagged trees that draw the features to try afresh at each node.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that a split lowers. The last two are the same.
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
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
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
    max_samples : int, float or None, default=None
        The rows to draw for each member: a count or a share. None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, in proportion to their weight.
    balanced_bootstrap : bool, default=False
        Whether each member draws the same number of rows of every class: by default, as many as the smallest has.
    voting : {"soft", "hard"}, default="soft"
        Whether to average the members' probabilities, or to count the labels that they predict.
    oob_score : bool or callable, default=False
        Whether to judge each row by the members that did not draw it. True scores by accuracy, and a function is
        called with the true and the predicted labels.
    class_weight : dict, "balanced", "balanced_subsample" or None, default=None
        A factor on the sample weights of each label. Both names give every class the same total weight.
    warm_start : bool, default=False
        Whether `fit` keeps the members that it has, and adds more until there are `n_estimators`.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    verbose : int or bool, default=0
        Whether to show a progress bar, which needs tqdm.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.

    Attributes
    ----------
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each training row's out-of-bag probabilities. They are NaN for a row that every member drew.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    estimators_ : list
        The members, as fitted estimators. `model[i]` gives one.
    estimator_ : estimator
        An unfitted estimator with the members' settings.
    estimators_samples_ : list of ndarray
        The rows that each member drew, with repeats.
    oob_score_ : float
        The score on the out-of-bag rows. Only with `oob_score`, like all that start with `oob_`.
    oob_error_curve_ : ndarray of shape (n_estimators,)
        The out-of-bag error after each member.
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

    References
    ----------
    .. [1] L. Breiman, "Random forests", 2001.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = fb.RandomForestClassifier(100, oob_score=True, random_state=0).fit(X, y)
    >>> forest.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> print(forest.oob_score_ > 0.9)
    True
    """

    class_weight: ClassWeight

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_bins: int | None = 255,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        max_samples: float | None = None,
        bootstrap: bool = True,
        balanced_bootstrap: bool = False,
        voting: str = "soft",
        oob_score: bool | Callable = False,
        class_weight: ClassWeight = None,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())


@stored
class RandomForestRegressor(BaggedRegressor, Forest, RegressionTreeParameters):
    """A random forest: the average of bagged regression trees. y may have several columns.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of members.
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The error that a split lowers. Under "absolute_error" a leaf holds its median, and `max_bins` has no effect.
        "poisson" is for counts, and needs y >= 0. "friedman_mse" is a deprecated name for "squared_error".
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
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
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
    max_samples : int, float or None, default=None
        The rows to draw for each member: a count or a share. None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, in proportion to their weight.
    oob_score : bool or callable, default=False
        Whether to judge each row by the members that did not draw it. True scores by R², and a function is called with
        the true and the predicted targets.
    warm_start : bool, default=False
        Whether `fit` keeps the members that it has, and adds more until there are `n_estimators`.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    verbose : int or bool, default=0
        Whether to show a progress bar, which needs tqdm.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        Each training row's out-of-bag prediction. It is NaN for a row that every member drew.
    oob_error_curve_ : ndarray of shape (n_estimators,)
        The out-of-bag mean squared error after each member.
    n_outputs_ : int
        The number of targets of a row.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    estimators_ : list
        The members, as fitted estimators. `model[i]` gives one.
    estimator_ : estimator
        An unfitted estimator with the members' settings.
    estimators_samples_ : list of ndarray
        The rows that each member drew, with repeats.
    oob_score_ : float
        The score on the out-of-bag rows. Only with `oob_score`, like all that start with `oob_`.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. Only if X was a data frame whose names are all text.
    model_ : Model
        The fitted trees, as plain arrays.
    schema_ : Schema
        The columns' names, kinds and categories.

    References
    ----------
    .. [1] L. Breiman, "Random forests", 2001.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> forest = fb.RandomForestRegressor(random_state=0).fit(X[:500], y[:500])
    >>> forest.score(X[500:], y[500:]) > 0.75
    True
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = 1.0,
        max_bins: int | None = 255,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        max_samples: float | None = None,
        bootstrap: bool = True,
        oob_score: bool | Callable = False,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())
