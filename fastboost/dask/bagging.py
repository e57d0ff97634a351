"""Bagging and forests: whole trees are shared out among the workers."""

import collections
import copy
from typing import Any

import numpy as np
from distributed import Client

from fastboost._optional import progress
from fastboost.bagging.base import BaseBagging
from fastboost.dask.cluster import on_worker, result_of, workers_of
from fastboost.dask.partitions import Partitions
from fastboost.dask.sampling import RowSampler
from fastboost.data.dataset import Dataset
from fastboost.learners.base_learner import Trees


def _fit_share(model: BaseBagging, whole: Dataset, seed: int, indices: range) -> list:
    return on_worker(model)._fit_members(whole, seed, indices)


def _fit_sample(model: BaseBagging, sample: Dataset, seed: int, index: int) -> list:
    drawn = copy.copy(model)
    drawn.bootstrap, drawn.max_samples, drawn.balanced_bootstrap = False, None, False
    return _fit_share(drawn, sample, seed, range(index, index + 1))


def _assemble(model: BaseBagging, whole: Dataset, seed: int, shares: list[list]) -> tuple[BaseBagging, list[str]]:
    warnings_given: list[str] = []
    members = [member for share in shares for member in share]
    return on_worker(model)._assemble(whole, seed, members, warnings_given.append), warnings_given


def fit_on_copies(model: BaseBagging, client: Client, whole: Any) -> tuple[Any, list[str]]:
    """Every worker gets all the rows, so the model is the one that a local fit gives."""
    (seed, indices), workers = model._plan(), list(workers_of(client))
    whole = client.submit(BaseBagging._as_features, model, whole, pure=False)
    ends = np.linspace(indices.start, indices.stop, len(workers) + 1).astype(int).tolist()
    shares = [
        client.submit(
            _fit_share, model, whole, seed, range(first, end), workers=[worker], allow_other_workers=True, pure=False
        )
        for worker, first, end in zip(workers, ends, ends[1:])
        if first < end
    ]
    return result_of(client, client.submit(_assemble, model, whole, seed, shares, pure=False))


def fit_on_samples(model: BaseBagging, partitions: Partitions, most_rows: int) -> BaseBagging:
    """Each member draws its rows from all the partitions, and no more of them than a worker can hold."""
    if model.oob_score:
        raise ValueError("oob_score needs all the rows on one worker; turn it off, or raise max_rows")
    client, (seed, indices) = partitions.client, model._plan()
    if isinstance(learner := model._base_learner(), Trees):
        learner.parameters._check_criterion(partitions.outline())
        partitions.encode_categories(model._resumes())
    sizes = partitions.counts.sum(axis=0)
    strata = sizes[sizes > 0].tolist() if model.balanced_bootstrap else [int(sizes.sum())]
    size = max(1, min(model._bag_size(strata), most_rows // len(strata)))
    sampler = RowSampler(partitions, replace=bool(model.bootstrap))
    running, fitted = collections.deque[Any](), []
    with progress(indices.start, indices.stop, bool(model.verbose), "member") as report:
        for index in indices:
            sample = sampler.draw(size, [seed, index], bool(model.balanced_bootstrap))
            running.append(client.submit(_fit_sample, model, sample, seed, index, pure=False))
            # A sample for each worker at most, or they would fill the memory while they wait.
            while len(running) >= (1 if index == indices[-1] else len(workers_of(client))):
                fitted += result_of(client, running.popleft())
                report()
    return copy.copy(model)._assemble(partitions.outline(), seed, fitted, model._warn)
