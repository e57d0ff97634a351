"""Target encoding: a column of many categories becomes each category's mean target, which trees split as a number.

The best subset of many categories fits noise so well that it beats every honest feature. So would a mean that a row's
own target went into. Training rows therefore fall into folds, and each gets the mean of the other folds alone.
Copies of a row share a fold, and count once. Equal rows that may or may not be copies are put into folds in both ways:
most then see their key as a new one, and the rest as a known one, so that trees learn what to do with either.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._support import cached
from fastboost.data.copies import copied_share, copy_groups, without_copies
from fastboost.data.dataset import Dataset
from fastboost.data.interactions import Sample, Target, response
from fastboost.data.pieces import Pieces
from fastboost.data.scaling import Scaling
from fastboost.data.schema import Encoding, Schema, places_among

N_FOLDS = 5
MOST_DIRECTIONS = 8  # features for one column, however many classes or outputs there are
MOST_IN_SETS = 255  # a bin index is one byte
WELL_FILLED = 30  # rows for each category, on average, from which a tree may single one out
MAX_WEIGHT = 30  # in typical rows
WITH_ORDER = ("numeral", "ordered")  # the kinds of column that keep their place beside an encoding


class Folded(NamedTuple):
    """An encoding, and its values by folding and fold, made from the other folds. None if they need no target."""

    encoding: Encoding
    by_fold: NDArray | None = None


class Encoder(NamedTuple):
    """The schema with its new encodings, and what the training rows need to use them."""

    schema: Schema
    fitted: tuple[Folded, ...] = ()
    #: Features that only earlier trees may use, since those were encoded from other targets, or not at all
    retired: tuple[int, ...] = ()
    copied: float = 0  # see `copied_share`
    scaling: Scaling | None = None  # if the targets are numbers

    def cross_fitted(self, data: Dataset) -> Dataset:
        """The training rows, or a piece of them, as features."""
        encoded = data.as_features(self.schema)._replace(retired=self.retired)
        data = data.with_weight()
        if with_folds := [(encoding, by_fold) for encoding, by_fold in self.fitted if by_fold is not None]:
            foldings = _foldings(self.scaling.apply(data) if self.scaling and self.copied else data, self.copied)
            ways = (_draws(data, 256, seed=1) >= 256 * self.copied).astype(np.intp) if len(foldings) > 1 else 0
            folds = np.choose(ways, foldings)
            for (feature, column, keys, values), by_fold in with_folds:
                places = places_among(keys, len(values) - 2, data.matrix[data.rows, column])
                encoded.matrix[data.rows, feature] = by_fold[ways, folds, places]
        return encoded


def encode_categories(data: Dataset, resumed: bool = False, for_stumps: bool = False) -> Dataset:
    """Training data as features."""
    if not data.schema.kinds:
        return data
    return fit_encoder(data.schema, Pieces(data.with_weight()), resumed, for_stumps).cross_fitted(data)


def fit_encoder(schema: Schema, pieces: Pieces, resumed: bool, for_stumps: bool = False) -> Encoder:
    """In a warm start, the schema's encodings stay as they are for the fitted trees, and new ones are added."""
    columns = [j for j in sorted(schema.kinds) if _may_be_encoded(schema, j)]
    if not columns:
        return Encoder(schema)
    scaling = None
    if not pieces.has_classes:
        plain = [j for j in range(schema.n_columns) if j not in columns or schema.kinds[j] in WITH_ORDER]
        scaling = Scaling.fit(pieces, schema.n_columns, plain)
        pieces.narrow(scaling.apply)
    copied = copied_share(pieces, columns)
    if copied == 1:
        pieces.narrow(without_copies)
    encodings, fitted, retired, categories = list(schema.encodings), [], [], dict(schema.categories)
    for j in columns:
        earlier = [encoding for encoding in encodings if encoding.column == j]
        has_order = schema.kinds[j] in WITH_ORDER
        keys = None if j in schema.categories else np.unique(pieces.gather(functools.partial(_distinct, j)))
        n_keys = len(schema.categories[j] if keys is None else keys)
        column = _Column(_KeySums(j, keys, n_keys, pieces.typical_weight, copied), pieces, schema.n_columns, scaling)
        if not has_order and not earlier and column.suits_sets(for_stumps):
            continue
        # A column with an order stays, and gains features for what its values' identity says beyond that.
        found = list(column.means(has_order) if has_order else _without_order(j, column))
        for number, (encoding, by_fold) in enumerate(found):
            if same := next((old for old in earlier if _are_alike(old, encoding)), None):
                earlier = [old for old in earlier if old is not same]
                encoding = same
            else:
                # The first encoding takes its column's place, unless trees may still split the column itself.
                if number or has_order or resumed:
                    encoding = encoding._replace(
                        feature=max(schema.n_columns - 1, *(e.feature for e in encodings), j) + 1
                    )
                encodings.append(encoding)
            fitted.append(Folded(encoding, by_fold))
        retired += [old.feature for old in earlier]
        own = [encoding for encoding in encodings if encoding.column == j]
        is_replaced = any(encoding.feature == j for encoding in own)
        if own and not has_order and not is_replaced:
            retired.append(j)
        if is_replaced and all(len(encoding.values) == 2 for encoding in own):
            categories[j] = ()  # Nothing reads them, and a column of identifiers would make the model large.
    if fitted:
        schema = dataclasses.replace(schema, encodings=tuple(encodings), categories=categories)
    return Encoder(schema, tuple(fitted), tuple(retired), copied, scaling)


