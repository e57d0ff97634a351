"""What the gradient booster minimises. Numeric targets are in regression.py."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.leaf_sums import sums_by_leaf
from fastboost._core.costs.softmax import along_direction, softmax_gradient
from fastboost._support import cached
from fastboost.boosting.steps import MIN_GRADIENT
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.optimizers import Optimizer
from fastboost.rows import RowState, Statistics, TreeOutput

MAX_VECTOR_LEAVES = 2**16 - 1  # a row's leaf is 16 bits


class ScoreRows(Protocol):
    """The rows' scores under an objective. To the optimizer they are `Rows`, or as much of that as it reads."""

    cost: float
    error: float
    #: The constant scores of least cost, one for each output
    base_scores: NDArray

    def learner_settings(self, settings: LearnerSettings) -> LearnerSettings:
        """The booster's settings, with what the learners must know of the statistics."""

    def start_from(self, scores: NDArray) -> None:
        """Set the scores, which have the shape (n_rows, n_outputs)."""

    def begin_round(self) -> None:
        """A cost that follows the scores is set here."""

    def statistics(self, output: int = 0) -> Statistics:
        """What one output's learner is to fit."""

    def take(self, output: int, hypothesis: Hypothesis) -> None:
        """Propose one output's hypothesis. Threads may do so side by side, and its learner may then fit another."""

    @property
    def has_gradient(self) -> bool:
        """Whether there is anything left to fit."""

    @property
    def has_edge(self) -> bool:
        """Whether the hypotheses are worth a step."""

    def aim(self, momentum: float) -> None:
        """As in `Rows`."""

    def step(self, step: float) -> None:
        """As in `Rows`."""


class Objective:
    """A cost of each row's target and scores. It keeps nothing of the rows."""

    #: Scores for each row
    n_outputs = 1
    #: Whether a round is one tree with a value for each score in its leaves. Otherwise it is a tree for each score.
    has_vector_leaves = False

    def rows(self, data: Dataset, optimizer: Optimizer, n_threads: int) -> ScoreRows:
        """The state of these rows during a fit."""
        raise NotImplementedError

    def step_size(self, learning_rate: float) -> float:
        """The factor on the optimizer's step."""
        return learning_rate


class Softmax(Objective):
    """The multinomial logistic cost, -ln P(own class), where P is the softmax of a score for each class.

    Each row's hessian is at least `hessian_floor` times the size of its gradient. It takes Newton's or fixed steps.
    """

    def __init__(self, n_classes: int, hessian_floor: float) -> None:
        self.n_outputs, self.hessian_floor = n_classes, hessian_floor

    def rows(self, data: Dataset, optimizer: Optimizer, n_threads: int) -> "SoftmaxRows":
        return SoftmaxRows(data, self.hessian_floor, n_threads)

    def step_size(self, learning_rate: float) -> float:
        # Each tree's Newton step ignores that the other classes move too. LogitBoost's factor makes up for that.
        return learning_rate * (self.n_outputs - 1) / self.n_outputs


class SoftmaxRows(RowState):
    """Arrays of scores and derivatives have the shape (n_classes, n_rows)."""

    is_discrete, score_unit = False, 1.0

    def __init__(self, data: Dataset, hessian_floor: float, n_threads: int) -> None:
        self._labels, self._shards, self._hessian_floor, self._n_threads = (
            data.labels,
            data.shards,
            hessian_floor,
            n_threads,
        )
        self._weights, self._unit = data.weight_shares()
        self.base_scores, shape = log_priors(data), (len(data.classes), len(data.rows))
        self.scores, self._gradient, self._hessian = np.zeros((3, *shape))
        # Each class's move is its rows' leaves and their values, or else None and a value for each row.
        self._leaves, self._peaks = np.zeros(shape, np.uint16), np.zeros(shape[0])
        self._moves: list[tuple[Any, NDArray]] = [(leaves, np.zeros(1)) for leaves in self._leaves]
        self.step(0.0)

    def learner_settings(self, settings: LearnerSettings) -> LearnerSettings:
        return settings._replace(hessian_floor=self._hessian_floor)

    def start_from(self, scores: NDArray) -> None:
        self.scores[:] = scores.T
        self.step(0.0)

    def begin_round(self) -> None:
        pass

    def statistics(self, output: int = 0) -> Statistics:
        # The total serves only to smooth log-ratio leaves, so the pass that would find it is saved.
        return Statistics(self._gradient[output], self._hessian[output], 1.0, self._unit)

    def take(self, output: int, hypothesis: Hypothesis) -> None:
        if isinstance(hypothesis.output, TreeOutput):
            self._leaves[output] = hypothesis.output.leaves
            self._moves[output] = self._leaves[output], hypothesis.output.values
        else:
            self._moves[output] = None, np.ascontiguousarray(hypothesis.values(), float)
        values = self._moves[output][1]
        self._peaks[output] = max(values.max(), -values.min())

    @property
    def has_gradient(self) -> bool:
        """The gradient underflows only where the cost is all but gone, so it is rarely summed."""
        return self.cost >= 1e-6 or self._shards.sum(np.abs(self._gradient).sum()) >= MIN_GRADIENT

    @property
    def has_edge(self) -> bool:
        return self.reach >= 1e-10

    @property
    def reach(self) -> float:
        """The furthest that a step of 1 would move any score."""
        return self._shards.max(self._peaks.max())

    def costs_of(self, rows: NDArray) -> NDArray:
        """The present cost of each of these rows."""
        scores = self.scores.take(rows, axis=1)
        scores -= scores.max(axis=0)
        return np.log(np.exp(scores).sum(axis=0)) - scores[self._labels[rows], np.arange(len(rows))]

    def aim(self, momentum: float) -> None:
        """The direction is the hypotheses themselves."""

    def step(self, step: float) -> None:
        arguments = self._labels, self._weights, self._hessian_floor, self._n_threads, self._gradient, self._hessian
        self.cost, self.error = self._shards.sum(softmax_gradient(self.scores, self._moves, step, *arguments))


