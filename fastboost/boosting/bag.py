"""A bag of boosters that advance in step, so that one loop runs them all and stops them at the same round."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost.boosting.loop import Booster, Evaluate, Metrics
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term


class Member(NamedTuple):
    booster: Booster
    data: Dataset  # the rows that it is at work on


class Bag(Booster):
    """A round has one term of each member, at its full step. All start from the same constants.

    A member whose rows offer nothing more does not stop the others. Its term is then another's tree, with a step of 0.

    `n_at_once` members work side by side, and each finds its rows' leaves with `n_threads`.
    """

    def __init__(self, members: Sequence[Member], n_at_once: int, n_threads: int) -> None:
        self.members, self._n_at_once, self._n_threads = members, n_at_once, n_threads

    def start_from(self, scores: NDArray) -> None:
        for booster, data in self.members:
            booster.start_from(np.tile(scores[0], (len(data.rows), 1)))

    def advance(self) -> list[Term]:
        boosters = [member.booster for member in self.members]
        rounds = parallel_map(lambda one: [] if one.stop_reason else one.advance(), boosters, self._n_at_once)
        if not any(rounds):
            self.stop_reason = boosters[0].stop_reason
            return []
        idle = next(filter(None, rounds))[0]._replace(step=0.0)
        return [terms[0] if terms else idle for terms in rounds]

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        """Each member has rows of its own, so `evaluate` is not used."""
        parallel_map(self._replay_one, zip(self.members, terms), self._n_at_once)

    def _replay_one(self, pair: tuple[Member, Term]) -> None:
        (booster, data), term = pair
        if term.is_idle:
            booster.stop_reason = "no_edge"
        else:
            booster.replay([term], lambda tree: tree.evaluate(data.matrix, self._n_threads, data.rows))

    def metrics(self) -> Metrics:
        costs, errors = zip(*(member.booster.metrics() for member in self.members))
        return Metrics(sum(costs) / len(costs), sum(errors) / len(errors))