def _may_be_encoded(schema: Schema, j: int) -> bool:
    if j in schema.directions:  # Its means would rise and fall as they please.
        return False
    if schema.kinds[j] in WITH_ORDER or any(encoding.column == j for encoding in schema.encodings):
        return True
    return len(schema.categories.get(j, ())) > _most_for_subsets(0)


def _are_alike(first: Encoding, second: Encoding) -> bool:
    same_keys = first.keys is None or np.array_equal(first.keys, second.keys)  # type: ignore[arg-type]
    return same_keys and np.array_equal(first.values, second.values, equal_nan=True)


def _without_order(j: int, column: "_Column") -> Iterator[Folded]:
    """The features that replace a column of categories."""
    n_present, n_rows = np.count_nonzero(column.sizes), column.sizes.sum()
    means = [*column.means(), *column.interaction()]
    yield from means
    if n_rows >= WELL_FILLED * n_present > 0:
        # A category may matter in a way that no mean shows. Its index tells it apart.
        indices = np.where(column.sizes > 0, np.cumsum(column.sizes > 0), np.nan)
        yield Folded(Encoding(j, j, None, np.append(indices, [np.nan, np.nan]).astype(np.float32)))
    elif not means:  # The categories tell nothing, so all that is kept is whether a value is missing.
        yield Folded(Encoding(j, j, None, np.array([0, column.missing], np.float32)))


def _most_for_subsets(n_rows: float) -> float:
    """The most categories whose subsets are safe to search: a dozen, or k where there are 16 k^2 rows."""
    return min(max(12, math.sqrt(n_rows / 16)), MOST_IN_SETS)


def _distinct(j: int, data: Dataset) -> NDArray:
    values = np.unique(data.matrix[data.rows, j]).astype(float)
    return values[np.isfinite(values)]


def _folds(data: Dataset) -> NDArray:
    return _draws(data, N_FOLDS)


def _draws(data: Dataset, n_values: int, seed: int = 0) -> NDArray:
    """The same for the same rows, in whatever order a dataset lists them, and whatever other rows its matrix has."""
    is_listed = np.zeros(len(data.matrix), bool)
    is_listed[data.rows] = True
    draws = np.random.default_rng(seed).integers(n_values, size=len(data.rows), dtype=np.uint8)
    return draws[np.cumsum(is_listed)[data.rows] - 1]


def _foldings(data: Dataset, copied: float) -> list[NDArray]:
    """Each row's fold, in one or two ways: with its copies, and at random. Groups overrule both."""
    if data.groups is not None:
        return [data.groups[data.rows] % N_FOLDS]
    return ([copy_groups(data) % N_FOLDS] if copied else []) + ([_folds(data)] if copied < 1 else [])


def _by_label(values: NDArray, data: Dataset) -> NDArray:
    return values[data.labels]


def _centred(k: int, mean: float, data: Dataset) -> NDArray:
    return response(k, data.targets) - mean


class _Candidate(NamedTuple):
    """A target that keys may differ in. The arrays are by group of keys; see `_informative_targets`."""

    target: Target
    sums: NDArray  # of the rows' weighted targets
    squares: NDArray  # of the same
    largest: float  # about the most that a row adds to a sum


