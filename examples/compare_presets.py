"""Fits each preset and prints its hold-out error and time.

With no argument it uses scikit-learn's breast-cancer data. A CSV needs a header, and the label last.
"""

import argparse
import csv
import sys
import time

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastboost as fb

BOOSTERS = ["AdaBoost", "RealAdaBoost", "GentleBoost", "LogitBoost", "CGBoost", "MadaBoost"]


def read(path):
    if path is None:
        return load_breast_cancer(return_X_y=True)
    table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig", skipinitialspace=True)
    if (
        table.shape[1] < 2
        or not isinstance(table.index, pd.RangeIndex)
        or pd.to_numeric(table.columns, errors="coerce").notna().any()
    ):
        raise ValueError("the first line must name the columns: the features, then the label")
    table = table.dropna(how="all").dropna(how="all", axis="columns")
    if table.iloc[:, 1:].empty:
        raise ValueError("it needs a header on its first line, then rows of features and a label")
    for name, column in table.iloc[:, :-1].select_dtypes(exclude=["number", "bool"]).items():
        text = column.dropna().astype(str)
        if text.str.fullmatch(r"[-+]?[\d.,]+").mean() > 0.5:  # numbers, which one stray cell would turn into categories
            row = pd.to_numeric(text, errors="coerce").isna().idxmax()
            raise ValueError(
                f"column {name!r} holds numbers, but data row {row + 1} has {text[row]!r}; "
                "use one header line, a point for decimals, and an empty cell for a missing value"
            )
    print(f"label: {table.columns[-1]}")
    return table.iloc[:, :-1], table.iloc[:, -1]


def compare(X, y):
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    print(f"{len(y)} training rows, {len(y_test)} held out, {X.shape[1]} features, {len(set(y))} classes")
    if text := list(X.select_dtypes(exclude=["number", "bool"])) if isinstance(X, pd.DataFrame) else []:
        print(f"read as categories, since they hold text: {', '.join(text)}")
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
    try:
        compare(*read(path))
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{path}: {error}")
