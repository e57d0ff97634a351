"""Threads, forks, signals and imports."""

import ast
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import noisy

import fastboost as fb
from fastboost._core.common.thread_pool import parallel_map

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
# From the bottom up. A module may import its own layer and those below it.
LAYERS = [
    "_threads _support _optional _registry",
    "_core persistence",
    "data binning",
    "model costs rows optimizers",
    "base",
    "trees",
    "learners",
    "boosting bagging",
    "cascade diagnostics",
    "__init__ _old_pickles __version__ cli __main__ plots export dask",
]


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_imports_point_downward():
    layer_of = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    package = Path(fb.__file__).parent
    for path in package.rglob("*.py"):
        own = layer_of[path.relative_to(package).parts[0].removesuffix(".py")]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fastboost"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert layer_of[name] <= own, f"{path} imports {name}"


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


def test_every_vector_path_gives_the_same_bits():
    code = """
import hashlib, numpy as np, fastboost as fb
X = np.random.default_rng(0).random((5003, 9))
y = (X[:, 0] * X[:, 1] + X[:, 2] * 0.2 > X[:, 3]).astype(int)
models = [fb.GentleBoostClassifier(), fb.CGBoostClassifier(), fb.LogitBoostClassifier(max_depth=4)]
scores = [model.fit(X, labels).decision_function(X) for model in models for labels in (y, y + (X[:, 4] > 0.7))]
print(fb.VECTOR_PATH, hashlib.sha256(b"".join(s.tobytes() for s in scores)).hexdigest())
"""
    (path, baseline), (_, best) = (run(code, FASTBOOST_VECTOR_PATH=name).split() for name in ("baseline", ""))
    assert path != "avx2"
    assert baseline == best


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
