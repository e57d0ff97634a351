"""Boosters with a step of their own, whose learners cast weighted votes of ±1."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost.base.parameters import POSITIVE, ClassWeight, Seed
from fastboost.boosting import drifting
from fastboost.boosting.base import Report, Traits
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.boosting.descent import DescentSettings
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import evened_weights, for_each_class
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored


class VotingBooster(BoostedClassifier):
    """Adds learners of ±1, takes many classes one against the rest, and has no link of its own."""

    _traits = Traits(has_cost=False)
    _evens_classes = False  # see `evened_weights`

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        """What makes a two-class booster from the arguments of a `Descent`."""
        raise NotImplementedError

    def _settings(self) -> DescentSettings:
        return DescentSettings(
            costs.Exponential(),
            optimizers.SteepestDescent(),
            True,
            self.learning_rate,
            self._criterion(),
            svm_c=self.svm_c,
        )

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        def make(labels: NDArray, k: int) -> Booster:
            own = {name: float(value[k] if np.ndim(value) else value) for name, value in tuned.items()}
            weights = evened_weights(data, labels) if self._evens_classes else data.weights
            return self._algorithm(**own)(self._settings(), labels, weights, factory, n_threads, k, data.shards)

        return for_each_class(make, data)

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        """With no cost to lower, a round is worth its votes."""
        return Report({"estimator_weights_": model.tree_weights}, np.bincount(model.terms["round"], model.tree_weights))


@stored
class ArcX4Classifier(VotingBooster):
    """ARC-X4 (Breiman): a row weighs 1 + its mistakes to the fourth power, and the learners vote alike."""

    learning_rate = 1.0

    def __init__(
        self,
        *,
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
        return drifting.ArcX4


@stored
class DoomIIClassifier(VotingBooster):
    """DOOM II (Mason, Baxter, Bartlett and Frean): small steps on 1 - tanh(steepness * margin), with votes that sum
    to 1. Its first 20 rounds descend the logistic cost; alone it would stall on its first stump."""

    _evens_classes = True
    steepness: Annotated[float, POSITIVE]

    def __init__(
        self,
        *,
        steepness: float = 20.0,
        estimator: Any = None,
        n_estimators: int = 200,
        learning_rate: float = 0.005,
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
        return functools.partial(drifting.DoomII, self.steepness)


def per_class(values: NDArray) -> Any:
    """A tuned setting for each class's booster, or a plain number where two classes share one."""
    return values.item() if values.size == 1 else values
