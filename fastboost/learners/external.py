"""Other libraries' classifiers as weak learners."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, Learner, LearnerSettings, Sampler
from fastboost.model.external import Member, fit_clone, takes_weights
from fastboost.rows import Statistics
from fastboost.trees.growing import LeafRule


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoringMember(Member):
    scores: Callable[[NDArray], NDArray]  # from class frequencies
    scale: float = 1.0

    def scores_of(self, frequencies: NDArray) -> NDArray:
        return self.scale * self.scores(frequencies)


def _signed(rule: LeafRule, smoothing: float, frequencies: NDArray) -> NDArray:
    negative, positive = frequencies[:, :1], frequencies[:, 1:]
    if rule == LeafRule.LOG_RATIO:
        return np.log((positive + smoothing) / (negative + smoothing)) / 2
    return positive - negative


class ExternalLearner(Learner):
    """A classifier fitted to the gradient's sign, with its size as the weight."""

    def __init__(self, base: Any, data: Dataset, goal: LearnerSettings, sampler: Sampler) -> None:
        self._base, self._data, self._goal, self._sampler = base, data, goal, sampler
        self.is_random = sampler.is_random or not takes_weights(base)

    def fit(self, statistics: Statistics, turn: tuple[int, ...] = ()) -> Hypothesis:
        gradient, curvature = statistics[:2]
        scores = functools.partial(_signed, self._goal.rule, self._goal.smoothing)
        member, output = self._fit((gradient > 0).astype(np.intp), 2, np.abs(gradient), turn, scores)
        output = output.ravel()
        is_hard = not hasattr(self._base, "predict_proba")
        if self._goal.rule != LeafRule.SIGN and (is_hard or curvature is not None):
            # Labels carry no confidence, and frequencies know nothing of the curvature: one Newton step scales them.
            bend = np.sum((np.abs(gradient) if curvature is None else curvature) * output**2)
            member = dataclasses.replace(member, scale=max(np.sum(gradient * output), 0) / (bend or 1))
            output = member.scale * output
        return member, output, ()

    def fit_classes(self, weights: NDArray, turn: tuple[int, ...], scores: Callable[[NDArray], NDArray]) -> Hypothesis:
        if self._goal.rule != LeafRule.SIGN and not hasattr(self._base, "predict_proba"):
            raise ValueError("multi_class='samme.r' needs an estimator with predict_proba; use multi_class='ovr'")
        return *self._fit(self._data.labels, len(self._data.classes), weights, turn, scores), ()

    def _fit(
        self,
        labels: NDArray,
        n_classes: int,
        weights: NDArray,
        turn: tuple[int, ...],
        scores: Callable[[NDArray], NDArray],
    ) -> tuple[ScoringMember, NDArray]:
        data, rows = self._data, self._sampler.rows(weights, 1, turn)
        rows = np.arange(len(weights)) if rows is None else rows
        rows = rows[np.argsort(data.rows[rows])]  # the user's order, which learners such as SGD depend on
        shares = np.maximum(weights[rows], 1e-300)
        fitted = fit_clone(
            self._base, data, rows, labels[rows], shares / shares.sum(), self._sampler.generator((*turn, 0))
        )
        member = ScoringMember(fitted, n_classes, soft=self._goal.rule != LeafRule.SIGN, scores=scores)
        return member, member.evaluate(data.matrix)[data.rows]
