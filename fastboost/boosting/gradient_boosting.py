"""scikit-learn's two families of gradient boosters, whatever they predict: their parameters and their attributes."""

import math
import weakref
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._support import warn_user
from fastboost.base.parameters import NONE, Rule, integer, is_integer, number, one_of
from fastboost.base.state import Saved
from fastboost.boosting.base import BaseBoosting, Given, Report, ScorerMaker, Traits
from fastboost.boosting.loop import BoostingLoop, Progress
from fastboost.boosting.scoring import ScoredRows
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Ensemble
from fastboost.trees.limits import FLOAT_SHARE, TREE_PARAMETERS, Limits, RegressionTreeParameters
from fastboost.trees.nodes import leaf_numbers
from fastboost.trees.regressor import DecisionTreeRegressor

#: A scorer judges about this many of the training rows, as in scikit-learn.
N_SCORED_ROWS = 10_000
INIT = Rule(
    "'zero' (to start from another estimator, boost its residuals: a model here is a constant plus trees)",
    one_of("zero").accepts,
)
#: Programs index `estimators_` in loops. It is kept here, and not on the estimator, so that it stays out of pickles.
_members: weakref.WeakKeyDictionary[Ensemble, NDArray] = weakref.WeakKeyDictionary()


class _ScikitLearnBooster(BaseBoosting):
    """What the two families share. As in scikit-learn, early stopping keeps the rounds that it waited for."""

    _traits = Traits(goes_back=False)
    estimator, svm_c, weight_trim_rate = None, 1.0, 1.0

    def _tree_parameters(self) -> RegressionTreeParameters:
        own = [name for name in TREE_PARAMETERS if name in vars(self) and name != "criterion"]
        return RegressionTreeParameters(**{name: getattr(self, name) for name in own}, symmetric=self.symmetric)

    def _failure(self, loop: BoostingLoop) -> str | None:
        if not loop.first_error or any(len(term.tree.splits) for terms in loop.rounds for term in terms):
            return super()._failure(loop)
        return (
            "No tree found a split, so the model tells no rows apart. The columns may be constant, or the rows "
            f"too few for min_samples_leaf={self.min_samples_leaf} and the other limits"
        )

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of trees in a round."""
        self._check_fitted()
        return self.model_.n_outputs


class BaseGradientBoosting(_ScikitLearnBooster):
    """Friedman's gradient boosting machine. A task supplies `_booster`, `_loss_factor` and `_constant_estimator`."""

    early_stopping = "auto"
    criterion: Annotated[str, one_of("deprecated", "squared_error", "friedman_mse")]
    init: Annotated[str | None, NONE, INIT]

    train_score_: Saved[NDArray]
    oob_scores_: Saved[NDArray]
    oob_improvement_: Saved[NDArray]
    oob_score_: Saved[float]

    def _loss_factor(self, model: Ensemble) -> float:
        """The loss that scikit-learn reports, over the booster's cost."""
        raise NotImplementedError

    def _constant_estimator(self) -> Any:
        """A fitted estimator of scikit-learn's that predicts what the model starts from."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        monitor: Callable[[int, Any, dict[str, Any]], Any] | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> Self:
        """Boost for `n_estimators` rounds, or until something ends the fit; see `stop_reason_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.
        monitor : callable, default=None
            Called after each round with the round's index, a copy of the estimator as it stands, and a dict of the
            figures that `callback` gets. A true result ends the fit. `callback` is quicker, since it needs no copy.
        X_val : array-like, sparse matrix or data frame, default=None
            Validation rows, whose cost and error are recorded after each round. If early stopping is on, they take
            the place of its hold-out.
        y_val : array-like, default=None
            Their targets.
        sample_weight_val : array-like, default=None
            Their weights.
        callback : callable, default=None
            Called after each round with a named tuple: `round`, which counts from 1, `train_cost`, `train_error`,
            `validation_cost`, `validation_error` and `validation_score`. The last three are None without validation
            rows. A true result ends the fit. An exception passes through, and leaves the estimator as it was.

        Returns
        -------
        self
            The fitted estimator.
        """
        if self.criterion in ("squared_error", "friedman_mse"):
            warn_user("The parameter `criterion` is deprecated in scikit-learn, and has no effect", FutureWarning)
        return self._fit_given(y, sample_weight, Given(X, (X_val, y_val, sample_weight_val), callback, monitor))

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        """As in scikit-learn, a round is worth the squared error that its splits removed."""
        credits = np.array([sum(np.add.reduce(term.gains) for term in terms) for terms in loop.rounds])
        report = super()._report(model, loop, tuned)
        return Report(report.attributes | self._losses(model, loop), credits)

    def _losses(self, model: Ensemble, loop: BoostingLoop) -> dict[str, Any]:
        losses = {name: self._loss_factor(model) * costs for name, costs in loop.booster.losses().items()}  # type: ignore[attr-defined]
        if self._resumes():  # The earlier rounds may have drawn from other rows, or not have drawn at all.
            for name, series in losses.items():
                series[: self.n_estimators_] = getattr(self, name, 0)
        return losses | ({"oob_score_": float(losses["oob_scores_"][-1])} if "oob_scores_" in losses else {})

    @property
    def init_(self) -> Any:
        """What the scores start from: "zero", or a fitted dummy estimator of scikit-learn's."""
        self._check_fitted()
        return "zero" if self.init == "zero" else self._constant_estimator()

    @property
    def max_features_(self) -> int:
        """The number of columns that a node tries."""
        self._check_fitted()
        return self._tree_parameters()._n_columns_tried(self.n_features_in_)

    @property
    def estimators_(self) -> NDArray:
        """The trees, by round and output. The scores are their sum times `learning_rate`, plus the start."""
        self._check_fitted()
        if self.model_ not in _members:
            _members[self.model_] = self._make_members()
        return _members[self.model_]

    def __len__(self) -> int:
        self._check_fitted()
        return self.n_estimators_

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask `__len__`, which needs a fit.

    def __getitem__(self, index: int | slice) -> NDArray:
        return self.estimators_[index]

    def _make_members(self) -> NDArray:
        data, model = Dataset.without_rows(self.schema_), self.model_
        factor = 1 - 1 / model.n_outputs if model.n_outputs > 1 else 1  # The softmax has this in its steps.
        members = np.empty(len(model.terms), object)
        for index in range(len(members)):
            tree = model.tree(index)
            member = DecisionTreeRegressor._copied_from(self._tree_parameters())
            members[index] = member._store(data, model_=member._model(data, tree._replace(values=factor * tree.values)))
        return members.reshape(-1, model.n_outputs)

    def _leaves(self, X: Any) -> NDArray:
        """By row, round and output."""
        matrix = self._matrix(X)
        return leaf_numbers(self.model_, matrix, self.n_jobs).reshape(matrix.shape[0], -1, self.model_.n_outputs)


class _HistTreeParameters(RegressionTreeParameters):
    def _limits(self, n_rows: int, n_columns: int, features_a_column: float = 1.0) -> Limits:
        """Unlike its other trees, scikit-learn's histogram trees round their share of the columns up."""
        n_drawn = math.ceil(self.max_features * n_columns)  # type: ignore[operator, arg-type]
        limits = super()._limits(n_rows, n_columns, features_a_column)
        return limits._replace(n_drawn=round(n_drawn * features_a_column))


class BaseHistGradientBoosting(_ScikitLearnBooster):
    """Newton boosting with trees that grow leaf by leaf. A task supplies `_booster`."""

    criterion, subsample = "auto", 1.0
    _traits = Traits(goes_back=False, scores_start=True)
    _rounds_parameter = "max_iter"

    max_iter: int
    l2_regularization: Annotated[float, number(0)]
    max_features: Annotated[float, FLOAT_SHARE]
    n_iter_no_change: Annotated[int, integer(1)]
    validation_fraction: Annotated[Any, number(0, 1, "()"), integer(1), NONE]

    do_early_stopping_: Saved[bool]
    train_score_: Saved[NDArray]

    @property
    def n_estimators(self) -> int:  # type: ignore[override]
        """`max_iter`, under the name that the other boosters give it."""
        return self.max_iter

    def _check_parameters(self) -> None:
        if not integer(1).accepts(self.max_iter):  # Otherwise the message would name `n_estimators`.
            raise ValueError(
                f"The 'max_iter' parameter of {type(self).__name__} must be an integer from 1 up; got {self.max_iter!r}"
            )
        super()._check_parameters()

    def _tree_parameters(self) -> RegressionTreeParameters:
        return _HistTreeParameters(**vars(super()._tree_parameters()))

    def _stops_early(self, data: Dataset) -> bool:
        return data.count_rows() > 10_000 if self.early_stopping == "auto" else bool(self.early_stopping)

    def _hold_out(self, data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
        fraction = self.validation_fraction
        if fraction is None:
            return data, data
        if is_integer(fraction):
            if fraction >= (n_rows := data.count_rows()):
                raise ValueError(f"validation_fraction={fraction} leaves none of the {n_rows} rows to train on")
            fraction /= n_rows
        return data.hold_out(fraction, np.random.default_rng(seed))

    def _score_curves(
        self, loop: BoostingLoop, data: Dataset, given: Given, scorer_on: ScorerMaker | None
    ) -> dict[str, Any]:
        """As in scikit-learn, each curve begins with the score before the first round."""
        validation, empty = loop.validation, np.empty(0)
        if not validation:
            return {"do_early_stopping_": False, "train_score_": empty, "validation_score_": empty}
        validated = np.array([loop.first_validation_score, *loop.validation_scores])
        if self.validation_fraction is None and not given.validation:
            trained, validated = validated, empty
        elif scorer_on:
            trained = self._scores_of_a_sample(loop, data, given.X, scorer_on)
        else:
            trained = -np.array([(loop.first_cost, loop.first_error), *loop.training])[:, int(validation.by_error)]
        stops_early = validation.patience < math.inf
        return {"do_early_stopping_": stops_early, "train_score_": trained, "validation_score_": validated}

    @staticmethod
    def _scores_of_a_sample(loop: BoostingLoop, data: Dataset, X: Any, scorer_on: ScorerMaker) -> NDArray:
        if (n_rows := data.count_rows()) > N_SCORED_ROWS:
            _, data = data.hold_out(N_SCORED_ROWS / n_rows, np.random.default_rng(0))
        scorer, scores = scorer_on(ScoredRows.taken_from(X, data)), []
        for terms in (loop.start, *loop.rounds):
            scorer.add(terms)
            scores.append(scorer.score(may_be_nan=True))
        return np.array(scores)

    @property
    def n_iter_(self) -> int:
        """The number of rounds."""
        self._check_fitted()
        return self.n_estimators_

    @property
    def is_categorical_(self) -> NDArray | None:
        """Whether each column holds categories, or None if none does."""
        self._check_fitted()
        flags = np.isin(np.arange(self.n_features_in_), list(self.schema_.categories))
        return flags if flags.any() else None
