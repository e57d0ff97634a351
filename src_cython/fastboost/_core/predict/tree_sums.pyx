"""Sums along the branches of a checked tree.

Node i is a split if `children` has a row i, and the leaves come after the splits. A child is always a later node.
"""


def add_upwards(const Py_ssize_t[:, ::1] children, double[:, ::1] rows):
    """Add to each node's row those of all the nodes below it, in place."""
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(children.shape[0] - 1, -1, -1):
            for k in range(rows.shape[1]):
                rows[i, k] += rows[children[i, 0], k] + rows[children[i, 1], k]


def add_downwards(const Py_ssize_t[:, ::1] children, Py_ssize_t[::1] numbers):
    """Add to each node's number those of all the nodes above it, in place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(children.shape[0]):
            numbers[children[i, 0]] += numbers[i]
            numbers[children[i, 1]] += numbers[i]
