"""Boosters whose cost moves from round to round. Each adds ±1 learners, and may first shrink the scores so far."""

import math
from collections.abc import Sequence
from typing import Any

from fastboost import costs
from fastboost._core.costs.margin_costs import CostKernel, StretchedKernel
from fastboost.boosting.descent import Descent, DescentSettings, smooth_error
from fastboost.boosting.loop import Evaluate, Metrics
from fastboost.model.ensemble import Term
from fastboost.optimizers import first_zero


class _Stretched(costs.MarginCost):
    """Hands a `Drifting` booster's kernel to its rows."""

    def __init__(self, kernel: StretchedKernel, warm_up: int) -> None:
        self._kernel, self.warm_up = kernel, warm_up

    def kernel(self) -> CostKernel:
        return self._kernel


class Drifting(Descent):
    """A booster on the cost C(gain * margin - offset), where the gain and the offset move from round to round.

    A subclass names C in `formula`, and defines `move_cost` and `step_and_decay`. Its weak learners give ±1.

    This class is internal, and may change in any release.

    Parameters
    ----------
    settings : DescentSettings
        The booster's settings, whose cost is replaced.
    *arguments
        The other arguments of `Descent`, which the estimator supplies.

    Attributes
    ----------
    formula : str
        The name of a built-in cost, or "potential" for erfc(m) / 2, or "arcing" for the cost of slope -(1 + m^4).
    warm_up : int, default=0
        Rounds of plain descent on the logistic cost that come first.
    kernel : object
        Its `gain` and `offset` are for `move_cost` to set. They start at 1 and 0.
    rows : Rows
        The rows, under the moving cost.

    Examples
    --------
    >>> import fastboost as fb
    >>> from fastboost.boosting.drifting import Drifting
    >>> class EqualVotes(Drifting):
    ...     formula = "logistic"
    ...     def move_cost(self, n_rounds):
    ...         self.kernel.gain = (n_rounds + 1) ** -0.5
    ...     def step_and_decay(self):
    ...         return 1.0, 1.0
    >>> class EqualVotesClassifier(fb.ArcX4Classifier):
    ...     def _algorithm(self):
    ...         return EqualVotes
    >>> EqualVotesClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[3]]).tolist()
    [1]
    """

    formula: str
    warm_up = 0

    def __init__(self, settings: DescentSettings, *arguments: Any) -> None:
        self.kernel = StretchedKernel(self.formula)
        self.move_cost(0)
        settings = settings._replace(cost=_Stretched(self.kernel, self.warm_up))
        super().__init__(settings, *arguments)
        self._total_vote = 0.0

    def move_cost(self, n_rounds: int) -> None:
        """Set the kernel's gain and offset.

        Parameters
        ----------
        n_rounds : int
            The rounds in the scores that the cost will be applied to.
        """
        raise NotImplementedError

    def step_and_decay(self) -> tuple[float, float]:
        """Decide how to add the weak learner that `rows` holds.

        Returns
        -------
        step : float
            The learner's coefficient.
        decay : float
            What the scores so far are multiplied by, before the learner is added.
        """
        raise NotImplementedError

    def _replay_step(self, term: Term) -> None:
        """Come to the state that `step_and_decay` left when it made this term."""

    def metrics(self) -> Metrics:
        return Metrics(smooth_error(*self.rows.moments()), self.rows.error)

    def advance(self) -> list[Term]:
        if self._round < self.warm_up:
            return self._after_warm_up_round(super().advance())
        if not (hypothesis := self._propose()):
            return []
        self.rows.aim(0.0)
        has_no_error = self.rows.differing == 0
        step, decay = self.step_and_decay()
        self._take_step(step, decay)
        if has_no_error and self.rows.error == 0:
            self.stop_reason = self.stop_reason or "perfect_fit"
        return [Term(hypothesis[0], step, 0.0, self._output, hypothesis[2], decay)]

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            if self._round < self.warm_up:
                super().replay([term], evaluate)
                self._after_warm_up_round([term])
                continue
            self.rows.propose(evaluate(term.tree).ravel(), True)
            self.rows.aim(0.0)
            if self._factory:
                self._replay_step(term)
            self._take_step(term.step, term.decay)

    def _after_warm_up_round(self, terms: list[Term]) -> list[Term]:
        self._total_vote += sum(term.step for term in terms)
        if self._round == self.warm_up:
            self.move_cost(self._round)
            self.rows.step(0.0)  # This finds the gradient under the moved cost.
        return terms

    def _take_step(self, step: float, decay: float) -> None:
        self._total_vote = decay * self._total_vote + step
        self._end_round()
        self.move_cost(self._round)
        if decay != 1:
            self.rows.shrink(decay)
        self.rows.step(step)


class ArcX4(Drifting):
    """A row with k mistakes so far weighs 1 + k^4, and every learner has one vote."""

    formula = "arcing"

    def move_cost(self, n_rounds: int) -> None:
        # After n votes of ±1, a row with margin m has made (n - m) / 2 mistakes.
        self.kernel.gain, self.kernel.offset = 0.5, n_rounds / 2

    def step_and_decay(self) -> tuple[float, float]:
        return 1.0, 1.0


