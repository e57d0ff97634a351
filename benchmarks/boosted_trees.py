"""LogitBoost's trees beside every histogram booster that is installed: 100 rounds at a rate of 0.1.

A job is TABLE@SHAPE. The shape is a number of leaves, or "depth" and a number.
"""

import peers
import tables
from harness import arguments, compare, measure, with_quality

import fastboost as fb

LARGE = [f"{table}@{shape}" for table in ("flights", "1000000x28") for shape in ("31", "255", "depth6")]
OTHERS = ["2000x20", "spambase", "30000x50", "satimage", "covertype-50k", "letter", "5000x1000", "adult+frame", "text"]
VARIANTS = {"fastboost": {}, "fastboost, one thread": {"n_jobs": 1}, "fastboost, subsample=0.2": {"subsample": 0.2}}


def make(name, shape, threads):
    depth, leaves = (int(shape.removeprefix("depth")), None) if shape.startswith("depth") else (None, int(shape))
    if name not in VARIANTS:
        return peers.booster(name, 100, depth, 0.1, threads, leaves)
    model = fb.LogitBoostClassifier(n_estimators=100, learning_rate=0.1, max_depth=depth, max_leaf_nodes=leaves)
    return model.set_params(random_state=0, **{"n_jobs": threads} | VARIANTS[name])


def fit(name, table, shape, options):
    X, y, X_test, y_test = tables.load(table, options.data)
    make(name, "2", options.threads).fit(*tables.load("200x5", None)[:2])  # finishes lazy imports
    model = make(name, shape, options.threads)
    return with_quality(measure(lambda: model.fit(X, y)), model, X_test, y_test)


if __name__ == "__main__":
    options = arguments(__doc__, [*LARGE, *(f"{table}@31" for table in OTHERS)])
    for job in options.jobs:
        table, shape = job.split("@")
        ours = list(VARIANTS) if job in LARGE and shape == "31" else ["fastboost"]
        # scikit-learn's booster takes no sparse input.
        rivals = {name: module for name, module in peers.HISTOGRAM.items() if (table, module) != ("text", "sklearn")}
        if tables.is_available(table, options.data):
            compare(f"fit {job}", fit, ours, rivals, options, table, shape, options)
