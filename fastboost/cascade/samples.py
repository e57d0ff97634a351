"""Training samples: positive patches and backgrounds, from arrays, folders and OpenCV's list and .vec files."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._optional import require
from fastboost.cascade import images

DEFAULT_WINDOW = (24, 24)  # as in opencv_traincascade
VEC_HEADER_BYTES = 12  # A .vec file starts with a 32-bit count, a 32-bit area and two unused 16-bit numbers.
# Jitter imitates the misalignment between an object and the nearest scanned window.
MAX_TURN = 0.1  # in radians, which is about 6 degrees
MAX_ZOOM = MAX_SHIFT = 0.04  # as shares of the patch's size
JITTER_BATCH = 256  # Patches are warped this many at a time, since the coordinates take far more memory than they do.
MAX_READ_AHEAD = 8  # Images decoded ahead of their use lie outside the memory budget, so they must be few.


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank or a comment, with its file and line number for messages."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not a list in UTF-8; save it with that encoding") from None
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{path}, line {number}", line.strip()


def _locate(name: str, folders: list[Path], place: str) -> Path:
    """The file that a list names. The name may be in quotes, or have the backslashes of Windows."""
    for spelling in (name, name.strip('"').replace("\\", "/")):
        for folder in folders:
            if os.path.isfile(folder / spelling):
                return folder / spelling
    raise FileNotFoundError(f"{place}: there is no file {name!r}")


def read_grey(path: Path) -> NDArray:
    return images.grey(images.open_image(path))


def _resized(patch: NDArray, window: tuple[int, int]) -> NDArray:
    if patch.shape == window[::-1]:
        return patch
    pillow = require("PIL.Image", "Resizing patches", "pillow")
    return np.asarray(pillow.fromarray(patch).resize(window, pillow.Resampling.BILINEAR))


def read_vec(path: Path, window: tuple[int, int] | None) -> NDArray:
    """The patches of an opencv_createsamples file.

    Its header's count is often wrong, so the file's size gives that. It stores the patches' area but not their sides,
    so without a `window` they are taken to be square.
    """
    content = path.read_bytes()
    area = int.from_bytes(content[4:8], "little", signed=True)
    n_bytes = len(content) - VEC_HEADER_BYTES
    if n_bytes <= 0 or area < 1 or n_bytes % (1 + 2 * area):  # A sample is a spare byte, then 16-bit pixels.
        raise ValueError(f"{path} is not a whole .vec file")
    width, height = window or (round(area**0.5),) * 2
    if width * height != area:
        raise ValueError(
            f"{path} holds samples of {area} pixels, but a {width}x{height} window has {width * height}; "
            "give the width and height that the file was made with"
        )
    sample = np.dtype([("spare", "u1"), ("pixels", "<i2", (height, width))])
    pixels = np.frombuffer(content, sample, offset=VEC_HEADER_BYTES)["pixels"]
    if pixels.min() < 0 or pixels.max() > 255:
        raise ValueError(f"{path} is not a .vec file: it holds values outside 0..255")
    return pixels.astype(np.uint8)


def _annotated(path: Path, window: tuple[int, int]) -> Iterator[NDArray]:
    """The crops of an annotation list, whose lines are `path count x y width height ...`."""
    for place, line in _lines(path):
        # A path may hold spaces, so the numbers are counted from the end of the line.
        words = line.split()
        n_numbers = next((n for n, word in enumerate(reversed(words)) if not word.removeprefix("-").isdecimal()), 0)
        count, *numbers = map(int, words[len(words) - n_numbers :] or ["-1"])
        if len(numbers) != 4 * count:
            raise ValueError(
                f"{place}: expected a path, a count, and that many times 'x y width height'; got {line[:80]!r}"
            )
        image = read_grey(_locate(line.rsplit(maxsplit=n_numbers)[0], [path.parent, Path()], place))
        for x, y, w, h in (numbers[first : first + 4] for first in range(0, len(numbers), 4)):
            # Labelling tools let a box run a little over the edge. One that is mostly outside belongs to another image.
            crop = image[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
            if min(w, h) < 1 or 2 * crop.size <= w * h:
                raise ValueError(
                    f"{place}: the box {x} {y} {w} {h} is not inside the {image.shape[1]}x{image.shape[0]} image"
                )
            yield _resized(crop, window)


def _saved_patches(path: Path) -> NDArray:
    """The array of a .npy file, or the first of a .npz file."""
    try:
        with path.open("rb") as file:
            saved = np.load(file)
            patches = saved if isinstance(saved, np.ndarray) else next(iter(saved.values()), np.empty(0, np.uint8))
        images.check_bytes(patches, "its array")
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a usable file of patches: {error}") from None
    return patches


def read_positives(source: Any, window: tuple[int, int] | None) -> NDArray:
    """Grey patches of the window's size. Arrays, .npy and .vec files bring their own size."""
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        if path.suffix.lower() == ".vec":
            return read_vec(path, window)
        if path.suffix.lower() in (".npy", ".npz"):
            source = _saved_patches(path)
        elif path.is_dir():
            source = [_resized(read_grey(file), window or DEFAULT_WINDOW) for file in images.images_in(path)]
        else:
            source = list(_annotated(path, window or DEFAULT_WINDOW))
    if isinstance(source, np.ndarray) and source.ndim < 3:
        raise ValueError(f"positives must have shape (n, height, width); got {source.shape}")
    patches = [images.grey(patch) for patch in source]
    if not patches:
        raise ValueError("there are no positives")
    if window is None and len({patch.shape for patch in patches}) == 1:
        return np.array(patches)
    return np.array([_resized(patch, window or DEFAULT_WINDOW) for patch in patches])


