"""The one fitted model: weighted trees in plain arrays. Prediction, saving and export read nothing else."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastboost._core.common.nodes import LEAF, SPLIT
from fastboost._core.predict.predictor import Predictor
from fastboost._core.predict.walk import find_leaves
from fastboost._support import cached, insist
from fastboost._threads import thread_count
from fastboost.data.matrices import as_floats, is_sparse, row_blocks
from fastboost.model import checks, packing
from fastboost.model.growth import CRITERIA, UNKNOWN, Growth, growth_arrays
from fastboost.model.links import Link
from fastboost.model.median import RunningMedians, medians, side_by_side
from fastboost.model.predictors import predictor_for
from fastboost.persistence.migrations import model_from_version_1
from fastboost.persistence.records import stored
from fastboost.persistence.saving import for_pickle

#: A tree's place in the ensemble. It multiplies the scores from column `output` on by `decay`, then moves them by
#: `step` times the direction tree + momentum * previous direction. It also adds the first `n_recalled` trees of that
#: output again, each times the next entry of the ensemble's `recalled`. Trees of round -1 are the start.
TERM = np.dtype(
    [("round", "i4"), ("output", "i4"), ("step", "f8"), ("momentum", "f8"), ("decay", "f8"), ("n_recalled", "i8")]
)
NO_WEIGHTS = np.empty(0)
NO_SETS = np.empty(0, np.uint32)


class Tree(NamedTuple):
    """One tree. Its root is split 0, or leaf 0 if it has no splits.

    A split sends a value `left` if it is at most the `threshold`. A child is a later split, or leaf number ~child.
    Where `category_set` is not -1, it is an offset into `sets`, and that set's members go opposite to NaN.
    A leaf has a `value`: a row of `values`, or ~k for 1 in column k alone. It also has its share of the training
    `weight`, and its `n_rows` of the training rows, which is 0 if that is not known.
    """

    splits: NDArray
    leaves: NDArray
    values: NDArray
    sets: NDArray = NO_SETS  # each set is its number of 32-bit words, then the words
    growth: Growth = UNKNOWN

    def leaf_values(self) -> NDArray:
        """A row of values for each leaf."""
        rows = self.leaves["value"]
        # Three ways to the same result: no leaf is a vote; many classes; or row ~k of a reversed identity is the vote.
        if len(self.values) >= len(rows) and rows[rows.argmin()] >= 0:
            return self.values.take(rows, axis=0)
        width = self.values.shape[1]
        if width > len(rows):
            dense = np.zeros((len(rows), width))
            dense[rows >= 0], dense[rows < 0, ~rows[rows < 0]] = self.values[rows[rows >= 0]], 1
            return dense
        return np.concatenate([self.values, np.eye(width)[::-1]]).take(rows, axis=0)

    def leaves_of(self, matrix: Any, n_jobs: int | None, rows: NDArray | None = None) -> NDArray:
        """The leaf that each row of a checked matrix reaches, or each of `rows`."""
        # One tree on a few thousand rows is done before other threads would wake.
        splits, n_threads = self.splits, thread_count(n_jobs) if matrix.shape[0] > 4096 else 1
        if not is_sparse(matrix) and matrix.dtype in (np.float32, np.float64):
            rows = None if rows is None else rows.astype(np.int32, copy=False)
            return find_leaves(splits, self.sets, as_floats(matrix), rows, n_threads)
        used, splits = np.union1d(splits["feature"], [0]), splits.copy()  # only these columns are converted
        splits["feature"] = np.searchsorted(used, splits["feature"])
        blocks = row_blocks(matrix[:, used] if rows is None else matrix[:, used][rows])
        return np.concatenate([find_leaves(splits, self.sets, block, None, n_threads) for block in blocks])

    def evaluate(self, matrix: Any, n_jobs: int | None, rows: NDArray | None = None) -> NDArray:
        """Likewise, a row of values for each."""
        return self.leaf_values().take(self.leaves_of(matrix, n_jobs, rows), axis=0)


class Constant(NamedTuple):
    """One output's base score, standing where a tree would while a booster is at work."""

    value: float

    def evaluate(self, matrix: Any, n_jobs: int | None, rows: NDArray | None = None) -> NDArray:
        return np.full((matrix.shape[0] if rows is None else len(rows), 1), self.value)


