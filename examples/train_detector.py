"""Trains a small face detector on scikit-image's 100 bundled faces, and draws its boxes on a photo."""

import argparse
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image, ImageDraw

from fastboost.cascade import draw_stage, train_cascade

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="gets cascade.xml, detections.png and stage.png")
folder = parser.parse_args().folder

faces = (skimage.data.lfw_subset()[:100] * 255).round().astype(np.uint8)
names = ["brick", "grass", "gravel", "coffee", "coins", "rocket", "page", "text", "moon", "hubble_deep_field"]
backgrounds = [getattr(skimage.data, name)() for name in names]
cascade = train_cascade(
    faces,
    backgrounds,
    n_stages=10,
    n_negatives=1000,
    mirror=True,
    jitter=7,
    feature_share=0.1,
    max_false_alarm_rate=0.3,
    directory=folder,
    verbose=True,
)

photo = Image.fromarray(skimage.data.astronaut())
boxes = cascade.detect(photo, min_neighbors=8).boxes.tolist()
for x, y, width, height in boxes:
    ImageDraw.Draw(photo).rectangle([x, y, x + width, y + height], outline="lime", width=3)
photo.save(folder / "detections.png")
draw_stage(cascade, 2, faces.mean(axis=0)).save(folder / "stage.png")
print(boxes)
