"""What every boosted classifier shares."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._support import sklearn_type
from fastboost._threads import thread_count
from fastboost.boosting.loop import Booster, Evaluate, History, Validation
from fastboost.data.dataset import Dataset
from fastboost.estimator import Classifier, accuracy, estimator
from fastboost.links import Link
from fastboost.model import Model, Term, tree_values
from fastboost.parameters import (
    BOOLEAN, JOBS, NONE, POSITIVE, SEED, check_parameters, generator, integer, number, one_of, parameter,
)


@estimator
class BoostedClassifier(Classifier):
    """A subclass supplies a `Booster` and a link. docs/boosting.md describes the parameters."""

    n_estimators: int = parameter(50, integer(1))
    learning_rate: float = parameter(1.0, POSITIVE)
    class_weight: Any = parameter(None)
    early_stopping: bool | str = parameter("auto", BOOLEAN, one_of("auto"))
    n_iter_no_change: int | None = parameter(None, NONE, integer(1))
    validation_fraction: float = parameter(0.1, number(0, 1, "()"))
    scoring: str = parameter("loss", one_of("loss", "error"))
    tol: float = parameter(1e-7, number(0))
    warm_start: bool = parameter(False, BOOLEAN)
    random_state: Any = parameter(None, NONE, SEED)
    n_jobs: int | None = parameter(None, NONE, JOBS)
    verbose: int = parameter(0, BOOLEAN, integer(0))

    def _booster(self, data: Dataset, n_threads: int, learns: bool) -> Booster:
        """The algorithm at work on `data`. Unless it `learns`, it will only follow another."""
        raise NotImplementedError

    def _link(self) -> Link:
        raise NotImplementedError

    def _describe(self, model: Model, history: History) -> dict[str, Any]:
        """The fitted attributes that depend on the algorithm."""
        costs = [history.first_cost, *(cost for cost, _ in history.training)]
        return {
            "estimator_weights_": model.tree_weights[len(history.start) :],
            "_credits": np.maximum(-np.diff(costs), 0),  # what each round is worth, for the importances
        }

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None, sample_weight_val: Any = None
    ) -> Self:
        """Fit the model. Given `X_val` and `y_val`, it records their cost and error, and stops early by them."""
        check_parameters(self)
        resumed = self.warm_start and self.__sklearn_is_fitted__()
        data = self._resumed_data(X, y, sample_weight) if resumed else Dataset.check(X, y, sample_weight, self.class_weight)
        held = None if X_val is None and y_val is None else self._validation_data(data, X_val, y_val, sample_weight_val)
        data = data.by_class()
        if data.labels[0] == data.labels[-1]:
            only = data.classes[data.labels[0]]
            raise ValueError(f"a booster needs two classes with weight, but y has only one class, {only!r}")
        if len(data.classes) > 2:
            raise ValueError(f"Only binary classification is supported; y has {len(data.classes)} classes")
        seed = self._seed if resumed else int(generator(self.random_state).integers(2**63))
        stops_early = self.n_iter_no_change is not None if self.early_stopping == "auto" else self.early_stopping
        if stops_early and held is None:
            data, held = data.hold_out(self.validation_fraction, np.random.default_rng(seed))
        history = self._begin(data, held, bool(stops_early), resumed)
        stop_reason = history.run(self.n_estimators, bool(self.verbose))
        self._warn_if_failed(history)

        model = Model.from_rounds(history.rounds, data.schema.n_features, 1, self._link(), history.start)
        fitted = self._describe(model, history)
        gains = _gains(model, history.rounds, fitted.pop("_credits")) + (self._gains if resumed else 0)
        fitted["train_cost_"], fitted["train_error_"] = np.reshape(history.training, (-1, 2)).T
        if held is not None:
            fitted["validation_cost_"], fitted["validation_error_"] = np.reshape(history.validated, (-1, 2)).T
        return self._store(
            data,
            model_=model,
            n_estimators_=len(history.rounds),
            stop_reason_=stop_reason,
            feature_importances_=gains / (gains.sum() or 1),
            _gains=gains,
            _seed=seed,
            **fitted,
        )

    def _resumed_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if self.n_estimators < self.model_.n_rounds:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {self.model_.n_rounds} rounds already fitted; "
                "raise it, or set warm_start=False"
            )
        return Dataset.like(self.schema_, self.classes_, X, y, sample_weight, self.class_weight)

    def _validation_data(self, data: Dataset, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if X is None or y is None:
            raise ValueError("X_val and y_val go together; give both or neither")
        return Dataset.like(data.schema, data.classes, X, y, sample_weight, self.class_weight, "_val").by_class()

    def _begin(self, data: Dataset, held: Dataset | None, stops_early: bool, resumed: bool) -> History:
        n_threads, validation = thread_count(self.n_jobs), None
        if held is not None:
            patience = (self.n_iter_no_change or 10) if stops_early else math.inf
            follower = self._booster(held, n_threads, learns=False)
            validation = Validation(follower, self._evaluator(held), patience, self.tol, self.scoring == "error")
        booster = self._booster(data, n_threads, learns=True)
        history = History(booster, validation)
        if not resumed:
            history.begin(booster.begin())
            return history
        start, *rounds = self.model_.rounds()
        evaluate = self._evaluator(data)
        booster.follow(start, evaluate, is_start=True)
        history.begin(start)
        for terms in rounds:
            booster.follow(terms, evaluate)
            history.record(terms)
        return history

    def _evaluator(self, data: Dataset) -> Evaluate:
        if 2 * len(data.rows) > data.matrix.shape[0]:
            return lambda tree: tree_values(tree, data.matrix, self.n_jobs)[data.rows]
        part = data.matrix[data.rows]
        return lambda tree: tree_values(tree, part, self.n_jobs)

    def _warn_if_failed(self, history: History) -> None:
        category = sklearn_type("ConvergenceWarning", UserWarning)
        if not history.rounds:
            message = (
                "No weak learner beats chance, so the model gives every row the class prior. "
                "Stumps cannot split data such as XOR, where no feature helps by itself"
            )
            warnings.warn(message, category, stacklevel=3)
        elif history.training[-1][0] > history.first_cost:
            message = (
                f"The cost rose from {history.first_cost:.3g} to {history.training[-1][0]:.3g}, so the model is poor; "
                f"lower learning_rate from {self.learning_rate}"
            )
            warnings.warn(message, category, stacklevel=3)

    def decision_function(self, X: Any) -> NDArray:
        """The score F of each row: positive for `classes_[1]`."""
        return _squeezed(self._scores(X))

    def _staged_scores(self, X: Any) -> Iterator[NDArray]:
        matrix = self._matrix(X)
        return self.model_.staged_scores(matrix, self.n_jobs)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray]:
        """`decision_function` after each round."""
        yield from map(_squeezed, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """`predict` after each round."""
        yield from map(self._labels, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray]:
        """`predict_proba` after each round."""
        for scores in self._staged_scores(X):
            yield self.model_.link.probabilities(scores)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        for predicted in self.staged_predict(X):
            yield accuracy(predicted, y, sample_weight)


def _squeezed(scores: NDArray) -> NDArray:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _gains(model: Model, rounds: Sequence[Sequence[Term]], credits: NDArray) -> NDArray:
    """Each round's credit, shared among the features that it split by their gains. Rounds read back have none."""
    gains = np.fromiter(itertools.chain.from_iterable([term.gains for terms in rounds for term in terms]), float)
    new = slice(len(model.splits) - len(gains), None)
    of_round = model.terms["round"].repeat(np.diff(model.offsets[:, 0]))[new]
    totals = np.bincount(of_round, gains, len(credits))
    shares = gains * (credits / np.where(totals > 0, totals, math.inf))[of_round]
    return np.bincount(model.splits["feature"][new], shares, model.n_features).astype(float)
