"""Problems on which our trees and scikit-learn's grow alike."""

import numpy as np

import fastboost as fb


def problem(criterion, n_targets=1, n_classes=3, seed=0):
    """Weights that differ keep gains from tying. scikit-learn reads X as float32."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y = np.exp(X[:, :n_targets] / 2 + X[:, 1:2] * X[:, 2:3] / 4 + rng.normal(size=(400, n_targets)) / 2).squeeze()
    if criterion in ("gini", "entropy"):
        y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    return X, y, rng.uniform(1, 5, 400)


def tree_of(library, criterion, **settings):
    name = "DecisionTreeClassifier" if criterion in ("gini", "entropy") else "DecisionTreeRegressor"
    exact = {"max_bins": None} if library is fb else {}
    return getattr(library, name)(criterion=criterion, random_state=0, **exact, **settings)
