# What a tree makes of sums: the gain of a split, a bound on it, and the value of a leaf. The formulas for one output
# are in common/criteria.pxd, which the stump search shares. A split's gain is its two sides' criteria, added.
from libc.math cimport INFINITY, M_LN2, fabs, log2

from fastboost._core.common.criteria cimport (
    ABSOLUTE, CLASS_WEIGHTS, ENTROPY, ERROR, GINI, NEWTON, POISSON, REAL, Kind, Leaf, Penalty, Slack, Sums, leaf_gain,
    leaf_value, poisson_gain, reads_hessian, split_gain,
)
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.trees.sums cimport (
    CLASSES, COUNTED_PAIR, OUTPUT_PAIRS, OUTPUTS, PAIR, SumsLayout, ValueLimits, copy, count_in_tail, count_of_pair,
    limited_weight_of_pair, output_weights, weight_in_tail, weight_of,
)


cdef extern from *:
    # A share of a sum that is so small that it may be the rounding error of a subtraction
    const double NEGLIGIBLE "1e-13"


cdef inline Sums as_sums(Kind kind, double first, double second) noexcept nogil:
    return Sums(first, 0, second) if reads_hessian(kind) else Sums(first, second, first + second)


cdef inline f64x4.Vector newton_gains(Penalty penalty, f64x4.Vector gradient, f64x4.Vector hessian) noexcept nogil:
    """Newton's criterion for four leaves, or for four outputs of one."""
    cdef f64x4.Vector least = f64x4.multiply(f64x4.magnitude(gradient), f64x4.fill(penalty.hessian_floor))
    hessian = f64x4.larger(f64x4.add(hessian, f64x4.fill(penalty.l2 + 1e-300)), least)
    return f64x4.divide(f64x4.multiply(gradient, gradient), hessian)


cdef inline bint has_wide_formula(Kind kind, bint by_class) noexcept nogil:
    """Whether `_wide_gain` and `bound_inside` know a criterion. Outputs go by Newton's, or a regression tree's."""
    return kind in (GINI, ENTROPY) or not by_class


cdef inline double _wide_gain(const SumsLayout* layout, const double* sums) noexcept nogil:
    """The criterion of one leaf, summed over classes or outputs."""
    cdef f64x4.Vector part, gain = f64x4.fill(0)
    cdef double weight = larger(weight_in_tail(layout.width, sums), 1e-300), entropy = 0
    cdef int j
    if layout.kind == ABSOLUTE:
        return 0
    if layout.kind == POISSON:
        for j in range(layout.n_outputs):
            entropy += poisson_gain(sums[j], output_weights(layout, sums)[j])
        return entropy
    if layout.form >= OUTPUTS:
        for j in range(0, layout.padded, 4):
            part = newton_gains(layout.penalty, f64x4.load(sums + j), f64x4.load(output_weights(layout, sums) + j))
            gain = f64x4.add(gain, part)
        return f64x4.total(gain)
    if layout.kind == ENTROPY:
        for j in range(layout.n_outputs):  # most nodes lack most classes, so a vector loop would be slower
            entropy += sums[j] * log2(sums[j] / weight) if 0 < sums[j] < weight else 0
        return entropy
    for j in range(0, layout.padded, 4):
        part = f64x4.load(sums + j)
        gain = f64x4.add(gain, f64x4.multiply(part, part))
    return f64x4.total(gain) / weight


cdef inline double unsplit_gain(const SumsLayout* layout, const double* sums) noexcept nogil:
    if layout.form >= CLASSES:
        return _wide_gain(layout, sums)
    return leaf_gain(layout.kind, as_sums(layout.kind, sums[0], sums[1]), layout.penalty, Slack(0, 0))


cdef inline double gain_of_split(const SumsLayout* layout, const double* left, const double* right) noexcept nogil:
    cdef Kind kind = layout.kind
    if layout.form >= CLASSES:
        return _wide_gain(layout, left) + _wide_gain(layout, right)
    return split_gain(kind, as_sums(kind, left[0], left[1]), as_sums(kind, right[0], right[1]), layout.penalty,
                      Slack(0, 0))


cdef inline double gain_unit(const SumsLayout* layout, const double* root) noexcept nogil:
    """The gain that stands for an impurity decrease of 1, as scikit-learn measures it."""
    return weight_of(layout, root) * (2 if layout.kind == GINI and layout.form < CLASSES else 1)


