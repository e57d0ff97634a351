"""What bagging and the forests share as classifiers."""

from typing import Annotated, Any

from numpy.typing import NDArray

from fastboost.bagging.base import BaseBagging
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import one_of
from fastboost.base.state import Saved
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema


class BaggedClassifier(Classifier, BaseBagging):
    """Averages the members' class probabilities, or counts their votes."""

    voting: Annotated[str, one_of("soft", "hard")]

    oob_decision_function_: Saved[NDArray]

    def _class_weight(self) -> Any:
        class_weight = super()._class_weight()
        # Drawn by balanced weights, every bag is balanced.
        return "balanced" if isinstance(class_weight, str) and class_weight == "balanced_subsample" else class_weight

    @property
    def _votes(self) -> bool:
        return self.voting == "hard"

    def _with_known_targets(self, schema: Schema, matrix: Any, y: Any) -> Dataset:
        return Dataset.labelled(schema, matrix, self.classes_, self.classes_[[0] * matrix.shape[0]] if y is None else y)

    def _oob_attributes(self, means: NDArray, error: float, whole: Dataset, known: NDArray) -> dict[str, Any]:
        score = 1 - error
        if callable(self.oob_score) and known.any():
            score = self.oob_score(whole.classes[whole.labels[known]], whole.classes[means[known].argmax(axis=1)])
        return {"oob_decision_function_": means, "oob_score_": score}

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
        return self._in_bag_means(X)
