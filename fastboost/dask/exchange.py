"""The all-reduce: sums over all the shards, passed between workers on Dask's own ports and connections."""

import asyncio
import contextlib
import queue
import weakref
from collections.abc import Coroutine, Sequence
from typing import Any

import numpy as np
from distributed import get_worker
from distributed.comm import Comm, connect
from distributed.protocol import to_serialize
from numpy.typing import NDArray

from fastboost.dask.cluster import ShardLost

_OPERATION = "fastboost_deliver"
_EXCHANGES: "weakref.WeakValueDictionary[tuple[str, int], Exchange]" = weakref.WeakValueDictionary()


def _deliver(fit: str, target: int, source: int, numbers: NDArray) -> None:
    if exchange := _EXCHANGES.get((fit, target)):
        exchange.inboxes[source].put(numbers)


class Exchange:
    """One shard's end. Shards pair off in log2(n) steps, and all come to the same bits, since a + b is b + a."""

    def __init__(self, fit: str, rank: int, n_shards: int) -> None:
        self._fit, self._rank = fit, rank
        self._worker: Any = get_worker()
        self._interruption = ""
        self._comms: dict[int, Comm] = {}
        self._outboxes: dict[int, tuple[NDArray, NDArray]] = {}
        self.addresses: Sequence[str] = ()
        self.inboxes = [queue.SimpleQueue[NDArray | None]() for _ in range(n_shards)]
        self._worker.handlers[_OPERATION] = _deliver
        _EXCHANGES[fit, rank] = self

    def combine(self, numbers: NDArray, n_sums: int) -> None:
        """Replace the first `n_sums` numbers by their sums, and the others by their maxima."""
        if self._interruption:
            raise ShardLost(self._interruption)
        # The largest power of two of the shards pair off: at step k, each with the rank that differs in bit k.
        rank, n_paired = self._rank, 1 << (len(self.inboxes).bit_length() - 1)
        if rank >= n_paired:  # it has no place among the pairs, so another stands in for it
            self._send(rank - n_paired, numbers)
            numbers[:] = self._receive(rank - n_paired)
            return
        extra = [rank + n_paired] if rank + n_paired < len(self.inboxes) else []
        for other in [*extra, *(rank ^ (1 << step) for step in range(n_paired.bit_length() - 1))]:
            if other < n_paired:
                self._send(other, numbers)
            theirs = self._receive(other)
            numbers[:n_sums] += theirs[:n_sums]
            numbers[n_sums:] = np.maximum(numbers[n_sums:], theirs[n_sums:])
        for other in extra:
            self._send(other, numbers)

    def _on_loop(self, action: Coroutine) -> Any:
        try:
            return asyncio.run_coroutine_threadsafe(action, self._worker.loop.asyncio_loop).result()
        except OSError as error:
            raise ShardLost(repr(error)) from error

    def _send(self, target: int, numbers: NDArray) -> None:
        if target not in self._comms:
            self._comms[target] = self._on_loop(connect(self.addresses[target], **self._worker.connection_args))
            asyncio.run_coroutine_threadsafe(self._watch(self._comms[target]), self._worker.loop.asyncio_loop)
        # A copy is sent, since it may leave late. Its memory is free again once the next has been answered.
        older, newer = self._outboxes.get(target, (numbers[:0], numbers[:0]))
        outbox = older.view(numbers.dtype) if len(older) >= len(numbers) else np.empty_like(numbers)
        self._outboxes[target], outbox[: len(numbers)] = (newer, outbox), numbers
        message = {"op": _OPERATION, "reply": False, "fit": self._fit, "target": target, "source": self._rank}
        self._on_loop(self._comms[target].write(message | {"numbers": to_serialize(outbox[: len(numbers)])}))

    async def _watch(self, comm: Comm) -> None:
        """Nothing is ever read here. But if the connection drops, a message may be lost, and so its answer."""
        with contextlib.suppress(OSError):
            await comm.read()
        self.interrupt(f"the connection to {comm.peer_address} dropped")

    def _receive(self, source: int) -> NDArray:
        if (numbers := self.inboxes[source].get()) is None:
            raise ShardLost(self._interruption)
        return numbers

    def interrupt(self, reason: str) -> None:
        self._interruption = reason
        for inbox in self.inboxes:
            inbox.put(None)

    def close(self) -> None:
        for comm in self._comms.values():
            self._worker.loop.add_callback(comm.close)
