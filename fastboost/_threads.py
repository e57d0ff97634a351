"""How many threads a job may use."""

import functools
import importlib.util
import math
import os

MAX_THREADS = 256  # the most that the compiled thread pool holds
_limit = MAX_THREADS  # set through threadpoolctl


@functools.cache
def _container_quota() -> int:
    """The CPUs that a Linux control group (version 2 or 1) grants this process."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            words = []
            for name in names:
                with open(f"/sys/fs/cgroup/{name}") as file:
                    words += file.read().split()
            quota, period = map(int, words)
        except (OSError, ValueError):  # no such file, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return MAX_THREADS


def thread_count(n_jobs: int | None = None) -> int:
    """Count the threads that fastboost uses for a value of `n_jobs`.

    Parameters
    ----------
    n_jobs : int, default=None
        A positive number is taken as it is. None or -1 is every core that the process may use, -2 all but one, and
        so on. A container's quota, `OMP_NUM_THREADS` and threadpoolctl limit those.

    Returns
    -------
    int
        At least 1.

    Examples
    --------
    >>> import fastboost as fb
    >>> fb.thread_count(3)
    3
    """
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), MAX_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = min(cores, _limit, _container_quota(), (asked.isdecimal() and int(asked)) or MAX_THREADS)
    return max(1, cores + 1 + int(n_jobs or -1))


def join_threadpoolctl(version: str) -> None:
    """Let `threadpool_limits` bound the default thread count, as `OMP_NUM_THREADS` does."""
    if not importlib.util.find_spec("threadpoolctl"):
        return
    import threadpoolctl

    if not hasattr(threadpoolctl, "register"):  # before version 3.2
        return

    class Controller(threadpoolctl.LibController):
        user_api, internal_api = "openmp", "fastboost"  # Programs limit other boosters under the first name.
        filename_prefixes, check_symbols = ("thread_pool.",), ("PyInit_thread_pool",)

        def get_num_threads(self) -> int:
            return thread_count()

        def set_num_threads(self, num_threads: int) -> None:
            global _limit
            _limit = num_threads

        def get_version(self) -> str:
            return version

        def set_additional_attributes(self) -> None:
            pass

    threadpoolctl.register(Controller)
