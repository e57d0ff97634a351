"""When a booster has nothing to step along, and how far it steps if it has."""

from fastboost.rows import RowState

#: A smaller edge, as a share of the total weight, is rounding error.
MIN_EDGE = 1e-10
#: A split's gain squares sums of the gradient, and the square of less than this would soon underflow.
MIN_GRADIENT = 1e-140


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
