from libc.stdint cimport int32_t, uint8_t


cdef struct Test:  # a row goes left if its code's key is at most the limit
    uint8_t keys[256]
    uint8_t limit

cdef struct Parting:
    Py_ssize_t n_left
    uint8_t lowest, last_left, first_right, highest  # of the rows' keys

cdef Parting part_rows(const uint8_t* codes, const Test* test, int32_t* rows, int32_t* spare, Py_ssize_t n,
                       int n_threads) noexcept nogil
