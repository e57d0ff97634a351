"""What refitting on other rows shows. scikit-learn splits the rows and runs the fits."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.base.classifier import Classifier
from fastboost.base.parameters import generator, integer, is_integer
from fastboost.data.targets import check_labels, encode_labels, indices_among
from fastboost.diagnostics.rows import staged_errors


class ErrorCurves(NamedTuple):
    """Errors with a row for each fold and a column for each round. A fit that ended early keeps its last error."""

    train: NDArray
    validation: NDArray

    @property
    def best_round(self) -> int:
        """The number of rounds with the least mean validation error; the first, if several tie."""
        return int(self.validation.mean(axis=0).round(12).argmin()) + 1


def _take(X: Any, rows: NDArray) -> Any:
    from sklearn.utils import _safe_indexing  # public, despite its name

    return None if X is None else _safe_indexing(X, rows)


def error_curves(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 0.5,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: int | None = 0,
) -> ErrorCurves:
    """Training and validation error by round, from one fit of a copy of `estimator` for each fold.

    `cv` is the share of a stratified hold-out, a number of shuffled stratified folds, or a scikit-learn splitter,
    which may use `groups`.
    """
    selection = require("sklearn.model_selection", "error_curves", "scikit-learn")
    from sklearn.base import clone

    if isinstance(cv, float):
        cv = selection.StratifiedShuffleSplit(1, test_size=cv, random_state=random_state)
    elif is_integer(cv):
        cv = selection.StratifiedKFold(cv, shuffle=True, random_state=random_state)
    X, y, weights = require("sklearn.utils", "error_curves").indexable(X, y, sample_weight)
    curves = []
    for fold in selection.check_cv(cv).split(X, y, groups):
        parts = [[_take(array, rows) for array in (X, y, weights)] for rows in fold]
        model, steps = clone(estimator), getattr(estimator, "steps", None)
        if steps:  # a pipeline
            if len(steps) > 1:
                before = model[:-1]
                parts[0][0], parts[1][0] = before.fit_transform(*parts[0][:2]), before.transform(parts[1][0])
            model = model[-1]
        if not isinstance(model, Classifier):
            raise TypeError(
                f"expected a fastboost classifier, or a pipeline that ends in one; got {type(model).__name__}"
            )
        fitted: Any = cast(Any, model).fit(*parts[0])
        curves += [
            staged_errors(fitted, *part) if fitted.model_.n_rounds else [1 - fitted.score(*part)] for part in parts
        ]
    longest = max(map(len, curves))
    table = np.array([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves])
    return ErrorCurves(table[::2], table[1::2])


class BiasVariance(NamedTuple):
    """One value for each test row. The bias includes the noise in its label.

    Under the squared loss, error = bias + variance. Under the 0/1 loss, variance helps where the usual answer is
    wrong: with two classes, error = bias + (1 - 2 bias) variance.
    """

    error: NDArray
    bias: NDArray
    variance: NDArray


def bias_variance(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    n_resamples: int = 30,
    loss: str = "zero_one",
    random_state: Any = 0,
) -> BiasVariance:
    """Split the test error of any classifier, over copies fitted to stratified bootstrap samples of X and y.

    `loss` is "zero_one", or "squared" for half the squared distance of the probabilities from the label.
    """
    if loss not in ("zero_one", "squared") or not integer(2).accepts(n_resamples):
        raise ValueError(
            f"loss must be 'zero_one' or 'squared', and n_resamples 2 or more; got {loss!r}, {n_resamples!r}"
        )
    utils, draws = require("sklearn.utils", "bias_variance", "scikit-learn"), generator(random_state)
    from sklearn.base import clone

    classes, labels = encode_labels(check_labels(y, len(y)))
    one_hot = np.eye(len(classes))
    truth = one_hot[indices_among(classes, check_labels(y_test, np.shape(X_test)[0], "y_test"), "y_test")]
    mean, square = np.zeros((2, *truth.shape))
    for seed in draws.integers(2**31, size=n_resamples):
        model = clone(estimator).fit(*utils.resample(X, y, stratify=labels, random_state=seed))
        if loss == "squared":
            answers = model.predict_proba(X_test) @ one_hot[indices_among(classes, model.classes_, "classes_")]
        else:
            answers = one_hot[indices_among(classes, model.predict(X_test), "a prediction")]
        mean, square = mean + answers, square + answers**2
    mean, square = mean / n_resamples, square / n_resamples
    if loss == "squared":
        bias, variance = np.sum((mean - truth) ** 2, axis=1) / 2, np.sum(square - mean**2, axis=1).clip(min=0) / 2
        return BiasVariance(bias + variance, bias, variance)
    is_right = truth[np.arange(len(truth)), mean.argmax(axis=1)]
    return BiasVariance(1 - np.sum(mean * truth, axis=1), 1 - is_right, 1 - mean.max(axis=1))
