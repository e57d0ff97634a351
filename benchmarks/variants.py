"""The boosters that no peer has, beside scikit-learn's AdaBoost at the same number of rounds."""

import numpy as np
import tables
from harness import arguments, compare, measure

import fastboost as fb

FAST = {
    "BrownBoost": {"target_error": 0.1},
    "RobustBoost": {"target_error": 0.1},
    "RUSBoost": {},
    "DoomII": {},
    "ArcX4": {},
}
CORRECTIVE = {"LPBoost": {}, "TotalBoost": {}}
JOBS = {"100000x50@200": FAST, "20000x120@100": FAST, "2000x10@400": CORRECTIVE, "20000x10@400": CORRECTIVE}


def fit(name, job, options):
    table, rounds = job.split("@")
    X, y, X_test, y_test = tables.load(table, None)
    if name in JOBS[job]:
        model = getattr(fb, f"{name}Classifier")(n_estimators=int(rounds), n_jobs=options.threads, **JOBS[job][name])
    else:
        from sklearn.ensemble import AdaBoostClassifier

        model = AdaBoostClassifier(n_estimators=int(rounds))
    result = measure(lambda: model.fit(X, y))
    if getattr(model, "n_estimators_", int(rounds)) < int(rounds):
        print(f"{name} finished after {model.n_estimators_} rounds")
    return result._replace(error=np.mean(model.predict(X_test) != y_test))


if __name__ == "__main__":
    options = arguments(__doc__, list(JOBS))
    for job in options.jobs:
        compare(f"fit {job}", fit, JOBS[job], {"scikit-learn AdaBoost": "sklearn"}, options, job, options)
