"""Finding the columns' kinds, the categories and the classes of all the partitions together."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fastboost.dask.alignment import check_index
from fastboost.data.frames import Table
from fastboost.data.kinds import Survey
from fastboost.data.schema import Schema
from fastboost.data.targets import NO_CLASSES, check_labels, check_numbers, encode_labels
from fastboost.data.weights import check_weights


class Task(NamedTuple):
    """How an estimator reads its training data."""

    has_classes: bool
    takes_several_outputs: bool
    categorical_features: Any
    earlier: Schema | None  # which a warm start adds to


class Census(NamedTuple):
    """What one partition holds. A stratum is a class, or all the rows if the targets are numbers."""

    schema: Schema  # before any kind is decided
    surveys: dict[int, Survey]
    classes: NDArray
    counts: NDArray  # by stratum: the rows that have weight
    totals: NDArray  # by stratum: their weight
    extremes: NDArray  # the least and the greatest of those rows' targets; none if no row has weight


def _census(X: Any, y: Any, weights: Any, task: Task) -> Census:
    check_index(X, y, weights)
    table, earlier = Table(X), task.earlier
    n_rows = table.shape[0]
    if task.has_classes:
        classes, targets = encode_labels(check_labels(y, n_rows))
    else:
        classes, targets = NO_CLASSES, check_numbers(y, n_rows, several=task.takes_several_outputs)
    weights = check_weights(weights, n_rows, may_be_zero=True)  # One partition's may all be 0.
    strata = targets if task.has_classes else np.zeros(n_rows, np.intp)
    counts = np.bincount(strata, None if weights is None else weights > 0).astype(np.int64)
    kept = targets if weights is None else targets[weights > 0]
    extremes = np.array([kept.min(axis=0), kept.max(axis=0)]) if len(kept) else kept
    schema = earlier or Schema.of_numbers(table)
    # Frames may differ in their types, and in one an empty column may look like numbers.
    marked = schema.marked(task.categorical_features)
    is_plain = not marked and table.names is None and table.matrix() is not None
    surveys = {} if is_plain else schema.survey(table, not earlier, marked)
    return Census(schema, surveys, classes, counts, np.bincount(strata, weights), extremes)


def take_censuses(client: Client, parts: Sequence[Sequence], task: Task) -> list[Census]:
    """Check and describe each partition."""
    try:
        return client.gather([client.submit(_census, *part, task, pure=False) for part in parts])
    except ValueError as error:
        error.add_note("This is about one partition, and counts its rows alone.")
        raise


def _levels(X: Any, schema: Schema) -> tuple[dict[int, tuple], bool]:
    """A partition's categories, and whether float32 holds its values."""
    learned = Schema.learn(X, dataclasses.replace(schema, is_single=True))[0]
    return {j: found[len(schema.categories[j]) :] for j, found in learned.categories.items()}, learned.is_single


def common_schema(client: Client, parts: Sequence[Sequence], censuses: Sequence[Census], is_new: bool) -> Schema:
    """The schema that `Schema.learn` would give for all the partitions at once."""
    schema = censuses[0].schema
    if any((one.schema.n_columns, one.schema.names) != (schema.n_columns, schema.names) for one in censuses):
        raise ValueError("the partitions of X differ in their columns")
    columns = {j for one in censuses for j in one.surveys}
    numbers = Survey({"number": set()})
    merged = {j: Survey.merged([one.surveys.get(j, numbers) for one in censuses], schema.label(j)) for j in columns}
    schema = schema.with_kinds(merged)
    found, are_single = zip(*client.gather([client.submit(_levels, part[0], schema, pure=False) for part in parts]))
    schema = schema.with_categories({j: {level for one in found for level in one[j]} for j in schema.categories})
    return dataclasses.replace(schema, is_single=all(are_single) and (is_new or schema.is_single))
