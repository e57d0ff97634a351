"""A column's cells as the numbers that stand for them, given what the column was in training."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.cells import LARGEST_EXACT, folded, is_missing, meaning
from fastboost.data.frames import Column
from fastboost.data.kinds import FAMILIES

#: The index of a category that training did not have
UNSEEN = -1
#: While a cell is looked up: several categories mean the same as it, or none is equal to it as it stands.
_AMBIGUOUS, _ABSENT = -2, -3


def as_numbers(column: Column, kind: str, label: str) -> NDArray:
    """For a kind that is not listed. A time is microseconds, since 1970 UTC for a moment."""
    values = column.values
    if kind == "empty":
        return np.full(len(values), np.nan, np.float32)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label}")
    if column.levels is None and {"M": "moment", "m": "duration"}.get(values.dtype.kind, "number") in FAMILIES[kind]:
        if values.dtype.kind in "mM":
            return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))
        return values
    column = column.by_levels()
    for level, (family, _, _) in zip(column.levels or (), column.meanings):
        if family != "missing" and family not in FAMILIES[kind]:
            held = {"number": "numbers", "whole": "numbers", "moment": "times"}.get(kind, f"{kind}s")
            raise ValueError(f"{label} held {held} in fit, but now holds values such as {level!r}; convert it")
    try:
        return np.array([*(value for _, value, _ in column.meanings), None], float).take(column.values)
    except OverflowError:
        raise ValueError(f"{label} holds a number too large for float64; rescale it") from None


def check_integers(column: Column, label: str) -> None:
    """Refuse whole numbers that differ, but would be one value in float64."""
    if column.levels is not None:
        numbers = (value for family, value, _ in column.meanings if family == "number" and not isinstance(value, float))
        large = {int(value) for value in numbers if LARGEST_EXACT <= abs(value) < 1e308}
    elif has_large_integers(column.values):
        large = set(column.values[(column.values >= LARGEST_EXACT) | (column.values <= -LARGEST_EXACT)].tolist())
    else:
        return
    if len(set(map(float, large))) < len(large):
        raise ValueError(
            f"{label} holds integers beyond 2**53 that float64 cannot tell apart; subtract an offset from it, or if "
            "it is an identifier, drop it or convert it to text"
        )


def has_large_integers(matrix: Any) -> bool:
    if matrix.dtype.kind not in "iu" or matrix.dtype.itemsize < 8 or not matrix.size:
        return False
    return not -LARGEST_EXACT <= matrix.min() <= matrix.max() <= LARGEST_EXACT


def _index_of(keys: list) -> dict[Any, int]:
    index: dict[Any, int] = {}
    for place, key in enumerate(keys):
        index[key] = _AMBIGUOUS if key in index else place
    return index


class Categories:
    """Finds cells among a column's categories: as they are, or else by the one category that means the same."""

    def __init__(self, categories: tuple, label: str, verbatim: bool) -> None:
        self._categories, self._label, self._verbatim = categories, label, verbatim
        self._index = dict(zip(categories, range(len(categories))))

    @cached
    def _by_text(self) -> dict[Any, int]:
        index = _index_of([folded(category) if isinstance(category, str) else None for category in self._categories])
        index.pop(None, None)
        return index

    @cached
    def _by_meaning(self) -> dict[Any, int]:
        return _index_of([meaning(category)[:2] for category in self._categories])

    @cached
    def _families(self) -> set[str]:
        return {family for family, _ in self._by_meaning}

    def find(self, levels: list) -> NDArray:
        """Each level's index, `UNSEEN`, or NaN if it is missing."""
        if not self._categories:
            return np.array([np.nan if is_missing(level) else UNSEEN for level in levels], np.float32)
        found = [self._index.get(level, _ABSENT) for level in levels]
        if _ABSENT in found:
            found = [self._match(level) if place == _ABSENT else place for level, place in zip(levels, found)]
        return np.array(found, np.float32)

    def _match(self, level: Any) -> Any:
        if is_missing(level):
            return np.nan
        if isinstance(level, str) and self._by_text:  # text, as in training, in which "07" and "7" are two codes
            return UNSEEN if self._verbatim else max(self._by_text.get(folded(level), UNSEEN), UNSEEN)
        family, value, _ = meaning(level)
        place = self._by_meaning.get((family, value), UNSEEN)
        if family == "missing":
            return np.nan
        if family not in self._families:
            problem = "which are of another type"
        elif place == _AMBIGUOUS:
            problem = "which could stand for more than one of them"
        elif isinstance(value, float) and abs(value) >= LARGEST_EXACT and self._by_text:
            problem = "which have lost their last digits"
        else:
            return place
        raise ValueError(
            f"{self._label} held categories such as {self._categories[0]!r} in fit, but now holds values such as "
            f"{level!r}, {problem}; read it with the type that it had"
        )
