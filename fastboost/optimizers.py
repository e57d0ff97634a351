"""Optimizers: given this round's weak learner h, each chooses a direction d = h + momentum * d, and a step along it.

To add one, derive from `Optimizer`, write `step_size`, and `register` it. An optimizer sees the data only through
`Rows`. Each fit works on its own copy, so it may keep state.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, overload

from fastboost._registry import Registry
from fastboost.rows import MAX_MOVE as MAX_MOVE
from fastboost.rows import MarginRows, Rows


class Optimizer:
    """The base class of optimizers, which choose each round's direction and the step along it.

    With h for the round's weak learner, the direction is d = h + momentum * (the previous d). A subclass defines
    `step_size`, and may define `momentum`. Each fit works on its own copy, so an optimizer may keep state.

    Attributes
    ----------
    uses_curvature : bool, default=False
        Whether real-valued learners are fitted to the gradient and the hessian, so that their leaves are Newton
        steps. Otherwise a classifier's leaves are half log-ratios, and the size of the gradient stands for the hessian,
        while a regressor's trees are fitted to the gradient by least squares.
    backtracks : bool, default=False
        Whether a step that raises the cost is halved until it does not.

    See Also
    --------
    fastboost.rows.Rows : All that an optimizer sees of the data.

    References
    ----------
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting Algorithms as Gradient Descent", NIPS, 1999.

    Examples
    --------
    >>> import fastboost as fb
    >>> class HeavyBall(fb.optimizers.Optimizer):
    ...     def momentum(self, rows):
    ...         return 0.3
    ...     def step_size(self, rows):
    ...         return fb.optimizers.line_search(rows)
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> fb.AnyBoostClassifier("logistic", HeavyBall()).fit(X, y).score(X, y)
    1.0
    """

    uses_curvature = False
    backtracks = False

    @property
    def _has_momentum(self) -> bool:
        """Whether a subclass defines `momentum`, so that the rows must keep the previous direction and gradient."""
        return type(self).momentum is not Optimizer.momentum

    def momentum(self, rows: Rows) -> float:
        """How much of the previous direction to keep. The default is none.

        Parameters
        ----------
        rows : Rows
            They hold the new hypothesis, and still the previous direction.

        Returns
        -------
        float
            The momentum. The booster drops it in the first round, and wherever it would lead uphill.
        """
        return 0.0

    def step_size(self, rows: Rows) -> float:
        """How far to go along the new direction.

        Parameters
        ----------
        rows : Rows
            They hold the new direction.

        Returns
        -------
        float
            The step, which the booster multiplies by its learning rate.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step_size(rows)")

    def __repr__(self) -> str:
        settings = (f"{key}={value!r}" for key, value in vars(self).items() if not key.startswith("_"))
        return f"{type(self).__name__}({', '.join(settings)})"


def adaboost_step(rows: Rows) -> float:
    """AdaBoost's step, ln((1 - error) / error) / 2, for a hypothesis of ±1 with this weighted error.

    Parameters
    ----------
    rows : Rows
        They hold the hypothesis.

    Returns
    -------
    float
        The step, which is at most `MAX_MOVE`.

    References
    ----------
    .. [1] Y. Freund and R. Schapire, "A Decision-Theoretic Generalization of On-Line Learning and an Application to
           Boosting", Journal of Computer and System Sciences, 1997.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> from fastboost.rows import MarginRows
    >>> rows = MarginRows(np.array([1, 1, -1, -1], np.int8), None, fb.costs.Exponential())
    >>> rows.propose(np.array([1.0, 1.0, 1.0, -1.0]), discrete=True)  # right on three rows of four
    >>> rows.aim(0.0)
    >>> round(fb.optimizers.adaboost_step(rows), 4)  # ln(3) / 2
    0.5493
    """
    if not isinstance(rows, MarginRows):
        raise ValueError("AdaBoost's step needs two classes; for regression, use the line search or a fixed step")
    return min(0.5 * math.log(rows.agreeing / rows.differing), MAX_MOVE) if rows.differing > 0 else MAX_MOVE


