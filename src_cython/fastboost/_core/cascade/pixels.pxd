from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from fastboost._core.cascade.haar_lbp cimport Layout


cdef struct Image:
    const uint8_t* pixels
    Py_ssize_t width, height, stride

cdef struct Integrator:  # makes the integral images of a shrunken image, a row at a time
    Image image
    Layout layout
    Py_ssize_t width, height, top, n_rows  # of the shrunken image; the first row; how many corner rows are made
    uint32_t* planes
    uint32_t* blended
    int32_t* sources
    uint32_t* shares
    uint32_t* row
    uint32_t* prefix
    uint32_t* sums
    uint32_t* squares
    uint32_t* rising
    uint32_t* falling

cdef Py_ssize_t integrator_words(Py_ssize_t width, Py_ssize_t n_rows) noexcept nogil
cdef void begin(Integrator* it, Image image, Py_ssize_t width, Py_ssize_t height, Py_ssize_t top, Py_ssize_t n_rows,
                const Layout* layout, uint32_t* planes, uint32_t* scratch) noexcept nogil
cdef void shrink_row(Integrator* it, Py_ssize_t y, Py_ssize_t first, Py_ssize_t n) noexcept nogil
cdef void extend(Integrator* it, Py_ssize_t n_rows) noexcept nogil
