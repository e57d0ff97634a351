"""What bagging and the forests share as regressors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.base import BaseBagging
from fastboost.base.regressor import Regressor, r_squared
from fastboost.base.state import Saved
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema


class BaggedRegressor(Regressor, BaseBagging):
    """Averages the members' predictions."""

    _takes_several_outputs = True

    oob_prediction_: Saved[NDArray]

    def _with_known_targets(self, schema: Schema, matrix: Any, y: Any) -> Dataset:
        y = np.zeros((matrix.shape[0], self.n_outputs_)) if y is None else y
        data = Dataset.numeric(schema, matrix, y, several=True)
        self._check_outputs(data)
        return data

    def _oob_attributes(self, means: NDArray, error: float, whole: Dataset, known: NDArray) -> dict[str, Any]:
        predicted, score = means.reshape(whole.targets.shape), np.nan
        if known.any() and callable(self.oob_score):
            score = self.oob_score(whole.targets[known], predicted[known])
        elif known.any():
            score = r_squared(predicted[known], whole.targets[known], None)
        return {"oob_prediction_": predicted, "oob_score_": score}

    def in_bag_predict(self, X: Any) -> NDArray:
        """Average, for each training row, the members that drew it. This shows the fit, and not the skill.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, in their order.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            A row that no member drew gets NaN.
        """
        means = self._in_bag_means(X)
        return means[:, 0] if self.n_outputs_ == 1 else means
