"""The training data on the workers: lined up by rows, checked, and described. The driver sees only the description."""

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema, is_sparse
from fastboost.data.targets import check_labels, check_weights, class_factors, encode_labels, indices_among


def by_rows(X: Any) -> Any:
    """X with whole rows in each partition."""
    if not dask.is_dask_collection(X) or getattr(X, "ndim", None) != 2:
        raise TypeError(f"X must be a Dask data frame or a Dask array of 2 dimensions; got {type(X).__name__}")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _futures(client: Client, collection: Any) -> list[Future]:
    return client.compute(np.ravel(collection.to_delayed()).tolist())


def _check_index(X: Any, *columns: Any) -> None:
    """A shuffle may order the rows differently each time that it is computed."""
    for name, column in zip(("y", "sample_weight"), columns):
        if hasattr(X, "iloc") and hasattr(column, "iloc") and not X.index.equals(column.index):
            raise ValueError(
                f"X and {name} differ in their index, so their rows may not match. Take both from one persisted frame, "
                f"or pass {name}.to_dask_array() to match them by position"
            )


def _lengths(client: Client, parts: list[Future]) -> list[int]:
    return client.gather(client.map(lambda part: part.shape[0], parts, pure=False))


def _joined_slices(pieces: list[tuple[Any, int, int]]) -> Any:
    if hasattr(pieces[0][0], "iloc"):
        return sys.modules["pandas"].concat([part.iloc[first:end] for part, first, end in pieces])
    return np.concatenate([part[first:end] for part, first, end in pieces])


def _lined_up(client: Client, column: Any, name: str, lengths: list[int]) -> list:
    """y or the weights, cut where X is. A partition of X with no rows gets None."""
    if not dask.is_dask_collection(column):
        column = da.from_array(np.atleast_1d(column), chunks=(max(lengths), *[-1] * (np.ndim(column) - 1)))
    if isinstance(column, da.Array) and column.numblocks[1:] > (1,):
        raise ValueError(f"{name} should have one value for each row; got shape {column.shape}")
    parts = _futures(client, column)
    own = _lengths(client, parts)
    if own == lengths:
        return parts
    if sum(own) != sum(lengths):
        raise ValueError(f"X has {sum(lengths):,} rows, but {name} has {sum(own):,}")
    starts, ends = np.cumsum(own) - own, np.cumsum(own)
    pieces = (
        [
            (parts[k], max(first - starts[k], 0), end - starts[k])
            for k in np.flatnonzero((ends > first) & (starts < end))
        ]
        for first, end in zip(np.cumsum(lengths) - lengths, np.cumsum(lengths))
    )
    return [client.submit(_joined_slices, some) if length else None for some, length in zip(pieces, lengths)]


class Survey(NamedTuple):
    """Of one partition."""

    schema: Schema
    numeric: NDArray  # the columns that hold numbers here, if any column holds something else
    classes: NDArray
    counts: NDArray  # by class: the rows that have weight
    totals: NDArray  # by class: their weight


def _survey(X: Any, y: Any, weights: Any) -> Survey:
    _check_index(X, y, weights)
    schema, matrix = Schema.learn(X)
    classes, labels = encode_labels(check_labels(y, matrix.shape[0]))
    if weights is not None:  # one partition's may all be 0
        weights = check_weights(weights, len(labels)) if np.any(weights) else np.zeros(len(labels))
    is_table = not is_sparse(X) and getattr(X, "dtype", np.dtype(object)).kind not in "biuf"
    filled = np.flatnonzero(~np.isnan(matrix).all(axis=0)) if is_table else np.empty(0, int)
    counts = np.bincount(labels, None if weights is None else weights > 0, len(classes)).astype(np.int64)
    numeric = np.setdiff1d(filled, [*schema.categories])
    return Survey(schema, numeric, classes, counts, np.bincount(labels, weights, len(classes)))


def _merged(surveys: Sequence[Survey]) -> Schema:
    first = surveys[0].schema
    levels: dict[int, set] = {}
    for schema, *_ in surveys:
        if (schema.n_features, schema.names) != (first.n_features, first.names):
            raise ValueError("the partitions of X differ in their columns")
        for j, found in schema.categories.items():
            levels.setdefault(j, set()).update(found)
    for j in set(levels).intersection(np.concatenate([survey.numeric for survey in surveys]).tolist()):
        raise ValueError(f"{first.label(j)} holds numbers in some partitions and categories in others")
    return dataclasses.replace(
        first,
        categories={j: first.in_order(j, levels[j]) for j in sorted(levels)},
        times=tuple(sorted({j for survey in surveys for j in survey.schema.times})),
        is_single=all(survey.schema.is_single for survey in surveys),
    )


