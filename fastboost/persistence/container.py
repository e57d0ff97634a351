"""The file: a JSON document, the arrays that it names, and a checksum."""

import hashlib
import json
import math
import os
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.persistence.atomic import write_atomically

MAGIC = b"\x89FBOOST\n"
_START = struct.Struct("<8sIQ")  # the magic, the format's version, and the bytes of JSON
_DIGEST_BYTES = 32
_PLAIN_TYPE = re.compile(r"[<|]([biufSU]\d{1,7}|[mM]8\[\w+\])")


def write(path: str | os.PathLike, version: int, document: Any) -> None:
    arrays: list[NDArray] = []

    def describe(array: NDArray) -> dict[str, Any]:
        arrays.append(array := array.astype(array.dtype.newbyteorder("<"), "C", copy=False))
        return {"dtype": array.dtype.descr if array.dtype.names else array.dtype.str, "shape": array.shape}

    text = json.dumps(document, default=describe, allow_nan=False, separators=(",", ":")).encode()
    chunks: list[Any] = [
        _START.pack(MAGIC, version, len(text)),
        text,
        *(array.reshape(-1).view(np.uint8).data for array in arrays),
    ]
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    write_atomically(path, *chunks, digest.digest())


def _dtype(description: Any) -> np.dtype:
    fields = description if isinstance(description, list) else [("", description)]
    if not all(_PLAIN_TYPE.fullmatch(code) for _, code in fields):
        raise ValueError(f"an array has the type {description!r}")
    return np.dtype([tuple(field) for field in fields] if isinstance(description, list) else description)


def read(path: str | os.PathLike, check_version: Callable[[int], None]) -> tuple[int, Any]:
    """The format's version, and the document with its arrays in place."""
    with open(os.fspath(path), "rb") as file:
        start = file.read(_START.size)
        if not start or not MAGIC.startswith(start[: len(MAGIC)]):
            raise ValueError("it does not start as one does. OpenCV's files are read by Cascade.from_opencv")
        rest = memoryview(file.read())
    body, digest = rest[:-_DIGEST_BYTES], hashlib.sha256(start)
    digest.update(body)
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise ValueError("it is truncated or altered: its checksum is wrong")
    _, version, used = _START.unpack(start)
    check_version(version)

    def take_array(node: dict) -> Any:
        nonlocal used
        if node.keys() != {"dtype", "shape"}:
            return node
        dtype, shape = _dtype(node["dtype"]), node["shape"]
        if not all(0 <= side <= len(body) for side in shape) or math.prod(shape) * dtype.itemsize > len(body) - used:
            raise ValueError(f"an array of shape {shape} does not fit in it")
        array = np.ndarray(shape, dtype, bytearray(body[used : used + math.prod(shape) * dtype.itemsize]))
        if dtype.kind == "U" and array.reshape(-1).view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("an array of text is not Unicode")
        used += array.nbytes
        return array

    document = json.loads(bytes(body[:used]), object_hook=take_array)
    if used != len(body):
        raise ValueError("its arrays do not fill it")
    return version, document
