"""Numeric targets under a regression cost, for the gradient booster.

Nothing here depends on the unit of y. Trees round the gradient, so they must be given the same numbers in any unit:
the hessian is divided by its mean at the start, and the gradient also by a typical residual, the `score_unit`.
"""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.regression import Scores
from fastboost._core.costs.regression_costs import PythonKernel, RegressionKernel
from fastboost.boosting.objectives import Objective
from fastboost.boosting.quantiles import Method, Quantiles
from fastboost.boosting.steps import MIN_GRADIENT
from fastboost.costs import AbsoluteError, Huber, Quantile, RegressionCost
from fastboost.data.dataset import Dataset
from fastboost.learners.base import Hypothesis, LearnerSettings
from fastboost.optimizers import Optimizer, line_search
from fastboost.rows import Rows, Statistics

MOST_TIED = 0.05  # as a share of the weight; see `Conventions.ties_are_above`
#: How far the gradient leans, as a share of its smaller slope: too little to decide a split that lowers the cost.
LEAN = 0.02


class Conventions(NamedTuple):
    """Choices that scikit-learn's boosters make otherwise.

    With the defaults, a weight of 2 equals a repeated row, -y gives the mirror image, and y's unit does not matter.
    """

    start_method: Method = "averaged_inverted_cdf"  # "linear" is "inverted_cdf" for rows that have weights
    leaf_method: Method = "averaged_inverted_cdf"  # which serves for Huber's delta too
    #: Whether a residual of 0 has the gradient of a positive one. Trees then cannot tell a tie from a higher target,
    #: so this is dropped where many targets equal the base score. If most were 0, no tree would find a split.
    ties_are_above: bool = False
    #: Whether the l2 penalty counts in rows of the mean hessian. Under Poisson's cost, a plain one has the unit of y.
    l2_is_relative: bool = True


class Regression(Objective):
    """A regression cost of one score.

    Under the absolute and quantile costs, all the rows of a node may lie on one side of their scores. Their gradients
    are then equal, and the node moves only as far as its nearest rows allow, which takes a quantile in the tail
    hundreds of rounds. With `splits_pure_nodes`, the gradient leans a little towards the residual to tell them apart.
    """

    def __init__(
        self, cost: RegressionCost, conventions: Conventions | None = None, splits_pure_nodes: bool = False
    ) -> None:
        cost._check()
        self.cost, self.conventions, self.splits_pure_nodes = cost, conventions or Conventions(), splits_pure_nodes
        self.follows_residuals = isinstance(cost, Huber) and cost.delta is None

    def check_targets(self, data: Dataset, name: str) -> None:
        """Refuse targets outside the cost's range. `name` is the argument that they came in."""
        self.cost._check_lowest(-data.shards.max(-data.targets.min()), name)
        if self.cost.link == "log" and name == "y" and not data.mean(data.targets) > 0:
            raise ValueError(f"the cost {self.cost!r} predicts positive numbers, so the mean of y must be above 0")

    def rows(self, data: Dataset, optimizer: Optimizer, n_threads: int) -> "RegressionRows":
        return RegressionRows(self, data, optimizer, n_threads)


