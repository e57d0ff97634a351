"""scikit-learn's gradient boosting regressors."""

from typing import Annotated, Any

from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost._optional import require
from fastboost.base.parameters import NONE, CategoricalFeatures, Scoring, Seed, number, one_of
from fastboost.boosting.friedman import WithLosses
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.gradient_boosting import BaseGradientBoosting, BaseHistGradientBoosting
from fastboost.boosting.loop import Booster
from fastboost.boosting.regression import Conventions, Regression
from fastboost.boosting.regressors.calibration import CalibratedRegressor
from fastboost.boosting.regressors.cost import CostRegressor
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst

QUANTILE = number(0, 1, "()")


@stored
class GradientBoostingRegressor(BaseGradientBoosting, CostRegressor):
    """Friedman's gradient boosting for numbers, with the parameters of scikit-learn's class of this name.

    Each round fits a regression tree to the gradient of the loss, and gives each leaf the value that suits the loss.
    `max_bins=None` gives scikit-learn's trees, where no two splits tie.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"}, default="squared_error"
        What to minimise. The first predicts the mean, the second the median, and "huber" something between them.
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
    alpha : float, default=0.9
        The quantile that "quantile" predicts. For "huber", the share of the residuals that count by their square.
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
        What early stopping watches: "loss", "error" (the mean absolute error), the name of a scikit-learn scorer, or a
        function of (estimator, X, y) for which higher is better. None is R². Where Huber's delta follows the residuals,
        the validation rows keep the first round's.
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
    stop_reason_ : str
        Why the fit ended: "n_estimators", "early_stopping", "callback", "no_edge" (no learner lowers the cost), or
        "zero_gradient" (every target is met).
    train_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the training rows after each round.
    validation_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the validation rows after each round.
    n_outputs_ : int
        The number of targets of a row.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    n_estimators_ : int
        The number of rounds that were kept.
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the training rows after each round.
    validation_cost_ : ndarray of shape (n_estimators_,)
        The cost of the validation rows after each round. Only with `X_val` or early stopping, like the next two.
    validation_score_ : ndarray of shape (n_estimators_,)
        What `scoring` measures on those rows after each round. Higher is better, so a loss or an error is negated.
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
    .. [1] J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics, 2001.
    .. [2] J. Friedman, "Stochastic Gradient Boosting", Computational Statistics and Data Analysis, 2002.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1500, noise=1, random_state=0)
    >>> model = fb.GradientBoostingRegressor().fit(X[:1000], y[:1000])
    >>> round(model.score(X[1000:], y[1000:]), 1)
    0.9
    """

    loss: Annotated[str, one_of("squared_error", "absolute_error", "huber", "quantile")]
    alpha: Annotated[float, QUANTILE]

    def __init__(
        self,
        *,
        loss: str = "squared_error",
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
        alpha: float = 0.9,
        verbose: int = 0,
        max_leaf_nodes: int | None = None,
        warm_start: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 0.0001,
        ccp_alpha: float = 0.0,
        scoring: Scoring = "loss",
        max_bins: int | None = 255,
        categorical_features: CategoricalFeatures = "from_dtype",
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        n_jobs: int | None = None,
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _objective(self) -> Regression:
        of_alpha = {"huber": costs.Huber(quantile=self.alpha), "quantile": costs.Quantile(self.alpha)}
        cost = costs.get(of_alpha.get(self.loss, self.loss), "regression")
        return Regression(cost, Conventions("linear", "inverted_cdf", ties_are_above=True))

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        booster: Any = GradientBooster(
            self._objective(),
            data,
            factory,
            n_threads,
            learning_rate=self.learning_rate,
            optimizer=optimizers.SteepestDescent(1.0),
            from_prior=self.init is None,
            keeps_every_round=True,
        )
        return WithLosses(booster, booster.rows.costs_of, data, factory) if factory else booster

    def _loss_factor(self, model: Ensemble) -> float:
        """The squared cost is half the squared error."""
        return 2.0 if self.loss == "squared_error" else 1.0

    def _constant_estimator(self) -> Any:
        dummy, start = require("sklearn.dummy", "init_", "scikit-learn").DummyRegressor, self.model_.base_scores
        return dummy(strategy="constant", constant=float(start[0])).fit([[0]], start)

    def apply(self, X: Any) -> NDArray:
        """Find the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_)
            The leaves' numbers among the nodes of each tree's `tree_`.
        """
        return self._leaves(X)[:, :, 0]


@stored
class HistGradientBoostingRegressor(BaseHistGradientBoosting, CalibratedRegressor):
    """Gradient boosting in the manner of LightGBM, with the parameters of scikit-learn's class of this name.

    Each round takes a Newton step on the loss, with a tree that grows its best leaf first. Under the absolute and
    quantile losses, each leaf gets that quantile of its residuals instead.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "poisson", "gamma", "quantile"}, default="squared_error"
        What to minimise. "poisson" needs y >= 0 and "gamma" y > 0. `AnyBoostRegressor` takes other costs.
    quantile : float or None, default=None
        The quantile to predict, between 0 and 1. Only `loss="quantile"` reads it.
    calibrate : bool, default="auto"
        How the curve from scores to probabilities is fitted, if there are no validation rows. True uses rows that up
        to three further fits leave out. False uses the training scores, which is quicker and overconfident.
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
        What early stopping watches: "loss", "error" (the mean absolute error), the name of a scikit-learn scorer, or a
        function of (estimator, X, y) for which higher is better. None is R². Where Huber's delta follows the residuals,
        the validation rows keep the first round's.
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
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    symmetric : bool, default=False
        Whether all the nodes of a tree's level share one split, as in CatBoost. Such trees overfit less, and predict
        quickly. `max_depth` counts the levels: at most 12, and 6 if neither it nor `max_leaf_nodes` is set.

    Attributes
    ----------
    shift_ : float
        What `calibrate` added to every prediction. The training and validation figures are those from before it.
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
    stop_reason_ : str
        Why the fit ended: "n_estimators", "early_stopping", "callback", "no_edge" (no learner lowers the cost), or
        "zero_gradient" (every target is met).
    train_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the training rows after each round.
    validation_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the validation rows after each round.
    n_outputs_ : int
        The number of targets of a row.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    n_estimators_ : int
        The number of rounds that were kept.
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the training rows after each round.
    validation_cost_ : ndarray of shape (n_estimators_,)
        The cost of the validation rows after each round. Only with `X_val` or early stopping, like the next two.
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
    .. [1] G. Ke and others, "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", 2017.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1500, noise=1, random_state=0)
    >>> model = fb.HistGradientBoostingRegressor().fit(X[:1000], y[:1000])
    >>> round(model.score(X[1000:], y[1000:]), 1)
    0.9
    """

    loss: Annotated[str, one_of("squared_error", "absolute_error", "poisson", "gamma", "quantile")]
    quantile: Annotated[float | None, QUANTILE, NONE]

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        calibrate: bool | str = "auto",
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
        n_jobs: int | None = None,
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _objective(self) -> Regression:
        cost: Any = self.loss
        if cost == "quantile":
            if self.quantile is None:
                raise ValueError("loss='quantile' needs a quantile, such as quantile=0.9")
            cost = costs.Quantile(self.quantile)
        return Regression(costs.get(cost, "regression"), Conventions(l2_is_relative=False), splits_pure_nodes=True)

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        rate, l2 = self.learning_rate, self.l2_regularization
        return GradientBooster(self._objective(), data, factory, n_threads, learning_rate=rate, l2=l2)
