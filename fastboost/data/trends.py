"""A rough fit of a numeric target to the columns that need no encoding.

Floor area moves a house's price far more than its district does. A district's mean price is then mostly chance, while
its mean residual is not. The fit has so few parameters that no row's own target shows in it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_COLUMNS = 16
ROWS_A_COLUMN = 100  # the fewest rows for each column that is fitted
KNOTS = (0.001, 0.05, 0.25, 0.5, 0.75, 0.95, 0.999)  # quantiles
FEW_VALUES = 12  # up to which each value is a knot, as the index of a category needs
LEAST_SHARE = 0.25  # of the variance, for a trend to be worth a feature


class Trend(NamedTuple):
    """A sum of piecewise linear functions. Each has a height at each of its knots, and then one for NaN."""

    columns: list[int]
    knots: list[NDArray]
    heights: list[NDArray]

    @classmethod
    def fit(cls, cells: NDArray, columns: list[int], y: NDArray) -> "Trend | None":
        """By least squares, on those of `columns` that go most with y. None if they explain little of it."""
        knots = {j: one for j in columns if len(one := _knots(cells[:, j])) > 1}
        y = y - y.mean()
        columns = sorted(knots, key=lambda j: -_correlation(cells[:, j], knots[j], y))
        columns = columns[: min(MOST_COLUMNS, len(y) // ROWS_A_COLUMN)]
        if not columns:
            return None
        basis = np.array([_curve(cells[:, j], knots[j], unit) for j in columns for unit in np.eye(len(knots[j]) + 1)])
        # Each column's curves sum to 1, so it takes a slight penalty to settle which column holds the constant.
        heights = np.linalg.solve(basis @ basis.T + 1e-3 * np.eye(len(basis)), basis @ y)
        if not np.var(y - heights @ basis) < (1 - LEAST_SHARE) * np.var(y):
            return None
        ends = np.cumsum([len(knots[j]) + 1 for j in columns])
        return cls(columns, [knots[j] for j in columns], np.split(heights.astype(np.float32), ends[:-1]))

    def predict(self, matrix: NDArray, rows: NDArray | slice) -> NDArray:
        return np.sum([_curve(matrix[rows, j], knots, heights) for j, knots, heights in zip(*self)], axis=0)


def _knots(cells: NDArray) -> NDArray:
    # In float32, no two knots are so near or so far apart that a slope could overflow.
    cells = cells[~np.isnan(cells)].clip(-1e38, 1e38).astype(np.float32)
    distinct = np.unique(cells)
    return distinct if len(distinct) <= FEW_VALUES else np.unique(np.quantile(cells, KNOTS, method="lower"))


def _curve(cells: NDArray, knots: NDArray, heights: NDArray) -> NDArray:
    return np.where(np.isnan(cells), heights[-1], np.interp(cells, knots, heights[:-1]))


def _correlation(cells: NDArray, knots: NDArray, y: NDArray) -> float:
    """Its size, times a factor that all the columns share."""
    places = _curve(cells, knots, np.append(np.arange(len(knots)), len(knots) / 2))
    return abs((places - places.mean()) @ y) / (places.std() or 1)
