"""OpenCV's cascade files: reading both formats, and writing the current one."""

import os
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from fastboost._support import starts_of
from fastboost.cascade.arrays import CascadeArrays
from fastboost.cascade.document import Document
from fastboost.persistence.atomic import write_atomically

MAX_BYTES = 64 * 2**20  # twenty times the largest stock cascade
CASCADE = np.ones(1, np.intp)  # the root's first child, whatever its name


def read(path: str | os.PathLike) -> CascadeArrays:
    with open(os.fspath(path), "rb") as file:
        content = file.read(min(os.fstat(file.fileno()).st_size or MAX_BYTES, MAX_BYTES) + 1)
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        document = Document(content.lstrip())
        if not document.is_a(0, "opencv_storage"):
            raise ValueError("it needs an <opencv_storage> root with a cascade in it")
        is_old = len(document.items(CASCADE, "size")[0])
        return _read_old(document) if is_old else _read_current(document)
    except ValueError as error:
        raise ValueError(f"{path} is not a usable cascade: {error}") from None


def _window(sides: NDArray) -> tuple[int, int]:
    if not ((np.abs(sides) < 2**31) & (sides == np.floor(sides))).all():
        raise ValueError("its window's sides must be whole numbers")
    return int(sides[0, 0]), int(sides[0, 1])


