"""Boosters with a step of their own, whose learners cast weighted votes of ±1."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost.base.parameters import POSITIVE, CategoricalFeatures, ClassWeight, Scoring, Seed
from fastboost.boosting import drifting
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.boosting.descent import DescentSettings
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import evened_weights, for_each_class
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst


class VotingBooster(BoostedClassifier):
    """Adds learners of ±1, takes many classes one against the rest, and has no link of its own."""

    _traits = Traits(has_cost=False)
    _evens_classes = False  # see `evened_weights`

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        """What makes a two-class booster from the arguments of a `Descent`."""
        raise NotImplementedError

    def _settings(self) -> DescentSettings:
        return DescentSettings(
            costs.Exponential(),
            optimizers.SteepestDescent(),
            True,
            self.learning_rate,
            self._criterion(),
            svm_c=self.svm_c,
        )

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        def make(labels: NDArray, k: int) -> Booster:
            own = {name: float(value[k] if np.ndim(value) else value) for name, value in tuned.items()}
            weights = evened_weights(data, labels) if self._evens_classes else data.weights
            return self._algorithm(**own)(self._settings(), labels, weights, factory, n_threads, k, data.shards)

        return for_each_class(make, data)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        """With no cost to lower, a round is worth its votes."""
        return Report({"estimator_weights_": model.tree_weights}, np.bincount(model.terms["round"], model.tree_weights))


@stored
class ArcX4Classifier(VotingBooster):
    """ARC-X4: a row that k learners got wrong weighs 1 + k^4, and all the learners' votes are equal.

    More than two classes are fitted one against the rest.

    Parameters
    ----------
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
    .. [1] L. Breiman, "Arcing classifiers", 1998.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.ArcX4Classifier().fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.98
    """

    learning_rate = 1.0

    def __init__(
        self,
        *,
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
        return drifting.ArcX4


@stored
class DoomIIClassifier(VotingBooster):
    """DOOM II: small steps on the bounded cost 1 - tanh(steepness * margin), with votes that sum to 1.

    The cost is flat far below 0, so rows that look mislabelled lose their weight. Alone it would stall on the first
    stump, so the first 20 rounds descend the logistic cost. More than two classes are fitted one against the rest.

    Parameters
    ----------
    steepness : float, default=20.0
        The higher it is, the nearer the cost comes to a count of the errors.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=200
        The most rounds of boosting.
    learning_rate : float, default=0.005
        The size of the fixed step towards each new learner.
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
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting algorithms as gradient descent", 1999.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.DoomIIClassifier().fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.97
    """

    _evens_classes = True
    steepness: Annotated[float, POSITIVE]

    def __init__(
        self,
        *,
        steepness: float = 20.0,
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 0.005,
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
        return functools.partial(drifting.DoomII, self.steepness)


def per_class(values: NDArray) -> Any:
    """A tuned setting for each class's booster, or a plain number where two classes share one."""
    return values.item() if values.size == 1 else values
