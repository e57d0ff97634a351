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
    def __init__(self, kernel: StretchedKernel, warm_up: int) -> None:
        self._kernel, self.warm_up = kernel, warm_up

    def kernel(self) -> CostKernel:
        return self._kernel


class Drifting(Descent):
    """Descends C(gain * margin - offset), where a subclass names C and moves the gain and the offset."""

    formula: str
    warm_up = 0  # rounds of plain descent on the logistic cost

    def __init__(self, settings: DescentSettings, *arguments: Any) -> None:
        self._kernel = StretchedKernel(self.formula)
        self._stretch(0)
        settings = settings._replace(cost=_Stretched(self._kernel, self.warm_up))
        super().__init__(settings, *arguments)
        self._votes = 0.0

    def _stretch(self, n_rounds: int) -> None:
        """Set the kernel's gain and offset for the scores after this many rounds."""
        raise NotImplementedError

    def _plan(self) -> tuple[float, float]:
        """The step along the proposed learner, and the decay that comes before it."""
        raise NotImplementedError

    def _recall(self, term: Term) -> None:
        """Come to the state that `_plan` left when it made this term."""

    def metrics(self) -> Metrics:
        return Metrics(smooth_error(*self.rows.moments()), self.rows.error)

    def advance(self) -> list[Term]:
        if self._round < self.warm_up:
            return self._warmed(super().advance())
        if not (hypothesis := self._propose()):
            return []
        self.rows.aim(0.0)
        unerring = self.rows.differing == 0
        step, decay = self._plan()
        self._take(step, decay)
        if unerring and self.rows.error == 0:
            self.stop_reason = self.stop_reason or "perfect_fit"
        return [Term(hypothesis[0], step, 0.0, self._output, hypothesis[2], decay)]

    def replay(self, terms: Sequence[Term], evaluate: Evaluate) -> None:
        for term in terms:
            if self._round < self.warm_up:
                super().replay([term], evaluate)
                self._warmed([term])
                continue
            self.rows.propose(evaluate(term.tree).ravel(), True)
            self.rows.aim(0.0)
            if self._factory:
                self._recall(term)
            self._take(term.step, term.decay)

    def _warmed(self, terms: list[Term]) -> list[Term]:
        self._votes += sum(term.step for term in terms)
        if self._round == self.warm_up:
            self._stretch(self._round)
            self.rows.step(0.0)
        return terms

    def _take(self, step: float, decay: float) -> None:
        self._votes = decay * self._votes + step
        self._end_round()
        self._stretch(self._round)
        if decay != 1:
            self.rows.shrink(decay)
        self.rows.step(step)


class ArcX4(Drifting):
    """A row with k mistakes so far weighs 1 + k^4, and every learner has one vote."""

    formula = "arcing"

    def _stretch(self, n_rounds: int) -> None:
        self._kernel.gain, self._kernel.offset = 0.5, n_rounds / 2

    def _plan(self) -> tuple[float, float]:
        return 1.0, 1.0


class DoomII(Drifting):
    """Fixed steps on 1 - tanh(steepness * margin), with the votes kept summing to 1."""

    formula, warm_up = "sigmoid", costs.Sigmoid.warm_up

    def __init__(self, steepness: float, settings: DescentSettings, *arguments: Any) -> None:
        self._steepness, self._rate = steepness, settings.learning_rate
        super().__init__(settings._replace(learning_rate=1.0), *arguments)

    def _stretch(self, n_rounds: int) -> None:
        # The warm-up's votes do not sum to 1, until the first decay after it makes them.
        self._kernel.gain = self._steepness / (self._votes if n_rounds == self.warm_up else 1)

    def _plan(self) -> tuple[float, float]:
        return self._rate / (1 + self._rate), 1 / (1 + self._rate) / self._votes


def _inverse_erfc(value: float) -> float:
    from statistics import NormalDist  # slow to import

    return -NormalDist().inv_cdf(value / 2) / math.sqrt(2)


