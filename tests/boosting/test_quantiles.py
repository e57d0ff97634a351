"""The quantiles of leaves' residuals, against NumPy's."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastboost.boosting.quantiles import Quantiles
from fastboost.data.shards import ALONE, Shards

METHODS = ["averaged_inverted_cdf", "inverted_cdf", "linear"]


def residuals(rng, n):
    """Plain values, ties, many zeros, every size at once, and neighbouring floats."""
    makers = [
        lambda: rng.standard_normal(n),
        lambda: rng.integers(-2, 3, n).astype(float),
        lambda: np.where(rng.random(n) < 0.8, 0.0, rng.exponential(size=n)),
        lambda: rng.standard_normal(n) * 10.0 ** rng.integers(-200, 200, n),
        lambda: 1e9 + rng.integers(0, 50, n) * 2.0**-23,
    ]
    return makers[rng.integers(len(makers))]()


@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([1, 2, 16, 300, 2000, 20_000]),
    n_leaves=st.sampled_from([1, 3, 31]),
    share=st.sampled_from([2**-10, 0.125, 0.5, 0.75, 1 - 2**-10]),
    method=st.sampled_from(METHODS),
)
def test_each_leaf_gets_numpys_quantile(seed, n, n_leaves, share, method):
    rng = np.random.default_rng(seed)
    targets, scores = residuals(rng, n), rng.integers(0, 2, n).astype(float)
    leaves = rng.integers(n_leaves, size=n).astype(rng.choice(["u2", "i4", "i8"]))
    rows = np.flatnonzero(rng.random(n) < 0.6) if rng.random() < 0.5 else None
    repeats = rng.integers(1, 4, n) if method != "linear" and rng.random() < 0.5 else None
    quantiles = Quantiles(targets, scores, None if repeats is None else repeats / 4, ALONE, 2)
    found = quantiles.by_leaf(leaves, n_leaves, rows, share, method, unit=10.0 ** rng.integers(-3, 3))
    clipped = quantiles.clipped_means(found, 0.5)

    seen = np.arange(n) if rows is None else rows
    seen = seen if repeats is None else seen.repeat(repeats[seen])
    for leaf in range(n_leaves):
        own = (targets - scores)[seen[leaves[seen] == leaf]]
        own = own if len(own) else np.zeros(1)
        assert found[leaf] == pytest.approx(np.quantile(own, share, method=method), rel=1e-12, abs=0)
        assert clipped[leaf] == pytest.approx(np.clip(own - found[leaf], -0.5, 0.5).mean(), abs=1e-12)


class ThreadShard(Shards):
    """One of some threads that add up their numbers. It cannot gather."""

    bin_bounds, gather = (), None

    def __init__(self, rank, slots, barrier):
        self.rank, self.slots, self.barrier = rank, slots, barrier

    def combine(self, sums, peaks=()):
        self.slots[self.rank] = np.array(sums, float)
        self.barrier.wait(60)
        total = sum(self.slots)
        self.barrier.wait(60)
        return total, peaks

    def all_reduce(self, numbers):
        numbers[:] = self.sum(numbers)


@pytest.mark.parametrize("seed", range(15))
def test_shards_find_the_same_bits(seed):
    rng, method = np.random.default_rng(seed), METHODS[seed % 3]
    targets, weights = residuals(rng, 3000), rng.uniform(0.1, 1, 3000) if seed % 2 else None
    leaves = np.sort(rng.integers(6, size=3000)).astype(np.uint16)  # Most leaves miss a shard, and leaf 6 has no rows.

    def found(part, shards):
        quantiles = Quantiles(
            targets[part], 0 * targets[part], weights if weights is None else weights[part], shards, 1
        )
        return [*quantiles.by_leaf(leaves[part], 7, None, 0.3, method, 1.0), quantiles.of_all(0.9, method, 1.0, True)]

    slots, barrier = [None] * 3, threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        parts = [slice(1), slice(1, 1800), slice(1800, None)]
        results = list(pool.map(found, parts, [ThreadShard(rank, slots, barrier) for rank in range(3)]))
    assert results == [found(slice(None), ALONE)] * 3


def test_a_quantile_of_the_sizes_ignores_the_signs():
    targets, scores = np.random.default_rng(0).standard_normal((2, 5000))
    found = Quantiles(targets, scores, None, ALONE, 1).of_all(0.9, "linear", 1.0, by_size=True)
    assert found == pytest.approx(np.quantile(np.abs(targets - scores), 0.9), rel=1e-14)
