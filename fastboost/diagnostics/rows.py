"""How a fitted model does on some rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.assessment import aggregate
from fastboost.bagging.base import BaseBagging
from fastboost.base.classifier import Classifier, accuracy, check_classifier
from fastboost.base.parameters import integer
from fastboost.base.supervised import SupervisedEstimator, check_model
from fastboost.data.dataset import Dataset
from fastboost.data.targets import check_labels, check_numbers
from fastboost.data.weights import check_weights
from fastboost.model.ensemble import Ensemble, Tree


def _data(model: Classifier, X: Any, y: Any, job: str) -> Dataset:
    check_classifier(model, job)
    return Dataset.labelled(model.schema_, model._matrix(X), model.classes_, y)


def squared_errors(predicted: NDArray, targets: NDArray) -> NDArray:
    """For each row, averaged over the outputs."""
    predicted, targets = (values.reshape(len(values), -1) for values in (predicted, targets))
    if predicted.shape != targets.shape:
        raise ValueError(f"y has {targets.shape[1]} columns, but the model predicts {predicted.shape[1]}")
    return ((predicted - targets) ** 2).mean(axis=1)


def error_of(model: Any, predicted: NDArray, y: Any, sample_weight: Any) -> float:
    """The share of the labels that are wrong, or the mean squared error."""
    if isinstance(model, Classifier):
        return 1 - accuracy(predicted, y, sample_weight, model.classes_)
    errors = squared_errors(predicted, check_numbers(y, len(predicted), several=True))
    return float(np.average(errors, weights=check_weights(sample_weight, len(errors))))


def staged_errors(model: SupervisedEstimator, X: Any, y: Any, sample_weight: Any = None) -> NDArray:
    """Measure the error after each round of a booster, or each member of a bagged ensemble.

    Parameters
    ----------
    model : classifier or regressor
        A fitted fastboost booster, bagged ensemble or tree.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels or targets.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row. None weighs them equally.

    Returns
    -------
    ndarray of shape (n_rounds,)
        The weighted share of the rows that are misclassified. For a regressor, whatever its cost, it is the weighted
        mean squared error.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> errors = fb.diagnostics.staged_errors(model, X, y)
    >>> len(errors), bool(errors[-1] < errors[0])
    (20, True)
    """
    check_model(model)
    matrix = model._matrix(X)
    stages = model.model_.staged_scores(matrix, model.n_jobs)
    if isinstance(model, Classifier):
        y, answers = check_labels(y, matrix.shape[0]), map(model._labels, stages)
        return np.array([error_of(model, labels, y, sample_weight) for labels in answers])
    y, link = check_numbers(y, matrix.shape[0], several=True), model.model_.link
    # The link of a mean divides by all the members, and a stage has only the first n.
    predictions = (
        scores / n if link.name == "mean" else link.predictions(scores) for n, scores in enumerate(stages, 1)
    )
    return np.array([error_of(model, predicted, y, sample_weight) for predicted in predictions])


def _raw_margins(model: Classifier, scores: NDArray, labels: NDArray) -> NDArray:
    """How far each row's own class is ahead of the best other. A class that had no weight has the lowest score."""
    if scores.shape[1] > 1:
        scores = model._for_all_classes(scores, scores.min())
    elif model._scored is None:
        return scores[:, 0] * (2 * labels - 1)
    else:  # One score stands for two of the classes, which get half of it with opposite signs.
        scores = model._for_all_classes(scores / 2, -np.abs(scores).max() / 2)
    own = labels[:, None] == np.arange(scores.shape[1])
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def _largest_margin(model: Ensemble, matrix: Any) -> float:
    """The raw margin if every member gave its strongest vote to one class. Dividing by it gives the range -1 to 1."""
    if model.link.name == "mean":
        return model.n_rounds
    # With a score for each class, a value can count twice: once for the row's class, and once against its rival.
    n_sides = min(model.n_outputs, 2)
    reach = np.abs(model.base_scores) * n_sides
    for index, (weight, output) in enumerate(zip(model.tree_weights, model.terms["output"])):
        member = model.tree(index)
        values = member.leaf_values() if isinstance(member, Tree) else member.evaluate(matrix)
        span = np.ptp(values, axis=1) if values.shape[1] > 1 else np.abs(values) * n_sides
        reach[output : output + values.shape[1]] += abs(weight) * span.max()
    return reach.max() or 1.0


