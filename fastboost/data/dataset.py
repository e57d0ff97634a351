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
    retired: tuple[int, ...] = ()  # features that new trees must not split; see `Encoder`

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, class_weight: Any = None) -> "Dataset":
        return cls.labelled(*Schema.learn(X), None, y, sample_weight, class_weight)

    @classmethod
    def labelled(
        cls,
        schema: Schema,
        matrix: Any,
        classes: NDArray | None,
        y: Any,
        sample_weight: Any = None,
        class_weight: Any = None,
        suffix: str = "",
    ) -> "Dataset":
        """`classes` is None unless they are known. `suffix` ends the arguments' names in messages."""
        n_rows = matrix.shape[0]
        y = check_labels(y, n_rows, f"y{suffix}")
        classes, labels = encode_labels(y) if classes is None else (classes, indices_among(classes, y, f"y{suffix}"))
        weights = check_weights(sample_weight, n_rows, f"sample_weight{suffix}")
        weights = with_class_weight(class_weight, classes, labels, weights)
        return cls(schema, classes, matrix, np.arange(n_rows, dtype=np.int32), labels, weights)

    @classmethod
    def without_rows(cls, schema: Schema, classes: NDArray) -> "Dataset":
        return cls(schema, classes, None, np.empty(0, np.int32), np.empty(0, np.int32), None)

    def take(self, positions: NDArray) -> "Dataset":
        weights = None if self.weights is None else self.weights[positions]
        return self._replace(rows=self.rows[positions], labels=self.labels[positions], weights=weights)

    def as_features(self, schema: Schema) -> "Dataset":
        """From a number for each column to what trees split."""
        return self._replace(schema=schema, matrix=schema.features(self.matrix))

    def without_retired(self) -> "Dataset":
        if not self.retired:
            return self
        matrix = self.matrix.copy("F")
        matrix[:, self.retired] = np.nan
        return self._replace(matrix=matrix, retired=())

    def typical_weight(self) -> float:
        """The geometric mean, which a few vast weights hardly move. Every row must have weight."""
        return 1.0 if self.weights is None else float(np.exp(self.shards.mean(np.log(self.weights), None)))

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

    def of_classes(self, kept: NDArray) -> "Dataset":
        """The rows of these classes, as if there were no others."""
        if len(kept) == len(self.classes):
            return self
        data = self.take(np.flatnonzero(np.isin(self.labels, kept)))
        return data._replace(classes=self.classes[kept], labels=np.searchsorted(kept, data.labels).astype(np.int32))

    def hold_out(self, fraction: float, generator: np.random.Generator) -> tuple["Dataset", "Dataset"]:
        """A random stratified split of rows grouped by class. Every class keeps a row in the first part."""
        held, counts = np.zeros(len(self.rows), bool), np.bincount(self.labels)
        # One held-out row says little of its class. So such a class keeps all its rows, if two others are larger.
        is_judged = np.round(fraction * self.class_sizes()) >= 2
        is_judged |= is_judged.sum() < 2
        for first, count, judged in zip(np.cumsum(counts) - counts, counts, is_judged):
            size = max(0, min(count - 1, max(1, round(fraction * count)))) * judged
            held[first + generator.choice(count, size, replace=False)] = True
        if not held.any():
            raise ValueError("no class has two rows, so none can be held out; turn early stopping off")
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held)).with_no_deciding_row()

    def with_no_deciding_row(self) -> "Dataset":
        """Validation rows, with weights capped so that the luck of one heavy row cannot end a fit."""
        if self.weights is None:
            return self
        weights, share = self.weights, max(0.01, 3 / self.class_sizes().sum())
        for _ in range(50):  # each cap lowers the total, and so the next cap
            cap = share * self.shards.sum(weights.sum())
            if self.shards.max(weights.max()) < 1.1 * cap:
                break
            weights = np.minimum(weights, cap)
        return self._replace(weights=weights)
