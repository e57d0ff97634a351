"""Other libraries' estimators as weak learners."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings
from fastboost.learners.sampling import Sampler
from fastboost.model.external import Member, RegressionMember, fit_clone, takes_weights
from fastboost.rows import Statistics
from fastboost.trees.growing import LeafRule


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoringMember(Member):
    """A fitted classifier whose class frequencies are turned into a booster's scores."""

    scores: Callable[[NDArray], NDArray]  # from class frequencies
    scale: float = 1.0

    def scores_of(self, frequencies: NDArray) -> NDArray:
        return self.scale * self.scores(frequencies)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScaledMember(RegressionMember):
    """A regressor that was fitted to a scaled gradient."""

    scale: float

    def evaluate(self, matrix: Any, n_jobs: int | None = None, rows: NDArray | None = None) -> NDArray:
        return self.scale * super().evaluate(matrix, n_jobs, rows)


def _signed(leaf_rule: LeafRule, smoothing: float, frequencies: NDArray) -> NDArray:
    """One score from two classes' frequencies: half their log-ratio, or else their difference."""
    negative, positive = frequencies[:, :1], frequencies[:, 1:]
    if leaf_rule == LeafRule.LOG_RATIO:
        return np.log((positive + smoothing) / (negative + smoothing)) / 2
    return positive - negative


class _Cloning(Learner):
    def __init__(self, estimator: Any, data: Dataset, sampler: Sampler) -> None:
        self._estimator, self._data, self._sampler = estimator, data, sampler
        # An estimator that takes no weights is fitted on rows drawn by them.
        self.is_random = sampler.is_random or not takes_weights(estimator)

    def _clone_on(self, rows: NDArray | None, targets: NDArray, weights: NDArray, stream: tuple[int, ...]) -> Any:
        data = self._data
        rows = np.arange(len(weights)) if rows is None else rows
        rows = rows[np.argsort(data.rows[rows])]  # This is the user's order, which learners such as SGD depend on.
        shares = np.maximum(weights[rows], 1e-300)  # Some estimators refuse a class whose weight has underflowed to 0.
        generator = self._sampler.generator((*stream, 0))
        # A regressor's penalty is meant for rows of weight 1.
        shares = shares / (shares.sum() if data.has_classes else shares.mean())
        return fit_clone(self._estimator, data, rows, targets[rows], shares, generator)


class ExternalRegressionLearner(_Cloning):
    """A regressor fitted to each row's Newton step, with the hessian as the weight."""

    def __init__(self, estimator: Any, data: Dataset, settings: LearnerSettings, sampler: Sampler) -> None:
        super().__init__(estimator, data, sampler)
        self._score_unit = settings.score_unit

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        gradient, hessian = statistics.gradient, statistics.hessian
        assert hessian is not None
        steps = gradient / np.where(hessian > 0, hessian, np.inf)
        fitted = self._clone_on(self._sampler.rows(gradient, 1, stream), steps, hessian, stream)
        member = ScaledMember(fitted, scale=self._score_unit)
        return Hypothesis(member, member.evaluate(self._data.matrix, rows=self._data.rows).ravel())


class _Classifying(_Cloning):
    def __init__(
        self, estimator: Any, data: Dataset, discrete: bool, to_scores: Callable[[NDArray], NDArray], sampler: Sampler
    ) -> None:
        super().__init__(estimator, data, sampler)
        self._discrete, self._to_scores = discrete, to_scores

    def _fit_clone(self, labels: NDArray, n_classes: int, weights: NDArray, stream: tuple[int, ...]) -> Hypothesis:
        data, fitted = self._data, self._clone_on(self._sampler.rows(weights, 1, stream), labels, weights, stream)
        member = ScoringMember(fitted, n_classes, soft=not self._discrete, scores=self._to_scores)
        return Hypothesis(member, member.evaluate(data.matrix)[data.rows])


class ExternalLearner(_Classifying):
    """A classifier fitted to the gradient's sign, with its size as the weight."""

    def __init__(self, estimator: Any, data: Dataset, settings: LearnerSettings, sampler: Sampler) -> None:
        to_scores = functools.partial(_signed, settings.leaf_rule, settings.smoothing)
        super().__init__(estimator, data, settings.leaf_rule == LeafRule.SIGN, to_scores, sampler)

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        gradient, hessian = statistics.gradient, statistics.hessian
        fitted = self._fit_clone((gradient > 0).astype(np.intp), 2, np.abs(gradient), stream)
        member, output = fitted.tree, fitted.values().ravel()
        if not self._discrete and (hessian is not None or not hasattr(self._estimator, "predict_proba")):
            # Labels carry no confidence, and frequencies know nothing of the hessian. One Newton step scales either.
            curvature = np.sum((np.abs(gradient) if hessian is None else hessian) * output**2)
            member = dataclasses.replace(member, scale=max(np.sum(gradient * output), 0) / (curvature or 1))
            output = member.scale * output
        return Hypothesis(member, output)


class ExternalClassLearner(_Classifying):
    """A classifier fitted to the classes, with the gradient as the rows' weights."""

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        if not self._discrete and not hasattr(self._estimator, "predict_proba"):
            raise ValueError("multi_class='samme.r' needs an estimator with predict_proba; use multi_class='ovr'")
        return self._fit_clone(self._data.labels, len(self._data.classes), statistics.gradient, stream)


class ExternalTargetLearner(Learner):
    """A regressor fitted to the targets, with each row repeated as often as the gradient says."""

    def __init__(self, estimator: Any, data: Dataset, sampler: Sampler) -> None:
        self._estimator, self._data, self._sampler, self._matrix = estimator, data, sampler, data.own_matrix()

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        data, generator = self._data, self._sampler.generator(stream)
        # The rows are shuffled, as a sample's are, since a learner such as SGD suffers from runs of copies.
        drawn = generator.permutation(np.arange(len(data.rows)).repeat(statistics.gradient.astype(np.intp)))
        member = RegressionMember(fit_clone(self._estimator, data, drawn, data.targets[drawn], None, generator))
        values = member.evaluate(self._matrix)
        if values.shape[1] != 1 or not np.isfinite(values).all():
            raise ValueError(f"the base estimator {self._estimator!r} must predict one finite number for each row")
        return Hypothesis(member, values.ravel())
