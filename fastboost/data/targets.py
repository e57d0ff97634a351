"""Checking y, which holds classes for a classifier and numbers for a regressor."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import sklearn_type
from fastboost.data.cells import is_missing, meaning
from fastboost.data.frames import as_array, factorize
from fastboost.data.matrices import is_sparse

#: The classes of targets that are numbers
NO_CLASSES = np.empty(0)
MAX_TARGET = 1e100


def check_labels(y: Any, n_rows: int, name: str = "y") -> NDArray:
    """A classifier's y as an array with one label for each row, in the labels' own type."""
    if np.ma.is_masked(y):
        _check_classes([None], name)
    return _one_for_each_row(y, n_rows, name, "classifier", "label")


def check_numbers(y: Any, n_rows: int, name: str = "y", several: bool = False) -> NDArray:
    """A regressor's y as a finite float64 for each row, or with `several` perhaps a row of two or more."""
    values = as_array(y) if several and y is not None else None
    if values is None or values.ndim != 2 or len(values) != n_rows or values.shape[1] == 0:
        values = _one_for_each_row(y, n_rows, name, "regressor", "number")
    elif values.shape[1] == 1:
        values = values.ravel()
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.dtype == object:
        values = np.array([np.nan if is_missing(value) else value for value in values.flat]).reshape(values.shape)
    try:
        numbers = np.require(values, float, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"a regressor needs numbers in {name}: {error}") from None
    if np.ma.is_masked(y) or np.isnan(numbers).any() or (values.dtype.kind in "mM" and np.isnat(values).any()):
        raise ValueError(f"Input {name} contains NaN or a missing value; drop those rows")
    if np.isinf(numbers).any():
        raise ValueError(f"Input {name} contains infinity; drop those rows")
    if max(numbers.max(), -numbers.min()) > MAX_TARGET:
        raise ValueError(f"{name} holds numbers beyond ±{MAX_TARGET}, whose squares could overflow; rescale it")
    return numbers


def _one_for_each_row(y: Any, n_rows: int, name: str, estimator: str, target: str) -> NDArray:
    if y is None:
        raise ValueError(f"a {estimator} requires {name} to be passed, but the target {name} is None")
    if is_sparse(y):
        raise ValueError(f"{name} is a sparse matrix, but must be dense; use {name}.toarray()")
    values = as_array(y)
    if hasattr(values.dtype, "na_object"):  # NumPy's strings, with a marker for a missing one
        values = values.astype(np.dtypes.StringDType(na_object=None)).astype(object)
    if values.ndim == 2 and values.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            sklearn_type("DataConversionWarning", UserWarning),
            stacklevel=5,
        )
        values = values.ravel()
    if values.shape != (n_rows,):
        raise ValueError(
            f"{name} should be a 1d array of one {target} for each of {n_rows} rows; got shape {values.shape}"
        )
    return values


def encode_labels(labels: NDArray, name: str = "y") -> tuple[NDArray, NDArray]:
    """The sorted classes, in the labels' own type, and each label's index among them."""
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if labels.dtype == object:
        indices, distinct = factorize(labels.tolist())
        _check_classes(distinct, name)
        try:
            order = sorted(range(len(distinct)), key=distinct.__getitem__)
        except TypeError:  # labels with no order among them, such as enum members
            order = sorted(range(len(distinct)), key=lambda index: repr(distinct[index]))
        return np.fromiter((distinct[index] for index in order), object), np.argsort(order).astype(np.int32)[indices]
    # Most labels show up early, and looking each row up among a few is far quicker than sorting them all.
    classes = np.unique(labels[:: len(labels) // 1000 + 1])
    for _ in range(2):  # A second pass is needed only if the sample of a thousand missed a class.
        _check_classes(classes.tolist(), name)
        indices = labels == classes[-1] if len(classes) == 2 else np.searchsorted(classes[:-1], labels)
        indices = indices.astype(np.int32)
        unknown = classes.take(indices) != labels
        if not unknown.any():
            break
        classes = np.union1d(classes, labels[unknown])
    return classes, indices


def _check_classes(classes: list, name: str) -> None:
    for label in classes:
        if is_missing(label):
            raise ValueError(f"Input {name} contains NaN or a missing label; drop those rows, or give them a class")
        if isinstance(label, (float, np.floating)) and not label.is_integer():
            problem = f"Input {name} contains infinity" if math.isinf(label) else "Unknown label type: continuous"
            raise ValueError(f"{problem}. {name} holds {label}, but a classifier needs classes, such as 0 and 1")


def check_comparable(classes: NDArray, labels: NDArray) -> None:
    """That labels to be scored are all there, and of a type that could equal a class."""
    found, known = encode_labels(labels)[0].tolist(), classes.tolist()
    known_types = set(map(_type_of, known))
    if strangers := [label for label in found if _type_of(label) not in known_types]:
        raise ValueError(f"y holds labels such as {strangers[0]!r}, but the model's classes are such as {known[0]!r}")


def _type_of(label: Any) -> str:
    return "text" if isinstance(label, str) else "bytes" if isinstance(label, bytes) else meaning(label).family


def indices_among(classes: NDArray, labels: NDArray, name: str) -> NDArray:
    """Each label's index in `classes`."""
    found, indices = encode_labels(labels, name)
    index = {label: k for k, label in enumerate(classes.tolist())}
    if strangers := [label for label in found.tolist() if label not in index]:
        raise ValueError(f"{name} holds {strangers[:5]}, which are not among the model's classes {classes.tolist()}")
    return np.array([index[label] for label in found.tolist()], np.int32)[indices]
