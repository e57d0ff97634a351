"""Checked training data."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost.data.schema import Schema
from fastboost.data.shards import ALONE, Shards
from fastboost.data.targets import check_labels, check_weights, encode_labels, indices_among, with_class_weight


class Dataset(NamedTuple):
    """Some rows of a matrix, which is never copied. `labels` and `weights` follow the order of `rows`."""

    schema: Schema
    classes: NDArray
    matrix: Any
    rows: NDArray
    labels: NDArray  # indices into `classes`
    weights: NDArray | None
    shards: Shards = ALONE  # of which these rows are one

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, class_weight: Any = None) -> "Dataset":
        schema, matrix = Schema.learn(X)
        n_rows = matrix.shape[0]
        classes, labels = encode_labels(check_labels(y, n_rows))
        weights = with_class_weight(class_weight, classes, labels, check_weights(sample_weight, n_rows))
        return cls(schema, classes, matrix, np.arange(n_rows, dtype=np.int32), labels, weights)

    @classmethod
    def like(
        cls, schema: Schema, classes: NDArray, X: Any, y: Any, sample_weight: Any, class_weight: Any, suffix: str = ""
    ) -> "Dataset":
        """More data with known columns and classes. `suffix` ends the arguments' names in messages."""
        matrix = schema.encode(X, "the model")
        n_rows = matrix.shape[0]
        labels = indices_among(classes, check_labels(y, n_rows, f"y{suffix}"), f"y{suffix}")
        weights = check_weights(sample_weight, n_rows, f"sample_weight{suffix}")
        weights = with_class_weight(class_weight, classes, labels, weights)
        return cls(schema, classes, matrix, np.arange(n_rows, dtype=np.int32), labels, weights)

    @classmethod
    def without_rows(cls, schema: Schema, classes: NDArray) -> "Dataset":
        return cls(schema, classes, None, np.empty(0, np.int32), np.empty(0, np.int32), None)

    def take(self, positions: NDArray) -> "Dataset":
        weights = None if self.weights is None else self.weights[positions]
        return self._replace(rows=self.rows[positions], labels=self.labels[positions], weights=weights)

    def mean(self, values: ArrayLike) -> Any:
        """The weighted mean along the last axis, which runs over the rows."""
        return self.shards.mean(values, self.weights)

    def class_sizes(self) -> NDArray:
        return self.shards.sum(np.bincount(self.labels, minlength=len(self.classes)))

    def own_matrix(self) -> Any:
        """A copy of these rows alone."""
        return self.matrix[self.rows]

    def with_weight(self) -> "Dataset":
        return self if self.weights is None or self.weights.all() else self.take(np.flatnonzero(self.weights))

    def by_class(self) -> "Dataset":
        """The rows that have weight, grouped by class, which keeps the kernels' branches predictable."""
        data = self.with_weight()
        return data.take(np.argsort(data.labels.astype(np.min_scalar_type(len(self.classes))), kind="stable"))

    def hold_out(self, fraction: float, generator: np.random.Generator) -> tuple["Dataset", "Dataset"]:
        """A random stratified split of rows grouped by class. Every class keeps a row in the first part."""
        held = np.zeros(len(self.rows), bool)
        counts = np.bincount(self.labels)
        for first, count in zip(np.cumsum(counts) - counts, counts):
            size = max(0, min(count - 1, max(1, round(fraction * count))))
            held[first + generator.choice(count, size, replace=False)] = True
        if not held.any():
            raise ValueError("no class has two rows, so none can be held out; turn early stopping off")
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))
