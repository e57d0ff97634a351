"""An OpenCV-style cascade as plain arrays, and the checks that stand between a file and the kernels."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from fastboost.persistence.records import stored

MIN_WINDOW = 3  # HAAR features are normalised by the window less a border of one pixel.
MAX_WINDOW = 256  # A window's sum of squared pixels then fits 32 bits.
MAX_TREE_NODES = 1024  # This bounds the scratch space that the scan needs for each node of the largest tree.
MAX_RECTANGLES = 3  # OpenCV allows a HAAR feature no more.
LBP_CODES = 256  # A local binary pattern has one bit for each of the eight cells around the centre.
SUBSET_WORDS = LBP_CODES // 32  # A set of LBP codes is a bit mask, held in 32-bit words.
#: OpenCV lowers each stage's threshold by this much, so that rounding cannot reject a window that lies right on it.
STAGE_SLACK = np.float32(1e-5)


def check_window(window: tuple[int, int]) -> tuple[int, int]:
    if len(window) != 2 or not all(MIN_WINDOW <= side <= MAX_WINDOW for side in window):
        raise ValueError(f"the window is {window[0]}x{window[1]}, but each side must be {MIN_WINDOW} to {MAX_WINDOW}")
    return window


def _field(dtype: type, *shape: int) -> NDArray:
    """An array field, with the type and the shape of each of its rows."""
    return dataclasses.field(metadata={"dtype": dtype, "shape": shape})


@stored
@dataclasses.dataclass(frozen=True, eq=False)
class CascadeArrays:
    """Stage s has trees `stage_starts[s]` up to the next, and tree t has nodes `tree_starts[t]` up to the next.

    A tree has one leaf more than it has nodes. A child is a later node of its tree, or its leaf number ~child.
    HAAR nodes go left below their threshold; LBP nodes go left if their subset has the code's bit.
    An LBP feature is the top left cell of its grid, in its first rectangle.
    """

    window: tuple[int, int]  # width, height
    is_lbp: bool
    rectangles: NDArray = _field(np.int32, MAX_RECTANGLES, 4)  # by feature: x, y, width, height
    weights: NDArray = _field(np.float32, MAX_RECTANGLES)
    tilted: NDArray = _field(bool)
    features: NDArray = _field(np.int32)  # by node
    thresholds: NDArray = _field(np.float32)
    subsets: NDArray = _field(np.uint32, SUBSET_WORDS)
    children: NDArray = _field(np.int32, 2)
    leaves: NDArray = _field(np.float32)
    tree_starts: NDArray = _field(np.int32)
    stage_starts: NDArray = _field(np.int32)
    stage_thresholds: NDArray = _field(np.float32)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if not field.metadata:
                continue
            given = np.asarray(getattr(self, field.name))
            with np.errstate(all="ignore"):
                array = given.astype(field.metadata["dtype"]).reshape(-1, *field.metadata["shape"])
            is_sound = np.isfinite(array) if array.dtype.kind == "f" else array.ravel() == given.ravel()
            if not is_sound.all():
                raise ValueError(f"a number among its {field.name.replace('_', ' ')} is not finite, whole or in range")
            # Backed by bytes, an array cannot be made writeable again.
            object.__setattr__(self, field.name, np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape))
        self._check_sizes()
        self._check_features()
        self._check_trees()

    @classmethod
    def empty(cls, window: tuple[int, int], is_lbp: bool) -> "CascadeArrays":
        """A cascade with no stages, which accepts every window."""
        arrays = {field.name: np.zeros(0) for field in dataclasses.fields(cls) if field.metadata}
        return cls(window, is_lbp, **arrays | {"tree_starts": np.zeros(1), "stage_starts": np.zeros(1)})

    def __reduce__(self) -> tuple:
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))

    def stage_limits(self) -> NDArray:
        """The least sum that passes each stage."""
        return self.stage_thresholds - STAGE_SLACK

    def _check_sizes(self) -> None:
        check_window(self.window)
        n_nodes, n_trees = len(self.features), len(self.tree_starts) - 1
        for starts, total, part in ((self.tree_starts, n_nodes, "tree"), (self.stage_starts, n_trees, "stage")):
            if not len(starts) or starts[0] != 0 or starts[-1] != total or (np.diff(starts) < 1).any():
                raise ValueError(f"it has an empty {part}")
        if np.diff(self.tree_starts).max(initial=0) > MAX_TREE_NODES:
            raise ValueError(f"a tree has more than {MAX_TREE_NODES} nodes")
        if not (
            len(self.rectangles) == len(self.weights) == len(self.tilted)
            and len(self.thresholds) == len(self.subsets) == len(self.children) == n_nodes
            and len(self.leaves) == n_nodes + n_trees
            and len(self.stage_thresholds) == len(self.stage_starts) - 1
        ):
            raise ValueError("its arrays differ in length")

    def _check_features(self) -> None:
        x, y, w, h = self.rectangles.astype(np.int64).transpose(2, 0, 1)
        # An LBP grid is three cells each way. A tilted rectangle reaches h to the left, and w further down.
        cells, tilted = 3 if self.is_lbp else 1, self.tilted[:, None]
        left, right, bottom = x - tilted * h, x + cells * w, y + cells * h + tilted * w
        outside = (np.minimum.reduce([left, y, w, h]) < 0) | (right > self.window[0]) | (bottom > self.window[1])
        if outside.any():
            feature, number = np.argwhere(outside)[0]
            raise ValueError(
                f"feature {feature} has the rectangle {self.rectangles[feature, number].tolist()}, "
                f"which reaches outside the {self.window[0]}x{self.window[1]} window"
            )
        if self.is_lbp and self.tilted.any():
            raise ValueError("an LBP feature is tilted")
        if (unknown := self.features[(self.features < 0) | (self.features >= len(self.rectangles))]).size:
            raise ValueError(f"feature index {unknown[0]} is out of range: there are {len(self.rectangles)} features")

    def _check_trees(self) -> None:
        """Every node but a root must have one parent, which comes before it. Then every walk ends at a leaf."""
        sizes = np.diff(self.tree_starts)
        first, size = self.tree_starts[:-1].repeat(sizes)[:, None], sizes.repeat(sizes)[:, None]
        place, is_node = np.arange(len(first))[:, None] - first, self.children >= 0
        if ((self.children >= size) | (~self.children > size)).any():
            raise ValueError("a node or leaf index is out of range for its tree")
        parents = np.bincount((self.children + first)[is_node], minlength=len(first))
        if (is_node & (self.children <= place)).any() or (parents != (place[:, 0] > 0)).any():
            raise ValueError("a tree has a cycle, or a node that is not the child of exactly one earlier node")
