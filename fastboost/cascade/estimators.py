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
from fastboost.base.parameters import (
    JOBS,
    NONE,
    SEED,
    CategoricalFeatures,
    Seed,
    check_parameters,
    generator,
    integer,
    one_of,
)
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
    """How far these rows score above the threshold. They are read in the matrix's order, and put back in theirs."""
    part = matrix if len(rows) == matrix.shape[0] else (matrix.tocsr() if is_sparse(matrix) else matrix)[np.sort(rows)]
    return stage.model.scores(part, n_jobs)[np.argsort(np.argsort(rows)), 0] - (stage.threshold - STAGE_SLACK)


@stored
class BoostedCascade(Classifier, StageParameters):
    """A cascade of boosters for two classes, on any features.

    A row is given `classes_[1]` if it passes every stage. Most other rows leave at an early stage, and cost little.
    Each stage is fitted to the rows that passed the ones before. A cascade gives no probabilities, and its `model_` is
    None.

    Parameters
    ----------
    n_stages : int, default=20
        The most stages. The fit ends sooner if no negative row is left, or none can be rejected.
    booster : {"gentle", "real", "discrete", "logit", "cg", "mada"} or a booster, default="gentle"
        The algorithm of each stage. An instance, such as `AnyBoostClassifier("savage")`, may set only how it steps.
    min_hit_rate : float, default=0.995
        The share of its positive rows that each stage must pass.
    max_false_alarm_rate : float, default=0.5
        A stage grows until it passes no more than this share of its negative rows.
    max_weak_count : int, default=100
        The most trees in a stage.
    max_depth : int, default=1
        The depth of each tree, at most 6.
    weight_trim_rate : float, default=1.0
        Each tree sees only the heaviest rows, which hold this share of the round's weight.
    random_state : int, Generator, RandomState or None, default=0
        The seed of every random choice. None draws one from NumPy's global state.
    categorical_features : "from_dtype", array-like of bool, int or str, or None, default="from_dtype"
        The columns that hold categories: a mask, their indices or their names. Numbers in them are codes, and must be
        whole. "from_dtype" takes a data frame's categorical and text columns, and None takes no column.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.

    Attributes
    ----------
    stages_ : list of Stage
        Each stage's `model` and `threshold`, and its `hit_rate` and `false_alarm_rate` on its training rows.
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    n_classes_ : int
        The number of classes.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names. Only if X was a data frame whose names are all text.
    n_outputs_ : int
        The number of targets of a row, which is 1.
    model_ : Model
        The fitted trees, as plain arrays.
    schema_ : Schema
        The columns' names, kinds and categories.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid object detection using a boosted cascade of simple features", 2001.

    Examples
    --------
    >>> from fastboost.cascade import BoostedCascade
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> cascade = BoostedCascade(n_stages=3).fit(X, y)
    >>> len(cascade.stages_), round(cascade.score(X, y), 2)
    (3, 0.97)
    """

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
        categorical_features: CategoricalFeatures = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _with_constraints(self, data: Dataset) -> Dataset:
        return data  # It takes none.

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the stages, one after another.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,)
            Labels of two classes. The one that sorts last is the one to detect.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = encode_categories(self._training_data(X, y, None).by_class(), for_stumps=self.max_depth == 1)
        n_threads = thread_count(self.n_jobs)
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
        """Score each row by how far it gets through the cascade.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            In (0, 1] for a row that passes. Otherwise below 0, and lower by 1 for each stage that it did not reach.
        """
        matrix = self._matrix(X)
        scores, rows = np.ones(matrix.shape[0]), np.arange(matrix.shape[0])
        for number, stage in enumerate(self.stages_, 1):
            margins = _margins(stage, matrix, rows, self.n_jobs)
            # Margins are mapped into (-1, 1), and a margin of 0 passes, so it must come out positive.
            squeezed = margins / (1 + np.abs(margins))
            scores[rows] = np.where(margins >= 0, np.maximum(squeezed, 1e-300), squeezed + number - len(self.stages_))
            if not len(rows := rows[margins >= 0]):
                break
        return scores

    def _scores(self, X: Any) -> NDArray:
        return self.decision_function(X)[:, None]

    @property
    def predict_proba(self) -> Any:  # type: ignore[override]
        """A cascade gives no probabilities, so it has no such method."""
        raise AttributeError("a cascade gives no probabilities; use decision_function")

    predict_log_proba = predict_proba  # type: ignore[assignment]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@stored
class HaarFeatures(Estimator):
    """A transformer from grey patches to the HAAR features that detection computes.

    A feature is a weighted sum over a few rectangles, divided by the patch's contrast. A flat patch gives zeros.

    Parameters
    ----------
    features : {"haar", "haar_core", "haar_all"}, default="haar"
        The set of shapes: the five basic ones, those with wide lines and a centre-surround, or those with tilted ones.
    n_features : int or None, default=None
        How many features to draw at random. None takes every shape at every size and place.
    window : (int, int) or None, default=None
        The patches' width and height. It is needed only if each patch comes as one flat row.
    random_state : int, Generator, RandomState or None, default=0
        The seed from which the features are drawn.
    n_jobs : int or None, default=None
        The number of threads. None and -1 use every core. The result does not depend on it.

    Attributes
    ----------
    pool_ : Pool
        The features' rectangles and weights.
    window_ : (int, int)
        The patches' width and height.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid object detection using a boosted cascade of simple features", 2001.
    .. [2] R. Lienhart and J. Maydt, "An extended set of Haar-like features for rapid object detection", 2002.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.cascade import HaarFeatures
    >>> patches = np.random.default_rng(0).integers(0, 256, (5, 12, 12), np.uint8)
    >>> HaarFeatures(n_features=100).fit_transform(patches).shape
    (5, 100)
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
        """Choose the features for patches of this size.

        Parameters
        ----------
        X : uint8 array of shape (n_samples, height, width) or (n_samples, height * width)
            Grey patches.
        y : None
            Ignored. A pipeline passes it.

        Returns
        -------
        self
            The fitted estimator.
        """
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
        """Compute the features.

        Parameters
        ----------
        X : uint8 array of shape (n_samples, height, width) or (n_samples, height * width)
            Grey patches.

        Returns
        -------
        float32 ndarray of shape (n_samples, n_features)
            Each patch's feature values.
        """
        self._check_fitted()
        patches = self._patches(X, self.window_)
        values = np.empty((len(patches), len(self.pool_.tilted)), np.float32, order="F")
        parts = [slice(first, first + 256) for first in range(0, len(patches), 256)]
        parallel_map(
            lambda part: PatchFeatures(patches[part], self.pool_).fill(values[part]), parts, thread_count(self.n_jobs)
        )
        return values

    def fit_transform(self, X: Any, y: Any = None) -> NDArray:
        """Choose the features, and compute them.

        Parameters
        ----------
        X : uint8 array of shape (n_samples, height, width) or (n_samples, height * width)
            Grey patches.
        y : None
            Ignored. A pipeline passes it.

        Returns
        -------
        float32 ndarray of shape (n_samples, n_features)
            Each patch's feature values.
        """
        return self.fit(X).transform(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags([]), input_tags=InputTags(three_d_array=True))