def line_search(rows: Rows) -> float:
    """The first step at which the cost stops falling along the direction.

    Parameters
    ----------
    rows : Rows
        They hold the direction.

    Returns
    -------
    float
        The step, which moves no score further than `rows.max_move`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastboost as fb
    >>> from fastboost.rows import MarginRows
    >>> rows = MarginRows(np.array([1, 1, -1, -1], np.int8), None, fb.costs.Logistic())
    >>> rows.propose(np.array([1.0, 1.0, 1.0, -1.0]), discrete=True)  # right on three rows of four
    >>> rows.aim(0.0)
    >>> round(fb.optimizers.line_search(rows), 4)  # ln(3)
    1.0986
    """
    if rows.is_exponential and rows.is_discrete:
        return adaboost_step(rows)
    limit = rows.max_move / rows.reach
    if rows.convex and rows.curvature > 0:
        # There is one minimum, so start from Newton's step and take long strides.
        return first_zero(rows.derivatives, rows.descent / rows.curvature, limit, stride=8)
    # There may be several, so start from a move that is small beside the bends of any cost.
    return first_zero(rows.derivatives, 0.05 * rows.score_unit / rows.reach, limit)


def first_zero(function: Callable[[float], tuple[float, float]], x: float, limit: float, stride: float = 2) -> float:
    """Where a function that is negative at 0 stops being so: Newton's method, kept within a bracket by bisection.

    Parameters
    ----------
    function : callable
        Takes a point, and returns the value and the slope there.
    x : float
        The first guess, above 0.
    limit : float
        The furthest point to try.
    stride : float, default=2
        The most that one iteration multiplies x by. A small one is less likely to pass the first of several zeros.

    Returns
    -------
    float
        The zero, or `limit` if the function is still negative there.

    Examples
    --------
    >>> from fastboost.optimizers import first_zero
    >>> round(first_zero(lambda x: (x * x - 2, 2 * x), 1.0, limit=10.0), 6)
    1.414214
    """
    low, high, x = 0.0, math.inf, min(x, limit)
    for _ in range(100):  # Bisection alone would need about 40 iterations to close the bracket to 1e-12.
        value, slope = function(x)
        low, high = (x, high) if value < 0 else (low, x)
        if low == limit or high - low <= 1e-12 * low:
            return x
        newton = x - value / slope if slope > 0 else math.inf
        if abs(newton - x) <= 1e-6 * x:  # This last step squares the error, to about 1e-12.
            return min(newton, limit)
        if high == math.inf:  # No point is known to be past the zero yet.
            x = min(newton, stride * x, limit)
        elif low < newton < high:
            x = newton
        else:
            x = (low + high) / 2
    return x


registry: Registry[Optimizer] = Registry("optimizer", Optimizer)
_Registered = TypeVar("_Registered")


@overload
def register(name: str, factory: None = None, *, replace: bool = False) -> Callable[[_Registered], _Registered]: ...
@overload
def register(name: str, factory: _Registered, *, replace: bool = False) -> _Registered: ...
def register(name: str, factory: Any = None, *, replace: bool = False) -> Any:
    """Give an optimizer a name, which estimators then accept and model files can hold.

    Parameters
    ----------
    name : str
        The new name.
    factory : subclass or instance of Optimizer, optional
        A class is called with no arguments at each use. If this is left out, the result is a class decorator.
    replace : bool, default=False
        Whether a name that is taken may be given again.

    Returns
    -------
    object
        `factory` itself, or else the decorator.

    Examples
    --------
    >>> import fastboost as fb
    >>> halves = fb.optimizers.register("half_steps", fb.optimizers.SteepestDescent(step=0.5))
    >>> fb.optimizers.get("half_steps") is halves
    True
    """
    return registry.register(name, factory, replace=replace)


def get(name: str | Optimizer) -> Optimizer:
    """Look up an optimizer.

    Parameters
    ----------
    name : str or Optimizer
        One of `names()`. An instance is returned as it is.

    Returns
    -------
    Optimizer
        A new instance, unless an instance was registered.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.optimizers.get("steepest_descent")
    SteepestDescent(step='line_search')
    """
    return registry.get(name)


def names() -> list[str]:
    """The registered optimizers.

    Returns
    -------
    list of str
        Their names, in the order of registration.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.optimizers.names()[:3]
    ['steepest_descent', 'conjugate_gradient', 'newton']
    """
    return registry.names()


