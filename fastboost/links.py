"""From scores to probabilities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Link(NamedTuple):
    """A link as data. With v = scale * score, P(y = +1) is:

    - "logistic": 1 / (1 + e^-v)
    - "linear": (1 + v) / 2, clipped
    - "hinge": 1 / (2 - v) for v in 0..1, mirrored below 0
    - "custom": function(v)
    """

    name: str
    scale: float = 1.0
    function: Callable[[NDArray], NDArray] | None = None

    def positive(self, scores: NDArray) -> NDArray:
        v = self.scale * scores
        if self.function is not None:
            return self.function(v)
        if self.name == "logistic":
            return 1 / (1 + np.exp(np.minimum(-v, 700)))
        v = np.clip(v, -1, 1)
        return (1 + v) / 2 if self.name == "linear" else np.minimum(1 + v, 1) / (2 - np.abs(v))

    def probabilities(self, scores: NDArray) -> NDArray:
        """A row of class probabilities for each row of scores."""
        # Every margin cost's link is symmetric, and the small side keeps its precision this way.
        return self.positive(np.concatenate([-scores, scores], axis=1))
