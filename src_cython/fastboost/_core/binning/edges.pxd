# Finding values' bins, among 2^n_levels - 1 edges that are laid out as a search tree.
from libc.stdint cimport uint8_t, uint64_t

from fastboost._core.simd.vector cimport highest_bit, key_of, opaque


cdef enum:
    RUN = 32  # values at a time: few enough rows to stay in the fastest cache


cdef inline void plant_edges(const double* edges, int n_levels, uint64_t* tree) noexcept nogil:
    """From sorted edges. The children of node k are 2k and 2k + 1."""
    cdef int k, level
    for k in range(1, 1 << n_levels):
        level = highest_bit(k)
        tree[k] = key_of(edges[((2 * (k - (1 << level)) + 1) << (n_levels - 1 - level)) - 1])


cdef inline void find_bins(const double* values, const uint64_t* tree, int n_levels, uint8_t missing,
                           uint8_t* bins) noexcept nogil:
    """How many edges lie below each of a run of values. Eight searches go in step, so that their loads overlap."""
    cdef uint64_t keys[RUN]
    cdef Py_ssize_t nodes[8]
    cdef Py_ssize_t i, j, first = 1 << n_levels
    for i in range(RUN):
        keys[i] = key_of(values[i])
    if n_levels == 1:
        for i in range(RUN):
            bins[i] = keys[i] > tree[1]
    else:
        for i in range(0, RUN, 8):
            for j in range(8):
                nodes[j] = 1
            for _ in range(n_levels):
                for j in range(8):
                    nodes[j] = opaque(2 * nodes[j] + <Py_ssize_t>(keys[i + j] > tree[nodes[j]]))
            for j in range(8):
                bins[i + j] = <uint8_t>(nodes[j] - first)
    for i in range(RUN):
        bins[i] = bins[i] if values[i] == values[i] else missing
