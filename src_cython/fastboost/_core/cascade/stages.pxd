# A cascade, laid out to run on tiles of windows. See stages.pyx.
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fastboost._core.cascade.haar_lbp cimport Feature, IntegralLayout


cdef enum:
    TILE_WIDTH = 64  # windows: a row of a tile is one word of flags
    TILE_HEIGHT = 8
    MAX_GROUPS = 64  # of eight windows in a tile
    NORM_STRIDE = 72  # a row of a tile, and room for a group that starts at its last window

cdef struct CascadeNode:  # one split of a tree
    Feature feature
    float threshold
    uint32_t subset[8]  # the LBP codes that go left, the highest word first
    int32_t left, right  # a node of the tree, or ~leaf
    int32_t place  # in its tree
    int32_t left_score, right_score  # in the stage's fixed point; 0 towards a node

cdef struct PackedStage:
    int32_t first_tree, first_node, n_nodes
    int32_t sure_pass, sure_fail  # in fixed point; sums between these are redone exactly
    float threshold

cdef struct Tile:
    const uint32_t* origin
    Py_ssize_t row  # from one row of windows to the next
    uint64_t alive[TILE_HEIGHT]  # a bit for each window that no stage has rejected
    float norms[TILE_HEIGHT * NORM_STRIDE]
    uint32_t* reach  # scratch: for each node of a tree, which windows come to it


@cython.final
cdef class Stages:
    cdef readonly int width, height, n_stages, most_nodes
    cdef readonly bint is_lbp, has_tilted
    cdef uint8_t[::1] node_memory, stage_memory
    cdef CascadeNode* nodes
    cdef PackedStage* stages
    cdef const int32_t[::1] tree_nodes, tree_leaves  # where each tree's begin
    cdef const int32_t[::1] order, features  # of the nodes: the order to try them in, and each one's feature
    cdef const float[::1] leaves
    cdef const int32_t[:, :, ::1] rectangles
    cdef const float[:, ::1] weights
    cdef const uint8_t[::1] tilted

    cdef list shapes(self)
    cdef object placed(self, const IntegralLayout* layout)
    cdef double exact_sum(self, const CascadeNode* nodes, int stage, const uint32_t* window,
                          const float* norms) noexcept nogil
    cdef void run_stage(self, const CascadeNode* nodes, int stage, Tile* tile) noexcept nogil
