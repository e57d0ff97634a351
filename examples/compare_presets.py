"""Fits each preset and prints its hold-out error and time.

With no argument it uses scikit-learn's breast-cancer data. A CSV needs a header, and the label last.
"""

import argparse
import time

from common import blaming, read
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastboost as fb

BOOSTERS = ["AdaBoost", "RealAdaBoost", "GentleBoost", "LogitBoost", "CGBoost", "MadaBoost"]


def compare(X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    print(f"{len(y)} training rows, {len(y_test)} held out, {X.shape[1]} features, {len(set(y))} classes")
    schema = fb.DecisionTreeClassifier(max_depth=1).fit(X, y).schema_
    if schema.kinds:
        print("not plain numbers:", ", ".join(f"{schema.name(j)} ({kind})" for j, kind in schema.kinds.items()))
    print(f"vector path: {fb.VECTOR_PATH}, threads: {fb.thread_count()}\n")
    print(f"{'200 rounds or trees':<22}{'error':>8}{'fit':>12}")
    for name in [*BOOSTERS, "RandomForest"]:
        model = getattr(fb, f"{name}Classifier")(n_estimators=200, random_state=0)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        print(f"{name:<22}{1 - model.score(X_test, y_test):>8.2%}{1000 * seconds:>9.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?")
    path = parser.parse_args().csv
    with blaming(path):
        compare(*read(path) if path else load_breast_cancer(return_X_y=True))