cdef inline bint is_mixed(const SumsLayout* layout, const double* sums) noexcept nogil:
    """Whether a split of these rows could gain anything, as far as their sums can tell."""
    cdef int k, n_present = 0
    if not weight_of(layout, sums) > 0:
        return False
    if layout.form == OUTPUTS:
        for k in range(layout.n_outputs):
            if fabs(sums[k]) < output_weights(layout, sums)[k] * (1 - NEGLIGIBLE):
                return True
        return False
    if layout.form != CLASSES:
        return reads_hessian(layout.kind) or layout.form == OUTPUT_PAIRS or (sums[0] > 0 and sums[1] > 0)
    for k in range(layout.n_outputs):
        n_present += sums[k] > 0
    return n_present > 1


cdef inline double rank_of(const SumsLayout* layout, const double* sums, int output) noexcept nogil:
    """The order of categories along which one class or output finds its best subset."""
    cdef double whole = output_weights(layout, sums)[output] if layout.form >= OUTPUTS else weight_of(layout, sums)
    # Rounded, so that equal ratios stay in the order of their categories.
    return <float>(sums[output] / larger(whole, 1e-300))


cdef inline double mean_of(Sums sums, double l2) noexcept nogil:
    """What monotone constraints take for a leaf's value. Every kind of leaf rises with it."""
    return (sums.positive - sums.negative) / larger(sums.hessian + l2, 1e-300)


cdef inline double _within_limits(ValueLimits limits, Sums left, Sums right, double l2, double lost_unsplit,
                                  double gain) noexcept nogil:
    """What is left of a cut's gain. It never rises, so the bounds on gains still hold."""
    cdef double a = mean_of(left, l2), b = mean_of(right, l2)
    cdef double clipped_a = smaller(larger(a, limits.lower), limits.upper)
    cdef double clipped_b = smaller(larger(b, limits.lower), limits.upper)
    cdef double lost = ((a - clipped_a) * (a - clipped_a) * (left.hessian + l2)
                        + (b - clipped_b) * (b - clipped_b) * (right.hessian + l2))
    gain -= larger(lost - lost_unsplit, 0) if limits.clips else (INFINITY if lost * limits.direction != 0 else 0)
    return gain if (clipped_b - clipped_a) * limits.direction >= 0 else -INFINITY


cdef inline double _pair_gains(Kind kind, int width, const SumsLayout* layout, const double* items, int n,
                               const double* whole, double* left, double* gains) noexcept nogil:
    """The running sums go to arrays first, so that the compiler can vectorise the loop over the gains."""
    cdef double firsts[260]
    cdef double seconds[260]
    cdef double counts[260]
    cdef double weights[260]
    cdef double out[256]
    cdef bint counted = width == 4
    cdef double first = left[0], second = left[1], count = count_of_pair(left), weight = limited_weight_of_pair(left)
    cdef double whole_first = whole[0], whole_second = whole[1], gain, least = NEGLIGIBLE * weight_of(layout, whole)
    cdef double min_rows = layout.min_rows, max_rows = count_of_pair(whole) - min_rows if counted else 0
    cdef double min_weight = layout.min_weight
    cdef double max_weight = limited_weight_of_pair(whole) - min_weight if counted and min_weight else INFINITY
    cdef Penalty penalty = layout.penalty
    cdef f64x4.Vector best = f64x4.fill(-INFINITY)
    cdef Sums one, other
    cdef ValueLimits limits
    cdef double excess
    cdef int i, size = (n + 3) // 4 * 4
    for i in range(n):
        firsts[i] = first = first + items[i * width]
        seconds[i] = second = second + items[i * width + 1]
        if counted:
            counts[i] = count = count + count_of_pair(items + i * width)
            weights[i] = weight = weight + limited_weight_of_pair(items + i * width)
    for i in range(3):  # the cuts that fill up the last vector have an empty side
        firsts[n + i] = seconds[n + i] = counts[n + i] = weights[n + i] = 0
    f64x4.store(left, f64x4.of(first, second, count, weight))
    for i in range(size):
        one = as_sums(kind, firsts[i], seconds[i])
        other = as_sums(kind, whole_first - firsts[i], whole_second - seconds[i])
        gain = split_gain(kind, one, other, penalty, Slack(0, 0))
        gain = gain if (one.hessian >= least) & (other.hessian >= least) else -INFINITY
        if kind == POISSON:  # a leaf must predict more than 0
            gain = gain if smaller(one.positive, other.positive) > NEGLIGIBLE * whole_first else -INFINITY
        if counted:
            gain = gain if (counts[i] >= min_rows) & (counts[i] <= max_rows) else -INFINITY
            gain = gain if (weights[i] >= min_weight) & (weights[i] <= max_weight) else -INFINITY
        out[i] = gain
    if layout.value_limits:
        limits, one = layout.value_limits[0], as_sums(kind, whole_first, whole_second)
        excess = larger(larger(limits.lower - mean_of(one, penalty.l2), mean_of(one, penalty.l2) - limits.upper), 0)
        excess *= excess * (one.hessian + penalty.l2)
        for i in range(size):
            out[i] = _within_limits(limits, as_sums(kind, firsts[i], seconds[i]),
                                    as_sums(kind, whole_first - firsts[i], whole_second - seconds[i]), penalty.l2,
                                    excess, out[i])
    for i in range(0, size, 4):
        best = f64x4.larger(best, f64x4.load(out + i))
        f64x4.store(gains + i, f64x4.load(out + i))
    f64x4.store(out, best)
    return larger(larger(out[0], out[1]), larger(out[2], out[3]))


