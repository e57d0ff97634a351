"""The regressor with nothing to tune."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost import costs
from fastboost.base.parameters import CategoricalFeatures, Seed
from fastboost.base.state import Saved
from fastboost.boosting.auto import BaseAutoBoost
from fastboost.boosting.base import BaseBoosting, Report
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.loop import BoostingLoop
from fastboost.boosting.regression import Regression
from fastboost.boosting.regressors.calibration import residual_quantile
from fastboost.boosting.regressors.cost import CostRegressor
from fastboost.boosting.shrinkage import l2_for_log_link
from fastboost.boosting.trials import Outcome
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.limits import BoosterTreeParameters


@stored
class AutoBoostRegressor(BaseAutoBoost, CostRegressor):
    """The most accurate regressor here, with nothing to tune: a small bag of boosters of symmetric trees.

    Each member leaves out a fold of the rows, and all stop at the round where those rows have the least cost. The
    leaves are then fitted again on all the rows. The result is one ordinary model: a sum of trees.

    Parameters
    ----------
    cost : str or RegressionCost, default="squared_error"
        What to minimise: "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", a name
        that you registered, or an instance such as `fastboost.costs.Quantile(0.9)`.
    n_members : int or "auto", default="auto"
        How many boosters are averaged. "auto" is 5 below 10,000 rows, 2 below 600,000, and 1 from there on.
    time_limit : float or None, default=None
        The seconds that `fit` may take. Reading and binning the table, and the first round, are never cut short. The
        model then depends on the speed of the machine.
    monotonic_cst : array-like of shape (n_features,), dict or None, default=None
        For each column, or by column name: 1 if the prediction must not fall as the column rises, -1 if it must not
        rise, and 0 for no constraint. A classifier must have two classes, and the second's probability is constrained.
    interaction_cst : {"pairwise", "no_interactions"}, list of groups or None, default=None
        Which columns one path through a tree may test: any two, only one, or those of one group. A group lists indices
        or names, and the columns that no group lists form one more.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    random_state : int, Generator, RandomState or None, default=None
        The seed of every random choice. None draws one from NumPy's global state.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.
    verbose : int or bool, default=0
        Whether to show progress bars and a line on the result, which needs tqdm.

    Attributes
    ----------
    shift_ : float
        What was added to every prediction of a quantile, so that it covers the held-out rows. 0 under other costs.
    held_out_loss_ : float
        The root mean squared error of the held-out rows, each judged by the member that left it out. The whole model
        usually does better. With `X_val`, it is the whole model's on those rows. `validation_cost_` has the cost.
    held_out_score_ : float
        The R² of the same predictions. Neither figure suits a quantile, which `validation_cost_` judges.
    n_members_ : int
        The number of boosters that were averaged.
    max_depth_ : int
        The levels of each tree.
    learning_rate_ : float
        The factor on each member's steps.
    l2_regularization_ : float
        The penalty on the leaves.
    n_estimators_ : int
        The number of rounds that were kept. A round has one tree of each member.
    stop_reason_ : str
        Why the boosting ended: "early_stopping", "n_estimators" (the most rounds that it allows itself), "time_limit",
        "callback", "no_edge" (no split helps), or "zero_gradient".
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the members' training rows after each round. This and the next four describe the members as
        they were boosted, before their leaves were fitted again.
    validation_cost_ : ndarray of shape (n_estimators_,)
        The mean cost of the held-out rows after each round.
    validation_score_ : ndarray of shape (n_estimators_,)
        What early stopping watched, which is that cost, negated.
    train_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the training rows after each round.
    validation_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error of the validation rows after each round.
    n_outputs_ : int
        The number of targets of a row.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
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
    .. [1] L. Prokhorenkova, G. Gusev, A. Vorobev, A. V. Dorogush and A. Gulin, "CatBoost: unbiased boosting with
           categorical features", NeurIPS, 2018.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1500, noise=1.0, random_state=0)
    >>> model = fb.AutoBoostRegressor(random_state=0).fit(X[:1000], y[:1000])
    >>> round(model.score(X[1000:], y[1000:]), 1), round(model.held_out_score_, 1)
    (0.9, 0.9)
    """

    cost: str | costs.RegressionCost
    shift_: Saved[float]
    tol = 1e-12  # It is a share of the first cost, of which one outlier may be nearly all.

    def __init__(
        self,
        cost: str | costs.RegressionCost = "squared_error",
        *,
        n_members: int | str = "auto",
        time_limit: float | None = None,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _objective(self) -> Regression:
        return Regression(costs.get(self.cost, "regression"), splits_pure_nodes=True)

    def _tree_parameters(self, **planned: float) -> BoosterTreeParameters:
        parameters = super()._tree_parameters(**planned)
        if self._objective().cost.leaf_quantile is not None:
            parameters.min_samples_leaf = 5  # The median of a row or two would follow an outlier, however far.
        return parameters

    def _l2(self, data: Dataset) -> float:
        return l2_for_log_link(data) if self._link().name == "log" else data.typical_weight()

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> GradientBooster:
        return GradientBooster(self._objective(), data, factory, n_threads, **tuned)

    def _calibrated(self, outcome: Outcome, base_scores: NDArray) -> tuple[float, float, dict[str, Any]]:
        cost, shift = self._objective().cost, 0.0
        if isinstance(cost, costs.Quantile) and cost.quantile != 0.5:
            scores = outcome.scores[:, 0] + base_scores[0]
            error = float(outcome.rows.mean(np.abs(outcome.rows.targets - scores)))
            shift = residual_quantile(outcome.rows, scores, cost.quantile, error)
        return 1.0, shift, {"shift_": shift}

    def _held_out_figures(self, outcome: Outcome, link: Link) -> tuple[float, float]:
        rows, predicted = outcome.rows, link.predictions(outcome.scores)[:, 0]
        error, variance = rows.mean(np.square([rows.targets - predicted, rows.targets - rows.mean(rows.targets)]))
        return float(np.sqrt(error)), float(1 - error / variance if variance else error == 0)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        return BaseBoosting._report(self, model, loop, tuned)
