"""scikit-learn's gradient boosting classifiers."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost._optional import require
from fastboost.base.parameters import CategoricalFeatures, ClassWeight, Scoring, Seed, one_of
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.friedman import FriedmanMargins, WithLosses
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.gradient_boosting import BaseGradientBoosting, BaseHistGradientBoosting
from fastboost.boosting.loop import Booster
from fastboost.boosting.multiclass import signs
from fastboost.boosting.objectives import Softmax
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.growing import Criterion

#: No row's hessian is less than this times the size of its gradient, so no Newton leaf exceeds the inverse.
HESSIAN_FLOOR = 0.02


@stored
class GradientBoostingClassifier(BaseGradientBoosting, BoostedClassifier):
    """Friedman's gradient boosting for classes, with the parameters of scikit-learn's class of this name.

    Each round fits a regression tree to the gradient of the loss, and gives each leaf a Newton step. With more than
    two classes, a round has a tree for each. `max_bins=None` gives scikit-learn's trees, where no two splits tie.

    Parameters
    ----------
    loss : {"log_loss", "exponential"}, default="log_loss"
        What to minimise. "exponential" is AdaBoost's cost, and takes two classes.
    learning_rate : float, default=0.1
        The factor on each tree.
    n_estimators : int, default=100
        The most rounds of boosting.
    subsample : float, default=1.0
        The share of the rows that is drawn for each round's learner.
    criterion : {"deprecated", "squared_error", "friedman_mse"}, default="deprecated"
        scikit-learn has deprecated this, and all three mean the same: a split lowers the squared error of the gradient.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a share of all the rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all the rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total sample weight in a leaf.
    max_depth : int or None, default=3
        The most splits from a tree's root to a leaf. None sets no limit.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, for which a split is made.
    init : "zero" or None, default=None
        Whether the scores start from 0, or with None from the best constant. An estimator is refused.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many features are drawn at each node: a count, a share, or a function of their number. None tries all.
    verbose : int or bool, default=0
        Whether to show a progress bar, which needs tqdm.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is set, the split that gains most is made first.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds that it has, and adds more until there are `n_estimators`.
    validation_fraction : float, default=0.1
        The share of the rows that is held out for early stopping, unless `fit` is given `X_val`.
    n_iter_no_change : int or None, default=None
        Stop once this many rounds have not improved the validation score. None never stops early.
    tol : float, default=0.0001
        The least change in that figure that counts as an improvement. In regression, if the first round's figure is
        smaller than 1, this is a share of it.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    scoring : str, callable or None, default="loss"
        What early stopping watches: "loss", "error", the name of a scikit-learn scorer such as "roc_auc", or a function
        of (estimator, X, y) for which higher is better. None is the estimator's `score`.
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    monotonic_cst : array-like of shape (n_features,), dict or None, default=None
        For each column, or by column name: 1 if the prediction must not fall as the column rises, -1 if it must not
        rise, and 0 for no constraint. A classifier must have two classes, and the second's probability is constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups or None, default=None
        Which columns one path through a tree may test: any two, only one, or those of one group. A group lists indices
        or names, and the columns that no group lists form one more.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    symmetric : bool, default=False
        Whether all the nodes of a tree's level share one split, as in CatBoost. Such trees overfit less, and predict
        quickly. `max_depth` counts the levels: at most 12, and 6 if neither it nor `max_leaf_nodes` is set.

    Attributes
    ----------
    n_trees_per_iteration_ : int
        The trees in a round: one for each class if there are more than two, and else 1.
    train_score_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it drew.
    oob_scores_ : ndarray of shape (n_estimators_,)
        The loss after each round, on the rows that it left out. Only if `subsample` is below 1, like the next two.
    oob_improvement_ : ndarray of shape (n_estimators_,)
        How far that loss fell from each round to the next.
    oob_score_ : float
        The last of `oob_scores_`.
    estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
        The trees, each as a fitted `DecisionTreeRegressor`.
    init_ : estimator or "zero"
        What the scores start from, as a dummy estimator of scikit-learn's.
    max_features_ : int
        The number of columns that a node tries.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    n_estimators_ : int
        The number of rounds that were kept.
    stop_reason_ : str
        Why the fit ended: "n_estimators", "early_stopping", "perfect_fit", "no_edge" (no learner beats chance),
        "zero_gradient", "callback", or for some boosters "out_of_time" or "converged".
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the training rows after each round.
    train_error_ : ndarray of shape (n_estimators_,)
        The error of the training rows after each round.
    validation_cost_ : ndarray of shape (n_estimators_,)
        The cost of the validation rows after each round. Only with `X_val` or early stopping, like the next two.
    validation_error_ : ndarray of shape (n_estimators_,)
        The error of the validation rows after each round.
    validation_score_ : ndarray of shape (n_estimators_,)
        What `scoring` measures on those rows after each round. Higher is better, so a loss or an error is negated.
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
    .. [1] J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics, 2001.
    .. [2] J. Friedman, "Stochastic Gradient Boosting", Computational Statistics and Data Analysis, 2002.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.GradientBoostingClassifier().fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.97
    """

    loss: Annotated[str, one_of("log_loss", "exponential")]

    def __init__(
        self,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        n_estimators: int = 100,
        subsample: float = 1.0,
        criterion: str = "deprecated",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_depth: int | None = 3,
        min_impurity_decrease: float = 0.0,
        init: str | None = None,
        random_state: Seed = None,
        max_features: float | str | None = None,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 0.0001,
        ccp_alpha: float = 0.0,
        scoring: Scoring = "loss",
        class_weight: ClassWeight = None,
        max_bins: int | None = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        n_jobs: int | None = None,
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _cost(self) -> costs.MarginCost:
        return (costs.Logistic if self.loss == "log_loss" else costs.Exponential)(curvature_floor=0.0)

    def _link(self, n_classes: int) -> Link:
        if n_classes > 2 and self.loss == "exponential":
            raise ValueError(f"loss='exponential' takes two classes, but y has {n_classes}; use loss='log_loss'")
        return self._cost().link if n_classes == 2 else Link("softmax")

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        rate, from_prior = self.learning_rate, self.init is None
        booster: Any
        if len(data.classes) == 2:
            cost = self._cost()
            settings = DescentSettings(cost, optimizers.Newton(), False, rate, "least_squares", from_prior=from_prior)
            booster = FriedmanMargins(settings, signs(data.labels), data.weights, factory, n_threads, 0, data.shards)

            def costs_of(rows: NDArray) -> NDArray:
                return cost.value(booster.rows.margins[rows])
        else:
            booster = GradientBooster(
                Softmax(len(data.classes), 0.0),
                data,
                factory,
                n_threads,
                learning_rate=rate,
                optimizer=optimizers.SteepestDescent(1.0),
                criterion=Criterion.LEAST_SQUARES,
                from_prior=from_prior,
                keeps_every_round=True,
            )
            costs_of = booster.rows.costs_of
        return WithLosses(booster, costs_of, data, factory) if factory else booster

    def _loss_factor(self, model: Ensemble) -> float:
        """For two classes, scikit-learn reports the deviance."""
        return 2.0 if self.loss == "log_loss" and model.n_outputs == 1 else 1.0

    def _constant_estimator(self) -> Any:
        prior = require("sklearn.dummy", "init_", "scikit-learn").DummyClassifier(strategy="prior")
        shares = self._probabilities(self.model_.base_scores[None])[0]
        return prior.fit(np.zeros((len(shares), 1)), self.classes_, shares)

    def apply(self, X: Any) -> NDArray:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_, n_trees_per_iteration_)
            The leaves' numbers among the nodes of each tree's `tree_`.
        """
        return self._leaves(X)


