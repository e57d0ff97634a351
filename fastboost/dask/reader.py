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
from fastboost.data.targets import indices_among


@dataclasses.dataclass(frozen=True)
class Reader:
    """Turns any partitions into data with the columns and classes of the whole."""

    schema: Schema
    classes: NDArray
    factors: NDArray | None  # the classes' weights
    encoder: Encoder | None = None  # which, if given, turns each partition into features

    def read(self, parts: Sequence[Sequence[Any]]) -> Dataset:
        """Each part is (X, y, weights), and perhaps the rows of them to take."""
        matrices, labels, weights = [], [], []
        for X, y, weight, *rows in parts:
            check_index(X, y, weight)  # again, since a lost partition is computed anew
            matrix, indices = self.schema.encode(X, "the model"), indices_among(self.classes, np.ravel(y), "y")
            if self.encoder:
                matrix = self.encoder.cross_fitted(self.join([matrix], [indices], [weight], self.factors)).matrix
            taken = rows[0] if rows else slice(None)
            matrices.append((matrix.tocsr() if is_sparse(matrix) else matrix)[taken])
            labels.append(indices[taken])
            weights.append(None if weight is None else np.asarray(weight, float)[taken])
        return self.join(matrices, labels, weights, self.factors)

    def join(self, matrices: Sequence, labels: Sequence, weights: Sequence, factors: NDArray | None = None) -> Dataset:
        if is_sparse(matrices[0]):
            from scipy.sparse import vstack as stack
        else:
            stack = np.concatenate
        matrix, indices = stack(matrices) if len(matrices) > 1 else matrices[0], np.concatenate(labels)
        joined = None if weights[0] is None else np.concatenate(weights, dtype=float, casting="unsafe")
        if factors is not None:
            joined = factors[indices] * (1 if joined is None else joined)
        return Dataset(self.schema, self.classes, matrix, np.arange(len(indices), dtype=np.int32), indices, joined)

    def labels_and_weights(self, part: Sequence[Any]) -> tuple[NDArray, NDArray]:
        """Each row's class and its weight, without the cost of reading X."""
        labels = indices_among(self.classes, np.ravel(part[1]), "y")
        weights = np.ones(len(labels)) if part[2] is None else np.asarray(part[2], float)
        return labels, weights if self.factors is None else weights * self.factors[labels]
