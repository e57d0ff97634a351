"""Grey conversion, bilinear shrinking, and integral images.

Grey values and shrunken pixels are computed in OpenCV's fixed point, so that its cascades see the very same numbers.
An entry of an integral image is the sum of the pixels above and to the left of a corner, so any rectangle's sum takes
four look-ups. An `Integrator` shrinks and sums one row at a time, and never holds the whole shrunken image.
"""
import numpy as np

from libc.math cimport floor, rint
from libc.string cimport memcpy, memset

from fastboost._core.simd cimport i32x8


def to_grey(const uint8_t[:, :, :] image):
    """OpenCV's grey for an image whose first three channels are red, green and blue."""
    cdef uint8_t[:, ::1] grey = np.empty((image.shape[0], image.shape[1]), np.uint8)
    cdef Py_ssize_t y, x, width = image.shape[1], across = image.strides[1], deep = image.strides[2]
    cdef const uint8_t* row
    cdef uint8_t* out
    if width == 0:
        return grey.base
    with nogil:
        for y in range(image.shape[0]):
            row, out = &image[y, 0, 0], &grey[y, 0]
            if across == 3 and deep == 1:  # the usual layouts, spelt out so that they vectorise
                for x in range(width):
                    out[x] = grey_of(row + 3 * x, 1)
            elif across == 3 and deep == -1:
                for x in range(width):
                    out[x] = grey_of(row + 3 * x, -1)
            else:
                for x in range(width):
                    out[x] = grey_of(row + across * x, deep)
    return grey.base


cdef inline uint8_t grey_of(const uint8_t* red, Py_ssize_t deep) noexcept nogil:
    """0.299 red + 0.587 green + 0.114 blue, in units of 2^-15 and rounded to the nearest."""
    return <uint8_t>((9798 * red[0] + 19235 * red[deep] + 3735 * red[2 * deep] + 16384) >> 15)


cdef inline void sample(Py_ssize_t i, Py_ssize_t n, Py_ssize_t m, int32_t* source, uint32_t* share) noexcept nogil:
    """Where pixel i of m reads among n, and the share, in 256ths, of the pixel after that."""
    # Dividing twice rounds as OpenCV does, and n / m would not always.
    cdef double position = (1 / (<double>m / n)) * (i + 0.5) - 0.5, low = floor(position)
    source[0] = <int32_t>min(max(low, 0), n - 1)
    share[0] = <uint32_t>rint(256 * (position - low)) if 0 <= low < n - 1 else 0


cdef Py_ssize_t integrator_words(Py_ssize_t width, Py_ssize_t n_rows) noexcept nogil:
    """The scratch space for a source image of this width, and so many corner rows."""
    # There are nine arrays, each with room for whole vectors. The two diagonals' arrays slide by one for each row.
    return 9 * (width + 32) + 2 * n_rows


cdef void begin(Integrator* it, Image image, Py_ssize_t width, Py_ssize_t height, Py_ssize_t top, Py_ssize_t n_rows,
                const IntegralLayout* layout, uint32_t* planes, uint32_t* scratch) noexcept nogil:
    """Prepare to integrate `image`, shrunk to `width` by `height`, for up to `n_rows` corner rows from row `top` on."""
    cdef Py_ssize_t x, size = image.width + 32
    memset(scratch, 0, integrator_words(image.width, n_rows) * sizeof(uint32_t))
    it.image, it.layout, it.width, it.height, it.top, it.n_rows = image, layout[0], width, height, top, 0
    it.planes, it.blended, it.sources, it.shares = planes, scratch, <int32_t*>scratch + size, scratch + 2 * size
    it.row, it.prefix, it.sums = scratch + 3 * size, scratch + 4 * size, scratch + 5 * size
    it.squares, it.rising, it.falling = scratch + 6 * size, scratch + 7 * size, scratch + 8 * size + 2 * n_rows
    if width != image.width or height != image.height:
        for x in range(width):
            sample(x, image.width, width, &it.sources[x], &it.shares[x])


