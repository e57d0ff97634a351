"""A cascade in training: its stages so far, and all that is needed to go on after a kill."""

import dataclasses
import io
import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost.cascade.arrays import CascadeArrays
from fastboost.cascade.detector import Cascade
from fastboost.cascade.pools import Pool
from fastboost.cascade.stage import Stage
from fastboost.model.ensemble import set_members
from fastboost.persistence.atomic import write_atomically

_ARRAYS = [field.name for field in dataclasses.fields(CascadeArrays)[2:]]


class Checkpoint(NamedTuple):
    cascade: Cascade
    negatives: NDArray  # mined, and not yet rejected
    used: NDArray  # the places of all windows mined so far
    rate: float  # the share of background windows that the cascade is expected to accept
    seed: int

    @classmethod
    def start(cls, window: tuple[int, int], is_lbp: bool, seed: int) -> "Checkpoint":
        cascade = Cascade(CascadeArrays.empty(window, is_lbp))
        return cls(cascade, np.empty((0, *window[::-1]), np.uint8), np.empty((0, 4), np.int32), 1.0, seed)

    def save(self, folder: Path, job: dict[str, Any]) -> None:
        content, arrays = io.BytesIO(), {name: getattr(self.cascade.arrays, name) for name in _ARRAYS}
        np.savez(
            content,
            job=json.dumps(job),
            negatives=self.negatives,
            used=self.used,
            rate=self.rate,
            seed=self.seed,
            **arrays,
        )
        write_atomically(folder / "checkpoint.npz", content.getvalue())
        self.cascade.to_opencv(folder / "cascade.xml")

    def resumed(self, folder: Path, job: dict[str, Any]) -> "Checkpoint":
        """What the folder holds of this job, or this start if it holds nothing. Another job's work is left alone."""
        path, empty = folder / "checkpoint.npz", self.cascade.arrays
        if not path.exists():
            if (folder / "cascade.xml").exists():
                raise FileExistsError(
                    f"{folder / 'cascade.xml'} is not from a run that can be resumed; move it, or use another folder"
                )
            return self
        try:
            with np.load(path) as file:
                saved = {name: file[name] for name in ("job", "negatives", "used", "rate", "seed", *_ARRAYS)}
        except (zipfile.BadZipFile, KeyError, EOFError, ValueError) as error:
            raise ValueError(f"{path} is damaged ({error}); use another folder to start afresh") from None
        before = json.loads(str(saved["job"]))
        if changes := [
            f"{name} was {before.get(name)}, and is now {now}" for name, now in job.items() if before.get(name) != now
        ]:
            raise ValueError(f"{folder} holds another run ({'; '.join(changes)}); use another folder")
        cascade = Cascade(CascadeArrays(empty.window, empty.is_lbp, **{name: saved[name] for name in _ARRAYS}))
        return Checkpoint(cascade, saved["negatives"], saved["used"], float(saved["rate"]), int(saved["seed"]))


def extended(cascade: Cascade, stage: Stage, pool: Pool) -> Cascade:
    """The cascade with one more stage."""
    old, model = cascade.arrays, stage.model
    new: dict[str, list] = {name: [] for name in _ARRAYS}
    for tree in map(model.tree, range(model.n_rounds)):
        # A constant becomes a split with one value on both sides.
        splits = tree.splits.tolist() or [(0.0, 0, ~0, ~1, -1, False)]
        new["leaves"] += np.resize(tree.leaf_values(), len(splits) + 1).tolist()
        for threshold, feature, left, right, category_set, missing_left in splits:
            goes_left = np.full(256, bool(missing_left) and pool.is_lbp)
            if category_set >= 0:
                goes_left[set_members(tree.sets, category_set)] = not missing_left
            above = np.float32(threshold)  # OpenCV goes left below the threshold, not at it
            new["thresholds"].append(above if float(above) > threshold else np.nextafter(above, np.float32(np.inf)))
            new["subsets"].append(np.packbits(goes_left, bitorder="little").view("<u4"))
            new["children"].append((left, right))
            new["features"].append(len(old.rectangles) + len(new["rectangles"]))
            for name in ("rectangles", "weights", "tilted"):
                new[name].append(getattr(pool, name)[feature])
        new["tree_starts"].append(len(old.features) + len(new["features"]))
    new["stage_starts"], new["stage_thresholds"] = [old.stage_starts[-1] + model.n_rounds], [stage.threshold]
    arrays = {name: np.concatenate([getattr(old, name), new[name]]) for name in _ARRAYS}
    return Cascade(CascadeArrays(old.window, old.is_lbp, **arrays))
