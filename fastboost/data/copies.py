"""Finding rows that were copied, as oversampling does. A copy would tell a target encoding its original's label.

Equal rows need not be copies. In a table of product codes they are separate sales, and new data has the same codes.
Where the table does not show which they are, training prepares for both.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces
from fastboost.data.scaling import ranks_of

N_HASHES = 2**52  # so that they can be gathered as floats
SAMPLE_SIZE = 200_000
#: The share of rows that are taken for copies where they may be either. The rest need only teach trees to trust a
#: known key, which takes far fewer rows than learning the other columns does.
IN_DOUBT = 7 / 8
RARE_TIES = 0.01  # the chance that two rows share a numeric target, below which doing so is a sign of copying


def _hashes(matrix: NDArray) -> NDArray:
    """A number below `N_HASHES` for each row, made from its values alone."""
    hashes = np.zeros(len(matrix), np.uint64)
    for column in matrix.T:
        hashes ^= column.astype(float).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)  # A product carries bits only upwards, and a float's are at the top.
        hashes *= np.uint64(0x9E3779B97F4A7C15)
    return (hashes >> np.uint64(12)).astype(np.int64)


def _row_hashes(data: Dataset) -> NDArray:
    return _hashes(data.matrix)[data.rows]


def _labels(data: Dataset) -> NDArray:
    """A whole number that rows with equal targets share. Numeric targets must be scaled."""
    return data.labels if data.has_classes else _hashes(ranks_of(data.targets))


def copy_groups(data: Dataset) -> NDArray:
    """A random number that a row shares with its copies. Rows that differ in a numeric target are not copies."""
    return _row_hashes(data) + (0 if data.has_classes else _labels(data))


def without_copies(data: Dataset) -> Dataset:
    return data.take(np.unique(_row_hashes(data) + _labels(data), return_index=True)[1])


def copied_share(pieces: Pieces, encoded: list[int]) -> float:
    """The share of repeated rows that are best taken for copies: 0, 1 or `IN_DOUBT`. `encoded` lists columns."""
    # A sample by hash holds all the copies of a row, or none.
    limit = N_HASHES * SAMPLE_SIZE / pieces.count_rows()
    hashes, labels, counts = pieces.gather(functools.partial(_tally, limit)).reshape(-1, 3).T
    _, first, places = np.unique(hashes + labels, return_index=True, return_inverse=True)
    hashes, labels, counts = hashes[first], labels[first].astype(np.int64), np.bincount(places, counts)
    if not (counts > 1).any():
        return 0
    are_sure = _look_copied(counts, labels if pieces.has_classes else np.zeros_like(labels))
    # Equal rows that differ in their targets are separate observations. But those would seldom share a precise number.
    _, places, n_labels = np.unique(hashes, return_inverse=True, return_counts=True)
    if np.average(n_labels[places] > 1, weights=counts - 1) > 1 / 3:
        chance = np.sum((np.unique(labels, return_counts=True)[1] / len(labels)) ** 2)
        return 0 if pieces.has_classes or chance > RARE_TIES else 1 if are_sure else IN_DOUBT
    # Where only one column varies, its repeats are all that there is to learn from.
    variety = pieces.sum(_variety)
    if np.count_nonzero(variety[:-1]) < 2:
        return 0
    if are_sure:
        return 1
    # A column that tells nearly all distinct rows apart would not repeat by chance, unless it is a key: a row's
    # identifier, drawn again, looks just like the code of a product that sold again.
    identifies = variety[:-1] > 0.9 * variety[-1]
    return IN_DOUBT if identifies[encoded].any() else float(identifies.any())


def _look_copied(counts: NDArray, strata: NDArray) -> bool:
    """Whether to take repeats for copies, judging by the number of times that each distinct row occurs."""
    # Chance repeats the rows of all classes alike, while oversampling leaves a large class alone.
    n_distinct, n_rows = np.bincount(strata), np.bincount(strata, counts)
    is_large = n_distinct >= n_distinct.max() / 4
    repeated = 1 - len(counts) / counts.sum()
    is_uneven = np.min(1 - n_distinct[is_large] / n_rows[is_large]) < repeated / 4
    # Nor does chance give most rows just twice and none once, as a table that was appended to itself does.
    is_doubled = counts.min() == np.median(counts) == 2
    # If few rows are repeated, little is lost by taking them for copies.
    are_few = repeated < 1 / 4
    return bool(is_uneven or is_doubled or are_few)


def _tally(limit: float, data: Dataset) -> NDArray:
    """The hash, the label and the count of each distinct row whose hash is below `limit`, end to end."""
    hashes = _row_hashes(data)
    hashes, labels = hashes[hashes < limit], _labels(data)[hashes < limit]
    _, first, counts = np.unique(hashes + labels, return_index=True, return_counts=True)
    return np.column_stack([hashes[first], labels[first], counts]).astype(float).ravel()


def _variety(data: Dataset) -> NDArray:
    """How many distinct values each column has beyond its first, and then the same for whole rows."""
    counts = [len(np.unique(column[data.rows])) for column in data.matrix.T]
    return np.maximum([*counts, len(np.unique(_row_hashes(data)))], 1) - 1.0
