"""The image pyramid: the scales that OpenCV scans, and the rows that it visits at each.

A level is the image shrunk by one scale. A band is a run of a level's rows, and is one task for the scan. Sizes are
(width, height). Where this file computes in float32, it does so to round as OpenCV does.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SCALES = 10_000  # A scale factor that gives more is a mistake, and its scan would seem to hang.
BAND_HEIGHT = 256  # Bands overlap by a window's height, so thinner ones would repeat more work.
STRIPE_WIDTH = 32  # OpenCV cuts every level into one stripe for each 32 columns of windows on the first level.
#: The columns of a table of bands. `STEP` is the distance between windows, and `N_ROWS` counts rows of windows.
LEVEL_WIDTH, LEVEL_HEIGHT, STEP, TOP, N_ROWS = range(5)


def check_size(size: Any, name: str) -> tuple[int, int]:
    """As in OpenCV, None or an empty size becomes (0, 0), which sets no limit."""
    sides = np.asarray((0, 0) if size is None or np.size(size) == 0 else size)
    if sides.shape != (2,) or sides.dtype.kind not in "iu" or sides.min() < 0:
        raise ValueError(f"{name} must be None or (width, height) in whole pixels; got {size!r}")
    return int(sides[0]), int(sides[1])


def box_sizes(window: tuple[int, int], scales: NDArray) -> NDArray:
    """The size of the window in the original image, at each scale."""
    return np.rint(np.array(window, np.float32) * scales[:, None]).astype(np.int32)


def level_sizes(image: tuple[int, int], scales: NDArray) -> NDArray:
    """The size of the shrunken image, at each scale."""
    return np.rint(np.array(image, np.float32) / scales[:, None]).astype(np.int32)


def scales(window: tuple[int, int], image: tuple[int, int], factor: float, min_size: Any, max_size: Any) -> NDArray:
    """The powers of `factor` that give boxes within the limits. If none does, the one nearest to `min_size`."""
    if not 1 < factor < math.inf:
        raise ValueError(f"the scale factor must be above 1; got {factor!r}")
    low, high = check_size(min_size, "the minimum size"), check_size(max_size, "the maximum size")
    largest = min((image[0] + 1) / window[0], (image[1] + 1) / window[1])  # The extra pixel allows for rounding.
    if (count := math.log(max(largest, 1)) / math.log(factor)) > MAX_SCALES:
        raise ValueError(
            f"a scale factor of {factor!r} gives {count:,.0f} scales for this image, and the limit is {MAX_SCALES:,}; "
            "usual factors are 1.05 to 1.3"
        )
    powers = np.cumprod([1.0, *[factor] * int(count)])
    fitting = powers[(np.rint(powers[:, None] * window) <= image).all(axis=1)].astype(np.float32)
    sizes = box_sizes(window, fitting)
    wanted = ((sizes >= low) & (sizes <= (high if all(high) else image))).all(axis=1)
    if wanted.any() or not len(fitting):
        return fitting[wanted]
    return fitting[[np.square(sizes - np.array(low, float)).sum(axis=1).argmin()]]


def bands(
    window: tuple[int, int], image: tuple[int, int], scales: NDArray, n_threads: int, band_height: int = BAND_HEIGHT
) -> tuple[NDArray, NDArray]:
    """A table with a row for each band, and each band's level."""
    sizes = level_sizes(image, scales).tolist()
    n_stripes = max(1, math.ceil((sizes[0][0] - window[0] + 1) / STRIPE_WIDTH)) if sizes else 1
    tasks = []
    for level, ((width, height), scale) in enumerate(zip(sizes, scales.tolist())):
        if width < window[0]:
            continue
        step = 2 if scale < 2 else 1  # OpenCV tries every second pixel on the large levels.
        n_tops = height - window[1] + 1
        # OpenCV's stripes can fall short of a level's last row. It then misses that row, and so must we.
        stripe_height = step * max(1, math.ceil(n_tops // step / n_stripes))
        end = min(n_tops, n_stripes * stripe_height)
        for top in range(0, end, band_height):
            tasks.append((width, height, step, top, math.ceil(min(band_height, end - top) / step), level))
    table = np.array(tasks, np.int32).reshape(-1, 6)
    # Each thread starts on a run of its own, so dealing the bands out gives every run its share of large ones.
    table = table[np.argsort(np.arange(len(table)) % n_threads, kind="stable")]
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def count_windows(window: tuple[int, int], bands: NDArray) -> NDArray:
    """The number of windows in each band."""
    return ((bands[:, LEVEL_WIDTH] - window[0]) // bands[:, STEP] + 1) * bands[:, N_ROWS].astype(np.int64)


def boxes(window: tuple[int, int], scales: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """The boxes in the original image, for windows at (x, y) on levels with these scales."""
    corners = np.rint(np.column_stack([x, y]).astype(np.float32) * scales[:, None]).astype(np.int32)
    return np.hstack([corners, box_sizes(window, scales)])
