"""The compact form in which a model's arrays are saved and pickled. docs/format.md describes it.

Nothing is lost: an array that a form would not give back bit for bit is saved as it is. Unpacking trusts no size or
index, and what it returns is checked like any other loaded model.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.distinct import distinct_rows
from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._support import insist
from fastboost.persistence.records import stored

LEFT_IS_LEAF, RIGHT_IS_LEAF, MISSING_LEFT, HAS_SET = 1, 2, 4, 8
#: One byte of a file may stand for a repeated row, so this bounds the memory that a small file can ask for.
MOST_REPEATED_BYTES = 512


@stored
class Repeats(NamedTuple):
    """An array, as its different `rows` and each row's place among them."""

    rows: NDArray
    places: NDArray

    @staticmethod
    def _restore(rows: NDArray, places: NDArray) -> NDArray:
        insist(places.ndim == 1 and rows[:1].nbytes <= MOST_REPEATED_BYTES, "its repeated rows are malformed")
        return rows.take(places, axis=0)


@stored
class Frequencies(NamedTuple):
    """Rows that add up to 1, as the whole `counts` that they came from."""

    counts: NDArray

    @staticmethod
    def _restore(counts: NDArray) -> NDArray:
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True, dtype=float)


@stored
class Columns(NamedTuple):
    """Records, as a column for each field."""

    like: NDArray  # an empty array of their type
    columns: list

    @staticmethod
    def _restore(like: NDArray, columns: list) -> NDArray:
        insist(
            like.itemsize <= MOST_REPEATED_BYTES and len(columns[0]) <= columns[0].nbytes, "its records are malformed"
        )
        records = np.empty(len(columns[0]), like.dtype)
        for name, column in zip(like.dtype.names or (), columns, strict=True):
            records[name] = column
        return records


@stored
class PackedSplits(NamedTuple):
    """Splits that are listed level by level, like their leaves, so that a child's number need not be saved."""

    threshold: Any
    feature: NDArray
    flags: NDArray
    category_set: NDArray  # of the splits that have one

    def unpacked(self, sizes: NDArray) -> NDArray:
        splits = np.empty(len(self.flags), SPLIT)
        splits["left"], splits["right"] = _children(self.flags, sizes)
        splits["threshold"], splits["feature"], splits["category_set"] = self.threshold, self.feature, -1
        splits["category_set"][self.flags & HAS_SET > 0] = self.category_set
        splits["missing_left"] = self.flags & MISSING_LEFT > 0
        return splits


@stored
class PackedLeaves(NamedTuple):
    """Leaves that take their tree's rows of values in turn, unless they vote."""

    vote: NDArray | None  # 1 + the class, or 0 for a row of values. None if no leaf votes.
    weight: Any
    n_rows: Any

    def unpacked(self, sizes: NDArray) -> NDArray:
        leaves = np.empty(len(self.weight), LEAF)
        leaves["value"] = _value_rows(self.vote, len(leaves), sizes)
        leaves["weight"], leaves["n_rows"] = self.weight, self.n_rows
        return leaves


def pack(fields: dict[str, Any]) -> dict[str, Any]:
    """A `Model`'s fields, with its large arrays in their compact forms."""
    n_splits, n_leaves, n_values, _ = np.diff(fields["offsets"], axis=0).T
    values, leaves = fields["values"], fields["leaves"]
    return fields | {
        "offsets": _narrowed(fields["offsets"]),
        "terms": _by_columns(fields["terms"]),
        "growths": _by_columns(fields["growths"]),
        "splits": _pack_splits(fields["splits"], n_splits),
        "leaves": _pack_leaves(leaves, n_values),
        "values": _as_counts(values, leaves, fields["growths"]["weight"], n_leaves) or _without_repeats(values),
        "impurities": _without_repeats(fields["impurities"]),
        "gains": _without_repeats(fields["gains"]),
    }


