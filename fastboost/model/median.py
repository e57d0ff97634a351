"""Models under the link "median", which predict the weighted median of their members, and not a sum."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.predict.median import weighted_medians
from fastboost._threads import thread_count
from fastboost.data.matrices import is_sparse
from fastboost.model.links import Link

_BLOCK_CELLS = 2**21  # 16 MB of the members' predictions


def side_by_side(model: Any) -> Any:
    """The same members with an output each, so that the usual predictors give all their values in one pass."""
    terms, n_members = model.terms.copy(), len(model.terms)
    terms["output"], terms["step"] = np.arange(n_members), 1
    return dataclasses.replace(
        model, n_outputs=n_members, link=Link("identity"), base_scores=np.zeros(n_members), terms=terms
    )


def medians(members: Any, weights: NDArray, matrix: Any, n_jobs: int | None) -> NDArray:
    """A column of medians for a checked matrix. `members` is what `side_by_side` gives."""
    matrix, weights = matrix.tocsr() if is_sparse(matrix) else matrix, np.ascontiguousarray(weights)
    size, result = max(256, _BLOCK_CELLS // len(weights)), np.empty((matrix.shape[0], 1))
    for start in range(0, len(result), size):
        values = members.scores(matrix[start : start + size], n_jobs)
        result[start : start + size, 0] = weighted_medians(values, weights, thread_count(n_jobs))
    return result


class RunningMedians:
    """The medians of a checked matrix, as members are added. It keeps all their values."""

    def __init__(self, matrix: Any, n_jobs: int | None) -> None:
        self._matrix, self._n_jobs = matrix.tocsc() if is_sparse(matrix) else matrix, n_jobs
        self._values = np.empty((8, matrix.shape[0]))
        self._weights: list[float] = []

    def add(self, terms: Sequence[Any]) -> None:
        for term in terms:
            if len(self._weights) == len(self._values):
                self._values = np.concatenate([self._values, np.empty_like(self._values)])
            self._values[len(self._weights)] = term.tree.evaluate(self._matrix, self._n_jobs)[:, 0]
            self._weights.append(term.step)

    @property
    def scores(self) -> NDArray:
        """A column of medians, or of zeros before the first member."""
        if not self._weights:
            return np.zeros((self._values.shape[1], 1))
        values = self._values[: len(self._weights)].T
        return weighted_medians(values, np.array(self._weights), thread_count(self._n_jobs))[:, None]
