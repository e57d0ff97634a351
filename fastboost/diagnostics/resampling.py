"""What refitting on other rows shows. scikit-learn splits the rows and runs the fits."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import require
from fastboost.base.parameters import generator, integer, is_integer
from fastboost.base.regressor import Regressor
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.targets import check_labels, check_numbers, encode_labels, indices_among
from fastboost.diagnostics.rows import error_of, squared_errors, staged_errors


class ErrorCurves(NamedTuple):
    """Errors by fold and by round, from `error_curves`. A fit that ended early keeps its last error.

    Attributes
    ----------
    train : ndarray of shape (n_folds, n_rounds)
        The error on the rows that each fold was fitted to.
    validation : ndarray of shape (n_folds, n_rounds)
        The error on each fold's held-out rows.

    Examples
    --------
    >>> import numpy as np
    >>> from fastboost.diagnostics import ErrorCurves
    >>> ErrorCurves(train=np.array([[0.3, 0.1, 0.0]]), validation=np.array([[0.3, 0.2, 0.25]])).best_round
    2
    """

    train: NDArray
    validation: NDArray

    @property
    def best_round(self) -> int:
        """The number of rounds with the least mean validation error; the first, if several tie."""
        means = self.validation.mean(axis=0)
        return int(np.argmax(means <= means.min() * (1 + 1e-12))) + 1  # Means that differ by rounding alone tie.


def _take(X: Any, rows: NDArray) -> Any:
    from sklearn.utils import _safe_indexing  # It is public, despite its name.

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
    """Measure the training and validation error after each round, with one fit for each fold.

    A regressor's error is the mean squared error, whatever its cost. This needs scikit-learn.

    Parameters
    ----------
    estimator : classifier, regressor or Pipeline
        A fastboost estimator, or a pipeline that ends in one. Copies of it are fitted.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels or targets.
    cv : float, int or splitter, default=0.5
        The share of the rows for one hold-out, a number of shuffled folds, or any scikit-learn splitter. The first two
        are stratified for a classifier.
    groups : array-like of shape (n_samples,), default=None
        The group of each row, for a splitter that needs them.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row, in the fits and in the errors.
    random_state : int or None, default=0
        Seeds the split, if `cv` is a number.

    Returns
    -------
    ErrorCurves
        The `train` and `validation` errors by fold and round, and the `best_round`.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> curves = fb.diagnostics.error_curves(fb.AdaBoostClassifier(n_estimators=20), X, y, cv=3)
    >>> curves.validation.shape
    (3, 20)
    >>> curves.best_round > 1
    True
    """
    selection = require("sklearn.model_selection", "error_curves", "scikit-learn")
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    if not isinstance(last, SupervisedEstimator):
        raise TypeError(f"expected a fastboost estimator, or a pipeline that ends in one; got {type(last).__name__}")
    has_classes = not isinstance(last, Regressor)
    if isinstance(cv, float):
        splitter = selection.StratifiedShuffleSplit if has_classes else selection.ShuffleSplit
        cv = splitter(1, test_size=cv, random_state=random_state)
    elif is_integer(cv):
        splitter = selection.StratifiedKFold if has_classes else selection.KFold
        cv = splitter(cv, shuffle=True, random_state=random_state)
    X, y, weights = require("sklearn.utils", "error_curves").indexable(X, y, sample_weight)
    curves = []
    for fold in selection.check_cv(cv).split(X, y, groups):
        train, validation = ([_take(array, rows) for array in (X, y, weights)] for rows in fold)
        curves += _fold_errors(estimator, train, validation)
    longest = max(map(len, curves))
    table = np.array([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves])
    return ErrorCurves(table[::2], table[1::2])


def _fold_errors(estimator: Any, train: list, validation: list) -> list:
    """The errors by round on both parts of a fold. Each part is its X, y and weights."""
    from sklearn.base import clone

    model = clone(estimator)
    if steps := getattr(model, "steps", None):  # A pipeline has no staged predictions, so it is taken apart.
        if len(steps) > 1:
            transformers = model[:-1]
            train = [transformers.fit_transform(*train[:2]), *train[1:]]
            validation = [transformers.transform(validation[0]), *validation[1:]]
        model = model[-1]
    fitted = model.fit(*train)
    if not fitted.model_.n_rounds:
        return [[error_of(fitted, fitted.predict(X), y, weights)] for X, y, weights in (train, validation)]
    return [staged_errors(fitted, *part) for part in (train, validation)]


class BiasVariance(NamedTuple):
    """The parts of each test row's error, from `bias_variance`.

    Under the squared loss, error = bias + variance. Under the 0/1 loss, variance helps where the usual answer is wrong:
    with two classes, error = bias + (1 - 2 bias) variance.

    Attributes
    ----------
    error : ndarray of shape (n_test_samples,)
        The mean loss of the fits.
    bias : ndarray of shape (n_test_samples,)
        The loss of their usual answer. It includes the noise in the label or target.
    variance : ndarray of shape (n_test_samples,)
        The mean loss of the fits against their usual answer.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> tree = fb.DecisionTreeClassifier(random_state=0)
    >>> error, bias, variance = fb.diagnostics.bias_variance(tree, X[::2], y[::2], X[1::2], y[1::2], n_resamples=5)
    >>> bool(abs(error - (bias + (1 - 2 * bias) * variance)).max() < 1e-12)
    True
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
    loss: str = "auto",
    random_state: Any = 0,
) -> BiasVariance:
    """Split a model's test error into bias and variance, by refitting it to bootstrap samples.

    A classifier's samples are stratified. This needs scikit-learn.

    Parameters
    ----------
    estimator : classifier or regressor
        Any that scikit-learn can clone. Copies of it are fitted.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows to draw the samples from.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels or targets.
    X_test : array-like, sparse matrix or data frame of shape (n_test_samples, n_features)
        The rows to measure the error on.
    y_test : array-like of shape (n_test_samples,) or (n_test_samples, n_outputs)
        Their labels or targets.
    n_resamples : int, default=30
        The number of fits, from 2 up.
    loss : {"auto", "zero_one", "squared"}, default="auto"
        A regressor has the squared error alone, averaged over its outputs. For a classifier, "auto" is "zero_one", and
        "squared" is half the squared distance of the predicted probabilities from the label's one-hot vector.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the samples.

    Returns
    -------
    BiasVariance
        The `error`, `bias` and `variance` of each test row.

    References
    ----------
    .. [1] P. Domingos, "A Unified Bias-Variance Decomposition and its Applications", ICML, 2000.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> tree = fb.DecisionTreeClassifier(random_state=0)
    >>> parts = fb.diagnostics.bias_variance(tree, X[::2], y[::2], X[1::2], y[1::2], n_resamples=5, loss="squared")
    >>> parts.error.shape, bool(parts.variance.mean() > 0)
    ((284,), True)
    """
    if loss not in ("auto", "zero_one", "squared") or not integer(2).accepts(n_resamples):
        raise ValueError(
            f"loss must be 'auto', 'zero_one' or 'squared', and n_resamples 2 or more; got {loss!r}, {n_resamples!r}"
        )
    utils = require("sklearn.utils", "bias_variance", "scikit-learn")
    from sklearn.base import clone, is_regressor

    def fits(strata: NDArray | None) -> Iterator[Any]:
        for seed in generator(random_state).integers(2**31, size=n_resamples):
            yield clone(estimator).fit(*utils.resample(X, y, stratify=strata, random_state=seed))

    if not is_regressor(estimator):
        classes, labels = encode_labels(check_labels(y, len(y)))
        return _parts_of_classifiers(fits(labels), classes, X_test, y_test, loss)
    if loss == "zero_one":
        raise ValueError(f"loss='zero_one' needs a classifier, but {type(estimator).__name__} is a regressor")
    return _parts_of_regressors(fits(None), X_test, y_test)


