# Finding every row's leaf in a small tree, from its bins. Each split is tried on every row, 32 rows at a time and from
# the bottom up, which for few splits is several times quicker than following the rows down.
from libc.stdint cimport int8_t, uint8_t, uint16_t
from libc.string cimport memset

from fastboost._core.simd.vector cimport choose_bytes


cdef enum:
    MAX_ROUTED_SPLITS = 127
    ROUTED_ROWS = 256  # at a time, so that all the splits' results stay in the fastest cache
    ROUTED_BLOCKS = 16  # in one task

cdef struct RoutedSplit:
    const uint8_t* bins  # of its column
    int children[2]  # a split's place, or ~leaf
    bint is_threshold  # then a row goes right if its bin plus `shift`, as a signed byte, exceeds `limit`
    int8_t shift, limit
    uint8_t goes_left[256]

cdef struct Routing:
    RoutedSplit splits[MAX_ROUTED_SPLITS]
    Py_ssize_t n_splits, n_rows
    uint16_t* leaf_of_row


cdef inline void _route_block(const Routing* job, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef int8_t results[MAX_ROUTED_SPLITS][ROUTED_ROWS]
    cdef int8_t leaves[2][32]
    cdef Py_ssize_t steps[2]  # through a child's results; a leaf's are all the same
    cdef int8_t sides[ROUTED_ROWS]
    cdef const int8_t* children[2]
    cdef const int8_t* keys
    cdef const RoutedSplit* split
    cdef uint16_t* leaf_of_row = job.leaf_of_row + start
    cdef int8_t shift, limit
    cdef Py_ssize_t i, k, side
    memset(sides, 0, ROUTED_ROWS)
    for k in range(job.n_splits - 1, -1, -1):
        split = &job.splits[k]
        for side in range(2):
            if split.children[side] < 0:
                memset(leaves[side], ~split.children[side], 32)
                children[side], steps[side] = leaves[side], 0
            else:
                children[side], steps[side] = results[split.children[side]], 32
        keys, shift, limit = <const int8_t*>split.bins + start, split.shift, split.limit
        if n < ROUTED_ROWS or not split.is_threshold:
            for i in range(n):
                sides[i] = split.goes_left[<uint8_t>keys[i]]
            keys, shift, limit = &sides[0], 127, 0  # 1 wraps round to below the limit
        for i in range(<Py_ssize_t>ROUTED_ROWS // 32):
            choose_bytes(keys + 32 * i, shift, limit, children[0] + i * steps[0], children[1] + i * steps[1],
                         &results[k][32 * i])
    for i in range(n):
        leaf_of_row[i] = results[0][i]


cdef inline void route_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Routing* job = <Routing*>context
    cdef Py_ssize_t start = index * ROUTED_BLOCKS * ROUTED_ROWS
    cdef Py_ssize_t end = min(start + ROUTED_BLOCKS * ROUTED_ROWS, job.n_rows)
    while start < end:
        _route_block(job, start, min(<Py_ssize_t>ROUTED_ROWS, end - start))
        start += ROUTED_ROWS