class VectorSoftmax(Softmax):
    """The same cost, with one tree a round whose leaves have a value for each class."""

    has_vector_leaves = True

    def __init__(self, n_classes: int, hessian_floor: float, seed: int) -> None:
        super().__init__(n_classes, hessian_floor)
        self._seed = seed

    def rows(self, data: Dataset, optimizer: Optimizer, n_threads: int) -> "VectorSoftmaxRows":
        return VectorSoftmaxRows(data, self.hessian_floor, n_threads, self._seed)


class VectorSoftmaxRows(SoftmaxRows):
    """A tree's splits are searched along one random direction among the classes, so they cost what two classes do.

    This is the random projection of SketchBoost (Iosipoi and Vakhrushev, 2022). The leaves then fit every class.
    """

    def __init__(self, data: Dataset, hessian_floor: float, n_threads: int, seed: int) -> None:
        super().__init__(data, hessian_floor, n_threads)
        self._seed, self._round, self._l2 = seed, 0, 0.0

    @cached
    def _projected(self) -> NDArray:
        return np.empty((2, len(self._labels)))

    def learner_settings(self, settings: LearnerSettings) -> LearnerSettings:
        self._l2 = settings.l2 * self._unit
        return settings._replace(hessian_floor=0.0, refits=True)

    def begin_round(self) -> None:
        self._round += 1

    def statistics(self, output: int = 0) -> Statistics:
        # The direction leans towards the classes that are still in doubt.
        doubts = np.sqrt(self._shards.sum(self._hessian.sum(axis=1)))
        direction = np.random.default_rng([self._seed, self._round]).standard_normal(len(doubts)) * doubts
        direction -= direction.mean()  # Moving all the scores alike changes nothing.
        direction /= math.hypot(*direction) or 1
        along_direction(self._gradient, self._hessian, direction, self._n_threads, self._projected)
        return Statistics(self._projected[0], self._projected[1], 1.0, self._unit, refit=self._leaf_values)

    def _leaf_values(self, leaves: NDArray, n_leaves: int, rows: NDArray | None) -> NDArray:
        if n_leaves > MAX_VECTOR_LEAVES:
            raise ValueError(f"a tree with a value for each class may have {MAX_VECTOR_LEAVES:,} leaves at most")
        leaves = leaves.astype(np.uint16, copy=False)
        sums = self._shards.sum(sums_by_leaf(self._gradient, self._hessian, leaves, rows, n_leaves, self._n_threads))
        return (sums[..., 0] / (sums[..., 1] + (self._l2 + 1e-300))).T.copy()

    def take(self, output: int, hypothesis: Hypothesis) -> None:
        assert isinstance(hypothesis.output, TreeOutput)
        by_class = hypothesis.tree.values.T.copy()
        self._moves, self._peaks = [(hypothesis.output.leaves, values) for values in by_class], np.abs(by_class)


def log_priors(data: Dataset) -> NDArray:
    """The logarithm of each class's share of the weight, centred."""
    totals = data.shards.sum(np.bincount(data.labels, data.weights, len(data.classes)))
    logs = np.log(np.maximum(totals / totals.sum(), 1e-10))  # A class may have next to no weight.
    return logs - logs.mean()
