"""Judging a bagged ensemble by the training rows that each member did or did not see."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.bags import Bags
from fastboost.data.dataset import Dataset
from fastboost.data.matrices import is_sparse
from fastboost.model.ensemble import Ensemble, Tree


def _members(model: Ensemble, bags: Sequence[Bags | None], in_bag: bool) -> Iterator[tuple[Any, NDArray]]:
    """Each member, and the rows in or out of its bag. One fitted on other rows has no `bags`, and gets none."""
    for index, drawn in enumerate(bags):
        rows = np.empty(0, np.intp) if drawn is None else np.flatnonzero((drawn.row_counts(index) > 0) == in_bag)
        yield model.tree(index), rows


def _answers(values: NDArray, data: Dataset) -> NDArray:
    """What rows of probabilities or of predictions say: a class, or the numbers themselves."""
    return values.argmax(axis=1) if data.has_classes else values


def _errors(answers: NDArray, targets: NDArray, data: Dataset) -> NDArray:
    """For each row: whether its class is wrong, or its squared error, averaged over the outputs."""
    return answers != targets if data.has_classes else ((answers - targets.reshape(answers.shape)) ** 2).mean(axis=1)


def aggregate(
    model: Ensemble, bags: Sequence[Bags | None], data: Dataset, in_bag: bool, n_jobs: int | None
) -> tuple[NDArray, NDArray]:
    """Each row's mean over the members that saw it, or did not: NaN if there are none.

    Also the error after each member, over the rows that have weight, and an estimate by then.
    """
    matrix = data.matrix.tocsr() if is_sparse(data.matrix) else data.matrix
    counts = True if data.weights is None else data.weights > 0
    sums, votes = np.zeros((matrix.shape[0], model.n_outputs)), np.zeros(matrix.shape[0])
    errors, curve = np.zeros(len(votes)), []
    for member, rows in _members(model, bags, in_bag):
        if len(rows):
            updated = sums[rows] = sums[rows] + member.evaluate(matrix, n_jobs, rows)
            votes[rows] += 1
            errors[rows] = _errors(_answers(updated / votes[rows, None], data), data.targets[rows], data)
        curve.append(errors.sum(where=counts) / (np.count_nonzero((votes > 0) & counts) or np.nan))
    return sums / np.where(votes > 0, votes, np.nan)[:, None], np.array(curve)


def _predictor(member: Any, data: Dataset, n_jobs: int | None) -> Callable[[Any], NDArray]:
    if not isinstance(member, Tree):
        return lambda matrix: _answers(member.evaluate(matrix), data)
    answers = _answers(member.leaf_values(), data)
    return lambda matrix: answers[member.leaves_of(matrix, n_jobs)]


def permutation_importance(
    model: Ensemble, bags: Sequence[Bags | None], data: Dataset, seed: int, n_jobs: int | None
) -> NDArray:
    """Breiman's measure: how much a member's out-of-bag error rises, on average, when one column is shuffled."""
    matrix, sources = data.matrix.tocsr() if is_sparse(data.matrix) else data.matrix, data.schema.sources
    generator, rises, n_members = np.random.default_rng(seed), np.zeros(data.schema.n_columns), 0
    for member, rows in _members(model, bags, in_bag=False):
        if not len(rows := rows if data.weights is None else rows[data.weights[rows] > 0]):
            continue
        part, targets, n_members = matrix[rows], data.targets[rows], n_members + 1
        part = part.tolil() if is_sparse(part) else part
        predict = _predictor(member, data, n_jobs)
        error = _errors(predict(part), targets, data).mean()
        for column in np.unique(sources[member.splits["feature"]] if isinstance(member, Tree) else sources):
            features = np.flatnonzero(sources == column) if data.schema.encodings else [column]
            values = part[:, features]
            part[:, features] = values[generator.permutation(len(rows))]
            rises[column] += _errors(predict(part), targets, data).mean() - error
            part[:, features] = values
    if not n_members:
        raise ValueError("no row was ever out of bag; fit with bootstrap=True, or with max_samples below 1")
    return rises / n_members
