# Shrinking an image and making its integral images, a row at a time. See pixels.pyx.
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from fastboost._core.cascade.haar_lbp cimport IntegralLayout


cdef struct Image:
    const uint8_t* pixels
    Py_ssize_t width, height, stride

cdef struct Integrator:  # makes the integral images of a shrunken image, a row at a time
    Image image
    IntegralLayout layout
    Py_ssize_t width, height, top, n_rows  # of the shrunken image; the first row; how many corner rows are made
    uint32_t* planes  # the result; all below is workspace
    uint32_t* blended  # two rows of the image, blended into one
    int32_t* sources  # for each shrunken column, the left one of the two that it reads,
    uint32_t* shares  # and the right one's share
    uint32_t* row  # of the shrunken image
    uint32_t* prefix  # the prefix sums of `row`
    uint32_t* sums  # the latest row of the integral image,
    uint32_t* squares  # and of that of the squares
    uint32_t* rising  # prefix sums, added up along either diagonal
    uint32_t* falling

cdef Py_ssize_t integrator_words(Py_ssize_t width, Py_ssize_t n_rows) noexcept nogil
cdef void begin(Integrator* it, Image image, Py_ssize_t width, Py_ssize_t height, Py_ssize_t top, Py_ssize_t n_rows,
                const IntegralLayout* layout, uint32_t* planes, uint32_t* scratch) noexcept nogil
cdef void shrink_row(Integrator* it, Py_ssize_t y, Py_ssize_t first, Py_ssize_t n) noexcept nogil
cdef void extend(Integrator* it, Py_ssize_t n_rows) noexcept nogil
