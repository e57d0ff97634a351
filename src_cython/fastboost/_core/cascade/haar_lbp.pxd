# HAAR and LBP features of eight windows whose integral images lie side by side. Detection and training share them.
#
# A HAAR feature is a weighted sum of two or three rectangles' pixels. An LBP feature is a code of eight bits, which
# compare the outer cells of a 3x3 grid with its centre. A feature is first placed: its corners become offsets into the
# integral images. After that, a corner of eight windows is one vector load.
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from fastboost._core.simd cimport i32x8


cdef enum Shape:  # each has a loop of its own, and the first are the cheapest
    HALVES  # two rectangles that share an edge, with weights -1 and a whole number
    WHOLE  # any two rectangles with such weights
    TWO, THREE  # rectangles with any weights
    GRID  # LBP

cdef struct IntegralLayout:
    # A scan that steps by 2 pixels sets `split` to 2. That parts the even columns from the odd, so that its windows
    # still lie side by side.
    # Corner (x, y) of the integral image is at y * row + (x // split) * column + (x % split) * half.
    Py_ssize_t row, column, split, half
    Py_ssize_t squares, tilted  # where those integral images start, or 0 if there is none

cdef struct Feature:
    Shape shape
    float weights[3]
    int32_t corners[12]  # a rectangle's sum is (a - b) - (c - d); a grid has four columns, then four rows


