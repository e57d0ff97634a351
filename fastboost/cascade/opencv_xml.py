"""OpenCV's cascade files: reading both of its formats, and writing the current one."""

import gzip
import math
import os
import re
import zlib
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from fastboost._support import starts_of
from fastboost.cascade.arrays import LBP_CODES, MAX_RECTANGLES, SUBSET_WORDS, CascadeArrays
from fastboost.persistence.atomic import write_atomically

# These bound the memory that a file can claim. Each is at least twenty times what the largest stock cascade needs.
MAX_BYTES = 64 * 2**20
MAX_ELEMENTS = 2_000_000
MAX_NESTING = 256

GZIP_MAGIC = b"\x1f\x8b"
COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)


class _Feature(NamedTuple):
    rectangles: list[list[float]]  # x, y, width, height and weight, padded with zeros to MAX_RECTANGLES rows
    tilted: bool


class _Tree(NamedTuple):
    """A node is a row of: left child, right child, feature, and then a threshold or the words of an LBP subset."""

    nodes: list[list[float]]
    leaves: list[float]


class _Stage(NamedTuple):
    trees: list[_Tree]
    threshold: float


def read(path: str | os.PathLike) -> CascadeArrays:
    """Read a cascade file. Whatever is wrong with its content is a ValueError that names the file."""
    try:
        with open(os.fspath(path), "rb") as file:
            content = (gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file).read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        root = _parse(content)
        if root.tag != "opencv_storage" or not len(root):
            raise ValueError("it needs an <opencv_storage> root with a cascade in it")
        cascade = root[0]  # Its author chose its tag.
        return _read_current_format(cascade) if cascade.find("size") is None else _read_old_format(cascade)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a usable cascade: {error}") from None


def _parse(content: bytes) -> Element:
    """The root element. Each element's only attribute is its line in the file, for error messages.

    `ElementTree.fromstring` joins the same parser and builder, but it hides the lines and expands entities.
    """
    parser, builder = expat.ParserCreate(), ElementTree.TreeBuilder()
    # OpenCV allows what XML does not in a comment: "--", and bytes of any encoding. Only the line ends are kept.
    content = COMMENT.sub(lambda comment: b" " + b"\n" * comment[0].count(b"\n"), content)
    text = content.lstrip()  # XML allows no blank line before its declaration, but editors leave them.
    skipped_lines = content.count(b"\n", 0, len(content) - len(text))
    depth = n_elements = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, n_elements
        depth, n_elements = depth + 1, n_elements + 1
        if depth > MAX_NESTING:
            raise ValueError(f"its elements are nested more than {MAX_NESTING} deep")
        if n_elements > MAX_ELEMENTS:
            raise ValueError(f"it has more than {MAX_ELEMENTS:,} elements")
        builder.start(tag, {"line": str(skipped_lines + parser.CurrentLineNumber)})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it declares a document type or XML entities, which cascades never need")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.CommentHandler = lambda _: builder.data(" ")  # In UTF-16, comments are still here.
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        fault = f"{expat.ErrorString(error.code)}, on line {skipped_lines + error.lineno}"
        raise ValueError(f"its XML is cut short or malformed ({fault})") from None
    except LookupError as error:
        raise ValueError(f"its XML declares an {error}") from None  # The error reads "unknown encoding: NAME".
    return builder.close()


def _place(element: Element) -> str:
    return f"<{element.tag}> on line {element.get('line')}"


def _child(parent: Element, tag: str) -> Element:
    found = parent.findall(tag)
    if len(found) != 1:
        raise ValueError(f"a <{tag}> element is {'repeated' if found else 'missing'} in {_place(parent)}")
    return found[0]


def _items(parent: Element, tag: str) -> list[Element]:
    """The items of the list with this tag. OpenCV gives every item the tag `_`."""
    return _child(parent, tag).findall("_")


def _word(parent: Element, tag: str) -> str:
    return (_child(parent, tag).text or "").strip().strip('"').upper()


def _numbers(element: Element, count: int | None = None) -> list[float]:
    try:
        numbers = [float(word) for word in (element.text or "").split()]
    except ValueError:
        numbers = [math.nan]
    if any(map(math.isnan, numbers)):
        raise ValueError(f"{_place(element)} must hold numbers, with a point for decimals")
    if count is not None and len(numbers) != count:
        raise ValueError(f"{_place(element)} has {len(numbers)} numbers instead of {count}")
    return numbers