@register("steepest_descent")
class SteepestDescent(Optimizer):
    """Step along the weak learner, with no momentum.

    Its name is "steepest_descent".

    Parameters
    ----------
    step : {"line_search", "adaboost"} or float, default="line_search"
        Search for the least cost along the learner, take AdaBoost's step (for learners of ±1), or take a fixed step.

    References
    ----------
    .. [1] L. Mason, J. Baxter, P. Bartlett and M. Frean, "Boosting Algorithms as Gradient Descent", NIPS, 1999.

    Examples
    --------
    >>> import fastboost as fb
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> optimizer = fb.optimizers.SteepestDescent(step=0.5)
    >>> fb.AnyBoostClassifier("logistic", optimizer).fit(X, y).score(X, y)
    1.0
    """

    def __init__(self, step: str | float = "line_search") -> None:
        if step not in ("line_search", "adaboost") and (isinstance(step, str) or not 0 < step < math.inf):
            raise ValueError(f"step must be 'line_search', 'adaboost' or a positive number; got {step!r}")
        self.step = step

    def step_size(self, rows: Rows) -> float:
        if isinstance(self.step, str):
            return adaboost_step(rows) if self.step == "adaboost" else line_search(rows)
        return self.step


@register("conjugate_gradient")
class ConjugateGradient(Optimizer):
    """Preconditioned conjugate gradient, where the weak learner stands for the gradient.

    Its name is "conjugate_gradient". For the negative gradient r and the learner h, let p = h <r, h> / <h, h>. With
    primes for the round before, the direction is d = p + beta d'. A negative beta restarts from p alone.

    Parameters
    ----------
    rule : {"hestenes_stiefel", "polak_ribiere", "fletcher_reeves"}, default="hestenes_stiefel"
        With g = r - r', beta is -<p, g> / <d', g>, <p, g> / <p', r'> or <p, r> / <p', r'>, in that order.
    restart : int, optional
        Restart after every so many rounds. The default is never, but 20 for Fletcher-Reeves, which stalls without.

    References
    ----------
    .. [1] L. Li, Y. Abu-Mostafa and A. Pratap, "CGBoost: Conjugate Gradient in Function Space", Caltech technical
           report, 2003.

    Examples
    --------
    >>> import fastboost as fb
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> optimizer = fb.optimizers.ConjugateGradient("polak_ribiere")
    >>> fb.AnyBoostClassifier("logistic", optimizer).fit(X, y).score(X, y)
    1.0
    """

    RULES = ("hestenes_stiefel", "polak_ribiere", "fletcher_reeves")

    def __init__(self, rule: str = "hestenes_stiefel", restart: int | None = None) -> None:
        if rule not in self.RULES:
            raise ValueError(f"unknown conjugate-gradient rule {rule!r}; use one of {list(self.RULES)}")
        if restart is not None and not restart >= 1:
            raise ValueError(f"restart must be a number of rounds, 1 or more, or None; got {restart!r}")
        self.rule, self.restart = rule, restart
        self._round, self._edge = 0, 0.0

    def momentum(self, rows: Rows) -> float:
        # Each direction is kept divided by the factor that makes its h into p. Those factors then cancel out of beta.
        edge = rows.edge
        previous_edge, self._edge = self._edge, edge
        period = self.restart or (20 if self.rule == "fletcher_reeves" else math.inf)
        due, self._round = self._round % period == 0, self._round + 1
        if due or not rows.has_previous or previous_edge <= 0:
            return 0.0
        if self.rule == "fletcher_reeves":
            return edge / previous_edge
        gained = edge - rows.inner("hypothesis", "previous_gradient")
        if self.rule == "polak_ribiere":
            return max(gained / previous_edge, 0.0)
        # `descent` still belongs to the previous gradient, so this is -<d', g>.
        spent = rows.descent - rows.inner("direction", "gradient")
        return max(gained / spent, 0.0) if spent > 0 else 0.0

    def step_size(self, rows: Rows) -> float:
        return line_search(rows)


@register("newton")
class Newton(Optimizer):
    """Newton-Raphson steps, halved while they raise the cost.

    Its name is "newton". Real leaves are Newton steps already, so they are taken whole. A learner of ±1 takes the
    step `rows.descent / rows.curvature`.

    References
    ----------
    .. [1] J. Friedman, T. Hastie and R. Tibshirani, "Additive Logistic Regression: a Statistical View of Boosting",
           Annals of Statistics, 2000.

    Examples
    --------
    >>> import fastboost as fb
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 1, 1, 0, 0]
    >>> optimizer = fb.optimizers.Newton()
    >>> fb.AnyBoostClassifier("logistic", optimizer, "real").fit(X, y).score(X, y)
    1.0
    """

    uses_curvature = backtracks = True

    def step_size(self, rows: Rows) -> float:
        return rows.descent / rows.curvature if rows.is_discrete and rows.curvature > 0 else 1.0
