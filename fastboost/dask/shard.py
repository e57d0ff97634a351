"""The worker's side of boosting: the ordinary fit on a thread, which stops at each sum for the other shards' share."""

import asyncio
import collections
import concurrent.futures
import dataclasses
import queue
import threading
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost.boosting.base import BaseBoosting, Given
from fastboost.boosting.loop import Progress
from fastboost.dask.cluster import ShardLost, on_worker
from fastboost.dask.exchange import Exchange
from fastboost.dask.reader import Reader
from fastboost.data.shards import Shards

GIVEN_UP = "the driver gave this fit up"


@dataclasses.dataclass(frozen=True)
class Job:
    """What all the shards of one try at a fit are told."""

    name: str
    n_shards: int
    model: bytes
    reader: Reader
    bin_bounds: Sequence[NDArray] | None  # None if one shard has all the rows, and fits as a local fit does
    recovered: Sequence
    has_callback: bool


@dataclasses.dataclass(frozen=True)
class News:
    """What a shard answers when the driver asks how the fit is going."""

    rounds: Sequence = ()  # fitted since the last; from the first shard alone
    error: Exception | None = None  # that ended the fit
    model: BaseBoosting | None = None  # once it is fitted; from the first shard alone
    warnings_given: Sequence[str] = ()  # which the driver repeats to the user
    progress: Progress | None = None  # if the fit waits to hear what the callback makes of it


class _AllReduce(Shards):
    """The fit's view of the other shards."""

    def __init__(self, job: Job, rank: int) -> None:
        self.bin_bounds, self.recovered = job.bin_bounds, job.recovered
        self._rank, self._n_shards = rank, job.n_shards
        self.exchange, self.is_first = Exchange(job.name, rank, job.n_shards), rank == 0
        self.unreported = collections.deque[Sequence](maxlen=None if self.is_first else 0)

    def combine(self, sums: ArrayLike, peaks: ArrayLike = ()) -> tuple[Any, Any]:
        sums, peaks = np.asarray(sums, float), np.asarray(peaks, float)
        self.exchange.combine(numbers := np.append(sums, peaks), sums.size)
        return numbers[: sums.size].reshape(sums.shape)[()], numbers[sums.size :].reshape(peaks.shape)[()]

    def all_reduce(self, numbers: NDArray) -> None:
        self.exchange.combine(numbers, len(numbers))

    def gather(self, values: NDArray) -> NDArray:
        # Each shard fills its own stretch of an array of zeros, so that the sum joins them.
        sizes = self.sum(np.bincount([self._rank], [len(values)], self._n_shards)).astype(np.intp)
        return self.sum(np.pad(values, (sizes[: self._rank].sum(), sizes[self._rank + 1 :].sum())))

    def record(self, terms: Sequence[Any]) -> None:
        self.unreported.append(terms)


class _RemoteCallback:
    """Stands for the user's callback, which runs on the driver."""

    def __init__(self) -> None:
        self.question = concurrent.futures.Future[Progress]()
        self.answers = queue.SimpleQueue[bool | None]()  # None if the driver has gone

    def __call__(self, progress: Progress) -> bool:
        self.question.set_result(progress)
        if (stops := self.answers.get()) is None:
            raise ShardLost(GIVEN_UP)
        return stops


def _fit(
    model: BaseBoosting, reader: Reader, parts: Sequence, sums: _AllReduce, given: Given, end: concurrent.futures.Future
) -> None:
    warnings_given: list[str] = []
    try:
        data = reader.read(parts)
        model._fit(data if sums.is_alone else data._replace(shards=sums), warn=warnings_given.append, given=given)
        end.set_result(News(model=model if sums.is_first else None, warnings_given=warnings_given))
    except Exception as error:
        end.set_result(News(error=error.with_traceback(None)))  # or its frames would hold the rows
    finally:
        sums.exchange.close()


class Shard:
    """A Dask actor. Its thread holds no reference to it, so releasing the actor ends the fit."""

    def __init__(self, job: Job, rank: int, parts: Sequence) -> None:
        self._sums, self._end = _AllReduce(job, rank), concurrent.futures.Future[News]()
        self._callback = _RemoteCallback()
        given = Given(callback=self._callback if job.has_callback else None)
        arguments = on_worker(cloudpickle.loads(job.model)), job.reader, parts, self._sums, given, self._end
        self._thread = threading.Thread(target=_fit, args=arguments, daemon=True)

    async def start(self, addresses: Sequence[str]) -> None:
        self._sums.exchange.addresses, self._ending = addresses, asyncio.wrap_future(self._end)
        self._asking = asyncio.wrap_future(self._callback.question)
        self._thread.start()

    async def news(self, seconds: float) -> News:
        """After so long, or as soon as the fit ends or waits for the callback."""
        events: list[asyncio.Future] = [self._ending, self._asking]
        await asyncio.wait(events, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        news = self._end.result() if self._end.done() else News()
        progress, unreported = self._asking.result() if self._asking.done() else None, self._sums.unreported
        return dataclasses.replace(
            news, rounds=[unreported.popleft() for _ in range(len(unreported))], progress=progress
        )

    async def answer(self, stops: bool) -> None:
        """Pass on what the callback said."""
        self._callback.question = concurrent.futures.Future()
        self._asking = asyncio.wrap_future(self._callback.question)
        self._callback.answers.put(stops)

    def __del__(self) -> None:
        self._sums.exchange.interrupt(GIVEN_UP)
        self._callback.answers.put(None)
