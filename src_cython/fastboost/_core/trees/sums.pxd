# A tally is the statistics of some rows, summed: those of a node, of a bin, or of a run of equal values.
from libc.math cimport INFINITY, log2
from libc.string cimport memcpy, memset

from fastboost._core.simd cimport f64x4
from fastboost._core.common.criteria cimport (
    ENTROPY, ERROR, GINI, NEWTON, REAL, Kind, Penalty, Slack, Sums, leaf_gain, split_gain,
)
from fastboost._core.simd.vector cimport add_pair, bits, larger


cdef enum Layout:
    PAIR  # (R, Q) for Newton's criterion, else (W+, W-)
    COUNTED_PAIR  # the same, the number of rows, and the weight that `min_weight` limits
    CLASSES  # each class's weight, the number of rows, the whole weight, two blanks; a row is (weight, class)
    OUTPUTS  # each output's R, each output's sum of |r|, and the same four; a row is each r, and those four

cdef struct SumsLayout:
    Layout layout
    Kind kind
    Penalty penalty
    int n_outputs, padded  # classes or outputs, and that rounded up to a multiple of four
    int width, row_width  # doubles in a tally, and in one row's statistics
    double min_rows, min_weight  # of a leaf


cdef inline double weight_of(const SumsLayout* t, const double* tally) noexcept nogil:
    if t.layout >= CLASSES:
        return tally[t.width - 3]
    return tally[1] if t.kind == NEWTON else tally[0] + tally[1]


cdef inline Sums sums_of(Kind kind, double a, double b) noexcept nogil:
    return Sums(a, 0, b) if kind == NEWTON else Sums(a, b, a + b)


cdef inline void clear(Layout layout, int width, double* tally) noexcept nogil:
    if layout == PAIR:
        tally[0] = tally[1] = 0
    elif layout == COUNTED_PAIR:
        f64x4.store(tally, f64x4.fill(0))
    else:
        memset(tally, 0, width * sizeof(double))


cdef inline void add(Layout layout, int width, double* tally, const double* other, double sign) noexcept nogil:
    cdef int j
    if layout == PAIR:
        add_pair(tally, sign * other[0], sign * other[1])
    else:
        for j in range(0, 4 if layout == COUNTED_PAIR else width, 4):
            f64x4.store(tally + j, f64x4.add(f64x4.load(tally + j), f64x4.multiply(f64x4.fill(sign), f64x4.load(other + j))))


cdef inline void add_row(Layout layout, int width, double* tally, const double* row) noexcept nogil:
    cdef int j, padded = width // 2 - 2
    cdef f64x4.Vector r
    if layout == CLASSES:
        tally[bits(row[1])] += row[0]
        add_pair(tally + width - 4, 1, row[0])
    elif layout == OUTPUTS:
        for j in range(0, padded, 4):
            r = f64x4.load(row + j)
            f64x4.store(tally + j, f64x4.add(f64x4.load(tally + j), r))
            f64x4.store(tally + padded + j, f64x4.add(f64x4.load(tally + padded + j), f64x4.magnitude(r)))
        add_pair(tally + width - 4, 1, row[padded + 1])
    else:
        add(layout, width, tally, row, 1)


cdef inline void add_in_turn(Layout layout, int width, double* tally, const double* row) noexcept nogil:
    """For many rows into one empty tally. Each would wait for the last to add to the totals, so `close_turns` does."""
    if layout == CLASSES:
        tally[bits(row[1])] += row[0]
    else:
        add_row(layout, width, tally, row)


cdef inline void close_turns(Layout layout, int width, double* tally, Py_ssize_t n_rows, double weight) noexcept nogil:
    if layout == CLASSES:
        tally[width - 4], tally[width - 3] = n_rows, weight


cdef inline f64x4.Vector output_gains(const SumsLayout* t, f64x4.Vector edge, f64x4.Vector mass) noexcept nogil:
    return f64x4.divide(f64x4.multiply(edge, edge),
                       f64x4.larger(f64x4.add(mass, f64x4.fill(t.penalty.l2 + 1e-300)), f64x4.magnitude(edge)))


cdef inline double wide_gain(const SumsLayout* t, const double* tally) noexcept nogil:
    """The criterion of one leaf, summed over classes or outputs."""
    cdef f64x4.Vector part, gain = f64x4.fill(0)
    cdef double weight = larger(tally[t.width - 3], 1e-300), entropy = 0
    cdef int j
    if t.layout == OUTPUTS:
        for j in range(0, t.padded, 4):
            gain = f64x4.add(gain, output_gains(t, f64x4.load(tally + j), f64x4.load(tally + t.padded + j)))
        return f64x4.total(gain)
    if t.kind == ENTROPY:
        for j in range(t.n_outputs):  # most nodes lack most classes, so a vector loop would be slower
            entropy += tally[j] * log2(tally[j] / weight) if 0 < tally[j] < weight else 0
        return entropy
    for j in range(0, t.padded, 4):
        part = f64x4.load(tally + j)
        gain = f64x4.add(gain, f64x4.multiply(part, part))
    return f64x4.total(gain) / weight


