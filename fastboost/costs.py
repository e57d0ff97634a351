"""Margin costs C(m), where the margin m = yF is the score times the label, -1 or +1.

To add one, derive from `MarginCost`, write `value` and `derivative` with NumPy, and `register` it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.costs import margin_costs as kernels
from fastboost._registry import Registry
from fastboost.model.links import Link


class MarginCost:
    """A cost of the margin. Its methods take and return float64 arrays of one shape."""

    #: Whether C is convex. The line search can then go straight for the only minimum.
    convex = False
    #: kappa in the safe curvature max(C'', kappa |C'|), which bounds a Newton leaf by 1 / kappa.
    curvature_floor = 0.25
    #: Rounds of ±1 learners to run on the logistic cost first, for a cost that would stall on its first stump.
    warm_up = 0
    #: False if the cost's minimiser says nothing of the odds. A classifier then fits its link to held-out scores.
    has_link = True

    def value(self, margin: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} must define value(margin)")

    def derivative(self, margin: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} must define derivative(margin)")

    def second_derivative(self, margin: NDArray) -> NDArray:
        """C''. The default is a central difference of `derivative`."""
        return (self.derivative(margin + 1e-5) - self.derivative(margin - 1e-5)) / 2e-5

    def probability(self, score: NDArray) -> NDArray:
        """P(y = +1) at a score F. The default is the link that the cost calibrates, C'(-F) / (C'(F) + C'(-F))."""
        with np.errstate(all="ignore"):
            against, towards = self.derivative(-score), self.derivative(score)
            share = against / (against + towards)
        return np.clip(np.where(np.isfinite(share), share, (1 + np.sign(score)) / 2), 0, 1)

    @property
    def link(self) -> Link:
        return Link("custom", function=self.probability)

    def kernel(self) -> kernels.CostKernel:
        return kernels.PythonKernel(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


class CompiledCost(MarginCost):
    """A cost whose formulas are in the compiled core."""

    convex = True
    name: str
    link: Link

    def __init__(self, curvature_floor: float | None = None) -> None:
        if curvature_floor is not None:
            self.curvature_floor = curvature_floor

    def _tabulate(self, margin: NDArray) -> Any:
        return kernels.compiled(self.name).tabulate(margin)

    def value(self, margin: NDArray) -> NDArray:
        return self._tabulate(margin)[0]

    def derivative(self, margin: NDArray) -> NDArray:
        return -self._tabulate(margin)[1]

    def second_derivative(self, margin: NDArray) -> NDArray:
        return self._tabulate(margin)[2]

    def probability(self, score: NDArray) -> NDArray:
        return self.link.positive(np.asarray(score, float))

    def kernel(self) -> kernels.CostKernel:
        formulas = ("value", "derivative", "second_derivative")
        if any(getattr(type(self), name) is not getattr(CompiledCost, name) for name in formulas):
            return super().kernel()  # a subclass changed the mathematics
        return kernels.compiled(self.name)


registry: Registry[MarginCost] = Registry("cost", MarginCost)
register, get, names = registry.register, registry.get, registry.names


@register("exponential")
class Exponential(CompiledCost):
    """e^-m: AdaBoost's cost."""

    name, link = "exponential", Link("logistic", 2.0)


@register("logistic")
class Logistic(CompiledCost):
    """ln(1 + e^-m): LogitBoost's cost, scaled so that the score is the log-odds."""

    name, link = "logistic", Link("logistic")


@register("madaboost")
class MadaBoost(CompiledCost):
    """1 - m below 0 and e^-m above, so that no row's weight grows past its start."""

    name, link = "madaboost", Link("logistic")


@register("squared")
class Squared(CompiledCost):
    """(1 - m)^2 / 2."""

    name, link = "squared", Link("linear")


@register("squared_hinge")
class SquaredHinge(CompiledCost):
    """max(0, 1 - m)^2 / 2."""

    name, link = "squared_hinge", Link("linear")


@register("smoothed_hinge")
class SmoothedHinge(CompiledCost):
    """1/2 - m below 0, and the squared hinge above."""

    name, link = "smoothed_hinge", Link("hinge")


@register("savage")
class Savage(CompiledCost):
    """1 / (1 + e^2m)^2: bounded, so that far-off wrong labels stop pulling."""

    name, link, convex = "savage", Link("logistic", 2.0), False


@register("sigmoid")
class Sigmoid(CompiledCost):
    """1 - tanh m. Its derivative is even, so it calibrates no link."""

    name, link, convex = "sigmoid", Link("logistic", 2.0), False
    curvature_floor, warm_up, has_link = 1.0, 20, False
