"""The columns that a model was fitted on, and how any X becomes the features that its trees split."""

import dataclasses
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached, insist
from fastboost.data.cells import LARGEST_EXACT, is_missing, stand_in
from fastboost.data.codes import Codes, distinct_codes
from fastboost.data.conversion import UNSEEN, Categories, as_numbers, check_integers, has_large_integers
from fastboost.data.frames import Column, Table
from fastboost.data.kinds import KINDS, LISTED, Survey
from fastboost.data.matrices import is_sparse
from fastboost.data.names import are_text, as_text, check_names
from fastboost.persistence.migrations import schema_from_version_1
from fastboost.persistence.records import stored
from fastboost.persistence.values import can_hold

# The kernels number rows and columns in 32 bits, and need room for flags and for small multiples of them.
MAX_ROWS = 2**29 - 1
MAX_COLUMNS = 2**27
MAX_CATEGORIES = 2**24  # float32 holds their indices


@stored
class Encoding(NamedTuple):
    """A feature that is looked up by a column's value. `values` has one for each key, then for any other value, then
    for NaN. Where `keys` is None, they are 0, 1, 2 and so on."""

    feature: int
    column: int
    keys: NDArray | None
    values: NDArray

    def check(self) -> None:
        keys, values = self.keys, self.values
        insist(values.dtype == np.float32 and values.ndim == 1 and len(values) >= 2, "an encoding's values are wrong")
        insist(
            keys is None or (keys.dtype == float and keys.shape == (len(values) - 2,) and (np.diff(keys) > 0).all()),
            "an encoding's keys are wrong",
        )

    def look_up(self, cells: NDArray) -> NDArray:
        return self.values.take(places_among(self.keys, len(self.values) - 2, cells))

    def goes_left(self, split: np.void) -> NDArray:
        """For each of `values`, whether a split on this feature sends it left."""
        return np.where(np.isnan(self.values), bool(split["missing_left"]), self.values <= split["threshold"])


def places_among(keys: NDArray | None, n_keys: int, cells: NDArray) -> NDArray:
    """Where an `Encoding` has the value for each cell."""
    if keys is None or not n_keys:
        places = np.where((cells >= 0) & (cells < n_keys), cells, n_keys).astype(np.intp)
    else:
        places = np.searchsorted(keys, cells)
        places[keys.take(places, mode="clip") != cells] = n_keys
    return places + np.isnan(cells)


