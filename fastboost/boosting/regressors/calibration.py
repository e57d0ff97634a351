"""Making a quantile's predictions cover new rows as they should.

Trees fit the training rows more closely than they do others, so a quantile of the training residuals lies too near the
median. As in conformal prediction, a quantile of the residuals of rows that a fit left out says by how much.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost import costs
from fastboost.base.parameters import AUTO, BOOLEAN
from fastboost.base.state import Saved
from fastboost.boosting.base import Given, Run
from fastboost.boosting.quantiles import Quantiles
from fastboost.boosting.regressors.cost import CostRegressor
from fastboost.boosting.trials import Trials
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link

#: From so many rows on, "auto" saves the further fits. Trees of the default size then cover to within about 0.02.
MANY_ROWS = 20_000


def _shifted(model: Ensemble, shift: float) -> Ensemble:
    return dataclasses.replace(model, base_scores=model.base_scores + shift) if shift else model


def residual_quantile(rows: Dataset, scores: NDArray, share: float, typical_size: float) -> float:
    quantiles = Quantiles(rows.targets, np.ascontiguousarray(scores), rows.weights, rows.shards, 1)
    return quantiles.of_all(share, "averaged_inverted_cdf", typical_size)


class CalibratedRegressor(CostRegressor):
    """It adds a constant to the model of a quantile."""

    calibrate: Annotated[bool | str, BOOLEAN, AUTO]
    shift_: Saved[float]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if (
            self.calibrate != "auto"
            and self.calibrate
            and not isinstance(cost := self._objective().cost, costs.Quantile)
        ):
            raise ValueError(f"calibrate=True corrects a quantile's coverage, but the cost is {cost!r}")

    def _boost(
        self,
        data: Dataset,
        held: Dataset | None,
        link: Link | None,
        warn: Callable[[str], None],
        given: Given,
        **known: Any,
    ) -> Run:
        plain = copy.copy(self)
        if self._resumes():  # The rounds go on from the scores that they were fitted to.
            plain.model_ = _shifted(self.model_, -self.shift_)
        run = super(CalibratedRegressor, plain)._boost(data, held, link, warn, given, **known)
        shift = self._shift(run)
        return run._replace(model=_shifted(run.model, shift), attributes=run.attributes | {"shift_": shift})

    def _shift(self, run: Run) -> float:
        cost = self._objective().cost
        if not (self.calibrate and isinstance(cost, costs.Quantile)):
            return 0.0
        if self.calibrate == "auto" and (cost.quantile == 0.5 or run.data.count_rows() >= MANY_ROWS):
            return 0.0
        trial = copy.copy(self)
        setattr(trial, self._rounds_parameter, run.model.n_rounds)  # Early stopping may have chosen it.
        prepare = functools.partial(trial._prepare_trial, run.attributes["_seed"])
        trials = Trials(run.trials.data, prepare, trial._held_out_scores, self._traits.n_trial_rows)
        if not (trial.n_estimators and trials.are_possible):
            return 0.0
        ((rows, scores),) = trials.run([run.make])
        return residual_quantile(rows, scores[:, 0], cost.quantile, run.attributes["train_error_"][-1])
