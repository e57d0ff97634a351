"""Trees and forests, and prediction with boosted trees, beside their fastest peers. It installs nothing."""

import pickle

import numpy as np
import peers
import tables
from harness import arguments, compare, measure, time_prediction, with_quality
from joblib.externals.loky import get_reusable_executor

import fastboost as fb

TABLES = ["100000x50", "letter", "adult", "covertype-50k", "flights"]
SKLEARN, INTELEX = {"scikit-learn": "sklearn"}, {"scikit-learn-intelex": "sklearnex"}
FIT_PEERS = {"forest": SKLEARN | INTELEX, "tree": SKLEARN, "bagging": SKLEARN, "adaboost": SKLEARN}
ONNX = {"onnxruntime": "onnxruntime"}
PREDICT_PEERS = {"forest": INTELEX | ONNX, "boost": {"XGBoost": "xgboost"} | ONNX}


def make(name, job, threads):
    if job == "boost" and name != "fastboost":
        return peers.booster("XGBoost" if name == "onnxruntime" else name, 200, 6, 0.1, threads)
    if job == "boost":
        return fb.LogitBoostClassifier(n_estimators=200, max_depth=6, learning_rate=0.1, n_jobs=threads)
    if name == "fastboost":
        ensemble = tree = fb
    elif name == "scikit-learn-intelex":
        from sklearnex import ensemble
    else:
        from sklearn import ensemble, tree
    if job == "forest":
        return ensemble.RandomForestClassifier(100, n_jobs=threads, random_state=0)
    if job == "bagging":
        return ensemble.BaggingClassifier(n_estimators=50, n_jobs=threads, random_state=0)
    if job == "adaboost":
        return ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=3), random_state=0)
    return tree.DecisionTreeClassifier(random_state=0)


def fit(name, job, table, options):
    X, y, X_test, y_test = tables.load(table, options.data)
    make(name, job, options.threads).fit(X[:60, :5], np.arange(60) % 2)  # finishes lazy imports
    model = make(name, job, options.threads)
    result = with_quality(measure(lambda: model.fit(X, y)), model, X_test, y_test)
    get_reusable_executor(reuse=True).shutdown()  # or joblib's idle workers would hold this process for minutes
    if job == "forest":
        print(f"{name}: the pickled forest takes {len(pickle.dumps(model)) / 1e6:.1f} MB")
    return result


def predict(name, job, table, one_row, options):
    X, y, X_test, y_test = tables.load(table, options.data)
    model = make(name, job, options.threads).fit(X, y)
    function = peers.onnx_predict(model, X.shape[1], options.threads) if name == "onnxruntime" else model.predict
    return time_prediction(function, X_test, y_test, one_row)


def main():
    jobs = [*FIT_PEERS, *(f"{model}-{kind}" for model in PREDICT_PEERS for kind in ("batch", "row"))]
    options = arguments(__doc__, jobs, tables=f"comma-separated; the default is {','.join(TABLES)}")
    for job in options.jobs:
        model, _, kind = job.partition("-")
        for table in options.tables.split(",") if options.tables else TABLES:
            if not tables.is_available(table, options.data):
                continue
            if kind:
                rivals = ONNX if kind == "row" else PREDICT_PEERS[model]
                compare(
                    f"predict {job}, {table}: a row",
                    predict,
                    ["fastboost"],
                    rivals,
                    options,
                    model,
                    table,
                    kind == "row",
                    options,
                )
            else:
                compare(f"fit {job}, {table}", fit, ["fastboost"], FIT_PEERS[job], options, job, table, options)


if __name__ == "__main__":
    main()
