# From grown nodes to the records of a fitted tree.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastboost._core.common.criteria cimport CLASS_WEIGHTS, Leaf, Sums, leaf_value
from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.trees.splitter cimport Node
from fastboost._core.trees.sums cimport CLASSES, OUTPUTS, SumsLayout, copy, sums_of
from fastboost._core.simd.vector cimport larger


cdef inline bint is_split(const Node* node) noexcept nogil:
    return node.children[0] != NULL and not node.is_pruned


cdef inline Py_ssize_t list_splits(Node* root, Node** splits) noexcept nogil:
    """Level by level. Each gets its place as its `index`."""
    cdef Py_ssize_t i = 0, n = is_split(root)
    cdef int side
    splits[0] = root
    while i < n:
        splits[i].index = <int>i
        for side in range(2):
            if is_split(splits[i].children[side]):
                splits[n], n = splits[i].children[side], n + 1
        i += 1
    return n


cdef inline void prune(Node** splits, Py_ssize_t n_splits, double price) noexcept nogil:
    """Minimal cost-complexity pruning: from the bottom up, a subtree must gain more than the price of its splits."""
    cdef Py_ssize_t i
    cdef Node* node
    for i in range(n_splits - 1, -1, -1):
        node = splits[i]
        node.surplus = larger(node.gain - price + node.children[0].surplus + node.children[1].surplus, 0)
        node.is_pruned = node.surplus == 0


cdef inline Node* next_leaf(Node** splits, Py_ssize_t n_splits, Py_ssize_t* cursor) noexcept nogil:
    cdef Node* node = splits[0]
    while n_splits and is_split(node):
        node = splits[cursor[0] // 2].children[cursor[0] % 2]
        cursor[0] += 1
    return node


cdef inline void write_values(const SumsLayout* t, Leaf rule, const double* tally, double smoothing,
                              double* out) noexcept nogil:
    cdef Py_ssize_t k
    cdef double edge, mass
    if t.layout == CLASSES:
        copy(t.n_outputs, out, tally)
    elif rule == CLASS_WEIGHTS:
        for k in range(t.n_outputs):
            out[k] = tally[1 - k]
    elif t.layout == OUTPUTS:
        for k in range(t.n_outputs):
            edge, mass = tally[k], tally[t.padded + k]
            out[k] = leaf_value(rule, Sums(larger(mass + edge, 0) / 2, larger(mass - edge, 0) / 2, mass), t.penalty.l2,
                                smoothing)
    else:
        out[0] = leaf_value(rule, sums_of(t.kind, tally[0], tally[1]), t.penalty.l2, smoothing)


cdef inline Py_ssize_t set_size(const Node* node) noexcept nogil:
    return 1 + node.category_set[0] if node.category_set else 0


cdef inline void write_splits(Node** nodes, Py_ssize_t n, SplitNode* splits, uint32_t* sets) noexcept nogil:
    """Every node must have its `index`."""
    cdef Py_ssize_t i, n_words = 0
    cdef const Node* node
    for i in range(n):
        node = nodes[i]
        splits[i] = SplitNode(node.threshold, node.choice.feature, node.children[0].index, node.children[1].index,
                              <int32_t>n_words if node.category_set else -1, node.choice.missing_left)
        if node.category_set:
            memcpy(sets + n_words, node.category_set, set_size(node) * sizeof(uint32_t))
            n_words += set_size(node)