@stored
@dataclasses.dataclass(frozen=True)
class Schema:
    """`encode` turns X into a matrix with a number for each cell, and `features` turns that into what trees split.

    In the matrix, a category is its index in `categories[column]`, and a time is microseconds. Feature j is column j,
    unless one of the `encodings` takes its place. More encodings come after the last column.
    """

    n_columns: int
    names: tuple[str, ...] | None = None
    has_text_names: bool = False  # or else `names` are numbers or tuples, written as text
    kinds: dict[int, str] = dataclasses.field(default_factory=dict)  # of the columns that are not of kind "number"
    categories: dict[int, tuple] = dataclasses.field(default_factory=dict)
    encodings: tuple[Encoding, ...] = ()
    is_single: bool = False  # whether float32 holds every value of the training data's types
    #: The constraints that the trees obey. See trees/constraints.py.
    directions: dict[int, int] = dataclasses.field(default_factory=dict)  # 1 or -1, for the monotone columns
    groups: tuple[tuple[int, ...], ...] = ()  # of columns that may interact
    most_on_path: int = 0  # columns that may interact at once; 0 sets no limit

    def check(self) -> None:
        n = self.n_columns
        insist(type(n) is int and 0 < n <= MAX_COLUMNS, "its number of columns is out of range")
        insist(
            self.names is None or (len(self.names) == n and all(isinstance(name, str) for name in self.names)),
            "its columns' names are wrong",
        )
        insist(all(isinstance(encoding, Encoding) for encoding in self.encodings), "an encoding is malformed")
        columns = [*self.kinds, *(encoding.column for encoding in self.encodings)]
        insist(all(type(j) is int and 0 <= j < n for j in columns), "a column is out of range")
        insist(all(kind in KINDS for kind in self.kinds.values()), "a column's kind is unknown")
        listed = {j for j, kind in self.kinds.items() if kind in LISTED}
        codes = [code for j in self.coded for code in self.categories.get(j, ())]
        insist(all(type(code) is int and abs(code) < LARGEST_EXACT for code in codes), "its codes are malformed")
        insist(listed == set(self._finders), "its categories are malformed")
        added = [encoding.feature for encoding in self.encodings if encoding.feature != encoding.column]
        insist(added == list(range(n, n + len(added))), "an encoding's feature is out of range")

    def __eq__(self, other: object) -> bool:
        def state(schema: Schema) -> list:
            fields = [getattr(schema, field.name) for field in dataclasses.fields(schema) if field.name != "encodings"]
            return [*fields, *(np.asarray(part, float).tobytes() for one in schema.encodings for part in one)]

        return isinstance(other, Schema) and state(self) == state(other)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(schema_from_version_1(state) if "times" in state else state)

    # Learning

    @classmethod
    def learn(
        cls, X: Any, earlier: "Schema | None" = None, categorical_features: Any = "from_dtype"
    ) -> tuple["Schema", Any]:
        """The schema of training data, and that data as a matrix. A warm start adds to the `earlier` schema."""
        table = Table(X)
        schema = earlier or cls.of_numbers(table)
        schema._check_shape(table, "the model")
        marked = schema.marked(categorical_features)
        if schema.kinds or marked or (matrix := table.matrix()) is None:
            schema = schema.with_kinds(schema.survey(table, not earlier, marked))
            schema = schema.with_categories(schema.levels_in(table))
            matrix = schema._assemble(table)
        elif has_large_integers(matrix):
            for j in range(schema.n_columns):
                check_integers(Column(matrix[:, [j]].data if is_sparse(matrix) else matrix[:, j]), schema.label(j))
        is_single = np.can_cast(matrix.dtype, np.float32) and (not earlier or earlier.is_single)
        return dataclasses.replace(schema, is_single=is_single), matrix

    @classmethod
    def of_numbers(cls, table: Table) -> "Schema":
        for size, limit, what in zip(table.shape, (MAX_ROWS, MAX_COLUMNS), ("rows", "columns")):
            insist(size <= limit, f"X has {size:,} {what}; one fit takes at most {limit:,}")
        return cls(table.shape[1], as_text(table.names), are_text(table.names))

    def marked(self, categorical_features: Any) -> set[int] | None:
        """The columns that this parameter calls categorical, or None if it leaves that to their types."""
        if isinstance(categorical_features, str):
            return None
        keys = [] if categorical_features is None else np.asarray(categorical_features, object).tolist()
        if not (keys and all(isinstance(key, (bool, np.bool_)) for key in keys)):
            return {self.column(key, "categorical_features") for key in keys}
        if len(keys) != self.n_columns:
            raise ValueError(f"categorical_features is a mask of {len(keys)}, but X has {self.n_columns} features")
        return set(np.flatnonzero(keys).tolist())

    def check_marked(self, categorical_features: Any) -> None:
        """That a warm start takes the same columns for categories as the fitted trees do."""
        marked, listed = self.marked(categorical_features), {j for j in self.categories if self.kinds[j] != "ordered"}
        changed = self.coded if marked is None else [j for j in marked ^ listed if self.kinds.get(j) != "empty"]
        if changed:
            raise ValueError(
                f"a warm start cannot change whether {self.label(min(changed))} is among the categorical_features; "
                "set warm_start=False"
            )

    def survey(self, table: Table, is_new: bool, marked: set[int] | None) -> dict[int, Survey]:
        """Of the columns whose kind is still open."""
        return {
            j: Survey.of(column, None if marked is None else j in marked)
            for j, column in enumerate(table.columns)
            if is_new or self.kinds.get(j) == "empty"
        }

    def with_kinds(self, surveys: dict[int, Survey]) -> "Schema":
        found = {j: survey.kind(self.label(j)) for j, survey in surveys.items()}
        kinds = {j: kind for j, kind in (self.kinds | found).items() if kind != "number"}
        listed = {j: tuple(_storable(surveys[j].order, self.label(j))) for j, kind in found.items() if kind in LISTED}
        return dataclasses.replace(self, kinds=kinds, categories=self.categories | listed)

    def levels_in(self, table: Table) -> dict[int, list]:
        """The distinct cells of each column of categories. This also refuses numbers that would merge."""
        for j, column in enumerate(table.columns):
            if j not in self.categories:
                check_integers(column, self.label(j))
        return {
            j: distinct_codes(column, self.label(j)) if self.kinds[j] == "code" else column.by_levels().levels or []
            for j, column in enumerate(table.columns)
            if j in self.categories
        }

    def with_categories(self, levels: dict[int, Any]) -> "Schema":
        """New categories go after the known ones, whose indices fitted trees rely on."""
        categories = dict(self.categories)
        for j, found in levels.items():
            found = list(found)
            if categories[j]:
                found = [level for level, place in zip(found, self._finders[j].find(found)) if place == UNSEEN]
            is_code = self.kinds[j] == "code"
            categories[j] += tuple(sorted(found)) if is_code else _in_order(_storable(found, self.label(j)))
            if len(categories[j]) > MAX_CATEGORIES:
                raise ValueError(
                    f"{self.label(j)} has {len(categories[j]):,} categories, and the limit is {MAX_CATEGORIES:,}; "
                    "drop it if it is an identifier"
                )
        return dataclasses.replace(self, categories=categories)

    # Reading

    def encode(self, X: Any, owner: str, keep_unseen: bool = False) -> Any:
        """New data as a matrix of the same columns. `keep_unseen` is for rows whose encodings are yet to be fitted."""
        table = Table(X)
        self._check_shape(table, owner)
        matrix = table.matrix(may_mix=True) if len(self.kinds) == len(self.coded) else None
        if matrix is None or (self.coded and is_sparse(matrix)):
            return self._assemble(table, keep_unseen)
        if self.coded:  # The other columns need no conversion, so they are copied in one go.
            matrix = np.array(matrix, np.float32 if np.can_cast(matrix.dtype, np.float32) else float)
            for j in self.coded:
                matrix[:, j] = self._numbers(j, Column(matrix[:, j]), keep_unseen)
        return matrix

    def features(self, matrix: Any) -> Any:
        """What trees split, from the result of `encode`."""
        if not self.encodings:
            return matrix
        features = np.empty((len(matrix), self.n_features), matrix.dtype, order="F")
        features[:, : self.n_columns] = matrix
        for encoding in self.encodings:
            features[:, encoding.feature] = encoding.look_up(matrix[:, encoding.column])
        return features

    def _check_shape(self, table: Table, owner: str) -> None:
        check_names(self.names, self.has_text_names, table.names, owner)
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting {self.n_columns} features as input"
            )

    def _assemble(self, table: Table, keep_unseen: bool = False) -> NDArray:
        numbers = [self._numbers(j, column, keep_unseen) for j, column in enumerate(table.columns)]
        single = all(np.can_cast(dtype, np.float32) for dtype in {values.dtype for values in numbers})
        matrix = np.empty(table.shape, np.float32 if single else float, order="F")
        for j, (values, column) in enumerate(zip(numbers, table.columns)):
            matrix[:, j] = values
            if column.missing is not None:
                matrix[column.missing, j] = np.nan
        return matrix

    def _numbers(self, j: int, column: Column, keep_unseen: bool) -> NDArray:
        if j not in self.categories:
            return as_numbers(column, self.kinds.get(j, "number"), self.label(j))
        indices = self._finders[j].indices(column)
        indices[indices == UNSEEN] = UNSEEN if keep_unseen and self.kinds[j] != "ordered" else self.unseen(j)
        return indices

    def unseen(self, column: int) -> float:
        """What stands for a category that training did not have: it is missing, unless an encoding knows better."""
        return UNSEEN if column in self._encoded_columns and self.kinds.get(column) != "ordered" else np.nan

    @cached
    def _encoded_columns(self) -> set[int]:
        return {encoding.column for encoding in self.encodings}

    @cached
    def coded(self) -> list[int]:
        """The columns of codes."""
        return [j for j, kind in sorted(self.kinds.items()) if kind == "code"]

    @cached
    def _finders(self) -> dict[int, Categories | Codes]:
        return {
            j: Codes(one, self.label(j)) if kind == "code" else Categories(one, self.label(j), kind == "verbatim")
            for j, one in self.categories.items()
            for kind in [self.kinds[j]]
        }

    # Features

    @cached
    def encoding_of(self) -> dict[int, Encoding]:
        return {encoding.feature: encoding for encoding in self.encodings}

    @cached
    def n_features(self) -> int:
        return max(self.n_columns, max(self.encoding_of, default=0) + 1)

    @cached
    def sources(self) -> NDArray:
        """Each feature's column."""
        sources = np.arange(self.n_features)
        sources[list(self.encoding_of)] = [encoding.column for encoding in self.encodings]
        return sources

    @cached
    def categorical(self) -> NDArray:
        """Whether each feature is split by sets of categories."""
        flags = np.zeros(self.n_features, bool)
        flags[[j for j in self.categories if self.kinds[j] != "ordered" and j not in self.encoding_of]] = True
        return flags

    def column(self, key: Any, parameter: str) -> int:
        """The column that a parameter gives by its name or its index."""
        if isinstance(key, str):
            return self.named_column(key, parameter)
        if isinstance(key, bool) or not (isinstance(key, Integral) and 0 <= int(key) < self.n_columns):
            raise ValueError(
                f"{parameter} must list columns by name, or by index from 0 to {self.n_columns - 1}; got {key!r}"
            )
        return int(key)

    def named_column(self, key: Any, parameter: str) -> int:
        if not (self.names and self.has_text_names):
            raise ValueError(f"{parameter} names the column {key!r}, but X has no column names; go by position instead")
        if (count := self.names.count(key)) != 1:
            raise ValueError(f"{parameter} names the column {key!r}, but X has {count or 'no'} columns of that name")
        return self.names.index(key)

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.has_text_names else f"x[{column}]"

    def label(self, column: int) -> str:
        if not self.names:
            return f"column {column}"
        return f"column {self.names[column]!r}" if self.has_text_names else f"column {self.names[column]}"


def _storable(levels: Collection, label: str) -> Collection:
    """Objects that no model file can hold are kept as their text, by which `Categories` finds them again."""
    if set(map(type, levels)) <= {str, int}:
        return levels
    texts = {level: stand_in(level) for level in levels if not is_missing(level) and not can_hold(level)}
    if None in texts.values() or len(set(texts.values())) < len(texts):
        raise TypeError(
            f"{label} holds objects such as {next(iter(texts))!r}, which have no text that tells them apart; "
            "convert them to text or numbers"
        )
    return dict.fromkeys(texts.get(level, level) for level in levels)


def _in_order(levels: Collection) -> tuple:
    if set(map(type, levels)) == {str}:
        return tuple(sorted(levels))
    present: Sequence = [level for level in levels if not is_missing(level)]
    return tuple(sorted(present, key=lambda level: (type(level).__name__, str(level))))
