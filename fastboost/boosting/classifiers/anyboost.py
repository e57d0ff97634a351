"""AnyBoost: any cost, with any optimizer."""

from typing import Annotated, Any

from fastboost import costs, optimizers
from fastboost.base.parameters import CategoricalFeatures, ClassWeight, Scoring, Seed
from fastboost.base.state import Saved
from fastboost.boosting.classifiers.descent import OUTPUT, DescentClassifier
from fastboost.persistence.records import stored
from fastboost.trees.constraints import InteractionCst, MonotonicCst


@stored
class AnyBoostClassifier(DescentClassifier):
    """Boosting as descent on any cost of the margin, with any optimizer.

    The margin of a row is its score times its label, taken as -1 or +1. Each round fits a weak learner to the gradient
    of the mean cost, and the optimizer decides how to step along it. The defaults give AdaBoost, started from the
    prior.

    Parameters
    ----------
    cost : str or MarginCost, default="exponential"
        What to minimise: a name in `fastboost.costs.names()`, such as "logistic" or "savage", or an instance.
    optimizer : str or Optimizer, default="steepest_descent"
        How to step: "steepest_descent", "conjugate_gradient", "newton", a name that you registered, or an instance.
    output : {"discrete", "real"}, default="discrete"
        Whether a weak learner gives -1 or +1, or any number.
    estimator : classifier or None, default=None
        The weak learner: anything with `fit` and `predict`. None is a tree, which the tree parameters here describe.
        With an estimator, they must keep their defaults.
    n_estimators : int, default=50
        The most rounds of boosting.
    learning_rate : float or "auto", default="auto"
        The factor on each step. "auto" is 1 for stumps, and less the more leaves a tree may have.
    init : {"prior", "zero"}, default="prior"
        Whether the scores start from the classes' shares, or from 0.
    multi_class : {"auto", "ovr"}, default="auto"
        More than two classes are fitted one against the rest, with a tree for each class in each round.
    smoothing : float or "auto", default="auto"
        The share of the total weight that is added to both sides of a log-ratio leaf, to keep a pure leaf finite.
        "auto" is 1e-4. For trees deeper than a stump with `min_samples_leaf="auto"`, it is at least two rows' share.
    l2_regularization : float or "auto", default="auto"
        What is added to the hessians' sum in a real Newton leaf, in units of sample weight. "auto" is 0.3 times a
        typical row's weight for trees deeper than a stump whose `min_samples_leaf` is "auto" too, and else 0.
    equal_weight_start : bool, default=False
        Whether to start from the mean of every feature's best stump, in place of `init`.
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
        The rounds to wait for an improvement. None waits 10, if `early_stopping` is True.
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
    symmetric : bool, default=False
        Whether all the nodes of a tree's level share one split, as in CatBoost. Such trees overfit less, and predict
        quickly. `max_depth` counts the levels: at most 12, and 6 if neither it nor `max_leaf_nodes` is set.

    Attributes
    ----------
    l2_regularization_ : float
        The regularization that was used.
    learning_rate_ : float
        The learning rate that was used.
    smoothing_ : float
        `smoothing`, with "auto" worked out. Only log-ratio leaves use it.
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
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting algorithms as gradient descent", 1999.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fb.AnyBoostClassifier("logistic", "conjugate_gradient", "real").fit(X[:400], y[:400])
    >>> round(model.score(X[400:], y[400:]), 2)
    0.96
    """

    cost: str | costs.MarginCost
    optimizer: str | optimizers.Optimizer
    output: Annotated[str, OUTPUT]

    l2_regularization_: Saved[float]

    def __init__(
        self,
        cost: str | costs.MarginCost = "exponential",
        optimizer: str | optimizers.Optimizer = "steepest_descent",
        output: str = "discrete",
        *,
        estimator: Any = None,
        n_estimators: int = 50,
        learning_rate: float | str = "auto",
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        l2_regularization: float | str = "auto",
        equal_weight_start: bool = False,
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
        symmetric: bool = False,
    ) -> None:
        self._store_parameters(locals())

    def _method(self) -> tuple[Any, Any, str]:
        return self.cost, self.optimizer, self.output
