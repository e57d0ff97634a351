"""One stage of a cascade: boost until enough negatives fall below the threshold that keeps enough positives."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.base.parameters import (
    JOBS,
    NONE,
    SEED,
    Rule,
    Seed,
    integer,
    number,
    one_of,
)
from fastboost.boosting.classifiers.adaboost import AdaBoostClassifier
from fastboost.boosting.classifiers.descent import DescentClassifier
from fastboost.boosting.classifiers.presets import (
    CGBoostClassifier,
    GentleBoostClassifier,
    LogitBoostClassifier,
    MadaBoostClassifier,
    RealAdaBoostClassifier,
)
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.loop import BoostingLoop
from fastboost.boosting.multiclass import signs
from fastboost.cascade.arrays import STAGE_SLACK
from fastboost.model.ensemble import Model, Term
from fastboost.model.links import Link
from fastboost.persistence.records import stored

BOOSTERS = {
    "gentle": GentleBoostClassifier,
    "real": RealAdaBoostClassifier,
    "discrete": AdaBoostClassifier,
    "logit": LogitBoostClassifier,
    "cg": CGBoostClassifier,
    "mada": MadaBoostClassifier,
}
#: What a booster given as an instance may set. The cascade decides the rest.
_HONOURED = {
    "cost",
    "optimizer",
    "output",
    "rule",
    "line_search",
    "learning_rate",
    "criterion",
    "smoothing",
    "l2_regularization",
}
_BOOSTER = Rule("a fastboost booster", lambda value: isinstance(value, DescentClassifier))


@stored
class Stage(NamedTuple):
    """A booster, and the score that a row needs to pass it. The rates are those on its training rows.

    The leaves and the threshold are float32 values, as in OpenCV's files.
    """

    model: Model
    threshold: np.float32
    hit_rate: float
    false_alarm_rate: float


class StageParameters:
    """The parameters that `BoostedCascade` and `train_cascade` share, and the fitting of one stage under them."""

    n_stages: Annotated[int, integer(1)] = 20
    booster: Annotated[Any, one_of(*BOOSTERS), _BOOSTER] = "gentle"
    min_hit_rate: Annotated[float, number(0, 1, "(]")] = 0.995
    max_false_alarm_rate: Annotated[float, number(0, 1)] = 0.5
    max_weak_count: Annotated[int, integer(1)] = 100
    max_depth: Annotated[int, integer(1, 6)] = 1
    weight_trim_rate: Annotated[float, number(0, 1, "(]")] = 1.0
    random_state: Annotated[Seed, NONE, SEED] = 0
    n_jobs: Annotated[int | None, NONE, JOBS] = None

    def _settings(self) -> DescentSettings:
        booster = BOOSTERS[self.booster]() if isinstance(self.booster, str) else self.booster
        booster._check_parameters()
        defaults = type(booster)().get_params(deep=False)
        if others := [
            name for name, value in defaults.items() if name not in _HONOURED and getattr(booster, name) != value
        ]:
            raise ValueError(
                f"a cascade's booster cannot set {others}; it can set {sorted(_HONOURED & defaults.keys())}"
            )
        if booster.criterion in ("entropy", "log_loss"):
            raise ValueError("a cascade's booster cannot use the entropy criterion")
        booster._link(2)  # checks that its settings go together
        return booster._settings()

    def _fit_stage(self, is_positive: NDArray, factory: Any, n_features: int, n_threads: int) -> Stage | None:
        """None if no weak learner can tell the rows apart."""
        booster = Descent(self._settings(), signs(is_positive), None, factory, n_threads)
        outputs: list[NDArray] = []
        loop, stages = BoostingLoop(booster), []

        def is_good_enough() -> bool:
            if len(outputs) < len(loop.rounds):
                outputs.append(booster.hypothesis.values())
                stages.append(self._judge(loop, outputs, is_positive, n_features))
            return bool(stages) and stages[-1].false_alarm_rate <= self.max_false_alarm_rate

        loop.run(self.max_weak_count, enough=is_good_enough)
        is_good_enough()  # a booster that stops by itself is not asked
        return stages[-1] if stages and stages[-1].false_alarm_rate < 1 else None

    def _judge(self, loop: BoostingLoop, outputs: list[NDArray], is_positive: NDArray, n_features: int) -> Stage:
        """Round the leaves and sum them as detection will, so that the rates are the true ones."""
        model = Model.from_rounds(loop.rounds, n_features, 1, Link("linear"))
        sums, rounds = np.zeros(len(is_positive)), []
        for (term,), output, weight in zip(loop.rounds, outputs, model.tree_weights):
            sums += (weight * output).astype(np.float32)
            rounds.append(
                [Term(term.tree._replace(values=(weight * term.tree.values).astype(np.float32).astype(float)))]
            )
        positives = np.sort(sums[is_positive])
        lowest = positives[int((1 - self.min_hit_rate) * len(positives))]
        # The threshold is rounded down, so that the lowest positive that must pass still does.
        threshold = np.float32(lowest)
        threshold = threshold if threshold <= lowest else np.nextafter(threshold, np.float32(-np.inf))
        passed = sums >= threshold - STAGE_SLACK
        model = Model.from_rounds(rounds, n_features, 1, model.link)
        return Stage(model, threshold, float(passed[is_positive].mean()), float(passed[~is_positive].mean()))
