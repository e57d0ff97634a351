# The base of the predictors. A predictor scores one block of rows, and predictor.pyx does all the rest.
from libc.stdint cimport int32_t, int64_t, uint32_t

from fastboost._core.common.matrix cimport Matrix


cdef struct InputTable:  # a dense matrix, or if `starts` is not NULL, a CSR matrix whose entries are in `cells`
    Matrix cells
    const int64_t* starts
    const int32_t* columns
    const int32_t* slots  # each column's place among those in use, or -1


cdef class Predictor:
    cdef readonly Py_ssize_t n_features, n_outputs
    cdef readonly const Py_ssize_t[::1] features  # those that the model tests; a feature's place here is its slot
    cdef const double[::1] base_scores
    cdef Py_ssize_t block_rows  # the most rows in one task: a multiple of 8
    cdef Py_ssize_t scratch_bytes, fixed_bytes  # of workspace for each row of a block, and for the block itself
    cdef readonly Py_ssize_t row_cost  # a rough time for one row in nanoseconds, which decides on threads
    cdef public Predictor for_batches  # None, or one that is quicker on many dense rows

    cdef take_model(self, model)
    cdef void start_scores(self, Py_ssize_t n, double* scores) noexcept nogil
    cdef void clear(self, Py_ssize_t n_rows, void* scratch) noexcept nogil
    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil
    cdef evaluate(self, X, n_jobs, bint winners)
    cdef score_all(self, InputTable X, n_jobs, bint winners)


cdef inline bint in_set(const uint32_t* category_set, double value) noexcept nogil:
    """A set is its number of words, then the words. NaN is in none."""
    if not 0 <= value < 32.0 * category_set[0]:
        return False
    return category_set[1 + (<uint32_t>value >> 5)] >> (<uint32_t>value & 31) & 1


cdef inline double entry(const InputTable* X, Py_ssize_t index) noexcept nogil:
    return (<const float*>X.cells.data)[index] if X.cells.single else (<const double*>X.cells.data)[index]
