"""Makes model_files/VERSION/models.zip. Run `python -c "import old_models; old_models.write()"` in this folder, with
the last release of that format version installed."""

import datetime as dt
import io
import pickle
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import fastboost as fb
from fastboost.cascade import BoostedCascade
from fastboost.persistence.saving import VERSION


class OwnForest(fb.RandomForestClassifier):
    pass


class OwnBooster(fb.LogitBoostClassifier):
    pass


class Centroids:
    """A base learner whose pickle depends on no other library."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.centres = np.array([np.nan_to_num(X[y == label, 0]).mean() for label in self.classes_])
        return self

    def predict_proba(self, X):
        shares = np.exp(-((np.nan_to_num(X[:, :1]) - self.centres) ** 2))
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


BRIEF = {"n_estimators": 3, "random_state": 0}
MODELS = {
    **{name: lambda name=name: getattr(fb, f"{name}Classifier")(max_depth=2, **BRIEF) for name in [
        "AdaBoost", "AnyBoost", "ArcX4", "BrownBoost", "CGBoost", "DoomII", "GentleBoost", "LogitBoost", "MadaBoost",
        "RUSBoost", "RandomForest", "RealAdaBoost", "RobustBoost", "TotalBoost",
    ]},
    "LPBoost": lambda: fb.LPBoostClassifier(nu=0.9, **BRIEF),
    "tree": lambda: fb.DecisionTreeClassifier(max_depth=4, random_state=0),
    "bagging": lambda: fb.BaggingClassifier(fb.DecisionTreeClassifier(max_depth=2), max_features=0.7, **BRIEF),
    "objects": lambda: fb.AnyBoostClassifier(fb.costs.Logistic(0.1), fb.optimizers.ConjugateGradient(), **BRIEF),
    "cascade": lambda: BoostedCascade(n_stages=2, max_weak_count=3, min_hit_rate=0.9),
    "own forest": lambda: OwnForest(max_depth=2, **BRIEF),
    "own booster": lambda: OwnBooster(**BRIEF),
    "foreign bagging": lambda: fb.BaggingClassifier(Centroids(), **BRIEF),
    "foreign SAMME": lambda: fb.AdaBoostClassifier(Centroids(), **BRIEF),
    "foreign SAMME.R": lambda: fb.RealAdaBoostClassifier(estimator=Centroids(), multi_class="samme.r", **BRIEF),
    "foreign Gentle": lambda: fb.GentleBoostClassifier(estimator=Centroids(), **BRIEF),
}  # fmt: skip
SINCE_VERSION_2 = {
    **{name: lambda name=name: getattr(fb, name)(**BRIEF) for name in [
        "AdaBoostRegressor", "AnyBoostRegressor", "GradientBoostingClassifier", "GradientBoostingRegressor",
    ]},
    "forest regressor": lambda: fb.RandomForestRegressor(max_depth=3, monotonic_cst={"x": 1}, **BRIEF),
    "extra trees": lambda: fb.ExtraTreesClassifier(max_depth=3, **BRIEF),
    "hist quantile": lambda: fb.HistGradientBoostingRegressor("quantile", quantile=0.8, max_iter=3, random_state=0),
    "hist classes": lambda: fb.HistGradientBoostingClassifier(max_iter=3, interaction_cst="pairwise"),
    "symmetric": lambda: fb.LogitBoostClassifier(symmetric=True, max_depth=3, multi_class="multi_output", **BRIEF),
    "auto classes": lambda: fb.AutoBoostClassifier(n_members=2, random_state=0),
    "auto quantile": lambda: fb.AutoBoostRegressor(fb.costs.Quantile(0.8), n_members=2, random_state=0),
}  # fmt: skip


def table(seed):
    """Version 1 took all but the first two columns for categories."""
    draws = np.random.RandomState(seed).randint(12 + seed, size=(8, 300))
    X = pd.DataFrame(
        {
            "x": draws[0] / 4,
            "moment": pd.Timestamp("2024") + pd.to_timedelta(draws[1], "D"),
            "fractions": (draws[2] / 8).astype(str),
            "codes": (draws[3] + 10).astype(str),
            "dates": [f"2024-01-{day + 1:02}" for day in draws[4]],
            "spans": pd.Series([dt.timedelta(hours=hours) for hours in draws[5].tolist()], dtype=object),
            "sizes": pd.Categorical([*"ABCDEFGHIJKLM"], ordered=True).take(draws[6]),
            "towns": [f"town {a}-{b}" + " " * (seed * (a % 2)) for a, b in zip(draws[7], draws[0] % 3)],
        }
    )
    signal = draws[0] + 3 * (draws[1:] % 3 == 0).sum(axis=0)
    return X, (signal > 10).astype(int) + (signal > 15)


def answers(model):
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    return getattr(model, method)(table(1)[0][:60])


def write():
    path, (X, y) = Path(__file__).parent / "model_files" / str(VERSION) / "models.zip", table(0)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive, tempfile.TemporaryDirectory() as folder:
        for name, make in (MODELS | SINCE_VERSION_2).items():
            stop = {"callback": lambda progress: progress.round == 3} if name.startswith("auto") else {}
            model = make().fit(X, y > 0 if name == "cascade" else y, **stop)
            np.save(expected := io.BytesIO(), answers(model))
            archive.writestr(f"{name}.npy", expected.getvalue())
            archive.writestr(f"{name}.pickle", pickle.dumps(model))
            if not name.startswith(("own", "foreign")):
                model.save(f"{folder}/model")
                archive.write(f"{folder}/model", f"{name}.fb")
