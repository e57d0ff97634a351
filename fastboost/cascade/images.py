"""From what users call an image to rows of grey bytes."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.pixels import to_grey
from fastboost._optional import require

# Within these limits, the kernels' coordinates and offsets fit their integer types.
MAX_SIDE = 2**17
MAX_PIXELS = 2**31
#: Pillow recognises these, but needs another program to decode them.
UNREAD_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}


def is_image_name(path: Path) -> bool:
    """Whether its suffix is that of a format which Pillow reads."""
    pillow = require("PIL.Image", "Reading image files", "pillow")
    kind = pillow.registered_extensions().get(path.suffix.lower())
    return kind in pillow.OPEN and kind not in UNREAD_FORMATS


def images_in(folder: Path) -> list[Path]:
    """The image files at any depth, sorted. Hidden files and folders, which often hold stale copies, are left out."""
    visible = (path for path in folder.rglob("*") if not any(part[0] == "." for part in path.relative_to(folder).parts))
    if not (found := sorted(path for path in visible if is_image_name(path) and not path.is_dir())):
        raise ValueError(f"{folder} holds no image files")
    return found


def open_image(path: str | os.PathLike, draft: bool = False) -> Any:
    """A file's picture as a person sees it, in mode L or RGB.

    With `draft` it is only checked, and a JPEG is decoded at an eighth of its size, which shows that it is whole.
    """
    pillow = require("PIL.Image", "Reading image files", "pillow")
    try:
        with pillow.open(path) as image:
            if draft:
                image.draft("L", (1, 1))
            image.load()
            return None if draft and image.mode != "F" else as_seen(image)
    # Pillow's decoders raise each of these for a broken file.
    except (OSError, ValueError, TypeError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from None


def as_seen(image: Any) -> Any:
    """A Pillow image turned upright, over white where it is transparent, and at 8 bits."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        raise TypeError("the image holds floats; scale it to 0..255 and convert it to mode 'L'")
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        # The mode does not say how many bits are in use, so the fewest of the usual depths that hold every level count.
        white = next((2**bits - 1 for bits in (8, 10, 12, 14) if deep.max() < 2**bits), 65535)
        shallow = ((np.clip(deep, 0, white).astype(np.uint32) * 255 + white // 2) // white).astype(np.uint8)
        return Image.fromarray(np.where(deep == image.info.get("transparency", -1), np.uint8(255), shallow))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def check_bytes(array: NDArray, name: str) -> None:
    if array.dtype != np.uint8:
        advice = "image.astype(np.uint8) if it runs to 255"
        if array.dtype.kind == "f":
            advice = f"(np.clip(image, 0, 1) * 255).round().astype(np.uint8) if it runs from 0 to 1, or {advice}"
        elif array.dtype.kind in "iu":
            advice = f"(image >> 8).astype(np.uint8) if it has 16 bits, or {advice}"
        raise TypeError(f"{name} must be uint8, not {array.dtype}; use {advice}")


def grey(image: Any, channel_order: str = "rgb") -> NDArray:
    """A 2-D array with contiguous rows. A fourth channel is ignored, as in OpenCV."""
    if channel_order not in ("rgb", "bgr"):
        raise ValueError(f"channel_order must be 'rgb' or 'bgr'; got {channel_order!r}")
    if "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image):
        image, channel_order = as_seen(image), "rgb"
    if image is None or isinstance(image, (str, os.PathLike)):
        raise TypeError(f"the image is {image!r}; read the file first, and pass an array or a Pillow image")
    array = np.asarray(image)
    check_bytes(array, "the image")
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise ValueError(f"an image has shape (height, width), or 1, 3 or 4 channels last; got {array.shape}")
    height, width = array.shape[:2]
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise ValueError(f"the image is {width}x{height}; the limits are {MAX_SIDE:,} a side and {MAX_PIXELS:,} pixels")
    if array.ndim == 3 and array.shape[2] > 1:
        return to_grey(array if channel_order == "rgb" else array[..., 2::-1])
    array = array if array.ndim == 2 else array[..., 0]
    return array if array.strides[1] == 1 else np.ascontiguousarray(array)
