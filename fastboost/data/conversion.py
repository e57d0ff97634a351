"""A column's cells as the numbers that stand for them, given what the column was in training."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.cells import LARGEST_EXACT, folded, is_missing, meaning, stand_in
from fastboost.data.frames import Column
from fastboost.data.kinds import FAMILIES

#: The index of a category that training did not have
UNSEEN = -1
#: While a cell is looked up: several categories mean the same as it, or none is equal to it as it stands.
_AMBIGUOUS, _ABSENT = -2, -3

_ZONE_OF_KIND = {"moment": "", "zoned": "zoned"}
_LARGE_BATCH = 30  # rows, from which it is telling that none has a known category
_SMALL_VOCABULARY = 100
_ANSWERS = {"y", "n", "yes", "no", "t", "f", "true", "false", "on", "off", "0", "1"}


def as_numbers(column: Column, kind: str, label: str) -> NDArray:
    """For a kind that is not listed. A time is microseconds, since 1970 UTC for a moment."""
    values = column.values
    if kind == "empty":
        return np.full(len(values), np.nan, np.float32)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label}")
    if kind in _ZONE_OF_KIND:
        _check_zones({_ZONE_OF_KIND[kind]}, column, label)
    if column.levels is None and {"M": "moment", "m": "duration"}.get(values.dtype.kind, "number") in FAMILIES[kind]:
        if values.dtype.kind in "mM":
            return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))
        return values
    column = column.by_levels()
    for level, (family, _, _) in zip(column.levels or (), column.meanings):
        if family != "missing" and family not in FAMILIES[kind]:
            held = "times" if "moment" in FAMILIES[kind] else f"{FAMILIES[kind][0]}s"
            raise ValueError(f"{label} held {held} in fit, but now holds values such as {level!r}; convert it")
    try:
        return np.array([*(value for _, value, _ in column.meanings), None], float).take(column.values)
    except OverflowError:
        raise ValueError(f"{label} holds a number too large for float64; rescale it") from None


def _check_zones(fitted: set[str], column: Column, label: str) -> None:
    """A time with no zone may be a local time or UTC. The two readings agree only beside times in UTC."""
    if "zoned" in fitted and "" not in fitted and "" in column.zones:
        raise ValueError(
            f"{label} held times with a time zone in fit, but now holds times with none; "
            "give them their zone, as pandas' tz_localize does"
        )
    if fitted == {""} and "zoned" in column.zones:
        raise ValueError(
            f"{label} held times with no time zone in fit, but now holds times with one; "
            "convert them to the zone of the training data, then drop it, as pandas' tz_localize(None) does"
        )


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


def _is_whole(number: Any) -> bool:
    return abs(number) >= LARGEST_EXACT or number == int(number)


def _abbreviates(short: str, long: str) -> bool:
    """As "n" does "no", and "xl" does "size_xl". But "v1" is not short for "v10"."""
    words, others = re.findall(r"[^\W_]+", short), re.findall(r"[^\W_]+", long)
    start, whole = "".join(words), "".join(others)
    is_start = whole.startswith(start) and not whole[len(start) :][:1].isdigit()
    return bool(words) and (is_start or start in others)


def _are_respelled(known: list[str], new: list[str]) -> bool:
    """Whether most of the new words are known ones, written in another way."""
    if {*known, *new} <= _ANSWERS:
        return True
    pairs = [(old, word) for old in known for word in new if _abbreviates(old, word) or _abbreviates(word, old)]
    n_paired = min(len({old for old, _ in pairs}), len({word for _, word in pairs}))
    return n_paired >= 2 and n_paired > len(new) / 2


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

    @cached
    def _zones(self) -> set[str]:
        """Empty unless the categories are moments, which the first one tells without the cost of reading all."""
        if self._verbatim or not self._categories or meaning(self._categories[0]).family != "moment":
            return set()
        return {form for family, _, form in map(meaning, self._categories) if family == "moment"}

    def indices(self, column: Column) -> NDArray:
        """`find` for each cell, once the column as a whole is checked."""
        if self._zones:
            _check_zones(self._zones, column, self._label)
        column = column.by_levels()
        levels = column.levels or []
        found = self.find([*levels, None])
        if len(column.values) >= _LARGE_BATCH and self._categories and not self._verbatim and not (found >= 0).any():
            self._check_all_new([level for level, place in zip(levels, found) if place == UNSEEN])
        return found.take(column.values)

    def _check_all_new(self, levels: list) -> None:
        """A later period or another shop may bring only new categories. So it takes a sign that they were recoded."""
        if len(levels) < 2:
            return
        if all(isinstance(level, str) for level in levels) and self._by_text:
            is_small = max(len(levels), len(self._categories)) <= _SMALL_VOCABULARY
            is_recoded = is_small and _are_respelled([*self._by_text], [*map(folded, levels)])
        else:
            are_whole = all(family == "number" and _is_whole(value) for family, value in self._by_meaning)
            is_recoded = are_whole and not all(_is_whole(meaning(level).value) for level in levels)
        if is_recoded:
            raise ValueError(
                f"{self._label} held categories such as {self._categories[0]!r} in fit, but now holds none of them, "
                f"and values such as {levels[0]!r} instead; write them as they were written in fit"
            )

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
        if not isinstance(level, str) and (plain := stand_in(level)) is not None and plain in self._index:
            return self._index[plain]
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
