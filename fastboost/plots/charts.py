"""Pictures of `fastboost.diagnostics`. Each function draws on `ax`, and returns the axes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost import diagnostics
from fastboost.base.classifier import Classifier, check_classifier
from fastboost.base.supervised import SupervisedEstimator
from fastboost.plots.canvas import axes, plain


def _legend(ax: Any, handles: list, labels: Iterable[Any], **options: Any) -> Any:
    """A legend drops the labels that start with an underscore, so it is made with stand-ins, which are replaced."""
    for text, label in zip(ax.legend(handles, ["."] * len(handles), **options).get_texts(), labels):
        text.set_text(plain(label))
    return ax


def _by_round(ax: Any, curve: NDArray, **style: Any) -> Any:
    return ax.plot(np.arange(1, len(curve) + 1), curve, **style)[0]


def _bars(ax: Any, names: Iterable[Any], values: NDArray) -> Any:
    ax.barh(-np.arange(len(values)), values)
    ax.set_yticks(-np.arange(len(values)), [plain(name) for name in names])
    return ax


def error_curves(curves: diagnostics.ErrorCurves, ax: Any = None) -> Any:
    """Draw the training and validation error by round, and mark the best round.

    Each line is the mean over the folds, in a band of one standard error.

    Parameters
    ----------
    curves : ErrorCurves
        The result of `fastboost.diagnostics.error_curves`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> curves = fb.diagnostics.error_curves(fb.AdaBoostClassifier(n_estimators=20), X, y, cv=3)
    >>> ax = fb.plots.error_curves(curves)
    """
    ax = axes(ax, xlabel="round", ylabel="error")
    for label, table in (("training", curves.train), ("validation", curves.validation)):
        mean, spread = table.mean(axis=0), table.std(axis=0) / np.sqrt(max(len(table) - 1, 1))
        line = _by_round(ax, mean, label=label)
        ax.fill_between(line.get_xdata(), mean - spread, mean + spread, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.axvline(curves.best_round, color="gray", linestyle=":", label=f"best round: {curves.best_round}")
    ax.legend()
    return ax


def margins(model: Classifier, X: Any, y: Any, rounds: Iterable[int] | None = None, ax: Any = None) -> Any:
    """Draw the cumulative distribution of the margins, after several numbers of rounds.

    Parameters
    ----------
    model : classifier
        A fitted fastboost booster, bagged ensemble or tree.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels.
    rounds : iterable of int, default=None
        The numbers of rounds. None is a hundredth, a tenth and all of them.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    .. [1] R. E. Schapire, Y. Freund, P. Bartlett and W. S. Lee, "Boosting the Margin: A New Explanation for the
       Effectiveness of Voting Methods", The Annals of Statistics 26(5), 1998.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> ax = fb.plots.margins(model, X, y, rounds=[5, 20])
    """
    check_classifier(model, "margins")
    if not model.model_.n_rounds:
        raise ValueError("this model has no rounds, so every margin is 0")
    counts = sorted({max(1, model.model_.n_rounds // n) for n in (100, 10, 1)}) if rounds is None else list(rounds)
    table = diagnostics.margins(model, X, y, counts)
    ax = axes(ax, xlabel="margin", ylabel="share of rows at or below it")
    for count, row in zip(counts, table):
        ax.ecdf(row, label=f"round {count}")
    ax.axvline(0, color="gray", linestyle=":")
    ax.legend()
    return ax


def hardest_samples(model: Classifier, X: Any, y: Any, n: int = 10, ax: Any = None) -> Any:
    """Draw a bar for each of the rows with the lowest margin over the rounds, named by position and label.

    Parameters
    ----------
    model : classifier
        A fitted fastboost booster, bagged ensemble or tree.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels.
    n : int, default=10
        How many rows to show.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> ax = fb.plots.hardest_samples(model, X, y, n=5)
    """
    rows, values = diagnostics.hardest_samples(model, X, y, n)
    names = (f"row {row}: {label}" for row, label in zip(rows, np.ravel(y)[rows]))
    return _bars(axes(ax, xlabel="mean margin over the rounds"), names, values)


def cost_curves(costs: Iterable[Any] | None = None, ax: Any = None) -> Any:
    """Draw costs against the margin, beside the 0/1 loss.

    Parameters
    ----------
    costs : iterable of str or MarginCost, default=None
        The costs, by name or as instances. None is all of `fastboost.costs.names()`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> ax = fb.plots.cost_curves(["exponential", "logistic"])
    """
    grid, curves = diagnostics.cost_curves(costs)
    ax = axes(ax, xlabel="margin", ylabel="cost, scaled to 1 at margin 0")
    first, *others = curves.values()
    lines = [*ax.plot(grid, first, color="black"), *(ax.plot(grid, curve)[0] for curve in others)]
    ax.set_ylim(-0.1, 4)  # The exponential cost would dwarf the others.
    return _legend(ax, lines, curves)


def convergence(costs: Mapping[str, NDArray], ax: Any = None) -> Any:
    """Draw each optimizer's training cost by round, on a logarithmic scale.

    Parameters
    ----------
    costs : mapping of str to ndarray
        The result of `fastboost.diagnostics.convergence`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> ax = fb.plots.convergence(fb.diagnostics.convergence(X, y, n_estimators=10))
    """
    ax = axes(ax, xlabel="round", ylabel="training cost", yscale="log")
    return _legend(ax, [_by_round(ax, curve) for curve in costs.values()], costs)


def bias_variance(results: Mapping[Any, diagnostics.BiasVariance], ax: Any = None) -> Any:
    """Draw the mean error, bias and variance for each value of some setting, such as the depth.

    Parameters
    ----------
    results : mapping
        For each value, the result of `fastboost.diagnostics.bias_variance`.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> results = {}
    >>> for depth in (1, 4):
    ...     tree = fb.DecisionTreeClassifier(max_depth=depth)
    ...     results[depth] = fb.diagnostics.bias_variance(tree, X[::2], y[::2], X[1::2], y[1::2], n_resamples=5)
    >>> ax = fb.plots.bias_variance(results)
    """
    ax = axes(ax, ylabel="mean over the test rows")
    means = np.array([[part.mean() for part in result] for result in results.values()])
    ax.plot(means, marker="o", label=diagnostics.BiasVariance._fields)
    ax.set_xticks(range(len(results)), [plain(setting) for setting in results])
    ax.legend()
    return ax


def oob_curve(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """Draw the out-of-bag error against the number of members.

    Parameters
    ----------
    model : classifier or regressor
        A fitted bagged ensemble or forest.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows that it was fitted to, in the same order.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels or targets.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> forest = fb.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> ax = fb.plots.oob_curve(forest, X, y)
    """
    curve = diagnostics.oob_curve(model, X, y)
    ax = axes(ax, xlabel="members", ylabel="out-of-bag error")
    _by_round(ax, curve)
    return ax


def importances(model: SupervisedEstimator, n: int = 20, ax: Any = None) -> Any:
    """Draw a bar for each of the most important features.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost model whose members are its own trees or stumps.
    n : int, default=20
        The most features to show.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> ax = fb.plots.importances(model, n=5)
    """
    names, values = diagnostics.importances(model)
    return _bars(axes(ax, xlabel="importance"), names[:n], values[:n])


def step_function(model: SupervisedEstimator, feature: int | str, ax: Any = None) -> Any:
    """Draw what one feature adds to a stump booster's score, with a line for each class if there are more than two.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost booster with ``max_depth=1``.
    feature : int or str
        The position or the name of a feature that some stump splits on.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> names, _ = fb.diagnostics.importances(model)
    >>> ax = fb.plots.step_function(model, names[0])
    """
    functions = diagnostics.step_functions(model)[1]
    step = next((function for function in functions if feature in (function.feature, function.name)), None)
    if step is None:
        raise ValueError(
            f"no stump splits on {feature!r}; those in use are {[function.name for function in functions]}"
        )
    ax = axes(ax, xlabel=plain(step.name), ylabel="added to the score")
    if step.categories is not None:
        lines = ax.plot(np.concatenate([step.values, [step.missing]]), marker="o", linestyle="")
        ax.set_xticks(range(len(step.values) + 1), [*map(plain, step.categories), "(missing)"], rotation=45, ha="right")
    else:
        finite = np.isfinite(step.thresholds)
        edges = step.thresholds[finite] if finite.any() else np.zeros(1)
        # The first and the last step have no end, so each is drawn a tenth of the range wide.
        pad = np.ptp(edges) / 10 or abs(edges[0]) / 10 or 1.0
        edges = np.concatenate([[edges[0] - pad], edges, [edges[-1] + pad]])
        lines = ax.step(edges, step.values[np.searchsorted(step.thresholds, edges)], where="pre")
    ax.axhline(0, color="gray", linestyle=":")
    return _legend(ax, lines, model.classes_) if isinstance(model, Classifier) and len(lines) > 1 else ax
