"""Judging a bagged ensemble by the training rows that each member did or did not see."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.bagging.bags import Bags
from fastboost.data.schema import is_sparse
from fastboost.model import Ensemble, Tree


def _members(model: Ensemble, bags: Sequence[Bags], matrix: Any, in_bag: bool) -> Iterator[tuple[Any, NDArray]]:
    """Each member, and the rows in or out of its bag."""
    for index, drawn in enumerate(bags):
        if drawn.n_rows != matrix.shape[0]:
            raise ValueError(
                f"member {index} was fitted on {drawn.n_rows} rows, but X has {matrix.shape[0]}; "
                "in-bag and out-of-bag estimates need the training rows, in their order"
            )
        yield model.tree(index), np.flatnonzero((drawn.row_counts(index) > 0) == in_bag)


def aggregate(
    model: Ensemble, bags: Sequence[Bags], matrix: Any, labels: NDArray | None, in_bag: bool, n_jobs: int | None
) -> tuple[NDArray, NDArray]:
    """Each row's mean probabilities over the members that saw it, or did not: NaN if there are none.

    With `labels`, also the error after each member, over the rows that have an estimate by then.
    """
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    sums, votes = np.zeros((matrix.shape[0], model.n_outputs)), np.zeros(matrix.shape[0])
    wrong, errors = np.zeros(len(votes), bool), []
    for member, rows in _members(model, bags, matrix, in_bag):
        if len(rows):
            updated = sums[rows] = sums[rows] + member.evaluate(matrix, n_jobs, rows)
            votes[rows] += 1
            if labels is not None:
                wrong[rows] = updated.argmax(axis=1) != labels[rows]
        errors.append(np.count_nonzero(wrong) / (np.count_nonzero(votes) or np.nan))
    return sums / np.where(votes > 0, votes, np.nan)[:, None], np.array(errors)


def _labeller(member: Any, n_jobs: int | None) -> Callable[[Any], NDArray]:
    if not isinstance(member, Tree):
        return lambda matrix: member.evaluate(matrix).argmax(axis=1)
    winners = member.leaf_values().argmax(axis=1)
    return lambda matrix: winners[member.leaves_of(matrix, n_jobs)]


def permutation_importance(
    model: Ensemble, bags: Sequence[Bags], matrix: Any, labels: NDArray, n_jobs: int | None
) -> NDArray:
    """Breiman's measure: how much a member's out-of-bag error rises, on average, when one feature is shuffled."""
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    generator, rises, n_members = np.random.default_rng(bags[0].seed), np.zeros(model.n_features), 0
    for member, rows in _members(model, bags, matrix, in_bag=False):
        if not len(rows):
            continue
        part, n_members = matrix[rows], n_members + 1
        part = part.tolil() if is_sparse(part) else part
        predict = _labeller(member, n_jobs)
        error = np.mean(predict(part) != labels[rows])
        for feature in np.unique(member.splits["feature"]) if isinstance(member, Tree) else range(model.n_features):
            column = part[:, [feature]]
            part[:, [feature]] = column[generator.permutation(len(rows))]
            rises[feature] += np.mean(predict(part) != labels[rows]) - error
            part[:, [feature]] = column
    if not n_members:
        raise ValueError("no row was ever out of bag; fit with bootstrap=True, or with max_samples below 1")
    return rises / n_members
