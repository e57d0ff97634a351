"""Checked training data, for classification or for regression."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost.data.matrices import as_floats, is_sparse
from fastboost.data.schema import Schema
from fastboost.data.shards import ALONE, Shards
from fastboost.data.targets import NO_CLASSES, check_labels, check_numbers, encode_labels, indices_among
from fastboost.data.weights import check_weights, with_class_weight


class Dataset(NamedTuple):
    """Some rows of a matrix, which is never copied. `targets` and `weights` follow the order of `rows`."""

    schema: Schema
    classes: NDArray  # sorted; `NO_CLASSES` if the targets are numbers
    matrix: Any
    rows: NDArray
    targets: NDArray  # int32 indices into `classes`, or float64 numbers, with a column for each if a row has several
    weights: NDArray | None
    shards: Shards = ALONE  # of which these rows are one
    retired: tuple[int, ...] = ()  # features that new trees must not split; see `Encoder`
    groups: NDArray | None = None  # by row of the matrix: a number that related rows share, which no fold may part

    @classmethod
    def check(cls, X: Any, y: Any, sample_weight: Any, class_weight: Any = None) -> "Dataset":
        """A classifier's training data, from the arguments of `fit`."""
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
        """Rows whose targets are `classes`, or those found in y if that is None.

        `suffix` ends the arguments' names in messages, as in "y_val".
        """
        n_rows = matrix.shape[0]
        y = check_labels(y, n_rows, f"y{suffix}")
        classes, labels = encode_labels(y) if classes is None else (classes, indices_among(classes, y, f"y{suffix}"))
        weights = check_weights(sample_weight, n_rows, f"sample_weight{suffix}")
        weights = with_class_weight(class_weight, classes, labels, weights)
        return cls(schema, classes, matrix, np.arange(n_rows, dtype=np.int32), labels, weights)

    @classmethod
    def numeric(
        cls, schema: Schema, matrix: Any, y: Any, sample_weight: Any = None, suffix: str = "", several: bool = False
    ) -> "Dataset":
        """Rows whose targets are numbers. With `several`, y may have a column for each of them."""
        n_rows = matrix.shape[0]
        targets = check_numbers(y, n_rows, f"y{suffix}", several)
        weights = check_weights(sample_weight, n_rows, f"sample_weight{suffix}")
        return cls(schema, NO_CLASSES, matrix, np.arange(n_rows, dtype=np.int32), targets, weights)

    @classmethod
    def without_rows(cls, schema: Schema, classes: NDArray = NO_CLASSES) -> "Dataset":
        return cls(schema, classes, None, np.empty(0, np.int32), np.empty(0, np.int32 if len(classes) else float), None)

    @classmethod
    def joined(cls, parts: "Sequence[Dataset]") -> "Dataset":
        """Several sets of rows of one matrix, end to end."""
        names = ("rows", "targets") if parts[0].weights is None else ("rows", "targets", "weights")
        columns: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return parts[0]._replace(**columns)

    # For any targets

    @property
    def has_classes(self) -> bool:
        return len(self.classes) > 0

    @property
    def strata(self) -> NDArray:
        """Each row's group in a stratified split: its class, or 0 for every row if the targets are numbers."""
        return self.targets if self.has_classes else np.zeros(len(self.rows), np.int32)

    def count_rows(self) -> int:
        """The number of rows in all the shards."""
        return int(self.shards.sum(len(self.rows)))

    def total_weight(self) -> float:
        """Of this shard's rows. A sum that overflows counts as not known, which is 0."""
        with np.errstate(over="ignore"):
            total = float(len(self.rows) if self.weights is None else self.weights.sum())
        return total if total < np.inf else 0.0

    def take(self, positions: NDArray) -> "Dataset":
        """The rows at these positions in `rows`."""
        weights = None if self.weights is None else self.weights[positions]
        return self._replace(rows=self.rows[positions], targets=self.targets[positions], weights=weights)

    def with_weight(self) -> "Dataset":
        """The rows whose weight is not 0."""
        return self if self.weights is None or self.weights.all() else self.take(np.flatnonzero(self.weights))

    def by_class(self) -> "Dataset":
        """The rows that have weight, grouped by stratum, which keeps the kernels' branches predictable."""
        data = self.with_weight()
        # NumPy's stable sort of small integers is a radix sort.
        return data.take(np.argsort(data.strata.astype(np.min_scalar_type(len(self.classes))), kind="stable"))

    def interleaved(self) -> "Dataset":
        """The rows that have weight, with their blocks shuffled in a fixed way.

        A tree's threads each own a run of the rows. In a table that is sorted by time or by class, a node could
        otherwise lie wholly in one thread's run. Multiples of the golden ratio spread the blocks evenly.
        """
        data, size = self.with_weight(), 512
        n_blocks = len(data.rows) // size
        starts = size * np.argsort(np.arange(n_blocks) * 0.6180339887498949 % 1)
        positions = np.arange(len(data.rows))
        positions[: n_blocks * size] = (starts[:, None] + np.arange(size)).ravel()
        return data.take(positions)

    def as_features(self, schema: Schema) -> "Dataset":
        """From a number for each column to what trees split."""
        return self._replace(schema=schema, matrix=schema.features(self.matrix))

    def without_retired(self) -> "Dataset":
        """With NaN throughout the retired features, so that no tree finds a split in them."""
        if not self.retired:
            return self
        matrix = self.matrix.copy("F")
        matrix[:, self.retired] = np.nan
        return self._replace(matrix=matrix, retired=())

    def own_matrix(self) -> Any:
        """A copy of these rows alone."""
        return self.matrix[self.rows]

    def by_column(self) -> "Dataset":
        """Likewise, as floats and by column. One tree after another then reads them quickest."""
        matrix = self.own_matrix()
        matrix = matrix.tocsc() if is_sparse(matrix) else np.asfortranarray(as_floats(matrix))
        return self._replace(matrix=matrix, rows=np.arange(len(self.rows), dtype=np.int32), groups=None)

    def weight_shares(self) -> tuple[NDArray, float]:
        """Each row's share of the weight in all the shards, and the share that a weight of 1 comes to."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        total = self.shards.sum(weights.sum())
        return weights / total, 1 / total

    def typical_weight(self) -> float:
        """The geometric mean, which a few vast weights hardly move. Every row must have weight."""
        return 1.0 if self.weights is None else float(np.exp(self.shards.mean(np.log(self.weights), None)))

    def mean(self, values: ArrayLike) -> Any:
        """The weighted mean along the last axis, which runs over the rows."""
        return self.shards.mean(values, self.weights)

    def hold_out(self, fraction: float, generator: np.random.Generator) -> tuple["Dataset", "Dataset"]:
        """A random stratified split, whatever the order of the rows. Every stratum keeps a row in the first part."""
        counts = np.bincount(self.strata, minlength=len(self.classes))
        # One held-out row says little of its class. So such a class keeps all its rows, if two others are larger.
        gives_rows = np.round(fraction * self.shards.sum(counts)) >= 2
        gives_rows |= gives_rows.sum() < 2
        held, by_stratum = np.zeros(len(self.rows), bool), np.lexsort((self.rows, self.strata))
        for first, count, gives in zip(np.cumsum(counts) - counts, counts, gives_rows):
            if gives and count > 1:
                size = min(count - 1, max(1, round(fraction * count)))
                held[by_stratum[first + generator.choice(count, size, replace=False)]] = True
        if not held.any():
            problem = "no class has two rows" if self.has_classes else "there is only one row"
            raise ValueError(f"{problem}, so none can be held out; turn early stopping off")
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held)).with_no_deciding_row()

    def with_no_deciding_row(self) -> "Dataset":
        """Validation rows, with weights capped so that the luck of one heavy row cannot end a fit."""
        if self.weights is None:
            return self
        # A row may hold 1% of the weight, or three times an equal share where rows are few.
        weights, share = self.weights, max(0.01, 3 / self.count_rows())
        for _ in range(50):  # Each cap lowers the total, and so the next cap. Within a tenth of it is near enough.
            cap = share * self.shards.sum(weights.sum())
            if self.shards.max(weights.max()) < 1.1 * cap:
                break
            weights = np.minimum(weights, cap)
        return self._replace(weights=weights)

    # For classes alone

    @property
    def labels(self) -> NDArray:
        """The targets, for code that uses them as indices. Numbers are refused here, before a kernel sees them."""
        if not self.has_classes:
            raise TypeError("this step needs classes, but the targets are numbers")
        return self.targets

    def class_sizes(self) -> NDArray:
        """The number of rows of each class, in all the shards."""
        return self.shards.sum(np.bincount(self.labels, minlength=len(self.classes)))

    def of_classes(self, kept: NDArray) -> "Dataset":
        """The rows of these classes, as if there were no others."""
        if len(kept) == len(self.classes):
            return self
        data = self.take(np.flatnonzero(np.isin(self.labels, kept)))
        return data._replace(classes=self.classes[kept], targets=np.searchsorted(kept, data.labels).astype(np.int32))
