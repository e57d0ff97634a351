# The sums of some rows' statistics: those of a node, of a bin, or of a run of equal values. They are a short array of
# doubles, and this is the only file that knows what stands where in it.
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastboost._core.common.criteria cimport Kind, Penalty, reads_hessian
from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport add_pair, bits, from_bits, total, total_magnitude


cdef enum Form:
    # The gradient and the hessian under Newton's criterion. Under the others, the weight of the positive rows and that
    # of the negative rows, where a row's weight is the magnitude of its gradient.
    PAIR
    # The same, then the number of rows and the weight that `min_weight` limits.
    COUNTED_PAIR
    # Each class's weight, then a tail. A single row is its weight and its class.
    CLASSES
    # Each output's gradient, each output's weight, then a tail. A single row is its gradients and a tail.
    OUTPUTS
    # The same, where an output's weight is a hessian of its own. A single row is laid out as the sums are.
    OUTPUT_PAIRS

cdef enum:
    TAIL = 4  # the number of rows, their whole weight, and two blanks that fill up a vector

cdef struct ValueLimits:  # what monotone constraints ask of a split's two values; see constraints.pxd
    double lower, upper
    int direction  # 1 if the right value must not be below the left, -1 for the reverse, and else 0
    bint clips  # whether a value out of bounds only lowers the gain; else it rules out a split that has a direction

cdef struct SumsLayout:
    Form form
    Kind kind
    Penalty penalty
    int n_outputs, padded  # the classes or outputs, and that number rounded up to whole vectors
    int width, row_width  # the doubles in the sums, and in a single row
    double min_rows, min_weight  # of a leaf
    const ValueLimits* value_limits  # NULL if there are none

cdef struct RowStatistics:  # what a tree is fitted to
    const double* gradient  # with a row's outputs side by side; or, if there are `labels`, the rows' weights
    const double* hessian  # NULL stands for the magnitude of the gradient
    const int32_t* labels  # NULL unless the tree is fitted to classes
    const double* sample_weight  # NULL if all are equal
    const double* targets  # NULL unless the tree is fitted to numbers, from which the gradient was made


cdef inline void set_form(SumsLayout* layout, Form form, int n_outputs) noexcept nogil:
    layout.form, layout.n_outputs, layout.padded = form, n_outputs, (n_outputs + 3) // 4 * 4
    if form == CLASSES:
        layout.width, layout.row_width = layout.padded + TAIL, 2
    elif form == OUTPUTS:
        layout.width, layout.row_width = 2 * layout.padded + TAIL, layout.padded + TAIL
    elif form == OUTPUT_PAIRS:
        layout.width = layout.row_width = 2 * layout.padded + TAIL
    else:
        layout.width = layout.row_width = 2 if form == PAIR else 4


cdef inline double count_in_tail(int width, const double* sums) noexcept nogil:
    return sums[width - TAIL]


cdef inline double weight_in_tail(int width, const double* sums) noexcept nogil:
    return sums[width - TAIL + 1]


cdef inline void set_tail(int width, double* sums, double n_rows, double weight) noexcept nogil:
    f64x4.store(sums + width - TAIL, f64x4.of(n_rows, weight, 0, 0))


cdef inline double count_of_pair(const double* sums) noexcept nogil:
    return sums[2]


cdef inline double limited_weight_of_pair(const double* sums) noexcept nogil:
    return sums[3]


cdef inline const double* output_weights(const SumsLayout* layout, const double* sums) noexcept nogil:
    return sums + layout.padded


cdef inline double weight_of(const SumsLayout* layout, const double* sums) noexcept nogil:
    """The rows' whole weight, or under Newton's criterion their hessian."""
    if layout.form >= CLASSES:
        return weight_in_tail(layout.width, sums)
    return sums[1] if reads_hessian(layout.kind) else sums[0] + sums[1]


cdef inline double limited_weight_of(const SumsLayout* layout, const double* sums) noexcept nogil:
    """The weight that `min_weight` limits."""
    return limited_weight_of_pair(sums) if layout.form == COUNTED_PAIR else weight_of(layout, sums)


cdef inline int first_unsigned_slot(const SumsLayout* layout) noexcept nogil:
    """From here on, the slots sum numbers that are never negative."""
    return layout.padded if layout.form >= OUTPUTS else reads_hessian(layout.kind)


cdef inline void set_pair(const SumsLayout* layout, double* sums, double gradient, double hessian, double n_rows,
                          double sample_weight) noexcept nogil:
    """Unless the criterion is Newton's, `hessian` is the sum of the gradient's magnitudes."""
    if reads_hessian(layout.kind):
        sums[0], sums[1] = gradient, hessian
    else:
        sums[0], sums[1] = (hessian + gradient) / 2, (hessian - gradient) / 2
    if layout.form == COUNTED_PAIR:
        # The hessian fades where rows are fitted well, so it would be a poor measure of a leaf's size.
        sums[2], sums[3] = n_rows, sample_weight if reads_hessian(layout.kind) else hessian


cdef inline double gradient_of(const RowStatistics* statistics, Py_ssize_t row) noexcept nogil:
    """For a pair. Of two classes, the second counts as a positive gradient and the first as a negative one."""
    if statistics.labels:
        return statistics.gradient[row] * (2 * statistics.labels[row] - 1)
    return statistics.gradient[row]


