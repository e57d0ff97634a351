"""Scores a face cascade on the CMU-MIT photos: python benchmarks/faces.py CASCADE DATA_FOLDER"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fastboost.cascade import Cascade, detection_curve


def holds_face(box, landmarks):
    """The box holds both eyes and the mouth's centre, and is 1.5 to 4.5 times as wide as they are apart."""
    left, right, mouth = points = landmarks.reshape(3, 2)
    span = max(np.linalg.norm(left - right), np.linalg.norm((left + right) / 2 - mouth))
    return ((points >= box[:2]) & (points <= box[:2] + box[2:])).all() and 1.5 * span <= box[2] <= 4.5 * span


cascade, folder = Cascade.from_opencv(sys.argv[1]), Path(sys.argv[2], "faces/cmu_mit")
table, paths = pd.read_csv(folder / "landmarks.csv"), sorted(folder.rglob("*.png"))
columns = [f"{part}_{axis}" for part in ("leye", "reye", "cmouth") for axis in "xy"]
truths = [table[table["file"] == path.relative_to(folder).as_posix()][columns].to_numpy() for path in paths]
curve = detection_curve([cascade.detect(Image.open(path), 1.2, 3) for path in paths], truths, holds_face)
for limit, hits, false in list(zip(*curve[:3]))[:5]:
    print(f"min_neighbors={limit}: {hits} of {curve.n_objects} faces, {false} false")