cdef inline double unsplit_gain(const SumsLayout* t, const double* tally) noexcept nogil:
    if t.layout >= CLASSES:
        return wide_gain(t, tally)
    return leaf_gain(t.kind, sums_of(t.kind, tally[0], tally[1]), t.penalty, Slack(0, 0))


cdef inline double _pair_gains(Kind kind, int width, const SumsLayout* t, const double* items, const int* order, int n,
                               const double* whole, double* left, double* gains) noexcept nogil:
    cdef double a[260]
    cdef double b[260]
    cdef double rows[260]
    cdef double mass[260]
    cdef double out[256]
    cdef double sum_a = left[0], sum_b = left[1], count = left[2], weight = left[3]
    cdef double whole_a = whole[0], whole_b = whole[1]
    cdef double least = 1e-13 * weight_of(t, whole), gain, min_rows = t.min_rows, min_weight = t.min_weight
    cdef double max_rows = whole[2] - min_rows if width == 4 else 0
    cdef double max_weight = whole[3] - min_weight if width == 4 and min_weight else INFINITY
    cdef Penalty penalty = t.penalty
    cdef f64x4.Vector best = f64x4.fill(-INFINITY)
    cdef Sums one, other
    cdef int i, size = (n + 3) // 4 * 4
    for i in range(n):
        a[i] = sum_a = sum_a + items[order[i] * width]
        b[i] = sum_b = sum_b + items[order[i] * width + 1]
        if width == 4:
            rows[i] = count = count + items[order[i] * width + 2]
            mass[i] = weight = weight + items[order[i] * width + 3]
    for i in range(3):
        a[n + i] = b[n + i] = rows[n + i] = mass[n + i] = 0
    left[0], left[1], left[2], left[3] = sum_a, sum_b, count, weight
    for i in range(size):
        one, other = sums_of(kind, a[i], b[i]), sums_of(kind, whole_a - a[i], whole_b - b[i])
        gain = split_gain(kind, one, other, penalty, Slack(0, 0))
        gain = gain if (one.curvature >= least) & (other.curvature >= least) else -INFINITY
        if width == 4:
            gain = gain if (rows[i] >= min_rows) & (rows[i] <= max_rows) else -INFINITY
            gain = gain if (mass[i] >= min_weight) & (mass[i] <= max_weight) else -INFINITY
        out[i] = gain
    for i in range(0, size, 4):
        best = f64x4.larger(best, f64x4.load(out + i))
        f64x4.store(gains + i, f64x4.load(out + i))
    f64x4.store(out, best)
    return larger(larger(out[0], out[1]), larger(out[2], out[3]))


cdef inline double _gains_by_kind(int width, const SumsLayout* t, const double* items, const int* order, int n,
                                  const double* whole, double* left, double* gains) noexcept nogil:
    if t.kind == NEWTON:
        return _pair_gains(NEWTON, width, t, items, order, n, whole, left, gains)
    if t.kind == GINI:
        return _pair_gains(GINI, width, t, items, order, n, whole, left, gains)
    if t.kind == ENTROPY:
        return _pair_gains(ENTROPY, width, t, items, order, n, whole, left, gains)
    if t.kind == REAL:
        return _pair_gains(REAL, width, t, items, order, n, whole, left, gains)
    return _pair_gains(ERROR, width, t, items, order, n, whole, left, gains)


cdef inline double gains_along(const SumsLayout* t, const double* items, const int* order, int n, const double* whole,
                               double* left, double* right, double* gains) noexcept nogil:
    """Add up to 256 items to `left` in the given order, and write the gain of cutting after each. Returns the best.

    A cut that leaves a side too small, or so light that it may be rounding, gains -inf. `right` is scratch space.
    """
    cdef double best = -INFINITY, least
    cdef int i, j, width = t.width
    cdef const double* item
    cdef f64x4.Vector sum
    if t.layout == PAIR:  # constant arguments, so that each loop is compiled for them
        return _gains_by_kind(2, t, items, order, n, whole, left, gains)
    if t.layout == COUNTED_PAIR:
        return _gains_by_kind(4, t, items, order, n, whole, left, gains)
    least = larger(t.min_weight, 1e-13 * whole[width - 3])
    for i in range(n):
        item, gains[i] = items + order[i] * width, -INFINITY
        if item[width - 4] == 0:
            continue
        for j in range(0, width, 4):
            sum = f64x4.add(f64x4.load(left + j), f64x4.load(item + j))
            f64x4.store(left + j, sum)
            f64x4.store(right + j, f64x4.subtract(f64x4.load(whole + j), sum))
        if min(left[width - 4], right[width - 4]) >= t.min_rows and min(left[width - 3], right[width - 3]) >= least:
            gains[i] = wide_gain(t, left) + wide_gain(t, right)
            best = larger(best, gains[i])
    return best


cdef inline void copy(int width, double* tally, const double* other) noexcept nogil:
    if width == 4:  # memcpy would store two halves, which a load of the whole has to wait for
        f64x4.store(tally, f64x4.load(other))
    else:
        memcpy(tally, other, width * sizeof(double))
