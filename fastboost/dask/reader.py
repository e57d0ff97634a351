"""Turning partitions into a `Dataset`, on a worker."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.dask.alignment import check_index
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import Encoder
from fastboost.data.matrices import is_sparse
from fastboost.data.schema import Schema
from fastboost.data.targets import check_numbers, indices_among


@dataclasses.dataclass(frozen=True)
class Reader:
    """Turns any partitions into data with the columns and classes of the whole."""

    schema: Schema
    classes: NDArray  # `NO_CLASSES` if the targets are numbers
    factors: NDArray | None  # the classes' weights
    encoder: Encoder | None = None  # which, if given, turns each partition into features

    def read(self, parts: Sequence[Sequence[Any]]) -> Dataset:
        """Each part is (X, y, weights), and perhaps the rows of them to take."""
        matrices, targets, weights = [], [], []
        for X, y, weight, *rows in parts:
            check_index(X, y, weight)  # again, since a lost partition is computed anew
            matrix, own = self.schema.encode(X, "the model"), self._targets(y)
            if self.encoder:
                matrix = self.encoder.cross_fitted(self.join([matrix], [own], [weight], self.factors)).matrix
            taken = rows[0] if rows else slice(None)
            matrices.append((matrix.tocsr() if is_sparse(matrix) else matrix)[taken])
            targets.append(own[taken])
            weights.append(None if weight is None else np.asarray(weight, float)[taken])
        return self.join(matrices, targets, weights, self.factors)

    def join(self, matrices: Sequence, targets: Sequence, weights: Sequence, factors: NDArray | None = None) -> Dataset:
        if is_sparse(matrices[0]):
            from scipy.sparse import vstack as stack
        else:
            stack = np.concatenate
        matrix, own = stack(matrices) if len(matrices) > 1 else matrices[0], np.concatenate(targets)
        joined = None if weights[0] is None else np.concatenate(weights, dtype=float, casting="unsafe")
        if factors is not None:
            joined = factors[own] * (1 if joined is None else joined)
        return Dataset(self.schema, self.classes, matrix, np.arange(len(own), dtype=np.int32), own, joined)

    def strata_and_weights(self, part: Sequence[Any]) -> tuple[NDArray, NDArray]:
        """Each row's stratum and its weight, without the cost of reading X."""
        strata = self._targets(part[1]) if len(self.classes) else np.zeros(len(part[1]), np.int32)
        weights = np.ones(len(strata)) if part[2] is None else np.asarray(part[2], float)
        return strata, weights if self.factors is None else weights * self.factors[strata]

    def _targets(self, y: Any) -> NDArray:
        if len(self.classes):
            return indices_among(self.classes, np.ravel(y), "y")
        return check_numbers(y, len(y), several=True)