cdef inline int32_t corner(const IntegralLayout* layout, int x, int y) noexcept nogil:
    return <int32_t>(y * layout.row + (x // layout.split) * layout.column + (x % layout.split) * layout.half)


cdef inline void place_rectangle(const IntegralLayout* layout, const int32_t* rectangle, bint tilted,
                                 int32_t* out) noexcept nogil:
    cdef int i, x = rectangle[0], y = rectangle[1], w = rectangle[2], h = rectangle[3]
    if tilted:
        out[0], out[1] = corner(layout, x, y), corner(layout, x + w, y + w)
        out[2], out[3] = corner(layout, x - h, y + h), corner(layout, x + w - h, y + w + h)
        for i in range(4):
            out[i] += <int32_t>layout.tilted
    else:
        out[0], out[1] = corner(layout, x, y), corner(layout, x + w, y)
        out[2], out[3] = corner(layout, x, y + h), corner(layout, x + w, y + h)


cdef inline void place_haar(const IntegralLayout* layout, const int32_t* rectangles, const float* weights, bint tilted,
                            Feature* out) noexcept nogil:
    # The range keeps the conversion to an integer defined.
    cdef int i, turn, weight = <int>weights[1] if -65536 < weights[1] < 65536 else 0
    cdef int32_t* c = out.corners
    for i in range(3):
        place_rectangle(layout, rectangles + 4 * i, tilted, c + 4 * i)
        out.weights[i] = weights[i]
    out.shape = THREE if weights[2] != 0 else TWO
    # Whole numbers below 2^24 are exact in float32, so integer arithmetic gives OpenCV's value. A pixel is at most 255,
    # and a tilted rectangle has twice the pixels that its sides suggest, which makes 510.
    cdef double largest = (rectangles[2] * rectangles[3] + abs(weight) * <double>rectangles[6] * rectangles[7]) * 510
    if out.shape == THREE or weights[0] != -1 or weights[1] != weight or largest >= 1 << 24:
        return
    out.shape = WHOLE
    for turn in range(4):  # reorder the corners, keeping the sums, until both rectangles end with the same two
        if c[2] == c[6] and c[3] == c[7]:
            out.shape = HALVES
            return
        for i in range(0, 8, 4):
            if turn % 2:
                c[i + 1], c[i + 2] = c[i + 2], c[i + 1]
            else:
                c[i], c[i + 1], c[i + 2], c[i + 3] = c[i + 3], c[i + 2], c[i + 1], c[i]


cdef inline void place_grid(const IntegralLayout* layout, const int32_t* cell, Feature* out) noexcept nogil:
    cdef int i
    out.shape = GRID
    for i in range(4):
        out.corners[i] = corner(layout, cell[0] + i * cell[2], 0)
        out.corners[4 + i] = corner(layout, 0, cell[1] + i * cell[3])


cdef inline i32x8.Ints edge(const uint32_t* window, const int32_t* corners) noexcept nogil:
    return i32x8.subtract(i32x8.load(window + corners[0]), i32x8.load(window + corners[1]))


cdef inline i32x8.Ints area(const uint32_t* window, const int32_t* corners) noexcept nogil:
    return i32x8.subtract(edge(window, corners), edge(window, corners + 2))


cdef inline i32x8.Floats haar(Shape shape, const Feature* feature, const uint32_t* window,
                              const float* norms) noexcept nogil:
    """The value as OpenCV works it out: in float32, from left to right."""
    cdef i32x8.Ints first, second, shared
    cdef i32x8.Floats value, term
    cdef int i
    if shape == HALVES:
        shared = edge(window, feature.corners + 2)
        first = i32x8.subtract(edge(window, feature.corners), shared)
        second = i32x8.subtract(edge(window, feature.corners + 4), shared)
    elif shape == WHOLE:
        first, second = area(window, feature.corners), area(window, feature.corners + 4)
    if shape <= WHOLE:
        value = i32x8.to_floats(i32x8.subtract(i32x8.multiply(second, i32x8.fill(<int32_t>feature.weights[1])), first))
    else:
        for i in range(3 if shape == THREE else 2):
            term = i32x8.multiply_floats(i32x8.to_floats(area(window, feature.corners + 4 * i)),
                                         i32x8.fill_floats(feature.weights[i]))
            value = i32x8.add_floats(value, term) if i else term
    return i32x8.multiply_floats(value, i32x8.load_floats(norms))


cdef inline void darker_cells(const Feature* feature, const uint32_t* window, i32x8.Ints* darker) noexcept nogil:
    """For each bit of the LBP code, highest first, a mask of the windows where it is 0."""
    cdef i32x8.Ints points[4]
    cdef i32x8.Ints strips[4][3]
    cdef i32x8.Ints centre
    cdef int i, j
    for i in range(4):
        for j in range(4):
            points[j] = i32x8.load(window + feature.corners[4 + i] + feature.corners[j])
        for j in range(3):
            strips[i][j] = i32x8.subtract(points[j + 1], points[j])
    centre = i32x8.subtract(strips[2][1], strips[1][1])
    for i in range(8):  # clockwise from the top left; the hexadecimal digits are each cell's row and column
        darker[i] = i32x8.greater(centre, i32x8.subtract(strips[(0x12221000 >> 4 * i & 3) + 1][0x00122210 >> 4 * i & 3],
                                                         strips[0x12221000 >> 4 * i & 3][0x00122210 >> 4 * i & 3]))


cdef inline i32x8.Ints packed(const i32x8.Ints* masks, int n) noexcept nogil:
    """Minus the number whose bits, highest first, are the masks."""
    cdef i32x8.Ints number = masks[0]
    cdef int i
    for i in range(1, n):
        number = i32x8.add(i32x8.add(number, number), masks[i])
    return number


cdef inline void normalise(const IntegralLayout* layout, int width, int height, const uint32_t* window, Py_ssize_t n,
                           float* norms) noexcept nogil:
    """1 / (area * standard deviation) of `n` windows less their borders, or 0 where the deviation is at most 10."""
    cdef int32_t inner[4]
    cdef int32_t c[4]
    inner[:] = [1, 1, width - 2, height - 2]
    place_rectangle(layout, inner, False, c)
    cdef const uint32_t* squares = window + layout.squares
    cdef double total, spread, size = (width - 2) * (height - 2)
    cdef Py_ssize_t i
    cdef float norm
    for i in range(n):
        # The sum of squares is unsigned, but only signed integers convert to doubles in a vector. So 2^31 is taken off
        # before, and added back after.
        total = <int32_t>(window[i + c[0]] - window[i + c[1]] - window[i + c[2]] + window[i + c[3]])
        spread = <int32_t>(squares[i + c[0]] - squares[i + c[1]] - squares[i + c[2]] + squares[i + c[3]] - 0x80000000U)
        spread = size * (spread + 2147483648.0) - total * total
        norm = <float>(1 / sqrt(spread if spread > 1 else 1))
        norms[i] = norm if size * norm < 0.1 else 0  # OpenCV rejects so flat a window without a look