class Clocked(Drifting):
    """A time runs from 0 to 1, while the potential, the mean of erfc((margin - centre) / width) / 2, stays the same.

    A round steps until its learner has no edge left, which lowers the potential, and spends that on time.
    """

    formula = "potential"

    def __init__(self, *arguments: Any) -> None:
        self.time, self._lapse, self._times = 0.0, 1e-3, [0.0]
        super().__init__(*arguments)
        self._potential = self.rows.cost

    def _shape(self, time: float) -> tuple[float, float]:
        """The centre and the width at a time."""
        raise NotImplementedError

    def _decay(self, lapse: float) -> float:
        return 1.0

    def _stretch(self, n_rounds: int) -> None:
        self._look_ahead(0.0)

    def _look_ahead(self, lapse: float) -> float:
        """Set the kernel as it will be after `lapse`, for scores that have yet to decay. Returns that decay."""
        (centre, width), decay = self._shape(min(self.time + lapse, 1)), self._decay(lapse)
        self._kernel.gain, self._kernel.offset = decay / width, centre / width
        return decay

    def _lapse_for(self, step: float, guess: float) -> float:
        """The time that brings the potential back up after a step."""

        def surplus(lapse: float) -> float:
            return self.rows.cost_at(step / self._look_ahead(lapse)) - self._potential

        last = 0.0, surplus(0.0)

        def with_slope(lapse: float) -> tuple[float, float]:
            nonlocal last
            before, last = last, (lapse, surplus(lapse))
            return last[1], (last[1] - before[1]) / (lapse - before[0] or math.inf)

        return first_zero(with_slope, guess or 1e-6, 1 - self.time, stride=4) if last[1] < 0 else 0.0

    def _plan(self) -> tuple[float, float]:
        width, rate = self._shape(self.time)[1], self._settings.learning_rate
        step, lapse = 0.0, 0.0
        for _ in range(50):
            decay = self._look_ahead(lapse)
            guess = step / rate / decay or 0.5 * width * self.rows.descent / self.rows.total
            better = rate * decay * first_zero(self.rows.derivatives, guess, 4 * width)
            if step and abs(better - step) < 1e-6 * width:
                break
            step = better
            lapse = self._lapse_for(step, lapse or self._lapse)
            if lapse == 1 - self.time:
                break
        self._pass(lapse)
        return step, self._decay(lapse)

    def _recall(self, term: Term) -> None:
        if not self.stop_reason:
            self._pass(self._lapse_for(term.step, self._lapse))

    def _pass(self, lapse: float) -> None:
        if lapse == 1 - self.time:
            self.stop_reason = "out_of_time"
        self.time, self._lapse = 1.0 if self.stop_reason else self.time + lapse, lapse
        self._times.append(self.time)

    def report(self, n_rounds: int) -> dict[str, Any]:
        return {"time_": self._times[: n_rounds + 1][-1]}


class Brown(Clocked):
    def __init__(self, target_error: float, *arguments: Any) -> None:
        self._width = _inverse_erfc(target_error)
        super().__init__(*arguments)

    def _shape(self, time: float) -> tuple[float, float]:
        return -(self._width**2) * (1 - time), self._width


class Robust(Clocked):
    def __init__(self, target_error: float, goal_margin: float, final_width: float, *arguments: Any) -> None:
        self._goal_margin, self._final_width = goal_margin, final_width
        drift = goal_margin * math.e + self._width(0) * _inverse_erfc(2 * target_error)
        self._rest = drift / (math.e - 1)  # 2 rho in the paper
        super().__init__(*arguments)

    def _width(self, time: float) -> float:
        return math.sqrt((self._final_width**2 + 1) * math.exp(2 * (1 - time)) - 1)

    def _shape(self, time: float) -> tuple[float, float]:
        return (self._goal_margin - self._rest) * math.exp(1 - time) + self._rest, self._width(time)

    def _decay(self, lapse: float) -> float:
        return math.exp(-lapse)
