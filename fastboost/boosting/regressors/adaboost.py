"""AdaBoost for regression."""

from typing import Annotated, Any

from numpy.typing import NDArray

from fastboost._core.costs.r2_weights import LOSSES
from fastboost.base.parameters import CategoricalFeatures, Seed, number, one_of
from fastboost.base.state import Saved
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.r2 import AdaBoostR2, MedianErrors
from fastboost.boosting.regressors.base import BoostedRegressor
from fastboost.data.dataset import Dataset
from fastboost.learners.base_learner import External, Trees
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link
from fastboost.persistence.records import stored
from fastboost.trees.constraints import MonotonicCst
from fastboost.trees.limits import RegressionTreeParameters
from fastboost.trees.members import HasMembers


@stored
class AdaBoostRegressor(BoostedRegressor, HasMembers):
    """AdaBoost.R2: the weighted median of regressors, each fitted to a sample that favours the hard rows.

    A row's loss is its residual's size over the largest, perhaps transformed. A learner whose weighted average loss is
    e gets the weight w = `learning_rate` * ln((1 - e) / e), and each row's weight is multiplied by exp(w * loss). The
    fit ends early if e is 0, or reaches 0.5. A median is no sum of trees, so Treelite and SHAP cannot take it.

    Parameters
    ----------
    estimator : regressor or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree of depth 3. fastboost's and scikit-learn's
        decision trees are grown by fastboost's own kernels.
    n_estimators : int, default=50
        The most rounds of boosting.
    learning_rate : float, default=1.0
        The factor on each learner's weight, which sets how fast the rows' weights change.
    loss : {"linear", "square", "exponential"}, default="linear"
        A row's loss, where r is its residual's size over the largest: r, r² or 1 - exp(-r).
    max_bins : int or None, default=255
        A feature with more values than this, at most 255, is split at the edges of histogram bins. None tries every
        threshold, as a stump always does.
    monotonic_cst : array-like of shape (n_features,), dict or None, default=None
        For each column, or by column name: 1 if the prediction must not fall as the column rises, -1 if it must not
        rise, and 0 for no constraint. A classifier must have two classes, and the second's probability is constrained.
    early_stopping : bool or "auto", default="auto"
        Whether to stop once the validation score no longer improves, and go back to the best round. "auto" does so
        if `n_iter_no_change` is set.
    n_iter_no_change : int or None, default=None
        The rounds to wait for an improvement. None waits 30, if `early_stopping` is True.
    validation_fraction : float, default=0.1
        The share of each class that is held out for early stopping, unless `fit` is given `X_val`.
    scoring : str, callable or None, default="loss"
        What early stopping watches: "loss", "error", the name of a scikit-learn scorer such as "roc_auc", or a function
        of (estimator, X, y) for which higher is better. None is the estimator's `score`.
    tol : float, default=1e-07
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

    Attributes
    ----------
    estimator_weights_ : ndarray of shape (n_estimators_,)
        Each weak learner's weight in the median.
    estimator_errors_ : ndarray of shape (n_estimators_,)
        Each weak learner's weighted average loss in its round.
    estimators_ : list
        The weak learners, as fitted regressors. `model[i]` gives one.
    estimator_ : estimator
        An unfitted regressor with the weak learners' settings.
    train_cost_ : ndarray of shape (n_estimators_,)
        The mean squared error after each round, on at most 500 of the training rows. This booster has no other cost.
    train_error_ : ndarray of shape (n_estimators_,)
        The mean absolute error on the same rows.
    stop_reason_ : str
        Why the fit ended: "n_estimators", "early_stopping", "callback", "perfect_fit", or "no_edge" if a learner's
        average loss reached 0.5.
    n_outputs_ : int
        The number of targets of a row.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    n_estimators_ : int
        The number of rounds that were kept.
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
    model_ : Model
        The fitted trees, as plain arrays.
    schema_ : Schema
        The columns' names, kinds and categories.

    References
    ----------
    .. [1] H. Drucker, "Improving regressors using boosting techniques", 1997.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fb.AdaBoostRegressor(random_state=0).fit(X[:500], y[:500])
    >>> model.score(X[500:], y[500:]) > 0.7
    True
    """

    _traits = Traits(has_cost=False, needs_all_rows="AdaBoost.R2's weighted bootstrap")

    loss: Annotated[str, one_of(*LOSSES)]
    learning_rate: Annotated[float, number(1e-100, 1e100, "()")]

    estimator_errors_: Saved[NDArray]

    # A tree's other settings go on `estimator`, and the booster draws the rows itself.
    criterion, max_depth, min_samples_leaf, min_samples_split = "auto", "auto", "auto", 2
    max_leaf_nodes, max_features = None, None
    min_weight_fraction_leaf = min_impurity_decrease = ccp_alpha = 0.0
    svm_c = subsample = weight_trim_rate = 1.0

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        max_bins: int | None = 255,
        monotonic_cst: MonotonicCst = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: Any = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())

    def _base_learner(self) -> Trees | External:
        if self.estimator is None:
            return Trees(
                RegressionTreeParameters(max_depth=3, max_bins=self.max_bins, monotonic_cst=self.monotonic_cst)
            )
        return super()._base_learner()

    def _with_constraints(self, data: Dataset) -> Dataset:
        data = super()._with_constraints(data)
        if data.schema.groups or data.schema.most_on_path:
            raise ValueError(
                "interaction_cst cannot hold in AdaBoostRegressor, since a median lets different trees' columns "
                "interact; use a gradient booster or a forest"
            )
        return data

    def _link(self) -> Link:
        return Link("median")

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        if factory is None:
            return MedianErrors(data, n_threads)
        return AdaBoostR2(self.loss, self.learning_rate, data, factory, n_threads)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        warning = None
        if loop.booster.stop_reason == "no_edge" and model.n_rounds == 1:
            warning = "A learner's average loss reached 0.5 at once, so the model has only one; try loss='square'"
        return Report({"estimator_weights_": model.tree_weights}, model.tree_weights, warning)
