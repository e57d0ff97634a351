"""scikit-learn's scorers during a fit. A scorer is handed a stand-in, which answers from the rows' running scores."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost._support import cached
from fastboost.boosting.trials import Outcome
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import is_sparse
from fastboost.model.ensemble import Ensemble, Term
from fastboost.model.links import Link

#: The values of `scoring` that the boosters work out themselves
OWN_FIGURES = ("loss", "error")


def scorer_for(scoring: Any) -> Callable[..., float] | None:
    """The function that `scoring` stands for, or None for a figure that a booster has already."""
    if scoring is None:
        return lambda model, X, y, **weights: model.score(X, y, **weights)
    if callable(scoring):
        module = getattr(scoring, "__module__", None) or ""
        if module.startswith("sklearn.metrics.") and not module.startswith("sklearn.metrics._scorer"):
            raise ValueError(
                f"scoring takes a function of (estimator, X, y), but {scoring.__name__} is a metric; "
                "wrap it in sklearn.metrics.make_scorer"
            )
        return scoring
    if scoring in OWN_FIGURES:
        return None
    metrics = require("sklearn.metrics", f"scoring={scoring!r}", "scikit-learn")
    if scoring not in metrics.get_scorer_names():
        raise ValueError(
            "The 'scoring' parameter must be 'loss', 'error', a function, or one of "
            f"sklearn.metrics.get_scorer_names(); got {scoring!r}"
        )
    return metrics.get_scorer(scoring)


class RowsElsewhere:
    """What a scorer gets for X in a fit on Dask, where the user's table is not at hand."""

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError("on Dask, a scorer cannot look at X; it can only pass X to predict and the like")

    __getattr__ = __getitem__ = __len__ = __array__ = _refuse


class ScoredRows(NamedTuple):
    """The arguments of a scorer, and the same rows as features."""

    X: Any
    y: Any
    sample_weight: Any
    data: Dataset  # Its matrix has the rows of X that are in this shard, in their order.

    @classmethod
    def taken_from(cls, X: Any, data: Dataset) -> "ScoredRows":
        """Some of the rows that came to `fit` as X, which is None on Dask."""
        data = data.take(np.argsort(data.rows))
        y = data.shards.gather(data.targets)
        y = data.classes[y.astype(np.intp)] if data.has_classes else y
        weights = data.weights
        if data.shards.max(weights is not None):
            weights = data.shards.gather(np.ones(len(data.rows)) if weights is None else weights)
        X = RowsElsewhere() if X is None else _rows_of(X, data.rows)
        return cls(X, y, weights, data._replace(matrix=data.own_matrix(), rows=np.arange(len(data.rows))))


def _rows_of(X: Any, rows: NDArray) -> Any:
    """In the type that the user gave."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(type(X), "columns"):
        return require("narwhals", "a data frame").from_native(X, eager_only=True)[rows, :].to_native()
    if isinstance(X, (list, tuple)):
        return [X[row] for row in rows]
    return (X.tocsr() if is_sparse(X) else np.asanyarray(X))[rows]


class ModelSoFar:
    """Stands for the model of the rounds so far. Packing their trees takes time, so it is done only on request."""

    def __init__(self, empty: Ensemble, link: Callable[[], Link]) -> None:
        self._empty, self._link, self.n_outputs = empty, link, empty.n_outputs
        self._rounds: list[Sequence[Term]] = []

    def add(self, terms: Sequence[Term]) -> None:
        self._rounds.append(terms)
        for stale in ("link", "_packed"):
            vars(self).pop(stale, None)

    @cached
    def link(self) -> Link:
        return self._link()

    @cached
    def _packed(self) -> Ensemble:
        start, *rounds = self._rounds
        return self._empty.from_rounds(rounds, self._empty.n_features, self.n_outputs, self.link, start)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._packed, name)


class Scorer:
    """Follows a fit on some rows, at the cost of one tree a round, and scores them on request.

    `stand_in` makes a fitted copy of the estimator around a model. `empty` is a model with no rounds.
    """

    def __init__(
        self, function: Callable, stand_in: Callable[..., Any], empty: Ensemble, fits_link: bool, rows: ScoredRows
    ) -> None:
        self._function, self._rows = function, rows
        self._model = ModelSoFar(empty, self._fitted_link if fits_link else lambda: empty.link)
        self._estimator = stand_in(model_=self._model)
        self._running = empty.running(rows.data.matrix, self._estimator.n_jobs)
        # Every prediction starts from `_scores`. Only the very table that the scorer was given has the short cut.
        in_full = self._estimator._scores
        self._estimator._scores = lambda X: self._all_scores() if X is rows.X else in_full(X)

    def _fitted_link(self) -> Link:
        """The link that the estimator would fit to these rows, if the fit ended now."""
        return Outcome(self._rows.data, self._running.scores[self._rows.data.rows]).link()

    def _all_scores(self) -> NDArray:
        scores = self._running.scores
        return self._rows.data.shards.gather(scores.flatten()).reshape(-1, scores.shape[1])

    def add(self, terms: Sequence[Term]) -> None:
        """Take the terms of the start, and after that those of each round."""
        self._model.add(terms)
        self._running.add(terms)

    def score(self, may_be_nan: bool = False) -> float:
        X, y, weights, data = self._rows
        score = self._function(self._estimator, X, y, **({} if weights is None else {"sample_weight": weights}))
        if not isinstance(score, numbers.Real) or (math.isnan(score) and not may_be_nan):
            raise ValueError(f"scoring must give one number, but gave {score!r} on the {len(y):,} validation rows")
        return float(data.shards.max(float(score)))  # The shards must agree, even if the scorer draws lots.
