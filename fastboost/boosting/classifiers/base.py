"""What every boosted classifier shares."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost.base.classifier import NO_CHANCE, Classifier, accuracy
from fastboost.base.parameters import (
    BOOLEAN,
    ClassWeight,
)
from fastboost.boosting.base import NOTHING_GIVEN, BaseBoosting, Given, Run
from fastboost.boosting.trials import Outcome
from fastboost.data.dataset import Dataset
from fastboost.model.links import Link


class BoostedClassifier(Classifier, BaseBoosting):
    """Besides what `BaseBoosting` asks for, an algorithm with a link of its own supplies `_link`."""

    class_weight: ClassWeight
    calibrate: Annotated[bool, BOOLEAN] = True  # a parameter only where a link may have to be fitted

    def _link(self, n_classes: int) -> Link | None:
        """From scores to probabilities. None if that must be fitted."""
        return None

    def _n_scores(self, data: Dataset) -> int:
        """Two classes share one signed score."""
        return 1 if len(data.classes) == 2 else len(data.classes)

    def _validation_data(self, data: Dataset, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        held = Dataset.labelled(data.schema, matrix, data.classes, y, sample_weight, self.class_weight, "_val")
        held = held.by_class()
        return held if self.class_weight is None else held.with_no_deciding_row()

    def _fit(
        self, data: Dataset, held: Dataset | None = None, *, warn: Callable[[str], None], given: Given = NOTHING_GIVEN
    ) -> Self:
        grows_trees = self._base_learner().grows_trees and not self._traits.balances_classes
        whole = data.interleaved() if grows_trees else data.by_class()
        scored = self._classes_to_score(whole)
        link = self._link(len(scored))
        known = {"classes_": whole.classes} | ({"_scored": scored} if len(scored) < len(whole.classes) else {})
        run = self._boost(whole.of_classes(scored), held and held.of_classes(scored), link, warn, given, **known)
        model = run.model if link else dataclasses.replace(run.model, link=self._fit_link(run))
        if "_scored" in known:
            run.attributes["_scored"] = scored
        return self._store(run.data._replace(classes=whole.classes), model_=model, **run.attributes)

    def _classes_to_score(self, data: Dataset) -> NDArray:
        """The places in `classes_` of those that have weight. The others take no part in the fit."""
        present = np.flatnonzero(data.class_sizes())
        if len(present) < 2:
            only = data.classes.tolist()[present[0]]
            raise ValueError(f"a booster needs two classes with weight, but y has only one class, {only!r}")
        if not self._resumes():
            return present
        scored = np.arange(len(data.classes)) if self._scored is None else self._scored
        if len(new := np.setdiff1d(present, scored)):
            raise ValueError(
                f"a warm start cannot add the classes {data.classes[new].tolist()}, which had no weight before; "
                "set warm_start=False"
            )
        return scored

    def _fit_link(self, run: Run) -> Link:
        """On the validation rows if there are any, or else on rows that trial fits left out, or else on all."""
        if run.held is None and self.calibrate and run.trials.are_possible:
            link = (run.outcome or run.trials.run([run.make])[0]).link()
            return link._replace(scale=link.scale / self._score_scale(run.model, run.data))
        rows = run.held or run.data
        return Outcome(rows, run.model.scores(rows.own_matrix(), self.n_jobs)).link()

    def decision_function(self, X: Any) -> NDArray:
        """Compute each row's score: the weighted sum of the weak learners.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score, which is positive for `classes_[1]`. For more, a score for each class.
        """
        return self._decision(self._scores(X))

    def _decision(self, scores: NDArray) -> NDArray:
        scores = self._for_all_classes(self.model_.link.reported(scores), NO_CHANCE)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def staged_decision_function(self, X: Any) -> Iterator[NDArray]:
        """Give `decision_function` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Yields
        ------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, one score, which is positive for `classes_[1]`. For more, a score for each class.
        """
        yield from map(self._decision, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """Give `predict` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Yields
        ------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        yield from map(self._labels, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray]:
        """Give `predict_proba` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Yields
        ------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`.
        """
        for scores in self._staged_scores(X):
            yield self._probabilities(scores)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Give `score` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.
        y : array-like of shape (n_samples,)
            Each row's label.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Yields
        ------
        float
            The accuracy.
        """
        for predicted in self.staged_predict(X):
            yield accuracy(predicted, y, sample_weight, self.classes_)
