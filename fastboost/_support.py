"""Helpers of a few lines each, which every layer uses."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


class cached(Generic[T]):
    """`functools.cached_property` without the lock that it has in Python 3.11, which a forked child may find held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


def insist(holds: Any, fault: str) -> None:
    """Raise a `ValueError` that names the `fault`, unless the condition `holds`."""
    if not holds:
        raise ValueError(fault)


def warn_user(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the user's own call."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    n_ours = len(list(itertools.takewhile(lambda module: module.startswith("fastboost."), modules)))
    warnings.warn(message, category, stacklevel=n_ours + 1)


def starts_of(sizes: ArrayLike) -> NDArray:
    """Where parts of these sizes start when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
