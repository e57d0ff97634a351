"""Lazy prediction, a partition at a time."""

import copy
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from fastboost.base.classifier import Classifier, check_classifier
from fastboost.base.supervised import SupervisedEstimator, check_model
from fastboost.dask.alignment import by_rows


def _on_block(block: Any, model: SupervisedEstimator, method: str, empty: NDArray) -> NDArray:
    return getattr(model, method)(block) if block.shape[0] else empty


def _on_frame(frame: Any, model: SupervisedEstimator, method: str, empty: NDArray) -> Any:
    import pandas as pd

    result = _on_block(frame, model, method, empty)
    if result.ndim == 1:
        return pd.Series(result, frame.index)
    return pd.DataFrame(result, frame.index, getattr(model, "classes_", None))


def _lazily(model: SupervisedEstimator, method: str, X: Any, empty: NDArray) -> Any:
    getattr(model, method)  # raises now if the model lacks it
    X, shared = by_rows(X), dask.delayed(copy.copy(model))  # one copy for all partitions, and safe from a refit
    if not isinstance(X, da.Array):
        return X.map_partitions(_on_frame, shared, method, empty, meta=_on_frame(X._meta, model, method, empty))
    if empty.ndim == 1:
        return X.map_blocks(_on_block, shared, method, empty, meta=empty, drop_axis=1)
    return X.map_blocks(_on_block, shared, method, empty, meta=empty, chunks=(X.chunks[0], empty.shape[1:]))


def predict(model: SupervisedEstimator, X: Any) -> Any:
    """Predict each row's class or target, lazily and a partition at a time.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost estimator.
    X : Dask array or data frame
        Rows with the columns of the training data.

    Returns
    -------
    Dask array, series or data frame
        The predictions. For a data frame they keep its index. Several targets have a column each.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastboost as fb
    >>> model = fb.LogitBoostClassifier().fit([[0], [1]], [0, 1])
    >>> X = da.from_array([[0], [1], [1]], chunks=2)
    >>> fb.dask.predict(model, X).compute().tolist()
    [0, 1, 1]
    """
    check_model(model)
    if isinstance(model, Classifier):
        return _lazily(model, "predict", X, model.classes_[:0])
    return _lazily(model, "predict", X, np.empty(0 if model.n_outputs_ == 1 else (0, model.n_outputs_)))


def predict_proba(model: Classifier, X: Any) -> Any:
    """Predict each row's class probabilities, lazily and a partition at a time.

    Parameters
    ----------
    model : classifier
        A fitted fastboost classifier.
    X : Dask array or data frame
        Rows with the columns of the training data.

    Returns
    -------
    Dask array or data frame
        A column for each of `model.classes_`.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastboost as fb
    >>> model = fb.LogitBoostClassifier().fit([[0], [1]], [0, 1])
    >>> X = da.from_array([[0], [1], [1]], chunks=2)
    >>> fb.dask.predict_proba(model, X).shape
    (3, 2)
    """
    check_classifier(model)
    return _lazily(model, "predict_proba", X, np.empty((0, model.n_classes_)))


def decision_function(model: Classifier, X: Any) -> Any:
    """Compute a booster's scores, lazily and a partition at a time.

    Parameters
    ----------
    model : classifier
        A fitted fastboost classifier.
    X : Dask array or data frame
        Rows with the columns of the training data.

    Returns
    -------
    Dask array, series or data frame
        One score a row for two classes, and else one for each class.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastboost as fb
    >>> model = fb.LogitBoostClassifier().fit([[0], [1]], [0, 1])
    >>> X = da.from_array([[0], [1], [1]], chunks=2)
    >>> (fb.dask.decision_function(model, X) > 0).compute().tolist()
    [False, True, True]
    """
    check_classifier(model)
    return _lazily(model, "decision_function", X, np.empty(0 if model.n_classes_ == 2 else (0, model.n_classes_)))
