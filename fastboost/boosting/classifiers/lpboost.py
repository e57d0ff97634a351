"""LPBoost and TotalBoost, which choose all the votes afresh to make the margin as wide as they can."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import AUTO, CategoricalFeatures, ClassWeight, Scoring, Seed, number
from fastboost.base.state import Saved
from fastboost.boosting import corrective
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.classifiers.voting import VotingBooster, per_class
from fastboost.boosting.descent import Descent
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import for_each_class
from fastboost.boosting.trials import Outcome, Trials
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst


class CorrectiveClassifier(VotingBooster):
    """A totally corrective booster."""

    # Trials hold out few rows, since each fit is costly.
    _traits = Traits(has_cost=False, scale_varies=True, n_trial_rows=500, needs_all_rows="the linear program")
    # The ceiling on the margin holds only if each learner is the best for all the rows.
    learning_rate = 1.0
    subsample = 1.0
    weight_trim_rate = 1.0

    margin_: Saved[float | NDArray]
    gap_: Saved[float | NDArray]


@stored
class LPBoostClassifier(CorrectiveClassifier):
    """LPBoost: the votes that give the widest soft margin, found by linear programming.

    It maximises the mean of the lowest share `nu` of the margins, with votes that sum to 1. Each round adds a learner,
    and all the votes are chosen afresh at ever longer intervals. It needs the highspy package. More than two classes
    are fitted one against the rest.

    Parameters
    ----------
    nu : float or "auto", default="auto"
        The share of the rows that may fall inside the margin. "auto" starts from twice AdaBoost's held-out error, and
        rises until the margin is positive.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=200
        The most rounds of boosting.
    calibrate : bool, default=True
        How the curve from scores to probabilities is fitted, if there are no validation rows. True uses rows that up
        to three further fits leave out. False uses the training scores, which is quicker and overconfident.
    criterion : {"auto", "gini", "entropy", "log_loss", "error", "real", "newton", "svm"}, default="auto"
        How a tree chooses a split: by an impurity, the weighted error, Real AdaBoost's bound, the Newton gain, or a
        support vector machine on each feature (stumps only). "auto" takes the one that suits the algorithm.
    svm_c : float, default=1000.0
        With `criterion="svm"`, the cost of a row inside the margin, times its share of the weight.
    max_depth : int, "auto" or None, default="auto"
        The most splits from a tree's root to a leaf. "auto" is 1, a stump, or no limit if `max_leaf_nodes` is set.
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
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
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
    nu_ : float or ndarray of shape (n_classes,)
        The share that was used. With more than two classes, each has its own.
    margin_ : float or ndarray of shape (n_classes,)
        The mean of the lowest share `nu_` of the training margins.
    gap_ : float or ndarray of shape (n_classes,)
        No mix of stumps has a margin more than this above `margin_`. With deeper trees, it is an estimate.
    train_cost_ : ndarray of shape (n_estimators_,)
        This booster has no fixed cost. In its place, after each round, stands the training error that normally
        distributed margins of the same mean and spread would give.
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
    .. [1] A. Demiriz, K. Bennett and J. Shawe-Taylor, "Linear programming boosting via column generation", 2002.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.LPBoostClassifier(nu=0.1).fit(X, y)
    >>> print(round(model.margin_, 1), round(model.estimator_weights_.sum(), 6))
    0.2 1.0
    """

    nu: Annotated[float | str, AUTO, number(0, 1, "(]")]

    nu_: Saved[float | NDArray]

    def __init__(
        self,
        *,
        nu: float | str = "auto",
        estimator: Any = None,
        n_estimators: int = 200,
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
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
        class_weight: ClassWeight = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: Scoring = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], Outcome | None]:
        if self.nu != "auto":
            return {"nu": self.nu}, None
        if self._resumes():
            return {"nu": self.nu_}, None
        if not trials.are_possible:
            return {"nu": 0.1}, None
        # About twice as many rows fall inside the best soft margin as on its wrong side.
        return {"nu": per_class(np.maximum(2 * trials.run([self._pilot])[0].errors(), 1e-3))}, None

    def _pilot(self, data: Dataset, factory: LearnerFactory, n_threads: int) -> Booster:
        """AdaBoost, as a quick way to estimate the error."""
        settings = self._settings()
        return for_each_class(lambda labels, k: Descent(settings, labels, data.weights, factory, n_threads, k), data)

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        return functools.partial(corrective.LP, tuned["nu"], self.nu == "auto", self.n_estimators)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        report, margin = super()._report(model, loop, tuned), np.min(loop.booster.report(len(loop.rounds))["margin_"])
        if self.nu != "auto" and loop.rounds and margin < corrective.MIN_MARGIN:
            warning = f"At nu={self.nu} no positive margin was found; raise nu or n_estimators, or use nu='auto'"
            return report._replace(warning=warning)
        return report


@stored
class TotalBoostClassifier(CorrectiveClassifier):
    """TotalBoost: the votes that give the widest margin that every row reaches.

    Each round's weights are the nearest to the starting ones, in relative entropy, that leave every learner so far only
    a small edge. It needs the highspy package, and does not suit noisy labels. More than two classes are fitted one
    against the rest.

    Parameters
    ----------
    precision : float, default=0.01
        The fit has converged once the margin is within this of the best possible.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=200
        The most rounds of boosting.
    calibrate : bool, default=True
        How the curve from scores to probabilities is fitted, if there are no validation rows. True uses rows that up
        to three further fits leave out. False uses the training scores, which is quicker and overconfident.
    criterion : {"auto", "gini", "entropy", "log_loss", "error", "real", "newton", "svm"}, default="auto"
        How a tree chooses a split: by an impurity, the weighted error, Real AdaBoost's bound, the Newton gain, or a
        support vector machine on each feature (stumps only). "auto" takes the one that suits the algorithm.
    svm_c : float, default=1000.0
        With `criterion="svm"`, the cost of a row inside the margin, times its share of the weight.
    max_depth : int, "auto" or None, default="auto"
        The most splits from a tree's root to a leaf. "auto" is 1, a stump, or no limit if `max_leaf_nodes` is set.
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
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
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
    margin_ : float or ndarray of shape (n_classes,)
        The lowest margin of a training row. With more than two classes, each has its own.
    gap_ : float or ndarray of shape (n_classes,)
        No mix of stumps has a margin more than this above `margin_`. With deeper trees, it is an estimate.
    train_cost_ : ndarray of shape (n_estimators_,)
        This booster has no fixed cost. In its place, after each round, stands the training error that normally
        distributed margins of the same mean and spread would give.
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
    .. [1] M. Warmuth, J. Liao and G. Rätsch, "Totally corrective boosting algorithms that maximize the margin", 2006.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.TotalBoostClassifier(precision=0.05).fit(X, y)
    >>> print(model.stop_reason_, model.score(X, y))
    converged 1.0
    """

    precision: Annotated[float, number(1e-6, 1)]

    def __init__(
        self,
        *,
        precision: float = 0.01,
        estimator: Any = None,
        n_estimators: int = 200,
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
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
        class_weight: ClassWeight = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: Scoring = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        categorical_features: CategoricalFeatures = "from_dtype",
    ) -> None:
        self._store_parameters(locals())

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        return functools.partial(corrective.Total, self.precision, self.n_estimators)
