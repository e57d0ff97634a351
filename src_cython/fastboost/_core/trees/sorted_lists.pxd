# A node's rows in the order of each feature. A split partitions each list in place, so children take no new memory.
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK


cdef struct SortedList:  # one feature's rows in sorted order, with NaN last; the rows that are left out hold 0
    int64_t feature, start, n_negative, n_present, n

cdef struct SortedLists:  # those of one node, by feature; a feature that does not vary there has none
    uint32_t* entries  # the memory that the lists lie in
    SortedList* lists
    Py_ssize_t n_lists, n_entries, n_rows


cdef inline const SortedList* list_of(const SortedLists* node, Py_ssize_t feature) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = node.n_lists
    while low < high:
        middle = (low + high) // 2
        if node.lists[middle].feature < feature:
            low = middle + 1
        else:
            high = middle
    return &node.lists[low] if low < node.n_lists and node.lists[low].feature == feature else NULL


cdef inline bint varies(const SortedLists* node, const SortedList* rows) noexcept nogil:
    cdef Py_ssize_t i
    if rows.n < node.n_rows:
        return rows.n > 0
    for i in range(1, rows.n):
        if node.entries[rows.start + i] >= NEW_VALUE:
            return True
    return False


cdef inline void partition_list(const SortedLists* parent, Py_ssize_t index, const uint8_t* sides, uint32_t* spare,
                                SortedLists** children) noexcept nogil:
    """Fill in list `index` of both children. One that no longer varies is left empty."""
    cdef SortedList rows = parent.lists[index]
    cdef const uint32_t* entries = parent.entries + rows.start
    cdef uint32_t* left = children[0].entries + rows.start
    cdef Py_ssize_t side, part, i = 0, n_left = 0
    cdef uint32_t entry, goes_right, new_left, new_right
    cdef int64_t ends[3]
    cdef int64_t left_ends[3]
    # Of a sparse table's short lists, most go whole to one side, and need not be rewritten.
    if entries == left and rows.n <= 64 and rows.n < parent.n_rows:
        for i in range(rows.n):
            n_left += 1 - sides[entries[i] & ROW_MASK]
        if n_left == 0 or n_left == rows.n:
            side = n_left == 0
            children[side].lists[index], children[1 - side].lists[index].n = rows, 0
            children[side].lists[index].n *= varies(children[side], &rows)
            return
        i = n_left = 0
    ends[0], ends[1], ends[2] = rows.n_negative, rows.n_present, rows.n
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
    memcpy(left + n_left, spare, (rows.n - n_left) * sizeof(uint32_t))
    children[0].lists[index] = SortedList(rows.feature, rows.start, left_ends[0], left_ends[1], n_left)
    children[1].lists[index] = SortedList(rows.feature, rows.start + n_left, ends[0] - left_ends[0],
                                          ends[1] - left_ends[1], rows.n - n_left)
    for side in range(2):
        if not varies(children[side], &children[side].lists[index]):
            children[side].lists[index].n = 0


cdef inline void drop_empty_lists(SortedLists* node, Py_ssize_t n_lists) noexcept nogil:
    cdef Py_ssize_t i, size, n_kept = 0, n_entries = 0
    for i in range(n_lists):
        size = node.lists[i].n
        node.lists[n_kept] = node.lists[i]
        n_kept, n_entries = n_kept + (size > 0), n_entries + size
    node.n_lists, node.n_entries = n_kept, n_entries
