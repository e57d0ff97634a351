# From grown nodes to the records of a fitted tree.
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastboost._core.common.criteria cimport ABSOLUTE, heavier_is_left
from fastboost._core.common.nodes cimport SplitNode
from fastboost._core.simd.vector cimport larger
from fastboost._core.trees.gains cimport gain_of_split, unsplit_gain
from fastboost._core.trees.node cimport LEFT, RIGHT, UNSEEN, Node, fetch_ahead
from fastboost._core.trees.sums cimport SumsLayout, add, copy


cdef inline bint is_split(const Node* node) noexcept nogil:
    return node.children[0] != NULL and not node.is_pruned


cdef inline Py_ssize_t list_nodes(Node* root, Node** splits, Node** leaves) noexcept nogil:
    """List them level by level, and return the number of splits. Split i gets the `index` i, and leaf i gets ~i."""
    cdef Py_ssize_t i = 0, n_splits = is_split(root), n_leaves = 0
    cdef Node* child
    cdef int side
    splits[0] = leaves[0] = root
    root.index = ~0
    while i < n_splits:
        fetch_ahead(splits, i, 1, n_splits)
        splits[i].index = <int>i
        for side in range(2):
            child = splits[i].children[side]
            if is_split(child):
                splits[n_splits], n_splits = child, n_splits + 1
            else:
                leaves[n_leaves], child.index, n_leaves = child, ~<int>n_leaves, n_leaves + 1
        i += 1
    return n_splits


cdef inline void sum_upwards(const SumsLayout* layout, Node** splits, Py_ssize_t n_splits) noexcept nogil:
    """From the leaves' true sums, give each split its own, its true gain, and a side for NaN."""
    cdef Py_ssize_t i
    cdef Node* node
    cdef const Node* left
    cdef const Node* right
    for i in range(n_splits - 1, -1, -1):
        fetch_ahead(splits, i, -1, n_splits)
        node, left, right = splits[i], splits[i].children[0], splits[i].children[1]
        copy(layout.width, node.sums, left.sums)
        add(layout.form, layout.width, node.sums, right.sums, 1)
        node.sample_weight = left.sample_weight + right.sample_weight
        if layout.kind != ABSOLUTE:  # whose search was exact
            node.gain = larger(gain_of_split(layout, left.sums, right.sums) - unsplit_gain(layout, node.sums), 0)
        if node.split.missing == UNSEEN:
            node.split.missing = LEFT if heavier_is_left(left.sample_weight, right.sample_weight) else RIGHT


cdef inline void prune(Node** splits, Py_ssize_t n_splits, double price) noexcept nogil:
    """Minimal cost-complexity pruning: from the bottom up, a subtree must gain more than the price of its splits."""
    cdef Py_ssize_t i
    cdef Node* node
    for i in range(n_splits - 1, -1, -1):
        node = splits[i]
        node.surplus = larger(node.gain - price + node.children[0].surplus + node.children[1].surplus, 0)
        node.is_pruned = node.surplus == 0


cdef inline const uint32_t* named_categories(const Node* node) noexcept nogil:
    """A fitted tree names the categories that go opposite to NaN, so that a category it has not seen goes with NaN."""
    return node.split.categories[node.split.missing == LEFT]


cdef inline int set_size(const Node* node) noexcept nogil:
    """The words of a split's set of categories, without the zeros at its end."""
    cdef int n_words = 8
    while n_words > 1 and named_categories(node)[n_words - 1] == 0:
        n_words -= 1
    return n_words


cdef inline void write_split(const Node* node, bint categorical, SplitNode* out, uint32_t* sets,
                             Py_ssize_t* n_words) noexcept nogil:
    """Its set, if it has one, goes after the first `n_words` of `sets`."""
    out[0] = SplitNode(node.threshold, node.split.feature, node.children[0].index, node.children[1].index,
                       <int32_t>n_words[0] if categorical else -1, node.split.missing == LEFT)
    if categorical:
        sets[n_words[0]] = set_size(node)
        memcpy(sets + n_words[0] + 1, named_categories(node), set_size(node) * sizeof(uint32_t))
        n_words[0] += 1 + set_size(node)
