"""Dealing rows into folds that keep the classes' shares, and never part a group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.data.cells import is_missing
from fastboost.data.dataset import Dataset
from fastboost.data.frames import as_array, factorize


def with_groups(data: Dataset, groups: Any) -> Dataset:
    """From the `groups` of `fit`, which are labels of any kind."""
    if groups is None:
        return data
    labels = as_array(groups)
    if labels.shape != data.matrix.shape[:1]:
        raise ValueError(
            f"groups needs a label for each of {data.matrix.shape[0]} rows, like X['id']; its shape is {labels.shape}"
        )
    numbers, distinct = factorize(labels.tolist())
    if np.ma.is_masked(groups) or any(map(is_missing, distinct)):
        raise ValueError("groups contains NaN or a missing label; give each such row a group, perhaps one of its own")
    return data._replace(groups=numbers)


def deal_folds(data: Dataset, n_folds: int, generator: np.random.Generator) -> NDArray:
    """Each row's fold. It is -1 where holding the row out would leave a fit without its class."""
    strata = data.strata
    units = np.arange(len(strata)) if data.groups is None else np.unique(data.groups[data.rows], return_inverse=True)[1]
    # A group counts for its rarest class. Dealing them by size evens out the folds.
    kinds = np.full(units.max() + 1, np.inf)
    np.minimum.at(kinds, units, (np.bincount(strata)[strata] + strata / (len(data.classes) + 1)))
    order = generator.permutation(len(kinds))
    by_unit = np.empty(len(kinds), np.int32)
    by_unit[order[np.lexsort((np.bincount(units)[order], kinds[order]))]] = np.arange(len(kinds)) % n_folds
    folds, n_strata = by_unit[units], max(len(data.classes), 1)
    counts = data.shards.sum(np.bincount(strata * n_folds + folds, minlength=n_strata * n_folds))
    is_in_one_fold = np.count_nonzero(counts.reshape(n_strata, n_folds), axis=1) == 1
    by_unit[units[is_in_one_fold[strata]]] = -1
    return by_unit[units]
