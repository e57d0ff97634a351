"""Hard negative mining: finding background windows that a detector still accepts, with the detector itself."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.pixels import crop
from fastboost.cascade import pyramid
from fastboost.cascade.samples import Backgrounds

SCALE_FACTOR = 1.2  # Closer levels would give windows that are nearly copies of each other.
N_VIEWS = 8  # A view is an image in one of its four quarter turns, mirrored or not.
MIN_VIEWS = 50  # While negatives are plentiful, they are drawn from at least this many views, for variety.
THIN_BAND_HEIGHT = 16  # Thin bands let a partial scan sample many parts of an image.
OVERSAMPLING = 4  # A partial scan aims at this many times the windows that it needs, since their rate varies.
# After a pass over the views that left negatives missing, the next takes more from each view, and scans more of it.
QUOTA_GROWTH, RATE_DECAY = 4, 16


class Detector(Protocol):
    """What mining needs of a detector."""

    @property
    def window(self) -> tuple[int, int]: ...

    def _scan(self, pixels: NDArray, bands: NDArray, skips: bool, n_threads: int) -> NDArray:
        """A record with the fields `band`, `x` and `y` for each accepted window in these `pyramid.bands`."""


class MinedNegatives(NamedTuple):
    patches: NDArray
    places: NDArray  # each window's view, level, x and y
    acceptance_rate: float  # the share of scanned windows that the detector accepted
    shortfall: str | None  # why there are fewer than were asked for


def _view(image: NDArray, number: int) -> NDArray:
    """The three bits of `number` say whether to transpose the image, flip its rows, and flip its columns."""
    image = image.T if number & 4 else image
    return np.ascontiguousarray(image[:: -1 if number & 2 else 1, :: -1 if number & 1 else 1])


class Miner:
    """Mines for one stage.

    `used` holds the places of all windows mined before, which are passed over. `expected_rate` is a guess at the share
    of windows that the detector accepts, which decides how much of each image is scanned.
    """

    def __init__(
        self,
        detector: Detector,
        backgrounds: Backgrounds,
        used: NDArray,
        expected_rate: float,
        generator: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._detector, self._backgrounds = detector, backgrounds
        self._generator, self._n_threads = generator, n_threads
        self._used = set(map(tuple, used.tolist()))
        self._expected_rate = expected_rate
        self._n_accepted = self._n_scanned = 0

    def mine(self, wanted: int, budget: float, report: Callable[[int], None]) -> MinedNegatives:
        """`budget` is the most windows to scan. `report` is told how many each view gave."""
        width, height = self._detector.window
        patches, places = [np.empty((0, height, width), np.uint8)], [np.empty((0, 4), np.int32)]
        views, missing = self._shuffled_views(), wanted
        quota = math.ceil(wanted / min(MIN_VIEWS, len(views)))
        while views and missing and self._n_scanned < budget:
            unfinished = []
            for view, image in zip(views, self._backgrounds.images([view // N_VIEWS for view in views])):
                if not missing or self._n_scanned >= budget:
                    break
                found, where, is_exhausted = self._mine_view(view, _view(image, view % N_VIEWS), min(quota, missing))
                patches.append(found)
                places.append(where)
                missing -= len(found)
                if not is_exhausted:
                    unfinished.append(view)
                report(len(found))
            else:
                views = unfinished
                quota *= QUOTA_GROWTH
                self._expected_rate /= RATE_DECAY
        shortfall = None
        if missing:
            shortfall = "mining_budget" if views else "out_of_negatives"
        rate = self._n_accepted / max(self._n_scanned, 1)
        return MinedNegatives(np.concatenate(patches), np.concatenate(places), rate, shortfall)

    def _shuffled_views(self) -> list[int]:
        """Every image comes once, in a random view, before any comes again. View v of image i is i * N_VIEWS + v."""
        n_images = len(self._backgrounds.items)
        images, firsts = self._generator.permutation(n_images), self._generator.integers(N_VIEWS, size=n_images)
        return [
            int(image * N_VIEWS + (first + lap) % N_VIEWS)
            for lap in range(N_VIEWS)
            for image, first in zip(images, firsts)
        ]

    def _bands(self, size: tuple[int, int], quota: int) -> tuple[NDArray, NDArray, bool]:
        """The bands to scan, their levels, and whether that is all. A few thin ones will do while negatives abound."""
        window = self._detector.window
        scales = pyramid.scales(window, size, SCALE_FACTOR, None, None)
        n_windows = OVERSAMPLING * quota / self._expected_rate
        if n_windows > size[0] * size[1] / 2:  # A whole pyramid has about one window for each pixel of the image.
            return *pyramid.bands(window, size, scales, self._n_threads), True
        bands, levels = pyramid.bands(window, size, scales, 1, THIN_BAND_HEIGHT)
        order = self._generator.permutation(len(bands))
        last_needed = np.searchsorted(pyramid.count_windows(window, bands)[order].cumsum(), n_windows)
        chosen = order[: last_needed + 2]  # One band is spare, so that the windows never all come from one.
        return bands[chosen], levels[chosen], len(chosen) == len(bands)

    def _mine_view(self, view: int, image: NDArray, quota: int) -> tuple[NDArray, NDArray, bool]:
        """Up to `quota` new windows, their places, and whether the view has no more."""
        window = self._detector.window
        bands, levels, is_exhausted = self._bands((image.shape[1], image.shape[0]), quota)
        hits = self._detector._scan(image, bands, skips=False, n_threads=self._n_threads)
        self._n_accepted += len(hits)
        self._n_scanned += int(pyramid.count_windows(window, bands).sum())
        # Threads find the windows in any order, so they are sorted by level, y and x before the seeded shuffle.
        # Twenty bits hold any coordinate up to `images.MAX_SIDE`.
        keys = (levels[hits["band"]].astype(np.int64) << 40) + (hits["y"].astype(np.int64) << 20) + hits["x"]
        crops, places = [], []
        for index in self._generator.permutation(np.argsort(keys)):
            band, x, y = hits[index].item()[:3]
            if (place := (view, int(levels[band]), x, y)) not in self._used:
                self._used.add(place)
                places.append(place)
                crops.append((bands[band, pyramid.LEVEL_WIDTH], bands[band, pyramid.LEVEL_HEIGHT], x, y))
                if len(crops) == quota:
                    is_exhausted = False
                    break
        patches = np.empty((len(crops), *window[::-1]), np.uint8)
        crop(image, np.array(crops, np.int32).reshape(-1, 4), patches)
        return patches, np.array(places, np.int32).reshape(-1, 4), is_exhausted
