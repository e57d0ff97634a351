"""The one interface of weak learners, ours or another library's: `Statistics` go in, and a `Hypothesis` comes out."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastboost._core.costs.passes import values_of_leaves
from fastboost._core.stumps.sides import spread
from fastboost.rows import Statistics, StumpOutput, TreeOutput
from fastboost.trees.growing import Criterion, LeafRule

#: How often a round may refit a random learner that did no better than chance
MAX_ATTEMPTS = 20


class Hypothesis(NamedTuple):
    """A fitted weak learner."""

    tree: Any  # a `Tree`, or a `Member` that stands where one would
    output: NDArray | StumpOutput | TreeOutput  # on the training rows; valid until the learner fits again
    gains: NDArray | tuple = ()  # of each split

    def values(self) -> NDArray:
        """The output as an array, which a stump or a tree gives only on request."""
        output = self.output
        if isinstance(output, TreeOutput):
            return values_of_leaves(output.leaves, output.values)
        return spread(output.sides, output.left, output.right) if isinstance(output, StumpOutput) else output


class LearnerSettings(NamedTuple):
    """What a learner is to make of the statistics."""

    criterion: Criterion
    leaf_rule: LeafRule
    #: Each row's hessian is at least this times the size of its gradient, which lets the searches bound a gain.
    hessian_floor: float = 1.0
    smoothing: float = 1e-4  # of log-ratio leaves, as a share of the total weight
    l2: float = 0.0
    incremental: bool = False  # whether the statistics will usually come with `steps`
    n_outputs: int = 1  # statistics for each row, side by side
    svm_c: float = 1000.0
    #: What a learner's values are multiplied by. A regressor divides the gradient by this, so that the learner rounds
    #: the same numbers whatever the unit of y.
    score_unit: float = 1.0
    gain_unit: float = 1.0  # the impurity, in the user's units, that a gain of 1 stands for
    refits: bool = False  # whether the statistics will come with `refit`


class Learner:
    """Fits one hypothesis a round, to rows that it prepared once."""

    #: Whether another attempt at the same statistics may give a better hypothesis
    is_random = False

    def attempts(self, round_number: int) -> range:
        """Numbers for the attempts that a round may make at a hypothesis with an edge. No two rounds share one."""
        first = MAX_ATTEMPTS * round_number
        return range(first, first + (MAX_ATTEMPTS if self.is_random else 1))

    def fit(self, statistics: Statistics, stream: tuple[int, ...] = ()) -> Hypothesis:
        """Fit to the statistics. `stream` is the attempt's number and the output's, and seeds any random choice."""
        raise NotImplementedError
