"""The training rows as an encoder sees them, in one piece or in many."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.dataset import Dataset


def _size(data: Dataset) -> NDArray:
    return np.array([len(data.rows)], float)


class Pieces:
    """The training rows, which may be spread over a cluster. Each method calls a function on every piece of them."""

    def __init__(self, data: Dataset) -> None:
        self._data, self.has_classes = data, data.has_classes

    @cached
    def typical_weight(self) -> float:
        return self._data.typical_weight()

    def count_rows(self) -> int:
        return int(self.sum(_size)[0])

    def sum(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return self._data.shards.sum(function(self._data))

    def gather(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return self._data.shards.gather(function(self._data))

    def narrow(self, function: Callable[[Dataset], Dataset]) -> None:
        """From now on, each piece is what the function makes of it."""
        self._data = function(self._data)
