"""The training rows as an encoder sees them, in one piece or in many."""

from collections.abc import Callable

from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.dataset import Dataset


class Pieces:
    """The training rows, which may be spread over a cluster. Each method calls a function on every piece of them."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    @cached
    def typical_weight(self) -> float:
        return self._data.typical_weight()

    def sum(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return self._data.shards.sum(function(self._data))

    def gather(self, function: Callable[[Dataset], NDArray]) -> NDArray:
        return self._data.shards.gather(function(self._data))

    def narrow(self, function: Callable[[Dataset], Dataset]) -> None:
        """From now on, each piece is what the function makes of it."""
        self._data = function(self._data)