cdef inline void write_row(Form form, const SumsLayout* layout, const RowStatistics* statistics, Py_ssize_t row,
                           double* out) noexcept nogil:
    """Lay one row out as `add_row` takes it."""
    cdef const double* outputs
    cdef double gradient
    cdef int k, last
    if form == CLASSES:
        out[0], out[1] = statistics.gradient[row], from_bits(statistics.labels[row])
    elif form == OUTPUTS:
        # Whole vectors are stored, or the loads that follow would have to wait for several stores each.
        outputs, last = statistics.gradient + row * layout.n_outputs, layout.padded - 4
        for k in range(0, last, 4):
            f64x4.store(out + k, f64x4.load(outputs + k))
        k = layout.n_outputs - last
        f64x4.store(out + last, f64x4.of(outputs[last], outputs[last + 1] if k > 1 else 0,
                                         outputs[last + 2] if k > 2 else 0, outputs[last + 3] if k > 3 else 0))
        set_tail(layout.row_width, out, 1, total_magnitude(outputs, layout.n_outputs))
    elif form == OUTPUT_PAIRS:
        for k in range(layout.padded):
            out[k] = statistics.gradient[row * layout.n_outputs + k] if k < layout.n_outputs else 0
            out[layout.padded + k] = statistics.hessian[row * layout.n_outputs + k] if k < layout.n_outputs else 0
        set_tail(layout.row_width, out, 1, total(statistics.hessian + row * layout.n_outputs, layout.n_outputs))
    else:
        gradient = gradient_of(statistics, row)
        set_pair(layout, out, gradient, statistics.hessian[row] if statistics.hessian else fabs(gradient), 1,
                 statistics.sample_weight[row] if statistics.sample_weight else 1)


cdef inline void clear(Form form, int width, double* sums) noexcept nogil:
    if form == PAIR:
        sums[0] = sums[1] = 0
    elif form == COUNTED_PAIR:
        f64x4.store(sums, f64x4.fill(0))
    else:
        memset(sums, 0, width * sizeof(double))


cdef inline void copy(int width, double* sums, const double* other) noexcept nogil:
    if width == 4:  # memcpy would store two halves, which a load of the whole has to wait for
        f64x4.store(sums, f64x4.load(other))
    else:
        memcpy(sums, other, width * sizeof(double))


cdef inline void add(Form form, int width, double* sums, const double* other, double sign) noexcept nogil:
    cdef int j
    if form == PAIR:
        add_pair(sums, sign * other[0], sign * other[1])
        return
    if form == COUNTED_PAIR:  # a constant spares the loop
        width = 4
    for j in range(0, width, 4):
        f64x4.store(sums + j, f64x4.add(f64x4.load(sums + j), f64x4.multiply(f64x4.fill(sign), f64x4.load(other + j))))


cdef inline void add_row(Form form, int width, double* sums, const double* row) noexcept nogil:
    """For classes this leaves the tail alone, or each row would wait for the last. `finish_rows` fills it in."""
    cdef int j, padded = (width - TAIL) // 2
    cdef f64x4.Vector gradient
    if form == CLASSES:
        sums[bits(row[1])] += row[0]
    elif form == OUTPUTS:
        for j in range(0, padded, 4):
            gradient = f64x4.load(row + j)
            f64x4.store(sums + j, f64x4.add(f64x4.load(sums + j), gradient))
            f64x4.store(sums + padded + j, f64x4.add(f64x4.load(sums + padded + j), f64x4.magnitude(gradient)))
        add_pair(sums + width - TAIL, 1, row[padded + 1])
    else:
        add(form, width, sums, row, 1)


cdef inline void finish_rows(Form form, int width, double* sums, Py_ssize_t n_rows, double weight) noexcept nogil:
    """After `add_row` on sums that began empty. `weight` sums the first number of each row."""
    if form == CLASSES:
        set_tail(width, sums, n_rows, weight)


cdef inline void _add_rows(Form form, const SumsLayout* layout, const RowStatistics* statistics, const int32_t* rows,
                           Py_ssize_t n, double* sums, double* spare) noexcept nogil:
    cdef double narrow[4]  # these can live in registers
    cdef double running[4]
    cdef double* row = spare if form >= OUTPUTS else &narrow[0]
    cdef SumsLayout local = layout[0]
    cdef RowStatistics source = statistics[0]
    cdef Py_ssize_t i
    cdef int j, n_running = 2 if form == PAIR else 4
    local.form = form
    if form >= CLASSES:
        for i in range(n):
            write_row(form, &local, &source, rows[i], row)
            add_row(form, local.width, sums, row)
            if form == CLASSES:
                add_pair(sums + local.width - TAIL, 1, row[0])
        return
    for j in range(n_running):
        running[j] = sums[j]
    for i in range(n):
        write_row(form, &local, &source, rows[i], row)
        for j in range(n_running):
            running[j] += row[j]
    for j in range(n_running):
        sums[j] = running[j]


cdef inline void add_rows(const SumsLayout* layout, const RowStatistics* statistics, const int32_t* rows, Py_ssize_t n,
                          double* sums, double* spare) noexcept nogil:
    """Add the listed rows one after another, tail and all. `spare` has room for a row."""
    if layout.form == PAIR:  # constant arguments, so that each loop is compiled for them
        _add_rows(PAIR, layout, statistics, rows, n, sums, spare)
    elif layout.form == COUNTED_PAIR:
        _add_rows(COUNTED_PAIR, layout, statistics, rows, n, sums, spare)
    elif layout.form == CLASSES:
        _add_rows(CLASSES, layout, statistics, rows, n, sums, spare)
    elif layout.form == OUTPUTS:
        _add_rows(OUTPUTS, layout, statistics, rows, n, sums, spare)
    else:
        _add_rows(OUTPUT_PAIRS, layout, statistics, rows, n, sums, spare)
