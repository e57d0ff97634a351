cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fastboost._core.cascade.haar_lbp cimport Feature, Layout


cdef enum:
    TILE_WIDTH = 64  # windows: a row of a tile is one word of flags
    TILE_HEIGHT = 8
    MAX_GROUPS = 64  # of eight windows in a tile
    NORM_STRIDE = 72

cdef struct Test:  # one node of a tree
    Feature feature
    float threshold
    uint32_t subset[8]  # of LBP codes, the highest word first
    int32_t left, right  # a node of the tree, or ~leaf
    int32_t place  # in its tree
    int32_t left_score, right_score  # in the stage's fixed point; 0 towards a node

cdef struct Stage:
    int32_t first_tree, first_test, n_tests
    int32_t sure_pass, sure_fail  # sums between these are redone exactly
    float threshold

cdef struct Tile:
    const uint32_t* origin
    Py_ssize_t row  # from one row of windows to the next
    uint64_t alive[TILE_HEIGHT]
    float norms[TILE_HEIGHT * NORM_STRIDE]
    uint32_t* reach  # scratch: for each node of a tree, which windows come to it


@cython.final
cdef class Stages:
    cdef readonly int width, height, n_stages, most_nodes
    cdef readonly bint is_lbp, has_tilted
    cdef uint8_t[::1] test_memory, stage_memory
    cdef Test* tests
    cdef Stage* stages
    cdef const int32_t[::1] tree_tests, tree_leaves, order, features
    cdef const float[::1] leaves
    cdef const int32_t[:, :, ::1] rectangles
    cdef const float[:, ::1] weights
    cdef const uint8_t[::1] tilted

    cdef object placed(self, const Layout* layout)
    cdef double exact_sum(self, const Test* tests, int stage, const uint32_t* window, const float* norms) noexcept nogil
    cdef void run_stage(self, const Test* tests, int stage, Tile* tile) noexcept nogil
