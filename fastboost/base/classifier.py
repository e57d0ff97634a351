"""What every classifier does with its fitted model."""

import os
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import sklearn_type
from fastboost._support import cached, insist
from fastboost.base.estimator import Estimator
from fastboost.base.parameters import JOBS, NONE, SEED, Seed, check_parameters, generator
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema
from fastboost.data.targets import check_comparable, check_labels
from fastboost.data.weights import check_weights
from fastboost.model.ensemble import Ensemble, Model, Term

#: The score of a class that had no weight. It is finite, even as float32, since other libraries refuse infinities.
NO_CHANCE = -1e30


class Classifier(Estimator):
    """A classifier whose fitted state is a `Model`."""

    n_jobs: Annotated[int | None, NONE, JOBS]
    random_state: Annotated[Seed, NONE, SEED]
    classes_: NDArray
    n_classes_: int
    n_features_in_: int
    feature_names_in_: NDArray
    model_: Any  # a `Model`, unless the members are foreign
    schema_: Schema
    train_cost_: NDArray  # of a booster, like the next two
    train_error_: NDArray
    stop_reason_: str
    _seed: int  # behind every draw of the fit, kept for a warm start
    _draws: list  # how each fit of a bagged ensemble drew its members, and how many
    _gains: NDArray  # the importances before they are normalised
    _scored: NDArray | None = None  # the places in `classes_` that the model has scores for, unless it is all
    _takes_arrays = False  # fitted, and a plain float array needs no encoding and no warning

    def _store(self, data: Dataset, **fitted: Any) -> Self:
        """Replace the fitted state in one go, so that a failed fit changes nothing."""
        unfitted = {name: value for name, value in vars(self).items() if not name.endswith("_") and name != "_scored"}
        self.__dict__ = unfitted | fitted | {"schema_": data.schema, "classes_": data.classes}
        return self._derive()

    def _importances(
        self, schema: Schema, model: Model, rounds: Sequence[Sequence[Term]], credits: NDArray, resumed: bool
    ) -> dict:
        """Each round's credit, shared among the features that it split by their gains. Rounds read back have none."""
        gains = np.concatenate([(), *(term.gains for terms in rounds for term in terms)])
        new = slice(len(model.splits) - len(gains), None)
        of_round = model.terms["round"].repeat(np.diff(model.offsets[:, 0]))[new]
        totals = np.bincount(of_round, gains, len(credits))
        gains *= (credits / np.where(totals > 0, totals, np.inf))[of_round]
        columns = schema.sources[model.splits["feature"][new]]
        gains = np.bincount(columns, gains, schema.n_columns) + (self._gains if resumed else 0.0)
        return {"_gains": gains, "feature_importances_": gains / (gains.sum() or 1)}

    def _derive(self) -> Self:
        schema = self.schema_
        self._scored_classes = self.classes_ if self._scored is None else self.classes_[self._scored]
        self.n_classes_, self.n_features_in_ = len(self.classes_), schema.n_columns
        if schema.has_text_names:
            self.feature_names_in_ = np.array(schema.names, object)
        is_plain = not (schema.has_text_names or schema.kinds)
        self._takes_arrays = isinstance(self.model_, Model) and self.n_classes_ > 1 and is_plain
        return self

    def _check_loaded(self) -> None:
        """That the parts of a loaded classifier, each checked by itself, belong together."""
        if not self.__sklearn_is_fitted__():
            return
        insist(isinstance(self.schema_, Schema), "it has no schema")
        insist(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "its classes are not a list")
        self._derive()
        n_scored = len(self._scored_classes)
        for model in self._ensembles():
            insist(
                isinstance(model, Ensemble) and model.n_features == self.schema_.n_features, "its columns do not match"
            )
            lone = n_scored == 2 and model.link.name not in ("mean", "softmax")
            insist(model.n_outputs == (1 if lone else n_scored), "its classes do not match its scores")

    @cached
    def feature_importances_(self) -> NDArray:
        """A fit sets this, where it can."""
        self._check_fitted()
        raise AttributeError("only a model of fastboost's own trees has feature_importances_")

    @property
    def n_outputs_(self) -> int:
        """The labels of a row."""
        self._check_fitted()
        return 1

    def _ensembles(self) -> list[Ensemble]:
        return [self.model_]

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `fastboost.load`. It replaces any file at `path` in one step."""
        check_classifier(self, trees_for="save")
        super().save(path)

    def _resumes(self, n_estimators: int) -> bool:
        """Whether this fit is a warm start."""
        resumes = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        if resumes and n_estimators < self.model_.n_rounds:
            raise ValueError(
                f"n_estimators={n_estimators} is below the {self.model_.n_rounds} already fitted; "
                "raise it, or set warm_start=False"
            )
        return resumes

    def _class_weight(self) -> Any:
        """What weighs the classes before the fit."""
        return getattr(self, "class_weight", None)

    def _fit_seed(self, resumed: bool) -> int:
        return self._seed if resumed else int(generator(self.random_state).integers(2**63))

    def _warn(self, message: str) -> None:
        """Warn that a fit is valid, but not what was hoped for."""
        warnings.warn(message, sklearn_type("ConvergenceWarning", UserWarning), stacklevel=4)

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        check_parameters(self)
        class_weight = self._class_weight()
        if self._resumes(getattr(self, "n_estimators", 1)):
            return Dataset.labelled(*Schema.learn(X, self.schema_), self.classes_, y, sample_weight, class_weight)
        return Dataset.check(X, y, sample_weight, class_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    def _matrix(self, X: Any) -> Any:
        """X as the features that the model's members take."""
        self._check_fitted()
        return self.schema_.features(self.schema_.encode(X, type(self).__name__))

    def _scores(self, X: Any) -> NDArray:
        scores = self.model_.predictor.scores(X, self.n_jobs) if self._takes_arrays else None
        if scores is None:
            matrix = self._matrix(X)
            scores = self.model_.scores(matrix, self.n_jobs)
        return scores

    def _labels(self, scores: NDArray) -> NDArray:
        classes = self._scored_classes
        return classes.take(scores[:, 0] > 0 if scores.shape[1] < len(classes) else scores.argmax(axis=1))

    def _for_all_classes(self, values: NDArray, filler: float) -> NDArray:
        """Scores or probabilities, with a column of `filler` for each class that had no weight."""
        if self._scored is None:
            return values
        wide = np.full((len(values), self.n_classes_), filler)
        wide[:, self._scored] = np.hstack([-values, values]) if values.shape[1] == 1 else values
        return wide

    def _probabilities(self, scores: NDArray) -> NDArray:
        return self._for_all_classes(self.model_.link.probabilities(scores), 0.0)

    def predict(self, X: Any) -> NDArray:
        """The most likely class of each row."""
        winners = self.model_.predictor.winners(X, self.n_jobs) if self._takes_arrays else None
        return self._labels(self._scores(X)) if winners is None else self._scored_classes[winners]

    def predict_proba(self, X: Any) -> NDArray:
        """Each row's class probabilities, in the order of `classes_`."""
        return self._probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> NDArray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are classified rightly."""
        return accuracy(self.predict(X), y, sample_weight, self.classes_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        base: Any = getattr(self, "estimator", None)
        accepts = (
            base.__sklearn_tags__().input_tags
            if hasattr(base, "__sklearn_tags__")
            else InputTags(allow_nan=True, sparse=True)
        )
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(allow_nan=accepts.allow_nan, sparse=accepts.sparse),
        )


def check_classifier(model: Any, trees_for: str | None = None) -> None:
    """That it is one of ours and is fitted. `trees_for` names a job that also needs its members to be our trees."""
    if not isinstance(model, Classifier):
        raise TypeError(f"expected a fastboost classifier; got {type(model).__name__}")
    model._check_fitted()
    if trees_for and trees_for != "save" and model.model_ is None:
        raise TypeError(f"{trees_for} takes one ensemble, and a {type(model).__name__} is several; use to_c or save")
    if trees_for and not all(isinstance(part, Model) for part in model._ensembles()):
        base = type(getattr(model, "estimator", None)).__name__
        raise ValueError(f"{trees_for} needs fastboost's own trees, but this model's base learner is {base}")


def accuracy(predicted: NDArray, y: Any, sample_weight: Any, classes: NDArray) -> float:
    labels = check_labels(y, len(predicted))
    check_comparable(classes, labels)
    return float(np.average(predicted == labels, weights=check_weights(sample_weight, len(predicted))))
