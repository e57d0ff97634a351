"""The OpenCV-style cascade detector."""

import os
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade import scan
from fastboost._core.cascade.stages import Stages
from fastboost._threads import thread_count
from fastboost.base.parameters import JOBS, is_integer
from fastboost.cascade import images, opencv_xml, pyramid
from fastboost.cascade.arrays import CascadeArrays
from fastboost.cascade.suppression import Detections, group
from fastboost.persistence import saving
from fastboost.persistence.records import stored

PATCHES_PER_CALL = 4096  # Python hears Ctrl-C only between the kernel's calls.


class PatchScores(NamedTuple):
    """How far each patch got through a cascade, from `Cascade.score_patches`.

    Attributes
    ----------
    stages : ndarray of shape (n_patches,)
        How many stages each patch passed. That is the cascade's `n_stages` for a patch that it accepts.
    margins : ndarray of shape (n_patches,)
        The sum of the last stage that each patch reached, less that stage's threshold. It is negative for a rejected
        patch, and -inf for one that is too flat to be tried.

    Examples
    --------
    >>> import cv2  # only for its stock cascade
    >>> from fastboost.cascade import Cascade
    >>> cascade = Cascade.from_opencv(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    >>> import numpy as np
    >>> cascade.score_patches(np.zeros((1, 24, 24), np.uint8))
    PatchScores(stages=array([0], dtype=int32), margins=array([-inf]))
    """

    stages: NDArray
    margins: NDArray


@stored
class Cascade:
    """A boosted cascade of HAAR or LBP features, which finds the same boxes as OpenCV 4.

    Get one from `Cascade.from_opencv`, `train_cascade` or `fastboost.load`. It never changes, so threads may share one.

    Parameters
    ----------
    arrays : CascadeArrays
        Its features, trees and stages.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features", CVPR, 2001.

    Examples
    --------
    >>> import cv2  # only for its stock cascade
    >>> from fastboost.cascade import Cascade
    >>> cascade = Cascade.from_opencv(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    >>> cascade
    <Cascade of 25 haar stages, 24x24>
    >>> import skimage.data
    >>> cascade.detect(skimage.data.astronaut(), min_neighbors=5).boxes.tolist()
    [[177, 66, 95, 95]]
    """

    __slots__ = ("_arrays", "_stages")

    def __init__(self, arrays: CascadeArrays) -> None:
        if not isinstance(arrays, CascadeArrays):
            raise TypeError(
                f"a Cascade comes from from_opencv, train_cascade or fastboost.load; got {type(arrays).__name__}"
            )
        self._arrays, self._stages = arrays, Stages(arrays)

    def _state(self) -> dict[str, Any]:
        return {"arrays": self._arrays}

    def save(self, path: str | os.PathLike) -> None:
        """Write a file for `fastboost.load`.

        Parameters
        ----------
        path : str or path-like
            Any file that is there is replaced in one step.
        """
        saving.save(self, path)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return saving.for_pickle(self, protocol)

    def __repr__(self) -> str:
        return f"<Cascade of {self.n_stages} {self.feature_type} stages, {self.window[0]}x{self.window[1]}>"

    @classmethod
    def from_opencv(cls, path: str | os.PathLike) -> Self:
        """Read an OpenCV cascade file: HAAR or LBP, in the current format or the old one.

        Parameters
        ----------
        path : str or path-like
            An XML file of at most 64 MiB, which may be gzipped.

        Returns
        -------
        Cascade
            The detector.

        Raises
        ------
        ValueError
            If the file is not a usable cascade. The message names the fault.
        """
        return cls(opencv_xml.read(path))

    def to_opencv(self, path: str | os.PathLike) -> None:
        """Write a file that OpenCV reads, in its current format.

        Parameters
        ----------
        path : str or path-like
            Where to write. Any file there is replaced in one step.
        """
        opencv_xml.write(self._arrays, path)

    @property
    def arrays(self) -> CascadeArrays:
        """The features, trees and stages, as read-only arrays."""
        return self._arrays

    @property
    def window(self) -> tuple[int, int]:
        """The width and height of the window, which is the smallest box that can be found."""
        return self._arrays.window

    @property
    def n_stages(self) -> int:
        """The number of stages."""
        return len(self._arrays.stage_thresholds)

    @property
    def feature_type(self) -> str:
        """Either "haar" or "lbp"."""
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
        """Find the objects in an image.

        Parameters
        ----------
        image : ndarray or PIL.Image.Image
            A uint8 array of shape (height, width), or with 1, 3 or 4 channels last, of which a fourth is ignored.
            A Pillow image is turned by its EXIF tag, and put over white where it is transparent.
        scale_factor : float, default=1.1
            The ratio between one scanned size and the next. It must be above 1. Larger is faster, and misses more.
        min_neighbors : int, default=3
            A box needs more than this many overlapping windows. 0 gives the windows themselves.
        n_jobs : int, default=None
            The number of threads. None is every core that the process may use.
        min_size, max_size : (int, int), default=None
            The width and height of the smallest and the largest box to look for.
        channel_order : {"rgb", "bgr"}, default="rgb"
            The order of a colour array's channels. OpenCV's arrays are "bgr".

        Returns
        -------
        Detections
            The `boxes` as x, y, width and height, with their `scores` and `neighbors`.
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
        hits = self._scan(pixels, bands, skips=True, n_threads=n_threads)
        boxes = pyramid.boxes(self.window, scales[levels[hits["band"]]], hits["x"], hits["y"])
        found = Detections(boxes, hits["score"], np.ones(len(hits), np.int32))
        if min_neighbors > 0 and len(hits):
            found = group(found, min_neighbors)
        # Rounding can push a box over the image's edge. OpenCV clips it, but only after the grouping.
        found.boxes[:, 2:] = np.minimum(found.boxes[:, 2:], size - found.boxes[:, :2])
        return found.in_order()

    def _scan(self, pixels: NDArray, bands: NDArray, skips: bool, n_threads: int) -> NDArray:
        """The windows that pass, in no fixed order.

        With `skips`, the window after one that the first stage rejects is not tried, as in OpenCV.
        """
        return scan.Scan().run(self._stages, pixels, bands, skips, n_threads) if len(bands) else np.empty(0, scan.HIT)

    def score_patches(self, patches: Any) -> PatchScores:
        """Run the cascade on patches of the window's size.

        Parameters
        ----------
        patches : array-like of shape (n_patches, height, width) or (height, width)
            Grey patches, as uint8.

        Returns
        -------
        PatchScores
            The `stages` that each patch passed, and its `margins`, which are negative if it was rejected.
        """
        patches = np.asarray(patches)
        images.check_bytes(patches, "patches")
        if patches.ndim not in (2, 3) or patches.shape[-2:] != self.window[::-1]:
            raise ValueError(f"patches must have shape (n, {self.window[1]}, {self.window[0]}); got {patches.shape}")
        patches = np.ascontiguousarray(patches).reshape(-1, *self.window[::-1])
        scores = PatchScores(np.empty(len(patches), np.int32), np.empty(len(patches)))
        for first in range(0, len(patches), PATCHES_PER_CALL):
            part = slice(first, first + PATCHES_PER_CALL)
            scan.score_patches(self._stages, patches[part], scores.stages[part], scores.margins[part])
        return scores