cdef void shrink_row(Integrator* it, Py_ssize_t y, Py_ssize_t first, Py_ssize_t n) noexcept nogil:
    """Put `n` pixels of a row of the shrunken image in `row`."""
    cdef const uint8_t* upper = it.image.pixels + y * it.image.stride
    cdef uint16_t* blended = <uint16_t*>it.blended
    cdef const int32_t* sources = it.sources + first
    cdef const uint32_t* shares = it.shares + first
    cdef uint32_t* row = it.row
    cdef Py_ssize_t x
    cdef int32_t source
    cdef uint32_t share
    if it.width == it.image.width and it.height == it.image.height:
        for x in range(n):
            row[x] = upper[first + x]
        return
    sample(y, it.image.height, it.height, &source, &share)
    upper = it.image.pixels + source * it.image.stride
    cdef const uint8_t* lower = upper + (it.image.stride if share else 0)
    cdef uint16_t below = <uint16_t>share, above = 256 - below
    for x in range(sources[0], min(<Py_ssize_t>sources[n - 1] + 2, it.image.width)):
        blended[x] = <uint16_t>(upper[x] * above + lower[x] * below)
    for x in range(n):
        memcpy(row + x, blended + sources[x], 4)  # both neighbours in one load
    for x in range(n):  # each of the two blends multiplies by 256, so round away 16 bits
        row[x] = (((row[x] & 0xffff) << 8) + ((row[x] >> 16) - (row[x] & 0xffff)) * shares[x] + 32768) >> 16


cdef inline void add_running(const uint32_t* row, Py_ssize_t n, bint squared, uint32_t* prefix,
                             uint32_t* sums) noexcept nogil:
    """Add the prefix sums of a row, or of its squares, to `sums`. They are also written to `prefix`, unless NULL."""
    cdef i32x8.Ints values, before = i32x8.fill(0)
    cdef Py_ssize_t x
    for x in range(0, n, 8):
        values = i32x8.load(row + x)
        values = i32x8.running(i32x8.multiply(values, values) if squared else values)
        i32x8.store(sums + x + 1, i32x8.add(i32x8.load(sums + x + 1), i32x8.add(values, before)))
        if prefix:
            i32x8.store(prefix + x + 2, i32x8.add(values, before))
        before = i32x8.add(before, i32x8.pick(values, i32x8.fill(7)))


cdef inline void put_row(const IntegralLayout* layout, const uint32_t* corners, Py_ssize_t n,
                         uint32_t* out) noexcept nogil:
    """Copy a row of corners to where the layout wants them."""
    cdef uint32_t* odd = out + layout.half
    cdef Py_ssize_t x
    if layout.split == 2:
        for x in range((n + 1) // 2):
            out[x], odd[x] = corners[2 * x], corners[2 * x + 1]
    elif layout.column == 1:
        memcpy(out, corners, n * sizeof(uint32_t))
    else:
        for x in range(n):
            out[x * layout.column] = corners[x]


cdef void extend(Integrator* it, Py_ssize_t n_rows) noexcept nogil:
    """Make the corner rows up to `n_rows`. Sums start at the first row, and wrap: a rectangle's is right all the same.

    The tilted integral is the difference of the rows' running sums, added up along either diagonal.
    """
    cdef Py_ssize_t x, y, n = it.width + 1
    cdef uint32_t* out
    cdef uint32_t* rising
    cdef uint32_t* falling
    cdef uint32_t* row = it.row
    cdef uint32_t* prefix = it.prefix
    for y in range(it.n_rows, n_rows):
        out = it.planes + y * it.layout.row
        if y:
            shrink_row(it, it.top + y - 1, 0, it.width)
            if it.layout.tilted:
                add_running(row, it.width, False, prefix, it.sums)
            else:
                add_running(row, it.width, False, NULL, it.sums)
            if it.layout.squares:
                add_running(row, it.width, True, NULL, it.squares)
        put_row(&it.layout, it.sums, n, out)
        if it.layout.squares:
            put_row(&it.layout, it.squares, n, out + it.layout.squares)
        if it.layout.tilted:
            rising, falling = it.rising + y, it.falling - y
            for x in range(n):
                rising[x] += prefix[x + 1]
            for x in range(n):
                falling[x] += prefix[x]
                row[x] = rising[x] - falling[x]
            put_row(&it.layout, row, n, out + it.layout.tilted)
    it.n_rows = max(it.n_rows, n_rows)


def crop(const uint8_t[:, :] image, const int32_t[:, ::1] windows, uint8_t[:, :, ::1] patches):
    """Cut out windows as the scan saw them. Each is (level width, level height, x, y)."""
    cdef uint32_t[::1] scratch = np.empty(integrator_words(image.shape[1], 0), np.uint32)
    cdef IntegralLayout layout = IntegralLayout(0, 1, 1, 0, 0, 0)
    cdef Integrator it
    cdef Py_ssize_t i, x, y
    cdef Image source
    with nogil:
        for i in range(windows.shape[0]):
            source = Image(&image[0, 0], image.shape[1], image.shape[0], image.strides[0])
            begin(&it, source, windows[i, 0], windows[i, 1], 0, 0, &layout, NULL, &scratch[0])
            for y in range(patches.shape[1]):
                shrink_row(&it, windows[i, 3] + y, windows[i, 2], patches.shape[2])
                for x in range(patches.shape[2]):
                    patches[i, y, x] = <uint8_t>it.row[x]
