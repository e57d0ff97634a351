"""Runs contenders one after another, each in a process of its own, and prints them side by side."""

import argparse
import importlib.util
import multiprocessing
import os
import platform
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import log_loss

import fastboost as fb


class Result(NamedTuple):
    seconds: float
    megabytes: float = float("nan")
    error: float = float("nan")
    loss: float = float("nan")


def arguments(description, jobs, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", default=jobs, metavar="JOB", help=f"any of: {' '.join(jobs)}")
    parser.add_argument("--data", type=Path, help="the folder of real data; jobs that need it are skipped without")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="", help="a regular expression for the contenders to run")
    for name, text in extra.items():
        parser.add_argument(f"--{name}", help=text)
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(jobs):
        parser.error(f"unknown jobs {sorted(unknown)}")
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    print(f"{platform.machine()}, {fb.VECTOR_PATH} path, {options.threads} threads")
    return options


def memory(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(action, budget=2.0):
    """The best time of up to 30 runs within the budget, and the first run's peak memory on Linux."""
    linux = platform.system() == "Linux"
    if linux:
        Path("/proc/self/clear_refs").write_text("5")
    before, times = memory("VmRSS") if linux else 0, []
    while not times or (sum(times) < budget and len(times) < 30) or (times[0] < 2 * budget and len(times) < 2):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            megabytes = memory("VmHWM") - before if linux else float("nan")
    return Result(min(times), megabytes)


def with_quality(result, model, X_test, y_test):
    """A time means nothing without the test error and loss that it bought."""
    probabilities = model.predict_proba(X_test).astype(float)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    loss = log_loss(y_test, probabilities, labels=range(probabilities.shape[1]))
    return result._replace(error=np.mean(probabilities.argmax(axis=1) != y_test), loss=loss)


def time_prediction(predict, X, y, one_row):
    """Seconds a row."""
    batches = [X[i : i + 1] for i in range(1000)] if one_row else [X]
    seconds = measure(lambda: [predict(batch) for batch in batches]).seconds / sum(map(len, batches))
    return Result(seconds, error=(predict(X).ravel() != y).mean())


def isolated(function, *args):
    """In a fresh process, so that no library's idle threads or freed memory affect the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def compare(title, run, ours, peers, options, *args):
    """Call `run(name, *args)` for each contender. `peers` maps a name to the module that it needs."""
    results = {}
    for name in [*ours, *peers]:
        if name in peers and not importlib.util.find_spec(peers[name]):
            print(f"skipping {name}: {peers[name]} is not installed")
        elif re.search(options.only, name):
            results[name] = isolated(run, name, *args)
    fastest = min((result.seconds for name, result in results.items() if name in peers), default=float("nan"))
    print(f"\n{title:<44}{'time':>12}{'peak MB':>10}{'error %':>9}{'test loss':>10}{'speed vs fastest peer':>23}")
    for name, (seconds, megabytes, error, loss) in results.items():
        scale, unit = (1e6, "us") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
        line = f"  {name:<42}{seconds * scale:>9.3g} {unit:<2}{megabytes:>10.1f}{100 * error:>9.2f}"
        line += f"{loss:>10.4g}{fastest / seconds:>22.3g}x"
        print(line.replace("nan", "  -"), flush=True)
    return results
