"""What the gradient booster minimises. A new kind of target, or a new cost of it, is a new `Objective`."""

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.softmax import softmax_gradient
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis


class Objective:
    """A cost of each row's target and scores, which is never negative.

    It keeps nothing of the rows. Arrays of scores and derivatives have the shape (n_outputs, n_rows).
    """

    #: Scores for each row. The booster fits one tree a round to each.
    n_outputs = 1
    #: Each row's hessian is at least this times the size of its gradient.
    hessian_floor = 0.0
    #: A round that would move no score by this much ends the fit.
    min_move = 1e-10

    def base_scores(self, data: Dataset) -> NDArray:
        """The constant scores of least cost, one for each output."""
        raise NotImplementedError

    def update(
        self,
        targets: NDArray,
        weights: NDArray,
        direction: NDArray,
        step: float,
        n_threads: int,
        scores: NDArray,
        gradient: NDArray,
        hessian: NDArray,
    ) -> tuple[float, float]:
        """Add `step` times `direction` to `scores`, and fill in the weighted negative `gradient` and `hessian` there.

        Returns the weighted sums of the cost and of the error. This is one call so that a kernel can make one pass.
        """
        raise NotImplementedError

    def step_size(self, learning_rate: float) -> float:
        """The step to try along a round's trees."""
        return learning_rate

    def refit_leaves(self, hypothesis: Hypothesis, data: Dataset, scores: NDArray) -> Hypothesis:
        """The tree to add to one output's `scores`. A cost with no useful hessian replaces its Newton leaves here."""
        return hypothesis


class Softmax(Objective):
    """The multinomial logistic cost, -ln P(own class), where P is the softmax of a score for each class."""

    def __init__(self, n_classes: int, hessian_floor: float) -> None:
        self.n_outputs, self.hessian_floor = n_classes, hessian_floor

    def base_scores(self, data: Dataset) -> NDArray:
        return log_priors(data)

    def update(
        self,
        targets: NDArray,
        weights: NDArray,
        direction: NDArray,
        step: float,
        n_threads: int,
        scores: NDArray,
        gradient: NDArray,
        hessian: NDArray,
    ) -> tuple[float, float]:
        cost, error = softmax_gradient(
            scores, direction, step, targets, weights, self.hessian_floor, n_threads, gradient, hessian
        )
        return cost, error

    def step_size(self, learning_rate: float) -> float:
        # Each tree's Newton step ignores that the other classes move too. LogitBoost's factor makes up for that.
        return learning_rate * (self.n_outputs - 1) / self.n_outputs


def log_priors(data: Dataset) -> NDArray:
    """The logarithm of each class's share of the weight, centred."""
    totals = data.shards.sum(np.bincount(data.labels, data.weights, len(data.classes)))
    logs = np.log(np.maximum(totals / totals.sum(), 1e-10))  # A class may have next to no weight.
    return logs - logs.mean()
