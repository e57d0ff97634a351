"""An XML file of numbers, queried many elements at a time. An element is its number in document order."""

from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.outline import outline, tag_number


def _refuse_doctype(*_: object) -> None:
    raise ValueError("it declares a document type or XML entities, which cascades never need")


class Document:
    def __init__(self, content: bytes) -> None:
        if b"\0" in content[:4]:
            raise ValueError("it is UTF-16 or not text at all; OpenCV's files are UTF-8")
        parser = expat.ParserCreate()
        parser.StartDoctypeDeclHandler = _refuse_doctype
        try:
            parser.Parse(content, True)
        except (expat.ExpatError, LookupError) as error:
            raise ValueError(f"its XML is cut short or malformed ({error})") from None
        self._content = content
        self._tags, self._parents, self._texts, self._starts, self._numbers = outline(content)

    def is_a(self, element: int, tag: str) -> bool:
        return self._tags[element] == tag_number(tag.encode())

    def _within(self, parents: NDArray, candidates: NDArray) -> tuple[NDArray, NDArray]:
        """The candidates that are children of `parents`, and the place of each one's parent."""
        places = np.full(len(self._tags) + 1, -1, np.int32)
        places[parents] = np.arange(len(parents))
        found = places[self._parents[candidates]]
        return candidates[found >= 0], found[found >= 0]

    def items(self, parents: NDArray, tag: str = "_") -> tuple[NDArray, NDArray]:
        """The children with this tag, and how many each parent has. `parents` must be in document order."""
        children, places = self._within(parents, np.flatnonzero(self._tags == tag_number(tag.encode())))
        return children, np.bincount(places, minlength=len(parents))

    def child(self, parents: NDArray, tag: str) -> NDArray:
        children, counts = self.items(parents, tag)
        if (counts != 1).any():
            raise ValueError(f"a <{tag}> element is {'missing' if counts.min() == 0 else 'repeated'}")
        return children

    def word(self, parent: NDArray, tag: str) -> str:
        start = self._texts[self.child(parent, tag)[0]]
        return self._content[start : start + 200].partition(b"<")[0].decode(errors="replace").strip().strip('"')

    def lists(self, elements: NDArray, what: str) -> tuple[NDArray, NDArray]:
        """The numbers in all the elements, and how many each holds."""
        starts = self._starts[elements]
        counts = self._starts[elements + 1] - starts
        ends = counts.cumsum()
        numbers = self._numbers[np.arange(ends[-1] if len(ends) else 0) + (starts - ends + counts).repeat(counts)]
        if np.isnan(numbers).any():
            element = elements[np.searchsorted(ends, np.isnan(numbers).argmax(), "right")]
            line = self._content.count(b"\n", 0, self._texts[element]) + 1
            raise ValueError(f"{what} on line {line} must hold numbers, with a point for decimals")
        return numbers, counts

    def table(self, elements: NDArray, width: int, what: str) -> NDArray:
        numbers, counts = self.lists(elements, what)
        if (counts != width).any():
            raise ValueError(f"{what} has {counts[counts != width][0]} numbers instead of {width}")
        return numbers.reshape(-1, width)

    def values(self, parents: NDArray, tag: str, width: int = 1) -> NDArray:
        """The numbers in each parent's child."""
        return self.table(self.child(parents, tag), width, f"<{tag}>")

    def optional(self, parents: NDArray, tag: str) -> tuple[NDArray, NDArray]:
        """The number in each parent's child, or 0, and which parents have that child."""
        present, numbers = self.items(parents, tag)[1] > 0, np.zeros(len(parents))
        numbers[present] = self.values(parents[present], tag)[:, 0]
        return numbers, present
