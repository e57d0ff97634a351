"""Optimizers: given this round's weak learner h, each chooses a direction d = h + momentum * d, and a step along it.

To add one, derive from `Optimizer`, write `step_size`, and `register` it. An optimizer sees the data only through
`Rows`. Each fit works on its own copy, so it may keep state.
"""

import math
from collections.abc import Callable

from fastboost._registry import Registry
from fastboost.rows import Rows

#: No step moves a score further than this: AdaBoost's step at an error of 1e-10.
MAX_MOVE = 0.5 * math.log((1 - 1e-10) / 1e-10)


class Optimizer:
    #: Whether real-valued learners are fitted to the gradient and the curvature (leaves R / Q), and `rows.curvature`
    #: is the safe curvature. Otherwise leaves are half log-ratios, and the curvature is taken as |gradient|.
    uses_curvature = False
    #: Whether a step that raises the cost is halved until it does not.
    backtracks = False

    def momentum(self, rows: Rows) -> float:
        """How much of the previous direction to keep. `rows` holds the new hypothesis and the previous direction."""
        return 0.0

    def step_size(self, rows: Rows) -> float:
        """The step along the new direction, before the learning rate."""
        raise NotImplementedError(f"{type(self).__name__} must define step_size(rows)")

    def __repr__(self) -> str:
        settings = (f"{key}={value!r}" for key, value in vars(self).items() if not key.startswith("_"))
        return f"{type(self).__name__}({', '.join(settings)})"


def adaboost_step(rows: Rows) -> float:
    """ln((1 - error) / error) / 2, for a hypothesis of ±1 with this weighted error."""
    return min(0.5 * math.log(rows.agreeing / rows.differing), MAX_MOVE) if rows.differing > 0 else MAX_MOVE


def line_search(rows: Rows) -> float:
    """The first step at which the cost stops falling along the direction."""
    if rows.is_exponential and rows.is_discrete:
        return adaboost_step(rows)
    limit = MAX_MOVE / rows.reach
    if rows.convex and rows.curvature > 0:
        return first_zero(rows.derivatives, rows.descent / rows.curvature, limit, stride=8)
    return first_zero(rows.derivatives, 0.05 / rows.reach, limit)


def first_zero(function: Callable[[float], tuple[float, float]], x: float, limit: float, stride: float = 2) -> float:
    """Where a function that is negative at 0 stops being so, or `limit`: Newton's method from x, within a bracket.

    `function` gives its value and slope. x grows `stride` times at most, so as not to pass the first of several zeros.
    """
    low, high, x = 0.0, math.inf, min(x, limit)
    for _ in range(100):
        value, slope = function(x)
        low, high = (x, high) if value < 0 else (low, x)
        if low == limit or high - low <= 1e-12 * low:
            return x
        newton = x - value / slope if slope > 0 else math.inf
        if abs(newton - x) <= 1e-6 * x:  # the error is squared by this last step
            return min(newton, limit)
        x = (newton if low < newton < high else (low + high) / 2) if high < math.inf else min(newton, stride * x, limit)
    return x


registry: Registry[Optimizer] = Registry("optimizer", Optimizer)
register, get, names = registry.register, registry.get, registry.names


@register("steepest_descent")
class SteepestDescent(Optimizer):
    """Step along the hypothesis. `step` is "line_search", "adaboost" (for ±1 learners) or a fixed number."""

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
    """Preconditioned conjugate gradient, where p = h <r, h> / <h, h> stands for the gradient r.

    With the change of gradient g = r - r', and primes for the round before, beta in d = p + beta d' is
    -<p, g> / <d', g> ("hestenes_stiefel"), <p, g> / <p', r'> ("polak_ribiere") or <p, r> / <p', r'>
    ("fletcher_reeves"). A negative beta restarts, as does every `restart`-th round: by default never, but every 20th
    for Fletcher-Reeves, which stalls without.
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
        edge = rows.agreeing - rows.differing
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
        spent = rows.descent - rows.inner("direction", "gradient")
        return max(gained / spent, 0.0) if spent > 0 else 0.0

    def step_size(self, rows: Rows) -> float:
        return line_search(rows)


@register("newton")
class Newton(Optimizer):
    """Newton-Raphson. Real leaves are Newton steps already; a ±1 learner takes the step <r, h> / sum q."""

    uses_curvature = backtracks = True

    def step_size(self, rows: Rows) -> float:
        return rows.descent / rows.curvature if rows.is_discrete and rows.curvature > 0 else 1.0
