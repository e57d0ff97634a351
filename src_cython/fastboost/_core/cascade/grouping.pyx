"""Merges overlapping boxes, by OpenCV's rules but in near-linear time.

Two boxes are linked if each edge of one is near the same edge of the other, and a cluster is all that is linked
together. The boxes come sorted, so binary searches find a box's few neighbours, and union-find joins them.
"""
import numpy as np

from libc.math cimport rint
from libc.stdint cimport int32_t, int64_t


cdef double EPS = 0.2  # how far edges may be apart, as a share of the box's size; OpenCV's detector has this value


cdef inline Py_ssize_t root_of(Py_ssize_t* parents, Py_ssize_t i) noexcept nogil:
    """The first box of a cluster. The path there is halved on the way."""
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


cdef inline Py_ssize_t seek(const int32_t[:, ::1] boxes, Py_ssize_t low, Py_ssize_t high, int y, int x) noexcept nogil:
    """The first box from `low` on that is not before (y, x)."""
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if boxes[middle, 1] < y or (boxes[middle, 1] == y and boxes[middle, 0] < x):
            low = middle + 1
        else:
            high = middle
    return low


def link(const int32_t[:, ::1] boxes, const Py_ssize_t[::1] size_starts):
    """For each box, the first of its cluster. Boxes come sorted by size, then y, then x."""
    cdef Py_ssize_t[::1] parents = np.arange(boxes.shape[0], dtype=np.intp)
    cdef Py_ssize_t size, other, i, j, end, a, b
    cdef int x, y, w, h, reach, wider, taller
    with nogil:
        for size in range(size_starts.shape[0] - 1):
            w, h = boxes[size_starts[size], 2], boxes[size_starts[size], 3]
            reach = <int>(EPS * (w + h) * 0.5)
            for other in range(size, size_starts.shape[0] - 1):
                wider, taller = boxes[size_starts[other], 2] - w, boxes[size_starts[other], 3] - h
                if max(wider, taller) > 2 * reach:  # two opposite edges cannot both be near, nor for any larger size
                    break
                end = size_starts[other + 1]
                for i in range(size_starts[size], size_starts[size + 1]):
                    x, y = boxes[i, 0], boxes[i, 1]
                    j = i + 1 if other == size else seek(boxes, size_starts[other], end, y - reach, x - reach)
                    while j < end and boxes[j, 1] + taller <= y + reach:
                        if boxes[j, 0] < x - reach:  # too far left: skip ahead in this row
                            j = seek(boxes, j, end, boxes[j, 1], x - reach)
                        elif boxes[j, 0] + wider > x + reach:  # too far right: go on to the next row
                            j = seek(boxes, j, end, boxes[j, 1] + 1, x - reach)
                        else:
                            a, b = root_of(&parents[0], i), root_of(&parents[0], j)
                            parents[max(a, b)], j = min(a, b), j + 1
        for i in range(boxes.shape[0]):  # a parent comes before its children, so one pass reaches every root
            parents[i] = parents[parents[i]]
    return parents.base


def swallowed(const int32_t[:, ::1] boxes, const int64_t[::1] counts):
    """Which clusters lie inside a stronger one. Boxes come sorted by y.

    By OpenCV's rule, the outer cluster needs more boxes than the inner and more than 3, unless the inner has under 3.
    """
    cdef unsigned char[::1] inside = np.zeros(boxes.shape[0], np.uint8)
    cdef Py_ssize_t i, j
    cdef int dx, dy
    with nogil:
        for j in range(boxes.shape[0]):
            dx, dy = <int>rint(boxes[j, 2] * EPS), <int>rint(boxes[j, 3] * EPS)
            for i in range(seek(boxes, 0, j, boxes[j, 1] - dy, -1), boxes.shape[0]):
                if boxes[i, 1] > boxes[j, 1] + boxes[j, 3] + dy:
                    break
                inside[i] |= (i != j and (counts[j] > max(3, counts[i]) or counts[i] < 3)
                              and boxes[i, 0] >= boxes[j, 0] - dx
                              and boxes[i, 0] + boxes[i, 2] <= boxes[j, 0] + boxes[j, 2] + dx
                              and boxes[i, 1] + boxes[i, 3] <= boxes[j, 1] + boxes[j, 3] + dy)
    return inside.base.view(bool)
