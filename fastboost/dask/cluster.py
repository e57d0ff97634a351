"""Waiting on a cluster whose workers may die."""

import copy
import time
from typing import Any

from distributed import Client, get_worker

PATIENCE = 60  # seconds to wait for a worker, when none is left


class ShardLost(Exception):
    """An actor can no longer answer."""


def workers_of(client: Client) -> dict[str, int]:
    """The workers' addresses, once there is one."""
    deadline = time.monotonic() + PATIENCE
    while not (workers := client.nthreads()):
        if time.monotonic() > deadline:
            raise RuntimeError(f"the cluster has had no worker for {PATIENCE} seconds")
        time.sleep(0.2)
    return workers


def result_of(client: Client, future: Any, home: str | None = None) -> Any:
    """Waits for as long as the future can still finish. A call to an actor cannot, once its `home` is gone."""
    while True:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if home and home not in client.nthreads():
                raise ShardLost(f"{home} is gone") from None
            workers_of(client)


def on_worker(model: Any) -> Any:
    """A copy for this worker: silent, and by default on as many threads as Dask gave it."""
    own = copy.copy(model)
    own.n_jobs = model.n_jobs if (model.n_jobs or 0) > 0 else get_worker().state.nthreads
    return own.set_params(verbose=False) if hasattr(own, "verbose") else own
