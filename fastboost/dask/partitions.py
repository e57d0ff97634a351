"""The training data on the workers: lined up by rows, checked, and described. The driver sees only the description."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.bagging.bags import MOST_DRAWN_WEIGHT
from fastboost.dask.cluster import result_of
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import Encoder, Pieces, fit_encoder
from fastboost.data.frames import Table
from fastboost.data.kinds import Survey
from fastboost.data.matrices import is_sparse
from fastboost.data.schema import Schema
from fastboost.data.targets import check_labels, encode_labels, indices_among
from fastboost.data.weights import check_weights, class_factors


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


class Census(NamedTuple):
    """Of one partition."""

    schema: Schema  # before any kind is decided
    surveys: dict[int, Survey]
    classes: NDArray
    counts: NDArray  # by class: the rows that have weight
    totals: NDArray  # by class: their weight


def _census(X: Any, y: Any, weights: Any, earlier: Schema | None) -> Census:
    _check_index(X, y, weights)
    table = Table(X)
    classes, labels = encode_labels(check_labels(y, table.shape[0]))
    if weights is not None:  # one partition's may all be 0
        weights = check_weights(weights, len(labels), may_be_zero=True)
    counts = np.bincount(labels, None if weights is None else weights > 0, len(classes)).astype(np.int64)
    schema = earlier or Schema.of_numbers(table)
    # Frames may differ in their types, and in one an empty column may look like numbers.
    is_plain = table.names is None and table.matrix() is not None
    surveys = {} if is_plain else schema.survey(table, is_new=not earlier)
    return Census(schema, surveys, classes, counts, np.bincount(labels, weights, len(classes)))


def _levels(X: Any, schema: Schema) -> tuple[dict[int, tuple], bool]:
    """A partition's categories, and whether float32 holds its values."""
    learned = Schema.learn(X, dataclasses.replace(schema, is_single=True))[0]
    return {j: found[len(schema.categories[j]) :] for j, found in learned.categories.items()}, learned.is_single


def _schema(client: Client, parts: Sequence[Sequence], censuses: Sequence[Census], is_new: bool) -> Schema:
    """The schema that `Schema.learn` would give for all the partitions at once."""
    schema = censuses[0].schema
    if any((one.schema.n_columns, one.schema.names) != (schema.n_columns, schema.names) for one in censuses):
        raise ValueError("the partitions of X differ in their columns")
    columns = {j for one in censuses for j in one.surveys}
    numbers = Survey({"number": set()})
    merged = {j: Survey.merged([one.surveys.get(j, numbers) for one in censuses], schema.label(j)) for j in columns}
    schema = schema.with_kinds(merged)
    found, are_single = zip(*client.gather([client.submit(_levels, part[0], schema, pure=False) for part in parts]))
    schema = schema.with_categories({j: {level for one in found for level in one[j]} for j in schema.categories})
    return dataclasses.replace(schema, is_single=all(are_single) and (is_new or schema.is_single))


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
            _check_index(X, y, weight)  # again, since a lost partition is computed anew
            matrix, codes = self.schema.encode(X, "the model"), indices_among(self.classes, np.ravel(y), "y")
            if self.encoder:
                matrix = self.encoder.cross_fitted(self.join([matrix], [codes], [weight], self.factors)).matrix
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
        joined = None if weights[0] is None else np.concatenate(weights, dtype=float, casting="unsafe")
        if factors is not None:
            joined = factors[codes] * (1 if joined is None else joined)
        return Dataset(self.schema, self.classes, matrix, np.arange(len(codes), dtype=np.int32), codes, joined)


def _chances(reader: Reader, part: Sequence[Any], cap: float | None) -> tuple[NDArray, NDArray]:
    """Each row's class, and its chance of being drawn: by its weight up to `cap`, or with None, alike if it has any."""
    labels = indices_among(reader.classes, np.ravel(part[1]), "y")
    weights = np.ones(len(labels)) if part[2] is None else np.asarray(part[2], float)
    weights = weights if reader.factors is None else weights * reader.factors[labels]
    return labels, np.sign(weights) if cap is None else np.minimum(weights, cap)


def _total_chances(reader: Reader, part: Sequence[Any], cap: float) -> NDArray:
    return np.bincount(*_chances(reader, part, cap), len(reader.classes))


def _log_weight(reader: Reader, part: Sequence[Any]) -> float:
    weights = _chances(reader, part, np.inf)[1]
    return np.log(weights[weights > 0]).sum()


def _draw(reader: Reader, part: Sequence[Any], sizes: NDArray, cap: float | None, replace: bool, seed: list) -> tuple:
    """`sizes[k]` rows of class k, each once. A row weighs its number of draws, times what its chance left out."""
    (labels, chances), generator, drawn = _chances(reader, part, cap), np.random.default_rng(seed), []
    for k in np.flatnonzero(sizes):
        pool = np.flatnonzero((labels == k) & (chances > 0))
        drawn.append(
            generator.choice(pool, sizes[k], replace, None if cap is None else chances[pool] / chances[pool].sum())
        )
    rows, counts = np.unique(np.concatenate(drawn), return_counts=True)
    data = reader.read([(*part, rows)])
    return data.matrix, data.labels, counts * (1.0 if data.weights is None else data.weights / chances[rows])


