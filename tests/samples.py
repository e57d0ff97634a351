"""Data for the tests."""

import functools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastboost as fb

CLASSIFIERS = [name for name in fb.__all__ if name.endswith("Classifier")]
REGRESSORS = [name for name in fb.__all__ if name.endswith("Regressor")]
DATA = Path(os.environ.get("FASTBOOST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in the folder that FASTBOOST_DATA names")
    return DATA / name


def disc(n, seed=0):
    X = np.random.default_rng(seed).standard_normal((n, 2))
    return X, (X**2).sum(axis=1) > 1.4


def noisy(n, n_features, seed=0, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, n_features)).astype(np.float32)
    signal = X[:, 0] + X[:, 1] ** 2 - X[:, -1] * X[:, 0] + rng.standard_normal(n)
    return X, np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)


@functools.cache
def hastie(flipped=0.0):
    X = np.random.RandomState(0).normal(size=(12000, 10))  # as scikit-learn's make_hastie_10_2 draws them
    y = np.where((X**2).sum(axis=1) > 9.34, 1.0, -1.0)
    X, train = X.astype(np.float32), y[:2000].copy()
    train[np.random.RandomState(0).permutation(2000)[: round(flipped * 2000)]] *= -1
    return X[:2000], train, X[2000:], y[2000:]


def hastie_error(model, flipped=0.0):
    X, y, X_test, y_test = hastie(flipped)
    return 100 * (1 - model.fit(X, y).score(X_test, y_test))


def awkward_column(rng, n):
    """Ties, constants, infinities, NaN, and neighbouring or huge values."""
    makers = [
        lambda: rng.standard_normal(n),
        lambda: rng.standard_normal(n).astype(np.float32).astype(float),
        lambda: rng.integers(0, rng.integers(1, 12), n).astype(float),
        lambda: rng.standard_normal(n).round(1),
        lambda: np.where(rng.random(n) < 0.85, 0.0, rng.standard_normal(n)),
        lambda: np.where(rng.random(n) < 0.1, -1e300, 1 + rng.integers(0, n, n) * 2.0**-52),
        lambda: 2.0**53 - rng.integers(0, n, n),
        lambda: rng.choice([-np.inf, -1.7e308, -0.0, 0.0, 5e-324, 1.7e308, np.inf], n),
    ]
    column = makers[rng.integers(len(makers))]()
    column[rng.random(n) < rng.choice([0, 0, 0, 0.1, 0.6, 1])] = np.nan
    return column


def mixed_table(n, n_classes, seed=0):
    """Numbers, NaN, few and many categories, and codes, which all matter. Seeds above 0 bring new towns and codes."""
    X, _ = noisy(n, 3, seed)
    rng = np.random.default_rng(seed)
    towns, sizes = rng.integers(0, 70 + (seed > 0), n), rng.integers(0, 4, n)
    table = pd.DataFrame(
        {"a": X[:, 0].astype(float), "b": np.where(X[:, 2] > 0.8, np.nan, X[:, 1]), "c": X[:, 2].round()}
    )
    table["town"], table["size"] = [f"t{town}" for town in towns], np.array(["S", "M", None, "L"])[sizes]
    codes = rng.integers(0, 9 + (seed > 0), n)
    table["code"] = (7 * codes + 3).astype(str)
    signal = (
        X[:, 0] + X[:, 1] * (X[:, 2] < 0.8) + 2 * np.sin(towns) + sizes % 2 + 2 * (codes % 2) + rng.normal(0, 0.5, n)
    )
    return table, np.array([*"wxyz"])[np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)]


def coded_table(n, seed=0):
    """A number and two columns of codes, few and many, which all matter. Seeds above 0 bring new codes."""
    rng = np.random.default_rng(seed)
    x, few, many = rng.standard_normal(n), rng.integers(6 + seed, size=n), rng.integers(40 + 5 * seed, size=n)
    X = np.column_stack([x, 3 * few + 2, 1_000_003 * many + 1])
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, x + 2 * (few % 2) - 1 + 2 * np.sin(many) + rng.normal(0, 0.3, n)


def products(n, n_codes, n_classes=2, seed=0):
    """Each product code has a fixed random label. The number beside it is noise."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_codes, size=n)
    table = pd.DataFrame({"product": [f"p{code}" for code in codes], "x": rng.standard_normal(n)})
    return table, rng.integers(n_classes, size=n_codes)[codes]


def real_table(name, n_rows=None):
    """Training and test rows of an open table."""
    table = pd.read_csv(data_path(f"tabular/{name}.csv.gz")).sample(frac=1, random_state=0)[:n_rows]
    X, y, n = table.drop(columns="label"), table["label"].to_numpy(), len(table) * 7 // 10
    return X[:n], y[:n], X[n:], y[n:]


def brief(name, **parameters):
    """A classifier that is quick to fit, with those of the parameters that it takes."""
    model = getattr(fb, name)(random_state=0)
    parameters = {"n_estimators": 12, "max_iter": parameters.get("n_estimators", 12), "n_members": 2} | parameters
    return model.set_params(**{key: value for key, value in parameters.items() if key in model.get_params()})


def wavy(n, n_features=4, seed=0):
    """A noisy number that depends on the first three features. The values suit float32, as scikit-learn needs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, n_features)).astype(np.float32).astype(float)
    return X, 2 * X[:, 0] + np.sin(3 * X[:, 1]) + X[:, 0] * X[:, 2] + rng.normal(0, 0.3, n)
