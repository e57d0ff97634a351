"""What a long-lived service does to a library."""

import ctypes
import gc
import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from samples import CLASSIFIERS, brief, disc, mixed_table, noisy
from sklearn.model_selection import GridSearchCV
from test_processes import posix, run

import fastboost as fb

linux = pytest.mark.skipif(sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs Linux's own malloc")


def test_threadpoolctl_limits_the_default():
    before = fb.thread_count()
    for api in (None, "openmp"):
        with threadpoolctl.threadpool_limits(1, api):
            assert (fb.thread_count(), fb.thread_count(3)) == (1, 3)
    assert fb.thread_count() == before
    assert "fastboost" in [library["internal_api"] for library in threadpoolctl.threadpool_info()]


@pytest.mark.parametrize("backend", ["loky", pytest.param("multiprocessing", marks=posix)])
def test_a_grid_search_in_processes_equals_one_in_this(backend):
    import joblib

    X, y = noisy(6000, 6)
    grid = {"max_depth": [1, 3]}
    here = GridSearchCV(fb.LogitBoostClassifier(n_estimators=10, n_jobs=2), grid, cv=2).fit(X, y)
    with joblib.parallel_config(backend):
        there = GridSearchCV(fb.LogitBoostClassifier(n_estimators=10, n_jobs=2), grid, cv=2, n_jobs=2).fit(X, y)
    joblib.externals.loky.get_reusable_executor().shutdown()
    np.testing.assert_array_equal(there.cv_results_["mean_test_score"], here.cv_results_["mean_test_score"])


@posix
def test_the_solver_and_the_detector_survive_a_fork():
    code = """
import os, signal, numpy as np, fastboost as fb
X = np.random.default_rng(0).random((300, 4))
image = np.random.default_rng(0).integers(0, 256, (600, 600), np.uint8)
cascade = fb.load(os.environ["CASCADE"])
def work():
    model = fb.LPBoostClassifier(n_estimators=20).fit(X, X[:, 0] > X[:, 1])
    return model.predict_proba(X).tobytes(), cascade.detect(image, n_jobs=2).boxes.tobytes()
before = work()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(work() != before)
print(os.wait()[1])
"""
    assert run(code, CASCADE=os.path.join(os.path.dirname(__file__), "model_files", "1", "cascade.fb")) == "0"


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_fits_and_predictions_leave_no_python_objects_behind(name, monkeypatch):
    monkeypatch.setattr("fastboost.boosting.plan.MAX_TREES", 15)
    X, y = mixed_table(60, 3)
    model = brief(name, n_estimators=3, max_depth=2, calibrate=False, target_error=0.1)

    def held_after(n_times):
        for _ in range(n_times):
            model.fit(X, y).predict_proba(X)
        gc.collect()
        traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/fastboost/*.py")])
        return sum(trace.size for trace in traces.traces)

    tracemalloc.start()
    try:
        before = held_after(5)
        assert held_after(20) < before + 20 * 400
    finally:
        tracemalloc.stop()


@linux
def test_malloc_grows_only_where_a_leak_is_deliberate():
    if not hasattr(ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("needs glibc 2.33 or later")
    script = Path(__file__).with_name("leaks.py").read_text("utf-8")
    growth = json.loads(run(script, GLIBC_TUNABLES="glibc.malloc.tcache_count=0"))
    leaking = {job for job, n_bytes in growth.items() if n_bytes >= 16}  # The smallest block takes 32 bytes.
    assert leaking == {"leak of one byte", "leak of a mapped block"}


@linux
def test_a_failed_allocation_is_a_memory_error_and_harms_nothing():
    code = """
import resource, numpy as np, fastboost as fb
rng = np.random.default_rng(0)
X, y = rng.random((200_000, 8)), rng.integers(0, 3, 200_000)
models = fb.AdaBoostClassifier(n_estimators=2), fb.DecisionTreeClassifier(max_bins=None), fb.RandomForestClassifier(2)
for model in models:
    model.fit(X[:9000], y[:9000]).predict(X)
failures, unlimited = 0, resource.getrlimit(resource.RLIMIT_AS)
for spare in range(0, 60_000_000, 6_000_000):
    for model in models:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + spare, unlimited[1]))
        try:
            model.fit(X, y).predict(X)
        except MemoryError:
            failures += 1
        resource.setrlimit(resource.RLIMIT_AS, unlimited)
print(failures > 2, models[1].fit(X[:500], y[:500]).score(X[:500], y[:500]))
"""
    assert run(code, MALLOC_ARENA_MAX="1") == "True 1.0"


@linux
def test_a_cap_on_memory_that_just_fits_a_threads_stack_does_not_crash():
    code = """
import os, resource, numpy as np, fastboost as fb
X = np.random.default_rng(0).random((6000, 8))
fb.RandomForestClassifier(4, n_jobs=1).fit(X, X[:, 0] > X[:, 1])
stack, statuses = resource.getrlimit(resource.RLIMIT_STACK)[0], set()
for spare in range(0, 100_000, 4096):
    if os.fork() == 0:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + stack + spare, -1))
        try:
            fb.RandomForestClassifier(4, n_jobs=2).fit(X, X[:, 0] > X[:, 1])
        except MemoryError:
            pass
        os._exit(0)
    statuses.add(os.wait()[1])
print(statuses)
"""
    assert run(code, OPENBLAS_NUM_THREADS="1") == "{0}"


@linux
@pytest.mark.parametrize("depth", [1, 3])
def test_cells_beyond_the_first_2_to_the_31_are_read(depth):
    """The pages of zeros are never touched. benchmarks/stress.py fits an array that large."""
    X, y = disc(600)
    vast = np.zeros((600, 2**22), np.float32)[:, :: 2**21]
    vast[:] = X
    model = fb.LogitBoostClassifier(max_depth=depth)
    np.testing.assert_array_equal(
        model.fit(vast, y).predict_proba(vast), model.fit(vast.copy(), y).predict_proba(vast.copy())
    )