cdef inline double _gains_by_kind(int width, const SumsLayout* layout, const double* items, int n, const double* whole,
                                  double* left, double* gains) noexcept nogil:
    if layout.kind == NEWTON:
        return _pair_gains(NEWTON, width, layout, items, n, whole, left, gains)
    if layout.kind == GINI:
        return _pair_gains(GINI, width, layout, items, n, whole, left, gains)
    if layout.kind == ENTROPY:
        return _pair_gains(ENTROPY, width, layout, items, n, whole, left, gains)
    if layout.kind == REAL:
        return _pair_gains(REAL, width, layout, items, n, whole, left, gains)
    if layout.kind == ERROR:
        return _pair_gains(ERROR, width, layout, items, n, whole, left, gains)
    return _pair_gains(layout.kind, width, layout, items, n, whole, left, gains)


cdef inline double gains_along(const SumsLayout* layout, const double* items, int n, const double* whole, double* left,
                               double* right, double* gains) noexcept nogil:
    """Add up to 256 sums to `left` in turn, and write the gain of cutting after each. Returns the best.

    A cut that leaves a side too small, or so light that it may be rounding, gains -inf. `right` is scratch space.
    """
    cdef double best = -INFINITY, least
    cdef int i, j, width = layout.width
    cdef f64x4.Vector running
    if layout.form == PAIR:  # constant arguments, so that each loop is compiled for them
        return _gains_by_kind(2, layout, items, n, whole, left, gains)
    if layout.form == COUNTED_PAIR:
        return _gains_by_kind(4, layout, items, n, whole, left, gains)
    least = larger(layout.min_weight, NEGLIGIBLE * weight_in_tail(width, whole))
    for i in range(n):
        for j in range(0, width, 4):
            running = f64x4.add(f64x4.load(left + j), f64x4.load(items + i * width + j))
            f64x4.store(left + j, running)
            f64x4.store(right + j, f64x4.subtract(f64x4.load(whole + j), running))
        gains[i] = -INFINITY
        if (smaller(count_in_tail(width, left), count_in_tail(width, right)) >= layout.min_rows
                and smaller(weight_in_tail(width, left), weight_in_tail(width, right)) >= least):
            gains[i] = _wide_gain(layout, left) + _wide_gain(layout, right)
            if layout.kind == POISSON:
                for j in range(layout.n_outputs):
                    gains[i] = gains[i] if smaller(left[j], right[j]) > NEGLIGIBLE * whole[j] else -INFINITY
            best = larger(best, gains[i])
    return best


cdef inline double _pair_bound(const SumsLayout* layout, const double* left, const double* block, double magnitude,
                               const double* whole) noexcept nogil:
    """The gain is convex, so nothing beats "the block's positive rows first" or "its negative rows first"."""
    cdef double a, b, best = -INFINITY
    cdef double gains[4]
    cdef f64x4.Vector gradients, least
    cdef Penalty penalty = layout.penalty
    cdef int corner
    if layout.kind == NEWTON:  # leaving the block's hessian out of both sides only raises the bound
        a, b = left[0] + (block[0] + magnitude) / 2, left[0] + (block[0] - magnitude) / 2
        gradients = f64x4.of(a, whole[0] - a, b, whole[0] - b)
        a, b = left[1] + penalty.l2, whole[1] - left[1] - block[1] + penalty.l2
        least = f64x4.multiply(f64x4.magnitude(gradients), f64x4.fill(penalty.hessian_floor))
        least = f64x4.larger(f64x4.of(a, b, a, b), f64x4.add(least, f64x4.fill(1e-300)))
        f64x4.store(gains, f64x4.divide(f64x4.multiply(gradients, gradients), least))
        return larger(gains[0] + gains[1], gains[2] + gains[3])
    for corner in range(2):
        a, b = left[0] + corner * block[0], left[1] + (1 - corner) * block[1]
        best = larger(best, split_gain(layout.kind, Sums(a, b, 0), Sums(whole[0] - a, whole[1] - b, 0), penalty,
                                       Slack(0, 0)))
    return best


