"""Monotone and interaction constraints: from the user's parameters to columns, and from columns to features."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost.base.parameters import Rule
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema

MonotonicCst: TypeAlias = ArrayLike | Mapping[str, int] | None
InteractionCst: TypeAlias = str | Sequence[Collection[int | str]] | None

#: By name: the most columns that a path from the root to a leaf may test
MOST_ON_PATH = {"no_interactions": 1, "pairwise": 2}


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


DIRECTIONS = Rule(
    "a list with -1, 0 or 1 for each column, or a dict of them by column name",
    lambda value: isinstance(value, Mapping) or _is_list(value),
)
GROUPS = Rule(
    "a list of groups, each a list, tuple or set of columns",
    lambda value: _is_list(value) and all(_is_list(group) or isinstance(group, set) for group in value),
)


class Constraints(NamedTuple):
    """Monotone and interaction constraints, by feature."""

    directions: NDArray | None = None  # int8: 1 where the output must not fall as a feature rises, -1 for the reverse
    groups: NDArray | None = None  # uint8, by group and feature: one group must hold all the features on a path
    most_on_path: int = 0  # different columns between the root and a leaf; 0 sets no limit
    columns: NDArray | None = None  # int32: each feature's column, if some column is several features

    @classmethod
    def of(cls, schema: Schema) -> Self:
        """The features that encode a column count as that column."""
        directions = groups = None
        if schema.directions:
            directions = np.zeros(schema.n_features, np.int8)
            directions[list(schema.directions)] = list(schema.directions.values())
        if schema.groups:
            groups = np.array([np.isin(schema.sources, group) for group in schema.groups], np.uint8)
        columns = schema.sources.astype(np.int32) if schema.n_features > schema.n_columns else None
        return cls(directions, groups, schema.most_on_path, columns)


def constrained(data: Dataset, monotonic_cst: MonotonicCst, interaction_cst: InteractionCst) -> Dataset:
    """The data, with the constraints checked and noted in its schema."""
    schema = data.schema
    directions = {} if monotonic_cst is None else _directions(schema, monotonic_cst)
    if directions and len(data.classes) > 2:
        raise ValueError(f"monotonic_cst needs two classes, but y has {len(data.classes)}, which have no order")
    if directions and data.targets.shape[1:] > (1,):
        raise ValueError(f"monotonic_cst needs one target, but y has {data.targets.shape[1]} outputs")
    if isinstance(interaction_cst, str):
        groups, most_on_path = (), MOST_ON_PATH[interaction_cst]
    else:
        groups, most_on_path = () if interaction_cst is None else _groups(schema, interaction_cst), 0
    return data._replace(
        schema=dataclasses.replace(schema, directions=directions, groups=groups, most_on_path=most_on_path)
    )


def _directions(schema: Schema, given: Any) -> dict[int, int]:
    """By column, for those that have one."""
    # A pandas Series may list the columns in any order, so its labels are read if they are names.
    if isinstance(given, Mapping) or (hasattr(given, "items") and any(isinstance(key, str) for key in given.index)):
        by_column = {schema.named_column(name, "monotonic_cst"): value for name, value in given.items()}
    elif len(given) == schema.n_columns:
        by_column = dict(enumerate(given))
    else:
        raise ValueError(f"monotonic_cst has {len(given)} entries, but X has {schema.n_columns} features")
    for j, value in by_column.items():
        if np.ndim(value) or value not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1 for each column; got {value!r} for {schema.label(j)}")
        if value and j in schema.categories and schema.kinds[j] != "ordered":
            raise ValueError(
                f"monotonic_cst constrains {schema.label(j)}, whose categories have no order; "
                "give it an ordered categorical dtype, or a constraint of 0"
            )
    return {j: int(value) for j, value in sorted(by_column.items()) if value}


def _groups(schema: Schema, given: Any) -> Any:
    """Sorted, so that equal constraints compare equal. The columns that no group lists form one more."""
    groups = [{schema.column(member, "interaction_cst") for member in group} for group in given]
    groups.append(set(range(schema.n_columns)).difference(*groups))
    if any(len(group) == schema.n_columns for group in groups):
        return ()
    return tuple(sorted({tuple(sorted(group)) for group in groups if group}))
