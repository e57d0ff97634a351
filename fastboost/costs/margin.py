"""Margin costs C(m), where the margin m = yF is the score times the label, -1 or +1.

To add one, derive from `MarginCost`, write `value` and `derivative` with NumPy, and `register` it.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost._core.costs import margin_costs as kernels
from fastboost._registry import Registry
from fastboost.costs.base import Cost
from fastboost.model.links import Link


class MarginCost(Cost):
    """The base class of costs of the margin, m = yF, for a label y of -1 or +1 and a score F.

    A subclass defines `value` and `derivative`. Its methods take and return float64 arrays of one shape.

    Attributes
    ----------
    convex : bool, default=False
        Whether C is convex. The line search can then go straight for the only minimum.
    curvature_floor : float, default=0.25
        Newton steps use the hessian max(C'', curvature_floor |C'|), which bounds a leaf by 1 / curvature_floor.
    warm_up : int, default=0
        Rounds of ±1 learners to run on the logistic cost first, for a cost that would stall on its first stump.
    has_link : bool, default=True
        False if the score of least cost says nothing of the odds. A classifier then fits a link to held-out scores.

    References
    ----------
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting Algorithms as Gradient Descent", NIPS, 1999.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> class PseudoHinge(fb.costs.MarginCost):
    ...     convex = True
    ...     def value(self, margin):
    ...         return np.sqrt(1 + margin**2) - margin
    ...     def derivative(self, margin):
    ...         return margin / np.sqrt(1 + margin**2) - 1
    >>> fb.AnyBoostClassifier(PseudoHinge()).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[3]]).tolist()
    [1]
    """

    convex = False
    curvature_floor = 0.25
    warm_up = 0
    has_link = True

    def value(self, margin: NDArray) -> NDArray:
        """The cost, which should not be negative.

        Parameters
        ----------
        margin : ndarray
            Each row's score times its label.

        Returns
        -------
        ndarray
            C at each margin.
        """
        raise NotImplementedError(f"{type(self).__name__} must define value(margin)")

    def derivative(self, margin: NDArray) -> NDArray:
        """The cost's derivative, which is negative where a larger margin is better.

        Parameters
        ----------
        margin : ndarray
            Each row's score times its label.

        Returns
        -------
        ndarray
            C' at each margin.
        """
        raise NotImplementedError(f"{type(self).__name__} must define derivative(margin)")

    def second_derivative(self, margin: NDArray) -> NDArray:
        """The cost's second derivative. The default is a central difference of `derivative`.

        Parameters
        ----------
        margin : ndarray
            Each row's score times its label.

        Returns
        -------
        ndarray
            C'' at each margin.
        """
        # A step near the cube root of the machine's precision balances rounding against the formula's own error.
        return (self.derivative(margin + 1e-5) - self.derivative(margin - 1e-5)) / 2e-5

    def probability(self, score: NDArray) -> NDArray:
        """The probability of the label +1. The default is the one at which the score has the least expected cost.

        Parameters
        ----------
        score : ndarray
            Each row's score F.

        Returns
        -------
        ndarray
            By default C'(-F) / (C'(F) + C'(-F)).
        """
        with np.errstate(all="ignore"):
            against, towards = self.derivative(-score), self.derivative(score)
            share = against / (against + towards)
        # Where both derivatives vanish or overflow, the score's sign decides.
        return np.clip(np.where(np.isfinite(share), share, (1 + np.sign(score)) / 2), 0, 1)

    @property
    def link(self) -> Link:
        """What a fitted model keeps, to turn its scores into probabilities."""
        return Link("custom", function=self.probability)

    def kernel(self) -> kernels.CostKernel:
        """The object through which the compiled passes over the rows evaluate this cost."""
        return kernels.PythonKernel(self)


class CompiledCost(MarginCost):
    """The base class of the built-in costs, whose formulas are compiled.

    A subclass that overrides a formula is evaluated through its Python methods, like any other `MarginCost`.

    Parameters
    ----------
    curvature_floor : float, optional
        Replaces the class's own; see `MarginCost`.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Logistic(curvature_floor=0.5)
    Logistic(curvature_floor=0.5)
    """

    convex = True
    name: str
    link: Link

    def __init__(self, curvature_floor: float | None = None) -> None:
        if curvature_floor is not None:
            self.curvature_floor = curvature_floor

    def _tabulate(self, margin: ArrayLike) -> Any:
        """C, -C' and C'', stacked."""
        return kernels.compiled(self.name).tabulate(np.asarray(margin))

    def value(self, margin: ArrayLike) -> NDArray:
        return self._tabulate(margin)[0]

    def derivative(self, margin: ArrayLike) -> NDArray:
        return -self._tabulate(margin)[1]

    def second_derivative(self, margin: ArrayLike) -> NDArray:
        return self._tabulate(margin)[2]

    def probability(self, score: NDArray) -> NDArray:
        return self.link.positive(np.asarray(score, float))

    def kernel(self) -> kernels.CostKernel:
        return super().kernel() if self._changes_formulas_of(CompiledCost) else kernels.compiled(self.name)


