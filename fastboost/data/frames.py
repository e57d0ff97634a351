"""Reading any X as a matrix or as columns, without yet asking what the cells mean."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.cells import LARGEST_EXACT, Meaning, meaning
from fastboost.data.matrices import is_sparse

_NAMES_OF_UTC = ("UTC", "ETC/UTC", "GMT", "ETC/GMT", "Z", "+00:00", "UTC+00:00")


@dataclasses.dataclass
class Column:
    """`values` are numbers, datetimes or timedeltas. With `levels` they are indices into those, or -1 if missing."""

    values: NDArray
    levels: list | None = None
    missing: NDArray | None = None  # marks what NaN cannot, among integers and booleans
    declared: str = ""  # "category" or "ordered", if the column's type says so
    zone: str = ""  # "utc" or "zoned", if the type of these datetimes had a time zone; they are in UTC either way

    @cached
    def meanings(self) -> list[Meaning]:
        return [*map(meaning, self.levels or ())]

    @property
    def zones(self) -> set[str]:
        """The `Meaning.form` of each moment."""
        if self.levels is None:
            return {self.zone} if self.values.dtype.kind == "M" and not np.isnat(self.values).all() else set()
        return {form for family, _, form in self.by_levels().meanings if family == "moment"}

    def by_levels(self) -> "Column":
        """The same cells, with `levels` that list only the values in use."""
        if self.levels is None:
            values = self.values
            values = values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "mM" else values
            distinct, codes = np.unique(values, return_inverse=True)
            levels = distinct.tolist()
            return Column(codes if self.missing is None else np.where(self.missing, -1, codes), levels).by_levels()
        if len(self.values) == 1:  # This is a service's usual call, so it takes a short cut.
            code = self.values[0]
            return Column(self.values.clip(max=0), self.levels[code:][:1] if code >= 0 else [])
        used = np.flatnonzero(np.bincount(self.values + np.intp(1))[1:])
        if len(used) == len(self.levels):
            return self
        places = np.full(len(self.levels) + 1, -1)
        places[used] = np.arange(len(used))
        return Column(places[self.values], [self.levels[code] for code in used.tolist()], declared=self.declared)


class Table:
    """X, checked to have rows and columns."""

    def __init__(self, X: Any) -> None:
        #: The columns' names, of any type, if X is a data frame
        self.names: tuple | None = None
        self._is_pandas = "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)
        if self._is_pandas:  # narwhals would refuse repeated names, and take longer than one row's prediction does
            self.names = tuple(X.columns.tolist())
        elif hasattr(type(X), "columns") and (frame := _frame(X)) is not None:
            X, self.names = frame, tuple(frame.columns)
        elif not is_sparse(X):
            X = _filled(X) if isinstance(X, np.ma.MaskedArray) else as_array(X)
        self._X, self.shape = X, X.shape
        if len(X.shape) != 2:
            raise ValueError(
                f"X must have 2 dimensions (rows, features), but has shape {X.shape}. Reshape your data with "
                "X.reshape(-1, 1) if it is one feature, or X.reshape(1, -1) if it is one row"
            )
        if 0 in X.shape:
            lacking = "sample" if X.shape[0] == 0 else "feature"
            raise ValueError(f"X is empty: 0 {lacking}(s) (shape={X.shape}) while a minimum of 1 is required.")

    def matrix(self, may_mix: bool = False) -> Any:
        """X as a matrix, if it holds numbers of one type and so needs no conversion, or of several that `may_mix`."""
        X = self._X
        if self._is_pandas:
            dtypes = set(X.dtypes.tolist())
            is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
            if is_plain and len(dtypes) == 1:
                return X.to_numpy()
            return X.to_numpy(np.result_type(np.float32, *dtypes)) if is_plain and may_mix else None
        if self.names is not None:
            dtype, *others = set(X.schema.dtypes())
            return X.to_numpy() if not others and dtype.is_float() else None
        if X.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if is_sparse(X):
            return X if X.format in ("csr", "csc") else X.tocsr()
        return X if X.dtype.kind in "biuf" else None

    @cached
    def columns(self) -> list[Column]:
        if is_sparse(self._X):
            raise TypeError(
                "a sparse matrix cannot hold categories or times, but the model has categorical_features or was "
                "fitted on such columns; pass a dense array or a data frame"
            )
        read: Callable[[Any], Column]
        if self.names is None:
            parts, read = self._X.T, _of_array
        elif self._is_pandas:
            parts, read = (series for _, series in self._X.items()), _of_pandas
        else:
            parts, read = self._X.iter_columns(), _of_series
        columns: list[Column] = []
        try:
            columns.extend(map(read, parts))
        except (TypeError, NotImplementedError) as error:
            name = repr(self.names[len(columns)]) if self.names else len(columns)
            raise TypeError(
                f"each cell of an argument must be a string, a number or a time, but column {name} has others: {error}"
            ) from None
        return columns


def as_array(values: Any) -> NDArray:
    """NumPy turns a list of several types into text or floats. Where that could change a value, this keeps objects."""
    array = np.asarray(values)
    if not isinstance(values, (list, tuple)) or not array.size:
        return array
    is_text = array.dtype.kind in "US"
    if is_text or (array.dtype == float and np.fmax.reduce(np.abs(array), axis=None) >= LARGEST_EXACT):
        objects = np.asarray(values, object)
        own_type = {"U": str, "S": bytes, "f": float}[array.dtype.kind]
        return array if all(isinstance(value, own_type) for value in objects.flat) else objects
    return array


def factorize(values: list) -> tuple[NDArray, list]:
    """Each value's index in a list of the distinct values."""
    index: dict[Any, int] = {}
    return np.array([index.setdefault(value, len(index)) for value in values], np.intp), list(index)


