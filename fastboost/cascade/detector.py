"""The cascade detector."""

import os
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade import grouping, scan
from fastboost._core.cascade.stages import Stages
from fastboost._threads import thread_count
from fastboost.base.parameters import JOBS, is_integer
from fastboost.cascade import images, opencv_xml, pyramid
from fastboost.cascade.arrays import CascadeArrays
from fastboost.persistence.saving import Saveable
from fastboost.persistence.values import stored


class Detections(NamedTuple):
    """Sorted by y, then x, then size."""

    boxes: NDArray  # (n, 4): x, y, width, height
    scores: NDArray  # the highest last-stage sum among each box's windows
    neighbors: NDArray  # how many windows each box stands for

    def take(self, index: NDArray) -> "Detections":
        return Detections(*(part[index] for part in self))

    def in_order(self) -> "Detections":
        return self.take(np.lexsort((self.neighbors, self.scores, *self.boxes.T[[3, 2, 0, 1]])))


class PatchScores(NamedTuple):
    stages: NDArray  # how many stages each patch passed; `n_stages` for one that is accepted
    margins: NDArray  # its last stage's sum less that stage's threshold; -inf for a patch too flat to be tried


@stored
class Cascade(Saveable):
    """A boosted cascade. It never changes, so threads may share one."""

    __slots__ = ("_arrays", "_stages")

    def __init__(self, arrays: CascadeArrays) -> None:
        if not isinstance(arrays, CascadeArrays):
            raise TypeError(
                f"a Cascade comes from from_opencv, train_cascade or fastboost.load; got {type(arrays).__name__}"
            )
        self._arrays, self._stages = arrays, Stages(arrays)

    def _state(self) -> dict[str, Any]:
        return {"arrays": self._arrays}

    def __repr__(self) -> str:
        return f"<Cascade of {self.n_stages} {self.feature_type} stages, {self.window[0]}x{self.window[1]}>"

    @classmethod
    def from_opencv(cls, path: str | os.PathLike) -> Self:
        """Read an OpenCV cascade file: HAAR or LBP, in the current format or the old one."""
        return cls(opencv_xml.read(path))

    def to_opencv(self, path: str | os.PathLike) -> None:
        """Write a file that OpenCV reads."""
        opencv_xml.write(self._arrays, path)

    @property
    def arrays(self) -> CascadeArrays:
        return self._arrays

    @property
    def window(self) -> tuple[int, int]:
        """The width and height of the smallest box."""
        return self._arrays.window

    @property
    def n_stages(self) -> int:
        return len(self._arrays.stage_thresholds)

    @property
    def feature_type(self) -> str:
        return "lbp" if self._arrays.is_lbp else "haar"

    def detect(
        self,
        image: Any,
        scale_factor: float = 1.1,
        min_neighbors: int = 3,
        n_jobs: int | None = None,
        *,
        min_size: tuple[int, int] | None = None,
        max_size: tuple[int, int] | None = None,
        channel_order: str = "rgb",
    ) -> Detections:
        """Find objects in a uint8 array, grey or colour, or in a Pillow image.

        A box needs more than `min_neighbors` windows; 0 gives the windows themselves. Sizes are (width, height).
        """
        if not is_integer(min_neighbors):
            raise TypeError(f"min_neighbors must be an integer; got {min_neighbors!r}")
        if n_jobs is not None and not JOBS.accepts(n_jobs):
            raise ValueError(f"n_jobs must be None or {JOBS.description}; got {n_jobs!r}")
        pixels = images.grey(image, channel_order)
        size = pixels.shape[1], pixels.shape[0]
        scales = pyramid.scales(self.window, size, scale_factor, min_size, max_size)
        n_threads = thread_count(n_jobs)
        bands, levels = pyramid.bands(self.window, size, scales, n_threads)
        hits = self._scan(pixels, bands, True, n_threads)
        levels, scores = levels[hits["band"]], hits["score"]
        corners = np.rint(np.column_stack([hits["x"], hits["y"]]).astype(np.float32) * scales[levels, None]).astype(
            np.int32
        )
        found = Detections(
            np.hstack([corners, pyramid.box_sizes(self.window, scales)[levels]]), scores, np.ones(len(scores), np.int32)
        )
        found = group(found, min_neighbors) if min_neighbors > 0 and len(scores) else found
        found.boxes[:, 2:] = np.minimum(found.boxes[:, 2:], size - found.boxes[:, :2])
        return found.in_order()

    def _scan(self, pixels: NDArray, bands: NDArray, skips: bool, n_threads: int) -> NDArray:
        """The windows that pass, in no fixed order. With `skips`, those that OpenCV passes over are left out."""
        return scan.Scan().run(self._stages, pixels, bands, skips, n_threads) if len(bands) else np.empty(0, scan.HIT)

    def score_patches(self, patches: Any) -> PatchScores:
        """How far each of some grey patches, of shape (n, window height, window width), gets."""
        patches = np.asarray(patches)
        images.check_bytes(patches, "patches")
        if patches.ndim not in (2, 3) or patches.shape[-2:] != self.window[::-1]:
            raise ValueError(f"patches must have shape (n, {self.window[1]}, {self.window[0]}); got {patches.shape}")
        patches = np.ascontiguousarray(patches).reshape(-1, *self.window[::-1])
        scores = PatchScores(np.empty(len(patches), np.int32), np.empty(len(patches)))
        for first in range(0, len(patches), 4096):  # a little at a time, for Ctrl-C
            scan.score_patches(self._stages, *(array[first : first + 4096] for array in (patches, *scores)))
        return scores


def group(windows: Detections, min_neighbors: int) -> Detections:
    """Average each cluster of like boxes, and drop those that are small or lie inside a stronger one."""
    windows = windows.take(np.lexsort(windows.boxes.T[[0, 1, 3, 2]]))
    new_size = np.diff(windows.boxes[:, 2:], axis=0, prepend=-1, append=-1).any(axis=1)
    _, cluster, counts = np.unique(
        grouping.link(windows.boxes, np.flatnonzero(new_size)), return_inverse=True, return_counts=True
    )
    totals = np.column_stack([np.bincount(cluster, side) for side in windows.boxes.T])
    boxes = np.rint(totals.astype(np.float32) * (1 / counts.astype(np.float32))[:, None]).astype(np.int32)
    scores = np.full(len(counts), -np.inf)
    np.maximum.at(scores, cluster, windows.scores)
    found = Detections(boxes, scores, counts.astype(np.int32)).take(counts > min_neighbors).in_order()
    return found.take(~grouping.swallowed(found.boxes, found.neighbors.astype(np.int64)))