def constant_terms(values: ArrayLike) -> "list[Term]":
    return [Term(Constant(value), output=k) for k, value in enumerate(np.ravel(values).tolist())]


class Term(NamedTuple):
    """A tree, or another library's classifier, as it is added to an ensemble. See `TERM`."""

    tree: Any
    step: float = 1.0
    momentum: float = 0.0
    output: int = 0
    gains: NDArray | tuple = ()  # of each split; for the ensemble's importances, which a warm start adds to
    decay: float = 1.0
    recalled: NDArray = NO_WEIGHTS

    @property
    def is_idle(self) -> bool:
        return not self.step and self.decay == 1


def category_set(members: Sequence[int]) -> NDArray:
    """Categories as a set in a tree's `sets`."""
    flags = np.zeros((max(members, default=0) // 32 + 1) * 32, bool)
    flags[members] = True
    return np.insert(np.packbits(flags, bitorder="little").view("<u4"), 0, len(flags) // 32)


def set_members(sets: NDArray, offset: int) -> NDArray:
    """The inverse of `category_set`."""
    return np.flatnonzero(np.unpackbits(sets[offset + 1 :][: sets[offset]].view(np.uint8), bitorder="little"))


def _joined(arrays: Sequence[NDArray], dtype: Any) -> NDArray:
    """Bytes are far quicker to join than records. For large trees NumPy does it best, since it asks for huge pages."""
    if arrays and arrays[0].nbytes > 16384:
        return np.concatenate([array.ravel().view(np.uint8) for array in arrays]).view(dtype)
    return np.frombuffer(b"".join(map(np.ndarray.tobytes, arrays)), dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class Ensemble:
    """How members add up to scores, round by round."""

    n_features: int
    n_outputs: int
    link: Link
    base_scores: NDArray  # what each output starts from
    terms: NDArray
    recalled: NDArray

    @classmethod
    def from_rounds(
        cls, rounds: Sequence[Sequence[Term]], n_features: int, n_outputs: int, link: Link, start: Sequence[Term] = ()
    ) -> Self:
        base_scores = np.zeros(n_outputs)
        for term in start:
            base_scores[term.output] += term.tree.value if isinstance(term.tree, Constant) else 0
        start = [term for term in start if not isinstance(term.tree, Constant)]
        numbered = [(number, term) for number, terms in enumerate([start, *rounds], -1) for term in terms]
        terms = np.array([(n, t.output, t.step, t.momentum, t.decay, len(t.recalled)) for n, t in numbered], TERM)
        recalled = _joined([term.recalled for _, term in numbered if len(term.recalled)], float)
        return cls(
            n_features, n_outputs, link, base_scores, terms, recalled, *cls._pack([term.tree for _, term in numbered])
        )

    @staticmethod
    def _pack(trees: list) -> tuple:
        return (tuple(trees),)

    def tree(self, index: int) -> Any:
        raise NotImplementedError

    def scores(self, matrix: Any, n_jobs: int | None) -> NDArray:
        """The scores of a checked matrix, a row for each of its rows."""
        if self.is_sum:
            return self._sums(matrix, n_jobs)
        return medians(self._side_by_side, self.tree_weights, matrix, n_jobs)

    def _sums(self, matrix: Any, n_jobs: int | None) -> NDArray:
        raise NotImplementedError

    @property
    def is_sum(self) -> bool:
        """Whether the scores are a weighted sum of the members, and not their median."""
        return self.link.name != "median"

    @cached
    def _side_by_side(self) -> Self:
        return side_by_side(self)

    @property
    def n_rounds(self) -> int:
        return int(self.terms["round"][-1]) + 1 if len(self.terms) else 0

    def rounds(self) -> Iterator[list[Term]]:
        """The start's terms, then each round's."""
        edges = np.searchsorted(self.terms["round"], np.arange(-1, self.n_rounds + 1))
        terms = (
            Term(self.tree(t), step, momentum, output, (), decay, self._recalled_by(t) if n_recalled else NO_WEIGHTS)
            for t, (_, output, step, momentum, decay, n_recalled) in enumerate(self.terms.tolist())
        )
        rounds = (list(itertools.islice(terms, size)) for size in np.diff(edges).tolist())
        yield [*(constant_terms(self.base_scores) if self.base_scores.any() else ()), *next(rounds)]
        yield from rounds

    def truncated(self, n_rounds: int) -> Self:
        """The model as it stood after this many rounds."""
        start, *rounds = itertools.islice(self.rounds(), n_rounds + 1)
        return self.from_rounds(rounds, self.n_features, self.n_outputs, self.link, start)

    @cached
    def _recall_starts(self) -> NDArray:
        return np.concatenate([[0], np.cumsum(self.terms["n_recalled"])])

    def _recalled_by(self, index: int) -> NDArray:
        return self.recalled[self._recall_starts[index] : self._recall_starts[index + 1]]

    @cached
    def tree_weights(self) -> NDArray:
        """Each tree's coefficient in the whole model: its own step, and what later rounds carry of it."""
        if not self.terms["momentum"].any() and (self.terms["decay"] == 1).all() and not len(self.recalled):
            return self.terms["step"]
        # Going backwards, `kept` is the product of the later decays, and `carried` what later directions still add.
        weights, carried, kept = np.zeros(len(self.terms)), [0.0] * self.n_outputs, [1.0] * self.n_outputs
        for t, (_, output, step, momentum, decay, n_recalled) in reversed(list(enumerate(self.terms.tolist()))):
            own = kept[output] * step + carried[output]
            weights[t] += own
            if n_recalled and kept[output]:
                earlier = np.flatnonzero(self.terms["output"] == output)[:n_recalled]
                weights[earlier] += kept[output] * self._recalled_by(t)
            carried[output], kept[output] = momentum * own, kept[output] * decay
        return weights

    def running(self, matrix: Any, n_jobs: int | None) -> "RunningScores | RunningMedians":
        """What follows the scores of a checked matrix, as rounds are added to an empty model like this."""
        return RunningScores(self, matrix, n_jobs) if self.is_sum else RunningMedians(matrix, n_jobs)

    def staged_scores(self, matrix: Any, n_jobs: int | None) -> Iterator[NDArray]:
        """The scores after each round."""
        running, rounds = self.running(matrix, n_jobs), self.rounds()
        running.add(next(rounds))
        for terms in rounds:
            running.add(terms)
            yield running.scores.copy()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "base_scores" in state else model_from_version_1(state))


class RunningScores:
    """The scores of a checked matrix, as rounds are added to a model of the same kind and shape as `like`."""

    def __init__(self, like: Ensemble, matrix: Any, n_jobs: int | None) -> None:
        self._like, self._matrix, self._n_jobs = like, matrix.tocsc() if is_sparse(matrix) else matrix, n_jobs
        self.scores = np.zeros((matrix.shape[0], like.n_outputs))
        self._directions: dict[int, NDArray] = {}
        self._trees: dict[int, list] = collections.defaultdict(list)
        self._has_started = False

    def add(self, terms: Sequence[Term]) -> None:
        """Take the terms of the start, and after that those of each round."""
        for term in terms:
            values = term.tree.evaluate(self._matrix, self._n_jobs)
            scores = self.scores[:, term.output : term.output + values.shape[1]]
            if term.momentum:
                values = values + term.momentum * self._directions.get(term.output, 0)
            if self._has_started:  # The start is no direction to keep.
                self._directions[term.output] = values
            if term.decay != 1:
                scores *= term.decay
            scores += term.step * values
            if len(term.recalled) and term.recalled.any():
                again = [Term(tree, weight) for tree, weight in zip(self._trees[term.output], term.recalled) if weight]
                part = self._like.from_rounds([again], self._like.n_features, values.shape[1], self._like.link)
                scores += part.scores(self._matrix, self._n_jobs)
            self._trees[term.output].append(term.tree)
        self._has_started = True


@stored
@dataclasses.dataclass(frozen=True, eq=False)
class Model(Ensemble):
    """Trees laid end to end. Tree t has rows `offsets[t]` to `offsets[t + 1]` of the four arrays of a `Tree`.

    `growths` has a record for each tree. `impurities` and `gains` go with the leaves and the splits, or are empty.
    """

    offsets: NDArray
    splits: NDArray
    leaves: NDArray
    values: NDArray
    sets: NDArray
    growths: NDArray
    impurities: NDArray
    gains: NDArray

    @staticmethod
    def _pack(trees: list) -> tuple:
        splits, leaves, values, sets, growths = zip(*trees) if trees else ((),) * 5
        sizes = np.array([[0, *map(len, arrays)] for arrays in (splits, leaves, values, sets)], np.int64)
        table = _joined(values, float).reshape(-1, values[0].shape[1] if trees else 1)
        arrays = _joined(splits, SPLIT), _joined(leaves, LEAF), table, _joined(sets, np.uint32)
        return sizes.cumsum(axis=1).T.copy(), *arrays, *growth_arrays(growths, sizes[1, 1:])

    def _state(self) -> dict[str, Any]:
        return packing.pack(self.__getstate__())

    @classmethod
    def _restore(cls, **fields: Any) -> Self:
        return cls(**packing.unpack(fields))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return for_pickle(self, protocol)

    def check(self) -> None:
        insist(isinstance(self.link, Link), "it has no link")
        checks.check_terms(self, TERM)
        checks.check_trees(self)
        checks.check_growths(self)

    def tree(self, index: int) -> Tree:
        splits, leaves, values, sets = map(slice, *self.offsets[index : index + 2].tolist())
        best_first, criterion, weight = self.growths.item(index)
        growth = Growth(bool(best_first), CRITERIA[criterion], weight, self.impurities[leaves], self.gains[splits])
        return Tree(self.splits[splits], self.leaves[leaves], self.values[values], self.sets[sets], growth)

    def leaf_values(self) -> NDArray:
        """A row of values for each leaf of each tree."""
        leaves, first_rows = self.leaves.copy(), self.offsets[:-1, 2].repeat(np.diff(self.offsets[:, 1]))
        leaves["value"] += first_rows * (leaves["value"] >= 0)
        return Tree(self.splits, leaves, self.values).leaf_values()

    def _sums(self, matrix: Any, n_jobs: int | None) -> NDArray:
        if is_sparse(matrix):
            return self._sparse_scores(matrix.tocsr(), n_jobs)
        blocks = [self.predictor.scores(block, n_jobs) for block in row_blocks(matrix)]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def _sparse_scores(self, matrix: Any, n_jobs: int | None) -> NDArray:
        scores = self.predictor.sparse_scores(matrix, np.ascontiguousarray(as_floats(matrix.data)), self._slots, n_jobs)
        if scores is not None:
            return scores
        # The kernel refuses rows with unsorted or repeated entries, whatever SciPy's flags claim.
        matrix = matrix.copy()
        matrix.has_canonical_format = matrix.has_sorted_indices = False
        matrix.sum_duplicates()
        return self._sparse_scores(matrix, n_jobs)

    @cached
    def _slots(self) -> NDArray:
        """Each feature's place among those that the trees test, or -1."""
        slots, used = np.full(self.n_features, -1, np.int32), np.asarray(self.predictor.features)
        slots[used] = np.arange(len(used))
        return slots

    @cached
    def predictor(self) -> Predictor:
        insist(self.is_sum, "a weighted median is no sum of trees")
        return predictor_for(self)
