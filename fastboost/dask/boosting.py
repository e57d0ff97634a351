"""The driver's side of boosting. It starts the shards, keeps their rounds, and starts them again if one is lost."""

import copy
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from distributed import Client
from numpy.typing import NDArray

from fastboost._optional import progress
from fastboost.base.parameters import generator, is_integer
from fastboost.binning.agreed_bins import agree_bins
from fastboost.binning.feature_bins import MAX_BINS
from fastboost.boosting.base import BaseBoosting
from fastboost.boosting.loop import Progress
from fastboost.dask.cluster import ShardLost, result_of, workers_of
from fastboost.dask.partitions import Partitions
from fastboost.dask.sampling import RowSampler
from fastboost.dask.shard import Job, News, Shard

SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 2**25  # limits on the sample that the bins are cut from
NEWS_SECONDS = 0.25
MIN_SHARD_ROWS = 64  # so that every shard has rows to hold out, in each fold
MAX_LOSSES = 5  # in a row, with no round gained between them


def sharding_obstacle(model: BaseBoosting) -> str | None:
    """What needs all the rows in one place, if anything does."""
    if model._traits.needs_all_rows:
        return model._traits.needs_all_rows
    if getattr(model, "equal_weight_start", False):
        return "equal_weight_start"
    if (learner := model._base_learner()).is_external:
        return f"the base learner {type(model.estimator).__name__}"
    return "criterion='svm'" if learner.criterion == "svm" else None


def _groups(partitions: Partitions) -> list[list]:
    """A shard for each worker: a run of partitions, of about as many rows as the others."""
    sizes = partitions.counts.sum(axis=1)
    shard_of = ((np.cumsum(sizes) - sizes / 2) * len(workers_of(partitions.client)) // sizes.sum()).astype(np.intp)
    totals = np.bincount(shard_of, sizes)
    # A shard that is too small joins the largest.
    shard_of[totals[shard_of] < MIN_SHARD_ROWS] = totals.argmax()
    return [[partitions.parts[i] for i in np.flatnonzero((shard_of == k) & (sizes > 0))] for k in np.unique(shard_of)]


def _homes(client: Client, groups: Sequence[list]) -> list[str]:
    """A worker for each shard: of those with the fewest shards, the one that holds most of its partitions."""
    homes: list[str] = []
    for group in groups:
        holders = [worker for workers in client.who_has([part[0] for part in group]).values() for worker in workers]
        homes.append(min(workers_of(client), key=lambda worker: (homes.count(worker), -holders.count(worker))))
    return homes


def _ask(client: Client, actors: Sequence, method: str, argument: Any) -> list:
    try:
        calls = [getattr(actor, method)(argument) for actor in actors]
        return [result_of(client, call, actor._address) for call, actor in zip(calls, actors)]
    except Exception as error:  # the fit's own errors come as news
        raise ShardLost(repr(error)) from error


def _run(client: Client, groups: list, job: Job, rounds: list, report: Any, callback: Callable | None) -> News:
    """Fit, adding each new round to `rounds`."""
    futures = [
        client.submit(Shard, job, rank, group, actor=True, pure=False, workers=[home], allow_other_workers=True)
        for rank, (group, home) in enumerate(zip(groups, _homes(client, groups)))
    ]
    try:
        actors = [result_of(client, future) for future in futures]
        _ask(client, actors, "start", [actor._address for actor in actors])
        while True:
            news = _ask(client, actors, "news", NEWS_SECONDS)
            for terms in news[0].rounds:
                rounds.append(terms)
                report()
            if errors := [one.error for one in news if one.error]:
                raise min(errors, key=lambda error: isinstance(error, ShardLost))
            if news[0].model is not None:
                return news[0]
            if callback and all(one.progress for one in news):
                _ask(client, actors, "answer", callback(news[0].progress))
    finally:
        client.cancel(futures)  # a traceback would keep them, and so the fit, alive


def _agreed_bins(model: BaseBoosting, partitions: Partitions) -> list[NDArray]:
    client, n_rows = partitions.client, int(partitions.counts.sum())
    # However wide the table, 2,000 rows leave each bin several.
    n_sampled = min(n_rows, SAMPLE_ROWS, max(SAMPLE_CELLS // partitions.reader.schema.n_features, 2000))
    sample = RowSampler(partitions, replace=False).draw(n_sampled, [0])
    max_bins = model._base_learner().prototype().max_bins or MAX_BINS
    return result_of(client, client.submit(agree_bins, sample, max_bins, pure=False))


def _once_a_round(callback: Callable[[Progress], Any]) -> Callable[[Progress], bool]:
    """A round that is fitted again, after a shard was lost, gets the answer that it got before."""
    answers: dict[int, bool] = {}

    def ask(progress: Progress) -> bool:
        if progress.round not in answers:
            answers[progress.round] = bool(callback(progress))
        return answers[progress.round]

    return ask


def fit_booster(
    model: BaseBoosting, partitions: Partitions, callback: Callable[[Progress], Any] | None, is_sharded: bool
) -> tuple[Any, Sequence[str]]:
    """If it is not sharded, one worker gets all the rows."""
    client, reader, ask = partitions.client, partitions.reader, None if callback is None else _once_a_round(callback)
    groups = _groups(partitions) if is_sharded else [partitions.parts]
    bin_bounds = _agreed_bins(model, partitions) if is_sharded else None
    # Every shard, and every try, must draw the same numbers.
    seed = model.random_state if is_integer(model.random_state) else int(generator(model.random_state).integers(2**63))
    pickled, rounds, losses = (
        cloudpickle.dumps(copy.copy(model).set_params(random_state=seed)),
        list[Any](),
        list[int](),
    )
    with progress(0, model.n_estimators, bool(model.verbose) and is_sharded, "round") as report:
        while True:
            try:
                job = Job(uuid.uuid4().hex, len(groups), pickled, reader, bin_bounds, tuple(rounds), bool(ask))
                last = _run(client, groups, job, rounds, report, ask)
                break
            except ShardLost as error:
                del rounds[-1:]  # fitted again, in case it was the one to end the fit
                losses.append(len(rounds))
                if len(losses) >= MAX_LOSSES and losses[-1] <= losses[-MAX_LOSSES]:
                    raise RuntimeError(f"shards were lost {MAX_LOSSES} times in a row; the last: {error}") from error
    return last.model, last.warnings_given
