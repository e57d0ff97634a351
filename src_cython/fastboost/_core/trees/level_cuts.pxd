# The candidate cuts of a symmetric tree, and a leaf's sums on the left of each.
#
# All the cuts of all the features stand in one row, whatever their kind. Their gains are then one vectorised loop. The
# sums are those of a histogram, shifted down to 32 bits.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fastboost._core.trees.words cimport WordLayout, count_in


cdef enum RunKind:
    RISING  # cut i sends bins 0 to i left
    RISING_WITH_NAN  # the same, and NaN too
    RANKED  # cut i sends the first i + 1 categories of an order left
    SINGLE  # cut i sends category i of that order alone left

cdef struct Run:  # some neighbouring cuts of one feature
    int32_t feature, first, n
    RunKind kind

cdef struct CutSums:
    int32_t gradient, hessian, n_rows

cdef struct LeftSums:  # by cut
    int32_t* gradient
    int32_t* hessian
    int32_t* n_rows

cdef struct Scoring:  # in the units of the sums
    float l2, min_gain
    int32_t min_rows


cdef inline CutSums narrowed(WordLayout words, int shift, uint64_t gradient, uint64_t counted) noexcept nogil:
    return CutSums(<int32_t>(<int64_t>gradient >> shift), <int32_t>(counted >> words.count_bits + shift),
                   <int32_t>count_in(words, counted))


cdef inline CutSums sums_at(LeftSums left, Py_ssize_t cut) noexcept nogil:
    return CutSums(left.gradient[cut], left.hessian[cut], left.n_rows[cut])


cdef inline CutSums minus(CutSums whole, CutSums part) noexcept nogil:
    return CutSums(whole.gradient - part.gradient, whole.hessian - part.hessian, whole.n_rows - part.n_rows)


cdef inline void _sum_run(RunKind kind, Run run, WordLayout words, int shift, const uint64_t* bins,
                          const uint8_t* order, uint64_t gradient, uint64_t counted, LeftSums left) noexcept nogil:
    cdef Py_ssize_t cut
    cdef const uint64_t* bin
    cdef CutSums sums
    for cut in range(run.first, run.first + <Py_ssize_t>run.n):
        bin = bins + 2 * (cut - run.first if kind == RISING else order[cut])
        if kind == SINGLE:
            gradient = counted = 0
        gradient, counted = gradient + bin[0], counted + bin[1]
        sums = narrowed(words, shift, gradient, counted)
        left.gradient[cut], left.hessian[cut], left.n_rows[cut] = sums.gradient, sums.hessian, sums.n_rows


cdef inline void sum_run(Run run, WordLayout words, int shift, const uint64_t* bins, Py_ssize_t nan_bin,
                         const uint8_t* order, LeftSums left) noexcept nogil:
    """From the feature's histogram. `order` has a bin for each cut among categories."""
    if run.kind == RISING:  # constant arguments, so that each loop is compiled for them
        _sum_run(RISING, run, words, shift, bins, order, 0, 0, left)
    elif run.kind == RISING_WITH_NAN:
        _sum_run(RISING, run, words, shift, bins, order, bins[2 * nan_bin], bins[2 * nan_bin + 1], left)
    else:
        _sum_run(run.kind, run, words, shift, bins, order, 0, 0, left)


cdef inline void _subtract(int32_t* whole, const int32_t* part, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t cut
    for cut in range(first, end):
        whole[cut] -= part[cut]


cdef inline void subtract_sums(LeftSums whole, LeftSums part, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    _subtract(whole.gradient, part.gradient, first, end)
    _subtract(whole.hessian, part.hessian, first, end)
    _subtract(whole.n_rows, part.n_rows, first, end)


cdef inline float surplus(Scoring scoring, CutSums whole, CutSums left, float direction) noexcept nogil:
    """By how much Newton's gain exceeds the least that a split must have. 0 if it does not, or breaks a limit.

    The gain is written in the difference between the sides' values, so that it needs no more digits than a float has.
    """
    cdef CutSums right = minus(whole, left)
    cdef float left_hessian = <float>left.hessian + scoring.l2, right_hessian = <float>right.hessian + scoring.l2
    cdef float once = <float>whole.hessian + scoring.l2, twice = once + scoring.l2
    cdef float price = <float>whole.gradient / once * (<float>whole.gradient / twice) * scoring.l2 + scoring.min_gain
    cdef float rise = <float>right.gradient * left_hessian - <float>left.gradient * right_hessian
    cdef float gain = rise / (left_hessian * right_hessian * twice) * rise - price
    cdef bint is_allowed = (left.n_rows >= scoring.min_rows) & (right.n_rows >= scoring.min_rows)
    return gain if is_allowed & (gain > 0) & (direction * rise >= 0) else 0


cdef inline void add_gains(Scoring scoring, CutSums whole, LeftSums left, const float* directions, Py_ssize_t first,
                           Py_ssize_t end, float* gains) noexcept nogil:
    """Add one leaf's part. `directions` is NULL, or has each cut's monotone constraint."""
    cdef Py_ssize_t cut
    if directions:
        for cut in range(first, end):
            gains[cut] += surplus(scoring, whole, sums_at(left, cut), directions[cut])
    else:
        for cut in range(first, end):
            gains[cut] += surplus(scoring, whole, sums_at(left, cut), 0)
