"""Choosing how an estimator is fitted on a cluster."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from distributed import Client, get_client

from fastboost.bagging.base import BaseBagging
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import integer
from fastboost.base.regressor import Regressor
from fastboost.base.supervised import SupervisedEstimator
from fastboost.boosting.base import BaseBoosting
from fastboost.boosting.loop import Progress
from fastboost.dask.bagging import fit_on_copies, fit_on_samples
from fastboost.dask.boosting import fit_booster, sharding_obstacle
from fastboost.dask.census import Task
from fastboost.dask.cluster import on_worker, result_of, workers_of
from fastboost.dask.partitions import Partitions
from fastboost.data.dataset import Dataset
from fastboost.trees.base import BaseDecisionTree

E = TypeVar("E", bound=SupervisedEstimator)


def _rows_that_fit(client: Client, n_features: int) -> float:
    """In half of the smallest worker, at 16 bytes a cell and 200 a row: the rows, their bins, and a tree's nodes."""
    limits = [worker["memory_limit"] or math.inf for worker in client.scheduler_info(n_workers=-1)["workers"].values()]
    return min(limits, default=math.inf) / 2 / (16 * n_features + 200)


def _fit_tree(model: BaseDecisionTree, whole: Dataset) -> BaseDecisionTree:
    return on_worker(model)._fit(whole)


def _partitions_for(model: SupervisedEstimator, client: Client, X: Any, y: Any, sample_weight: Any) -> Partitions:
    """What `_training_data` is to a local fit."""
    several = isinstance(model, Regressor) and model._takes_several_outputs
    task = Task(isinstance(model, Classifier), several, model.categorical_features, model._earlier_schema())
    class_weight = model._class_weight() if isinstance(model, Classifier) else None
    partitions = Partitions(client, X, y, sample_weight, task, class_weight)
    if isinstance(model, Classifier) and model._resumes():
        partitions.keep_to(model.classes_)
    if isinstance(model, Regressor) and model._resumes():
        model._check_outputs(partitions.outline())
    partitions.reader = dataclasses.replace(partitions.reader, schema=model._constrained(partitions.outline()).schema)
    return partitions


def fit(
    model: E,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    client: Client | None = None,
    max_rows: int | None = None,
    callback: Callable[[Progress], Any] | None = None,
) -> E:
    """Fit a classifier or a regressor on a Dask cluster.

    A booster leaves the rows where they are, and adds up the workers' histograms. Bagging and forests share out whole
    trees. docs/dask.md says what needs all the rows on one worker.

    Parameters
    ----------
    model : classifier or regressor
        A fastboost booster, tree, forest or bagging estimator. It is fitted in place.
    X : Dask array or data frame
        The training rows.
    y : Dask array, series or data frame, or array-like
        Each row's label, or for a regressor its target, or several.
    sample_weight : Dask array, Dask series or array-like, default=None
        Each row's weight.
    client : distributed.Client, default=None
        The cluster's client. None takes the current one.
    max_rows : int, default=None
        The most rows that one worker may be given for a tree. None lets its memory limit decide.
    callback : callable, default=None
        As in a booster's own `fit`. It runs in this process, while the workers wait.

    Returns
    -------
    classifier or regressor
        `model`, which is now like one that was fitted locally.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastboost as fb
    >>> from distributed import Client
    >>> X = da.random.default_rng(0).normal(size=(2000, 3), chunks=(500, 3))
    >>> with Client(n_workers=2, dashboard_address="127.0.0.1:0"):
    ...     model = fb.dask.fit(fb.LogitBoostClassifier(n_estimators=5), X, X[:, 0] > 0)
    >>> model.predict([[2, 0, 0]]).tolist()
    [True]
    """
    if not isinstance(model, (BaseBoosting, BaseBagging, BaseDecisionTree)):
        raise TypeError(f"expected a fastboost booster, tree, forest or bagging estimator; got {type(model).__name__}")
    if callback is not None and not (callable(callback) and isinstance(model, BaseBoosting)):
        raise TypeError(
            f"callback must be a function, and is for boosters; got {callback!r} for {type(model).__name__}"
        )
    if max_rows is not None and not integer(1).accepts(max_rows):
        raise ValueError(f"max_rows must be None or an integer from 1 up; got {max_rows!r}")
    model._check_parameters()
    client = client or get_client()
    workers_of(client)
    partitions = _partitions_for(model, client, X, y, sample_weight)
    n_rows = int(partitions.counts.sum())
    most_rows = max_rows or _rows_that_fit(client, partitions.reader.schema.n_features)
    obstacle = sharding_obstacle(model) if isinstance(model, BaseBoosting) else "a single tree"
    warnings_given: Sequence[str] = ()
    if isinstance(model, BaseBoosting) and (not obstacle or n_rows <= most_rows):
        fitted, warnings_given = fit_booster(model, partitions, callback, is_sharded=not obstacle)
    elif n_rows <= most_rows:
        whole = client.submit(partitions.reader.read, partitions.parts, pure=False)
        if isinstance(model, BaseBagging):
            fitted, warnings_given = fit_on_copies(model, client, whole)
        else:
            fitted = result_of(client, client.submit(_fit_tree, model, whole, pure=False))
    elif isinstance(model, BaseBagging):
        fitted = fit_on_samples(model, partitions, int(most_rows))
    else:
        raise ValueError(
            f"{obstacle} needs all {n_rows:,} rows on one worker, which can hold {int(most_rows):,} (max_rows)"
        )
    for warn in warnings_given:
        model._warn(warn)
    model.__dict__ = vars(fitted) | model.get_params(deep=False)
    return model