@stored
class HistGradientBoostingClassifier(BaseHistGradientBoosting, BoostedClassifier):
    """Gradient boosting in the manner of LightGBM, with the parameters of scikit-learn's class of this name.

    Each round takes a Newton step on the log loss, with a tree that grows its best leaf first. With more than two
    classes, a round has a tree for each.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
        What to minimise. `AnyBoostClassifier` takes other costs.
    learning_rate : float, default=0.1
        The factor on each tree.
    max_iter : int, default=100
        The most rounds of boosting.
    max_leaf_nodes : int or None, default=31
        The most leaves of a tree. If it is set, the split that gains most is made first.
    max_depth : int or None, default=None
        The most splits from a tree's root to a leaf. None sets no limit.
    min_samples_leaf : int or float, default=20
        The fewest rows in a leaf. A float is a share of all the rows.
    l2_regularization : float, default=0.0
        What is added to the hessians' sum in a leaf, in units of sample weight.
    max_features : float, default=1.0
        The share of the columns that is drawn at each node.
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    monotonic_cst : array-like of shape (n_features,), dict or None, default=None
        For each column, or by column name: 1 if the prediction must not fall as the column rises, -1 if it must not
        rise, and 0 for no constraint. A classifier must have two classes, and the second's probability is constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups or None, default=None
        Which columns one path through a tree may test: any two, only one, or those of one group. A group lists indices
        or names, and the columns that no group lists form one more.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds that it has, and adds more until there are `max_iter`.
    early_stopping : bool or "auto", default="auto"
        Whether to stop once the validation score no longer improves. "auto" does so if X has over 10,000 rows.
    scoring : str, callable or None, default="loss"
        What early stopping watches: "loss", "error", the name of a scikit-learn scorer such as "roc_auc", or a function
        of (estimator, X, y) for which higher is better. None is the estimator's `score`.
    validation_fraction : float, int or None, default=0.1
        The share or the number of the rows that is held out for early stopping, unless `fit` is given `X_val`. None
        holds none out, and watches the training rows.
    n_iter_no_change : int, default=10
        The rounds to wait for an improvement. The model keeps them.
    tol : float, default=1e-07
        The least change in that figure that counts as an improvement. In regression, if the first round's figure is
        smaller than 1, this is a share of it.
    verbose : int or bool, default=0
        Whether to show a progress bar, which needs tqdm.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    symmetric : bool, default=False
        Whether all the nodes of a tree's level share one split, as in CatBoost. Such trees overfit less, and predict
        quickly. `max_depth` counts the levels: at most 12, and 6 if neither it nor `max_leaf_nodes` is set.

    Attributes
    ----------
    n_trees_per_iteration_ : int
        The trees in a round: one for each class if there are more than two, and else 1.
    n_iter_ : int
        The number of rounds, which is `n_estimators_` too.
    do_early_stopping_ : bool
        Whether early stopping was on.
    train_score_ : ndarray of shape (n_iter_ + 1,)
        What `scoring` measures on the training rows, before the first round and after each. Higher is better. A scorer
        sees about 10,000 rows at most. This is empty without early stopping or `X_val`.
    validation_score_ : ndarray of shape (n_iter_ + 1,)
        The same on the validation rows, or empty if there are none.
    is_categorical_ : ndarray of shape (n_features_in_,) or None
        Whether each column holds categories. None if no column does.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    n_estimators_ : int
        The number of rounds that were kept.
    stop_reason_ : str
        Why the fit ended: "n_estimators", "early_stopping", "perfect_fit", "no_edge" (no learner beats chance),
        "zero_gradient", "callback", or for some boosters "out_of_time" or "converged".
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the training rows after each round.
    train_error_ : ndarray of shape (n_estimators_,)
        The error of the training rows after each round.
    validation_cost_ : ndarray of shape (n_estimators_,)
        The cost of the validation rows after each round. Only with `X_val` or early stopping, like the next two.
    validation_error_ : ndarray of shape (n_estimators_,)
        The error of the validation rows after each round.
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
    .. [1] G. Ke and others, "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", 2017.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.HistGradientBoostingClassifier().fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.97
    """

    loss: Annotated[str, one_of("log_loss")]

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int | None = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-07,
        verbose: int = 0,
        random_state: Seed = None,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _link(self, n_classes: int) -> Link:
        return Link("logistic" if n_classes == 2 else "softmax")

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        n_classes, rate, l2 = len(data.classes), self.learning_rate, self.l2_regularization
        if n_classes == 2:
            cost = costs.Logistic(HESSIAN_FLOOR)
            settings = DescentSettings(cost, optimizers.Newton(), False, rate, l2=l2, from_prior=True)
            return Descent(settings, signs(data.labels), data.weights, factory, n_threads, 0, data.shards)
        rate *= n_classes / (n_classes - 1)  # This undoes LogitBoost's factor, which scikit-learn does without.
        return GradientBooster(Softmax(n_classes, HESSIAN_FLOOR), data, factory, n_threads, learning_rate=rate, l2=l2)
