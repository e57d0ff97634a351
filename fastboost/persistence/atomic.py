"""Replacing a file in one step."""

import contextlib
import os
import stat
from typing import Any


def write_atomically(path: str | os.PathLike, *chunks: Any) -> None:
    """A reader, or a run after a crash, finds the old file or the new one, whole, with the old one's permissions."""
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay what it is
        with open(path, "wb") as stream:
            stream.writelines(chunks)
        return
    target = os.path.realpath(path)
    temporary = f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else 0o666)) as file:
            if old:
                with contextlib.suppress(AttributeError, OSError):  # Windows has no owners, and only root may give away
                    os.chown(temporary, -1, old.st_gid)
                    os.chown(temporary, old.st_uid, -1)
                os.chmod(temporary, stat.S_IMODE(old.st_mode))
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
