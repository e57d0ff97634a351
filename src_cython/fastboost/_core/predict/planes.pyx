"""What the predictors of batches share. They turn each value into a byte, and then test 32 rows to an instruction.

The bytes of one feature for a block of rows make a plane. A number's byte is its bin index: how many of its feature's
thresholds lie below it. A feature with more than 254 thresholds has several planes. A feature of categories has a plane
for each eight of them, with a bit for each.
"""
import numpy as np

from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastboost._core.binning.edges cimport RUN, find_bins, plant_edges
from fastboost._core.common.matrix cimport read_column

PLANE_EDGES = MISSING_BIN - 1


cdef inline void find_bits(const double* values, double first, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef bint is_here
    for i in range(RUN):
        is_here = (values[i] >= first) & (values[i] < first + 8)
        out[i] = <uint8_t>(is_here << <int>(values[i] - first if is_here else 0))


cdef class PlanePredictor(Predictor):
    cdef take_planes(self, planes):
        """`planes` is a `fastboost.model.planes.Planes`. This sets `row_cost` to the time that they take."""
        cdef const double[:, ::1] edges = planes.edges
        cdef Py_ssize_t plane
        self.features, self.levels, self.first_categories = planes.features, planes.levels, planes.first_categories
        self.edges = np.empty((len(planes.features), 1 << planes.levels.max()), np.uint64)
        for plane in range(len(planes.features)):
            plant_edges(&edges[plane, 0], self.levels[plane], &self.edges[plane, 0])
        self.row_cost = 2 + (3 * planes.levels.sum() + 2 * len(planes.features)) // 4

    cdef void fill_planes(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, int8_t* planes,
                          Py_ssize_t stride) noexcept nogil:
        """For `n` rows, rounded up to a multiple of 32."""
        cdef double column[RUN]
        cdef uint8_t* out
        cdef Py_ssize_t plane, first = 0
        memset(column, 0, sizeof(column))
        while first < n:
            for plane in range(self.features.shape[0]):
                if plane == 0 or self.features[plane] != self.features[plane - 1]:
                    read_column(&X.cells, self.features[plane], start + first, min(<Py_ssize_t>RUN, n - first), column)
                out = <uint8_t*>planes + plane * stride + first
                if self.first_categories[plane] < 0:
                    find_bins(column, &self.edges[plane, 0], self.levels[plane], MISSING_BIN, out)
                else:
                    find_bits(column, self.first_categories[plane], out)
            first += RUN
