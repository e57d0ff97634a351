"""Choosing how a classifier is fitted on a cluster."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeVar

from distributed import Client, get_client

from fastboost.bagging.base import BaseBagging
from fastboost.bagging.classifier import BaggedClassifier
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import integer
from fastboost.boosting.base import BaseBoosting
from fastboost.boosting.classifiers.base import BoostedClassifier
from fastboost.dask.bagging import fit_on_copies, fit_on_samples
from fastboost.dask.boosting import fit_booster, sharding_obstacle
from fastboost.dask.cluster import on_worker, result_of, workers_of
from fastboost.dask.partitions import Partitions
from fastboost.data.dataset import Dataset
from fastboost.trees.classifier import DecisionTreeClassifier

C = TypeVar("C", bound=Classifier)


def _rows_that_fit(client: Client, n_features: int) -> float:
    """In half of the smallest worker, at 16 bytes a cell and 200 a row: the rows, their bins, and a tree's nodes."""
    limits = [worker["memory_limit"] or math.inf for worker in client.scheduler_info(n_workers=-1)["workers"].values()]
    return min(limits, default=math.inf) / 2 / (16 * n_features + 200)


def _fit_whole(model: Any, whole: Dataset) -> tuple[Classifier, list[str]]:
    warnings_given: list[str] = []
    return on_worker(model)._fit(whole, warn=warnings_given.append), warnings_given


def fit(
    model: C, X: Any, y: Any, sample_weight: Any = None, *, client: Client | None = None, max_rows: int | None = None
) -> C:
    """Fit a classifier on a Dask cluster.

    A booster leaves the rows where they are, and adds up the workers' histograms. Bagging and forests share out whole
    trees. docs/dask.md says what needs all the rows on one worker.

    Parameters
    ----------
    model : classifier
        A fastboost booster, tree, forest or bagging classifier. It is fitted in place.
    X : Dask array or data frame
        The training rows.
    y : Dask array, Dask series or array-like
        Each row's label.
    sample_weight : Dask array, Dask series or array-like, default=None
        Each row's weight.
    client : distributed.Client, default=None
        The cluster's client. None takes the current one.
    max_rows : int, default=None
        The most rows that one worker may be given for a tree. None lets its memory limit decide.

    Returns
    -------
    classifier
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
    if not isinstance(model, (BoostedClassifier, BaggedClassifier, DecisionTreeClassifier)):
        raise TypeError(f"expected a fastboost booster, tree, forest or bagging classifier; got {type(model).__name__}")
    if max_rows is not None and not integer(1).accepts(max_rows):
        raise ValueError(f"max_rows must be None or an integer from 1 up; got {max_rows!r}")
    model._check_parameters()
    client = client or get_client()
    workers_of(client)
    resumed = model._resumes()
    partitions = Partitions(
        client, X, y, sample_weight, model._class_weight(), model._earlier_schema(), model.categorical_features
    )
    if resumed:
        partitions.keep_to(model.classes_)
    columns = model._constrained(Dataset.without_rows(partitions.reader.schema, partitions.reader.classes))
    partitions.reader = dataclasses.replace(partitions.reader, schema=columns.schema)
    n_rows = int(partitions.counts.sum())
    most_rows = max_rows or _rows_that_fit(client, partitions.reader.schema.n_features)
    obstacle = sharding_obstacle(model) if isinstance(model, BaseBoosting) else "a single tree"
    warnings_given: Sequence[str] = ()
    if isinstance(model, BaseBoosting) and not obstacle:
        fitted, warnings_given = fit_booster(model, partitions)
    elif n_rows <= most_rows:
        whole = client.submit(partitions.reader.read, partitions.parts, pure=False)
        if isinstance(model, BaseBagging):
            fitted, warnings_given = fit_on_copies(model, client, whole)
        else:
            fitted, warnings_given = result_of(client, client.submit(_fit_whole, model, whole, pure=False))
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
