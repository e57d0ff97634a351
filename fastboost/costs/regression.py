"""Regression costs C(y, F), of a target y and a score F. The prediction is F, or under the log link e^F."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost._core.costs import regression_costs as kernels
from fastboost._registry import Registry
from fastboost.costs.base import Cost


class RegressionCost(Cost):
    """The base class of costs of a numeric target y and a score F.

    A subclass defines `value` and `derivative`. Its methods take and return float64 arrays of one shape. A fit starts
    from the constant score of least cost.

    Attributes
    ----------
    link : {"identity", "log"}, default="identity"
        Whether the prediction is F, or e^F.
    targets : {"any", "non-negative", "positive"}, default="any"
        The range of y. A fit refuses other targets.
    convex : bool, default=False
        Whether C is convex in F. The line search can then go straight for the only minimum.
    curvature_floor : float, default=0.25
        Newton steps use a hessian of at least this times |C'|, which bounds a leaf by 1 / curvature_floor. Under the
        identity link that bound counts in residuals.
    leaf_quantile : float or None, default=None
        For a cost with no useful hessian. If it is set, trees are fitted to the gradient by least squares, and each
        leaf then takes this quantile of its rows' residuals, y - F. It needs the identity link.

    References
    ----------
    .. [1] J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics, 2001.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> class Expectile(fb.costs.RegressionCost):
    ...     convex = True
    ...     def value(self, y, score):
    ...         return np.where(y > score, 0.9, 0.1) * (y - score) ** 2
    ...     def derivative(self, y, score):
    ...         return np.where(y > score, 0.9, 0.1) * 2 * (score - y)
    >>> fb.AnyBoostRegressor(Expectile()).fit([[0], [0], [1], [1]], [0, 10, 20, 30]).predict([[0]]).round(1).tolist()
    [9.0]
    """

    link = "identity"
    targets = "any"
    convex = False
    curvature_floor = 0.25
    leaf_quantile: float | None = None

    def value(self, y: NDArray, score: NDArray) -> NDArray:
        """The cost.

        Parameters
        ----------
        y, score : ndarray
            Each row's target and score.

        Returns
        -------
        ndarray
            C for each row.
        """
        raise NotImplementedError(f"{type(self).__name__} must define value(y, score)")

    def derivative(self, y: NDArray, score: NDArray) -> NDArray:
        """The cost's derivative in the score, which is negative where a higher score is better.

        Parameters
        ----------
        y, score : ndarray
            Each row's target and score.

        Returns
        -------
        ndarray
            C' for each row.
        """
        raise NotImplementedError(f"{type(self).__name__} must define derivative(y, score)")

    def second_derivative(self, y: NDArray, score: NDArray) -> NDArray:
        """The cost's second derivative in the score. The default is a finite difference of `derivative`.

        Parameters
        ----------
        y, score : ndarray
            Each row's target and score.

        Returns
        -------
        ndarray
            C'' for each row.
        """
        step: Any = 1e-6
        if self.link == "identity":  # The step leads away from y, where many costs have a kink, and has y's unit.
            step = np.copysign(1e-6 * np.abs(score - y) + 1e-12 * np.abs(score) + 1e-150, score - y)
        near, far = score + step, score + 2 * step
        return (self.derivative(y, far) - self.derivative(y, near)) / (far - near)

    def kernel(self) -> kernels.RegressionKernel:
        """The object through which the compiled passes over the rows evaluate this cost."""
        return kernels.PythonKernel(self)

    def _check(self) -> None:
        """That the attributes go together. A subclass or a file may have set them to anything."""
        name, share = type(self).__name__, self.leaf_quantile
        if self.link not in ("identity", "log"):
            raise ValueError(f"{name}.link must be 'identity' or 'log'; got {self.link!r}")
        if self.targets not in ("any", "non-negative", "positive"):
            raise ValueError(f"{name}.targets must be 'any', 'non-negative' or 'positive'; got {self.targets!r}")
        if not 0 <= self.curvature_floor < np.inf:
            raise ValueError(f"{name}.curvature_floor must be a number from 0 up; got {self.curvature_floor!r}")
        if share is not None and not (0 < share < 1 and self.link == "identity"):
            raise ValueError(f"{name}.leaf_quantile must lie between 0 and 1, under the identity link; got {share!r}")

    def _check_lowest(self, lowest: float, argument: str) -> None:
        if (self.targets != "any" and lowest < 0) or (self.targets == "positive" and lowest == 0):
            raise ValueError(f"the cost {self!r} needs {self.targets} targets, but {argument} holds {lowest:g}")


class CompiledRegressionCost(RegressionCost):
    """The base of the built-in costs. A subclass that overrides a formula is evaluated through its Python methods."""

    convex = True
    name: str

    def _compiled(self) -> kernels.RegressionKernel:
        return kernels.compiled(self.name, 0.0)

    def _tabulate(self, y: ArrayLike, score: ArrayLike) -> Any:
        """C, -C' and C'', stacked."""
        return self._compiled().tabulate(y, score)

    def value(self, y: ArrayLike, score: ArrayLike) -> NDArray:
        return self._tabulate(y, score)[0]

    def derivative(self, y: ArrayLike, score: ArrayLike) -> NDArray:
        return -self._tabulate(y, score)[1]

    def second_derivative(self, y: ArrayLike, score: ArrayLike) -> NDArray:
        return self._tabulate(y, score)[2]

    def kernel(self) -> kernels.RegressionKernel:
        return super().kernel() if self._changes_formulas_of(CompiledRegressionCost) else self._compiled()