@dataclasses.dataclass(frozen=True)
class _KeySums:
    """The sums that a column needs from each piece of the rows."""

    j: int
    keys: NDArray | None
    n_keys: int
    typical_weight: float
    copied: float

    def _places_and_weights(self, data: Dataset) -> tuple[NDArray, NDArray]:
        places = places_among(self.keys, self.n_keys, data.matrix[data.rows, self.j])
        if data.weights is None:
            return places, np.ones(len(places))
        # Capped, or a few heavy rows would hide what all the others say. Rounded, so that their unit does not show.
        return places, np.minimum(data.weights / self.typical_weight, MAX_WEIGHT).astype(np.float32).astype(float)

    def sizes(self, data: Dataset) -> NDArray:
        return np.bincount(self._places_and_weights(data)[0], minlength=self.n_keys + 2)

    def by_class(self, groups: NDArray, data: Dataset) -> NDArray:
        """The weights, and their squares, by class and by the group that each key is in."""
        (places, weights), shape = self._places_and_weights(data), (groups.max() + 1, len(data.classes))
        cells = groups[places] * shape[1] + data.labels
        return np.array([np.bincount(cells, weights**power, math.prod(shape)).reshape(shape) for power in (1, 2)])

    def by_response(self, groups: NDArray, k: int, data: Dataset) -> NDArray:
        """By group, the sums of w, wy, w², w²y and w²y², for the weights w and column k of the scaled targets y."""
        (places, weights), y = self._places_and_weights(data), response(k, data.targets)
        cells, weighted = groups[places], weights * y
        parts = weights, weighted, weights**2, weights * weighted, weighted**2
        return np.array([np.bincount(cells, part, groups.max() + 1) for part in parts])

    def by_fold(self, targets: Sequence[Target], data: Dataset) -> NDArray:
        """The weights, then the weighted sums of each of `targets`, by folding, fold and key."""
        (places, weights), shape = self._places_and_weights(data), (N_FOLDS, self.n_keys + 2)
        cells = [folds * np.intp(shape[1]) + places for folds in _foldings(data, self.copied)]
        parts = (weights, *(weights * target(data) for target in targets))
        return np.array([[np.bincount(one, part, math.prod(shape)).reshape(shape) for one in cells] for part in parts])


class _Column:
    """What one column's keys say of the target."""

    def __init__(self, sums: _KeySums, pieces: Pieces, n_columns: int, scaling: Scaling | None) -> None:
        self._pieces, self._sums, self._n_columns = pieces, sums, n_columns
        self._useful = scaling.useful if scaling else []
        sizes = pieces.sum(self._sums.sizes)
        self.sizes = sizes[:-2]
        #: A feature's value for NaN. Trees learn where that goes if training had any, and else it is the overall mean.
        self.missing = np.nan if sizes[-1] else 0.0

    @cached
    def _sample(self) -> Sample | None:
        return Sample.draw(self._sums.j, self.sizes, self._n_columns, self._useful, self._pieces)

    def suits_sets(self, for_stumps: bool) -> bool:
        """Whether trees should split the categories into sets: if they are few, or if means would miss their effect."""
        if np.count_nonzero(self.sizes) <= _most_for_subsets(self.sizes.sum()):
            return True
        # Stumps cannot use an interaction, and copies that are left among the rows would feign one.
        if for_stumps or 0 < self._sums.copied < 1 or len(self.sizes) > MOST_IN_SETS:
            return False
        return self._sample is not None and self._sample.matters_by_interaction()

    def means(self, has_order: bool = False) -> Iterator[Folded]:
        """A feature for each output, or direction among the classes, in which the keys differ by more than chance."""
        informative = list(self._informative_targets(has_order))
        if len(informative) > MOST_DIRECTIONS:  # The less smoothing a target needs, the more the keys say of it.
            informative = sorted(informative, key=lambda pair: pair[1])[:MOST_DIRECTIONS]
        return self._encodings(informative)

    def interaction(self) -> Iterator[Folded]:
        """A feature for how each key's target goes with another column, if the keys differ in that."""
        found = self._sample and self._sample.strongest_interaction()
        return self._encodings([found] if found else [])

    def _encodings(self, informative: Sequence[tuple[Target, float]]) -> Iterator[Folded]:
        """Each target's mean by key, given the weight of the overall mean in it."""
        if not informative:
            return
        key_sums, (targets, smoothings) = self._sums, zip(*informative)
        weights, *sums = self._pieces.sum(functools.partial(key_sums.by_fold, targets))
        for totals, smoothing in zip(sums, smoothings):
            total, weight = totals[0].sum(axis=0), weights[0].sum(axis=0)
            values = total / (weight + smoothing)
            by_fold = (total - totals) / (weight - weights + smoothing)
            # The targets are centred, so 0 is the overall mean, which an unseen key gets.
            values[-2:] = by_fold[..., -2:] = 0, self.missing
            yield Folded(
                Encoding(key_sums.j, key_sums.j, key_sums.keys, values.astype(np.float32)), by_fold.astype(np.float32)
            )

    def _informative_targets(self, has_order: bool) -> Iterator[tuple[Target, float]]:
        """Each useful target that depends on y alone, and the weight of the overall mean in a key's mean.

        Whether two rows of one key have like targets is judged by the sum of their products over all such pairs.
        """
        is_repeated = self.sizes >= 2
        sizes = self.sizes[is_repeated]
        if len(sizes) < 2 + has_order:
            return
        # Keys of one row have no pairs, so they share group 0. The last group is for NaN, which says nothing of keys.
        groups = np.append(np.cumsum(is_repeated) * is_repeated, [len(sizes) + 1] * 2)
        search = self._class_candidates if self._pieces.has_classes else self._numeric_candidates
        (candidates, threshold, weight), n_rows = search(groups), self.sizes.sum()
        for target, all_sums, squares, largest in candidates:
            sums, variance = all_sums[1:], squares.sum() / n_rows
            pairs = (sums**2 - squares[1:]) / sizes
            # If the keys told nothing, the sum would have a mean of 0 and this standard deviation. A column that has an
            # order to be split by needs more evidence.
            if not pairs.sum() > (threshold + 2 * has_order) * variance * math.sqrt(2 * np.sum(1 - 1 / sizes)):
                # One telling key among thousands is lost in that sum, so each is also judged alone.
                pairs = pairs[_stand_out(sums, sizes * variance, largest)]
            if not (covariance := pairs.sum()) > 0:
                continue
            between, means = covariance / np.sum(sizes - 1), sums / sizes
            # Where neighbouring keys share over half of the variance between keys, thresholds do as well as means.
            if has_order and np.mean(means[1:] * means[:-1]) > between / 2:
                continue
            # The empirical Bayes weight is the variance within keys over that between them. It is kept to a quarter of
            # a row at least, so that a key that a fold lacks still has a mean.
            yield target, max(variance / between - 1, 0.25) * weight / n_rows

    def _class_candidates(self, groups: NDArray) -> tuple[list[_Candidate], float, float]:
        """The candidates, the standard deviations by which keys must differ in one, and the rows' total weight."""
        weights, squares = self._pieces.sum(functools.partial(self._sums.by_class, groups))[:, :-1]
        totals = weights.sum(axis=0)
        usual_weights = squares.sum(axis=0) / np.where(totals, totals, 1)
        directions, threshold = _directions(
            totals / totals.sum(), weights[1:], squares[1:], self.sizes[self.sizes >= 2]
        )
        candidates = [
            _Candidate(
                functools.partial(_by_label, one), weights @ one, squares @ one**2, max(abs(one) * usual_weights)
            )
            for one in directions
        ]
        return candidates, threshold, totals.sum()

    def _numeric_candidates(self, groups: NDArray) -> tuple[list[_Candidate], float, float]:
        """The same for numeric targets."""
        candidates = []
        for k in self._useful:
            w, wy, ww, wwy, wwyy = self._pieces.sum(functools.partial(self._sums.by_response, groups, k))[:, :-1]
            mean = wy.sum() / w.sum()
            squares = wwyy - 2 * mean * wwy + mean**2 * ww
            if (
                squares.sum() > 1e-12 * wwyy.sum()
            ):  # Otherwise the target is constant, and all that is left is rounding.
                largest = max(mean, 1 - mean) * ww.sum() / w.sum()  # Scaled targets lie between 0 and 1.
                candidates.append(_Candidate(functools.partial(_centred, k, mean), wy - mean * w, squares, largest))
        # The more targets are tried, the higher the bar that chance must not clear.
        return candidates, 2 + math.log(len(self._useful)) / 2, w.sum()


