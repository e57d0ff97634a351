"""Bagging of any estimator."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.bags import Draw
from fastboost.bagging.base import BaseBagging
from fastboost.bagging.classifier import BaggedClassifier
from fastboost.bagging.regressor import BaggedRegressor
from fastboost.base.parameters import BOOLEAN, NONE, CategoricalFeatures, Seed, integer, is_integer
from fastboost.learners.base_learner import External, Trees, base_learner, portable_tree
from fastboost.persistence.records import stored
from fastboost.trees.limits import SHARE, RegressionTreeParameters, TreeParameters


class Bagging(BaseBagging):
    """Members of any kind, each with its own draw of the features."""

    _tree_parameters: ClassVar[type[TreeParameters]]  # of the default member

    estimator: Any
    max_features: Annotated[float, integer(1), SHARE]
    bootstrap_features: Annotated[bool, BOOLEAN]
    max_bins: Annotated[int | None, NONE, integer(2, 255)]

    def _base_learner(self) -> Trees | External:
        if self.estimator is None:
            return Trees(self._tree_parameters(max_bins=self.max_bins))
        return base_learner(self)

    def _saveable_copy(self, value: Any) -> Any:
        return portable_tree(value, self) or super()._saveable_copy(value)

    def _feature_draw(self, n_features: int) -> Draw:
        size = int(self.max_features if is_integer(self.max_features) else self.max_features * n_features)
        if size > n_features:
            raise ValueError(f"max_features must be at most the {n_features} features of X; got {size}")
        return Draw(n_features, max(1, size), bool(self.bootstrap_features))

    @property
    def estimators_features_(self) -> list[NDArray]:
        """The features that each member was fitted on."""
        return [bags.bag(index).features for index, bags in enumerate(self._bags())]


@stored
class BaggingClassifier(BaggedClassifier, Bagging):
    """Bagging: the average of classifiers that were each fitted to a random sample of the rows and features.

    Parameters
    ----------
    estimator : classifier or None, default=None
        What the members are copies of: anything with `fit` and `predict`. None is a fully grown tree. fastboost's and
        scikit-learn's decision trees are grown by fastboost's own kernels.
    n_estimators : int, default=10
        The number of members.
    max_features : int or float, default=1.0
        The features to draw for each member: a count or a share.
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    max_samples : int, float or None, default=None
        The rows to draw for each member: a count or a share. None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, in proportion to their weight.
    bootstrap_features : bool, default=False
        Whether features are drawn with replacement.
    balanced_bootstrap : bool, default=False
        Whether each member draws the same number of rows of every class: by default, as many as the smallest has.
    voting : {"soft", "hard"}, default="soft"
        Whether to average the members' probabilities, or to count the labels that they predict.
    oob_score : bool or callable, default=False
        Whether to judge each row by the members that did not draw it. True scores by accuracy, and a function is
        called with the true and the predicted labels.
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
    estimators_features_ : list of ndarray
        The columns that each member drew.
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
    .. [1] L. Breiman, "Bagging predictors", 1996.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model = fb.BaggingClassifier(GaussianNB(), 20, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    _tree_parameters = TreeParameters

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        max_samples: float | None = None,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        balanced_bootstrap: bool = False,
        voting: str = "soft",
        oob_score: bool | Callable = False,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())

    @property
    def decision_function(self) -> Callable[[Any], NDArray]:
        """A method of X that averages the members' `decision_function`. It exists only if they have one."""
        if not hasattr(self.estimator, "decision_function"):
            raise AttributeError("the base estimator has no decision_function; use predict_proba")
        return self._mean_decision

    def _mean_decision(self, X: Any) -> NDArray:
        matrix, members = self._matrix(X), self.model_.members
        whole = [one for one in members if len(getattr(one.estimator, "classes_", ())) == self.n_classes_]
        if len(whole) < len(members):
            raise ValueError(
                "some members saw only some classes, so their scores cannot be averaged; use predict_proba"
            )
        return np.mean([one.estimator.decision_function(one.columns(matrix)) for one in members], axis=0)


@stored
class BaggingRegressor(BaggedRegressor, Bagging):
    """Bagging: the average of regressors that were each fitted to a random sample of the rows and features.

    Parameters
    ----------
    estimator : regressor or None, default=None
        What the members are copies of: anything with `fit` and `predict`. None is a fully grown tree. fastboost's and
        scikit-learn's decision trees are grown by fastboost's own kernels.
    n_estimators : int, default=10
        The number of members.
    max_features : int or float, default=1.0
        The features to draw for each member: a count or a share.
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    max_samples : int, float or None, default=None
        The rows to draw for each member: a count or a share. None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement, in proportion to their weight.
    bootstrap_features : bool, default=False
        Whether features are drawn with replacement.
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
    estimators_features_ : list of ndarray
        The columns that each member drew.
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
    .. [1] L. Breiman, "Bagging predictors", 1996.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(500, random_state=0)
    >>> model = fb.BaggingRegressor(n_estimators=50, oob_score=True, random_state=0).fit(X, y)
    >>> print(model.oob_score_ > 0.75)
    True
    """

    _tree_parameters = RegressionTreeParameters

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 10,
        *,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        max_samples: float | None = None,
        bootstrap: bool = True,
        bootstrap_features: bool = False,
        oob_score: bool | Callable = False,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())
