"""The training rows, as optimizers see them: sums, inner products, derivatives along a direction, and a step."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.margins import Margins
from fastboost.costs import MarginCost
from fastboost.data.shards import ALONE, Shards

VECTORS = ("gradient", "previous_gradient", "hypothesis", "direction")

#: Weights are multiplied from round to round, and worked out afresh from the margins when the moves add up to this.
MAX_STRAIN = 32


class Statistics(NamedTuple):
    """All that a weak learner is told."""

    gradient: NDArray  # r = -s y C'(m)
    hessian: NDArray | None  # q; None means |r|
    total: float  # the sum of |r|
    unit: float  # what a row of weight 1 adds to r where |C'| = 1
    #: If r changed only by a stump's step under the exponential cost: that step on the left and on the right.
    steps: tuple[float, float] | None = None

    def of_rows(self, rows: NDArray | None) -> "Statistics":
        """With 0 for all rows but these."""
        if rows is None:
            return self
        seen = np.zeros(len(self.gradient))
        seen[rows] = 1
        hessian = None if self.hessian is None else self.hessian * seen
        return self._replace(gradient=self.gradient * seen, hessian=hessian, steps=None)


class StumpOutput(NamedTuple):
    """A stump's output on the training rows, in a form that saves two passes over them."""

    sides: NDArray  # for each row, 0 on the left and -1 on the right
    left: float
    right: float
    agreement: tuple[float, float, float, float]  # as `Margins.agreement` would give it


class _PooledMargins:
    """`Margins` whose sums run over all the shards."""

    def __init__(self, own: Margins, shards: Shards) -> None:
        self._own, self._shards = own, shards

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._own, name)
        if name in ("step", "probe", "inner"):
            return lambda *arguments: self._shards.sum(attribute(*arguments)).tolist()
        if name in ("aim", "agreement"):
            return lambda *arguments: self._with_peak(attribute(*arguments))
        return attribute

    def _with_peak(self, results: tuple[float, ...]) -> list[float]:
        return np.append(*self._shards.combine(results[:-1], results[-1])).tolist()


class RowState:
    """What a booster keeps for each row. It alone sees the weights and the shards, so its sums cover all the rows."""

    #: The weighted means of the cost and of the error
    cost: float
    error: float

    def statistics(self) -> Statistics:
        """What the next weak learner is to fit."""
        raise NotImplementedError

    def step(self, step: float) -> None:
        """Move the scores along the direction that was last set."""
        raise NotImplementedError


