"""LPBoost and TotalBoost, which choose all the votes afresh to make the margin as wide as they can."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import AUTO, ClassWeight, Seed, number
from fastboost.base.state import Saved
from fastboost.boosting import corrective
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.classifiers.voting import VotingBooster, per_class
from fastboost.boosting.descent import Descent
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import for_each_class
from fastboost.boosting.trials import Outcome, Trials
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored


class CorrectiveClassifier(VotingBooster):
    """A totally corrective booster."""

    # Trials hold out few rows, since each fit is costly.
    _traits = Traits(has_cost=False, scale_varies=True, n_trial_rows=500, needs_all_rows="the linear program")
    # The ceiling on the margin holds only if each learner is the best for all the rows.
    learning_rate = 1.0
    subsample = 1.0
    weight_trim_rate = 1.0

    margin_: Saved[float | NDArray]
    gap_: Saved[float | NDArray]


@stored
class LPBoostClassifier(CorrectiveClassifier):
    """LPBoost (Demiriz, Bennett and Shawe-Taylor): the widest margin that all but a share `nu` of the rows reach."""

    nu: Annotated[float | str, AUTO, number(0, 1, "(]")]

    nu_: Saved[float | NDArray]

    def __init__(
        self,
        *,
        nu: float | str = "auto",
        estimator: Any = None,
        n_estimators: int = 200,
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        class_weight: ClassWeight = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: str = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], Outcome | None]:
        if self.nu != "auto":
            return {"nu": self.nu}, None
        if self._resumes():
            return {"nu": self.nu_}, None
        if not trials.are_possible:
            return {"nu": 0.1}, None
        # About twice as many rows fall inside the best soft margin as on its wrong side.
        return {"nu": per_class(np.maximum(2 * trials.run([self._pilot])[0].errors(), 1e-3))}, None

    def _pilot(self, data: Dataset, factory: LearnerFactory, n_threads: int) -> Booster:
        """AdaBoost, as a quick way to estimate the error."""
        settings = self._settings()
        return for_each_class(lambda labels, k: Descent(settings, labels, data.weights, factory, n_threads, k), data)

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        return functools.partial(corrective.LP, tuned["nu"], self.nu == "auto", self.n_estimators)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        report, margin = super()._report(model, loop, tuned), np.min(loop.booster.report(len(loop.rounds))["margin_"])
        if self.nu != "auto" and loop.rounds and margin < corrective.MIN_MARGIN:
            warning = f"At nu={self.nu} no positive margin was found; raise nu or n_estimators, or use nu='auto'"
            return report._replace(warning=warning)
        return report


@stored
class TotalBoostClassifier(CorrectiveClassifier):
    """TotalBoost (Warmuth, Liao and Rätsch): the widest hard margin, to within `precision`. Not for noisy labels."""

    precision: Annotated[float, number(1e-6, 1)]

    def __init__(
        self,
        *,
        precision: float = 0.01,
        estimator: Any = None,
        n_estimators: int = 200,
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        class_weight: ClassWeight = None,
        early_stopping: bool | str = "auto",
        n_iter_no_change: int | None = None,
        validation_fraction: float = 0.1,
        scoring: str = "loss",
        tol: float = 1e-07,
        warm_start: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        return functools.partial(corrective.Total, self.precision, self.n_estimators)
