"""Finding background windows that a cascade still accepts, with the detector itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.pixels import crop
from fastboost.cascade import pyramid
from fastboost.cascade.detector import Cascade
from fastboost.cascade.samples import Backgrounds

SCALE_FACTOR = 1.2
N_VIEWS = 8  # an image's turns and mirror images
SPREAD = 50  # negatives are drawn from at least this many views where they are plentiful


class Haul(NamedTuple):
    patches: NDArray
    places: NDArray  # each window's view, level, x and y
    rate: float  # the share of scanned windows that the cascade accepted
    shortfall: str | None  # why there are fewer than were asked for


def _view(image: NDArray, number: int) -> NDArray:
    image = image.T if number & 4 else image
    return np.ascontiguousarray(image[:: -1 if number & 2 else 1, :: -1 if number & 1 else 1])


class Miner:
    """Mines for one stage. `used` holds the places of all windows mined before, which are passed over."""

    def __init__(
        self,
        cascade: Cascade,
        backgrounds: Backgrounds,
        used: NDArray,
        rate: float,
        generator: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._cascade, self._backgrounds, self._generator, self._n_threads = cascade, backgrounds, generator, n_threads
        self._used = set(map(tuple, used.tolist()))
        self._expected_rate, self._accepted, self._scanned = rate, 0, 0

    def mine(self, wanted: int, budget: float, report: Callable[[int], None]) -> Haul:
        """`budget` is the most windows to scan."""
        n_images, width, height = len(self._backgrounds.items), *self._cascade.window
        # Every image once, each in a view of its own, before any comes again
        images, turns = self._generator.permutation(n_images), self._generator.integers(N_VIEWS, size=n_images)
        views = [
            int(image * N_VIEWS + (turn + lap) % N_VIEWS)
            for lap in range(N_VIEWS)
            for image, turn in zip(images, turns)
        ]
        patches, places = [np.empty((0, height, width), np.uint8)], [np.empty((0, 4), np.int32)]
        missing, quota = wanted, -(-wanted // min(SPREAD, len(views)))
        while views and missing and self._scanned < budget:
            unfinished = []
            for view, image in zip(views, self._backgrounds.images([view // N_VIEWS for view in views])):
                if not missing or self._scanned >= budget:
                    break
                found, where, is_spent = self._visit(view, _view(image, view % N_VIEWS), min(quota, missing))
                patches.append(found)
                places.append(where)
                missing -= len(found)
                unfinished += [view] * (not is_spent)
                report(len(found))
            else:
                views, quota, self._expected_rate = unfinished, 4 * quota, self._expected_rate / 16
        shortfall = None if not missing else "mining_budget" if views else "out_of_negatives"
        return Haul(np.concatenate(patches), np.concatenate(places), self._accepted / max(self._scanned, 1), shortfall)

    def _bands(self, size: tuple[int, int], quota: int) -> tuple[NDArray, NDArray, bool]:
        """The bands to scan, their levels, and whether that is all: a few thin ones will do while negatives abound."""
        window = self._cascade.window
        scales = pyramid.scales(window, size, SCALE_FACTOR, None, None)
        needed = 4 * quota / self._expected_rate
        if needed > size[0] * size[1] / 2:
            return *pyramid.bands(window, size, scales, self._n_threads), True
        bands, levels = pyramid.bands(window, size, scales, 1, 16)
        order = self._generator.permutation(len(bands))
        chosen = order[: np.searchsorted(pyramid.count_windows(window, bands)[order].cumsum(), needed) + 2]
        return bands[chosen], levels[chosen], len(chosen) == len(bands)

    def _visit(self, view: int, image: NDArray, quota: int) -> tuple[NDArray, NDArray, bool]:
        window = self._cascade.window
        bands, levels, is_whole = self._bands((image.shape[1], image.shape[0]), quota)
        hits = self._cascade._scan(image, bands, False, self._n_threads)
        self._accepted, self._scanned = (
            self._accepted + len(hits),
            self._scanned + int(pyramid.count_windows(window, bands).sum()),
        )
        # Sorted first, since threads find them in any order
        keys = (levels[hits["band"]].astype(np.int64) << 40) + (hits["y"].astype(np.int64) << 20) + hits["x"]
        chosen, places = [], []
        for index in self._generator.permutation(np.argsort(keys)):
            band, x, y = hits[index].item()[:3]
            if (place := (view, int(levels[band]), x, y)) not in self._used:
                self._used.add(place)
                places.append(place)
                chosen.append((*bands[band, :2], x, y))
                if len(chosen) == quota:
                    is_whole = False
                    break
        patches = np.empty((len(chosen), *window[::-1]), np.uint8)
        crop(image, np.array(chosen, np.int32).reshape(-1, 4), patches)
        return patches, np.array(places, np.int32).reshape(-1, 4), is_whole