class Rows(RowState):
    """Labels of ±1, sample weights and scores, under one cost.

    A round is `propose`, `aim`, `step`. All sums share one scale, which is arbitrary: use their ratios.
    """

    #: The weighted mean cost, the weighted share of wrong rows, and the sum of |r|.
    cost: float
    error: float
    total: float
    #: For the hypothesis h: the sum of |r h| over the rows where it has the gradient's sign, and over the others.
    agreeing: float
    differing: float
    #: For the direction d: <r, d>, the sum of q d^2, max |d|, and whether d is ±1 everywhere.
    descent: float
    curvature: float
    reach: float
    is_discrete: bool

    def __init__(
        self,
        labels: NDArray,
        weights: NDArray | None,
        cost: MarginCost,
        *,
        curvature: bool = False,
        memory: bool = False,
        n_threads: int = 1,
        shards: Shards = ALONE,
    ) -> None:
        """`curvature` asks for q, and `memory` for directions that build on the one before."""
        self._unit, self._shards = 1.0, shards
        if weights is not None:
            # Dividing by a power of two is exact, and equal weights are no weights.
            heaviest, minus_lightest = shards.max([weights.max(), -weights.min()])
            equal = heaviest == -minus_lightest
            self._unit = 1 / heaviest if equal else 0.5 ** math.frexp(heaviest)[1]
            weights = None if equal else weights * self._unit
        self._weight = float(shards.sum(len(labels) if weights is None else weights.sum()))
        self._kernel, self._memory = cost.kernel(), memory
        self.labels, self._weights = labels, weights
        self.is_exponential, self.convex = self._kernel.is_exponential, cost.convex
        self.hessian_floor = cost.curvature_floor
        curvature = curvature and not (self.is_exponential and self.hessian_floor <= 1)  # there q = |r|
        self.has_hessian, self._multiplies = curvature, self.is_exponential and not memory and not curvature
        own = Margins(labels, weights, self._kernel, self.hessian_floor, curvature, memory, n_threads)
        self._margins: Any = own if shards.is_alone else _PooledMargins(own, shards)
        self._stump: tuple[float, float] | None = None
        self._steps: tuple[float, float] | None
        self._stepped = False
        self._boost = 1.0  # the exponential cost is scaled by this, to stay in range
        self.descent = self.reach = self._strain = 0.0
        self.step(0.0)
        self.has_previous = False

    @property
    def margins(self) -> NDArray:
        return self._margins.margins

    def statistics(self) -> Statistics:
        return Statistics(
            self._margins.gradient, self._margins.hessian, self.total, self._unit * self._boost, self._steps
        )

    def propose(self, hypothesis: NDArray | StumpOutput, discrete: bool) -> None:
        """Take this round's weak learner, by its value on each row."""
        if isinstance(hypothesis, StumpOutput):
            sides, left, right, self._agreement = hypothesis
            self._stump = left, right
            self._margins.propose_sides(sides, left, right)
        else:
            self._margins.propose(hypothesis)
            self._stump, self._agreement = None, self._margins.agreement()
        self.agreeing, self.differing, _, self.peak = self._agreement
        self._discrete = discrete

    def inner(self, first: str, second: str) -> float:
        """The inner product of two of "gradient", "previous_gradient", "hypothesis" and "direction"."""
        if first not in VECTORS or second not in VECTORS:
            raise ValueError(f"inner takes two of {VECTORS}; got {first!r} and {second!r}")
        return self._margins.inner(VECTORS.index(first), VECTORS.index(second))

    def aim(self, momentum: float) -> None:
        """Set the direction to h + momentum * direction."""
        if momentum and not self._memory:
            raise ValueError("the fitted rounds have momentum, so a warm start needs an optimizer that has it too")
        self.is_discrete, self._stepped = self._discrete and momentum == 0, False
        if self._memory:
            self.descent, self.curvature, self.reach = self._margins.aim(momentum)
        else:
            self.descent, self.curvature, self.reach = self.agreeing - self.differing, self._agreement[2], self.peak

    def derivatives(self, step: float) -> tuple[float, float]:
        """The cost's first and second derivative along the direction, `step` from here."""
        return self._margins.probe(step, False)

    def cost_at(self, step: float) -> float:
        """What `cost` would be, `step` along the direction."""
        return self._margins.probe(step, True) / self._weight / self._boost

    def moments(self) -> tuple[float, float]:
        """The mean margin, and the mean of its square."""
        weighted = self.margins if self._weights is None else self.margins * self._weights
        return tuple(
            np.divide(self._shards.sum([weighted.sum(), np.einsum("i,i", weighted, self.margins)]), self._weight)
        )

    def positive_shares(self, n_outputs: int) -> NDArray:
        """The weighted share of the labels that are +1, for each of some outputs that lie side by side."""
        weights = None if self._weights is None else self._weights[::n_outputs]
        return self._shards.mean((self.labels > 0).reshape(-1, n_outputs).T, weights)

    def shrink(self, factor: float) -> None:
        """Multiply the scores. The next `step` brings the sums up to date."""
        self._margins.margins[:] *= factor
        self._stump = None

    def step(self, step: float) -> None:
        """Add `step` times the direction to the scores. Further calls in one round correct it."""
        stump, first = self._stump, not self._stepped
        self._stepped, self._steps, self.has_previous = True, None, True
        self._strain += 0.25 + abs(step) * self.reach
        if stump and first and self._multiplies and self._strain < MAX_STRAIN:
            cost, self.total, wrong = self._margins.multiply(step)
            self._steps = (step * stump[0], step * stump[1])
        else:
            cost, self.total, wrong = self._margins.step(step, first)
            self._strain = 0.0
        if self.is_exponential and not 1e-20 < self.total < 1e20:
            self._kernel.shift = shift = -self._shards.max(-self.margins.min())
            self._boost, self.has_previous, self._steps = math.exp(min(max(shift, -600), 600)), False, None
            cost, self.total, wrong = self._margins.step(0.0, False)
        self.cost, self.error = cost / self._weight / self._boost, wrong / self._weight
