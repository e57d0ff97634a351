"""How a fitted model does on some rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.assessment import aggregate
from fastboost.bagging.classifier import BaggedClassifier
from fastboost.base.classifier import Classifier, accuracy, check_classifier
from fastboost.base.parameters import integer
from fastboost.data.dataset import Dataset
from fastboost.data.targets import check_labels
from fastboost.model.ensemble import Ensemble, Tree


def _data(model: Classifier, X: Any, y: Any) -> Dataset:
    check_classifier(model)
    return Dataset.labelled(model.schema_, model._matrix(X), model.classes_, y)


def staged_errors(model: Classifier, X: Any, y: Any, sample_weight: Any = None) -> NDArray:
    """The error after each round of a booster, or each member of a bagged ensemble."""
    check_classifier(model)
    matrix = model._matrix(X)
    stages, labels = model.model_.staged_scores(matrix, model.n_jobs), check_labels(y, matrix.shape[0])
    return np.array([1 - accuracy(model._labels(scores), labels, sample_weight, model.classes_) for scores in stages])


def _leads(model: Classifier, scores: NDArray, labels: NDArray) -> NDArray:
    """How far each row's own class is ahead of the best other. A class that had no weight has the lowest score."""
    if scores.shape[1] == 1 and model._scored is None:
        return scores[:, 0] * (2 * labels - 1)
    if scores.shape[1] == 1 and model._scored is not None:
        scores = scores / 2  # it is about to stand for both classes
    scores = model._for_all_classes(scores, min(scores.min(), -scores.max()) if scores.shape[1] == 1 else scores.min())
    own = labels[:, None] == np.arange(scores.shape[1])
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1)


def _largest_lead(model: Ensemble, matrix: Any) -> float:
    """The lead if every member gave its strongest vote to one class."""
    if model.link.name == "mean":
        return model.n_rounds
    reach = np.abs(model.base_scores) * min(model.n_outputs, 2)
    for index, (weight, output) in enumerate(zip(model.tree_weights, model.terms["output"])):
        member = model.tree(index)
        values = member.leaf_values() if isinstance(member, Tree) else member.evaluate(matrix)
        span = np.ptp(values, axis=1) if values.shape[1] > 1 else np.abs(values) * min(model.n_outputs, 2)
        reach[output : output + values.shape[1]] += abs(weight) * span.max()
    return reach.max() or 1.0


def margins(model: Classifier, X: Any, y: Any, rounds: Iterable[int] | None = None) -> NDArray:
    """Each row's margin, from -1 to 1, and positive where it is classified rightly.

    With `rounds`, there is a row of margins for the model after each of those.
    """
    data, whole = _data(model, X, y), model.model_
    counts, valid = [whole.n_rounds] if rounds is None else list(rounds), integer(1, whole.n_rounds)
    if rounds is not None and not all(map(valid.accepts, counts)):
        raise ValueError(f"each of rounds must be {valid.description}; got {counts}")
    stages = (whole if count == whole.n_rounds else whole.truncated(count) for count in counts)
    leads = [
        _leads(model, s.scores(data.matrix, model.n_jobs), data.labels) / _largest_lead(s, data.matrix) for s in stages
    ]
    return leads[0] if rounds is None else np.array(leads)


def hardest_samples(model: Classifier, X: Any, y: Any, n: int = 10) -> tuple[NDArray, NDArray]:
    """The positions of the `n` hardest rows, the hardest first, and their margins averaged over the rounds.

    A booster ends up fitting even wrong labels, but late, so the average gives them away. Its unit is each round's
    typical margin.
    """
    if not integer(1).accepts(n):
        raise ValueError(f"n must be an integer from 1 up; got {n!r}")
    data = _data(model, X, y)
    total = np.zeros(len(data.rows))
    for scores in model.model_.staged_scores(data.matrix, model.n_jobs):
        leads = _leads(model, scores, data.labels)
        total += leads / (np.abs(leads).mean() or 1)
    hardest = np.argsort(total, kind="stable")[:n]
    return hardest, total[hardest] / max(model.model_.n_rounds, 1)


def oob_curve(model: BaggedClassifier, X: Any, y: Any) -> NDArray:
    """For the training X and y: the out-of-bag error after each member."""
    if not isinstance(model, BaggedClassifier):
        raise TypeError(f"only bagging and forests leave rows out of bag; got {type(model).__name__}")
    bags, data = model._training_rows(X, y)
    return aggregate(model.model_, bags, data, False, model.n_jobs)[1]
