"""Models with their default settings on real tables: AutoBoost beside its peers, and beside our other classifiers."""

import importlib.util
import re
import time

import numpy as np
import pandas as pd
import tables
from harness import arguments, isolated, measure
from peers import load
from sklearn import metrics

import fastboost as fb

CLASSES = ["adult", "breast-cancer-wisconsin", "fars", "glass", "letter", "satimage", "skin", "spambase"]
NUMBERS = ["airfoil", "casp", "diamonds", "mortgage", "wine-white"]
#: These took no part in the choice of AutoBoost's rules.
UNSEEN_CLASSES = ["arcene", "covertype-50k", "flights", "ionosphere", "pima", "shuttle", "sonar"]
UNSEEN_NUMBERS = ["auto-mpg", "compactiv", "insurance", "wankara"]
PEERS = {"CatBoost": "catboost", "ChimeraBoost": "chimeraboost"}
OURS = {
    "AutoBoost": fb.AutoBoostClassifier(),
    "HistGradientBoosting": fb.HistGradientBoostingClassifier(),
    "LogitBoost, depth 6": fb.LogitBoostClassifier(n_estimators=100, max_depth=6),
    "RandomForest": fb.RandomForestClassifier(),
    "ExtraTrees": fb.ExtraTreesClassifier(),
    "LogitBoost, 200 stumps": fb.LogitBoostClassifier(n_estimators=200),
    "AdaBoost, 200 stumps": fb.AdaBoostClassifier(n_estimators=200),
}
FOR_A_RARE_CLASS = {
    "AutoBoost, balanced": fb.AutoBoostClassifier(class_weight="balanced"),
    "AdaBoost, balanced, 200 stumps": fb.AdaBoostClassifier(n_estimators=200, class_weight="balanced"),
    "RUSBoost, 200 stumps": fb.RUSBoostClassifier(n_estimators=200),
}


def fit(name, X, y, threads):
    task, text = "Classifier" if y.dtype.kind == "i" else "Regressor", list(X.select_dtypes(exclude="number"))
    if name == "CatBoost":
        options = {"thread_count": threads, "verbose": 0, "allow_writing_files": False}
        return load("catboost", f"CatBoost{task}")(cat_features=text, **options).fit(X, y)
    if name == "ChimeraBoost":
        columns = [X.columns.get_loc(column) for column in text] or None
        return load("chimeraboost", f"ChimeraBoost{task}")(random_state=0).fit(X, y, cat_features=columns)
    model = (OURS | FOR_A_RARE_CLASS)[name] if task == "Classifier" else fb.AutoBoostRegressor()
    return model.set_params(random_state=0, n_jobs=threads).fit(X, y)


def judge(name, X, X_test, y, y_test, threads):
    if name in PEERS:  # They refuse NaN among categories.
        text = list(X.select_dtypes(exclude="number"))
        X, X_test = (part.astype(dict.fromkeys(text, object)).fillna(dict.fromkeys(text, "")) for part in (X, X_test))
    start = time.perf_counter()
    model = fit(name, X, y, threads)
    figures, predict = {"fit": time.perf_counter() - start}, getattr(model, "predict_proba", model.predict)
    figures["predict"], answers = measure(lambda: predict(X_test), 0.1).seconds, predict(X_test)
    if answers.ndim == 1:
        return figures | {"loss": metrics.root_mean_squared_error(y_test, answers)}
    present = np.unique(y_test)[-1:] if answers.shape[1] == 2 else np.unique(y_test)
    return (
        figures
        | {
            "loss": metrics.log_loss(y_test, answers, labels=range(answers.shape[1])),
            "AUC": np.mean([metrics.roc_auc_score(y_test == k, answers[:, k]) for k in present]),
        }
        | ({"precision": metrics.average_precision_score(y_test, answers[:, 1])} if answers.shape[1] == 2 else {})
    )


def run(name, table, options, rare_class=None):
    """The mean over the splits."""
    results = []
    for X, X_test, *targets in tables.raw_splits(table, options.data):
        targets = targets if rare_class is None else [(y == rare_class).astype(int) for y in targets]
        results.append(judge(name, X, X_test, *targets, options.threads))
    return pd.DataFrame(results).mean()


def collect(names, table_names, options):
    """By figure and contender, with a row for each table."""
    names = [name for name in names if re.search(options.only, name)]
    names = [name for name in names if name not in PEERS or importlib.util.find_spec(PEERS[name])]
    rows = {}
    table_names = [table for table in table_names if re.search(options.tables or "", table)]
    for table in filter(lambda table: tables.is_available(table, options.data), table_names):
        for name in names:
            rows[table, name] = figures = isolated(run, name, table, options)
            print(f"{table:<25}{name:<25}", *(f"{key} {value:<10.5g}" for key, value in figures.items()), flush=True)
    return pd.DataFrame(rows).T.unstack()


def geometric_mean(table):
    return np.exp(np.log(table).mean())


def against_peers(seen, unseen, options):
    results = collect(["AutoBoost", *PEERS], seen + unseen, options)
    ratios = results["loss"].rdiv(results["loss"]["AutoBoost"], axis=0)
    parts = {"all": ratios, "seen": ratios.filter(seen, axis=0), "unseen": ratios.filter(unseen, axis=0)}
    summary = {f"our loss over theirs, {name}": geometric_mean(part) for name, part in parts.items()}
    summary["our loss over theirs, worst"] = ratios.max()
    summary |= {f"{step}, seconds in all": results[step].sum() for step in ("fit", "predict")}
    print(pd.DataFrame(summary).T.round(3), end="\n\n")


def main():
    options = arguments(
        __doc__, ["classes", "regression", "ours", "rare"], tables="a regular expression for the tables"
    )
    if "classes" in options.jobs:
        against_peers(CLASSES, UNSEEN_CLASSES, options)
    if "regression" in options.jobs:
        against_peers(NUMBERS, UNSEEN_NUMBERS, options)
    if "ours" in options.jobs:
        results = collect(OURS, CLASSES + UNSEEN_CLASSES, options)
        ratios = results["loss"].div(results["loss"]["AutoBoost"], axis=0)
        summary = {"loss over AutoBoost's": ratios.median(), "AUC": results["AUC"].mean(), "fit": results["fit"].sum()}
        print(pd.DataFrame(summary).round(3), end="\n\n")
    if "rare" in options.jobs and tables.is_available("covertype-50k", options.data):
        names = [name for name in OURS | FOR_A_RARE_CLASS if re.search(options.only, name)]
        print(pd.DataFrame({name: run(name, "covertype-50k", options, 4) for name in names}).T.round(3))  # class 5


if __name__ == "__main__":
    main()
