# A tree while it grows. export.pxd turns it into the records of a fitted tree.
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastboost._core.simd.vector cimport prefetch
from fastboost._core.trees.sums cimport RowStatistics, SumsLayout


cdef enum MissingSide:
    RIGHT, LEFT
    UNSEEN  # the node has no NaN to learn from, so NaN will go to its heavier side

cdef enum:  # what stands for the feature where there is no split
    NO_SPLIT = -1
    NO_BIN_SPLITS = -2  # but an exact search might

cdef struct Split:
    double gain
    int feature
    MissingSide missing
    int64_t below, above  # what lies on either side of a threshold, in the splitter's own terms
    double drawn  # the threshold itself, if it was drawn at random
    uint32_t categories[2][8]  # or a bit for each category that goes left, and for each that goes right

cdef struct Node:
    const Node* parent
    Node* children[2]
    void* splitter  # the `Splitter` that holds its rows
    void* state  # what that splitter keeps for it
    Py_ssize_t start, size  # its rows, if those of all the leaves stood side by side from left to right
    int depth, index
    bint is_pruned
    bint is_tried  # its split has been made, perhaps ahead of its turn
    uint64_t seed
    double* sums  # as its splitter sees them; the true ones, once the tree is grown
    double sample_weight, gain, surplus, threshold
    double lower, upper  # limits on its leaves' values, under monotone constraints
    double centre, scale  # for numeric targets; see targets.pyx
    bint is_centred  # on its own rows
    bint is_searched_by_mean  # see absolute_splitter.pyx
    Split split

cdef struct Constraints:  # see constraints.pxd
    const int8_t* directions  # by feature: 1, -1 or 0. NULL if all are 0
    const uint8_t* groups  # by group and feature: whether it is a member. NULL if any features may interact
    Py_ssize_t n_groups
    Py_ssize_t most_on_path  # different columns between the root and a leaf, or 0 for no limit
    const int32_t* columns  # by feature: the first feature of its column. NULL if each column is one feature

cdef struct TreeSettings:  # the grower owns these, and its splitters read them
    SumsLayout layout
    RowStatistics statistics
    Py_ssize_t max_depth, min_split
    Py_ssize_t n_drawn  # the features to try at a node
    bint draws_thresholds  # one for each feature, as in extremely randomised trees
    bint is_symmetric  # the nodes of a level share one split
    double min_gain  # that a split must have
    Constraints constraints
    bint out_of_memory


cdef inline void fetch_node(const Node* node) noexcept nogil:
    cdef int line
    for line in range(6):  # the node, and the sums and the state that follow it
        prefetch(<const char*>node + 64 * line)


cdef inline void fetch_ahead(Node** nodes, Py_ssize_t i, Py_ssize_t step, Py_ssize_t n) noexcept nogil:
    """For a loop over `n` listed nodes and their children. A full tree's are scattered, and outgrow the caches."""
    cdef int side
    if 0 <= i + 16 * step < n:
        fetch_node(nodes[i + 16 * step])
        for side in range(2):
            if nodes[i + 8 * step].children[side]:
                fetch_node(nodes[i + 8 * step].children[side])


cdef inline bint has_category(const uint32_t* categories, int category) noexcept nogil:
    return categories[category >> 5 & 7] >> (category & 31) & 1


cdef inline void add_category(uint32_t* categories, int category) noexcept nogil:
    categories[category >> 5 & 7] |= <uint32_t>1 << (category & 31)


cdef inline void set_sizes(Node* parent, Py_ssize_t n_left) noexcept nogil:
    parent.children[0].start, parent.children[0].size = parent.start, n_left
    parent.children[1].start, parent.children[1].size = parent.start + n_left, parent.size - n_left
