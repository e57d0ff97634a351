"""When a booster has nothing to step along, and how far it steps if it has."""

from fastboost.optimizers import Optimizer
from fastboost.rows import Rows, RowState

#: A split's gain squares sums of the gradient, and the square of less than this would soon underflow.
MIN_GRADIENT = 1e-140


def aimed(optimizer: Optimizer, rows: Rows, is_first: bool) -> float:
    """Set the direction from the hypothesis that the rows hold, and return the momentum in it."""
    # The optimizer is asked in the first round too, since it may keep state. But the start is no direction to keep.
    momentum = float(optimizer.momentum(rows)) * (not is_first)
    rows.aim(momentum)
    if momentum and not rows.descent > 0:  # The momentum leads uphill, where the hypothesis alone does not.
        momentum = 0.0
        rows.aim(momentum)
    return momentum


def stepped(optimizer: Optimizer, rows: Rows, step: float, learning_rate: float) -> float:
    """Take a step that the learning rate has scaled, as the optimizer asks. Returns the step that was taken."""
    if not abs(step) * rows.reach < 1e100 * rows.score_unit:  # This refuses NaN too, and squares that could overflow.
        raise ValueError(f"{optimizer!r} at learning_rate={learning_rate} took a step of {step}")
    if optimizer.backtracks:
        return backtracked(rows, step)
    rows.step(step)
    return step


def backtracked(rows: RowState, step: float) -> float:
    """Take a step, and halve it until the cost does not rise. Returns what is left of it."""
    before = rows.cost
    rows.step(step)
    for _ in range(30):  # By then the step is a billionth of what it was.
        if rows.cost <= before * (1 + 1e-13):  # The sum's rounding is no rise.
            break
        step /= 2
        rows.step(-step)
    return step


def rate_of_perfect(learning_rate: float, n_earlier: int) -> float:
    """A learner with no error ends the fit. If it is the first, it is the whole model, and so is not shrunk."""
    return learning_rate if n_earlier else max(learning_rate, 1.0)