def _join(reader: Reader, draws: Sequence[tuple]) -> Dataset:
    matrices, labels, weights = zip(*draws)
    data = reader.join(matrices, labels, weights)
    return data._replace(schema=reader.encoder.schema, retired=reader.encoder.retired) if reader.encoder else data


def _read_piece(reader: Reader, part: Sequence[Any]) -> Dataset:
    return reader.read([part]).with_weight()


class Partitions(Pieces):
    """`parts` are futures (X, y, weights), none empty. `counts[part, class]` counts the rows that have weight."""

    def __init__(
        self, client: Client, X: Any, y: Any, sample_weight: Any, class_weight: Any, earlier: Schema | None
    ) -> None:
        """A warm start adds to the `earlier` schema."""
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
            censuses = client.gather([client.submit(_census, *part, earlier, pure=False) for part in self.parts])
        except ValueError as error:
            error.add_note("This is about one partition, and counts its rows alone.")
            raise
        classes = encode_labels(np.concatenate([census.classes for census in censuses]))[0]
        self.counts, totals = np.zeros((len(censuses), len(classes)), np.int64), np.zeros(len(classes))
        for counts, census in zip(self.counts, censuses):
            known = indices_among(classes, census.classes, "y")
            counts[known], totals[known] = census.counts, totals[known] + census.totals
        factors = class_factors(class_weight, classes, totals)
        self.counts *= True if factors is None else factors > 0
        if not self.counts.any():
            raise ValueError("every sample_weight is zero; at least one weight must be positive")
        self.reader = Reader(_schema(client, self.parts, censuses, not earlier), classes, factors)

    def keep_to(self, classes: NDArray) -> None:
        """Read the rows by the classes of a model that is fitted already."""
        known, counts = indices_among(classes, self.reader.classes, "y"), self.counts
        self.counts, factors = np.zeros((len(counts), len(classes)), np.int64), np.ones(len(classes))
        self.counts[:, known], factors[known] = counts, 1 if self.reader.factors is None else self.reader.factors
        self.reader = Reader(self.reader.schema, classes, None if self.reader.factors is None else factors)

    def _map(self, function: Callable, *arguments: Any) -> list:
        futures = [self.client.submit(function, self.reader, part, *arguments, pure=False) for part in self.parts]
        return [result_of(self.client, future) for future in futures]

    @cached
    def typical_weight(self) -> float:
        return float(np.exp(sum(self._map(_log_weight)) / self.counts.sum()))

    def sum(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        futures = (self.client.submit(function, piece, pure=False) for piece in self._pieces)
        return functools.reduce(np.add, (result_of(self.client, future) for future in list(futures)))

    def gather(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return np.concatenate(self.client.gather(self.client.map(function, self._pieces, pure=False)))

    def encode_categories(self, resumed: bool) -> None:
        """From now on, read the rows as features."""
        if self.reader.schema.kinds:
            self._pieces = [self.client.submit(_read_piece, self.reader, part, pure=False) for part in self.parts]
            self.reader = dataclasses.replace(self.reader, encoder=fit_encoder(self.reader.schema, self, resumed))
            del self._pieces

    @cached
    def _by_weight(self) -> tuple[float, NDArray]:
        """The most that a row's weight counts for in a draw, and the chances by partition and class."""
        cap = MOST_DRAWN_WEIGHT * self.typical_weight
        return cap, np.array(self._map(_total_chances, cap))

    def draw(self, size: int, replace: bool, seed: list[int], balanced: bool = False) -> Future:
        """A `Dataset` of rows from all the partitions. If `balanced`, of `size` from each class.

        As in a local fit, rows are drawn by weight if they are replaced, and else uniformly.
        """
        generator, sizes = np.random.default_rng(seed), np.zeros_like(self.counts)
        cap, chances = self._by_weight if replace else (None, self.counts)
        for k in np.flatnonzero(self.counts.any(axis=0)) if balanced else [slice(None)]:
            cells = chances[:, k].ravel()
            shares = (
                generator.multinomial(size, cells / cells.sum())
                if replace
                else _without_replacement(cells, size, generator)
            )
            sizes[:, k] = shares.reshape(sizes[:, k].shape)
        draws = [
            self.client.submit(_draw, self.reader, part, wanted, cap, replace, [*seed, number + 1], pure=False)
            for number, (part, wanted) in enumerate(zip(self.parts, sizes))
            if wanted.any()
        ]
        return self.client.submit(_join, self.reader, draws, pure=False)


def _without_replacement(cells: NDArray, size: int, generator: np.random.Generator) -> NDArray:
    """Each cell's share of a sample, in proportion to its rows, with the fractions settled by lot."""
    ends = np.floor(np.cumsum(cells) / cells.sum() * size + generator.random() * (1 - 1e-6)).astype(np.int64)
    return np.minimum(np.diff(ends, prepend=0), cells)