def _haar(document: Document, features: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    rectangles, sizes = document.items(document.child(features, "rects"))
    if ((sizes < 1) | (sizes > 3)).any():
        raise ValueError("a HAAR feature must have 1 to 3 rectangles")
    table = np.zeros((len(features), 3, 5))
    table[np.arange(3) < sizes[:, None]] = document.table(rectangles, 5, "a rectangle")
    return table[..., :4], table[..., 4], document.optional(features, "tilted")[0] != 0


def _stages(document: Document) -> NDArray:
    if not len(stages := document.items(document.child(CASCADE, "stages"))[0]):
        raise ValueError("it has no stages")
    return stages


def _read_current(document: Document) -> CascadeArrays:
    kind = document.word(CASCADE, "featureType").upper()
    if kind not in ("HAAR", "LBP"):
        raise ValueError(f"its featureType is {kind!r}, but must be HAAR or LBP")
    if (stage_type := document.word(CASCADE, "stageType")).upper() != "BOOST":
        raise ValueError(f"its stageType is {stage_type!r}, but must be BOOST")
    stages, is_lbp = _stages(document), kind == "LBP"
    trees, n_trees = document.items(document.child(stages, "weakClassifiers"))
    nodes, counts = document.lists(document.child(trees, "internalNodes"), "<internalNodes>")
    leaves, n_leaves = document.lists(document.child(trees, "leafValues"), "<leafValues>")
    width = 11 if is_lbp else 4
    if (counts != (n_leaves - 1) * width).any():
        raise ValueError(f"each tree needs {width} numbers a node, and one leaf value more than it has nodes")
    nodes = nodes.reshape(-1, width)
    children = nodes[:, :2] - (nodes[:, :2] <= 0)
    if (counts == width).all():  # OpenCV ignores the children in a file of stumps
        children[:] = ~0, ~1
    items = document.items(document.child(CASCADE, "features"))[0]
    if is_lbp:
        features = np.zeros((len(items), 3, 4)), np.zeros((len(items), 3)), np.zeros(len(items), bool)
        features[0][:, 0] = document.values(items, "rect", 4)
        tests = np.zeros(len(nodes)), nodes[:, 3:] + (nodes[:, 3:] < 0) * 2**32
    else:
        features, tests = _haar(document, items), (nodes[:, 3], np.zeros((len(nodes), 8), np.uint32))
    window = _window(np.hstack([document.values(CASCADE, side) for side in ("width", "height")]))
    return CascadeArrays(
        window,
        is_lbp,
        *features,
        nodes[:, 2],
        *tests,
        children,
        leaves,
        starts_of(n_leaves - 1),
        starts_of(n_trees),
        document.values(stages, "stageThreshold"),
    )


def _read_old(document: Document) -> CascadeArrays:
    stages = _stages(document)
    trees, n_trees = document.items(document.child(stages, "trees"))
    nodes, n_nodes = document.items(trees)
    values, is_leaf, links, is_link = (
        np.column_stack(pair)
        for kind in ("val", "node")
        for pair in zip(*(document.optional(nodes, f"{side}_{kind}") for side in ("left", "right")))
    )
    tree_of = np.arange(len(trees)).repeat(n_nodes)
    if (is_leaf == is_link).any() or (np.bincount(tree_of, is_leaf.sum(axis=1), len(trees)) != n_nodes + 1).any():
        raise ValueError("a tree has a cycle, or a side without exactly one of a value and a node")
    leaf_numbers = is_leaf.cumsum().reshape(-1, 2) - 1 - starts_of(n_nodes + 1)[tree_of, None]
    return CascadeArrays(
        _window(document.values(CASCADE, "size", 2)),
        False,
        *_haar(document, document.child(nodes, "feature")),
        np.arange(len(nodes)),
        document.values(nodes, "threshold"),
        np.zeros((len(nodes), 8), np.uint32),
        np.where(is_leaf, ~leaf_numbers, links),
        values[is_leaf],
        starts_of(n_nodes),
        starts_of(n_trees),
        document.values(stages, "stage_threshold"),
    )


def _add(parent: Element, tag: str, *values: object) -> Element:
    element = ElementTree.SubElement(parent, tag)
    element.text = (
        " ".join(f"{value:.8e}" if isinstance(value, np.floating) else str(value) for value in values) or None
    )
    return element


def write(arrays: CascadeArrays, path: str | os.PathLike) -> None:
    root = Element("opencv_storage")
    cascade = ElementTree.SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    _add(cascade, "stageType", "BOOST")
    _add(cascade, "featureType", "LBP" if arrays.is_lbp else "HAAR")
    _add(cascade, "height", arrays.window[1])
    _add(cascade, "width", arrays.window[0])
    _add(_add(cascade, "stageParams"), "maxWeakCount", np.diff(arrays.stage_starts).max())
    _add(_add(cascade, "featureParams"), "maxCatCount", 256 * arrays.is_lbp)
    _add(cascade, "stageNum", len(arrays.stage_thresholds))
    _write_stages(arrays, _add(cascade, "stages"))
    features = _add(cascade, "features")
    for rectangles, weights, tilted in zip(arrays.rectangles, arrays.weights, arrays.tilted):
        feature = _add(features, "_")
        if arrays.is_lbp:
            _add(feature, "rect", *rectangles[0])
            continue
        group = _add(feature, "rects")
        for number in range(3 if weights[2] else 2):
            _add(group, "_", *rectangles[number], weights[number])
        _add(feature, "tilted", int(tilted))
    ElementTree.indent(root)
    write_atomically(path, b'<?xml version="1.0"?>\n' + ElementTree.tostring(root) + b"\n")


def _write_stages(arrays: CascadeArrays, stages: Element) -> None:
    tests = arrays.subsets.view(np.int32) if arrays.is_lbp else arrays.thresholds[:, None]
    children = np.where(arrays.children > 0, arrays.children, arrays.children + 1)
    for number, threshold in enumerate(arrays.stage_thresholds):
        trees, stage = range(*arrays.stage_starts[number : number + 2]), _add(stages, "_")
        _add(stage, "maxWeakCount", len(trees))
        _add(stage, "stageThreshold", threshold)
        group = _add(stage, "weakClassifiers")
        for index in trees:
            first, end = arrays.tree_starts[index : index + 2]
            tree = _add(group, "_")
            fields = (field for i in range(first, end) for field in (*children[i], arrays.features[i], *tests[i]))
            _add(tree, "internalNodes", *fields)
            _add(tree, "leafValues", *arrays.leaves[first + index : end + index + 1])
