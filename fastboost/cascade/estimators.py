"""Cascades and HAAR features for scikit-learn pipelines."""

import dataclasses
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.patch_columns import PatchFeatures
from fastboost._core.common.thread_pool import parallel_map
from fastboost._threads import thread_count
from fastboost.base.classifier import Classifier
from fastboost.base.estimator import Estimator
from fastboost.base.parameters import JOBS, NONE, SEED, Seed, check_parameters, generator, integer, one_of
from fastboost.base.state import Saved
from fastboost.cascade import images, pyramid
from fastboost.cascade.arrays import STAGE_SLACK, CascadeArrays, check_window
from fastboost.cascade.features import FeatureSpace, Pool
from fastboost.cascade.stage import Stage, StageParameters
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.data.matrices import is_sparse
from fastboost.learners.factory import TreeFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble
from fastboost.persistence.records import stored
from fastboost.trees.limits import TreeParameters


def _margins(stage: Stage, matrix: Any, rows: NDArray, n_jobs: int | None) -> NDArray:
    part = matrix if len(rows) == matrix.shape[0] else (matrix.tocsr() if is_sparse(matrix) else matrix)[np.sort(rows)]
    return stage.model.scores(part, n_jobs)[np.argsort(np.argsort(rows)), 0] - (stage.threshold - STAGE_SLACK)


@stored
class BoostedCascade(Classifier, StageParameters):
    """A cascade of boosters on any features. `classes_[1]` must pass every stage; other rows leave early."""

    stages_: Saved[list[Stage]]

    def __init__(
        self,
        *,
        n_stages: int = 20,
        booster: Any = "gentle",
        min_hit_rate: float = 0.995,
        max_false_alarm_rate: float = 0.5,
        max_weak_count: int = 100,
        max_depth: int = 1,
        weight_trim_rate: float = 1.0,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        check_parameters(self)
        data, n_threads = encode_categories(Dataset.check(X, y, None).by_class()), thread_count(self.n_jobs)
        if len(data.classes) != 2:
            many = "one class" if len(data.classes) == 1 else f"{len(data.classes)} classes"
            raise ValueError(f"Only binary classification is supported; y has {many}")
        stages: list[Stage] = []
        while len(stages) < self.n_stages and not data.labels.all():
            limits = TreeParameters(max_depth=self.max_depth)._limits_for(data)
            factory = TreeFactory(
                data, limits, Sampler(trim_rate=self.weight_trim_rate), self.max_weak_count, n_threads
            )
            stage = self._fit_stage(data.labels == 1, factory, data.schema.n_features, n_threads)
            if stage is None:
                break
            stages.append(stage)
            data = data.take(np.flatnonzero(_margins(stage, data.matrix, data.rows, self.n_jobs) >= 0))
        if not stages:
            self._warn(
                "No weak learner beats chance, so the cascade has no stage and accepts every row. "
                "Stumps cannot split data such as XOR, where no feature helps by itself; try max_depth=2"
            )
        return self._store(data, model_=None, stages_=stages)

    def _ensembles(self) -> list[Ensemble]:
        return [stage.model for stage in self.stages_]

    def decision_function(self, X: Any) -> NDArray:
        """In (0, 1] for a row that passes. Below 0 otherwise, by one more for each stage that it did not reach."""
        matrix = self._matrix(X)
        scores, rows = np.ones(matrix.shape[0]), np.arange(matrix.shape[0])
        for number, stage in enumerate(self.stages_, 1):
            margins = _margins(stage, matrix, rows, self.n_jobs)
            squeezed = margins / (1 + np.abs(margins))
            scores[rows] = np.where(margins >= 0, np.maximum(squeezed, 1e-300), squeezed + number - len(self.stages_))
            if not len(rows := rows[margins >= 0]):
                break
        return scores

    def _scores(self, X: Any) -> NDArray:
        return self.decision_function(X)[:, None]

    @property
    def predict_proba(self) -> Any:  # type: ignore[override]
        raise AttributeError("a cascade gives no probabilities; use decision_function")

    predict_log_proba = predict_proba  # type: ignore[assignment]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@stored
class HaarFeatures(Estimator):
    """Turns grey patches into the HAAR features that detection computes, as float32. A flat patch gives zeros.

    X has shape (n, height, width), or (n, height * width) if `window` is given.
    """

    features: Annotated[str, one_of("haar", "haar_core", "haar_all")]
    n_features: Annotated[int | None, NONE, integer(1)]
    window: Any
    random_state: Annotated[Seed, NONE, SEED]
    n_jobs: Annotated[int | None, NONE, JOBS]

    pool_: Saved[Pool]
    window_: Saved[tuple[int, int]]

    def __init__(
        self,
        *,
        features: str = "haar",
        n_features: int | None = None,
        window: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _patches(self, X: Any, window: Any) -> NDArray:
        patches = np.asarray(X)
        images.check_bytes(patches, "X")
        shape = patches.shape[1:] if window is None else pyramid.check_size(window, "window")[::-1]
        if len(shape) != 2 or patches.shape[1:] not in (shape, (shape[0] * shape[1],)):
            raise ValueError(f"X must have shape (n, height, width) for the window {window}; got {patches.shape}")
        check_window((shape[1], shape[0]))
        return np.ascontiguousarray(patches).reshape(-1, *shape)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features: all of the pool, or `n_features` at random."""
        check_parameters(self)
        _, height, width = self._patches(X, self.window).shape
        space = FeatureSpace(self.features, (width, height))
        share = min(1, (self.n_features or len(space)) / len(space))
        self.pool_ = space.sample(share, generator(self.random_state))
        self.window_ = width, height
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "pool_" in vars(self)

    def _check_loaded(self) -> None:
        if self.__sklearn_is_fitted__():  # a cascade's arrays know how to check features against a window
            empty = CascadeArrays.empty(self.window_, False)
            checked = dataclasses.replace(empty, **self.pool_._replace(is_lbp=False)._asdict())
            self.pool_ = Pool(False, checked.rectangles, checked.weights, checked.tilted)

    def transform(self, X: Any) -> NDArray:
        self._check_fitted()
        patches = self._patches(X, self.window_)
        values = np.empty((len(patches), len(self.pool_.tilted)), np.float32, order="F")
        parts = [slice(first, first + 256) for first in range(0, len(patches), 256)]
        parallel_map(
            lambda part: PatchFeatures(patches[part], self.pool_).fill(values[part]), parts, thread_count(self.n_jobs)
        )
        return values

    def fit_transform(self, X: Any, y: Any = None) -> NDArray:
        return self.fit(X).transform(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags([]), input_tags=InputTags(three_d_array=True))
