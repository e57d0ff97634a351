"""Ensembles of other libraries' estimators."""

import copy
import dataclasses
import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Ensemble


def takes_weights(base: Any) -> bool:
    return "sample_weight" in inspect.signature(base.fit).parameters


def clone(base: Any, generator: np.random.Generator) -> Any:
    """An unfitted copy, with seeds of its own."""
    if not hasattr(base, "get_params"):
        return copy.deepcopy(base)
    fresh = (
        base.__sklearn_clone__()
        if hasattr(base, "__sklearn_clone__")
        else type(base)(**copy.deepcopy(base.get_params(deep=False)))
    )
    seeds = sorted(name for name in fresh.get_params() if name.rpartition("__")[2] == "random_state")
    return fresh.set_params(**{name: int(generator.integers(2**31 - 1)) for name in seeds})


def _columns(matrix: Any, features: NDArray | None) -> Any:
    return matrix if features is None else matrix[:, features]


@dataclasses.dataclass(frozen=True)
class Member:
    """A classifier fitted to class indices, standing where a tree would. A subclass maps its answer to scores."""

    estimator: Any  # or, if its rows held one class alone, that class
    n_classes: int
    soft: bool  # whether to use its probabilities
    features: NDArray | None = None

    def columns(self, matrix: Any) -> Any:
        return _columns(matrix, self.features)

    def frequencies(self, matrix: Any) -> NDArray:
        """A row of class probabilities for each row, or of votes."""
        result = np.zeros((matrix.shape[0], self.n_classes))
        matrix = self.columns(matrix)
        if isinstance(self.estimator, int):
            result[:, self.estimator] = 1
        elif self.soft and hasattr(self.estimator, "predict_proba"):
            result[:, getattr(self.estimator, "classes_", slice(None))] = self.estimator.predict_proba(matrix)
        else:
            result[np.arange(len(result)), np.ravel(self.estimator.predict(matrix)).astype(np.intp)] = 1
        return result

    def scores_of(self, frequencies: NDArray) -> NDArray:
        return frequencies

    def evaluate(self, matrix: Any, n_jobs: int | None = None, rows: NDArray | None = None) -> NDArray:
        return self.scores_of(self.frequencies(matrix if rows is None else matrix[rows]))


@dataclasses.dataclass(frozen=True)
class RegressionMember:
    """A fitted regressor, standing where a tree would."""

    estimator: Any
    features: NDArray | None = None

    def evaluate(self, matrix: Any, n_jobs: int | None = None, rows: NDArray | None = None) -> NDArray:
        matrix = _columns(matrix if rows is None else matrix[rows], self.features)
        return np.asarray(self.estimator.predict(matrix), float).reshape(matrix.shape[0], -1)


def fit_clone(
    base: Any,
    data: Dataset,
    positions: NDArray,
    targets: NDArray,
    weights: NDArray | None,
    generator: np.random.Generator,
    features: NDArray | None = None,
) -> Any:
    """Fit a copy of `base` on some rows of `data`. One that takes no weights gets a sample drawn by them."""
    fresh = clone(base, generator)
    if weights is not None and not takes_weights(base):
        drawn = generator.choice(len(positions), len(positions), p=weights / weights.sum())
        positions, targets, weights = positions[drawn], targets[drawn], None
    if data.has_classes and targets.min() == targets.max():
        return int(targets[0])
    matrix = _columns(data.matrix[data.rows[positions]], features)
    fresh.fit(matrix, targets, **({} if weights is None else {"sample_weight": weights}))
    return fresh


@dataclasses.dataclass(frozen=True, eq=False)
class ExternalModel(Ensemble):
    """An ensemble that holds fitted estimators in place of trees. It can be pickled, but not saved or exported."""

    members: tuple[Member | RegressionMember, ...]

    def tree(self, index: int) -> Any:
        return self.members[index]

    def _sums(self, matrix: Any, n_jobs: int | None) -> NDArray:
        scores = np.tile(self.base_scores, (matrix.shape[0], 1))
        for member, weight, output in zip(self.members, self.tree_weights, self.terms["output"]):
            values = member.evaluate(matrix)
            scores[:, output : output + values.shape[1]] += weight * values
        return scores
