"""Cascades and photos for the tests, from OpenCV's and scikit-image's wheels."""

import functools
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from samples import data_path

HAAR = sorted(path.name for path in Path(cv2.data.haarcascades).glob("*.xml"))
LBP = [
    f"lbpcascade_{name}.xml"
    for name in ["frontalface", "frontalface_improved", "frontalcatface", "profileface", "silverware"]
]
FACES = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"


def stock(name):
    return cv2.data.haarcascades + name if name in HAAR else str(data_path(f"lbpcascades/{name}"))


@functools.cache
def photo(name):
    return getattr(skimage.data, name)()


def rows(boxes, *columns):
    """Boxes with their figures, sorted."""
    return sorted(np.column_stack([np.reshape(boxes, (-1, 4)), *columns]).tolist())


def tiny_cascade():
    """Two stages that pass a good share of random windows: a stump, then a tree with a tilted feature."""
    return """<?xml version="1.0"?>
<opencv_storage>
<cascade>
  <stageType>BOOST</stageType>
  <featureType>HAAR</featureType>
  <height>9</height>
  <width>12</width>
  <featureParams><maxCatCount>0</maxCatCount></featureParams>
  <stages>
    <_><stageThreshold>0.5</stageThreshold><weakClassifiers>
      <_><internalNodes>0 -1 0 -0.02</internalNodes><leafValues>0.50001 0.1</leafValues></_>
    </weakClassifiers></_>
    <_><stageThreshold>0.25</stageThreshold><weakClassifiers>
      <_><internalNodes>1 0 1 0.01 -1 -2 2 0.03</internalNodes><leafValues>0.24999 -1 0.75</leafValues></_>
    </weakClassifiers></_>
  </stages>
  <features>
    <_><rects><_>0 0 12 8 -1.</_><_>0 4 12 4 2.</_></rects></_>
    <_><rects><_>5 0 4 4 -1.</_><_>5 0 2 4 2.</_></rects><tilted>1</tilted></_>
    <_><rects><_>1 1 6 6 -0.7</_><_>3 3 2 2 6.3</_></rects></_>
  </features>
</cascade>
</opencv_storage>
"""