def _number(parent: Element, tag: str) -> float:
    return _numbers(_child(parent, tag), 1)[0]


def _padded(rectangles: list[list[float]]) -> list[list[float]]:
    return rectangles + [[0.0] * 5] * (MAX_RECTANGLES - len(rectangles))


def _haar_feature(element: Element) -> _Feature:
    rectangles = [_numbers(rectangle, 5) for rectangle in _items(element, "rects")]
    if not 1 <= len(rectangles) <= MAX_RECTANGLES:
        raise ValueError(f"the HAAR feature {_place(element)} must have 1 to {MAX_RECTANGLES} rectangles")
    return _Feature(_padded(rectangles), element.find("tilted") is not None and _number(element, "tilted") != 0)


def _lbp_feature(element: Element) -> _Feature:
    return _Feature(_padded([[*_numbers(_child(element, "rect"), 4), 0.0]]), False)


def _read_current_format(cascade: Element) -> CascadeArrays:
    """The format of opencv_traincascade, in which nodes refer to one list of features."""
    if (feature_type := _word(cascade, "featureType")) not in ("HAAR", "LBP"):
        raise ValueError(f"its featureType is {feature_type!r}, but must be HAAR or LBP")
    if (stage_type := _word(cascade, "stageType")) != "BOOST":
        raise ValueError(f"its stageType is {stage_type!r}, but must be BOOST")
    is_lbp = feature_type == "LBP"
    stages = [
        _Stage(
            [_current_tree(tree, is_lbp) for tree in _items(stage, "weakClassifiers")], _number(stage, "stageThreshold")
        )
        for stage in _items(cascade, "stages")
    ]
    trees = [tree for stage in stages for tree in stage.trees]
    if all(len(tree.nodes) == 1 for tree in trees):  # OpenCV ignores the children in a file of stumps.
        for tree in trees:
            tree.nodes[0][:2] = ~0, ~1
    features = [_lbp_feature(item) if is_lbp else _haar_feature(item) for item in _items(cascade, "features")]
    return _as_arrays([_number(cascade, "width"), _number(cascade, "height")], is_lbp, features, stages)


def _node_size(is_lbp: bool) -> int:
    return 3 + (SUBSET_WORDS if is_lbp else 1)


def _current_tree(element: Element, is_lbp: bool) -> _Tree:
    numbers, leaves = _numbers(_child(element, "internalNodes")), _numbers(_child(element, "leafValues"))
    size = _node_size(is_lbp)
    if len(numbers) != (len(leaves) - 1) * size:
        raise ValueError(
            f"the tree {_place(element)} needs {size} numbers a node, and one leaf value more than it has nodes"
        )
    nodes = [numbers[first : first + size] for first in range(0, len(numbers), size)]
    for node in nodes:  # The file writes leaf i as -i, and we write it as ~i, which is one less.
        node[:2] = [child if child > 0 else child - 1 for child in node[:2]]
    return _Tree(nodes, leaves)


def _read_old_format(cascade: Element) -> CascadeArrays:
    """The format of opencv_haartraining, in which each node holds its own HAAR feature and leaf values."""
    features: list[_Feature] = []
    stages = [
        _Stage([_old_tree(tree, features) for tree in _items(stage, "trees")], _number(stage, "stage_threshold"))
        for stage in _items(cascade, "stages")
    ]
    return _as_arrays(_numbers(_child(cascade, "size"), 2), False, features, stages)


def _old_tree(element: Element, features: list[_Feature]) -> _Tree:
    """Its nodes' features are appended to `features`."""
    tree = _Tree([], [])
    for node in element.findall("_"):
        children: list[float] = []
        for side in ("left", "right"):
            is_leaf = node.find(f"{side}_val") is not None
            if is_leaf == (node.find(f"{side}_node") is not None):
                raise ValueError(f"the node {_place(node)} needs exactly one of <{side}_val> and <{side}_node>")
            if is_leaf:
                children.append(~len(tree.leaves))
                tree.leaves.append(_number(node, f"{side}_val"))
            else:
                children.append(_number(node, f"{side}_node"))
        tree.nodes.append([*children, len(features), _number(node, "threshold")])
        features.append(_haar_feature(_child(node, "feature")))
    if len(tree.leaves) != len(tree.nodes) + 1:
        raise ValueError(f"the tree {_place(element)} is empty, or has a cycle or a node without a parent")
    return tree


