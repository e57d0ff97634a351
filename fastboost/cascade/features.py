"""The HAAR and LBP features that training chooses from: each shape, at every size and place that fits the window.

A new HAAR pattern is one more `Shape` in `FEATURE_SETS`. The package's docstring says where other features go.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.cascade.arrays import MAX_RECTANGLES
from fastboost.persistence.records import stored


class Shape(NamedTuple):
    """A pattern on a grid of equal cells.

    As a HAAR feature, the whole grid has the weight -1 and the inner rectangles cancel that, so that the feature
    ignores brightness. A tilted one is turned by 45 degrees.
    """

    n_columns: int
    n_rows: int
    inner: tuple[tuple[int, int, int, int, int], ...] = ()  # x, y, width and height in cells, and the weight
    tilted: bool = False


_EDGES = [Shape(2, 1, ((1, 0, 1, 1, 2),)), Shape(1, 2, ((0, 1, 1, 1, 2),))]
_LINES = [Shape(3, 1, ((1, 0, 1, 1, 3),)), Shape(1, 3, ((0, 1, 1, 1, 3),))]
_WIDE_LINES = [Shape(4, 1, ((1, 0, 2, 1, 2),)), Shape(1, 4, ((0, 1, 1, 2, 2),))]
_CHECKERBOARD = Shape(2, 2, ((0, 0, 1, 1, 2), (1, 1, 1, 1, 2)))
_CENTRE_SURROUND = Shape(3, 3, ((1, 1, 1, 1, 9),))
_BASIC = [*_EDGES, *_LINES, _CHECKERBOARD]
_CORE = [*_BASIC, *_WIDE_LINES, _CENTRE_SURROUND]
#: The shapes for each value of the `features` parameter. The HAAR sets are opencv_traincascade's BASIC, CORE and ALL.
FEATURE_SETS: dict[str, list[Shape]] = {
    "haar": _BASIC,
    "haar_core": _CORE,
    "haar_all": [*_CORE, *(shape._replace(tilted=True) for shape in (*_EDGES, *_LINES, *_WIDE_LINES))],
    "lbp": [Shape(3, 3)],
}


@stored
class Pool(NamedTuple):
    """Some features, in the arrays that `CascadeArrays` has for them."""

    is_lbp: bool
    rectangles: NDArray
    weights: NDArray
    tilted: NDArray


class FeatureSpace:
    """Every feature of a set that fits a window.

    There can be billions, so they are only numbered, and `pool` builds those that are chosen. What is stored is a
    template for each shape and cell size, in the window's top left corner, and how many places it can move to.
    """

    def __init__(self, name: str, window: tuple[int, int]) -> None:
        if name not in FEATURE_SETS:
            raise ValueError(f"unknown features {name!r}; use one of {list(FEATURE_SETS)}")
        self._is_lbp = name == "lbp"
        by_shape = [self._templates(shape, window) for shape in FEATURE_SETS[name]]
        self._rectangles, self._weights, self._tilted, self._n_places = map(np.concatenate, zip(*by_shape))
        self._ends = self._n_places.prod(axis=1).cumsum()

    def _templates(self, shape: Shape, window: tuple[int, int]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """For each cell size that fits: the rectangles, their weights, the tilt, and the places across and down."""
        cell_sizes = np.indices(window).reshape(2, -1).T + 1
        extents = cell_sizes * (shape.n_columns, shape.n_rows)
        # A tilted rectangle spans its width plus its height in both directions.
        spans = extents + extents[:, ::-1] if shape.tilted else extents
        n_places = np.array(window) - spans + 1
        fits = (n_places > 0).all(axis=1)
        # An LBP feature is stored as the top left cell of its grid.
        parts = [(0, 0, 1, 1, 0)] if self._is_lbp else [(0, 0, shape.n_columns, shape.n_rows, -1), *shape.inner]
        in_cells = np.zeros((MAX_RECTANGLES, 5), int)
        in_cells[: len(parts)] = parts
        x, y, width, height = (in_cells[:, i] * cell_sizes[fits, i % 2, None] for i in range(4))
        if shape.tilted:  # Its axes run down to the right and down to the left, from its top corner.
            x, y = x - y + extents[fits, 1, None], x + y
        rectangles = np.stack([x, y, width, height], axis=2).astype(np.int32)
        weights = np.tile(in_cells[:, 4], (len(rectangles), 1)).astype(np.float32)
        return rectangles, weights, np.full(len(rectangles), shape.tilted), n_places[fits]

    def __len__(self) -> int:
        return int(self._ends[-1])

    def pool(self, numbers: NDArray) -> Pool:
        """The features with these numbers."""
        template = np.searchsorted(self._ends, numbers, "right")
        y, x = np.divmod(self._ends[template] - 1 - numbers, self._n_places[template, 0])
        rectangles = self._rectangles.take(template, axis=0)
        rectangles[:, :, 0] += x[:, None].astype(np.int32)
        rectangles[:, :, 1] += y[:, None].astype(np.int32)
        rectangles[rectangles[:, :, 2] == 0] = 0  # Unused rectangles stay all zeros.
        return Pool(self._is_lbp, rectangles, self._weights.take(template, axis=0), self._tilted[template])

    def sample_size(self, share: float) -> int:
        return max(1, round(share * len(self)))

    def sample(self, share: float, generator: np.random.Generator) -> Pool:
        """A random share of the features."""
        if share == 1:
            return self.pool(np.arange(len(self)))
        return self.pool(np.sort(generator.choice(len(self), self.sample_size(share), replace=False, shuffle=False)))
