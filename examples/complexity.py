"""Boosting beside logistic regression, and error, bias and variance against a tree's depth and a booster's rounds."""

import numpy as np
from common import parser, save
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import fastboost as fb


def ring(n, seed):
    """One class lies mostly inside a circle, which is off centre."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 2))
    return X, rng.logistic(scale=0.4, size=n) > ((X - 0.3) ** 2).sum(axis=1) - 2


def boundaries(X, y, X_test, y_test):
    figure = Figure(figsize=(12, 4), layout="constrained")
    costs, *maps = figure.subplots(1, 3)
    fb.plots.cost_curves(["logistic", "exponential"], costs).set_title("Both descend a cost of the margin")
    grid = np.meshgrid(*[np.linspace(-2, 2, 200)] * 2)
    models = {"Logistic regression": LogisticRegression(), "LogitBoost": fb.LogitBoostClassifier(learning_rate=0.5)}
    print("| Model | Test error, % |\n|---|---|")
    for ax, (name, model) in zip(maps, models.items()):
        error = 1 - model.fit(X, y).score(X_test, y_test)
        print(f"| {name} | {100 * error:.1f} |")
        chances = model.predict_proba(np.reshape(grid, (2, -1)).T)[:, 1].reshape(200, 200)
        ax.contourf(*grid, chances, np.linspace(0, 1, 11), cmap="coolwarm", alpha=0.5)
        ax.contour(*grid, chances, [0.5], colors="black")
        ax.scatter(*X.T, c=y, cmap="coolwarm", s=8)
        ax.set_title(f"{name}: {error:.1%} test error")
    return figure


def complexity(X, y, X_test, y_test):
    figure = Figure(figsize=(11, 7), layout="constrained")
    families = {
        "depth of one tree": {
            depth: fb.DecisionTreeClassifier(max_depth=depth) for depth in (1, 2, 3, 4, 6, 8, 12, 20)
        },
        "rounds of Gentle AdaBoost": {
            n: fb.GentleBoostClassifier(n_estimators=n) for n in (1, 3, 10, 30, 100, 300, 1000)
        },
    }
    for (errors, parts), (label, models) in zip(figure.subplots(2, 2), families.items()):
        table = [[1 - m.fit(X, y).score(*rows) for rows in ((X, y), (X_test, y_test))] for m in models.values()]
        errors.plot(list(map(str, models)), table, marker="o", label=["training", "test"])
        errors.set(xlabel=label, ylabel="error")
        errors.legend()
        splits = {
            size: fb.diagnostics.bias_variance(m, X, y, X_test, y_test, loss="squared") for size, m in models.items()
        }
        fb.plots.bias_variance(splits, parts).set(xlabel=label, ylabel="squared loss")
    return figure


if __name__ == "__main__":
    folder, data = parser(__doc__).parse_args().figures, (*ring(500, 0), *ring(5000, 1))
    save(boundaries(*data), folder, "boundaries")
    save(complexity(*data), folder, "complexity")
