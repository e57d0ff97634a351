"""Boosting on a local Dask cluster of two one-thread workers, beside xgboost.dask and lightgbm.dask."""

import dask.array as da
import numpy as np
import tables
from distributed import Client, LocalCluster, wait
from harness import arguments, compare, measure

import fastboost as fb

JOBS = ["2000000x28@1", "2000000x28@6", "200000x28@6", "500000x100@3"]


def trainer(name, depth, rounds, client):
    """A function that fits, and returns a local model."""
    rate = 1.0 if depth == 1 else 0.1
    if name == "xgboost.dask":
        from xgboost import dask as xgboost_dask

        def fit(X, y):
            parameters = {"objective": "binary:logistic", "max_depth": depth, "eta": rate}
            booster = xgboost_dask.train(client, parameters, xgboost_dask.DaskQuantileDMatrix(client, X, y), rounds)
            return lambda rows: booster["booster"].inplace_predict(rows) > 0.5

        return fit
    if name == "lightgbm.dask":
        from lightgbm import DaskLGBMClassifier

        model = DaskLGBMClassifier(
            n_estimators=rounds, max_depth=depth, num_leaves=2**depth, learning_rate=rate, verbose=-1
        )
        return lambda X, y: model.fit(X, y).to_local().predict
    model = getattr(fb, f"{name}Classifier")(n_estimators=rounds, max_depth=depth, learning_rate=rate)
    return lambda X, y: fb.dask.fit(model, X, y).predict


def fit(name, job):
    table, depth = job.split("@")
    X, y, X_test, y_test = tables.load(table, None)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster, direct_to_workers=True) as client:
        workers, columns = list(client.nthreads()), []
        for column in (X, y):
            blocks = np.array_split(column, 8)
            futures = [client.scatter(block, [workers[i // 4]], hash=False) for i, block in enumerate(blocks)]
            columns.append(
                da.concatenate([da.from_delayed(f, b.shape, b.dtype) for f, b in zip(futures, blocks)]).persist()
            )
        wait(columns)
        trainer(name, 1, 2, client)(
            *(column[:: len(y) // 1000].rechunk({0: 250}) for column in columns)
        )  # lazy imports
        train, fitted = trainer(name, int(depth), 200, client), []
        result = measure(lambda: fitted.append(train(*columns)))
    return result._replace(error=np.mean(fitted[0](X_test) != y_test))


if __name__ == "__main__":
    options = arguments(__doc__ + " The peak memory is the driver's.", JOBS)
    peers = {"xgboost.dask": "xgboost", "lightgbm.dask": "lightgbm"}
    for job in options.jobs:
        compare(f"fit {job}", fit, ["LogitBoost", "GentleBoost"], peers, options, job)
