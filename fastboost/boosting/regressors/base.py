"""What every boosted regressor shares."""

from collections.abc import Callable, Iterator
from typing import Any, Self

from numpy.typing import NDArray

from fastboost.base.regressor import Regressor, r_squared
from fastboost.boosting.base import NOTHING_GIVEN, BaseBoosting, Given
from fastboost.data.dataset import Dataset
from fastboost.model.links import Link


class BoostedRegressor(Regressor, BaseBoosting):
    """Besides what `BaseBoosting` asks for, an algorithm may replace `_link` and `_check_targets`."""

    def _link(self) -> Link:
        """From scores to predictions."""
        return Link("identity")

    def _check_targets(self, data: Dataset, name: str) -> None:
        """Refuse targets that the algorithm cannot fit. `name` is the argument that they came in."""

    def _validation_data(self, data: Dataset, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        held = Dataset.numeric(data.schema, matrix, y, sample_weight, "_val").with_weight()
        self._check_targets(held, "y_val")
        return held

    def _fit(
        self, data: Dataset, held: Dataset | None = None, *, warn: Callable[[str], None], given: Given = NOTHING_GIVEN
    ) -> Self:
        data = data.interleaved() if self._base_learner().grows_trees else data.with_weight()
        self._check_targets(data, "y")
        run = self._boost(data, held, self._link(), warn, given)
        return self._store(run.data, model_=run.model, **run.attributes)

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """Give `predict` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Yields
        ------
        ndarray of shape (n_samples,)
            Each row's predicted target.
        """
        yield from map(self._predictions, self._staged_scores(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Give `score` as it stood after each round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.
        y : array-like of shape (n_samples,)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Yields
        ------
        float
            R², the share of the targets' variance that the model explains.
        """
        for predicted in self.staged_predict(X):
            yield r_squared(predicted, y, sample_weight)
