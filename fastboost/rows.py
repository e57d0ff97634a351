"""The state of the training rows during a fit, as optimizers and weak learners see it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs.margins import Margins
from fastboost._core.costs.passes import Passes, newton_sums
from fastboost.costs import MarginCost
from fastboost.data.shards import ALONE, Shards

#: What `Rows.inner` multiplies, in the order of the kernel's enum
VECTORS = ("gradient", "previous_gradient", "hypothesis", "direction")

#: No step moves a margin further than this: AdaBoost's step at an error of 1e-10.
MAX_MOVE = 0.5 * math.log((1 - 1e-10) / 1e-10)

#: A smaller edge, as a share of the total weight, is rounding error.
MIN_EDGE = 1e-10

#: Under the exponential cost, a stump's step only multiplies the gradient, which saves an exponential for each row.
#: Rounding then builds up with each round and with the size of its move. At this much, which is at most 128 rounds,
#: the gradient is worked out afresh from the margins.
MAX_ROUNDING = 32


class Statistics(NamedTuple):
    """All that a weak learner is told of the rows.

    Attributes
    ----------
    gradient : ndarray
        The negative gradient of the cost in each row's score, times the row's weight.
    hessian : ndarray or None
        The second derivative, likewise weighted. None stands for the size of the gradient.
    total : float
        The sum of the gradient's sizes, which is the scale of a leaf's smoothing.
    unit : float
        What a row of weight 1 adds to the gradient where the cost's slope is 1. It is the scale of the l2 penalty.
    steps : tuple of two floats, optional
        Given if all that changed the gradient since the last round was a stump under the exponential cost: what it
        added to the scores on its left and on its right. The stump search then updates its histograms in place.
    refit : callable, optional
        Gives a tree's leaves their values, where the gradient decides only its splits. It takes each row's leaf, the
        number of leaves, and the rows that the tree was grown on, or None for all.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.rows import Statistics
    >>> Statistics(np.array([0.5, -0.25, 0.25]), None, total=1.0, unit=1.0).of_rows([0, 1]).gradient.tolist()
    [0.5, -0.25, 0.0]
    """

    gradient: NDArray
    hessian: NDArray | None
    total: float
    unit: float
    steps: tuple[float, float] | None = None
    refit: Callable[[NDArray, int, NDArray | None], NDArray] | None = None

    def of_rows(self, rows: NDArray | None) -> "Statistics":
        """The same statistics, with 0 for all rows but some.

        Parameters
        ----------
        rows : ndarray or None
            The rows to keep, as indices or as a mask. None keeps all.
        """
        if rows is None:
            return self
        seen = np.zeros(len(self.gradient))
        seen[rows] = 1
        hessian = None if self.hessian is None else self.hessian * seen
        return self._replace(gradient=self.gradient * seen, hessian=hessian, steps=None)


class StumpOutput(NamedTuple):
    """A stump's output on the training rows, in a form that saves two passes over them.

    Attributes
    ----------
    sides : ndarray of int8
        For each row, 0 on the left and -1 on the right.
    left, right : float
        The two leaves' values.
    agreement : tuple of four floats
        What `Rows` would find for `agreeing`, `differing`, `curvature` and `peak`. The search has these already.
    """

    sides: NDArray
    left: float
    right: float
    agreement: tuple[float, float, float, float]


class TreeOutput(NamedTuple):
    """A tree's output on the training rows, in a form that saves passes over them.

    Attributes
    ----------
    leaves : ndarray of uint16
        Each row's leaf.
    values : ndarray
        Each leaf's value.
    sums : ndarray of shape (n_leaves, 2) or None
        Each leaf's sum of the gradient and of the hessian, if the tree was grown on those of all the rows.
    """

    leaves: NDArray
    values: NDArray
    sums: NDArray | None


class _AllReduced:
    """`Passes` whose sums run over all the shards."""

    def __init__(self, own: Passes, shards: Shards) -> None:
        self._own, self._shards = own, shards

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._own, name)
        if name in ("step", "probe", "inner"):
            return lambda *arguments: self._shards.sum(attribute(*arguments)).tolist()
        if name in ("aim", "agreement"):
            return lambda *arguments: self._with_peak(attribute(*arguments))
        return attribute

    def _with_peak(self, results: tuple[float, ...]) -> list[float]:
        """The last result is a maximum, and the others are sums."""
        return np.append(*self._shards.combine(results[:-1], results[-1])).tolist()


class RowState:
    """What a booster keeps for each row. It applies the weights, and its sums run over all the shards.

    Attributes
    ----------
    cost, error : float
        Their weighted means, at the present scores.
    """

    cost: float
    error: float

    def statistics(self) -> Statistics:
        """What the next weak learner is to fit."""
        raise NotImplementedError

    def step(self, step: float) -> None:
        """Move the scores along the direction that was last set.

        Parameters
        ----------
        step : float
            The multiple of the direction to add.
        """
        raise NotImplementedError


class Rows(RowState):
    """The training rows with their weights and scores, under one cost. This is all that an optimizer sees.

    A round is `propose`, `aim` and `step`, which the booster calls. An optimizer reads the attributes, and may call
    `inner`, `derivatives` and `cost_at`. Below, r is the weighted negative gradient, h is the hypothesis (the round's
    weak learner on each row), and d is the direction. All sums share one scale, which is arbitrary: use their ratios.

    Classifiers make `MarginRows`, and regressors `RegressionRows`.

    Parameters
    ----------
    weights : ndarray or None
        A positive weight for each row.
    n_rows : int
        The number of rows.
    memory : bool
        Whether to keep the previous direction and gradient, which momentum needs.
    shards : Shards
        On Dask, what adds the other workers' sums to these rows' own.

    Attributes
    ----------
    cost : float
        The weighted mean cost.
    error : float
        The weighted share of the rows whose score has the wrong sign. In regression, the mean absolute error.
    total : float
        The sum of |r|.
    edge : float
        <r, h>.
    peak : float
        The largest |h|.
    descent : float
        <r, d>, the rate at which the cost falls along the direction.
    curvature : float
        The sum of the hessian times d^2.
    reach : float
        The largest |d|, which is the furthest that a step of 1 moves any score.
    score_unit : float
        A move of a score over which the cost bends: 1 for margins and under the log link, or else a typical residual.
    max_move : float
        The furthest that a line search should move any score.
    is_discrete : bool
        Whether d is ±1 on every row.
    has_previous : bool
        Whether there is a previous gradient, on the scale of the present one.
    convex, is_exponential : bool
        Whether the cost is convex, and whether it is the built-in exponential cost.
    """

    cost: float
    error: float
    total: float
    edge: float
    peak: float
    descent: float
    curvature: float
    reach: float
    is_discrete: bool
    has_previous: bool
    convex: bool
    is_exponential, score_unit, max_move = False, 1.0, MAX_MOVE

    def __init__(self, weights: NDArray | None, n_rows: int, memory: bool, shards: Shards) -> None:
        self._unit, self._shards = 1.0, shards
        if weights is not None:
            # Dividing by a power of two is exact, and equal weights are no weights.
            heaviest, minus_lightest = shards.max([weights.max(), -weights.min()])
            equal = heaviest == -minus_lightest
            self._unit = 1 / heaviest if equal else 0.5 ** math.frexp(heaviest)[1]
            weights = None if equal else weights * self._unit
        self._total_weight = float(shards.sum(n_rows if weights is None else weights.sum()))
        self._weights, self._memory = weights, memory
        self._stump: tuple[float, float] | None = None
        self._agreement: tuple[float, ...] | None = None
        self._stepped = False
        self._cost_scale = 1.0  # The exponential cost is multiplied by this, to stay in range.
        self.descent = self.reach = 0.0

    def _use(self, own: Passes) -> None:
        self._passes: Any = own if self._shards.is_alone else _AllReduced(own, self._shards)

    @property
    def has_edge(self) -> bool:
        """Whether the hypothesis leads downhill, by more than rounding."""
        return self.edge > MIN_EDGE * self.peak * self.total

    @property
    def agreeing(self) -> float:
        """The sum of |r h| over the rows where h has the sign of r. Read it before the round's step."""
        return self._signed_sums()[0]

    @property
    def differing(self) -> float:
        """The same over the other rows. `agreeing - differing` is the edge."""
        return self._signed_sums()[1]

    def _signed_sums(self) -> tuple[float, ...]:
        """A Newton tree's leaves tell all that its step needs, so this pass is made only on request."""
        if self._agreement is None:
            self._agreement = self._passes.agreement()
        return self._agreement

    def propose(self, hypothesis: NDArray | StumpOutput | TreeOutput, discrete: bool) -> None:
        """Take this round's hypothesis.

        Parameters
        ----------
        hypothesis : ndarray, StumpOutput or TreeOutput
            The weak learner's value on each row.
        discrete : bool
            Whether every value is ±1.
        """
        self._stump, self._agreement, self._discrete = None, None, discrete
        if isinstance(hypothesis, StumpOutput):
            sides, left, right, self._agreement = hypothesis
            self._stump = left, right
            self._passes.propose_sides(sides, left, right)
        elif isinstance(hypothesis, TreeOutput):
            leaves, values, sums = hypothesis
            self._passes.propose_leaves(leaves, values)
            if sums is not None:
                self.edge, self._curvature, self.peak = newton_sums(values, sums)
                return
        else:
            self._passes.propose(hypothesis)
        agreeing, differing, self._curvature, self.peak = self._signed_sums()
        self.edge = agreeing - differing

    def inner(self, first: str, second: str) -> float:
        """An inner product over the rows, in which a row of weight 2 counts as two rows.

        Parameters
        ----------
        first, second : {"gradient", "previous_gradient", "hypothesis", "direction"}
            The two vectors. Gradients are negative ones. Only an optimizer that defines `momentum` has a previous one.

        Returns
        -------
        float
            The product, on the scale of the other sums.
        """
        if first not in VECTORS or second not in VECTORS:
            raise ValueError(f"inner takes two of {VECTORS}; got {first!r} and {second!r}")
        return self._passes.inner(VECTORS.index(first), VECTORS.index(second))

    def aim(self, momentum: float) -> None:
        """Set the direction to the hypothesis, plus some of the previous direction.

        Parameters
        ----------
        momentum : float
            The multiple of the previous direction.
        """
        if momentum and not self._memory:
            raise ValueError("the fitted rounds have momentum, so a warm start needs an optimizer that has it too")
        self.is_discrete, self._stepped = self._discrete and momentum == 0, False
        if self._memory:
            self.descent, self.curvature, self.reach = self._passes.aim(momentum)
        else:
            self.descent, self.curvature, self.reach = self.edge, self._curvature, self.peak

    def derivatives(self, step: float) -> tuple[float, float]:
        """The cost's derivatives along the direction, at a trial step. The scores do not move.

        Parameters
        ----------
        step : float
            The multiple of the direction to try.

        Returns
        -------
        first, second : float
            The two derivatives, on the scale of the other sums. At a step of 0, the first is `-descent`.
        """
        return self._passes.probe(step, False)

    def cost_at(self, step: float) -> float:
        """What `cost` would be after a trial step. The scores do not move.

        Parameters
        ----------
        step : float
            The multiple of the direction to try.

        Returns
        -------
        float
            The weighted mean cost.
        """
        return self._passes.probe(step, True) / self._total_weight / self._cost_scale


