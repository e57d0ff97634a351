"""Prints, as JSON, how many more bytes malloc holds after each run of each job. test_production.py runs this.

That includes the kernels' memory, which tracemalloc cannot see. It needs glibc, with its per-thread cache turned off,
since blocks in that cache count as in use: GLIBC_TUNABLES=glibc.malloc.tcache_count=0.
"""

import ctypes
import functools
import gc
import json

import numpy as np

import fastboost as fb

N_BATCHES, BATCH_SIZE = 8, 10
MALLINFO_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in MALLINFO_FIELDS.split()]


libc = ctypes.CDLL(None)
libc.mallinfo2.restype = Mallinfo
rng = np.random.default_rng(0)
X = rng.standard_normal((80, 3))
y = X[:, 0] + X[:, 1] + rng.standard_normal(80) / 2 > 0
patches, scene = rng.integers(0, 100, (50, 6, 6), np.uint8), rng.integers(0, 100, (40, 40), np.uint8)
patches[:, 2:4] += 120


def growth(job):
    """Caches grow in bursts and then stop, but a leak grows in every batch of runs. So this takes the median batch."""
    held = []
    for _ in range(N_BATCHES):
        for _ in range(BATCH_SIZE):
            job()
        gc.collect()
        info = libc.mallinfo2()
        held.append(info.uordblks + info.hblkhd)  # Large blocks are mapped, and counted apart.
    return np.median(np.diff(held)) / BATCH_SIZE


def fit_and_predict(model):
    model.fit(X, y).predict_proba(X)


def train_and_detect(features):
    cascade = fb.cascade.train_cascade(patches, [scene], features, n_stages=1, n_negatives=50)
    assert len(cascade.detect(np.vstack(patches), min_neighbors=0).boxes)


def leak(n_bytes):
    fit_and_predict(fb.DecisionTreeClassifier())
    libc.malloc(n_bytes)


def jobs():
    brief = {"n_estimators": 3, "calibrate": False, "target_error": 0.1, "random_state": 0}
    for kind in (getattr(fb, name) for name in fb.__all__ if name.endswith("Classifier")):
        for trees in ({"max_depth": 1}, {"max_depth": 3}, {"max_depth": 3, "max_bins": None}):
            model = kind(**{name: value for name, value in (brief | trees).items() if name in kind().get_params()})
            yield repr(model), functools.partial(fit_and_predict, model)
    for features in ("haar", "lbp"):
        yield f"{features} detector", functools.partial(train_and_detect, features)
    yield "leak of one byte", functools.partial(leak, 1)
    yield "leak of a mapped block", functools.partial(leak, 2**25)  # Its pages are never touched.


if __name__ == "__main__":
    gc.freeze()  # Each collection is then quick, since it passes over what the imports made.
    print(json.dumps({name: growth(job) for name, job in jobs()}))
