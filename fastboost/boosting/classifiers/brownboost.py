"""BrownBoost and RobustBoost, which give up on rows that look mislabelled."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import AUTO, CategoricalFeatures, ClassWeight, Scoring, Seed, number
from fastboost.base.state import Saved
from fastboost.boosting import drifting
from fastboost.boosting.classifiers.voting import VotingBooster, per_class
from fastboost.boosting.loop import Booster
from fastboost.boosting.trials import Outcome, Trials
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst


class ClockedClassifier(VotingBooster):
    """A booster whose rounds use up a time that runs from 0 to 1, at a pace that `target_error` sets."""

    #: The target errors to choose among, of which the second serves data too small to split
    _targets: ClassVar[tuple[float, ...]]
    target_error: Annotated[float | str, AUTO, number(0, 1, "()")]
    learning_rate: Annotated[float, number(0, 1, "(]")]

    target_error_: Saved[float | NDArray]
    time_: Saved[float | NDArray]

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], Outcome | None]:
        if self.target_error != "auto":
            return {"target_error": self.target_error}, None
        if self._resumes():
            return {"target_error": self.target_error_}, None
        if not trials.are_possible:
            return {"target_error": self._targets[1]}, None
        outcomes = trials.run([functools.partial(self._booster, target_error=target) for target in self._targets])
        # Each class's booster gets the target that erred least for it.
        best = np.argmin([outcome.errors() for outcome in outcomes], axis=0)
        scores = np.column_stack([outcomes[index].scores[:, k] for k, index in enumerate(best)])
        return {"target_error": per_class(np.take(self._targets, best))}, outcomes[0]._replace(scores=scores)


@stored
class BrownBoostClassifier(ClockedClassifier):
    """BrownBoost, which gives up on rows that it is unlikely to get right.

    The fit has a budget, called time, that runs from 0 to 1. Each round spends some, and the fit ends when none is
    left. A row loses its weight once its margin is too low to be put right in the time that remains, which makes the
    booster robust to wrong labels. More than two classes are fitted one against the rest.

    Parameters
    ----------
    target_error : float or "auto", default="auto"
        The share of the rows to give up on. Too large a value ends the fit at once, and too small a one acts like
        AdaBoost. "auto" picks among eight values by three-fold cross-validation, which costs 24 more fits.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=200
        The most rounds of boosting.
    learning_rate : float, default=1.0
        The factor on each step, at most 1.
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
    subsample : float, default=1.0
        The share of the rows that is drawn for each round's learner.
    weight_trim_rate : float, default=1.0
        Each learner sees only the heaviest rows, which hold this share of the round's weight.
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
    target_error_ : float or ndarray of shape (n_classes,)
        The target that was used. With more than two classes, each has its own.
    time_ : float or ndarray of shape (n_classes,)
        How much of the time, from 0 to 1, has been used.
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
    .. [1] Y. Freund, "An adaptive version of the boost by majority algorithm", 2001.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.BrownBoostClassifier(target_error=0.01).fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.96
    """

    _targets = (0.001, 0.01, 0.1, 0.2, 0.3, 0.35, 0.4, 0.5)

    def __init__(
        self,
        *,
        target_error: float | str = "auto",
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 1.0,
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
        subsample: float = 1.0,
        weight_trim_rate: float = 1.0,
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
        return functools.partial(drifting.Brown, tuned["target_error"])


@stored
class RobustBoostClassifier(ClockedClassifier):
    """RobustBoost, which aims to leave only a share `target_error` of the rows below a goal for the margin.

    As in BrownBoost, the rounds spend a time that runs from 0 to 1, and hopeless rows lose their weight. Here the
    scores also decay as time passes. The target must be below 0.5. More than two classes are fitted one against the
    rest.

    Parameters
    ----------
    target_error : float or "auto", default="auto"
        The share of the rows to give up on. Too large a value ends the fit at once, and too small a one acts like
        AdaBoost. "auto" picks among eight values by three-fold cross-validation, which costs 24 more fits.
    goal_margin : float, default=0.0
        The margin that the other rows should reach.
    final_width : float, default=0.1
        How gradually a row goes from counting as wrong to counting as right around the goal, at the end of the fit.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=200
        The most rounds of boosting.
    learning_rate : float, default=1.0
        The factor on each step, at most 1.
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
    subsample : float, default=1.0
        The share of the rows that is drawn for each round's learner.
    weight_trim_rate : float, default=1.0
        Each learner sees only the heaviest rows, which hold this share of the round's weight.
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
    target_error_ : float or ndarray of shape (n_classes,)
        The target that was used. With more than two classes, each has its own.
    time_ : float or ndarray of shape (n_classes,)
        How much of the time, from 0 to 1, has been used.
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
    .. [1] Y. Freund, "A more robust boosting algorithm", 2009.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.RobustBoostClassifier(target_error=0.01).fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.93
    """

    _targets = (0.001, 0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
    target_error: Annotated[float | str, AUTO, number(0, 0.5, "()")]
    goal_margin: Annotated[float, number(0)]
    final_width: Annotated[float, number(1e-6, 1e6)]

    def __init__(
        self,
        *,
        target_error: float | str = "auto",
        goal_margin: float = 0.0,
        final_width: float = 0.1,
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 1.0,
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
        subsample: float = 1.0,
        weight_trim_rate: float = 1.0,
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
        return functools.partial(drifting.Robust, tuned["target_error"], self.goal_margin, self.final_width)
