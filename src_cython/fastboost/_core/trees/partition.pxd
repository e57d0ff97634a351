from libc.stdint cimport int32_t, uint8_t


cdef Py_ssize_t partition_rows(const uint8_t* bins, Py_ssize_t stride, const uint8_t* goes_left, int32_t* rows,
                               int32_t* spare, Py_ssize_t n) noexcept nogil
cdef void merge_rows(int32_t* rows, int32_t* spare, Py_ssize_t n_left, Py_ssize_t n) noexcept nogil