def _as_arrays(window: list[float], is_lbp: bool, features: list[_Feature], stages: list[_Stage]) -> CascadeArrays:
    """Lay the parts end to end. `CascadeArrays` checks every index and rectangle."""
    if not stages:
        raise ValueError("it has no stages")
    if not all(side.is_integer() for side in window):
        raise ValueError("its window's sides must be whole numbers")
    trees = [tree for stage in stages for tree in stage.trees]
    nodes = np.reshape([node for tree in trees for node in tree.nodes], (-1, _node_size(is_lbp)))
    rectangles = np.reshape([feature.rectangles for feature in features], (-1, MAX_RECTANGLES, 5))
    thresholds: NDArray = np.zeros(len(nodes))
    subsets: NDArray = np.zeros((len(nodes), SUBSET_WORDS))
    if is_lbp:
        subsets = nodes[:, 3:] + (nodes[:, 3:] < 0) * 2**32  # The file writes each word as a signed number.
    else:
        thresholds = nodes[:, 3]
    return CascadeArrays(
        window=(int(window[0]), int(window[1])),
        is_lbp=is_lbp,
        rectangles=rectangles[..., :4],
        weights=rectangles[..., 4],
        tilted=np.array([feature.tilted for feature in features]),
        features=nodes[:, 2],
        thresholds=thresholds,
        subsets=subsets,
        children=nodes[:, :2],
        leaves=np.array([leaf for tree in trees for leaf in tree.leaves]),
        tree_starts=starts_of([len(tree.nodes) for tree in trees]),
        stage_starts=starts_of([len(stage.trees) for stage in stages]),
        stage_thresholds=np.array([stage.threshold for stage in stages]),
    )


def _add(parent: Element, tag: str, *values: object) -> Element:
    """Add a child that holds these values. Nine digits are enough to read any float32 back exactly."""
    element = ElementTree.SubElement(parent, tag)
    words = [f"{value:.8e}" if isinstance(value, np.floating) else str(value) for value in values]
    element.text = " ".join(words) or None
    return element


def write(arrays: CascadeArrays, path: str | os.PathLike) -> None:
    """Write a file in the current format."""
    root = Element("opencv_storage")
    cascade = ElementTree.SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    _add(cascade, "stageType", "BOOST")
    _add(cascade, "featureType", "LBP" if arrays.is_lbp else "HAAR")
    _add(cascade, "height", arrays.window[1])
    _add(cascade, "width", arrays.window[0])
    _add(_add(cascade, "stageParams"), "maxWeakCount", np.diff(arrays.stage_starts).max())
    _add(_add(cascade, "featureParams"), "maxCatCount", LBP_CODES if arrays.is_lbp else 0)
    _add(cascade, "stageNum", len(arrays.stage_thresholds))
    _write_stages(arrays, _add(cascade, "stages"))
    features = _add(cascade, "features")
    for rectangles, weights, tilted in zip(arrays.rectangles, arrays.weights, arrays.tilted):
        feature = _add(features, "_")
        if arrays.is_lbp:
            _add(feature, "rect", *rectangles[0])
            continue
        group = _add(feature, "rects")
        for number in range(3 if weights[2] else 2):  # OpenCV expects at least two.
            _add(group, "_", *rectangles[number], weights[number])
        _add(feature, "tilted", int(tilted))
    ElementTree.indent(root)
    write_atomically(path, b'<?xml version="1.0"?>\n' + ElementTree.tostring(root) + b"\n")


def _write_stages(arrays: CascadeArrays, stages: Element) -> None:
    tests = arrays.subsets.view(np.int32) if arrays.is_lbp else arrays.thresholds[:, None]
    children = np.where(arrays.children > 0, arrays.children, arrays.children + 1)  # Leaf ~i is written as -i.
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