def _stand_out(sums: NDArray, variances: NDArray, largest: float) -> NDArray:
    """Which sums are so far from 0 that chance gives none in 99 columns of 100, by Bernstein's inequality.

    `largest` bounds a term. Unlike the normal curve, this holds for a few rows of a rare class.
    """
    return sums**2 > 2 * (variances + largest * np.abs(sums) / 3) * math.log(200 * len(sums))


def _directions(shares: NDArray, weights: NDArray, squares: NDArray, sizes: NDArray) -> tuple[NDArray, float]:
    """Targets with a mean of 0, and by how many standard deviations keys must differ in one for it to count."""
    present = np.flatnonzero(shares)
    indicators = np.eye(len(shares))[present] - shares[present, None]
    if len(present) <= MOST_DIRECTIONS:
        # Of two classes, either one's indicator says all.
        return indicators[1:] if len(present) <= 2 else indicators, 2.0
    # Take the three leading directions of the keys' class shares, then random blends of all, so that no two classes
    # coincide. Having been picked to fit, they must pass a higher bar, which grows as noise's largest eigenvalue does.
    scaled = indicators / np.sqrt(shares[present, None])
    pairs = (weights.T / sizes) @ weights - np.diag((1 / sizes) @ squares)
    strengths, axes = np.linalg.eigh(scaled @ pairs @ scaled.T)
    # An eigenvector's sign is arbitrary. Its largest entry is made positive, whatever the solver chose.
    leading = axes[:, :-4:-1] * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])[:-4:-1]
    coefficients = np.random.default_rng(0).standard_normal((len(present), MOST_DIRECTIONS - 3))
    blends = (axes * strengths.clip(min=0) / (np.abs(strengths).max() or 1)) @ axes.T @ coefficients
    return np.hstack([leading, blends]).T @ scaled, 2 + math.sqrt(2 * len(present))
