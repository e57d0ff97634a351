"""A busy machine, leaks, an array of over 2^31 cells (which needs 20 GB), and the time to import."""

import contextlib
import gc
import re
import subprocess
import sys
import time

import numpy as np
import tables
from harness import arguments, measure, memory

import fastboost as fb


@contextlib.contextmanager
def two_busy_processes():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def mean_seconds(action):
    """The mean, since on a busy machine the best of many short runs would hide the slow ones."""
    start, n_runs = time.perf_counter(), 0
    while time.perf_counter() - start < 3:
        action()
        n_runs += 1
    return (time.perf_counter() - start) / n_runs


def busy():
    for table in ("100000x50", "5000x20"):
        X, y, _, _ = tables.load(table, None)
        for model in (
            fb.GentleBoostClassifier(n_estimators=200),
            fb.LogitBoostClassifier(max_depth=6),
            fb.RandomForestClassifier(20),
        ):
            for name, data in (("fit", (X, y)), ("predict", (X,))):
                idle = mean_seconds(action := lambda: getattr(model, name)(*data))  # noqa: B023
                with two_busy_processes():
                    print(f"{table} {type(model).__name__} {name}: {mean_seconds(action) / idle:.2f} times slower")


def leaks():
    X, y, _, _ = tables.load("300x8x3", None)
    models = [getattr(fb, name)() for name in fb.__all__ if name.endswith("Classifier")]
    for model in models:
        few = {"n_estimators": 4, "target_error": 0.1, "calibrate": False, "max_depth": 3}
        model.set_params(**{name: value for name, value in few.items() if name in model.get_params()})
        growth = []
        for action, n_times in ((lambda: model.fit(X, y), 1000), (lambda: model.predict(X[:1]), 1_000_000)):  # noqa: B023
            for count in (n_times // 10, n_times):
                gc.collect()
                before = memory("VmRSS")
                for _ in range(count):
                    action()
            gc.collect()
            growth.append(memory("VmRSS") - before)
        print(f"{type(model).__name__}: {growth[0]:+.2f} MB over 1,000 fits, {growth[1]:+.2f} in a million predictions")


def vast():
    X = np.random.default_rng(0).integers(0, 100, (2_200_000, 1000), np.uint8)
    y = X[:, -1] > X[:, 0]
    for model in (
        fb.GentleBoostClassifier(n_estimators=20),
        fb.RandomForestClassifier(2, max_features=300, max_depth=8),
    ):
        result = measure(lambda: model.fit(X, y), budget=0)  # noqa: B023
        print(
            f"{type(model).__name__}, {X.size:,} cells: {result.seconds:.0f} s, {result.megabytes:,.0f} MB,",
            f"accuracy {model.score(X, y):.3f}",
        )


def imports():
    command = [sys.executable, "-P", "-X", "importtime", "-c", "import numpy, fastboost"]
    logs = (subprocess.run(command, capture_output=True, text=True).stderr for _ in range(15))
    times = [int(re.search(r"(\d+) \| fastboost\n", log)[1]) / 1000 for log in logs]
    print(f"import fastboost adds {np.median(times):.0f} ms to NumPy's import (the median of {len(times)})")


if __name__ == "__main__":
    JOBS = {"busy": busy, "leaks": leaks, "vast": vast, "import": imports}
    for job in arguments(__doc__, list(JOBS)).jobs:
        JOBS[job]()
