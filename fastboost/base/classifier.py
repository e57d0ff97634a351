"""The task of classification: from labels to targets, and from scores to labels and probabilities."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._support import insist
from fastboost.base.state import Saved, SavedAs
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema
from fastboost.data.targets import check_comparable, check_labels
from fastboost.data.weights import check_weights

#: The score of a class that had no weight. It is finite, even as float32, since other libraries refuse infinities.
NO_CHANCE = -1e30


class Classifier(SupervisedEstimator):
    """A mixin that makes a classifier of a tree, of bagging or of boosting."""

    classes_: Saved[NDArray]
    #: The places in `classes_` that the model has scores for, or None for all. A booster skips a class of no weight.
    _scored: Annotated[NDArray | None, SavedAs("scored_classes")] = None

    n_classes_: int
    _scored_classes: NDArray

    def _with_targets(self, schema: Schema, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        classes = self.classes_ if self._resumes() else None
        return Dataset.labelled(schema, matrix, classes, y, sample_weight, self._class_weight())

    def _n_scores(self, data: Dataset) -> int:
        return len(data.classes)

    def _class_weight(self) -> Any:
        """What weighs the classes before the fit."""
        return getattr(self, "class_weight", None)

    def _store(self, data: Dataset, **fitted: Any) -> Self:
        return super()._store(data, classes_=data.classes, **fitted)

    def _derive(self) -> None:
        super()._derive()
        self.n_classes_ = len(self.classes_)
        self._scored_classes = self.classes_ if self._scored is None else self.classes_[self._scored]
        self._takes_arrays &= self.n_classes_ > 1  # The kernel would read one class's score as a margin.

    def _check_loaded(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        insist(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1, "its classes are not a list")
        super()._check_loaded()
        n_scored = len(self._scored_classes)
        for model in self._ensembles():
            is_signed = n_scored == 2 and model.link.name not in ("mean", "softmax")
            insist(model.n_outputs == (1 if is_signed else n_scored), "its classes do not match its scores")

    def _labels(self, scores: NDArray) -> NDArray:
        """Two classes may share one signed score. Otherwise the highest score wins."""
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
        """Predict each row's most likely class.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        winners = self.model_.predictor.winners(X, self.n_jobs) if self._takes_arrays else None
        return self._labels(self._scores(X)) if winners is None else self._scored_classes[winners]

    def predict_proba(self, X: Any) -> NDArray:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        return self._probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> NDArray:
        """Predict the natural logarithms of each row's class probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.
        y : array-like of shape (n_samples,)
            Each row's label.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        float
            The weighted share of the rows that are classified rightly.
        """
        return accuracy(self.predict(X), y, sample_weight, self.classes_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def check_classifier(model: Any, job: str = "this function") -> None:
    """Check that it is one of our classifiers, and fitted, as `job` needs."""
    if not isinstance(model, Classifier):
        raise TypeError(f"{job} needs a fastboost classifier; got {type(model).__name__}")
    model._check_fitted()


def accuracy(predicted: NDArray, y: Any, sample_weight: Any, classes: NDArray) -> float:
    labels = check_labels(y, len(predicted))
    check_comparable(classes, labels)
    return float(np.average(predicted == labels, weights=check_weights(sample_weight, len(predicted))))
