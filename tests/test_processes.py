"""Threads, forks, signals and imports."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from samples import noisy

import fastboost as fb
from fastboost._core.common.thread_pool import parallel_map

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_numpy_is_the_only_import():
    code = """
import sys, fastboost as fb
fb.AdaBoostClassifier().fit([[0], [1]], [0, 1]).predict([[0]])
try:
    fb.RandomForestClassifier().predict([[0]])
except ValueError:
    print(sorted({"sklearn", "scipy", "pandas", "polars", "tqdm", "PIL"} & set(sys.modules)))
"""
    assert run(code) == "[]"


@pytest.mark.skipif(not __cpu_features__.get("AVX2"), reason="only a processor with AVX2 has two vector paths")
@pytest.mark.skipif(os.environ.get("FASTBOOST_CHECKED") == "1", reason="the bounds-checked build has one vector path")
def test_both_vector_paths_give_the_same_bits():
    code = """
import hashlib, json, sys, numpy as np, fastboost as fb
rng = np.random.default_rng(0)
X = rng.random((5003, 9))
y = (X[:, 0] * X[:, 1] + X[:, 2] * 0.2 > X[:, 3]).astype(int)
models = [fb.GentleBoostClassifier(), fb.CGBoostClassifier(), fb.LogitBoostClassifier(max_depth=4)]
results = [model.fit(X, labels).decision_function(X) for model in models for labels in (y, y + (X[:, 4] > 0.7))]
results += [fb.RandomForestClassifier(3, max_bins=n, random_state=0).fit(X, y).predict_proba(X) for n in (64, None)]
for criterion in ("squared_error", "poisson", "absolute_error"):
    results += [fb.ExtraTreesRegressor(2, criterion=criterion, random_state=0).fit(X[:2000], X[:2000, :2]).predict(X)]
for cost in fb.costs.names("regression"):
    results += [fb.AnyBoostRegressor(cost, n_estimators=5, monotonic_cst=[1] + [0] * 8).fit(X, y + X[:, 0]).predict(X)]
patches, scene = rng.integers(0, 200, (200, 10, 10), np.uint8), rng.integers(0, 220, (90, 90), np.uint8)
patches[:, 3:7, 3:7] += 14
for features in ("haar_all", "lbp"):
    results += fb.cascade.train_cascade(patches, [scene], features, 2, n_negatives=200).detect(scene, min_neighbors=0)
kernels = [module for name, module in sys.modules.items() if name.startswith("fastboost._core.")]
files = [module.__file__ for module in kernels if getattr(module, "__file__", None)]
digest = hashlib.sha256(b"".join(result.tobytes() for result in results)).hexdigest()
print(json.dumps({"path": fb.VECTOR_PATH, "files": files, "digest": digest}))
"""
    baseline, best = (json.loads(run(code, FASTBOOST_VECTOR_PATH=name)) for name in ("baseline", ""))
    assert (baseline["path"], best["path"]) == ("baseline", "avx2")
    # The two runs may share only the modules that are built once.
    shared = {Path(file).name.partition(".")[0] for file in set(baseline["files"]) & set(best["files"])}
    assert "thread_pool" in shared <= {"thread_pool", "shared", "distinct", "tree_sums"}
    assert baseline["digest"] == best["digest"]


def test_thread_count_respects_limits(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (fb.thread_count(), fb.thread_count(-1), fb.thread_count(-5), fb.thread_count(3)) == (1, 1, 1, 3)


def test_parallel_map_keeps_order_and_raises():
    assert parallel_map(lambda i: parallel_map(abs, [-i], 2)[0], range(200), 4) == list(range(200))
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda i: 1 / (i - 77), range(200), 4)


def test_threads_can_fit_at_once_and_share_a_model():
    X, y = noisy(9000, 8)
    shared = fb.LogitBoostClassifier(n_estimators=10, max_depth=3).fit(X, y)

    def both(_):
        return shared.decision_function(X), fb.LogitBoostClassifier(n_estimators=10, max_depth=3).fit(
            X, y
        ).decision_function(X)

    with ThreadPoolExecutor(6) as pool:
        results = np.array(list(pool.map(both, range(18))))
    assert (results == shared.decision_function(X)).all()


@posix
def test_a_forked_child_can_fit_and_predict():
    code = """
import os, numpy as np, fastboost as fb
X = np.random.default_rng(0).random((20000, 8))
def work():
    models = fb.GentleBoostClassifier(n_jobs=2), fb.RandomForestClassifier(4, n_jobs=2, random_state=0)
    return [model.fit(X, X[:, 0] > X[:, 1]).predict_proba(X).tobytes() for model in models]
before = work()
if os.fork() == 0:
    os._exit(work() != before)
print(os.wait()[1])
"""
    assert run(code) == "0"


@posix
@pytest.mark.parametrize(
    "model",
    [
        fb.LogitBoostClassifier(n_estimators=10**9),
        fb.DecisionTreeClassifier(max_bins=None),
        fb.RandomForestClassifier(4, max_bins=None, bootstrap=False, n_jobs=2),
    ],
    ids=repr,
)
def test_ctrl_c_stops_a_fit_that_would_take_hours(model):
    X = np.arange(1_000_000.0)[:, None]
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, np.arange(len(X)) % 2)
    assert not hasattr(model, "classes_")


@posix
@pytest.mark.parametrize("job", ["predict", "tree"])
def test_ctrl_c_is_heard_inside_one_long_kernel_call(job):
    """Either call would take many minutes, and a process that is still at it after two is an error."""
    code = f"""
import os, signal, threading, numpy as np, fastboost as fb
rng = np.random.default_rng(0)
if "{job}" == "predict":
    chain = fb.DecisionTreeClassifier(max_bins=None).fit(np.arange(6000.0)[:, None], np.arange(6000) % 2)
    deepest = np.argmax(chain.model_.splits["threshold"][-1] < np.arange(6000))
    work = lambda: chain.predict(np.broadcast_to(float(deepest), (200_000_000, 1)))
else:
    X, y = rng.random((60_000, 300), np.float32), rng.integers(0, 2000, 60_000)
    work = lambda: fb.DecisionTreeClassifier(criterion="entropy", max_depth=1, n_jobs=1).fit(X, y)
threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    work()
except KeyboardInterrupt:
    print("stopped")
"""
    assert run(code) == "stopped"


@posix
def test_a_child_forked_during_another_threads_fit_can_fit():
    code = """
import os, signal, threading, time, numpy as np, fastboost as fb
X = np.random.default_rng(0).random((200_000, 8))
def fit(n):
    return fb.GentleBoostClassifier(n_estimators=1).fit(X[:n], X[:n, 0] > X[:n, 1]).predict(X[:9])
threading.Thread(target=lambda: [fit(len(X)) for _ in range(10**6)], daemon=True).start()
for _ in range(10):
    time.sleep(0.01)
    if os.fork() == 0:
        signal.alarm(10)
        os._exit(len(fit(100)) != 9)
    print(os.wait()[1], end="", flush=True)
os._exit(0)
"""
    assert run(code) == "0" * 10
