"""The scales that OpenCV scans, and the rows that it visits at each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SCALES = 10_000
BAND_PIXELS = 256  # rows of a level in one task


def check_size(size: Any, name: str) -> tuple[int, int]:
    sides = np.asarray((0, 0) if size is None or np.size(size) == 0 else size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 0:
        raise ValueError(f"{name} must be None or (width, height) in whole pixels; got {size!r}")
    return int(sides[0]), int(sides[1])


def box_sizes(window: tuple[int, int], scales: NDArray) -> NDArray:
    return np.rint(np.array(window, np.float32) * scales[:, None]).astype(np.int32)


def scales(window: tuple[int, int], image: tuple[int, int], factor: float, min_size: Any, max_size: Any) -> NDArray:
    """Sizes are (width, height). Where no scale lies within the limits, the one nearest to `min_size` stands in."""
    if not 1 < factor < math.inf:
        raise ValueError(f"the scale factor must be above 1; got {factor!r}")
    low, high = check_size(min_size, "the minimum size"), check_size(max_size, "the maximum size")
    room = min((image[0] + 1) / window[0], (image[1] + 1) / window[1])
    if (count := math.log(max(room, 1)) / math.log(factor)) > MAX_SCALES:
        raise ValueError(
            f"a scale factor of {factor!r} gives {count:,.0f} scales for this image, and the limit is {MAX_SCALES:,}; "
            "usual factors are 1.05 to 1.3"
        )
    powers = np.cumprod([1.0, *[factor] * int(count)])
    found = powers[(np.rint(powers[:, None] * window) <= image).all(axis=1)].astype(np.float32)
    sizes = box_sizes(window, found)
    wanted = ((sizes >= low) & (sizes <= (high if all(high) else image))).all(axis=1)
    return (
        found[wanted]
        if wanted.any() or not len(found)
        else found[[np.square(sizes - np.array(low, float)).sum(axis=1).argmin()]]
    )


def level_sizes(image: tuple[int, int], scales: NDArray) -> NDArray:
    return np.rint(np.array(image, np.float32) / scales[:, None]).astype(np.int32)


def bands(
    window: tuple[int, int], image: tuple[int, int], scales: NDArray, n_threads: int, pixels: int = BAND_PIXELS
) -> tuple[NDArray, NDArray]:
    """The scan's tasks, as rows of (level width, level height, step, first row, rows of windows), and their levels."""
    sizes = level_sizes(image, scales).tolist()
    # OpenCV cuts each level into this many stripes, and loses the last row where they fall short.
    n_stripes = max(1, -(-(sizes[0][0] - window[0] + 1) // 32)) if sizes else 1
    tasks = []
    for level, ((width, height), scale) in enumerate(zip(sizes, scales.tolist())):
        step, n_origins = 2 if scale < 2 else 1, height - window[1] + 1
        end = (
            min(n_origins, n_stripes * step * max(1, -(-(n_origins // step) // n_stripes))) if width >= window[0] else 0
        )
        tasks += [
            (width, height, step, top, -(-min(pixels, end - top) // step), level) for top in range(0, end, pixels)
        ]
    table = np.array(tasks, np.int32).reshape(-1, 6)
    # Each thread starts on a run of its own; dealing the tasks out gives every run its share of large ones.
    table = table[np.argsort(np.arange(len(table)) % n_threads, kind="stable")]
    return np.ascontiguousarray(table[:, :5]), table[:, 5]


def count_windows(window: tuple[int, int], bands: NDArray) -> NDArray:
    return ((bands[:, 0] - window[0]) // bands[:, 2] + 1) * bands[:, 4].astype(np.int64)
