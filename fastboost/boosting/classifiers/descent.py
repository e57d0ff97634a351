"""What the boosters that descend a margin cost share, above all their ways to take many classes."""

import functools
from typing import Annotated, Any, ClassVar

from numpy.typing import NDArray

from fastboost import costs, optimizers
from fastboost.base.parameters import AUTO, BOOLEAN, POSITIVE, number, one_of
from fastboost.base.state import Saved
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.boosting.descent import Descent, DescentSettings
from fastboost.boosting.loop import Booster
from fastboost.boosting.multiclass import Hamming, evened_weights, for_each_class, multinomial
from fastboost.boosting.samme import Samme
from fastboost.boosting.shrinkage import Shrinkage, automatic_shrinkage
from fastboost.boosting.trials import Trials
from fastboost.data.dataset import Dataset
from fastboost.learners.factory import LearnerFactory
from fastboost.model.links import Link

SCHEMES: dict[str, Any] = {
    "samme": Samme,
    "samme.r": Samme,
    "mh": Hamming,
    "multinomial": multinomial,
    "multi_output": functools.partial(multinomial, vector_leaves=True),
}
CRITERIA = {"mh": "newton", "samme": "entropy", "samme.r": "entropy"}  # what these schemes take besides Gini
OUTPUT = one_of("discrete", "real")


class DescentClassifier(BoostedClassifier):
    """A booster that descends a margin cost. A preset supplies `_method`, and may replace `_schemes`."""

    #: The ways to take more than two classes, best first
    _schemes: ClassVar[tuple[str, ...]] = ("ovr",)
    multi_class: Annotated[str, one_of("auto", *SCHEMES, "ovr")]
    learning_rate: Annotated[Any, AUTO, POSITIVE]
    smoothing: Annotated[float | str, AUTO, POSITIVE]
    l2_regularization: Annotated[float | str, AUTO, number(0)] = 0.0
    init: Annotated[str, one_of("prior", "zero")] = "zero"  # which is what a subclass pickled by 0.1.0 did
    equal_weight_start: Annotated[bool, BOOLEAN]

    learning_rate_: Saved[float]
    smoothing_: Saved[float]

    def _method(self) -> tuple[Any, Any, str]:
        """The cost, the optimizer and the output."""
        raise NotImplementedError

    def _settings(self, **tuned: float) -> DescentSettings:
        """Without the settings from `_tune`, those for stumps stand in."""
        cost, optimizer, output = self._method()
        chosen = tuned or self._with_auto_as(Shrinkage())
        return DescentSettings(
            cost=costs.get(cost, "margin"),
            optimizer=optimizers.get(optimizer),
            discrete=output == "discrete",
            learning_rate=chosen["learning_rate"],
            criterion=self._criterion(),
            smoothing=chosen["smoothing"],
            l2=chosen["l2_regularization"],
            equal_weight_start=self.equal_weight_start,
            svm_c=self.svm_c,
            from_prior=self.init == "prior" and costs.get(cost, "margin").has_link,
        )

    def _with_auto_as(self, automatic: Shrinkage) -> dict[str, float]:
        """The user's settings, with these in place of "auto"."""
        return {
            name: value if getattr(self, name) == "auto" else getattr(self, name)
            for name, value in automatic._asdict().items()
        }

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], None]:
        automatic = automatic_shrinkage(self._base_learner(), self._settings(), trials.data)
        if self.multi_class == "samme.r":  # which multiplies the smoothing by the classes already
            automatic = automatic._replace(smoothing=Shrinkage().smoothing)
        return self._with_auto_as(automatic), None

    def _conflict_with(self, scheme: str, settings: DescentSettings) -> str | None:
        """The setting that rules a scheme out, if any."""
        obstacles = {
            "equal_weight_start": settings.equal_weight_start and scheme != "ovr",
            "an external estimator": scheme in ("mh", "multi_output") and self._base_learner().is_external,
            "symmetric=True": scheme in ("mh", "samme", "samme.r") and self.symmetric,
            f"criterion={settings.criterion!r}": scheme in CRITERIA
            and settings.criterion not in ("auto", "gini", CRITERIA[scheme]),
            "output='discrete'": scheme in ("multinomial", "multi_output") and settings.discrete,
            "line_search": scheme == "samme.r" and getattr(self, "line_search", False),
        }
        return next((name for name, holds in obstacles.items() if holds), None)

    def _scheme(self, settings: DescentSettings) -> str:
        if self.multi_class == "auto":
            scheme = next(
                (scheme for scheme in self._schemes if not self._conflict_with(scheme, settings)), self._schemes[0]
            )
        else:
            scheme = self.multi_class
        if obstacle := self._conflict_with(scheme, settings):
            advice = "; use multi_class='ovr'" if "ovr" in self._schemes else ""
            raise ValueError(f"multi_class={scheme!r} does not work with {obstacle}{advice}")
        return scheme

    def _link(self, n_classes: int) -> Link | None:
        """This is the first step of a fit to see all the settings, so it also checks that they go together."""
        settings = self._settings()
        if self.multi_class not in ("auto", *self._schemes):
            raise ValueError(
                f"{type(self).__name__} takes multi_class in {['auto', *self._schemes]}; got {self.multi_class!r}"
            )
        if settings.l2 and (settings.discrete or not settings.optimizer.uses_curvature):
            raise ValueError(
                "l2_regularization shrinks Newton leaves, so it needs the Newton optimizer and real output"
            )
        if (settings.l2 or settings.equal_weight_start) and self._base_learner().is_external:
            raise ValueError(
                "l2_regularization and equal_weight_start need the built-in learner, not an external estimator"
            )
        scheme = self._scheme(settings) if n_classes > 2 else "ovr"
        if scheme in ("ovr", "mh"):
            return settings.cost.link if settings.cost.has_link else None
        return Link("softmax", 1 / (n_classes - 1) if scheme == "samme.r" else 1.0)

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        settings = self._settings(**tuned)
        if len(data.classes) > 2 and (scheme := self._scheme(settings)) != "ovr":
            return SCHEMES[scheme](settings, data, factory, n_threads)
        settings = settings._replace(keeps_scale=not settings.cost.has_link)

        def make(labels: NDArray, k: int) -> Descent:
            weights = evened_weights(data, labels) if settings.keeps_scale else data.weights
            return Descent(settings, labels, weights, factory, n_threads, k, data.shards)

        return for_each_class(make, data)
