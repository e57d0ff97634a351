"""Boosted stumps beside the other boosters at depth 1. It installs nothing."""

import peers
import tables
from harness import arguments, compare, measure, time_prediction, with_quality

import fastboost as fb

OURS = ["AdaBoost", "RealAdaBoost", "GentleBoost", "LogitBoost", "CGBoost"]
FITS = ["100000x50", "1000000x28", "flights", "5000x5000", "351x34", "spambase", "adult", "100000x50@2000", "30000x200"]
SLOW_PEER = "scikit-learn AdaBoost"


def make(name, rounds, threads):
    if name in OURS:
        return getattr(fb, f"{name}Classifier")(n_estimators=rounds, n_jobs=threads)
    if name == SLOW_PEER:
        from sklearn.ensemble import AdaBoostClassifier

        return AdaBoostClassifier(n_estimators=rounds)
    return peers.booster(name, rounds, 1, 1.0, threads)


def fit(name, table, rounds, options):
    X, y, X_test, y_test = tables.load(table, options.data)
    make(name, 2, options.threads).fit(X[:: len(X) // 100, :5], y[:: len(X) // 100])  # finishes lazy imports
    model = make(name, rounds, options.threads)
    return with_quality(measure(lambda: model.fit(X, y)), model, X_test, y_test)


def predict(name, one_row, options):
    X, y, _, _ = tables.load("100000x50", None)
    model = make("XGBoost" if name == "onnxruntime" else name, 200, options.threads).fit(X[:20_000], y[:20_000])
    function = peers.onnx_predict(model, X.shape[1], options.threads) if name == "onnxruntime" else model.predict
    return time_prediction(function, X, y, one_row)


def main():
    options = arguments(__doc__, [*FITS, "batch", "one-row"])
    for job in options.jobs:
        table, _, rounds = job.partition("@")
        if job in ("batch", "one-row"):
            rivals = peers.BOOSTERS | {"onnxruntime": "onnxruntime"}
            compare(f"predict, {job}: a row", predict, ["GentleBoost"], rivals, options, job == "one-row", options)
        elif tables.is_available(table, options.data):
            # scikit-learn's AdaBoost takes minutes on the first shape, and would take an hour on the larger ones.
            slow = {SLOW_PEER: "sklearn"} if job in ("100000x50", "351x34", "spambase", "adult") else {}
            rounds = int(rounds or 200)
            compare(f"fit {table}, {rounds} rounds", fit, OURS, peers.BOOSTERS | slow, options, table, rounds, options)


if __name__ == "__main__":
    main()
