"""AnyBoost for numeric targets: any regression cost, with any optimizer."""

from typing import Annotated, Any

import numpy as np

from fastboost import costs, optimizers
from fastboost.base.parameters import AUTO, CategoricalFeatures, Seed, number
from fastboost.boosting.base import Traits
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.regression import Regression
from fastboost.boosting.regressors.calibration import CalibratedRegressor
from fastboost.boosting.shrinkage import l2_for_log_link
from fastboost.data.dataset import Dataset
from fastboost.learners.base_learner import External, Trees
from fastboost.learners.factory import LearnerFactory
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.limits import BoosterTreeParameters

#: The leaves of a tree whose size is left to "auto"
AUTO_LEAVES = 31


@stored
class AnyBoostRegressor(CalibratedRegressor):
    """Gradient boosting on any regression cost, with any optimizer.

    The scores start from the constant of least cost. Each round fits a weak learner to the gradient of the mean cost,
    and the optimizer decides how to step along it. Under the absolute, quantile and Huber costs, a tree's leaves are
    then refitted to its rows' residuals. The model does not depend on the unit of y.

    Parameters
    ----------
    cost : str or RegressionCost, default="squared_error"
        What to minimise: "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", a name
        that you registered, or an instance such as `fastboost.costs.Quantile(0.9)`.
    optimizer : str or Optimizer, default="newton"
        How to step: "steepest_descent", "conjugate_gradient", "newton", a name that you registered, or an instance.
    estimator : regressor or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=100
        The most rounds of boosting.
    learning_rate : float, default=0.1
        The factor on each step.
    l2_regularization : float or "auto", default="auto"
        Each leaf is held back as if by this much more sample weight, with no gradient. Where leaves are refitted, it
        affects only the splits. "auto" is 0, but under a log link it is the weight of 20 rows, and of 100 more for
        each target of 0 that there is to one above 0.
    calibrate : bool or "auto", default="auto"
        Whether to shift a quantile's model so that it covers rows that it has not seen. That takes up to three further
        fits, which leave rows out. "auto" does so for any quantile but the median, on fewer than 20,000 rows.
    max_depth : int, "auto" or None, default="auto"
        The most splits from a tree's root to a leaf. "auto" limits the leaves instead: to `max_leaf_nodes`, or to 31.
    max_leaf_nodes : int or None, default=None
        The most leaves of a tree. If it is set, the split that gains most is made first.
    min_samples_split : int or float, default=2
        The fewest rows in a node that may be split. A float is a share of all the rows.
    min_samples_leaf : int, float or "auto", default="auto"
        The fewest rows in a leaf. A float is a share of all the rows. "auto" is 1 for stumps. For deeper trees it is
        20, or a twentieth of the rows if that is less.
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
    subsample : float, default=1.0
        The share of the rows that is drawn for each round's learner.
    early_stopping : bool or "auto", default="auto"
        Whether to stop once the validation score no longer improves, and go back to the best round. "auto" does so
        if `n_iter_no_change` is set, or if the cost has a log link and most targets are 0.
    n_iter_no_change : int or None, default=None
        The rounds to wait for an improvement. None waits 10, if `early_stopping` is True.
    validation_fraction : float, default=0.1
        The share of the rows that is held out for early stopping, unless `fit` is given `X_val`.
    scoring : str, callable or None, default="loss"
        What early stopping watches: "loss", "error" (the mean absolute error), the name of a scikit-learn scorer, or a
        function of (estimator, X, y) for which higher is better. None is R². Where Huber's delta follows the residuals,
        the validation rows keep the first round's.
    tol : float, default=0.0
        The least change in that figure that counts as an improvement. In regression, if the first round's figure is
        smaller than 1, this is a share of it.
    warm_start : bool, default=False
        Whether `fit` keeps the rounds that it has, and adds more until there are `n_estimators`.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    verbose : int or bool, default=0
        Whether to show a progress bar, which needs tqdm.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    symmetric : bool, default=False
        Whether all the nodes of a tree's level share one split, as in CatBoost. Such trees overfit less, and predict
        quickly. `max_depth` counts the levels: at most 12, and 6 if neither it nor `max_leaf_nodes` is set.

    Attributes
    ----------
    shift_ : float
        What `calibrate` added to every prediction. The training and validation figures are those from before it.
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
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting algorithms as gradient descent", 1999.
    .. [2] J. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of Statistics, 2001.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(3000, noise=1.0, random_state=0)
    >>> model = fb.AnyBoostRegressor().fit(X[:2000], y[:2000])
    >>> round(model.score(X[2000:], y[2000:]), 1)
    0.9
    """

    cost: str | costs.RegressionCost
    optimizer: str | optimizers.Optimizer
    l2_regularization: Annotated[Any, AUTO, number(0)]
    criterion, svm_c = "auto", 1000.0
    weight_trim_rate = 1.0  # Trimming keeps the rows of largest gradient, which would bias every leaf.
    _traits = Traits(tol_is_relative=True)

    def __init__(
        self,
        cost: str | costs.RegressionCost = "squared_error",
        optimizer: str | optimizers.Optimizer = "newton",
        *,
        estimator: Any = None,
        n_estimators: int = 100,
        learning_rate: float = 0.1,
        l2_regularization: float | str = "auto",
        calibrate: bool | str = "auto",
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        subsample: float = 1.0,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: Any = "loss",
        tol: float = 0.0,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _objective(self) -> Regression:
        return Regression(costs.get(self.cost, "regression"), splits_pure_nodes=True)

    def _base_learner(self) -> Trees | External:
        if self.estimator is None and self.max_depth == "auto" and not (self.max_leaf_nodes or self.symmetric):
            parameters = BoosterTreeParameters._copied_from(self)
            parameters.max_leaf_nodes = AUTO_LEAVES
            return Trees(parameters)
        learner = super()._base_learner()
        if learner.criterion not in ("auto", "squared_error", "friedman_mse"):
            raise ValueError(
                f"a tree is fitted to the gradient, so it cannot have criterion={learner.criterion!r}; "
                "choose the booster's cost instead"
            )
        if learner.is_external and self.l2_regularization not in ("auto", 0):
            raise ValueError("l2_regularization needs the built-in learner, not an external estimator")
        return learner

    def _stops_early(self, data: Dataset) -> bool:
        """Rare counts and claims are mostly noise, and under a log link overfitting also drags the mean down."""
        if self.early_stopping == "auto" and self._link().name == "log" and data.mean(data.targets > 0) < 0.5:
            return data.shards.sum(np.count_nonzero(data.targets)) >= 10  # A hold-out could take all of fewer.
        return super()._stops_early(data)

    def _l2(self, data: Dataset) -> float:
        if self.l2_regularization != "auto":
            return self.l2_regularization
        return l2_for_log_link(data) if self._link().name == "log" and not self._base_learner().is_external else 0.0

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> GradientBooster:
        return GradientBooster(
            self._objective(),
            data,
            factory,
            n_threads,
            learning_rate=self.learning_rate,
            optimizer=optimizers.get(self.optimizer),
            l2=self._l2(data) if factory else 0.0,
        )
