# Where to cut a sorted column into bins. Each function writes the row at which each bin starts, and returns how many.
# A bin never parts equal values, and each value has its own if there are enough.
from libc.math cimport M_PI, log, sqrt
from libc.stdint cimport int32_t, uint32_t

from fastboost._core.stumps.columns cimport NEW_VALUE, ROW_MASK


cdef enum:
    MOST_PINS = 32

cdef struct TrainingRows:
    const double* weights  # NULL: all 1
    const int32_t* labels
    const float* rare_shares  # a row's share of its class if that is rare, and else 0; NULL if none is


cdef inline Py_ssize_t count_values(const uint32_t* rows, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t i, n_values = 0
    for i in range(start, end):
        n_values += rows[i] >> 31
    return n_values


cdef inline Py_ssize_t value_start(const uint32_t* rows, Py_ssize_t i) noexcept nogil:
    while not rows[i] & NEW_VALUE:
        i -= 1
    return i


cdef inline Py_ssize_t value_end(const uint32_t* rows, Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    i += 1
    while i < n and not rows[i] & NEW_VALUE:
        i += 1
    return i


cdef inline Py_ssize_t one_for_each_value(const uint32_t* rows, Py_ssize_t start, Py_ssize_t n, Py_ssize_t n_bins,
                                          int32_t* starts) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(start, n):
        starts[n_bins] = <int32_t>i
        n_bins += rows[i] >> 31
    return n_bins


cdef inline Py_ssize_t cut_for_stumps(const uint32_t* rows, Py_ssize_t n, Py_ssize_t max_bins,
                                      int32_t* starts) noexcept nogil:
    """These bins only prune an exact search. They narrow towards both ends, where a few rows move a gain most."""
    cdef Py_ssize_t start = 0, end, last, n_bins = 0, n_values = count_values(rows, 0, n)
    cdef double size
    while start < n and n_values > max_bins - n_bins:
        size = sqrt((start + 1.0) * (n - start)) * M_PI / max_bins
        last = value_start(rows, min(start + <Py_ssize_t>size, n - 1))
        end = value_end(rows, last, n)
        if n_bins == max_bins - 1:
            end = n
        elif last > start and end - last >= size:  # the last value would fill a bin by itself
            end = last
        starts[n_bins] = <int32_t>start
        start, n_bins, n_values = end, n_bins + 1, n_values - count_values(rows, start, end)
    return one_for_each_value(rows, start, n, n_bins, starts)


cdef inline int find_pins(const uint32_t* rows, Py_ssize_t n, const TrainingRows* training, int most,
                          Py_ssize_t* pins) noexcept nogil:
    """Places where a bin must end: around each run of values that holds one rare class alone, and an eighth of it."""
    cdef Py_ssize_t i, start = 0, end, run_start = 0
    cdef int n_pins = 0, label, run_label = -1
    cdef double share, run_share = 0
    while start <= n and n_pins + 2 <= most:
        end, label, share = start + 1, -1, 0
        if start < n:
            end = value_end(rows, start, n)
            if training.rare_shares[rows[start] & ROW_MASK]:
                label = training.labels[rows[start] & ROW_MASK]
                for i in range(start, end):
                    share += training.rare_shares[rows[i] & ROW_MASK]
                    label = label if training.labels[rows[i] & ROW_MASK] == label else -1
        if label != run_label:
            if run_label >= 0 and run_share > 0.1249:
                pins[n_pins], pins[n_pins + 1], n_pins = run_start, start, n_pins + 2
            run_start, run_label, run_share = start, label, 0
        start, run_share = end, run_share + share
    return n_pins


# Bins are 1 + TAIL / (u + TIP) + TAIL / (1 - u + TIP) times as dense at the place u, from 0 to 1. That spends a third
# of them on the tails, where each is about a quarter as wide as its distance from the end.
cdef extern from *:
    const double TAIL "0.025"
    const double TIP "1e-4"


cdef inline double bin_width(double place, Py_ssize_t n_left) noexcept nogil:
    cdef double ahead = 1 - place + TAIL * log((1 + TIP) * (1 - place + TIP) / (TIP * (place + TIP)))
    return ahead / n_left / (1 + TAIL / (place + TIP) + TAIL / (1 - place + TIP))


cdef inline Py_ssize_t cut_for_trees(const uint32_t* rows, Py_ssize_t n, const TrainingRows* training,
                                     Py_ssize_t max_bins, int32_t* starts) noexcept nogil:
    """A value's place is the mean of its shares of the weight, and of the distinct values, that lie below it.

    So common values get bins of their own, and yet a few heavy rows cannot take more than half of the bins.
    """
    cdef Py_ssize_t pins[MOST_PINS + 1]
    cdef Py_ssize_t i, start = 0, end, stop, n_bins = 0, n_left, n_values = count_values(rows, 0, n)
    cdef const double* weights = training.weights
    cdef double place = 0, width, filled, share, for_a_value, for_weight = n
    cdef int pin = 0, n_pins = 0
    if n_values <= max_bins:
        return one_for_each_value(rows, 0, n, 0, starts)
    if training.rare_shares:
        n_pins = find_pins(rows, n, training, <int>min(<Py_ssize_t>MOST_PINS, max_bins // 4), pins)
    pins[n_pins] = n
    if weights:
        for_weight = 0
        for i in range(n):
            for_weight += weights[rows[i] & ROW_MASK]
    for_a_value, for_weight = 0.5 / n_values, 0.5 / for_weight
    while start < n and n_values > max_bins - n_bins:
        while pins[pin] <= start:
            pin += 1
        n_left, stop = max_bins - n_bins - (n_pins - pin), pins[pin]
        width = bin_width(min(place, 1.0), n_left) * (1 - 1e-9) if n_left > 1 else 2
        starts[n_bins], filled, n_bins = <int32_t>start, 0, n_bins + 1
        if not weights and n_values == n - start:  # no value is repeated from here on
            end = min(start + 1 + <Py_ssize_t>(width / (for_a_value + for_weight)), stop)
            place, n_values, start = place + (end - start) * (for_a_value + for_weight), n - end, end
            continue
        while start < stop and filled < width:
            end = value_end(rows, start, n)
            share = end - start
            if weights:
                share = 0
                for i in range(start, end):
                    share += weights[rows[i] & ROW_MASK]
            share = for_a_value + share * for_weight
            if filled and share >= width:  # this value fills a bin by itself
                break
            filled, n_values, start = filled + share, n_values - 1, end
        place += filled
    return one_for_each_value(rows, start, n, n_bins, starts)
