"""Finding a column whose effect on the label differs from category to category, which no mean label shows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 1000, 10_000, 1_000_000  # of the sample that is searched
THRESHOLD = 6  # in standard deviations; high, since every column is tried
LEAST_SHARE = 0.05  # of the label's variance, for an interaction to be worth the noise that sets fit
MOST_CLASSES = 3  # that are searched
RUN = 16  # neighbouring values of a column, whose mean label is taken for that column's own effect

#: Gives a number for each row, with a mean of 0
Target = Callable[[Dataset], NDArray]


class Interaction(NamedTuple):
    """Gives a target: whether a row has a class, times whether a column is above a cut. All three are centred."""

    label: int
    label_share: float
    column: int
    cut: float
    share_above: float
    mean: float

    def target(self, data: Dataset) -> NDArray:
        is_above = np.nan_to_num(data.matrix[data.rows, self.column].astype(float)) > self.cut
        return ((data.labels == self.label) - self.label_share) * (is_above - self.share_above) - self.mean


def strongest_interaction(j: int, sizes: NDArray, n_columns: int, pieces: Pieces) -> tuple[Target, float] | None:
    """The target in which column j's categories differ most, and its smoothing, if they differ by far more than chance.

    `sizes` counts each category's rows. Weights are ignored here, since they do not change what depends on what.
    """
    if (sample := _draw(j, sizes, n_columns, pieces)) is None:
        return None
    cells, places, labels = sample
    label = int(np.bincount(labels).argmax())
    cuts = np.quantile(cells, 0.5, axis=0, method="lower")
    cuts = np.where(cuts == cells.max(axis=0), np.nextafter(cuts, -np.inf), cuts)
    has_label, is_above = labels == label, cells > cuts
    centred = has_label - has_label.mean()
    products = centred[:, None] * (is_above - is_above.mean(axis=0))
    scores, smoothings = np.transpose([_likeness(places, target - target.mean()) for target in products.T])
    best = int(np.where(np.arange(n_columns) == j, -np.inf, scores).argmax())
    # Categories that differ in their mean label also differ in its product with whatever goes with them.
    if not scores[best] > THRESHOLD + 2 * max(_likeness(places, centred)[0], 0):
        return None
    found = Interaction(label, has_label.mean(), best, cuts[best], is_above[:, best].mean(), products[:, best].mean())
    return found.target, smoothings[best]


def matters_by_interaction(j: int, sizes: NDArray, n_columns: int, pieces: Pieces) -> bool:
    """Whether column j's categories say more together with another column, in whatever way, than they do alone.

    If they do, rows of one category that are neighbours in that column agree beyond what either column explains.
    """
    if (sample := _draw(j, sizes, n_columns, pieces)) is None:
        return False
    # Shuffled, or ties would keep the table's order, which may follow the label.
    order = np.random.default_rng(0).permutation(len(sample[0]))
    cells, places, labels = (part[order] for part in sample)
    # A target for each of the largest classes. Of two classes, either one says all.
    classes = np.argsort(-np.bincount(labels), kind="stable")[: min(len(np.unique(labels)) - 1, MOST_CLASSES)]
    targets = [(labels == label) - np.mean(labels == label) for label in classes]
    alone = [_agreements(places, np.argsort(places, kind="stable"), target).mean() for target in targets]
    for column in np.delete(cells, j, axis=1).T:
        _, values, counts = np.unique(column, return_inverse=True, return_counts=True)
        # A value that recurs is a group of its own, and the others form runs.
        groups = np.where(counts > 1, np.arange(len(counts)), len(counts) + np.cumsum(counts == 1) // RUN)[values]
        order = np.argsort(places * len(counts) + values, kind="stable")
        for target, own in zip(targets, alone):
            products = _agreements(places, order, _centred(places, _centred(groups, target)))
            is_sure = products.sum() > THRESHOLD * np.sqrt(np.sum(products**2))
            if is_sure and products.mean() > max(own, LEAST_SHARE * target.var()):
                return True
    return False


def _agreements(places: NDArray, order: NDArray, target: NDArray) -> NDArray:
    """The product of the targets of each two rows that follow each other in `order` and share a category."""
    return (target[order[:-1]] * target[order[1:]])[np.diff(places[order]) == 0]


def _centred(groups: NDArray, target: NDArray) -> NDArray:
    return target - np.bincount(groups, target)[groups] / np.bincount(groups)[groups]


def _draw(j: int, sizes: NDArray, n_columns: int, pieces: Pieces) -> tuple[NDArray, NDArray, NDArray] | None:
    """A sample's cells, its categories numbered from 0, and its labels. None if it has no rows to compare."""
    repeated = np.where(sizes > 1, sizes, 0)
    most = np.clip(MOST_CELLS // n_columns, FEWEST_ROWS, MOST_ROWS)
    # Whole categories are sampled, so that their rows can be compared. The largest ones give only some of theirs.
    shares = np.minimum(most / 100 / np.maximum(sizes, 1), 1)
    shares *= (repeated > 0) & (np.cumsum(repeated * shares) <= most)
    if np.count_nonzero(shares) < 2 or n_columns < 2:
        return None
    sample = pieces.gather(functools.partial(_sample, j, shares)).reshape(-1, n_columns + 1)
    cells = np.nan_to_num(sample[:, :-1])
    categories, places = np.unique(cells[:, j], return_inverse=True)
    return (cells, places, sample[:, -1].astype(np.intp)) if len(categories) < len(places) else None


def _sample(j: int, shares: NDArray, data: Dataset) -> NDArray:
    """That share of each category's rows, each followed by its label, end to end."""
    data = data.take(np.argsort(data.rows))
    cells = data.matrix[data.rows, j]
    chances = np.append(shares, 0)[np.where(cells >= 0, cells, -1).astype(np.intp)]
    data = data.take(np.flatnonzero(np.random.default_rng(0).random(len(cells)) < chances))
    return np.column_stack([data.own_matrix(), data.labels]).astype(float).ravel()


def _likeness(places: NDArray, target: NDArray) -> tuple[float, float]:
    """By how many standard deviations the rows of a category agree beyond chance, and the smoothing that suits that."""
    sizes, sums, squares = (np.bincount(places, target**power) for power in (0, 1, 2))
    covariance, variance = np.sum((sums**2 - squares) / sizes), np.mean(target**2)
    if covariance <= 0:
        return 0.0, np.inf
    # Each category's own squares give the deviation, since the target may be far more spread in some than in others.
    deviation = np.sqrt(2 * np.sum((squares / sizes) ** 2 * (1 - 1 / sizes)))
    return covariance / deviation, max(variance * np.sum(sizes - 1) / covariance - 1, 0.25)