cdef inline double _outputs_bound(const SumsLayout* layout, const double* left, const double* block,
                                  const double* whole) noexcept nogil:
    """The same two corners, for each output by itself."""
    cdef f64x4.Vector part, gradient, weight, other, best, bound = f64x4.fill(0)
    cdef int j, corner
    for j in range(0, layout.padded, 4):
        best = f64x4.fill(0)
        for corner in range(2):
            part = f64x4.multiply(f64x4.fill(2 * corner - 1), f64x4.load(output_weights(layout, block) + j))
            part = f64x4.multiply(f64x4.fill(0.5), f64x4.add(f64x4.load(block + j), part))
            gradient = f64x4.add(f64x4.load(left + j), part)
            weight = f64x4.add(f64x4.load(output_weights(layout, left) + j), f64x4.magnitude(part))
            other = newton_gains(layout.penalty, f64x4.subtract(f64x4.load(whole + j), gradient),
                                 f64x4.subtract(f64x4.load(output_weights(layout, whole) + j), weight))
            best = f64x4.larger(best, f64x4.add(newton_gains(layout.penalty, gradient, weight), other))
        bound = f64x4.add(bound, best)
    return f64x4.total(bound)


cdef inline double _classes_bound(const SumsLayout* layout, const double* left, const double* block,
                                  const double* whole, double unsplit) noexcept nogil:
    """Gini gains (1 / left weight + 1 / right weight) times the squares of each class's excess on the left.

    Entropy gains at most the chi-squared statistic, which divides each square by the class's share.
    """
    cdef double weight = weight_of(layout, whole), before = weight_of(layout, left), inside = weight_of(layout, block)
    cdef double share, excess, squares = 0, per_weight = 1 / weight
    cdef double least = smaller(before * (weight - before), (before + inside) * (weight - before - inside))
    cdef int k
    if not least > 1e-9 * weight * weight:  # a side may be all but empty, so the division would say nothing
        return INFINITY
    for k in range(layout.n_outputs):
        share = whole[k] * per_weight
        excess = left[k] - share * before
        excess = larger(fabs(excess + block[k] * (1 - share)), fabs(excess - share * (inside - block[k])))
        squares += excess * excess / larger(share * M_LN2, 1e-300) if layout.kind == ENTROPY else excess * excess
    return unsplit + squares * weight / least


cdef inline double bound_inside(const SumsLayout* layout, const double* left, const double* block, double magnitude,
                                const double* whole, double unsplit) noexcept nogil:
    """No cut gains more that has `left` and some of `block` on its left. `magnitude` sums the block's |gradient|."""
    if layout.kind == POISSON or layout.form == OUTPUT_PAIRS:  # these have no bound, so every block is scanned
        return INFINITY
    if layout.form < CLASSES:
        return _pair_bound(layout, left, block, magnitude, whole)
    if layout.form == OUTPUTS:
        return _outputs_bound(layout, left, block, whole)
    return _classes_bound(layout, left, block, whole, unsplit)


cdef inline void write_leaf_values(const SumsLayout* layout, Leaf rule, const double* sums, double smoothing,
                                   double* out) noexcept nogil:
    cdef Py_ssize_t k
    cdef double gradient, weight
    cdef Sums signed_sums
    if layout.form == CLASSES:
        copy(layout.n_outputs, out, sums)
    elif rule == CLASS_WEIGHTS:  # the second class is the positive one
        for k in range(layout.n_outputs):
            out[k] = sums[1 - k]
    elif layout.form == OUTPUT_PAIRS:
        for k in range(layout.n_outputs):
            out[k] = leaf_value(rule, Sums(sums[k], 0, output_weights(layout, sums)[k]), layout.penalty.l2, smoothing)
    elif layout.form == OUTPUTS:
        for k in range(layout.n_outputs):
            gradient, weight = sums[k], output_weights(layout, sums)[k]
            signed_sums = Sums(larger(weight + gradient, 0) / 2, larger(weight - gradient, 0) / 2, weight)
            out[k] = leaf_value(rule, signed_sums, layout.penalty.l2, smoothing)
    else:
        out[0] = leaf_value(rule, as_sums(layout.kind, sums[0], sums[1]), layout.penalty.l2, smoothing)