registry: Registry[MarginCost] = Registry("cost", MarginCost)


@registry.register("exponential")
class Exponential(CompiledCost):
    """AdaBoost's cost, e^-m. The score is half the log-odds.

    Its name is "exponential".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] Y. Freund and R. Schapire, "A Decision-Theoretic Generalization of On-Line Learning and an Application to
           Boosting", Journal of Computer and System Sciences, 1997.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Exponential().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [2.718, 1.0, 0.135]
    """

    name, link = "exponential", Link("logistic", 2.0)


@registry.register("logistic")
class Logistic(CompiledCost):
    """LogitBoost's cost, ln(1 + e^-m), scaled so that the score is the log-odds.

    Its name is "logistic".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] J. Friedman, T. Hastie and R. Tibshirani, "Additive Logistic Regression: a Statistical View of Boosting",
           Annals of Statistics, 2000.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Logistic().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [1.313, 0.693, 0.127]
    """

    name, link = "logistic", Link("logistic")


@registry.register("madaboost")
class MadaBoost(CompiledCost):
    """1 - m below 0 and e^-m above, so that no row's weight grows past its start.

    Its name is "madaboost".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] C. Domingo and O. Watanabe, "MadaBoost: A Modification of AdaBoost", COLT, 2000.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.MadaBoost().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [2.0, 1.0, 0.135]
    """

    name, link = "madaboost", Link("logistic")


@registry.register("squared")
class Squared(CompiledCost):
    """(1 - m)^2 / 2, which is least squares on the labels. It also charges for margins above 1.

    Its name is "squared".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] P. Bühlmann and B. Yu, "Boosting with the L2 Loss: Regression and Classification", JASA, 2003.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Squared().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [2.0, 0.5, 0.5]
    """

    name, link = "squared", Link("linear")


@registry.register("squared_hinge")
class SquaredHinge(CompiledCost):
    """max(0, 1 - m)^2 / 2, under which rows with a margin of 1 or more have no weight.

    Its name is "squared_hinge".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] T. Zhang, "Statistical Behavior and Consistency of Classification Methods Based on Convex Risk
           Minimization", Annals of Statistics, 2004.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.SquaredHinge().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [2.0, 0.5, 0.0]
    """

    name, link = "squared_hinge", Link("linear")


@registry.register("smoothed_hinge")
class SmoothedHinge(CompiledCost):
    """1/2 - m below 0, and the squared hinge above, so that a row's weight is bounded.

    Its name is "smoothed_hinge".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] J. Rennie and N. Srebro, "Fast Maximum Margin Matrix Factorization for Collaborative Prediction",
           ICML, 2005.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.SmoothedHinge().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [1.5, 0.5, 0.0]
    """

    name, link = "smoothed_hinge", Link("hinge")


@registry.register("savage")
class Savage(CompiledCost):
    """1 / (1 + e^2m)^2. It is bounded, so rows that are far on the wrong side lose their weight.

    Its name is "savage".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 0.25.

    References
    ----------
    .. [1] H. Masnadi-Shirazi and N. Vasconcelos, "On the Design of Loss Functions for Classification: theory,
           robustness to outliers, and SavageBoost", NIPS, 2008.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Savage().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [0.776, 0.25, 0.0]
    """

    name, link, convex = "savage", Link("logistic", 2.0), False


@registry.register("sigmoid")
class Sigmoid(CompiledCost):
    """1 - tanh m, a smooth form of the 0/1 loss.

    Its derivative is even, so its scores say nothing of the odds, and a classifier fits a link. Alone it would stall
    on its first stump, so the first 20 rounds descend the logistic cost.

    Its name is "sigmoid".

    Parameters
    ----------
    curvature_floor : float, optional
        The hessian is never less than this times the size of the gradient. The default is 1.

    References
    ----------
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting Algorithms as Gradient Descent", NIPS, 1999.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Sigmoid().value([-1.0, 0.0, 2.0]).round(3).tolist()
    [1.762, 1.0, 0.036]
    """

    name, link, convex = "sigmoid", Link("logistic", 2.0), False
    curvature_floor, warm_up, has_link = 1.0, 20, False