@dataclasses.dataclass(frozen=True)
class Reader:
    """Turns any partitions into data with the columns and classes of the whole."""

    schema: Schema
    classes: NDArray
    factors: NDArray | None  # the classes' weights

    def read(self, parts: Sequence[Sequence[Any]]) -> Dataset:
        """Each part is (X, y, weights), and perhaps the rows of them to take."""
        matrices, labels, weights = [], [], []
        for X, y, weight, *rows in parts:
            _check_index(X, y, weight)  # again, since a lost partition is computed anew
            matrix, codes = self.schema.encode(X, "the model"), indices_among(self.classes, np.ravel(y), "y")
            taken = rows[0] if rows else slice(None)
            matrices.append((matrix.tocsr() if is_sparse(matrix) else matrix)[taken])
            labels.append(codes[taken])
            weights.append(None if weight is None else np.asarray(weight, float)[taken])
        return self.join(matrices, labels, weights, self.factors)

    def join(self, matrices: Sequence, labels: Sequence, weights: Sequence, factors: NDArray | None = None) -> Dataset:
        if is_sparse(matrices[0]):
            from scipy.sparse import vstack as stack
        else:
            stack = np.concatenate
        matrix, codes = stack(matrices) if len(matrices) > 1 else matrices[0], np.concatenate(labels)
        joined = None if weights[0] is None else np.concatenate(weights)
        if factors is not None:
            joined = factors[codes] * (1 if joined is None else joined)
        return Dataset(self.schema, self.classes, matrix, np.arange(len(codes), dtype=np.int32), codes, joined)


def _draw(reader: Reader, part: Sequence[Any], sizes: NDArray, replace: bool, seed: list[int]) -> tuple:
    """`sizes[k]` rows of class k, each once, with its weight times its number of draws."""
    labels, generator = indices_among(reader.classes, np.ravel(part[1]), "y"), np.random.default_rng(seed)
    weighty = True if part[2] is None else np.asarray(part[2]) > 0
    drawn = [
        generator.choice(np.flatnonzero((labels == k) & weighty), sizes[k], replace) for k in np.flatnonzero(sizes)
    ]
    rows, counts = np.unique(np.concatenate(drawn), return_counts=True)
    data = reader.read([(*part, rows)])
    return data.matrix, data.labels, counts * (1.0 if data.weights is None else data.weights)


def _join(reader: Reader, draws: Sequence[tuple]) -> Dataset:
    matrices, labels, weights = zip(*draws)
    return reader.join(matrices, labels, weights)


class Partitions:
    """`parts` are futures (X, y, weights), none empty. `counts[part, class]` counts the rows that have weight."""

    def __init__(self, client: Client, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        # Together: optimised apart, two views of one shuffled frame can come out in different orders.
        X, y, sample_weight = dask.persist(by_rows(X), y, sample_weight, scheduler=client, traverse=False)
        self.client, matrices = client, _futures(client, X)
        lengths = _lengths(client, matrices)
        if not any(lengths):
            raise ValueError("X is empty: no partition has a row")
        columns = [
            [None] * len(lengths) if column is None else _lined_up(client, column, name, lengths)
            for name, column in (("y", y), ("sample_weight", sample_weight))
        ]
        self.parts = [part for part, length in zip(zip(matrices, *columns), lengths) if length]
        try:
            surveys = client.gather([client.submit(_survey, *part, pure=False) for part in self.parts])
        except ValueError as error:
            error.add_note("This is about one partition, and counts its rows alone.")
            raise
        classes = encode_labels(np.concatenate([survey.classes for survey in surveys]))[0]
        self.counts, totals = np.zeros((len(surveys), len(classes)), np.int64), np.zeros(len(classes))
        for counts, survey in zip(self.counts, surveys):
            known = indices_among(classes, survey.classes, "y")
            counts[known], totals[known] = survey.counts, totals[known] + survey.totals
        factors = class_factors(class_weight, classes, totals)
        self.counts *= True if factors is None else factors > 0
        if not self.counts.any():
            raise ValueError("every sample_weight is zero; at least one weight must be positive")
        self.reader = Reader(_merged(surveys), classes, factors)

    def keep_to(self, schema: Schema, classes: NDArray) -> None:
        """Read the rows by the columns and classes of a model that is fitted already."""
        known, counts = indices_among(classes, self.reader.classes, "y"), self.counts
        self.counts, factors = np.zeros((len(counts), len(classes)), np.int64), np.ones(len(classes))
        self.counts[:, known], factors[known] = counts, 1 if self.reader.factors is None else self.reader.factors
        self.reader = Reader(schema, classes, None if self.reader.factors is None else factors)

    def draw(self, size: int, replace: bool, seed: list[int], balanced: bool = False) -> Future:
        """A `Dataset` of rows drawn uniformly from all the partitions. If `balanced`, of `size` from each class."""
        generator, sizes = np.random.default_rng(seed), np.zeros_like(self.counts)
        for k in np.flatnonzero(self.counts.any(axis=0)) if balanced else [slice(None)]:
            cells = self.counts[:, k].ravel()
            shares = (
                generator.multinomial(size, cells / cells.sum())
                if replace
                else _without_replacement(cells, size, generator)
            )
            sizes[:, k] = shares.reshape(sizes[:, k].shape)
        draws = [
            self.client.submit(_draw, self.reader, part, wanted, replace, [*seed, number + 1], pure=False)
            for number, (part, wanted) in enumerate(zip(self.parts, sizes))
            if wanted.any()
        ]
        return self.client.submit(_join, self.reader, draws, pure=False)


def _without_replacement(cells: NDArray, size: int, generator: np.random.Generator) -> NDArray:
    """Each cell's share of a sample, in proportion to its rows, with the fractions settled by lot."""
    ends = np.floor(np.cumsum(cells) / cells.sum() * size + generator.random() * (1 - 1e-6)).astype(np.int64)
    return np.minimum(np.diff(ends, prepend=0), cells)
