"""Cutting X, y and the weights at the same rows."""

import sys
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future


def by_rows(X: Any) -> Any:
    """X with whole rows in each partition."""
    if not dask.is_dask_collection(X) or getattr(X, "ndim", None) != 2:
        raise TypeError(f"X must be a Dask data frame or a Dask array of 2 dimensions; got {type(X).__name__}")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _futures(client: Client, collection: Any) -> list[Future]:
    return client.compute(np.ravel(collection.to_delayed()).tolist())


def check_index(X: Any, *columns: Any) -> None:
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
        column = column.rechunk({1: -1})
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


def aligned_parts(client: Client, X: Any, y: Any, sample_weight: Any) -> list[tuple]:
    """Futures of (X, y, weights) for each partition of X that has rows."""
    # They are persisted together. Optimised apart, two views of one shuffled frame can come out in different orders.
    X, y, sample_weight = dask.persist(by_rows(X), y, sample_weight, scheduler=client, traverse=False)
    matrices = _futures(client, X)
    lengths = _lengths(client, matrices)
    if not any(lengths):
        raise ValueError("X is empty: no partition has a row")
    columns = [
        [None] * len(lengths) if column is None else _lined_up(client, column, name, lengths)
        for name, column in (("y", y), ("sample_weight", sample_weight))
    ]
    return [part for part, length in zip(zip(matrices, *columns), lengths) if length]
