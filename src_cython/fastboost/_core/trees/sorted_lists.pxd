# A node's rows in the order of each feature. A split parts each list in place, so children take no new memory.
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.trees.splitter cimport Node, Segment


cdef inline const Segment* segment_of(const Node* node, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = node.n_segments
    while low < high:
        middle = (low + high) // 2
        if node.segments[middle].feature < feature:
            low = middle + 1
        else:
            high = middle
    return &node.segments[low] if low < node.n_segments and node.segments[low].feature == feature else NULL


cdef inline bint varies(const Node* node, const Segment* segment) noexcept nogil:
    cdef Py_ssize_t i
    if segment.n < node.n:
        return segment.n > 0
    for i in range(1, segment.n):
        if node.entries[segment.start + i] >= NEW_VALUE:
            return True
    return False


cdef inline void part_list(const Node* parent, Py_ssize_t index, const uint8_t* sides, uint32_t* spare,
                           Node** children) noexcept nogil:
    """Fill in segment `index` of both children. One that no longer varies is left empty."""
    cdef Segment segment = parent.segments[index]
    cdef const uint32_t* entries = parent.entries + segment.start
    cdef uint32_t* left = children[0].entries + segment.start
    cdef Py_ssize_t part, i = 0, n_left = 0
    cdef uint32_t entry, goes_right, new_left, new_right
    cdef int64_t ends[3]
    cdef int64_t left_ends[3]
    # of a sparse table's short lists, most go whole to one side
    if entries == left and segment.n <= 64 and segment.n < parent.n:
        for i in range(segment.n):
            n_left += 1 - sides[entries[i] & ROW_MASK]
        if n_left == 0 or n_left == segment.n:
            part = n_left == 0
            children[part].segments[index], children[1 - part].segments[index].n = segment, 0
            children[part].segments[index].n *= varies(children[part], &segment)
            return
        i = n_left = 0
    ends[0], ends[1], ends[2] = segment.n_negative, segment.n_present, segment.n
    for part in range(3):
        new_left = new_right = NEW_VALUE  # a flag waits for the next row of each side
        while i < ends[part]:
            entry = entries[i]
            goes_right = sides[entry & ROW_MASK]
            new_left, new_right = new_left | entry & NEW_VALUE, new_right | entry & NEW_VALUE
            left[n_left], spare[i - n_left] = entry | new_left, entry | new_right
            new_left, new_right = new_left & -goes_right, new_right & (goes_right - 1)
            n_left, i = n_left + 1 - goes_right, i + 1
        left_ends[part] = n_left
    memcpy(left + n_left, spare, (segment.n - n_left) * sizeof(uint32_t))
    children[0].segments[index] = Segment(segment.feature, segment.start, left_ends[0], left_ends[1], n_left)
    children[1].segments[index] = Segment(segment.feature, segment.start + n_left, ends[0] - left_ends[0],
                                          ends[1] - left_ends[1], segment.n - n_left)
    for part in range(2):
        if not varies(children[part], &children[part].segments[index]):
            children[part].segments[index].n = 0


cdef inline void drop_empty_lists(Node* node, Py_ssize_t n_segments) noexcept nogil:
    cdef Py_ssize_t i, size, n_kept = 0, n_entries = 0
    for i in range(n_segments):
        size = node.segments[i].n
        node.segments[n_kept] = node.segments[i]
        n_kept, n_entries = n_kept + (size > 0), n_entries + size
    node.n_segments, node.n_entries = n_kept, n_entries
