# The open nodes of a growing tree, as a heap with the best first.
from libc.stdint cimport uint64_t

from fastboost._core.simd.vector cimport bits
from fastboost._core.trees.node cimport Node


cdef struct Frontier:
    Node** nodes
    Py_ssize_t n
    double gain_unit


cdef inline bint before(const Frontier* frontier, const Node* a, const Node* b) noexcept nogil:
    # Rounded to 24 bits, so that equal gains go from left to right and not by noise.
    cdef uint64_t first = bits(a.gain / frontier.gain_unit) + (1 << 28) >> 29
    cdef uint64_t second = bits(b.gain / frontier.gain_unit) + (1 << 28) >> 29
    return first > second or (first == second and a.start < b.start)


cdef inline void push(Frontier* frontier, Node* node) noexcept nogil:
    cdef Node** nodes = frontier.nodes
    cdef Py_ssize_t i = frontier.n
    frontier.n += 1
    while i and before(frontier, node, nodes[(i - 1) // 2]):
        nodes[i], i = nodes[(i - 1) // 2], (i - 1) // 2
    nodes[i] = node


cdef inline Node* pop_best(Frontier* frontier) noexcept nogil:
    cdef Node** nodes = frontier.nodes
    cdef Node* best = nodes[0]
    cdef Py_ssize_t i = 0, child = 1
    frontier.n -= 1
    while child < frontier.n:
        child += child + 1 < frontier.n and before(frontier, nodes[child + 1], nodes[child])
        if not before(frontier, nodes[child], nodes[frontier.n]):
            break
        nodes[i], i, child = nodes[child], child, 2 * child + 1
    nodes[i] = nodes[frontier.n]
    return best
