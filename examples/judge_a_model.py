"""The diagnostics, on scikit-learn's breast-cancer data with ten labels flipped."""

import numpy as np
from common import parser, save
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer

import fastboost as fb
from fastboost import diagnostics, plots

folder = parser(__doc__).parse_args().figures
X, y = load_breast_cancer(return_X_y=True, as_frame=True)
flipped = np.random.default_rng(0).choice(len(y), 10, replace=False)
y = np.where((y == 1) ^ y.index.isin(flipped), "benign", "malignant")
booster = fb.AdaBoostClassifier(n_estimators=300).fit(X, y)
print(f"{np.isin(diagnostics.hardest_samples(booster, X, y)[0], flipped).sum()} of the 10 hardest rows were flipped")

figure = Figure(figsize=(13, 13), layout="constrained")
ax = figure.subplot_mosaic(
    [["errors", "margins", "hardest"], ["costs", "optimizers", "oob"], ["importances", "step", "step"], ["tree"] * 3]
)
plots.error_curves(diagnostics.error_curves(booster, X, y, cv=5), ax["errors"]).set_title("error_curves")
plots.margins(booster, X, y, ax=ax["margins"]).set_title("margins")
plots.hardest_samples(booster, X, y, ax=ax["hardest"]).set_title("hardest_samples")
plots.cost_curves(ax=ax["costs"]).set_title("cost_curves")
plots.convergence(diagnostics.convergence(X, y, n_estimators=200), ax["optimizers"]).set_title("convergence")
plots.oob_curve(fb.RandomForestClassifier(random_state=0).fit(X, y), X, y, ax["oob"]).set_title("oob_curve")
plots.importances(booster, 10, ax["importances"]).set_title("importances")
plots.step_function(booster, "worst area", ax["step"]).set_title("step_function")
plots.tree(fb.DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, y), ax=ax["tree"]).set_title("tree")
save(figure, folder, "diagnostics")
