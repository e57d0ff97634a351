"""Regressors beside their peers. The test loss is the RMSE, or for the quantile jobs the mean pinball loss."""

import numpy as np
import peers
import tables
from harness import arguments, compare, measure
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error

import fastboost as fb

QUANTILE = 0.9
TABLES = ["casp", "diamonds", "1000000x28"]
BOOSTED = ["squared", "squared-255", "squared-depth6", "quantile", "monotone"]
#: The jobs that time a class beside its namesake in another module
NAMESAKES = {
    "forest": ("RandomForestRegressor", "sklearnex"),
    "extra-trees": ("ExtraTreesRegressor", "sklearnex"),
    "gradient-boosting": ("GradientBoostingRegressor", "sklearn"),
    "adaboost": ("AdaBoostRegressor", "sklearn"),
}


def booster(name, job, directions, threads):
    """100 rounds at a rate of 0.1, of 31 leaves unless the job says otherwise."""
    depth, leaves = {"squared-255": (None, 255), "squared-depth6": (6, None)}.get(job, (None, 31))
    if name == "fastboost":
        model = fb.HistGradientBoostingRegressor(max_depth=depth, max_leaf_nodes=leaves, early_stopping=False)
        model.set_params(n_jobs=threads)
    else:
        model = peers.booster(name, 100, depth, 0.1, threads, leaves, "Regressor")
    if name.startswith("LightGBM"):
        quantile, monotone = {"objective": "quantile", "alpha": QUANTILE}, {"monotone_constraints": directions}
    elif name in ("XGBoost", "hessboost"):
        quantile = {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE}
        if name == "hessboost":
            quantile["params"] = {"quantile_alpha": quantile.pop("quantile_alpha")}
        monotone = {"monotone_constraints": tuple(directions)}
    else:
        quantile, monotone = {"loss": "quantile", "quantile": QUANTILE}, {"monotonic_cst": directions}
    return model.set_params(**{"quantile": quantile, "monotone": monotone}.get(job, {}))


def make(name, job, X, y, threads):
    if job in BOOSTED:
        # The three features that go most with the target are held to that direction.
        correlations = np.nan_to_num(np.corrcoef(X[:5000].T, y[:5000])[-1, :-1])
        directions = np.sign(correlations) * (np.abs(correlations) >= np.sort(np.abs(correlations))[-3])
        return booster(name, job, directions.astype(int).tolist(), threads)
    kind, module = NAMESAKES[job]
    model = peers.load("fastboost" if name == "fastboost" else f"{module}.ensemble", kind)(random_state=0)
    if module == "sklearnex":  # 100 full trees of a million rows would not fit in memory
        model.set_params(n_estimators=100 if len(X) < 200_000 else 10)
    return model.set_params(n_jobs=threads) if "n_jobs" in model.get_params() else model


def fit(name, job, table, options):
    X, y, X_test, y_test = tables.load_regression(table, options.data)
    make(name, job, X, y, options.threads).fit(X[:100], y[:100])  # finishes lazy imports
    model = make(name, job, X, y, options.threads)
    result, predicted = measure(lambda: model.fit(X, y)), model.predict(X_test)
    if job == "quantile":
        return result._replace(loss=mean_pinball_loss(y_test, predicted, alpha=QUANTILE))
    return result._replace(loss=root_mean_squared_error(y_test, predicted))


if __name__ == "__main__":
    options = arguments(__doc__, [*BOOSTED, *NAMESAKES], tables=f"comma-separated; the default is {','.join(TABLES)}")
    for job in options.jobs:
        module = NAMESAKES.get(job, (None, None))[1]
        rivals = {"sklearn": {"scikit-learn": module}, "sklearnex": {"scikit-learn-intelex": module}}
        for table in options.tables.split(",") if options.tables else TABLES:
            if tables.is_available(table, options.data):
                peer_set = rivals.get(module, peers.HISTOGRAM)
                compare(f"fit {job}, {table}", fit, ["fastboost"], peer_set, options, job, table, options)
