"""What the regressors that descend a cost share."""

from typing import Any

import numpy as np

from fastboost.boosting.base import Report
from fastboost.boosting.loop import BoostingLoop
from fastboost.boosting.regression import Regression
from fastboost.boosting.regressors.base import BoostedRegressor
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Ensemble
from fastboost.model.links import Link


class CostRegressor(BoostedRegressor):
    """A subclass supplies `_objective` and `_booster`."""

    def _objective(self) -> Regression:
        raise NotImplementedError

    def _link(self) -> Link:
        return Link(self._objective().cost.link)

    def _check_targets(self, data: Dataset, name: str) -> None:
        self._objective().check_targets(data, name)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        booster: Any = loop.booster
        credits = np.maximum(booster.rows.falls[: len(loop.rounds)], 0)
        return super()._report(model, loop, tuned)._replace(credits=credits)

    def _failure(self, loop: BoostingLoop) -> str | None:
        """A constant target needs no trees, and one outlier's cost can hide the fall in all the others'."""
        if not loop.rounds:
            is_constant = loop.booster.stop_reason == "zero_gradient"
            return None if is_constant else "No weak learner lowers the cost, so the model predicts a constant"
        has_risen = loop.training[-1].cost > loop.first_cost + 1e-9 * abs(loop.first_cost)
        return super()._failure(loop) if has_risen else None
