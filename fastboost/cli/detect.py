"""`fastboost detect`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from fastboost._optional import require
from fastboost.cascade import Cascade, images, pyramid
from fastboost.persistence.container import MAGIC
from fastboost.persistence.saving import load


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() for side in sides):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 40 or 40x60")
    return int(sides[0]), int(sides[-1])


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "detect", help="find objects in images", description="Prints a JSON line for each image."
    )
    parser.add_argument("cascade", type=Path, help="an OpenCV cascade file, or a model file of ours")
    parser.add_argument("images", nargs="+", type=Path, metavar="image", help="a file, or a folder of them")
    parser.add_argument("--scale-factor", type=float, default=1.1, help="between scanned sizes (default: 1.1)")
    parser.add_argument("--min-neighbors", type=int, default=3, help="a box needs more windows than this (default: 3)")
    parser.add_argument("--min-size", type=_size, metavar="WxH")
    parser.add_argument("--max-size", type=_size, metavar="WxH")
    parser.add_argument("--draw", type=Path, metavar="FOLDER", help="write each image here as a PNG, with its boxes")
    parser.add_argument("--threads", type=int)
    parser.set_defaults(run=_detect)


def _draw(image: Any, boxes: list[list[int]], folder: Path, stem: str) -> str:
    """Save the image with its boxes, under a name that is still free, and return its path."""
    image = image.convert("RGB")
    pen = require("PIL.ImageDraw", "Drawing", "pillow").Draw(image)
    for x, y, width, height in boxes:  # A large box gets a thicker line, to show when the picture is shrunk.
        pen.rectangle([x, y, x + width - 1, y + height - 1], outline="lime", width=max(2, width // 40))
    path, number = folder / f"{stem}.boxes.png", 1
    while path.exists():
        number += 1
        path = folder / f"{stem}.boxes-{number}.png"
    image.save(path)
    return str(path)


def _read_detector(path: Path) -> Cascade:
    with path.open("rb") as file:
        is_ours = file.read(len(MAGIC)) == MAGIC
    detector = load(path) if is_ours else Cascade.from_opencv(path)
    if not isinstance(detector, Cascade):
        raise ValueError(f"{path} holds a {type(detector).__name__}, which is not a detector")
    return detector


def _detect(options: argparse.Namespace) -> int:
    cascade, status = _read_detector(options.cascade), 0
    # This checks the options, so that a bad one is reported once and not for every image.
    pyramid.scales(cascade.window, (0, 0), options.scale_factor, options.min_size, options.max_size)
    if options.draw:
        options.draw.mkdir(parents=True, exist_ok=True)
    paths = [path for given in options.images for path in (images.images_in(given) if given.is_dir() else [given])]
    for path in paths:
        try:
            image = images.open_image(path)
            found = cascade.detect(
                image,
                options.scale_factor,
                options.min_neighbors,
                options.threads,
                min_size=options.min_size,
                max_size=options.max_size,
            )
            record = {"image": str(path)} | {name: part.tolist() for name, part in found._asdict().items()}
            if options.draw:
                record["drawn"] = _draw(image, found.boxes.tolist(), options.draw, path.stem)
        except (OSError, ValueError) as error:
            print(f"fastboost: {error}" if str(path) in str(error) else f"fastboost: {path}: {error}", file=sys.stderr)
            status = 1
        else:
            print(json.dumps(record), flush=True)
    return status
