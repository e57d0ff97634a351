# The weighted median of more and more values, and their summed distance from it. Two heaps hold the two halves.
cdef struct Weighed:
    double value, weight

cdef struct Half:  # a heap with the least value first; the lower half holds its values negated
    Weighed* items
    Py_ssize_t n
    double weight, total

cdef struct RunningMedian:
    Half lower, upper


cdef inline RunningMedian no_values(Weighed* memory, Py_ssize_t most) noexcept nogil:
    """`memory` has room for twice the `most` values that will be added."""
    return RunningMedian(Half(memory, 0, 0, 0), Half(memory + most, 0, 0, 0))


cdef inline void _push(Half* half, Weighed item) noexcept nogil:
    cdef Py_ssize_t i = half.n
    half.n, half.weight, half.total = i + 1, half.weight + item.weight, half.total + item.weight * item.value
    while i and item.value < half.items[(i - 1) >> 1].value:
        half.items[i], i = half.items[(i - 1) >> 1], (i - 1) >> 1
    half.items[i] = item


cdef inline void _move_first(Half* half, Half* other) noexcept nogil:
    cdef Weighed first = half.items[0], last = half.items[half.n - 1]
    cdef Py_ssize_t i = 0, child = 1, n = half.n - 1
    half.n, half.weight, half.total = n, half.weight - first.weight, half.total - first.weight * first.value
    while child < n:
        child += half.items[child + 1].value < half.items[child].value  # the old last item is still there to read
        if not half.items[child].value < last.value:
            break
        half.items[i], i, child = half.items[child], child, 2 * child + 1
    half.items[i] = last
    _push(other, Weighed(-first.value, first.weight))


cdef inline void add_value(RunningMedian* running, double value, double weight) noexcept nogil:
    """The lower half keeps at least half of the weight, and would not without its highest value."""
    cdef Half* lower = &running.lower
    cdef Half* upper = &running.upper
    if lower.n == 0 or value <= -lower.items[0].value:
        _push(lower, Weighed(-value, weight))
    else:
        _push(upper, Weighed(value, weight))
    while upper.n and lower.weight < upper.weight:
        _move_first(upper, lower)
    while lower.n > 1 and lower.weight - lower.items[0].weight >= upper.weight + lower.items[0].weight:
        _move_first(lower, upper)


cdef inline double median_of(const RunningMedian* running) noexcept nogil:
    """If the halves weigh the same, it is midway between them."""
    if running.upper.n and running.lower.weight <= running.upper.weight * (1 + 1e-14):
        return running.upper.items[0].value / 2 - running.lower.items[0].value / 2
    return -running.lower.items[0].value


cdef inline double distance_of(const RunningMedian* running) noexcept nogil:
    """The weighted sum of the values' distances from their median."""
    return (running.upper.total + running.lower.total
            + running.lower.items[0].value * (running.upper.weight - running.lower.weight))