class RegressionRows(Rows):
    """Rows with numeric targets. Until `start_from`, they stand at their own base score."""

    def __init__(self, objective: Regression, data: Dataset, optimizer: Optimizer, n_threads: int) -> None:
        super().__init__(data.weights, len(data.rows), optimizer._has_momentum, data.shards)
        self._cost, self._conventions, self._follows_residuals = (
            copy.copy(objective.cost),
            objective.conventions,
            objective.follows_residuals,
        )
        self._targets, self._offset = data.targets.copy(), 0.0
        self.convex, self._has_log_link = self._cost.convex, self._cost.link == "log"
        self._refits, kernel = self._cost.leaf_quantile is not None, self._kernel()
        self._writes_hessian = optimizer.uses_curvature and not (self._refits or kernel.has_constant_hessian)
        options = self._cost.curvature_floor, self._writes_hessian, self._memory, n_threads
        self._own = Scores(self._targets, self._weights, kernel, *options)
        self._use(self._own)
        self._quantiles = Quantiles(self._targets, self._own.scores, self._weights, data.shards, n_threads)
        #: How fast the cost fell along each round's direction, times its step. No outlier's cost can drown this.
        self.falls: list[float] = []

        base = self._first_guess(data)
        self._own.scores[:] = base
        if kernel.ties_are_above and data.mean(data.targets == base) > MOST_TIED:
            kernel.ties_are_above = False
        if not self._has_log_link:
            self._measure_residuals(data, base)
        self._scale_derivatives(data, base)
        if objective.splits_pure_nodes and isinstance(self._cost, AbsoluteError | Quantile):
            self._own.lean = LEAN * min(self._cost.leaf_quantile, 1 - self._cost.leaf_quantile)
        self.start_from(np.array([base]))
        if isinstance(kernel, PythonKernel) and not self._refits:
            base += self._best_shift()
        self.base_scores = np.array([base])
        if kernel.reads_residual_alone:  # Scores near 0 keep their digits, whatever was added to y.
            self._targets -= base
            self._offset = base
        self.start_from(self.base_scores)

    # Setting up

    def _kernel(self) -> RegressionKernel:
        kernel = self._cost.kernel()
        kernel.ties_are_above = self._conventions.ties_are_above
        return kernel

    def _first_guess(self, data: Dataset) -> float:
        """For a built-in cost this is the base score. Huber's starts from the median."""
        if self._has_log_link:
            mean = float(data.mean(data.targets))
            return float(np.log(mean)) if mean > 0 else 0.0  # Validation rows may all be 0.
        size = self._shards.max(np.abs(data.targets).max())
        method = self._conventions.start_method
        method = "inverted_cdf" if method == "linear" and data.weights is not None else method
        middle = self._quantiles.of_all(self._cost.leaf_quantile or 0.5, method, size)
        # The mean is summed from the median, so that equal targets give just their value.
        return middle + float(data.mean(data.targets - middle)) if self._own.cost.has_constant_hessian else middle

    def _measure_residuals(self, data: Dataset, base: float) -> None:
        sizes = np.abs(data.targets - base)
        self.error = float(data.mean(sizes))
        median = self._quantiles.of_all(0.5, "averaged_inverted_cdf", self.error, by_size=True)
        # Most targets may be equal, or equal but for rounding.
        self._own.score_unit = self.score_unit = median if median > 1e-100 * self.error else self.error or 1.0
        self.max_move = 2 * float(self._shards.max(sizes.max())) or 1.0

    def _scale_derivatives(self, data: Dataset, base: float) -> None:
        """Where the hessian is about 0, the slope's size over a typical residual stands in for it."""
        kernel = self._own.cost
        if kernel.has_constant_hessian or isinstance(self._cost, Huber):
            self._hessian_unit, gradient_unit = 1.0, self.score_unit
        elif kernel.reads_residual_alone:  # The other built-in costs of a residual have slopes with no unit.
            self._hessian_unit, gradient_unit = 1 / self.score_unit, 1.0
        else:
            _, gradient, hessian = kernel.tabulate(data.targets, base)
            slope, bend = data.mean([np.abs(gradient), hessian])
            self._hessian_unit = float(max(bend, 0.25 * slope / self.score_unit)) or 1.0
            gradient_unit = self._hessian_unit * self.score_unit
        self._own.hessian_scale, self._own.gradient_scale = 1 / self._hessian_unit, 1 / gradient_unit

    def _best_shift(self) -> float:
        """The constant that lowers a user's cost most."""
        for move in (self.score_unit, -self.score_unit):
            self.propose(np.full(len(self._targets), move), False)
            if self.has_edge:
                self.aim(0.0)
                return move * line_search(self)
        return 0.0

    # What the booster calls

    def learner_settings(self, settings: LearnerSettings) -> LearnerSettings:
        has_floor = self._writes_hessian and self._has_log_link
        # Under least squares the impurity is that of the gradient itself, as in scikit-learn.
        root_of_gain = self.score_unit if self._writes_hessian or self._has_log_link else 1 / self._own.gradient_scale
        return settings._replace(
            hessian_floor=self._cost.curvature_floor if has_floor else 0.0,
            score_unit=self.score_unit,
            gain_unit=min(max(root_of_gain, 1e-150), 1e150) ** 2,
            refits=self._refits,
        )

    def start_from(self, scores: NDArray) -> None:
        self._own.scores[:] = scores.ravel() - self._offset
        self._refresh()
        self.begin_round()
        self.has_previous = False

    def begin_round(self) -> None:
        if self._follows_residuals:
            assert isinstance(self._cost, Huber)
            share, method = self._cost.quantile, self._conventions.leaf_method
            # A delta of 0, where most residuals are 0, would leave no gradient.
            self._cost.delta = self._quantiles.of_all(share, method, self._typical_size(), True) or self.error or 1.0
            self._own.cost = self._kernel()
            self._refresh()

    def _typical_size(self) -> float:
        """Of a residual now. The mean falls as the fit goes on, and the first median is safe from outliers."""
        return min(self.error, self.score_unit)

    def statistics(self, output: int = 0) -> Statistics:
        is_plain = self._writes_hessian and not self._conventions.l2_is_relative
        unit = self._unit / self._hessian_unit if is_plain else self._unit
        refit = self._refitted_leaves if self._refits else None
        return Statistics(self._own.gradient, self._own.hessian, self.total, unit, refit=refit)

    def _refitted_leaves(self, leaves: NDArray, n_leaves: int, rows: NDArray | None) -> NDArray:
        share, method = self._cost.leaf_quantile or 0.5, self._conventions.leaf_method
        values = self._quantiles.by_leaf(leaves, n_leaves, rows, share, method, self._typical_size())
        if isinstance(self._cost, Huber):
            values += self._quantiles.clipped_means(values, self._cost.delta or 0.0)
        return values

    def costs_of(self, rows: NDArray) -> NDArray:
        """The present cost of each of these rows."""
        return self._cost.value(self._targets[rows], self._own.scores[rows])

    def take(self, output: int, hypothesis: Hypothesis) -> None:
        self.propose(hypothesis.output, False)

    @property
    def has_gradient(self) -> bool:
        return self.total >= MIN_GRADIENT

    def aim(self, momentum: float) -> None:
        super().aim(momentum)
        self.curvature /= self.score_unit  # This brings it to the gradient's scale.

    def step(self, step: float) -> None:
        is_first, self._stepped, self.has_previous = not self._stepped, True, True
        self.falls.append(step * self.descent + (0 if is_first else self.falls.pop()))
        self._move(step, is_first)

    def _refresh(self) -> None:
        self._move(0.0, False)

    def _move(self, step: float, remembers_gradient: bool) -> None:
        cost, self.total, error = self._passes.step(step, remembers_gradient)
        self.cost, self.error = cost / self._total_weight, error / self._total_weight
