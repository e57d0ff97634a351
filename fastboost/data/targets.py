"""Labels and weights."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import sklearn_type
from fastboost.data.cells import is_missing, meaning
from fastboost.data.frames import as_array, factorize


def check_labels(y: Any, n_rows: int, name: str = "y") -> NDArray:
    if y is None:
        raise ValueError(f"a classifier requires {name} to be passed, but the target {name} is None")
    if np.ma.is_masked(y):
        _check_classes([None], name)
    labels = as_array(y)
    if hasattr(labels.dtype, "na_object"):  # NumPy's strings, with a marker for a missing one
        labels = labels.astype(np.dtypes.StringDType(na_object=None)).astype(object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            sklearn_type("DataConversionWarning", UserWarning),
            stacklevel=4,
        )
        labels = labels.ravel()
    if labels.shape != (n_rows,):
        raise ValueError(
            f"{name} should be a 1d array of one label for each of {n_rows} rows; got shape {labels.shape}"
        )
    return labels


def encode_labels(labels: NDArray, name: str = "y") -> tuple[NDArray, NDArray]:
    """The sorted classes, in the labels' own type, and each label's index among them."""
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if labels.dtype == object:
        codes, distinct = factorize(labels.tolist())
        _check_classes(distinct, name)
        try:
            order = sorted(range(len(distinct)), key=distinct.__getitem__)
        except TypeError:  # labels with no order among them, such as enum members
            order = sorted(range(len(distinct)), key=lambda index: repr(distinct[index]))
        return np.fromiter((distinct[index] for index in order), object), np.argsort(order).astype(np.int32)[codes]
    # Most labels show up early, and looking each row up among a few is far quicker than sorting them all.
    classes = np.unique(labels[:: len(labels) // 1000 + 1])
    for _ in range(2):
        _check_classes(classes.tolist(), name)
        codes = labels == classes[-1] if len(classes) == 2 else np.searchsorted(classes[:-1], labels)
        codes = codes.astype(np.int32)
        unknown = classes.take(codes) != labels
        if not unknown.any():
            break
        classes = np.union1d(classes, labels[unknown])
    return classes, codes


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
    found, codes = encode_labels(labels, name)
    index = {label: k for k, label in enumerate(classes.tolist())}
    if strangers := [label for label in found.tolist() if label not in index]:
        raise ValueError(f"{name} holds {strangers[:5]}, which are not among the model's classes {classes.tolist()}")
    return np.array([index[label] for label in found.tolist()], np.int32)[codes]


def check_weights(
    sample_weight: Any, n_rows: int, name: str = "sample_weight", may_be_zero: bool = False
) -> NDArray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight)
    if weights.dtype == object:
        weights = np.reshape([np.nan if is_missing(weight) else weight for weight in weights.flat], weights.shape)
    weights = weights.astype(float, copy=False)
    if np.ma.isMaskedArray(sample_weight):
        weights = np.where(sample_weight.mask, np.nan, weights)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"{name} has shape {weights.shape}; it needs one weight for each of {n_rows} rows")
    if not (weights.min() >= 0 and weights.max() < math.inf):
        row = np.flatnonzero(~((weights >= 0) & (weights < math.inf)))[0]
        raise ValueError(f"{name} must be finite and not negative, but row {row} holds {weights[row]}")
    if not (may_be_zero or weights.any()):
        raise ValueError(f"every {name} is zero; at least one weight must be positive")
    return np.require(weights, float, ["C", "A"])


def class_factors(class_weight: Any, classes: NDArray, totals: NDArray) -> NDArray | None:
    """Each class's weight, given the sum of its rows' sample weights."""
    if class_weight is None:
        return None
    if isinstance(class_weight, Mapping):
        known = classes.tolist()
        if (strangers := set(class_weight) - set(known)) and not set(known) <= set(class_weight):
            raise ValueError(f"class_weight names {sorted(strangers, key=str)}, but the classes are {known}")
        factors = np.array([class_weight.get(label, 1.0) for label in known], float)
        if not ((factors >= 0) & (factors < math.inf)).all():
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, math.inf)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict from class to weight; got {class_weight!r}")
    return factors


def with_class_weight(class_weight: Any, classes: NDArray, codes: NDArray, weights: NDArray | None) -> NDArray | None:
    """`weights`, each multiplied by its class's."""
    factors = (
        None
        if class_weight is None
        else class_factors(class_weight, classes, np.bincount(codes, weights, len(classes)))
    )
    if factors is None:
        return weights
    return check_weights(
        factors[codes] * (1 if weights is None else weights), len(codes), "class-weighted sample_weight"
    )
