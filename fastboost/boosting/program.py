"""The linear program of the widest soft margin, kept warm in HiGHS while learners are added."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require


class Solution(NamedTuple):
    margin: float
    coefficients: NDArray  # of the learners, summing to 1
    weights: NDArray  # of the rows, summing to 1


class MarginProgram:
    """Minimise b over row weights w, with sum w = 1, 0 <= w <= caps, and each learner's edge <votes, w> <= b.

    The learners' coefficients are the duals. A learner has a variable, the slack b - edge, and an equation that ties
    it to the most similar earlier learner, so that the equation lists only the rows where the two differ. For
    stumps that leaves a tenth of the entries.
    """

    def __init__(self, labels: NDArray) -> None:
        highspy = require("highspy", "LPBoost or TotalBoost")
        self._highs, self._optimal = highspy.Highs(), highspy.HighsModelStatus.kOptimal
        self._highs.silent()
        self._highs.setOptionValue("presolve", "off")  # Presolve would lose the basis between solves.
        self._highs.setOptionValue("simplex_dual_edge_weight_strategy", 1)  # Devex pricing is cheap to extend.
        n = self._n_rows = len(labels)
        # The variables are n w, which is near 1; n b; and the slacks, first that of the constant, which may take any.
        self._highs.addVars(n + 2, np.repeat([0, -np.inf], [n, 2]), np.full(n + 2, np.inf))
        self._highs.changeColCost(n, 1)
        self._add_equation(np.arange(n), np.ones(n), n)
        self._add_equation(np.arange(n + 2), np.append(labels, [-1, 1]), 0)
        self._known = np.packbits(labels > 0)[None]

    def _add_equation(self, variables: NDArray, factors: NDArray, value: float) -> None:
        self._highs.addRow(value, value, len(variables), variables.astype(np.int32), factors.astype(float))

    def cap(self, caps: NDArray) -> None:
        """Set the most that each row may weigh."""
        n = self._n_rows
        self._highs.changeColsBounds(n, np.arange(n, dtype=np.int32), np.zeros(n), n * caps)

    def add(self, votes: NDArray) -> None:
        """Add a learner, by its 1 on the rows that it gets right and its -1 on the others."""
        n, packed = self._n_rows, np.packbits(votes > 0)
        agreement = n - 2 * np.bitwise_count(self._known ^ packed).sum(axis=1, dtype=np.int64)
        twin = np.abs(agreement).argmax()
        sign = 1 if agreement[twin] >= 0 else -1
        rows = np.flatnonzero(np.unpackbits(self._known[twin] ^ packed, count=n) == (sign > 0))
        self._highs.addVar(0, np.inf)
        # The two learners' edges differ by twice the votes on those rows. If the twin is mirrored, b does not cancel.
        variables, factors = [n + 1 + len(self._known), n + 1 + twin], [1, -sign]
        if sign < 0:
            variables, factors = [*variables, n], [*factors, -2]
        self._add_equation(np.append(rows, variables), np.append(2 * votes[rows], factors), 0)
        self._known = np.vstack([self._known, packed])

    def solve(self) -> Solution:
        self._highs.run()
        if self._highs.getModelStatus() != self._optimal:  # A kept basis can turn singular. A fresh start does not.
            self._highs.clearSolver()
            self._highs.run()
        if (status := self._highs.getModelStatus()) != self._optimal:
            raise RuntimeError(f"HiGHS could not solve the margin program: {self._highs.modelStatusToString(status)}")
        n, solution = self._n_rows, self._highs.getSolution()
        values, coefficients = np.array(solution.col_value), np.array(solution.col_dual[n + 2 :])
        coefficients[coefficients < 1e-10] = 0  # These are the solver's rounding.
        weights = values[:n].clip(min=0)
        return Solution(values[n] / n, coefficients / coefficients.sum(), weights / weights.sum())
