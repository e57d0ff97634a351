# A tree that repeats a few tests, as a symmetric tree does, is a decision table: each test gives one bit of an index,
# and the table has the leaf for each index. No row then has to follow a path.
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp

from fastboost._core.common.nodes cimport SplitNode


cdef enum:
    MAX_TESTS = 8  # an index is one byte
    MAX_TABLE = 256

cdef struct DecisionTable:
    int n_tests
    int32_t tests[MAX_TESTS]  # a split that makes each. Test j gives bit j, which is set on the right.
    uint8_t leaves[MAX_TABLE]


cdef inline bint same_test(const SplitNode* a, const SplitNode* b, const uint32_t* sets) noexcept nogil:
    if a.feature != b.feature or a.missing_left != b.missing_left:
        return False
    if a.category_set < 0 or b.category_set < 0:
        return a.category_set == b.category_set and a.threshold == b.threshold
    return sets[a.category_set] == sets[b.category_set] and not memcmp(
        sets + a.category_set, sets + b.category_set, (1 + sets[a.category_set]) * sizeof(uint32_t))


cdef inline bint tabulate(const SplitNode* splits, Py_ssize_t n_splits, const uint32_t* sets,
                          DecisionTable* table) noexcept nogil:
    """Returns whether the tree has few enough tests."""
    # For each split, the bits that its path needs to be clear, and to be set.
    cdef int paths[MAX_TABLE][2]
    cdef int i, j, side, child, on_left, on_right, free, index
    if not 0 < n_splits < MAX_TABLE:
        return False
    table.n_tests = paths[0][0] = paths[0][1] = 0
    for i in range(n_splits):
        j = table.n_tests - 1
        while j >= 0 and not same_test(splits + i, splits + table.tests[j], sets):
            j -= 1
        if j < 0:
            if table.n_tests == MAX_TESTS:
                return False
            j, table.n_tests = table.n_tests, table.n_tests + 1
            table.tests[j] = i
        for side in range(2):
            child = splits[i].right if side else splits[i].left
            on_left, on_right = paths[i][0] | (1 - side) << j, paths[i][1] | side << j
            if child >= 0:
                paths[child][0], paths[child][1] = on_left, on_right
            elif not on_left & on_right:  # else no row can reach the leaf
                free = index = ~(on_left | on_right) & MAX_TABLE - 1
                table.leaves[on_right] = <uint8_t>~child
                while index:  # every subset of the free bits
                    table.leaves[on_right | index], index = <uint8_t>~child, index - 1 & free
    return True
