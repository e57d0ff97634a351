"""The task of regression: from y to targets, and from scores to predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._support import insist
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema
from fastboost.data.targets import check_numbers
from fastboost.data.weights import check_weights
from fastboost.model.links import REGRESSION_LINKS


class Regressor(SupervisedEstimator):
    """A mixin that makes a regressor of a tree, of bagging or of boosting."""

    _takes_several_outputs = False

    def _with_targets(self, schema: Schema, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        data = Dataset.numeric(schema, matrix, y, sample_weight, several=self._takes_several_outputs)
        if self._resumes():
            self._check_outputs(data)
        return data

    def _check_outputs(self, data: Dataset) -> None:
        if (n_outputs := self._n_scores(data)) != self.n_outputs_:
            raise ValueError(f"y has {n_outputs} columns, but the model was fitted to {self.n_outputs_}")

    def _n_scores(self, data: Dataset) -> int:
        return data.targets.shape[1] if data.targets.ndim == 2 else 1

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.__sklearn_is_fitted__():
            insist(self.model_.link.name in REGRESSION_LINKS, "its link is not a regressor's")

    @property
    def n_outputs_(self) -> int:
        """The number of targets of a row."""
        self._check_fitted()
        return self.model_.n_outputs

    def _predictions(self, scores: NDArray) -> NDArray:
        predictions = self.model_.link.predictions(scores)
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def predict(self, X: Any) -> NDArray:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The second shape is for a model of several targets.
        """
        return self._predictions(self._scores(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure R², the share of the targets' variance that the model explains.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        float
            1 for a perfect model, and 0 for one that predicts the mean. Several outputs' scores are averaged.
        """
        return r_squared(self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = self._takes_several_outputs
        base: Any = getattr(self, "estimator", None)
        if hasattr(base, "__sklearn_tags__"):
            tags.target_tags.multi_output &= base.__sklearn_tags__().target_tags.multi_output
        return tags


def r_squared(predicted: NDArray, y: Any, sample_weight: Any) -> float:
    """As in scikit-learn, a constant target scores 1 if it is met exactly, and else 0. One row scores NaN."""
    targets = check_numbers(y, len(predicted), several=True)
    if targets.shape != predicted.shape:
        raise ValueError(f"y has the shape {targets.shape}, but the model's predictions have {predicted.shape}")
    weights = check_weights(sample_weight, len(predicted))
    error = np.average((targets - predicted) ** 2, axis=0, weights=weights)
    variance = np.average((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    scores = np.where(variance > 0, 1 - error / np.where(variance > 0, variance, 1), error == 0)
    return float(scores.mean()) if len(targets) > 1 else np.nan
