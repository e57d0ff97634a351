"""What bagging and the random forest share as classifiers."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from fastboost._threads import thread_count
from fastboost.bagging import assessment
from fastboost.bagging.bags import Bags, fingerprint
from fastboost.bagging.base import BaseBagging
from fastboost.bagging.members import MemberFitter, external_fitter, tree_fitter
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import one_of
from fastboost.base.state import Saved
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.data.schema import Schema
from fastboost.learners.base_learner import External
from fastboost.model.ensemble import Ensemble
from fastboost.trees.classifier import member_of


class BaggedClassifier(Classifier, BaseBagging):
    """Averages the members' class probabilities, or counts their votes."""

    voting: Annotated[str, one_of("soft", "hard")]

    oob_decision_function_: Saved[NDArray]
    oob_error_curve_: Saved[NDArray]

    def _class_weight(self) -> Any:
        class_weight = super()._class_weight()
        # Drawn by balanced weights, every bag is balanced.
        return "balanced" if isinstance(class_weight, str) and class_weight == "balanced_subsample" else class_weight

    def _member_fitter(self, data: Dataset, bags: Bags, n_members: int) -> MemberFitter:
        learner, votes, n_threads = self._base_learner(), self.voting == "hard", thread_count(self.n_jobs)
        if isinstance(learner, External):
            return external_fitter(learner.estimator, data, self.bootstrap, votes, n_threads)
        return tree_fitter(learner.parameters, data, bags, votes, n_members, n_threads)

    def _out_of_bag(
        self, model: Ensemble, bags: list[Bags | None], whole: Dataset, warn: Callable[[str], None]
    ) -> dict[str, Any]:
        probabilities, errors = assessment.aggregate(model, bags, whole, False, self.n_jobs)
        is_unknown, score = np.isnan(probabilities[:, 0]), 1 - errors[-1]
        if is_unknown.any() and any(bags):
            warn(
                f"{is_unknown.sum()} rows of the classes {whole.classes[np.unique(whole.labels[is_unknown])].tolist()} "
                "were in every bag, so they have no OOB scores; raise n_estimators, or lower max_samples"
            )
        known = ~is_unknown if whole.weights is None else ~is_unknown & (whole.weights > 0)
        if callable(self.oob_score) and known.any():
            score = self.oob_score(
                whole.classes[whole.labels[known]], whole.classes[probabilities[known].argmax(axis=1)]
            )
        return {"oob_decision_function_": probabilities, "oob_score_": score, "oob_error_curve_": errors}

    def _training_rows(self, X: Any, y: Any) -> tuple[list[Bags | None], Dataset]:
        """The bags of the members that were fitted on these rows, and the rows as they saw them. y may be None."""
        bags, schema, is_encoded = self._bags(), self.schema_, y is not None and self.schema_.encodings
        # The model does not keep identifiers, but the encodings' folds may depend on them.
        schema, matrix = Schema.learn(X, schema) if is_encoded else (schema, schema.encode(X, type(self).__name__))
        n_rows = matrix.shape[0]
        data = Dataset.labelled(schema, matrix, self.classes_, self.classes_[[0] * n_rows] if y is None else y)
        if latest := next((one for one in reversed(bags) if one.n_rows == n_rows), None):
            data = data._replace(weights=latest.row_weights())
        data = encode_categories(data, resumed=True) if is_encoded else data.as_features(self.schema_)
        # Target encodings cannot be made again without y, so then only the plain features' checksum is compared.
        n_checked = 1 if y is None else 2
        found = fingerprint(data.schema, data.matrix)[:n_checked]
        own = [
            one if one.n_rows == n_rows and (one.fingerprint or found)[:n_checked] == found else None for one in bags
        ]
        if not any(own):
            raise ValueError(
                f"no member was fitted on these {n_rows} rows; "
                "in-bag and out-of-bag estimates need the training rows, in their order"
            )
        return own, data

    def in_bag_proba(self, X: Any) -> NDArray:
        """Average, for each training row, the members that drew it. This shows the fit, and not the skill.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, in their order.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`. A row that no member drew gets NaN.
        """
        bags, data = self._training_rows(X, None)
        return assessment.aggregate(self.model_, bags, data, True, self.n_jobs)[0]

    def oob_permutation_importance(self, X: Any, y: Any) -> NDArray:
        """Measure how much the members rely on each column, on the rows that they did not draw.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, in their order.
        y : array-like of shape (n_samples,)
            Each row's label.

        Returns
        -------
        ndarray of shape (n_features,)
            The mean rise in a member's out-of-bag error when that column is shuffled.
        """
        bags, data = self._training_rows(X, y)
        return assessment.permutation_importance(self.model_, bags, data, self._seed, self.n_jobs)

    def __getitem__(self, index: int | slice) -> Any:
        return member_of(self, index)

    @property
    def estimators_(self) -> list:
        """The members, as fitted classifiers."""
        return self[:]
