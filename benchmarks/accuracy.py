"""Test errors of our trees and ensembles beside scikit-learn's, on every table in the data folder."""

import numpy as np
import tables
from harness import arguments
from sklearn import ensemble, tree
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import fastboost as fb

TABLES = [
    "ionosphere",
    "sonar",
    "breast-cancer-wisconsin",
    "pima",
    "glass",
    "spambase",
    "satimage",
    "letter",
    "adult",
    "arcene",
    "shuttle",
]
BOOSTING = {"max_leaf_nodes": 31, "learning_rate": 0.1, "min_samples_leaf": 20}
PAIRS = {
    "tree": (fb.DecisionTreeClassifier(), tree.DecisionTreeClassifier()),
    "bagging": (fb.BaggingClassifier(n_estimators=50), ensemble.BaggingClassifier(n_estimators=50, n_jobs=-1)),
    "forest": (fb.RandomForestClassifier(), ensemble.RandomForestClassifier(n_jobs=-1)),
    "boost": (
        fb.LogitBoostClassifier(n_estimators=100, **BOOSTING),
        ensemble.HistGradientBoostingClassifier(early_stopping=False, **BOOSTING),
    ),
}


def error(model, table, folder):
    """On the table's own test split, or pooled over ten folds."""
    X, y, X_test, y_test = tables.load(table, folder)
    if (folder / "tabular" / f"{table}-test.csv.gz").exists():
        return 100 * np.mean(model.fit(X, y).predict(X_test) != y_test)
    X, y = np.vstack([X, X_test]), np.concatenate([y, y_test])
    return 100 * np.mean(cross_val_predict(model, X, y, cv=StratifiedKFold(10, shuffle=True, random_state=0)) != y)


def main():
    options = arguments(__doc__, list(PAIRS), seeds="how many seeds to average over; the default is 3")
    names = [table for table in TABLES if tables.is_available(table, options.data)]
    for job in options.jobs if names else ():
        print(f"\n{job:<26}{'fastboost':>10}{'scikit-learn':>14}")
        seeds, rows = range(1 if job == "boost" else int(options.seeds or 3)), []
        for table in names:
            rows.append(
                [
                    np.mean([error(model.set_params(random_state=s), table, options.data) for s in seeds])
                    for model in PAIRS[job]
                ]
            )
            print(f"{table:<26}{rows[-1][0]:>10.2f}{rows[-1][1]:>14.2f}", flush=True)
        print("{:<26}{:>10.2f}{:>14.2f}".format("mean", *np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
