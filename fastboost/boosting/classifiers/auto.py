"""The classifier with nothing to tune."""

import math
from typing import Any

from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost.base.parameters import CategoricalFeatures, ClassWeight, Seed
from fastboost.base.state import Saved
from fastboost.boosting.auto import BaseAutoBoost
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.boosting.classifiers.gradient_boosting import HESSIAN_FLOOR
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.loop import Booster
from fastboost.boosting.multiclass import log_loss, multinomial, signs
from fastboost.boosting.trials import Outcome
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.links import Link
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst

#: Held-out rows that are all right would ask for an endless factor on the scores.
MOST_SHARPENING = 1.3


@stored
class AutoBoostClassifier(BaseAutoBoost, BoostedClassifier):
    """The most accurate classifier here, with nothing to tune: a small bag of boosters of symmetric trees.

    Each member leaves out a fold of the rows, and all stop at the round where those rows have the least log loss. A
    temperature is fitted to the same rows, and the leaves are then fitted again on all the rows. With more than two
    classes, each leaf has a value for every class. The result is one ordinary model: a sum of trees.

    Parameters
    ----------
    n_members : int or "auto", default="auto"
        How many boosters are averaged. "auto" is 5 below 10,000 rows, 2 below 600,000, and 1 from there on.
    time_limit : float or None, default=None
        The seconds that `fit` may take. Reading and binning the table, and the first round, are never cut short. The
        model then depends on the speed of the machine.
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weights of each label. "balanced" gives every class the same total weight.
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
    temperature_ : float
        What the trees' scores are divided by. Above 1, it makes the probabilities less sure.
    held_out_loss_ : float
        The log loss of the held-out rows, each judged by the member that left it out. The whole model usually does
        better. With `X_val`, it is the whole model's on those rows.
    held_out_score_ : float
        The accuracy of the same predictions. Both figures are weighted by `sample_weight` and `class_weight`.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of what all the splits gained. Only if the model is made of fastboost's trees.
    estimator_weights_ : ndarray of shape (n_trees,)
        Each weak learner's coefficient.
    train_error_ : ndarray of shape (n_estimators_,)
        The error of the training rows after each round.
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
    .. [1] L. Prokhorenkova, G. Gusev, A. Vorobev, A. V. Dorogush and A. Gulin, "CatBoost: unbiased boosting with
           categorical features", NeurIPS, 2018.
    .. [2] L. Iosipoi and A. Vakhrushev, "SketchBoost: fast gradient boosted decision tree for multioutput problems",
           NeurIPS, 2022.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AutoBoostClassifier(random_state=0).fit(X, y)
    >>> model.n_members_, model.held_out_score_ > 0.95
    (5, True)
    """

    temperature_: Saved[float]

    def __init__(
        self,
        *,
        n_members: int | str = "auto",
        time_limit: float | None = None,
        class_weight: ClassWeight = None,
        monotonic_cst: MonotonicCst = None,
        interaction_cst: InteractionCst = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _link(self, n_classes: int) -> Link:
        return Link("logistic" if n_classes == 2 else "softmax")

    def _l2(self, data: Dataset) -> float:
        """A few rows' worth. The more classes there are, the smaller a row's hessian in each."""
        return 2 / len(data.classes) * data.typical_weight()

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        cost = costs.Logistic(HESSIAN_FLOOR)
        settings = DescentSettings(cost, optimizers.Newton(), False, from_prior=True, **tuned)
        if len(data.classes) > 2:
            return multinomial(settings, data, factory, n_threads, vector_leaves=True)
        return Descent(settings, signs(data.labels), data.weights, factory, n_threads, 0, data.shards)

    def _calibrated(self, outcome: Outcome, base_scores: NDArray) -> tuple[float, float, dict[str, Any]]:
        """The mean of the members is calibrated better than each, so it takes half of their correction."""
        factor = math.sqrt(outcome.best_slope(base_scores, 0.0, MOST_SHARPENING))
        return factor, 0.0, {"temperature_": 1 / factor}

    def _held_out_figures(self, outcome: Outcome, link: Link) -> tuple[float, float]:
        rows, scores = outcome
        is_right = link.probabilities(scores).argmax(axis=1) == rows.labels
        return log_loss(link, scores, rows), float(rows.mean(is_right))
