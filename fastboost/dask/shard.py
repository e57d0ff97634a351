"""The worker's side of boosting: the ordinary fit on a thread, which stops at each sum for the other shards' share."""

import asyncio
import dataclasses
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost.boosting.base import BoostedClassifier
from fastboost.dask.cluster import on_worker
from fastboost.dask.partitions import Reader
from fastboost.data.shards import Shards


@dataclasses.dataclass(frozen=True)
class Message:
    """One of three: numbers to combine, the error that ended the fit, or the fitted model."""

    numbers: Any = None  # those to add, then those to take the maximum of
    n_sums: int = 0
    rounds: Sequence = ()  # fitted since the last message; from the first shard alone
    error: Exception | None = None
    model: BoostedClassifier | None = None
    doubts: Sequence[str] = ()  # to warn of


class Abandoned(BaseException):
    """The driver gave this fit up."""


class _Exchange(Shards):
    def __init__(self, bin_bounds: Sequence[NDArray], recovered: Sequence, reports: bool) -> None:
        self.bin_bounds, self.recovered, self._reports = bin_bounds, recovered, reports
        self.answers: queue.SimpleQueue[NDArray | None] = queue.SimpleQueue()
        self.send: Callable[[Message], Any]
        self._rounds: list = []

    def combine(self, sums: ArrayLike, peaks: ArrayLike = ()) -> tuple[Any, Any]:
        sums, peaks = np.asarray(sums, float), np.asarray(peaks, float)
        rounds, self._rounds = self._rounds, []
        self.send(Message(np.append(sums, peaks) if peaks.size else sums.ravel(), sums.size, rounds))
        if (numbers := self.answers.get()) is None:
            raise Abandoned
        return numbers[: sums.size].reshape(sums.shape)[()], numbers[sums.size :].reshape(peaks.shape)[()]

    def record(self, terms: Sequence[Any]) -> None:
        self._rounds += [terms] * self._reports


def _fit(model: BoostedClassifier, reader: Reader, parts: Sequence, exchange: _Exchange) -> None:
    try:
        if exchange.answers.get() is None:
            return
        doubts: list[str] = []
        model._fit(reader.read(parts)._replace(shards=exchange), doubt=doubts.append)
        exchange.send(Message(model=model, doubts=doubts))
    except Abandoned:
        pass
    except Exception as error:
        exchange.send(Message(error=error))


class Shard:
    """A Dask actor."""

    def __init__(
        self, model: bytes, reader: Reader, bin_bounds: Sequence, parts: Sequence, recovered: Sequence, is_first: bool
    ) -> None:
        self._exchange, own = _Exchange(bin_bounds, recovered, is_first), on_worker(cloudpickle.loads(model))
        threading.Thread(target=_fit, args=(own, reader, parts, self._exchange), daemon=True).start()

    async def exchange(self, answer: NDArray) -> Message:
        """Take the answer to the last message, and return the next. Dask sends their arrays without copying them."""
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Message] = loop.create_future()
        self._exchange.send = lambda message: loop.call_soon_threadsafe(reply.set_result, message)
        self._exchange.answers.put(answer)
        return await reply

    def __del__(self) -> None:
        self._exchange.answers.put(None)