def _parts_of_regressors(fits: Iterable[Any], X_test: Any, y_test: Any) -> BiasVariance:
    truth = check_numbers(y_test, np.shape(X_test)[0], "y_test", several=True)
    answers = np.array([model.predict(X_test) for model in fits])
    bias, variance = (
        squared_errors(answers.mean(axis=0), truth),
        answers.var(axis=0).reshape(len(truth), -1).mean(axis=1),
    )
    return BiasVariance(bias + variance, bias, variance)


def _parts_of_classifiers(fits: Iterable[Any], classes: NDArray, X_test: Any, y_test: Any, loss: str) -> BiasVariance:
    one_hot = np.eye(len(classes))
    truth = one_hot[indices_among(classes, check_labels(y_test, np.shape(X_test)[0], "y_test"), "y_test")]
    # An answer is a row of class shares: probabilities, or a 1 for the predicted class. These are its two moments.
    mean, square = np.zeros((2, *truth.shape))
    n_fits = 0
    for model in fits:
        if loss == "squared":
            answers = model.predict_proba(X_test) @ one_hot[indices_among(classes, model.classes_, "classes_")]
        else:
            answers = one_hot[indices_among(classes, model.predict(X_test), "a prediction")]
        mean, square, n_fits = mean + answers, square + answers**2, n_fits + 1
    mean, square = mean / n_fits, square / n_fits
    if loss == "squared":
        bias, variance = np.sum((mean - truth) ** 2, axis=1) / 2, np.sum(square - mean**2, axis=1).clip(min=0) / 2
        return BiasVariance(bias + variance, bias, variance)
    # The usual answer is the commonest one. Bias is whether that is wrong, and variance is how often a fit differs.
    is_right = truth[np.arange(len(truth)), mean.argmax(axis=1)]
    return BiasVariance(1 - np.sum(mean * truth, axis=1), 1 - is_right, 1 - mean.max(axis=1))
