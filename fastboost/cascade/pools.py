"""The features that training chooses from: each shape, at every size and place that fits the window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.persistence.values import stored

# A shape is its cells across and down, and its inner rectangles as (x, y, width, height, weight) in cells.
# The whole shape has weight -1, so that every feature sums to zero and ignores brightness.
_TWO_AND_THREE = [
    (2, 1, [(1, 0, 1, 1, 2)]),
    (1, 2, [(0, 1, 1, 1, 2)]),
    (3, 1, [(1, 0, 1, 1, 3)]),
    (1, 3, [(0, 1, 1, 1, 3)]),
]
_FOUR = [(4, 1, [(1, 0, 2, 1, 2)]), (1, 4, [(0, 1, 1, 2, 2)])]
_BASIC = [*_TWO_AND_THREE, (2, 2, [(0, 0, 1, 1, 2), (1, 1, 1, 1, 2)])]
_CORE = [*_BASIC, *_FOUR, (3, 3, [(1, 1, 1, 1, 9)])]
#: The upright and the tilted shapes of each pool
POOLS: dict[str, tuple[list, list]] = {
    "haar": (_BASIC, []),
    "haar_core": (_CORE, []),
    "haar_all": (_CORE, _TWO_AND_THREE + _FOUR),
    "lbp": ([(3, 3, [])], []),
}


@stored
class Pool(NamedTuple):
    """Features as `CascadeArrays` holds them."""

    is_lbp: bool
    rectangles: NDArray
    weights: NDArray
    tilted: NDArray

    def take(self, index: NDArray) -> "Pool":
        return Pool(self.is_lbp, self.rectangles[index], self.weights[index], self.tilted[index])


class Catalogue:
    """A pool in short form: a row for each shape and cell size. Features are numbered, and made only when chosen."""

    def __init__(self, name: str, window: tuple[int, int]) -> None:
        if name not in POOLS:
            raise ValueError(f"unknown features {name!r}; use one of {list(POOLS)}")
        self._is_lbp = name == "lbp"
        cell_w, cell_h = np.indices(window).reshape(2, -1) + 1
        shapes = [(shape, tilted) for tilted, group in enumerate(POOLS[name]) for shape in group]
        rectangles, weights, tilts, places = [], [], [], []
        for (across, down, inner), tilted in shapes:
            w, h = across * cell_w, down * cell_h
            room = np.column_stack([window[0] - w - tilted * h, window[1] - h - tilted * w]) + 1
            fits = (room > 0).all(axis=1)
            cells = np.zeros((3, 5), int)
            cells[: 1 + len(inner)] = [(0, 0, 1, 1, 0)] if self._is_lbp else [(0, 0, across, down, -1), *inner]
            x, y, width, height = (cells[:, i] * (cell_h if i % 2 else cell_w)[fits, None] for i in range(4))
            if tilted:  # its axes run down to the right and down to the left
                x, y = x - y + h[fits, None], x + y
            rectangles.append(np.stack([x, y, width, height], axis=2))
            weights.append(np.tile(cells[:, 4], (fits.sum(), 1)))
            tilts.append(np.full(fits.sum(), tilted))
            places.append(room[fits])
        self._rectangles, self._weights = (
            np.concatenate(rectangles).astype(np.int32),
            np.concatenate(weights).astype(np.float32),
        )
        self._tilted, self._places = np.concatenate(tilts).astype(bool), np.concatenate(places)
        self._ends = self._places.prod(axis=1).cumsum()

    def __len__(self) -> int:
        return int(self._ends[-1])

    def pool(self, numbers: NDArray) -> Pool:
        kind = np.searchsorted(self._ends, numbers, "right")
        y, x = np.divmod(self._ends[kind] - 1 - numbers, self._places[kind, 0])
        rectangles = self._rectangles.take(kind, axis=0)
        rectangles[:, :, 0] += x[:, None].astype(np.int32)
        rectangles[:, :, 1] += y[:, None].astype(np.int32)
        rectangles[rectangles[:, :, 2] == 0] = 0
        return Pool(self._is_lbp, rectangles, self._weights.take(kind, axis=0), self._tilted[kind])

    def sample(self, share: float, generator: np.random.Generator) -> Pool:
        size = max(1, round(share * len(self)))
        return self.pool(
            np.arange(size) if share == 1 else np.sort(generator.choice(len(self), size, replace=False, shuffle=False))
        )