class MarginRows(Rows):
    """Labels of ±1 under a margin cost.

    Parameters
    ----------
    labels : ndarray of int8
        -1 or +1 for each row. The scores start at 0.
    weights : ndarray or None
        A positive weight for each row.
    cost : MarginCost
        The cost to descend.
    curvature : bool, default=False
        Whether to compute the hessian. Otherwise the size of the gradient stands for it.
    memory : bool, default=False
        Whether to keep the previous direction and gradient, which momentum needs.
    n_threads : int, default=1
        The threads for each pass over the rows. No result depends on it.
    shards : Shards, optional
        On Dask, what adds the other workers' sums to these rows' own.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> from fastboost.rows import MarginRows
    >>> rows = MarginRows(np.array([1, 1, -1, -1], np.int8), None, fb.costs.Exponential())
    >>> rows.propose(np.array([1.0, 1.0, 1.0, -1.0]), discrete=True)  # right on three rows of four
    >>> rows.aim(0.0)
    >>> rows.differing / rows.total
    0.25
    >>> rows.step(fb.optimizers.line_search(rows))
    >>> round(rows.cost, 3), rows.error
    (0.866, 0.25)
    """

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
        super().__init__(weights, len(labels), memory, shards)
        self.labels, self._kernel = labels, cost.kernel()
        self.is_exponential, self.convex = self._kernel.is_exponential, cost.convex
        self.hessian_floor = cost.curvature_floor
        # The exponential cost's hessian is the size of its gradient, so it needs no array unless the floor is higher.
        curvature = curvature and not (self.is_exponential and self.hessian_floor <= 1)
        self.has_hessian, self._multiplies = curvature, self.is_exponential and not memory and not curvature
        self._use(Margins(labels, self._weights, self._kernel, self.hessian_floor, curvature, memory, n_threads))
        self._steps: tuple[float, float] | None
        self._rounding = 0.0
        self.step(0.0)
        self.has_previous = False

    @property
    def margins(self) -> NDArray:
        """Each row's score times its label."""
        return self._passes.margins

    def statistics(self) -> Statistics:
        return Statistics(
            self._passes.gradient, self._passes.hessian, self.total, self._unit * self._cost_scale, self._steps
        )

    def moments(self) -> tuple[float, float]:
        """The mean margin, and the mean of its square."""
        weighted = self.margins if self._weights is None else self.margins * self._weights
        return tuple(
            np.divide(self._shards.sum([weighted.sum(), np.einsum("i,i", weighted, self.margins)]), self._total_weight)
        )

    def positive_shares(self, n_outputs: int) -> NDArray:
        """The weighted share of the labels that are +1, for each output.

        Parameters
        ----------
        n_outputs : int
            How many labels lie side by side for each row of the data.
        """
        weights = None if self._weights is None else self._weights[::n_outputs]
        return self._shards.mean((self.labels > 0).reshape(-1, n_outputs).T, weights)

    def shrink(self, factor: float) -> None:
        """Multiply the scores. The next `step` brings the sums up to date.

        Parameters
        ----------
        factor : float
            What to multiply them by.
        """
        self._passes.margins[:] *= factor
        self._stump = None

    def step(self, step: float) -> None:
        """Move the scores along the direction. Further calls in one round correct the first.

        Parameters
        ----------
        step : float
            The multiple of the direction to add.
        """
        stump, first = self._stump, not self._stepped
        self._stepped, self._steps, self.has_previous = True, None, True
        self._rounding += 0.25 + abs(step) * self.reach
        if stump and first and self._multiplies and self._rounding < MAX_ROUNDING:
            cost, self.total, wrong = self._passes.multiply(step)
            self._steps = (step * stump[0], step * stump[1])
        else:
            cost, self.total, wrong = self._passes.step(step, first)
            self._rounding = 0.0
        if self.is_exponential and not 1e-20 < self.total < 1e20:
            # Rescale so that the heaviest row's exponential is 1, long before a sum of squares could leave float64.
            # The scale itself is clipped, since e^710 overflows.
            self._kernel.shift = shift = -self._shards.max(-self.margins.min())
            self._cost_scale, self.has_previous, self._steps = math.exp(min(max(shift, -600), 600)), False, None
            cost, self.total, wrong = self._passes.step(0.0, False)
        self.cost, self.error = cost / self._total_weight / self._cost_scale, wrong / self._total_weight