def unpack(fields: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `pack`, once the records that restore themselves have done so."""
    offsets, splits, leaves = fields["offsets"].astype(np.int64, casting="safe"), fields["splits"], fields["leaves"]
    n_splits, _, n_values, _ = np.diff(offsets, axis=0).T
    return fields | {
        "offsets": offsets,
        "splits": splits.unpacked(n_splits) if isinstance(splits, PackedSplits) else splits,
        "leaves": leaves.unpacked(n_values) if isinstance(leaves, PackedLeaves) else leaves,
    }


def _by_columns(records: NDArray) -> Columns | NDArray:
    if len(records) < 32:  # Naming the columns would take more bytes than it saves.
        return records
    columns = [records[name] for name in records.dtype.names or ()]
    return Columns(records[:0], [_without_repeats(one) if one.dtype == float else _narrowed(one) for one in columns])


def _pack_splits(splits: NDArray, sizes: NDArray) -> PackedSplits | NDArray:
    left, right, sets = splits["left"], splits["right"], splits["category_set"]
    flags, has_set = splits["missing_left"] * np.uint8(MISSING_LEFT), sets >= 0
    for flag, holds in ((LEFT_IS_LEAF, left < 0), (RIGHT_IS_LEAF, right < 0), (HAS_SET, has_set)):
        flags += holds * np.uint8(flag)
    if not all(map(np.array_equal, _children(flags, sizes), (left, right))):
        return splits
    threshold = _without_repeats(splits["threshold"])
    return PackedSplits(threshold, _narrowed(splits["feature"]), flags, _narrowed(sets[has_set]))


def _children(flags: NDArray, sizes: NDArray) -> NDArray:
    """The left and the right children. In each tree, they count up from split 1 and from leaf 0."""
    is_leaf = np.stack([flags & LEFT_IS_LEAF > 0, flags & RIGHT_IS_LEAF > 0], axis=1).ravel()
    children, sizes = np.empty(len(is_leaf), np.int32), sizes[sizes != 0]
    for places, counts, is_split in ((~is_leaf, sizes - 1, True), (is_leaf, sizes + 1, False)):
        places = np.flatnonzero(places)
        numbers = _counting(counts, len(places))
        children[places] = numbers + 1 if is_split else ~numbers
    return children.reshape(-1, 2).T


def _pack_leaves(leaves: NDArray, sizes: NDArray) -> PackedLeaves | NDArray:
    rows = np.ascontiguousarray(leaves["value"])
    vote = _narrowed(np.maximum(-rows, 0)) if rows.min(initial=0) < 0 else None
    if np.count_nonzero(rows >= 0) != sizes.sum() or not np.array_equal(_value_rows(vote, len(rows), sizes), rows):
        return leaves
    return PackedLeaves(vote, _without_repeats(leaves["weight"]), _narrowed(leaves["n_rows"]))


def _value_rows(vote: NDArray | None, n_leaves: int, sizes: NDArray) -> NDArray:
    if vote is None:
        return _counting(sizes, n_leaves)
    rows, places = -vote.astype(np.int32), np.flatnonzero(vote == 0)
    rows[places] = _counting(sizes, len(places))
    return rows


def _counting(sizes: NDArray, total: int) -> NDArray:
    """The numbers from 0 up to each size, end to end."""
    insist(
        ((sizes >= 0) & (sizes <= total)).all() and sizes.sum() == total, "its trees' sizes do not match their nodes"
    )
    return np.arange(total, dtype=np.int32) - (sizes.cumsum() - sizes).astype(np.int32).repeat(sizes)


def _as_counts(values: NDArray, leaves: NDArray, tree_weights: NDArray, n_leaves: NDArray) -> Frequencies | None:
    """Where the rows' weights were whole numbers, as in a bootstrap, a leaf's frequencies are ratios of such."""
    if values.shape[1] == 1 or not len(values) or not 0 <= values.min() <= values.max() <= 1:
        return None
    weights = (leaves["weight"] * tree_weights.repeat(n_leaves))[leaves["value"] >= 0]
    if len(weights) != len(values) or not weights.max() < 2**31:
        return None
    counts = _narrowed(np.rint(values * weights[:, None]).astype(np.int64))
    is_same = np.array_equal(Frequencies._restore(counts).view(np.int64), values.view(np.int64))
    return Frequencies(counts) if is_same else None


def _without_repeats(array: NDArray) -> Repeats | NDArray:
    """The array itself, unless at most half of its rows differ."""
    array, row_bytes = np.ascontiguousarray(array), array[:1].nbytes
    if not 0 < row_bytes <= MOST_REPEATED_BYTES:
        return array
    found = distinct_rows(array.view(np.uint32).reshape(len(array), -1), len(array) // 2)
    if found is None:
        return array
    repeats = Repeats(found[0].view(array.dtype).reshape(-1, *array.shape[1:]), _narrowed(found[1]))
    return repeats if repeats.rows.nbytes + repeats.places.nbytes < array.nbytes else array


def _narrowed(numbers: NDArray) -> NDArray:
    """Whole numbers in the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0))) if numbers.min(initial=0) >= 0 else numbers
