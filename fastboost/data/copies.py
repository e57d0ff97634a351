"""Finding rows that were copied, as oversampling does. A copy would tell a target encoding its original's label.

Equal rows need not be copies. In a table of product codes they are separate sales, and new data has the same codes.
Where the table does not show which they are, training prepares for both.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces

N_HASHES = 2**52  # so that they can be gathered as floats
SAMPLE_SIZE = 200_000
#: The share of rows that are taken for copies where they may be either. The rest need only teach trees to trust a
#: known key, which takes far fewer rows than learning the other columns does.
IN_DOUBT = 7 / 8


def row_hashes(data: Dataset) -> NDArray:
    """A number below `N_HASHES` for each row, made from its values alone."""
    hashes = np.zeros(len(data.matrix), np.uint64)
    for column in data.matrix.T:
        hashes ^= column.astype(float).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)  # A product carries bits only upwards, and a float's are at the top.
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return (hashes[data.rows] >> np.uint64(12)).astype(np.int64)


def without_copies(data: Dataset) -> Dataset:
    return data.take(np.unique(row_hashes(data) + data.labels, return_index=True)[1])


def copied_share(pieces: Pieces, encoded: list[int]) -> float:
    """The share of repeated rows that are best taken for copies: 0, 1 or `IN_DOUBT`. `encoded` lists columns."""
    # A sample by hash holds all the copies of a row, or none.
    limit = N_HASHES * SAMPLE_SIZE / pieces.sum(_size)[0]
    hashes, labels, counts = pieces.gather(functools.partial(_tally, limit)).reshape(-1, 3).T
    _, first, places = np.unique(hashes + labels, return_index=True, return_inverse=True)
    hashes, labels, counts = hashes[first], labels[first].astype(np.intp), np.bincount(places, counts)
    if not (counts > 1).any():
        return 0
    # Equal rows that differ in their labels are separate observations.
    _, places, n_labels = np.unique(hashes, return_inverse=True, return_counts=True)
    if np.average(n_labels[places] > 1, weights=counts - 1) > 1 / 3:
        return 0
    # Where only one column varies, its repeats are all that there is to learn from.
    variety = pieces.sum(_variety)
    if np.count_nonzero(variety[:-1]) < 2:
        return 0
    # Chance repeats the rows of all classes alike, while oversampling leaves a large class alone.
    n_distinct, n_rows = np.bincount(labels), np.bincount(labels, counts)
    is_large = n_distinct >= n_distinct.max() / 4
    repeated = 1 - len(counts) / counts.sum()
    is_uneven = np.min(1 - n_distinct[is_large] / n_rows[is_large]) < repeated / 4
    # Nor does chance give most rows just twice and none once, as a table that was appended to itself does.
    is_doubled = counts.min() == np.median(counts) == 2
    # If few rows are repeated, little is lost by taking them for copies.
    are_few = repeated < 1 / 4
    if is_uneven or is_doubled or are_few:
        return 1
    # A column that tells nearly all distinct rows apart would not repeat by chance, unless it is a key: a row's
    # identifier, drawn again, looks just like the code of a product that sold again.
    identifies = variety[:-1] > 0.9 * variety[-1]
    return IN_DOUBT if identifies[encoded].any() else float(identifies.any())


def _size(data: Dataset) -> NDArray:
    return np.array([len(data.rows)], float)


def _tally(limit: float, data: Dataset) -> NDArray:
    """The hash, the label and the count of each distinct row whose hash is below `limit`, end to end."""
    hashes = row_hashes(data)
    hashes, labels = hashes[hashes < limit], data.labels[hashes < limit]
    _, first, counts = np.unique(hashes + labels, return_index=True, return_counts=True)
    return np.column_stack([hashes[first], labels[first], counts]).astype(float).ravel()


def _variety(data: Dataset) -> NDArray:
    """How many distinct values each column has beyond its first, and then the same for whole rows."""
    counts = [len(np.unique(column[data.rows])) for column in data.matrix.T]
    return np.maximum([*counts, len(np.unique(row_hashes(data)))], 1) - 1.0
