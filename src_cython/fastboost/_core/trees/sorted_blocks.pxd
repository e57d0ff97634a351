# Blocks of neighbouring rows in sorted order. A block's sums bound the gain of every cut inside it.
from libc.math cimport INFINITY, M_LN2, fabs
from libc.stdint cimport uint32_t

from fastboost._core.simd cimport f64x4
from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK
from fastboost._core.common.criteria cimport ENTROPY, NEWTON, Slack, Sums, split_gain
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUTS, PAIR, Layout, SumsLayout, add_in_turn, clear, close_turns, copy, output_gains,
)
from fastboost._core.simd.vector cimport larger, prefetch, smaller


cdef struct Block:
    int end  # in the sorted list
    bint divisible  # whether it holds several values
    double swing  # the sum of |r|, for Newton's criterion


cdef inline Py_ssize_t _tally_blocks(Layout layout, int width, int row_width, const double* statistics,
                                     const uint32_t* entries, Py_ssize_t i, Py_ssize_t end, Py_ssize_t size,
                                     Py_ssize_t limit, double* tallies, Block* blocks) noexcept nogil:
    cdef Py_ssize_t j, k, stop, n = 0
    cdef const double* row
    cdef double narrow[4]  # can live in registers
    cdef double* tally
    cdef double swing
    cdef uint32_t flags
    while i < end and n < limit:
        tally, swing, flags = &narrow[0] if layout < CLASSES else tallies + n * width, 0, 0
        clear(layout, width, tally)
        stop = min(i + size, end)
        for k in range(i + 1, stop):
            flags |= entries[k]
        while stop < end and entries[stop] < NEW_VALUE:
            stop += 1
        for k in range(i, stop):
            for j in range(0, row_width if layout >= CLASSES and k + 24 < end else 0, 8):
                prefetch(statistics + (entries[k + 24] & ROW_MASK) * <Py_ssize_t>row_width + j)
            row = statistics + (entries[k] & ROW_MASK) * <Py_ssize_t>row_width
            add_in_turn(layout, width, tally, row)
            swing += fabs(row[0])
        close_turns(layout, width, tally, stop - i, swing)
        if layout < CLASSES:
            copy(width, tallies + n * width, narrow)
        i = stop
        blocks[n], n = Block(<int>i, flags >= NEW_VALUE, swing), n + 1
    return n


cdef inline Py_ssize_t tally_blocks(const SumsLayout* t, const double* statistics, const uint32_t* entries,
                                    Py_ssize_t start, Py_ssize_t end, Py_ssize_t size, Py_ssize_t limit,
                                    double* tallies, Block* blocks) noexcept nogil:
    """Tally up to `limit` blocks, each of `size` rows and those that tie with its last. Returns how many."""
    if t.layout == PAIR:  # constant arguments, so that each loop is compiled for them
        return _tally_blocks(PAIR, 2, 2, statistics, entries, start, end, size, limit, tallies, blocks)
    if t.layout == COUNTED_PAIR:
        return _tally_blocks(COUNTED_PAIR, 4, 4, statistics, entries, start, end, size, limit, tallies, blocks)
    if t.layout == CLASSES:
        return _tally_blocks(CLASSES, t.width, 2, statistics, entries, start, end, size, limit, tallies, blocks)
    return _tally_blocks(OUTPUTS, t.width, t.row_width, statistics, entries, start, end, size, limit, tallies, blocks)


cdef inline double _pair_bound(const SumsLayout* t, const double* left, const double* block, double swing,
                               const double* whole) noexcept nogil:
    """Nothing beats "the block's positives first" or "its negatives first"."""
    cdef double a, b, best = -INFINITY
    cdef double gains[4]
    cdef f64x4.Vector edge, mass
    cdef int corner
    if t.kind == NEWTON:  # leaving the block's curvature out of both sides only raises the bound
        a, b = left[0] + (block[0] + swing) / 2, left[0] + (block[0] - swing) / 2
        edge = f64x4.of(a, whole[0] - a, b, whole[0] - b)
        a, b = left[1] + t.penalty.l2, whole[1] - left[1] - block[1] + t.penalty.l2
        mass = f64x4.add(f64x4.multiply(f64x4.magnitude(edge), f64x4.fill(t.penalty.kappa)), f64x4.fill(1e-300))
        f64x4.store(gains, f64x4.divide(f64x4.multiply(edge, edge), f64x4.larger(f64x4.of(a, b, a, b), mass)))
        return larger(gains[0] + gains[1], gains[2] + gains[3])
    for corner in range(2):
        a, b = left[0] + corner * block[0], left[1] + (1 - corner) * block[1]
        best = larger(best,
                      split_gain(t.kind, Sums(a, b, 0), Sums(whole[0] - a, whole[1] - b, 0), t.penalty, Slack(0, 0)))
    return best


cdef inline double _outputs_bound(const SumsLayout* t, const double* left, const double* block,
                                  const double* whole) noexcept nogil:
    """The same for each output by itself."""
    cdef f64x4.Vector part, edge, mass, best, bound = f64x4.fill(0)
    cdef int j, corner
    for j in range(0, t.padded, 4):
        best = f64x4.fill(0)
        for corner in range(2):
            part = f64x4.multiply(f64x4.fill(0.5), f64x4.add(
                f64x4.load(block + j), f64x4.multiply(f64x4.fill(2 * corner - 1), f64x4.load(block + t.padded + j))))
            edge = f64x4.add(f64x4.load(left + j), part)
            mass = f64x4.add(f64x4.load(left + t.padded + j), f64x4.magnitude(part))
            best = f64x4.larger(best, f64x4.add(output_gains(t, edge, mass), output_gains(
                t, f64x4.subtract(f64x4.load(whole + j), edge), f64x4.subtract(f64x4.load(whole + t.padded + j), mass))))
        bound = f64x4.add(bound, best)
    return f64x4.total(bound)


cdef inline double _classes_bound(const SumsLayout* t, const double* left, const double* block, const double* whole,
                                  double unsplit) noexcept nogil:
    """Gini gains (1 / left weight + 1 / right weight) times the squares of each class's excess on the left.

    Entropy gains at most the chi-squared statistic, which divides each square by the class's share.
    """
    cdef double weight = whole[t.width - 3], before = left[t.width - 3], inside = block[t.width - 3]
    cdef double share, excess, squares = 0, per_weight = 1 / weight
    cdef double least = smaller(before * (weight - before), (before + inside) * (weight - before - inside))
    cdef int k
    if not least > 1e-9 * weight * weight:
        return INFINITY
    for k in range(t.n_outputs):
        share = whole[k] * per_weight
        excess = left[k] - share * before
        excess = larger(fabs(excess + block[k] * (1 - share)), fabs(excess - share * (inside - block[k])))
        squares += excess * excess / larger(share * M_LN2, 1e-300) if t.kind == ENTROPY else excess * excess
    return unsplit + squares * weight / least


cdef inline double bound_inside(const SumsLayout* t, const double* left, const double* block, double swing,
                                const double* whole, double unsplit) noexcept nogil:
    """No cut gains more that has `left` and some of `block` on its left."""
    if t.layout < CLASSES:
        return _pair_bound(t, left, block, swing, whole)
    if t.layout == OUTPUTS:
        return _outputs_bound(t, left, block, whole)
    return _classes_bound(t, left, block, whole, unsplit)
