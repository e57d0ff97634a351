"""Training samples: positive patches and backgrounds, from arrays, folders and OpenCV's list and .vec files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._optional import require
from fastboost.cascade import images

IMAGE_SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
DEFAULT_WINDOW = (24, 24)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank or a comment, after its place for messages."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not a list in UTF-8; save it with that encoding") from None
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{path}, line {number}", line.strip()


def _locate(name: str, folders: list[Path], place: str) -> Path:
    for spelling in (name, name.strip('"').replace("\\", "/")):
        for folder in folders:
            if os.path.isfile(folder / spelling):
                return folder / spelling
    raise FileNotFoundError(f"{place}: there is no file {name!r}")


def _folder(path: Path) -> list[Path]:
    found = sorted(
        file for file in path.rglob("*") if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
    )
    if not found:
        raise ValueError(f"{path} holds no image files")
    return found


def read_grey(path: Path) -> NDArray:
    return images.grey(images.open_image(path))


def _resized(patch: NDArray, window: tuple[int, int]) -> NDArray:
    if patch.shape == window[::-1]:
        return patch
    pillow = require("PIL.Image", "Resizing patches", "pillow")
    return np.asarray(pillow.fromarray(patch).resize(window, pillow.Resampling.BILINEAR))


def read_vec(path: Path, window: tuple[int, int] | None) -> NDArray:
    """The header's count is often wrong, so the file's size gives it. Its sides are not stored: square is the guess."""
    content = path.read_bytes()
    area = int.from_bytes(content[4:8], "little", signed=True)
    if len(content) <= 12 or area < 1 or (len(content) - 12) % (1 + 2 * area):
        raise ValueError(f"{path} is not a whole .vec file")
    width, height = window or (round(area**0.5),) * 2
    if width * height != area:
        raise ValueError(
            f"{path} holds samples of {area} pixels, but a {width}x{height} window has {width * height}; "
            "give the width and height that the file was made with"
        )
    pixels = np.frombuffer(content, [("gap", "u1"), ("pixels", "<i2", (height, width))], offset=12)["pixels"]
    if pixels.min() < 0 or pixels.max() > 255:
        raise ValueError(f"{path} is not a .vec file: it holds values outside 0..255")
    return pixels.astype(np.uint8)


def _annotated(path: Path, window: tuple[int, int]) -> Iterator[NDArray]:
    for place, line in _lines(path):
        words = line.split()
        n_numbers = next((n for n, word in enumerate(reversed(words)) if not word.removeprefix("-").isdecimal()), 0)
        count, *numbers = map(int, words[len(words) - n_numbers :] or ["-1"])
        if len(numbers) != 4 * count:
            raise ValueError(
                f"{place}: expected a path, a count, and that many times 'x y width height'; got {line[:80]!r}"
            )
        image = read_grey(_locate(line.rsplit(maxsplit=n_numbers)[0], [path.parent, Path()], place))
        for x, y, w, h in zip(*[iter(numbers)] * 4):
            if min(x, y, w - 1, h - 1) < 0 or x + w > image.shape[1] or y + h > image.shape[0]:
                raise ValueError(
                    f"{place}: the box {x} {y} {w} {h} is not inside the {image.shape[1]}x{image.shape[0]} image"
                )
            yield _resized(image[y : y + h, x : x + w], window)


def read_positives(source: Any, window: tuple[int, int] | None) -> NDArray:
    """Grey patches of the window's size. Arrays, .npy and .vec files bring their own size."""
    if isinstance(source, (str, os.PathLike)):
        path = Path(source)
        if path.suffix.lower() == ".vec":
            return read_vec(path, window)
        if path.suffix.lower() in (".npy", ".npz"):
            source = np.load(path)
            source = source if isinstance(source, np.ndarray) else source[source.files[0]]
        elif path.is_dir():
            source = [_resized(read_grey(file), window or DEFAULT_WINDOW) for file in _folder(path)]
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


def jittered(patches: NDArray, generator: np.random.Generator) -> NDArray:
    """A copy of each patch, turned by up to 6 degrees, and scaled and moved by up to 4% of its size."""
    _, height, width = patches.shape
    centre = complex(width - 1, height - 1) / 2
    grid, copies = np.arange(width) + 1j * np.arange(height)[:, None] - centre, np.empty_like(patches)
    for first in range(0, len(patches), 256):
        part = patches[first : first + 256]
        turn, zoom, across, down = generator.uniform(-1, 1, (4, len(part), 1, 1))
        points = grid * np.exp(0.04 * zoom + 0.1j * turn) + centre + 0.04 * (across * width + 1j * down * height)
        (x, right), (y, below) = (
            np.divmod(np.clip(v, 0, side - 1.001), 1) for v, side in ((points.real, width), (points.imag, height))
        )
        x, y, i = x.astype(int), y.astype(int), np.arange(len(part))[:, None, None]
        upper, lower = (part[i, row, x] * (1 - right) + part[i, row, x + 1] * right for row in (y, y + 1))
        copies[first : first + 256] = np.rint(upper * (1 - below) + lower * below)
    return copies


class Backgrounds:
    """Images with no object in them. Files are all checked at once, then decoded on demand and kept while they fit."""

    def __init__(self, source: Any, max_bytes: float, n_threads: int) -> None:
        if isinstance(source, (str, os.PathLike)):
            path = Path(source)
            if path.is_dir():
                source = _folder(path)
            elif path.suffix.lower() in IMAGE_SUFFIXES:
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
        self._room, self._n_threads = max_bytes, n_threads
        self._kept: dict[int, NDArray] = {}

    def images(self, indices: list[int]) -> Iterator[NDArray]:
        """Decoded a few ahead, on all threads."""
        for first in range(0, len(indices), size := min(2 * self._n_threads, 8)):
            some = indices[first : first + size]
            for index, image in zip(some, parallel_map(self._decoded, some, self._n_threads)):
                if isinstance(self.items[index], Path) and index not in self._kept and image.nbytes <= self._room:
                    self._kept[index], self._room = image, self._room - image.nbytes
                yield image

    def _decoded(self, index: int) -> NDArray:
        item = self._kept.get(index, self.items[index])
        return read_grey(item) if isinstance(item, Path) else item