def _filled(X: np.ma.MaskedArray) -> NDArray:
    if X.dtype.kind in "bf" or (X.dtype.kind in "iu" and X.dtype.itemsize < 8):
        return np.ma.filled(X.astype(np.promote_types(X.dtype, np.float32)), np.nan)
    if X.dtype.kind in "mM":
        return np.ma.filled(X, X.dtype.type("NaT"))
    return np.where(np.ma.getmaskarray(X), None, X.data.astype(object))  # type: ignore[call-overload]


def _frame(X: Any) -> Any:
    """X as a narwhals frame, or None if narwhals does not know it."""
    import narwhals.stable.v2 as nw

    if "pyarrow" in sys.modules and isinstance(X, sys.modules["pyarrow"].RecordBatch):
        X = sys.modules["pyarrow"].Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def _of_array(values: NDArray) -> Column:
    return Column(*factorize(values.tolist())) if values.dtype.kind in "OUSTV" else Column(values)


def _of_pandas(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Column(series.values)
    if dtype.name == "category":
        codes, categories = series.array.codes, dtype.categories
        # With far more categories than rows, listing them all would cost more than the rows do.
        if not dtype.ordered and 1000 + len(codes) < len(categories):
            used, places = np.unique(np.append(codes, -1), return_inverse=True)
            return Column(places[:-1] - 1, categories.take(used[1:]).tolist(), declared="category")
        return Column(codes, categories.tolist(), declared="ordered" if dtype.ordered else "category")
    if hasattr(dtype, "subtype") and dtype.kind != "O":  # sparse
        return _of_array(series.to_numpy())
    if dtype.kind == "O" and not hasattr(dtype, "pyarrow_dtype"):
        codes, levels = series.factorize()
        return Column(codes, levels.tolist())
    import narwhals.stable.v2 as nw

    native = series.array.__arrow_array__() if hasattr(dtype, "pyarrow_dtype") else series
    return _of_series(nw.from_native(native, series_only=True))


def _of_series(series: Any) -> Column:
    """A narwhals series, from any library."""
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_decimal() and getattr(dtype, "scale", 0):
        series, dtype = series.cast(nw.Float64), nw.Float64()
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return Column(series.to_numpy())
        return Column(
            series.fill_null(False if dtype == nw.Boolean else 0).to_numpy(), None, series.is_null().to_numpy()
        )
    if dtype == nw.Datetime and dtype.time_zone:
        zone = "utc" if dtype.time_zone.upper() in _NAMES_OF_UTC else "zoned"
        return Column(series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), zone=zone)
    if dtype.is_float() or dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _of_array(series.to_numpy())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        if series.implementation.is_pyarrow():
            return _of_arrow_dictionary(series.to_native())
        if series.implementation.is_polars():
            levels = dtype.categories if dtype == nw.Enum else series.drop_nulls().unique(maintain_order=True).to_list()
            enum = sys.modules["polars"].Enum(levels)  # older versions of narwhals refuse one with no levels
            codes = series.to_native().cast(str).cast(enum).to_physical()
            declared = "ordered" if dtype == nw.Enum else "category" if dtype == nw.Categorical else ""
            return Column(codes.cast(int).fill_null(-1).to_numpy(), list(levels), declared=declared)
    return Column(*factorize(series.to_list()), declared="category" if dtype in (nw.Categorical, nw.Enum) else "")


def _of_arrow_dictionary(chunks: Any) -> Column:
    """narwhals has no `factorize`, and listing every cell would take ten times as long."""
    is_ordered = getattr(chunks.type, "ordered", None)
    whole = (chunks.dictionary_encode() if is_ordered is None else chunks).unify_dictionaries().combine_chunks()
    declared = "" if is_ordered is None else "ordered" if is_ordered else "category"
    return Column(whole.indices.cast("int64").fill_null(-1).to_numpy(), whole.dictionary.to_pylist(), declared=declared)
