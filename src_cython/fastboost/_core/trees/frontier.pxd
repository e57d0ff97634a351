# The open nodes of a growing tree, as a heap with the best first.
from fastboost._core.trees.splitter cimport Node


cdef struct Frontier:
    Node** nodes
    Py_ssize_t n
    double gain_unit  # the gain that stands for an impurity decrease of 1
    bint ties_by_place  # not on a shard, where a node's place is its own


cdef inline bint before(const Frontier* f, const Node* a, const Node* b) noexcept nogil:
    # Rounded, so that equal gains go by place and not by noise.
    cdef float first = <float>(a.gain / f.gain_unit), second = <float>(b.gain / f.gain_unit)
    return first > second or (first == second and f.ties_by_place and a.start < b.start)


cdef inline void push(Frontier* f, Node* node) noexcept nogil:
    cdef Py_ssize_t i = f.n
    f.n += 1
    while i and before(f, node, f.nodes[(i - 1) // 2]):
        f.nodes[i], i = f.nodes[(i - 1) // 2], (i - 1) // 2
    f.nodes[i] = node


cdef inline Node* pop_best(Frontier* f) noexcept nogil:
    cdef Node* best = f.nodes[0]
    cdef Py_ssize_t i = 0, child = 1
    f.n -= 1
    while child < f.n:
        child += child + 1 < f.n and before(f, f.nodes[child + 1], f.nodes[child])
        if not before(f, f.nodes[child], f.nodes[f.n]):
            break
        f.nodes[i], i, child = f.nodes[child], child, 2 * child + 1
    f.nodes[i] = f.nodes[f.n]
    return best