def _between(low: float, high: float, name: str, value: Any) -> float:
    if not (isinstance(value, numbers.Real) and low < float(value) < high):
        raise ValueError(f"{name} must be a number in ({low}, {high}); got {value!r}")
    return float(value)


registry: Registry[RegressionCost] = Registry("regression cost", RegressionCost)


@registry.register("squared_error")
class SquaredError(CompiledRegressionCost):
    """(y - F)^2 / 2, whose best prediction is the mean.

    Its name is "squared_error".

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.SquaredError().value(1.0, [-1.0, 1.0, 2.0]).tolist()
    [2.0, 0.0, 0.5]
    """

    name = "squared_error"


@registry.register("absolute_error")
class AbsoluteError(CompiledRegressionCost):
    """|y - F|, whose best prediction is the median. An outlier counts for no more than any other row.

    Its name is "absolute_error".

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.AbsoluteError().value(1.0, [-1.0, 1.0, 2.0]).tolist()
    [2.0, 0.0, 1.0]
    """

    name, leaf_quantile = "absolute_error", 0.5


@registry.register("huber")
class Huber(CompiledRegressionCost):
    """The squared error for residuals within delta of 0, and its tangents beyond, so that outliers pull less.

    Its name is "huber". A leaf takes its median residual, plus the mean distance from that, with each cut to delta.

    Parameters
    ----------
    delta : float, optional
        Where the cost turns from a square to a line, in the unit of y. By default it follows the residuals.
    quantile : float, default=0.9
        Without `delta`, each round takes this quantile of the residuals' sizes for it.

    References
    ----------
    .. [1] J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics, 2001.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Huber(delta=1.0).value(1.0, [-1.0, 1.0, 2.0]).tolist()
    [1.5, 0.0, 0.5]
    """

    name, leaf_quantile = "huber", 0.5

    def __init__(self, delta: float | None = None, quantile: float = 0.9) -> None:
        self.delta = None if delta is None else _between(0, np.inf, "delta", delta)
        self.quantile = _between(0, 1, "quantile", quantile)

    def _compiled(self) -> kernels.RegressionKernel:
        return kernels.compiled(self.name, np.inf if self.delta is None else self.delta)

    def _tabulate(self, y: ArrayLike, score: ArrayLike) -> Any:
        delta = self.delta or np.quantile(np.abs(np.subtract(y, score)), self.quantile, method="averaged_inverted_cdf")
        return kernels.compiled(self.name, delta).tabulate(y, score)


@registry.register("quantile")
class Quantile(CompiledRegressionCost):
    """The pinball cost: q (y - F) where y is above F, and (1 - q) (F - y) below. Its best prediction is a quantile.

    Its name is "quantile".

    Parameters
    ----------
    quantile : float, default=0.5
        q, the share of the targets that should lie below their predictions.

    References
    ----------
    .. [1] R. Koenker and G. Bassett, "Regression Quantiles", Econometrica, 1978.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.costs.Quantile(0.75).value(1.0, [-1.0, 1.0, 2.0]).tolist()
    [1.5, 0.0, 0.25]
    """

    name = "quantile"

    def __init__(self, quantile: float = 0.5) -> None:
        self.quantile = _between(0, 1, "quantile", quantile)

    @property
    def leaf_quantile(self) -> float:  # type: ignore[override]
        """The same as `quantile`."""
        return self.quantile

    def _compiled(self) -> kernels.RegressionKernel:
        return kernels.compiled(self.name, self.quantile)


@registry.register("poisson")
class Poisson(CompiledRegressionCost):
    """Half the Poisson deviance, y ln(y / p) - y + p, of the prediction p = e^F. It suits counts and rates.

    Its name is "poisson". The targets must not be negative.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> fb.costs.Poisson().value([0.0, 2.0, 4.0], np.log(2)).round(3).tolist()
    [2.0, 0.0, 0.773]
    """

    name, link, targets = "poisson", "log", "non-negative"


@registry.register("gamma")
class Gamma(CompiledRegressionCost):
    """Half the gamma deviance, y / p - ln(y / p) - 1, of the prediction p = e^F. It suits errors in proportion to y.

    Its name is "gamma". The targets must be positive.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> fb.costs.Gamma().value([1.0, 2.0, 4.0], np.log(2)).round(3).tolist()
    [0.193, 0.0, 0.307]
    """

    name, link, targets = "gamma", "log", "positive"


@registry.register("tweedie")
class Tweedie(CompiledRegressionCost):
    """Half the Tweedie deviance of the prediction p = e^F. It suits amounts that are often 0, such as claims.

    Its name is "tweedie". With a = 1 - power and b = 2 - power, it is y^b / (a b) - y p^a / a + p^b / b. The targets
    must not be negative.

    Parameters
    ----------
    power : float, default=1.5
        The variance of y grows as this power of its mean. It lies between Poisson's 1 and gamma's 2.

    References
    ----------
    .. [1] B. Jørgensen, "Exponential Dispersion Models", Journal of the Royal Statistical Society B, 1987.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> fb.costs.Tweedie(1.5).value([0.0, 4.0, 9.0], np.log(4)).round(3).tolist()
    [4.0, 0.0, 1.0]
    """

    name, link, targets = "tweedie", "log", "non-negative"

    def __init__(self, power: float = 1.5) -> None:
        self.power = _between(1, 2, "power", power)

    def _compiled(self) -> kernels.RegressionKernel:
        return kernels.compiled(self.name, self.power)
