"""BrownBoost and RobustBoost, which give up on rows that look mislabelled."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import AUTO, ClassWeight, Seed, number
from fastboost.base.state import Saved
from fastboost.boosting import drifting
from fastboost.boosting.classifiers.voting import VotingBooster, per_class
from fastboost.boosting.loop import Booster
from fastboost.boosting.trials import Outcome, Trials
from fastboost.persistence.records import stored


class ClockedClassifier(VotingBooster):
    """A booster whose rounds use up a time that runs from 0 to 1, at a pace that `target_error` sets."""

    #: The target errors to choose among, of which the second serves data too small to split
    _targets: ClassVar[tuple[float, ...]]
    target_error: Annotated[float | str, AUTO, number(0, 1, "()")]
    learning_rate: Annotated[float, number(0, 1, "(]")]

    target_error_: Saved[float | NDArray]
    time_: Saved[float | NDArray]

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], Outcome | None]:
        if self.target_error != "auto":
            return {"target_error": self.target_error}, None
        if self._resumes():
            return {"target_error": self.target_error_}, None
        if not trials.are_possible:
            return {"target_error": self._targets[1]}, None
        outcomes = trials.run([functools.partial(self._booster, target_error=target) for target in self._targets])
        # Each class's booster gets the target that erred least for it.
        best = np.argmin([outcome.errors() for outcome in outcomes], axis=0)
        scores = np.column_stack([outcomes[index].scores[:, k] for k, index in enumerate(best)])
        return {"target_error": per_class(np.take(self._targets, best))}, outcomes[0]._replace(scores=scores)


@stored
class BrownBoostClassifier(ClockedClassifier):
    """BrownBoost (Freund): gives up on rows that cannot be put right in the time left, about `target_error` of them."""

    _targets = (0.001, 0.01, 0.1, 0.2, 0.3, 0.35, 0.4, 0.5)

    def __init__(
        self,
        *,
        target_error: float | str = "auto",
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 1.0,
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
        subsample: float = 1.0,
        weight_trim_rate: float = 1.0,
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
        return functools.partial(drifting.Brown, tuned["target_error"])


@stored
class RobustBoostClassifier(ClockedClassifier):
    """RobustBoost (Freund): aims to leave only `target_error` of the rows below `goal_margin`."""

    _targets = (0.001, 0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
    target_error: Annotated[float | str, AUTO, number(0, 0.5, "()")]
    goal_margin: Annotated[float, number(0)]
    final_width: Annotated[float, number(1e-6, 1e6)]

    def __init__(
        self,
        *,
        target_error: float | str = "auto",
        goal_margin: float = 0.0,
        final_width: float = 0.1,
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 1.0,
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
        subsample: float = 1.0,
        weight_trim_rate: float = 1.0,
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
        return functools.partial(drifting.Robust, tuned["target_error"], self.goal_margin, self.final_width)