def _bilinear(patches: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """Each patch's grey levels at its own points. A point outside the patch takes the nearest edge."""
    _, height, width = patches.shape
    # A point stays just short of the last pixel, so that it always has one to its right and one below.
    left, to_right = np.divmod(np.clip(x, 0, width - 1.001), 1)
    top, to_below = np.divmod(np.clip(y, 0, height - 1.001), 1)
    left, top, patch = left.astype(int), top.astype(int), np.arange(len(patches))[:, None, None]
    upper, lower = (
        patches[patch, row, left] * (1 - to_right) + patches[patch, row, left + 1] * to_right for row in (top, top + 1)
    )
    return np.rint(upper * (1 - to_below) + lower * to_below)


def jittered(patches: NDArray, generator: np.random.Generator) -> NDArray:
    """A copy of each patch, a little turned, scaled and moved at random."""
    _, height, width = patches.shape
    # A point is the complex number x + iy, so one multiplication both turns and scales it about the centre.
    centre = complex(width - 1, height - 1) / 2
    grid = np.arange(width) + 1j * np.arange(height)[:, None] - centre
    copies = np.empty_like(patches)
    for first in range(0, len(patches), JITTER_BATCH):
        batch = patches[first : first + JITTER_BATCH]
        turn, zoom, across, down = generator.uniform(-1, 1, (4, len(batch), 1, 1))
        shift = MAX_SHIFT * (across * width + 1j * down * height)
        points = grid * np.exp(MAX_ZOOM * zoom + 1j * MAX_TURN * turn) + centre + shift
        copies[first : first + JITTER_BATCH] = _bilinear(batch, points.real, points.imag)
    return copies


def augmented(patches: NDArray, mirror: bool, n_jittered: int, generator: np.random.Generator) -> NDArray:
    """The patches, their mirror images if wanted, and `n_jittered` jittered copies of all those."""
    if mirror:
        patches = np.concatenate([patches, patches[:, :, ::-1]])
    return np.concatenate([patches, *(jittered(patches, generator) for _ in range(n_jittered))])


class Backgrounds:
    """Images with no object in them. Files are all checked at once, then decoded on demand and kept while they fit."""

    def __init__(self, source: Any, max_bytes: float, n_threads: int) -> None:
        if isinstance(source, (str, os.PathLike)):
            path = Path(source)
            if path.is_dir():
                source = images.images_in(path)
            elif images.is_image_name(path):
                source = [path]
            else:
                source = [_locate(line, [Path(), path.parent], place) for place, line in _lines(path)]
        elif isinstance(source, np.ndarray) and (
            source.ndim == 2 or (source.ndim == 3 and source.shape[2] in (1, 3, 4))
        ):
            source = [source]
        items = [Path(item).resolve() if isinstance(item, (str, os.PathLike)) else images.grey(item) for item in source]
        # A file listed twice would give every window twice.
        self.items = list({item if isinstance(item, Path) else id(item): item for item in items}.values())
        if not self.items:
            raise ValueError("there are no backgrounds")
        parallel_map(lambda item: isinstance(item, Path) and images.open_image(item, draft=True), self.items, n_threads)
        self._free_bytes, self._n_threads = max_bytes, n_threads
        self._cache: dict[int, NDArray] = {}

    def images(self, indices: list[int]) -> Iterator[NDArray]:
        """The images with these numbers, in grey. They are decoded a few ahead, on all threads."""
        size = min(2 * self._n_threads, MAX_READ_AHEAD)
        for first in range(0, len(indices), size):
            some = indices[first : first + size]
            for index, image in zip(some, parallel_map(self._decoded, some, self._n_threads)):
                is_new = isinstance(self.items[index], Path) and index not in self._cache
                if is_new and image.nbytes <= self._free_bytes:
                    self._cache[index], self._free_bytes = image, self._free_bytes - image.nbytes
                yield image

    def _decoded(self, index: int) -> NDArray:
        item = self._cache.get(index, self.items[index])
        return read_grey(item) if isinstance(item, Path) else item
