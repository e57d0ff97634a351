"""Turning splits into tests of bytes, for the predictors of batches. predict/planes.pyx says what a plane is."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.predict.planes import PLANE_EDGES
from fastboost._support import starts_of

#: A row goes right if its byte plus `shift`, as a signed byte, exceeds `limit`. The byte is that of the `plane`. Or,
#: for a set, it is 1 where any of `n_masks` planes from there on shares a bit with its mask, and else 0.
PLANE_TEST = np.dtype(
    [("plane", "i4"), ("n_masks", "i4"), ("first_mask", "i4"), ("shift", "i1"), ("limit", "i1")], align=True
)
ALWAYS_LEFT = np.array((0, 0, 0, 0, 127), PLANE_TEST)


class Planes(NamedTuple):
    """The first four arrays are by plane."""

    features: NDArray
    first_categories: NDArray  # -1 for a plane of numbers
    edges: NDArray
    levels: NDArray  # of the search among the edges
    tests: NDArray
    masks: NDArray

    @classmethod
    def for_splits(cls, splits: NDArray, sets: NDArray) -> Self:
        """With a test for each split. A split's `category_set` is its place in `sets`."""
        tests, by_set = np.zeros(len(splits), PLANE_TEST), splits["category_set"] >= 0
        numeric = splits[~by_set] if by_set.any() else splits
        features, edges, levels, tests[~by_set] = _for_thresholds(numeric)
        set_features, firsts, tests[by_set] = _for_sets(splits[by_set], sets, len(features))
        return cls(
            np.append(features, set_features).astype(np.intp),
            np.append(np.full(len(features), -1), firsts).astype(np.int32),
            np.pad(edges, ((0, len(firsts)), (0, 0))),
            np.append(levels, np.ones(len(firsts))).astype(np.int32),
            tests,
            sets.astype("<u4").view(np.uint8),
        )


def _for_thresholds(splits: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    thresholds, ranks = np.unique(splits["threshold"], return_inverse=True)
    pairs, pair_of = np.unique(splits["feature"] * np.int64(len(thresholds)) + ranks, return_inverse=True)
    features, ranks = np.divmod(pairs, len(thresholds) or 1)
    places = (np.arange(len(pairs)) - np.searchsorted(features, features)) % PLANE_EDGES
    planes = np.cumsum(places == 0) - 1
    edges = np.full((np.count_nonzero(places == 0), PLANE_EDGES + 1), np.inf)
    edges[planes, places] = thresholds[ranks]
    # Adding the shift makes a bin index signed. If NaN goes left it is one more, which wraps NaN round to the lowest.
    tests = np.zeros(len(splits), PLANE_TEST)
    tests["plane"], tests["shift"] = planes[pair_of], splits["missing_left"] + 128
    tests["limit"] = places[pair_of] + splits["missing_left"] - 128
    return features[places == 0], edges, np.frexp(np.bincount(planes))[1], tests


def _for_sets(splits: NDArray, sets: NDArray, first_plane: int) -> tuple[NDArray, NDArray, NDArray]:
    """A set's own bytes are its masks, but for any zeros at its end."""
    tests, offsets = np.zeros(len(splits), PLANE_TEST), splits["category_set"].astype(np.int64)
    ends = offsets + sets[offsets]
    last_bytes = (np.frexp(sets[ends])[1] + 7) // 8
    tests["first_mask"], tests["n_masks"] = 4 * (offsets + 1), np.maximum(4 * (ends - offsets - 1) + last_bytes, 1)
    tests["first_mask"][ends == offsets] -= 4  # A set of no words has its length, 0, for a mask.
    features, feature_of = np.unique(splits["feature"], return_inverse=True)
    n_planes = np.zeros(len(features), np.int64)
    np.maximum.at(n_planes, feature_of, tests["n_masks"])
    starts = starts_of(n_planes)
    # The members go opposite to NaN. If that is left, the shift wraps their 1 round to below the limit.
    tests["plane"], tests["shift"] = first_plane + starts[feature_of], np.where(splits["missing_left"], 0, 127)
    return features.repeat(n_planes), 8 * (np.arange(starts[-1]) - starts[:-1].repeat(n_planes)), tests
