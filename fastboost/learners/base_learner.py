"""What an ensemble is made of: our trees, or copies of another library's estimator."""

from typing import Any

from fastboost.base.parameters import check_parameters
from fastboost.base.regressor import Regressor
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.learners.factory import ExternalFactory, LearnerFactory, TreeFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble, Model
from fastboost.model.external import ExternalModel
from fastboost.trees.base import BaseDecisionTree
from fastboost.trees.classifier import DecisionTreeClassifier
from fastboost.trees.limits import CLASS_CRITERION, TREE_PARAMETERS, RegressionTreeParameters, TreeParameters
from fastboost.trees.regressor import DecisionTreeRegressor

#: The parameters of scikit-learn's tree that our kernels take at these values alone
_FIXED = {"class_weight": None, "categorical_features": "from_dtype"}


class BaseLearner:
    """The members' settings, before there is any data."""

    is_external: bool
    model_type: type[Ensemble]  # which holds the fitted members
    criterion = "auto"
    grows_trees = False  # of ours, and deeper than a stump

    def with_constraints(self, data: Dataset) -> Dataset:
        """Another library's estimator sees to its own."""
        return data

    def as_features(self, data: Dataset, resumed: bool) -> Dataset:
        """The training rows as the members take them."""
        raise NotImplementedError

    def factory(self, data: Dataset, sampler: Sampler, n_rounds: int, n_threads: int) -> LearnerFactory:
        """What makes a booster's weak learners on these rows."""
        raise NotImplementedError

    def prototype(self) -> Any:
        """An unfitted estimator with the members' settings."""
        raise NotImplementedError


class Trees(BaseLearner):
    """Trees that our kernels grow."""

    is_external, model_type = False, Model

    def __init__(self, parameters: TreeParameters) -> None:
        self.parameters, self.criterion = parameters, parameters.criterion
        self.grows_trees = parameters._most_leaves() > 2

    def with_constraints(self, data: Dataset) -> Dataset:
        return self.parameters._constrain(data)

    def as_features(self, data: Dataset, resumed: bool) -> Dataset:
        self.parameters._check_criterion(data)
        return encode_categories(data, resumed, for_stumps=self.parameters._most_leaves() == 2)

    def factory(self, data: Dataset, sampler: Sampler, n_rounds: int, n_threads: int) -> LearnerFactory:
        return TreeFactory(data.without_retired(), self.parameters._limits_for(data), sampler, n_rounds, n_threads)

    def prototype(self) -> BaseDecisionTree:
        """A booster's own settings, which a lone tree does not take, become the nearest that it does."""
        if isinstance(self.parameters, RegressionTreeParameters):
            return DecisionTreeRegressor._copied_from(self.parameters)
        tree = DecisionTreeClassifier._copied_from(self.parameters)
        tree.max_depth = self.parameters._depth()
        if tree.min_samples_leaf == "auto":
            tree.min_samples_leaf = 1
        if not CLASS_CRITERION.accepts(tree.criterion):
            tree.criterion = "gini"
        return tree


class External(BaseLearner):
    """Copies of any estimator with `fit` and `predict`."""

    is_external, model_type = True, ExternalModel

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def as_features(self, data: Dataset, resumed: bool) -> Dataset:
        """It gets each category's index, with no encoding."""
        return data

    def factory(self, data: Dataset, sampler: Sampler, n_rounds: int, n_threads: int) -> LearnerFactory:
        return ExternalFactory(data, self.estimator, sampler, n_threads)

    def prototype(self) -> Any:
        return self.estimator


def base_learner(ensemble: Any) -> Trees | External:
    """What its `estimator=` asks for. A tree with no `max_bins` of its own takes the ensemble's."""
    estimator = ensemble.estimator
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise ValueError(
            f"The 'estimator' parameter must be a {_task(ensemble).lower()} instance with fit and predict, or None; "
            f"got {estimator!r}"
        )
    if isinstance(estimator, BaseDecisionTree) and not isinstance(estimator.categorical_features, str):
        raise ValueError("an ensemble reads the columns for its trees, so set categorical_features on the ensemble")
    learner = _as_trees(estimator, ensemble) or External(estimator)
    if learner.is_external and not isinstance(ensemble.categorical_features, str):
        raise ValueError(
            f"categorical_features is for fastboost's own trees, and {type(estimator).__name__} would take the "
            "categories for numbers; encode them first, or tell that estimator"
        )
    return learner


def portable_tree(value: Any, ensemble: Any) -> BaseDecisionTree | None:
    """Our tree with the settings of scikit-learn's, for a model file. None for any other value."""
    trees = _as_trees(value, ensemble)
    return trees.prototype() if trees else None


def _task(ensemble: Any) -> str:
    return "Regressor" if isinstance(ensemble, Regressor) else "Classifier"


def _as_trees(estimator: Any, ensemble: Any) -> Trees | None:
    """None unless it is our tree or scikit-learn's, for the same task, and our kernels support all its settings."""
    kind, task = type(estimator), _task(ensemble)
    is_tree = kind.__name__ in (f"DecisionTree{task}", f"ExtraTree{task}")
    if not (is_tree and kind.__module__.startswith(("sklearn.", "fastboost."))):
        return None
    params = {"max_bins": ensemble.max_bins, "monotonic_cst": None, "interaction_cst": None} | estimator.get_params()
    for name in params.keys() - {*TREE_PARAMETERS, "random_state", "n_jobs"}:
        value = params[name]  # perhaps an array, which cannot be compared as a whole
        if name not in _FIXED or not isinstance(value, str | None) or value != _FIXED[name]:
            return None
    parameters = (RegressionTreeParameters if task == "Regressor" else TreeParameters)(
        **{name: params[name] for name in TREE_PARAMETERS}
    )
    check_parameters(parameters, kind.__name__)
    return Trees(parameters)
