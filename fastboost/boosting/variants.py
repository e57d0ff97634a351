"""The classifiers of the boosters that have a step of their own."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import AUTO, POSITIVE, ClassWeight, Seed, number
from fastboost.boosting import corrective, drifting
from fastboost.boosting.anyboost import AdaBoostClassifier
from fastboost.boosting.base import BoostedClassifier
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.loop import Booster, BoostingLoop
from fastboost.boosting.multiclass import evened_weights, for_each_class
from fastboost.boosting.trials import Outcome, Trials
from fastboost.costs import Exponential
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble
from fastboost.optimizers import SteepestDescent
from fastboost.persistence.values import stored


class VotingBooster(BoostedClassifier):
    """Adds learners of ±1, takes many classes one against the rest, and has no link of its own."""

    _has_cost = False
    _evens_classes = False  # see `evened_weights`

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        """What makes a two-class booster from the arguments of a `Descent`."""
        raise NotImplementedError

    def _link(self, n_classes: int) -> None:
        return None

    def _settings(self) -> DescentSettings:
        return DescentSettings(
            Exponential(), SteepestDescent(), True, self.learning_rate, self._criterion(), svm_c=self.svm_c
        )

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        def make(labels: NDArray, k: int) -> Booster:
            own = {name: float(value[k] if np.ndim(value) else value) for name, value in tuned.items()}
            weights = evened_weights(data, labels) if self._evens_classes else data.weights
            return self._algorithm(**own)(self._settings(), labels, weights, factory, n_threads, k, data.shards)

        return for_each_class(make, data)

    def _describe(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> dict[str, Any]:
        credits = np.bincount(model.terms["round"], model.tree_weights)
        return {"estimator_weights_": model.tree_weights, "_credits": credits}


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


class ClockedClassifier(VotingBooster):
    #: The target errors to choose among, of which the second serves data too small to split
    _targets: ClassVar[tuple[float, ...]]
    target_error: Annotated[float | str, AUTO, number(0, 1, "()")]
    learning_rate: Annotated[float, number(0, 1, "(]")]

    def _tune(self, trials: Trials, fitted: dict[str, Any]) -> tuple[dict[str, Any], Outcome | None]:
        if self.target_error != "auto":
            return {"target_error": self.target_error}, None
        if fitted or not trials.are_possible:
            return {"target_error": fitted.get("target_error_", self._targets[1])}, None
        outcomes = trials.run([functools.partial(self._booster, target_error=target) for target in self._targets])
        best = np.argmin([outcome.errors() for outcome in outcomes], axis=0)
        scores = np.column_stack([outcomes[index].scores[:, k] for k, index in enumerate(best)])
        return {"target_error": _plain(np.take(self._targets, best))}, outcomes[0]._replace(scores=scores)


def _plain(by_output: NDArray) -> Any:
    return by_output.item() if by_output.size == 1 else by_output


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


class CorrectiveClassifier(VotingBooster):
    _trial_rows = 500  # since each fit is costly
    # The ceiling on the margin holds only if each learner is the best for all the rows.
    learning_rate = 1.0
    subsample = 1.0
    weight_trim_rate = 1.0

    def _sharding_obstacle(self) -> str:
        return "the linear program"

    def _unit(self, model: Ensemble, data: Dataset) -> float:
        return float(data.mean(np.abs(model.scores(data.matrix, self.n_jobs)[data.rows]).mean(axis=1))) or 1.0


@stored
class LPBoostClassifier(CorrectiveClassifier):
    """LPBoost (Demiriz, Bennett and Shawe-Taylor): the widest margin that all but a share `nu` of the rows reach."""

    nu: Annotated[float | str, AUTO, number(0, 1, "(]")]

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

    def _tune(self, trials: Trials, fitted: dict[str, Any]) -> tuple[dict[str, Any], Outcome | None]:
        if self.nu != "auto":
            return {"nu": self.nu}, None
        if fitted or not trials.are_possible:
            return {"nu": fitted.get("nu_", 0.1)}, None
        # About twice as many rows fall inside the best soft margin as on its wrong side.
        return {"nu": _plain(np.maximum(2 * trials.run([self._pilot])[0].errors(), 1e-3))}, None

    def _pilot(self, data: Dataset, factory: LearnerFactory, n_threads: int) -> Booster:
        settings = self._settings()
        return for_each_class(lambda labels, k: Descent(settings, labels, data.weights, factory, n_threads, k), data)

    def _algorithm(self, **tuned: float) -> Callable[..., Booster]:
        return functools.partial(corrective.LP, tuned["nu"], self.nu == "auto", self.n_estimators)

    def _fault(self, loop: BoostingLoop) -> str | None:
        margin = np.min(loop.booster.report(len(loop.rounds))["margin_"])
        if self.nu != "auto" and loop.rounds and margin < corrective.MIN_MARGIN:
            return f"At nu={self.nu} no positive margin was found; raise nu or n_estimators, or use nu='auto'"
        return super()._fault(loop)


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


@stored
class RUSBoostClassifier(AdaBoostClassifier):
    """RUSBoost (after Seiffert, Khoshgoftaar, Van Hulse and Napolitano): AdaBoost for rare classes.

    The classes start with equal weight. Each learner sees as many rows of each class as the smallest has, and is
    judged on all the rows.
    """

    _schemes = ("ovr", "samme")
    weight_trim_rate = 1.0
    equal_weight_start = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float | str = 1.0,
        init: str = "prior",
        multi_class: str = "auto",
        smoothing: float | str = "auto",
        calibrate: bool = True,
        criterion: str = "auto",
        svm_c: float = 1000.0,
        max_depth: int | str | None = "auto",
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: float | str | None = None,
        max_bins: int | None = 255,
        subsample: float = 1.0,
        class_weight: ClassWeight = "balanced",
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

    def _sharding_obstacle(self) -> str:
        return "RUSBoost's balanced draw"

    def _sampler(self, seed: int) -> Sampler:
        return Sampler(seed, self.subsample, balanced=True)

    def _link(self, n_classes: int) -> None:
        super()._link(n_classes)  # for its checks
