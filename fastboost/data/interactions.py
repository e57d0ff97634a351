"""Finding a column whose effect on the target differs from category to category, which no mean target shows."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.data.dataset import Dataset
from fastboost.data.pieces import Pieces

FEWEST_ROWS, MOST_ROWS, MOST_CELLS = 1000, 10_000, 1_000_000  # of the sample that is searched
THRESHOLD = 6  # in standard deviations; high, since every column is tried
LEAST_SHARE = 0.05  # of the target's variance, for an interaction to be worth the noise that sets fit
MOST_RESPONSES = 3  # that are searched
RUN = 16  # neighbouring values of a column, whose mean target is taken for that column's own effect

#: Gives a number for each row, with a mean of 0
Target = Callable[[Dataset], NDArray]


def response(k: int, targets: NDArray) -> NDArray:
    """Whether each row has class k, or column k of scaled numeric targets."""
    return targets == k if targets.ndim == 1 else targets[:, k].astype(float)


class Interaction(NamedTuple):
    """Gives a target: a `response`, times whether a column is above a cut. All three are centred."""

    k: int
    mean_response: float
    column: int
    cut: float
    share_above: float
    mean: float

    def target(self, data: Dataset) -> NDArray:
        is_above = np.nan_to_num(data.matrix[data.rows, self.column].astype(float)) > self.cut
        return (response(self.k, data.targets) - self.mean_response) * (is_above - self.share_above) - self.mean


class Sample(NamedTuple):
    """Rows of some of column j's categories. Weights are ignored, since they do not change what depends on what."""

    j: int
    cells: NDArray
    places: NDArray  # each row's category, numbered from 0
    targets: NDArray
    responses: Sequence[int]  # those to search; see `response`

    @classmethod
    def draw(cls, j: int, sizes: NDArray, n_columns: int, useful: Sequence[int], pieces: Pieces) -> "Sample | None":
        """None if there are no rows to compare.

        `sizes` counts each category's rows. `useful` lists columns of scaled targets, and is empty for classes.
        """
        repeated = np.where(sizes > 1, sizes, 0)
        most = np.clip(MOST_CELLS // n_columns, FEWEST_ROWS, MOST_ROWS)
        # Whole categories are sampled, so that their rows can be compared. The largest ones give only some of theirs.
        shares = np.minimum(most / 100 / np.maximum(sizes, 1), 1)
        shares *= (repeated > 0) & (np.cumsum(repeated * shares) <= most)
        if np.count_nonzero(shares) < 2 or n_columns < 2:
            return None
        responses = useful[:MOST_RESPONSES]
        width = max(responses, default=0) + 1
        sample = pieces.gather(functools.partial(_sample, j, shares, width)).reshape(-1, n_columns + width)
        cells, targets = np.nan_to_num(sample[:, :n_columns]), sample[:, n_columns:]
        categories, places = np.unique(cells[:, j], return_inverse=True)
        if len(categories) == len(places):
            return None
        if not useful:  # The largest classes are searched. The last class says nothing that the others do not.
            targets = targets[:, 0].astype(np.intp)
            by_size = np.argsort(-np.bincount(targets), kind="stable").tolist()
            responses = by_size[: min(len(np.unique(targets)) - 1, MOST_RESPONSES)]
        return cls(j, cells, places, targets, responses)

    def strongest_interaction(self) -> tuple[Target, float] | None:
        """The target in which the categories differ most, and its smoothing, if they differ by far more than chance."""
        cuts = np.quantile(self.cells, 0.5, axis=0, method="lower")
        cuts = np.where(cuts == self.cells.max(axis=0), np.nextafter(cuts, -np.inf), cuts)
        is_above = self.cells > cuts
        shares = is_above.mean(axis=0)
        for k in self.responses[:1] if self.targets.ndim == 1 else self.responses:
            values = response(k, self.targets)
            centred = values - values.mean()
            products = centred[:, None] * (is_above - shares)
            scores, smoothings = np.transpose([_likeness(self.places, one - one.mean()) for one in products.T])
            scores[self.j] = -np.inf
            best = int(scores.argmax())
            # Categories that differ in their mean target also differ in its product with whatever goes with them.
            if scores[best] > THRESHOLD + 2 * max(_likeness(self.places, centred)[0], 0):
                found = Interaction(k, values.mean(), best, cuts[best], shares[best], products[:, best].mean())
                return found.target, smoothings[best]
        return None

    def matters_by_interaction(self) -> bool:
        """Whether the categories say more together with another column, in whatever way, than they do alone.

        If they do, rows of one category that are neighbours in that column agree beyond what either column explains.
        """
        # Shuffled, or ties would keep the table's order, which may follow the target.
        order = np.random.default_rng(0).permutation(len(self.places))
        cells, places = self.cells[order], self.places[order]
        targets = [values - values.mean() for values in (response(k, self.targets[order]) for k in self.responses)]
        alone = [_agreements(places, np.argsort(places, kind="stable"), target).mean() for target in targets]
        for column in np.delete(cells, self.j, axis=1).T:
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


def _sample(j: int, shares: NDArray, width: int, data: Dataset) -> NDArray:
    """That share of each category's rows, each followed by its first `width` targets, end to end."""
    data = data.take(np.argsort(data.rows))
    cells = data.matrix[data.rows, j]
    chances = np.append(shares, 0)[np.where(cells >= 0, cells, -1).astype(np.intp)]
    data = data.take(np.flatnonzero(np.random.default_rng(0).random(len(cells)) < chances))
    targets = data.labels if data.has_classes else data.targets[:, :width]
    return np.column_stack([data.own_matrix(), targets]).astype(float).ravel()


def _likeness(places: NDArray, target: NDArray) -> tuple[float, float]:
    """By how many standard deviations the rows of a category agree beyond chance, and the smoothing that suits that."""
    sizes, sums, squares = (np.bincount(places, target**power) for power in (0, 1, 2))
    covariance, variance = np.sum((sums**2 - squares) / sizes), np.mean(target**2)
    if covariance <= 0:
        return 0.0, np.inf
    # Each category's own squares give the deviation, since the target may be far more spread in some than in others.
    deviation = np.sqrt(2 * np.sum((squares / sizes) ** 2 * (1 - 1 / sizes)))
    return covariance / deviation, max(variance * np.sum(sizes - 1) / covariance - 1, 0.25)
