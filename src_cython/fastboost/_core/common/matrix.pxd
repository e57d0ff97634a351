# A NumPy array of float32 or float64, as the kernels read it. Its strides may be anything, so X is never copied.
from libc.stdint cimport int32_t


cdef struct Matrix:
    const char* data
    Py_ssize_t n_rows, row_stride, column_stride  # strides are in bytes
    bint single  # float32, else float64


cdef inline void read_column(const Matrix* X, Py_ssize_t feature, Py_ssize_t start, Py_ssize_t n,
                             double* out) noexcept nogil:
    """Copy one feature of `n` rows, from row `start` on, as doubles."""
    cdef const char* cell = X.data + start * X.row_stride + feature * X.column_stride
    cdef Py_ssize_t i, stride = X.row_stride
    if X.single:
        for i in range(n):
            out[i] = (<const float*>(cell + i * stride))[0]
    else:
        for i in range(n):
            out[i] = (<const double*>(cell + i * stride))[0]


cdef inline void read_rows(const Matrix* X, Py_ssize_t feature, const int32_t* rows, Py_ssize_t n,
                           double* out) noexcept nogil:
    """The same for `n` listed rows."""
    cdef const char* column = X.data + feature * X.column_stride
    cdef Py_ssize_t i, stride = X.row_stride
    if X.single:
        for i in range(n):
            out[i] = (<const float*>(column + rows[i] * stride))[0]
    else:
        for i in range(n):
            out[i] = (<const double*>(column + rows[i] * stride))[0]
