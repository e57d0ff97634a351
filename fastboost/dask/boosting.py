"""The driver's side of boosting. It adds the shards' sums in a fixed order, and starts them again if one is lost."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fastboost._support import progress
from fastboost.boosting.base import BoostedClassifier
from fastboost.dask.cluster import ShardLost, result_of, workers_of
from fastboost.dask.partitions import Partitions
from fastboost.dask.shard import Message, Shard
from fastboost.data.agreed_bins import agree_bins
from fastboost.data.tree_bins import MAX_BINS
from fastboost.parameters import generator

SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 2**25  # limits on the sample that the bins are cut from
MAX_LOSSES = 5  # in a row, with no round gained between them


def _groups(partitions: Partitions) -> list[list]:
    """A shard for each worker: a run of partitions, of about as many rows as the others."""
    sizes = partitions.counts.sum(axis=1)
    shard_of = (np.cumsum(sizes) - sizes / 2) * len(workers_of(partitions.client)) // sizes.sum()
    return [
        [partitions.parts[i] for i in np.flatnonzero((shard_of == k) & (sizes > 0))]
        for k in np.unique(shard_of[sizes > 0])
    ]


def _homes(client: Client, groups: Sequence[list]) -> list[str]:
    """A worker for each shard: of those with the fewest shards, the one that holds most of its partitions."""
    homes: list[str] = []
    for group in groups:
        holders = [worker for workers in client.who_has([part[0] for part in group]).values() for worker in workers]
        homes.append(min(workers_of(client), key=lambda worker: (homes.count(worker), -holders.count(worker))))
    return homes


def _combined(messages: Sequence[Message]) -> NDArray:
    n, parts = messages[0].n_sums, [message.numbers for message in messages]
    total = parts[0] + (parts[1] if len(parts) > 1 else 0)
    for part in parts[2:]:
        total += part
    total[n:] = np.max([part[n:] for part in parts], axis=0)
    return total


def _run(client: Client, groups: list, make: Any, rounds: list, report: Any) -> Message:
    """Fit from `rounds` on, adding each new one to it."""
    futures = [
        client.submit(
            make, group, list(rounds), not k, actor=True, pure=False, workers=[home], allow_other_workers=True
        )
        for k, (group, home) in enumerate(zip(groups, _homes(client, groups)))
    ]
    actors, answer = [result_of(client, future) for future in futures], np.empty(0)
    while True:
        try:
            calls = [actor.exchange(answer) for actor in actors]
            messages = [result_of(client, call, actor._address) for call, actor in zip(calls, actors)]
        except Exception as error:  # the fit's own errors come as messages
            raise ShardLost(repr(error)) from error
        for message in messages:
            if message.error:
                raise message.error
        if messages[0].model is not None:
            return messages[0]
        for terms in messages[0].rounds:
            rounds.append(terms)
            report()
        answer = _combined(messages)


def fit_booster(model: BoostedClassifier, partitions: Partitions) -> tuple[Any, Sequence[str]]:
    client, reader, n_rows = partitions.client, partitions.reader, int(partitions.counts.sum())
    sample = partitions.draw(min(n_rows, SAMPLE_ROWS, max(SAMPLE_CELLS // reader.schema.n_features, 2000)), False, [0])
    bin_bounds = result_of(client, client.submit(agree_bins, sample, model._base().max_bins or MAX_BINS, pure=False))
    seeded = copy.copy(model).set_params(random_state=int(generator(model.random_state).integers(2**63)))
    make = functools.partial(Shard, cloudpickle.dumps(seeded), reader, bin_bounds)
    groups, rounds, losses = _groups(partitions), list[Any](), list[int]()
    with progress(0, model.n_estimators, bool(model.verbose), "round") as report:
        while True:
            try:
                last = _run(client, groups, make, rounds, report)
                break
            except ShardLost as error:
                del rounds[-1:]  # fitted again, in case it was the one to end the fit
                losses.append(len(rounds))
                if len(losses) >= MAX_LOSSES and losses[-1] <= losses[-MAX_LOSSES]:
                    raise RuntimeError(f"shards were lost {MAX_LOSSES} times in a row; the last: {error}") from error
    return last.model, last.doubts