def margins(model: Classifier, X: Any, y: Any, rounds: Iterable[int] | None = None) -> NDArray:
    """Compute each row's normalised margin: how far its own class is ahead of the best other one.

    It runs from -1 to 1, and is positive where the row is classified rightly.

    Parameters
    ----------
    model : classifier
        A fitted fastboost booster, bagged ensemble or tree.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels.
    rounds : iterable of int, default=None
        Numbers of rounds, counted from 1, after which to take the margins. None takes the whole model.

    Returns
    -------
    ndarray of shape (n_samples,) or (len(rounds), n_samples)
        The margins, with a row for each of `rounds` if that is given.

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
    >>> margins = fb.diagnostics.margins(model, X, y)
    >>> bool((margins > 0).mean() == model.score(X, y))
    True
    >>> fb.diagnostics.margins(model, X, y, rounds=[5, 20]).shape
    (2, 569)
    """
    data, whole = _data(model, X, y, "margins"), model.model_
    counts, valid = [whole.n_rounds] if rounds is None else list(rounds), integer(1, whole.n_rounds)
    if rounds is not None and not all(map(valid.accepts, counts)):
        raise ValueError(f"each of rounds must be {valid.description}; got {counts}")
    table = []
    for count in counts:
        part = whole if count == whole.n_rounds else whole.truncated(count)
        raw = _raw_margins(model, part.scores(data.matrix, model.n_jobs), data.labels)
        table.append(raw / _largest_margin(part, data.matrix))
    return table[0] if rounds is None else np.array(table)


def hardest_samples(model: Classifier, X: Any, y: Any, n: int = 10) -> tuple[NDArray, NDArray]:
    """Find the rows with the lowest margin over the rounds, whose labels are worth checking.

    A booster ends up fitting even wrong labels, but late, so the mean over the rounds gives them away.

    Parameters
    ----------
    model : classifier
        A fitted fastboost booster, bagged ensemble or tree.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        Their labels.
    n : int, default=10
        How many rows to return.

    Returns
    -------
    rows : ndarray of shape (n,)
        Their positions in X, the hardest first.
    mean_margins : ndarray of shape (n,)
        Their margins averaged over the rounds, in units of each round's mean absolute margin.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> y[0] = 1 - y[0]  # a wrong label
    >>> model = fb.AdaBoostClassifier(n_estimators=20).fit(X, y)
    >>> rows, mean_margins = fb.diagnostics.hardest_samples(model, X, y)
    >>> 0 in rows
    True
    """
    if not integer(1).accepts(n):
        raise ValueError(f"n must be an integer from 1 up; got {n!r}")
    data = _data(model, X, y, "hardest_samples")
    total = np.zeros(len(data.rows))
    for scores in model.model_.staged_scores(data.matrix, model.n_jobs):
        values = _raw_margins(model, scores, data.labels)
        total += values / (np.abs(values).mean() or 1)
    hardest = np.argsort(total, kind="stable")[:n]
    return hardest, total[hardest] / max(model.model_.n_rounds, 1)


def oob_curve(model: BaseBagging, X: Any, y: Any) -> NDArray:
    """Measure the out-of-bag error after each member, which shows whether more members would help.

    Parameters
    ----------
    model : classifier or regressor
        A fitted bagged ensemble or forest.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows that it was fitted to, in the same order.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their labels or targets.

    Returns
    -------
    ndarray of shape (n_estimators,)
        The error when each row is judged only by those members so far that did not draw it. A regressor's is the
        mean squared error.

    References
    ----------
    .. [1] L. Breiman, "Out-of-bag Estimation", technical report, University of California, Berkeley, 1996.

    Examples
    --------
    >>> import fastboost as fb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> forest = fb.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> errors = fb.diagnostics.oob_curve(forest, X, y)
    >>> len(errors), bool(errors[-1] < 0.1)
    (20, True)
    """
    if not isinstance(model, BaseBagging):
        raise TypeError(f"only bagging and forests leave rows out of bag; got {type(model).__name__}")
    bags, data = model._training_rows(X, y)
    return aggregate(model.model_, bags, data, False, model.n_jobs)[1]
