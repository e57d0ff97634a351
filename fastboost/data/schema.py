"""The columns that a model was fitted on, and the checks and conversions that make any X a matrix of them."""

import dataclasses
import itertools
import sys
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached, insist
from fastboost.data.frames import Column, columns_of, factorize, library_of
from fastboost.persistence.values import stored

MAX_ROWS = 2**29 - 1
MAX_COLUMNS = 2**27
MAX_CATEGORIES = 65_000
_BLOCK_CELLS = 2**20
_FLOATS = np.dtype(np.float32), np.dtype(float)


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


@stored
@dataclasses.dataclass(frozen=True)
class Schema:
    """A matrix is a NumPy array or SciPy sparse matrix of real numbers, with NaN for what is missing.

    A category is its index in `categories[column]`, and a time is microseconds (since 1970 UTC, for a moment).
    """

    n_features: int
    names: tuple[str, ...] | None = None
    categories: dict[int, tuple] = dataclasses.field(default_factory=dict)
    times: tuple[int, ...] = ()
    is_single: bool = False  # whether float32 holds every value of the training data's types

    def check(self) -> None:
        n = self.n_features
        insist(type(n) is int and 0 < n <= MAX_COLUMNS, "its number of columns is out of range")
        insist(
            self.names is None or (len(self.names) == n and all(isinstance(name, str) for name in self.names)),
            "its columns' names are wrong",
        )
        insist(all(type(j) is int and 0 <= j < n for j in (*self.categories, *self.times)), "a column is out of range")
        insist(len(self._indices) == len(self.categories), "its categories are malformed")

    @classmethod
    def learn(cls, X: Any) -> tuple["Schema", Any]:
        """The schema of training data, and that data as a matrix."""
        X, names = _checked(X), _names(X)
        for size, limit, what in zip(X.shape, (MAX_ROWS, MAX_COLUMNS), ("rows", "columns")):
            insist(size <= limit, f"X has {size:,} {what}; one fit takes at most {limit:,}")
        schema = cls(X.shape[1], names)
        matrix = _plain(X)
        if matrix is None:
            columns = list(columns_of(X))
            schema = schema._with_columns(columns)
            matrix = schema._assemble(columns)
        else:
            schema._check_integers(matrix)
        return dataclasses.replace(schema, is_single=np.can_cast(matrix.dtype, np.float32)), matrix

    def _with_columns(self, columns: list[Column]) -> "Schema":
        categories = {j: self._categories(j, column) for j, column in enumerate(columns) if column.levels is not None}
        for j, column in enumerate(columns):
            self._check_integers(column.values[:, None], j)
        times = tuple(j for j, column in enumerate(columns) if column.values.dtype.kind in "mM")
        return dataclasses.replace(self, categories=categories, times=times)

    def encode(self, X: Any, owner: str) -> Any:
        """New data as a matrix of the same columns."""
        X, names = _checked(X), _names(X)
        if names != self.names and names is not None and self.names is not None:
            raise ValueError(_mismatch(self.names, names))
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but {owner} is expecting {self.n_features} features as input"
            )
        if names is None and self.names is not None:
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names", stacklevel=4
            )
        matrix = None if self.categories or self.times else _plain(X, may_mix=True)
        if matrix is None and is_sparse(X):
            raise TypeError(f"{owner} was fitted on categories or times, which a sparse matrix cannot hold")
        return self._assemble(list(columns_of(X))) if matrix is None else matrix

    @property
    def categorical(self) -> NDArray:
        flags = np.zeros(self.n_features, bool)
        flags[list(self.categories)] = True
        return flags

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"x[{column}]"

    def label(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def _categories(self, j: int, column: Column) -> tuple:
        codes = column.values if column.missing is None else column.values[~column.missing]
        return self.in_order(j, [column.levels[code] for code in np.flatnonzero(np.bincount(codes))])  # type: ignore[index]

    def in_order(self, j: int, used: Collection) -> tuple:
        """A column's categories, as a schema lists them."""
        if len(used) > MAX_CATEGORIES:
            raise ValueError(
                f"{self.label(j)} has {len(used):,} categories, and the limit is {MAX_CATEGORIES:,}; "
                "drop it if it is an identifier, or convert it if it holds numbers or dates as text"
            )
        return tuple(sorted(used, key=lambda level: (type(level).__name__, str(level))))

    def _check_integers(self, matrix: Any, first: int = 0) -> None:
        if (
            matrix.dtype.kind not in "iu"
            or matrix.dtype.itemsize < 8
            or -(2**53) <= matrix.min() <= matrix.max() <= 2**53
        ):
            return
        for j in range(matrix.shape[1]):
            distinct = np.unique(matrix[:, [j]].data if is_sparse(matrix) else matrix[:, j])
            if not np.diff(distinct.astype(float)).all():
                raise ValueError(
                    f"{self.label(first + j)} holds integers beyond 2**53 that float64 cannot tell apart; "
                    "subtract an offset from it, or drop it if it is an identifier"
                )

    @cached
    def _indices(self) -> dict[int, dict[Any, int]]:
        return {j: {level: index for index, level in enumerate(levels)} for j, levels in self.categories.items()}

    def _numbers(self, j: int, column: Column) -> NDArray:
        values, missing, levels = column
        if j in self.categories:
            if levels is None:
                values, levels = factorize(values.astype("datetime64[us]") if values.dtype.kind == "M" else values)
            if len(values) < len(levels):
                values, levels = np.arange(len(values)), [levels[code] for code in values.tolist()]
            indices = map(self._indices[j].get, levels, itertools.repeat(np.nan))
            return np.array([*indices, np.nan], np.float32).take(values)
        is_time = values.dtype.kind in "mM"
        if levels is not None or is_time != (j in self.times):
            if not (np.isnan(values) if missing is None else missing).all():
                found = f"values such as {levels[0]!r}" if levels else "times" if is_time else "numbers"
                raise ValueError(
                    f"{self.label(j)} held {'times' if j in self.times else 'numbers'} in fit, but now holds {found}"
                )
            return np.full(len(values), np.nan)
        if is_time:
            return np.where(np.isnat(values), np.nan, values.astype(f"{values.dtype.kind}8[us]").view(np.int64))
        if values.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {self.label(j)}")
        return values

    def _assemble(self, columns: list[Column]) -> NDArray:
        numbers = [self._numbers(j, column) for j, column in enumerate(columns)]
        single = all(np.can_cast(dtype, np.float32) for dtype in {values.dtype for values in numbers})
        matrix = np.empty((len(numbers[0]), len(numbers)), np.float32 if single else float, order="F")
        for j, (values, column) in enumerate(zip(numbers, columns)):
            matrix[:, j] = values
            if column.missing is not None:
                matrix[column.missing, j] = np.nan
        return matrix


def as_floats(block: NDArray) -> NDArray:
    """`block` in a type that the kernels read. Native float32 and float64 are not copied."""
    if type(block) is np.ndarray and block.dtype in _FLOATS and block.flags.aligned:
        return block
    return np.require(block, np.float32 if np.can_cast(block.dtype, np.float32) else float, ["A", "E"])


def row_blocks(matrix: Any) -> Iterator[NDArray]:
    """A matrix as dense floats, in blocks small enough that no copy of the whole is made."""
    if not is_sparse(matrix) and matrix.dtype in _FLOATS:
        yield as_floats(matrix)
        return
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    size = max(64, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, matrix.shape[0], size):
        block = matrix[start : start + size]
        yield as_floats(block.toarray() if is_sparse(block) else block)


def _names(X: Any) -> tuple[str, ...] | None:
    if library_of(X) is None:
        return None
    names = tuple(X.columns if isinstance(X.columns, list) else X.columns.tolist())
    strings = [isinstance(name, str) for name in names]
    if any(strings) and not all(strings):
        raise TypeError("X mixes string column names with others; use X.columns = X.columns.astype(str)")
    return names if all(strings) else None


def _checked(X: Any) -> Any:
    """X as a frame, a sparse matrix or an array, with rows and columns."""
    if library_of(X) is None and not is_sparse(X):
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.promote_types(X.dtype, np.float32)), np.nan)
        array = np.asarray(X)
        # NumPy turns a list of numbers and strings into strings alone.
        X = np.asarray(X, object) if array.dtype.kind == "U" and not isinstance(X, np.ndarray) else array
    if len(X.shape) != 2:
        raise ValueError(
            f"X must have 2 dimensions (rows, features), but has shape {X.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row"
        )
    if 0 in X.shape:
        lacking = "sample" if X.shape[0] == 0 else "feature"
        raise ValueError(f"X is empty: 0 {lacking}(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def _plain(X: Any, may_mix: bool = False) -> Any:
    """X as a matrix, if it holds numbers of one type and so needs no conversion, or of several that `may_mix`."""
    library = library_of(X)
    if library == "pandas":
        dtypes = set(X.dtypes.tolist())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes) and (
            may_mix or len(dtypes) == 1
        ):
            return X.to_numpy(None if len(dtypes) == 1 else np.result_type(np.float32, *dtypes))
        return None
    if library == "polars":
        dtype, *others = set(X.dtypes)
        return X.to_numpy() if not others and dtype.is_float() else None
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if is_sparse(X):
        return X if X.format in ("csr", "csc") else X.tocsr()
    return X if X.dtype.kind in "biuf" else None


def _mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    message = "The feature names should match those that were passed during fit.\n"
    unseen, absent = sorted(set(given) - set(fitted)), sorted(set(fitted) - set(given))
    for title, names in (("unseen at fit time", unseen), ("seen at fit time, yet now missing", absent)):
        if names:
            message += f"Feature names {title}:\n" + "".join(
                f"- {name}\n" for name in [*names[:5], "..."][: len(names)]
            )
    if not unseen and not absent:
        moved = [f"{now!r} is where {before!r} was" for now, before in zip(given, fitted) if now != before]
        message += f"Feature names must be in the same order as they were in fit.\n{'; '.join(moved[:5])}"
    return message
