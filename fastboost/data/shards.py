"""The all-reduce. On Dask, every shard of the rows runs the same fit, and adds its sums to the others'."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Shards:
    """Sums and maxima over all the shards of the rows. This base class is for a fit that has only one.

    Where there are more, each call waits for the others, so all must make the same calls in the same order.
    """

    #: Each feature's bins, if several shards had to agree on them; see `AgreedBins`
    bin_bounds: Sequence[NDArray] | None = None
    #: The start and the rounds that were fitted before a shard was lost
    recovered: Sequence[Sequence[Any]] = ()

    @property
    def is_alone(self) -> bool:
        return self.bin_bounds is None

    def combine(self, sums: ArrayLike, peaks: ArrayLike = ()) -> tuple[Any, Any]:
        """The sum of the first, and the maximum of the second, over the shards."""
        return sums, peaks

    def all_reduce(self, numbers: NDArray) -> None:
        """`sum`, in place, for a long row of floats."""

    def gather(self, values: NDArray) -> NDArray:
        """Every shard's row of floats, end to end."""
        return values

    def sum(self, values: ArrayLike) -> Any:
        return self.combine(values)[0]

    def max(self, values: ArrayLike) -> Any:
        return self.combine((), values)[1]

    def mean(self, values: ArrayLike, weights: NDArray | None) -> Any:
        """The weighted mean along the last axis, which runs over the rows."""
        sums = np.sum(values if weights is None else np.multiply(values, weights), axis=-1)
        totals = self.sum(np.append(sums, np.shape(values)[-1] if weights is None else weights.sum()))
        return (totals[:-1] / totals[-1]).reshape(sums.shape)[()]

    def record(self, terms: Sequence[Any]) -> None:
        """Hear of the start, then of each round, in case a shard is lost."""


ALONE = Shards()
