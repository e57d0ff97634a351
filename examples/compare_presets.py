"""Fits AutoBoost and some other models, and prints how well each does on held-out rows, and its time.

With no argument it uses scikit-learn's breast-cancer data. A CSV needs a header, and the target last. Numbers there are
predicted as numbers, unless they are up to 20 whole ones that repeat, which are taken for classes.
"""

import argparse
import time

import pandas as pd
from common import blaming, read
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import fastboost as fb

CLASSIFIERS = ["AdaBoost", "RealAdaBoost", "GentleBoost", "LogitBoost", "CGBoost", "MadaBoost", "RandomForest"]
REGRESSORS = ["AnyBoost", "GradientBoosting", "RandomForest", "ExtraTrees"]


def has_classes(y):
    if not pd.api.types.is_numeric_dtype(y):
        return True
    return y.nunique() <= min(20, len(y) / 2) and (y.astype(float) % 1 == 0).all()


def class_figures(model, X, y):
    return f"{log_loss(y, model.predict_proba(X), labels=model.classes_):>10.3f}{1 - model.score(X, y):>10.2%}"


def number_figures(model, X, y):
    return f"{root_mean_squared_error(y, model.predict(X)):>10.4g}{model.score(X, y):>10.3f}"


def compare(X, y, as_classes):
    # A class of one row cannot be shared out, so it stays in the training rows.
    is_alone = (y.map(y.value_counts()) == 1) & as_classes
    if is_alone.mean() > 0.5:
        raise ValueError(
            f"the last column must hold classes or plain numbers, but most of its values differ: {y.iloc[0]!r}, ..."
        )
    _, held = train_test_split(
        y.index[~is_alone], test_size=0.3, stratify=y[~is_alone] if as_classes else None, random_state=0
    )
    X, X_test, y, y_test = X.drop(held), X.loc[held], y.drop(held), y.loc[held]
    target = f"{y.nunique()} classes" if as_classes else "a numeric target"
    print(f"{len(y)} training rows, {len(y_test)} held out, {X.shape[1]} features, {target}")
    task, names = ("Classifier", CLASSIFIERS) if as_classes else ("Regressor", REGRESSORS)
    schema = getattr(fb, f"DecisionTree{task}")(max_depth=1).fit(X, y).schema_
    if schema.kinds:
        print("not plain numbers:", ", ".join(f"{schema.name(j)} ({kind})" for j, kind in schema.kinds.items()))
    print(f"vector path: {fb.VECTOR_PATH}, threads: {fb.thread_count()}")
    print("AutoBoost chooses its own settings. The others have 200 rounds or trees.\n")
    figures, titles = (class_figures, ("log loss", "error")) if as_classes else (number_figures, ("RMSE", "R2"))
    print(f"{'':<18}{titles[0]:>10}{titles[1]:>10}{'fit':>12}")
    for name, settings in [("AutoBoost", {}), *((name, {"n_estimators": 200}) for name in names)]:
        model = getattr(fb, name + task)(random_state=0, **settings)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        print(f"{name:<18}{figures(model, X_test, y_test)}{1000 * seconds:>9.0f} ms", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?")
    parser.add_argument("--target", choices=["classes", "numbers"], help="how to take the last column")
    options = parser.parse_args()
    with blaming(options.csv):
        X, y = read(options.csv) if options.csv else load_breast_cancer(return_X_y=True, as_frame=True)
        compare(X, y, options.target == "classes" if options.target else has_classes(y))
