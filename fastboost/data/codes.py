"""Columns of whole numbers that stand for categories, because `categorical_features` says so."""

import numpy as np
from numpy.typing import NDArray

from fastboost.data.cells import LARGEST_EXACT
from fastboost.data.conversion import UNSEEN, as_numbers
from fastboost.data.frames import Column
from fastboost.data.matrices import as_floats

MOST_IN_TABLE = 2**16  # the widest range of codes that are looked up by position, and not by a search


def as_codes(column: Column, label: str) -> NDArray:
    """A column's codes as floats, with NaN where one is missing."""
    codes = as_floats(as_numbers(column, "number", label))
    if column.missing is not None:
        codes = np.where(column.missing, np.nan, codes).astype(codes.dtype)
    # A fraction shows a measurement or a scaled code. As categories, those would all be new, and so be of no use.
    is_wrong = (np.floor(codes) < codes) | (np.abs(codes) >= LARGEST_EXACT)
    if is_wrong.any():
        raise ValueError(
            f"categorical_features lists {label}, so it must hold whole numbers within ±2**53, or NaN, but it holds "
            f"{codes[is_wrong][0]}; if such values are categories, give the column a categorical dtype"
        )
    return codes


def distinct_codes(column: Column, label: str) -> list[int]:
    codes = np.unique(as_codes(column, label))
    return codes[~np.isnan(codes)].astype(np.int64).tolist()


class Codes:
    """Finds codes among a column's categories. It is `Categories` for whole numbers, with no loop in Python."""

    def __init__(self, categories: tuple, label: str) -> None:
        self._label, order = label, np.argsort(categories)
        self._keys, self._indices = np.array(categories, float)[order], np.append(order, UNSEEN).astype(np.float32)
        self._table = None
        if categories and self._keys[-1] - self._keys[0] < MOST_IN_TABLE:
            self._table = self._search(np.arange(self._keys[0] - 1, self._keys[-1] + 2))

    def _search(self, codes: NDArray) -> NDArray:
        places = np.searchsorted(self._keys, codes)
        return np.where(np.append(self._keys, np.nan)[places] == codes, self._indices[places], np.float32(UNSEEN))

    def find(self, codes: list | NDArray) -> NDArray:
        """Each code's index, or `UNSEEN`."""
        if self._table is None:
            return self._search(np.asarray(codes, float))
        # The table has `UNSEEN` at both ends. Unlike `clip`, `fmax` leaves no NaN.
        places = np.fmin(np.fmax(np.asarray(codes, float) - (self._keys[0] - 1), 0), len(self._table))
        return self._table.take(places.astype(np.intp), mode="clip")

    def indices(self, column: Column) -> NDArray:
        """`find` for each cell, or NaN. The type is one that holds the codes too, as an exported model's input must."""
        codes = as_codes(column, self._label)
        return np.where(np.isnan(codes), codes, self.find(codes))
