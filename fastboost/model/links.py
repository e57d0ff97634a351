"""From scores to probabilities, or to a regressor's predictions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._support import insist
from fastboost.persistence.records import stored

CLASS_LINKS = ("logistic", "linear", "hinge", "custom", "softmax", "mean")
REGRESSION_LINKS = ("identity", "log", "mean", "median")


@stored
class Link(NamedTuple):
    """A link as data. With v = scale * score, P(y = +1) is:

    - "logistic": 1 / (1 + e^-v)
    - "linear": (1 + v) / 2, clipped
    - "hinge": 1 / (2 - v) for v in 0..1, mirrored below 0
    - "custom": function(v)

    With a score for each class, those are scaled to sum 1. Two more links take such scores alone:

    - "softmax": e^v, scaled to sum 1
    - "mean": v, which sums to 1 already

    A regressor predicts v under "identity" and "mean", and e^v under "log". Under "median" the score itself is the
    weighted median of the members, where every other link takes their weighted sum.
    """

    name: str
    scale: float = 1.0
    function: Callable[[NDArray], NDArray] | None = None

    def check(self) -> None:
        insist(self.name in (*CLASS_LINKS, *REGRESSION_LINKS), "its link is unknown")
        insist(0 < self.scale < 1e300, "its link's scale is out of range")
        insist(self.name != "mean" or 2**-31 < self.scale <= 1, "its link's scale is out of range")
        insist(callable(self.function) if self.name == "custom" else self.function is None, "its link is unknown")

    def reported(self, scores: NDArray) -> NDArray:
        """Scores as users see them: centred under the softmax, and averaged for a mean. This is linear."""
        if self.name == "softmax":
            return scores - scores.mean(axis=1, keepdims=True)
        return self.probabilities(scores) if self.name == "mean" else scores

    def predictions(self, scores: NDArray) -> NDArray:
        """A regressor's predictions, in the shape of the scores."""
        return np.exp(scores) if self.name == "log" else self.reported(scores)

    def positive(self, scores: NDArray) -> NDArray:
        """P(y = +1) at each score."""
        v = self.scale * scores
        if self.function is not None:
            return self.function(v)
        if self.name == "logistic":
            return 1 / (1 + np.exp(np.minimum(-v, 700)))  # Beyond 709, exp overflows.
        v = np.clip(v, -1, 1)
        return (1 + v) / 2 if self.name == "linear" else np.minimum(1 + v, 1) / (2 - np.abs(v))

    def score_for(self, probability: NDArray) -> NDArray:
        """The inverse of `positive`."""
        p = np.clip(probability, 1e-10, 1 - 1e-10)
        if self.name == "logistic":
            return np.log(p / (1 - p)) / self.scale
        if self.function is None:
            return (2 * p - 1) / (1 if self.name == "linear" else np.maximum(p, 1 - p)) / self.scale
        scores = np.zeros_like(p)
        for step in 16 / 2 ** np.arange(50):  # Bisection between -32 and 32, to the last bits
            scores += step * np.sign(p - self.positive(scores))
        return scores

    def probabilities(self, scores: NDArray) -> NDArray:
        """A row of class probabilities for each row of scores."""
        if self.name == "mean":
            return scores / round(1 / self.scale)  # exact where the members agree
        if self.name == "softmax":
            shares = np.exp(self.scale * (scores - scores.max(axis=1, keepdims=True)))
        elif scores.shape[1] == 1:  # every margin cost's link is symmetric, and the small side keeps its precision
            return self.positive(np.concatenate([-scores, scores], axis=1))
        else:
            shares = self.positive(scores)
            lost = shares.max(axis=1) < 1e-300  # every class is ruled out, but one least
            shares[lost] = scores[lost] == scores[lost].max(axis=1, keepdims=True)
        return shares / shares.sum(axis=1, keepdims=True)
