# The partition of the training rows by a chosen stump. See sides.pyx.
cimport cython
from libc.stdint cimport int8_t

from fastboost._core.common.criteria cimport Ranked, Sums
from fastboost._core.stumps.columns cimport StumpColumn
from fastboost._core.stumps.histograms cimport StumpHistograms


cdef struct StumpCut:  # a place in one feature's order
    int position  # how many sorted rows, or ranked categories, go left
    int bin  # the bin of the last of them
    bint missing_left


@cython.final
cdef class Sides:
    cdef readonly object of_rows  # 0 for left, -1 for right
    cdef int8_t[::1] sides
    cdef Sums sums[2]  # of the left and the right side
    cdef double weights[2]  # sample weight
    cdef int n_rows[2]
    cdef int smaller  # the side with fewer rows
    cdef StumpHistograms histograms
    cdef const double[::1] sample_weight
    cdef double[:, ::1] block_sums  # `add_by_side` of the gradient, the hessian and the sample weight
    cdef int n_threads
    # Arguments of the running pass
    cdef StumpColumn column  # with no bin indices, every row goes left
    cdef StumpCut cut
    cdef const int8_t* side_of_bin  # NULL unless the split is by category
    cdef bint collect  # whether to list the smaller side's rows for the histograms

    cdef Sums collect_all(self)
    cdef keep_together(self)
    cdef split(self, Py_ssize_t feature, StumpCut* cut, bint collect)
    cdef split_categories(self, Py_ssize_t feature, const Ranked* ranking, StumpCut* cut, bint collect)
    cdef sweep(self, Py_ssize_t n_left, bint collect)
    cdef void assign(self, Py_ssize_t start, Py_ssize_t n) noexcept nogil
    cdef void sum_block(self, Py_ssize_t block) noexcept nogil
