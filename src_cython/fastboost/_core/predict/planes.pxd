from libc.stdint cimport int8_t, int32_t, uint64_t

from fastboost._core.predict.predictor cimport InputTable, Predictor


cdef enum:
    MISSING_BIN = 255  # so the other bins, up to 254, lie around at most 254 thresholds


cdef class PlanePredictor(Predictor):
    cdef uint64_t[:, ::1] edges  # each plane's thresholds, as a search tree
    cdef const int32_t[::1] levels  # of each plane's search tree
    cdef const int32_t[::1] first_categories

    cdef take_planes(self, planes)
    cdef void fill_planes(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, int8_t* planes,
                          Py_ssize_t stride) noexcept nogil