class DoomII(Drifting):
    """Fixed steps on 1 - tanh(steepness * margin), with the votes kept summing to 1."""

    formula, warm_up = "sigmoid", costs.Sigmoid.warm_up

    def __init__(self, steepness: float, settings: DescentSettings, *arguments: Any) -> None:
        self._steepness, self._rate = steepness, settings.learning_rate
        super().__init__(settings._replace(learning_rate=1.0), *arguments)

    def move_cost(self, n_rounds: int) -> None:
        # The warm-up's votes do not sum to 1, until the first decay after it makes them.
        self.kernel.gain = self._steepness / (self._total_vote if n_rounds == self.warm_up else 1)

    def step_and_decay(self) -> tuple[float, float]:
        return self._rate / (1 + self._rate), 1 / (1 + self._rate) / self._total_vote


def _inverse_erfc(value: float) -> float:
    from statistics import NormalDist  # It is slow to import.

    return -NormalDist().inv_cdf(value / 2) / math.sqrt(2)


class Timed(Drifting):
    """The base of BrownBoost and RobustBoost, which spend a budget of time, from 0 to 1, and stop when it is gone.

    The cost is a potential, the mean of erfc((margin - centre) / width) / 2, and the centre and the width move with
    the time so as to raise it. A round steps until its learner has no edge left, which lowers the potential. It then
    lets just enough time pass to bring the potential back to where it began.
    """

    formula = "potential"

    def __init__(self, *arguments: Any) -> None:
        self.time, self._times = 0.0, [0.0]
        self._time_step = 1e-3  # Each round's is the first guess at the next. Any small one will do to begin with.
        super().__init__(*arguments)
        self._potential = self.rows.cost

    def _shape(self, time: float) -> tuple[float, float]:
        """The centre and the width at a time."""
        raise NotImplementedError

    def _decay(self, time_step: float) -> float:
        """What the scores are multiplied by while this much time passes."""
        return 1.0

    def move_cost(self, n_rounds: int) -> None:
        self._look_ahead(0.0)

    def _look_ahead(self, time_step: float) -> float:
        """Set the kernel as it will be after `time_step`, for scores that have yet to decay. Returns that decay."""
        (centre, width), decay = self._shape(min(self.time + time_step, 1)), self._decay(time_step)
        self.kernel.gain, self.kernel.offset = decay / width, centre / width
        return decay

    def _time_step_for(self, step: float, guess: float) -> float:
        """The time that brings the potential back up after a step."""

        def surplus(time_step: float) -> float:
            return self.rows.cost_at(step / self._look_ahead(time_step)) - self._potential

        last = 0.0, surplus(0.0)  # The slope in time has no formula, so it is the secant from the point before.

        def with_slope(time_step: float) -> tuple[float, float]:
            nonlocal last
            before, last = last, (time_step, surplus(time_step))
            return last[1], (last[1] - before[1]) / (time_step - before[0] or math.inf)

        return first_zero(with_slope, guess or 1e-6, 1 - self.time, stride=4) if last[1] < 0 else 0.0

    def step_and_decay(self) -> tuple[float, float]:
        """The step and the time that passes depend on each other, so solve for each in turn until the step settles."""
        width, rate = self._shape(self.time)[1], self._settings.learning_rate
        step, time_step = 0.0, 0.0
        for _ in range(50):  # The limit only guards against a cycle.
            decay = self._look_ahead(time_step)
            # The first guess is in proportion to the edge. Four widths away, the potential is flat.
            guess = step / rate / decay or 0.5 * width * self.rows.descent / self.rows.total
            better = rate * decay * first_zero(self.rows.derivatives, guess, 4 * width)
            if step and abs(better - step) < 1e-6 * width:
                break
            step = better
            time_step = self._time_step_for(step, time_step or self._time_step)
            if time_step == 1 - self.time:
                break
        self._pass_time(time_step)
        return step, self._decay(time_step)

    def _replay_step(self, term: Term) -> None:
        if not self.stop_reason:
            self._pass_time(self._time_step_for(term.step, self._time_step))

    def _pass_time(self, time_step: float) -> None:
        if time_step == 1 - self.time:
            self.stop_reason = "out_of_time"
        self.time, self._time_step = 1.0 if self.stop_reason else self.time + time_step, time_step
        self._times.append(self.time)

    def report(self, n_rounds: int) -> dict[str, Any]:
        return {"time_": self._times[: n_rounds + 1][-1]}


class Brown(Timed):
    """BrownBoost (Freund, "An Adaptive Version of the Boost by Majority Algorithm"): the centre moves up to 0."""

    def __init__(self, target_error: float, *arguments: Any) -> None:
        self._width = _inverse_erfc(target_error)
        super().__init__(*arguments)

    def _shape(self, time: float) -> tuple[float, float]:
        return -(self._width**2) * (1 - time), self._width


class Robust(Timed):
    """RobustBoost (Freund, "A More Robust Boosting Algorithm"): the potential narrows, and the scores decay."""

    def __init__(self, target_error: float, goal_margin: float, final_width: float, *arguments: Any) -> None:
        self._goal_margin, self._final_width = goal_margin, final_width
        drift = goal_margin * math.e + self._width(0) * _inverse_erfc(2 * target_error)
        self._asymptote = drift / (math.e - 1)  # where the centre tends; 2 rho in the paper
        super().__init__(*arguments)

    def _width(self, time: float) -> float:
        return math.sqrt((self._final_width**2 + 1) * math.exp(2 * (1 - time)) - 1)

    def _shape(self, time: float) -> tuple[float, float]:
        return (self._goal_margin - self._asymptote) * math.exp(1 - time) + self._asymptote, self._width(time)

    def _decay(self, time_step: float) -> float:
        return math.exp(-time_step)
