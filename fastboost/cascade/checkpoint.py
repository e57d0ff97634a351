"""A detector in training: its stages so far, and all that is needed to go on after the process is killed."""

import dataclasses
import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.persistence.atomic import write_atomically


def _arrays_of(detector: Any) -> dict[str, NDArray]:
    return {name: value for name, value in vars(detector.arrays).items() if isinstance(value, np.ndarray)}


class Checkpoint(NamedTuple):
    """The state of training between two stages.

    The detector may be of any class that has a `window`, and is built from a dataclass that it keeps as `arrays`.
    A `job` holds the settings that must not change when a run is resumed, as JSON values.
    """

    detector: Any
    negatives: NDArray  # the mined patches that no stage has rejected yet
    used: NDArray  # the places of all windows mined so far
    rate: float  # the share of background windows that the detector is expected to accept
    seed: int

    @classmethod
    def start(cls, detector: Any, seed: int) -> "Checkpoint":
        """The state before the first stage, for a detector that accepts every window."""
        return cls(detector, np.empty((0, *detector.window[::-1]), np.uint8), np.empty((0, 4), np.int32), 1.0, seed)

    def save(self, path: Path, job: dict[str, Any]) -> None:
        fields = self._asdict()
        fields |= _arrays_of(fields.pop("detector"))
        content = io.BytesIO()
        np.savez(content, job=json.dumps(job), **fields)
        write_atomically(path, content.getvalue())

    def resumed(self, path: Path, job: dict[str, Any]) -> "Checkpoint":
        """The state that was saved at `path`, which must be from the same job."""
        try:
            with np.load(path) as file:
                before = json.loads(str(file["job"]))
                arrays = {name: file[name] for name in _arrays_of(self.detector)}
                negatives, used, rate, seed = (file[name] for name in ("negatives", "used", "rate", "seed"))
        except (zipfile.BadZipFile, KeyError, EOFError, ValueError) as error:
            raise ValueError(f"{path} is damaged ({error}); use another folder to start afresh") from None
        changes = [
            f"{name} was {before.get(name)}, and is now {now}" for name, now in job.items() if before.get(name) != now
        ]
        if changes:
            raise ValueError(f"{path.parent} holds another run ({'; '.join(changes)}); use another folder")
        detector = type(self.detector)(dataclasses.replace(self.detector.arrays, **arrays))
        return Checkpoint(detector, negatives, used, float(rate), int(seed))
