# Split criteria and leaf values for one output. They see sums of per-row statistics, never a cost or a booster.
#
# To add a criterion, name it in `Kind` and write its formula in `leaf_gain`. The searches bound gains, so it must be
# convex in the sums. That serves two classes. For more, see `has_wide_formula` in trees/gains.pxd. For speed, give it a
# line beside REAL's there and in stumps/prefix_sums.pxd, which compile the searches' loops for each kind.
from libc.math cimport M_LN2, fabs, log, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from fastboost._core.simd.vector cimport larger, log2, smaller


cdef enum Kind:  # as in fastboost.trees.growing.Criterion
    GINI, ERROR, REAL, NEWTON, ENTROPY, POISSON, ABSOLUTE

cdef enum Leaf:  # as in fastboost.trees.growing.LeafRule
    SIGN, LOG_RATIO, MEAN, CLASS_WEIGHTS

cdef struct Sums:
    double positive, negative  # W+ and W-: the magnitudes of the gradient, by sign
    double hessian  # see `reads_hessian`

cdef struct Penalty:
    double l2  # added to the hessian
    double hessian_floor  # no row's hessian is below this times the magnitude of its gradient

cdef struct Slack:
    # How far sums may be off. Positive slack gives an upper bound on a gain, and negative slack a lower one.
    double weight, hessian

cdef struct Ranked:  # a category with the value of a leaf that held it alone, or a row with its value
    double ratio
    int64_t bin


cdef inline bint reads_hessian(Kind kind) noexcept nogil:
    """Whether a criterion goes by the summed gradient and hessian. The others go by W+ and W-."""
    return kind == NEWTON or kind >= POISSON


cdef inline Sums plus(Sums a, Sums b) noexcept nogil:
    return Sums(a.positive + b.positive, a.negative + b.negative, a.hessian + b.hessian)


cdef inline double information(double part, double whole) noexcept nogil:
    cdef double value = part * log2(larger(part / larger(whole, 1e-300), 1e-300))
    return value if (0 < part) & (part < whole) else 0


cdef inline double poisson_gain(double total, double weight) noexcept nogil:
    """The log-likelihood of counts with this weighted total, at their mean, less what no split changes."""
    return total * M_LN2 * log2(larger(total / larger(weight, 1e-300), 1e-300))


cdef inline double leaf_gain(Kind kind, Sums s, Penalty penalty, Slack slack) noexcept nogil:
    """The criterion of one leaf, which a split maximises. `Criterion` has the formulas."""
    cdef double edge = larger(fabs(s.positive - s.negative) + 2 * slack.weight, 0)
    if kind == REAL:
        return -sqrt(larger(s.positive - slack.weight, 0) * larger(s.negative - slack.weight, 0))
    if kind == ERROR:
        return edge
    if kind == ENTROPY:  # for trees alone: it takes no slack
        return information(s.positive, s.positive + s.negative) + information(s.negative, s.positive + s.negative)
    if kind == POISSON:  # likewise
        return poisson_gain(s.positive, s.hessian)
    if kind == ABSOLUTE:  # no sums give it, so its splitter reports the fall in the error
        return 0
    if kind == GINI:
        # Its slope in either sum is at most 3, which allows for slack more cheaply than widening each sum.
        edge = s.positive - s.negative
        return edge * edge / larger(s.positive + s.negative, fabs(edge) + 1e-300) + 6 * slack.weight
    # True sums never fall below the floor. It keeps a rounded or subtracted hessian near 0 from giving a huge gain.
    return edge * edge / larger(s.hessian + (penalty.l2 - slack.hessian), penalty.hessian_floor * edge + 1e-300)


cdef inline double split_gain(Kind kind, Sums left, Sums right, Penalty penalty, Slack slack) noexcept nogil:
    """The criterion of a split. With an empty side it is the criterion of not splitting."""
    if kind == ERROR:
        # Only opposite votes count. Equal votes are the constant, and would tie with it at every threshold.
        left.positive, left.negative = left.positive + right.negative, left.negative + right.positive
        slack.weight *= 2
        return leaf_gain(kind, left, penalty, slack)
    return leaf_gain(kind, left, penalty, slack) + leaf_gain(kind, right, penalty, slack)


cdef inline double tie_floor(double best) noexcept nogil:
    """Gains from here up to `best` count as equal, and the lowest feature, then the lowest threshold, wins."""
    return best - 1e-12 * fabs(best)


cdef inline double leaf_value(Leaf rule, Sums s, double l2, double smoothing) noexcept nogil:
    if rule == SIGN:  # sums that tie but for rounding vote for the negative class
        return 1 if s.positive - s.negative > 1e-14 * s.positive else -1
    if rule == LOG_RATIO:
        return 0.5 * log((s.positive + smoothing) / (s.negative + smoothing))
    return (s.positive - s.negative) / (s.hessian + l2) if s.hessian > 0 else 0


cdef inline int by_ratio(const void* first, const void* second) noexcept nogil:
    cdef Ranked a = (<const Ranked*>first)[0], b = (<const Ranked*>second)[0]
    return (a.ratio > b.ratio) - (a.ratio < b.ratio) or (a.bin > b.bin) - (a.bin < b.bin)


cdef inline void sort_ranked(Ranked* items, Py_ssize_t n) noexcept nogil:
    """Sort by ratio, then by bin. A few hundred are dealt into buckets first, which leaves little to insert."""
    cdef Ranked dealt[512]
    cdef int places[258]
    cdef unsigned char buckets[512]
    cdef double low = 1e300, high = -1e300
    cdef Ranked item
    cdef Py_ssize_t i, j, n_buckets = min(n, 255)
    for i in range(n):
        low, high = smaller(low, items[i].ratio), larger(high, items[i].ratio)
    if n > 512 or not high - low < 1e300:
        qsort(items, n, sizeof(Ranked), by_ratio)
        return
    high = n_buckets / larger(high - low, 1e-300)
    memset(places, 0, (n_buckets + 2) * sizeof(int))
    for i in range(n):
        buckets[i] = <unsigned char>((items[i].ratio - low) * high)
        places[buckets[i] + 1] += 1
    for j in range(n_buckets):
        places[j + 1] += places[j]
    for i in range(n):
        dealt[places[buckets[i]]] = items[i]
        places[buckets[i]] += 1
    for i in range(n):
        item, j = dealt[i], i
        while j and (dealt[j - 1].ratio > item.ratio
                     or (dealt[j - 1].ratio == item.ratio) & (dealt[j - 1].bin > item.bin)):
            dealt[j], j = dealt[j - 1], j - 1
        dealt[j] = item
    memcpy(items, dealt, n * sizeof(Ranked))


cdef inline bint heavier_is_left(double left_weight, double right_weight) noexcept nogil:
    """Where NaN goes if training saw none. Weights that tie but for rounding send it right."""
    return left_weight > right_weight * (1 + 1e-9)
