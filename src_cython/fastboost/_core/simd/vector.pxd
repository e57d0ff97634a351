# Small numerical building blocks for the kernels. They have no branches, so that compilers can vectorise the loops
# that call them. The exponential and logarithms are computed here, from additions, multiplications and divisions alone,
# because the C library's cannot be vectorised and round differently from one platform to the next.
from libc.math cimport fabs
from libc.stdint cimport int8_t, uint64_t

from fastboost._core.simd cimport f64x4


cdef extern from "simd/vector.h" nogil:
    void add_pair "fb_add_pair"(double*, double, double)  # adds to two neighbours in memory at once
    # For 32 bytes, writes `right` where the bin index plus `shift`, wrapping, exceeds `limit`, and `left` elsewhere.
    void choose_bytes "fb_choose_bytes"(const int8_t* bins, int8_t shift, int8_t limit, const int8_t* left,
                                        const int8_t* right, int8_t* out)
    uint64_t sign_bits "fb_sign_bits"(const int8_t*)  # of 64 bytes
    uint64_t bits "fb_bits"(double)
    double from_bits "fb_from_bits"(uint64_t)
    int lowest_bit "fb_lowest_bit"(uint64_t)
    int count_bits "fb_count_bits"(uint64_t)
    int highest_bit "fb_highest_bit"(uint64_t)
    Py_ssize_t opaque "fb_opaque"(Py_ssize_t)  # itself, but kept out of vector registers
    void prefetch "fb_prefetch"(const void*)


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double _exp_reduce(double x, double* scale) noexcept nogil:
    """With k the integer nearest to x / ln 2, return r = x - k ln 2, and write 2^k. Below -600, write 0."""
    # The factor is 1 / ln 2. Adding 1.5 * 2^52 rounds the product to an integer, and leaves it in the low bits.
    cdef double rounded = x * 1.4426950408889634 + 6755399441055744.0
    cdef double k = rounded - 6755399441055744.0
    # Adding k to the exponent, which lies above the 52 bits of the fraction, multiplies by 2^k.
    scale[0] = from_bits(bits(1.0) + (bits(rounded) << 52)) if x > -600.0 else 0.0
    # ln 2 comes in two parts. The first ends in zero bits, so its product with k is exact.
    return (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10 if x > -600.0 else 0.0


cdef inline double _exp_series(double r) noexcept nogil:
    """The Taylor series of e^r, for |r| up to half of ln 2."""
    cdef double r2 = r * r, r4 = r2 * r2
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600)
    return 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))


cdef inline double exp(double x) noexcept nogil:
    """e^x to two units in the last place. It is 0 below -600, so that products stay clear of slow subnormals."""
    cdef double scale, r = _exp_reduce(smaller(x, 600.0), &scale)
    return _exp_series(r) * scale


cdef inline void exp_of_minus_magnitudes(const double* x, Py_ssize_t n, double* out, double* spare) noexcept nogil:
    """e^-|x|, as `exp` gives it. The processor overlaps more turns of two short loops than of one long one."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = _exp_reduce(-fabs(x[i]), &spare[i])
    for i in range(n):
        out[i] = _exp_series(out[i]) * spare[i]


cdef inline double log1p_unit(double x) noexcept nogil:
    """ln(1 + x) for 0 <= x <= 1, as the series of 2 artanh(z) with z = x / (x + 2)."""
    # Above sqrt(2) - 1, take the logarithm of (1 + x) / 2 and add ln 2. Then |z| < 0.172, and ten terms are enough.
    cdef bint halved = x > 0.41421356
    cdef double z = (x - 1.0 if halved else x) / (x + 3.0 if halved else x + 2.0)
    # The floor keeps the powers of a tiny z clear of slow subnormals.
    cdef double s = larger(z * z, 1e-30), s2 = s * s, s4 = s2 * s2
    cdef double low = (2.0 + s * (2.0 / 3)) + s2 * (2.0 / 5 + s * (2.0 / 7))
    cdef double middle = (2.0 / 9 + s * (2.0 / 11)) + s2 * (2.0 / 13 + s * (2.0 / 15))
    return z * (low + s4 * (middle + s4 * (2.0 / 17 + s * (2.0 / 19)))) + (0.6931471805599453 if halved else 0.0)


cdef inline double log2(double x) noexcept nogil:
    """The base-2 logarithm of a normal, positive x: its exponent, plus the logarithm of its mantissa."""
    # The exponent's bits become the low bits of 2^52. Subtracting 2^52 and the bias of 1023 leaves it as a double.
    cdef double exponent = from_bits(bits(x) >> 52 | bits(4503599627370496.0)) - 4503599627371519.0
    return exponent + log1p_unit(from_bits(bits(x) << 12 >> 12 | bits(1.0)) - 1) * 1.4426950408889634


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    """The sum of a * b, or of a if b is NULL."""
    cdef f64x4.Vector lanes[4]  # independent sums, to hide the latency of an addition
    cdef f64x4.Vector term
    cdef double tail = 0
    cdef Py_ssize_t i, j
    for j in range(4):
        lanes[j] = f64x4.fill(0)
    for i in range(0, n - 15, 16):
        for j in range(4):
            term = f64x4.load(a + i + 4 * j)
            lanes[j] = f64x4.add(lanes[j], f64x4.multiply(term, f64x4.load(b + i + 4 * j)) if b else term)
    for i in range(n - n % 16, n):
        tail += a[i] * b[i] if b else a[i]
    return f64x4.total(f64x4.add(f64x4.add(lanes[0], lanes[1]), f64x4.add(lanes[2], lanes[3]))) + tail


cdef inline double total(const double* a, Py_ssize_t n) noexcept nogil:
    return dot(a, NULL, n)


cdef inline double total_magnitude(const double* a, Py_ssize_t n) noexcept nogil:
    cdef f64x4.Vector lanes = f64x4.fill(0)
    cdef double tail = 0
    cdef Py_ssize_t i
    for i in range(0, n - 3, 4):
        lanes = f64x4.add(lanes, f64x4.magnitude(f64x4.load(a + i)))
    for i in range(n - n % 4, n):
        tail += fabs(a[i])
    return f64x4.total(lanes) + tail


cdef inline double peak(const double* a, Py_ssize_t n) noexcept nogil:
    """The largest magnitude. Magnitudes sort as their bits do, and compilers vectorise a maximum of integers."""
    cdef long long best = 0
    cdef Py_ssize_t i
    for i in range(n):
        best = max(best, <long long>bits(fabs(a[i])))
    return from_bits(best)


cdef inline uint64_t key_of(double value) noexcept nogil:
    """An integer that sorts as the value does, with NaN the highest of all. Both zeros get 2^63."""
    cdef long long sign = <long long>bits(value) >> 63, magnitude = <long long>(bits(value) << 1 >> 1)
    return (<uint64_t>1 << 63) + <uint64_t>((magnitude ^ sign) - sign) | -<uint64_t>(value != value)
