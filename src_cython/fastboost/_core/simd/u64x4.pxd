# Arithmetic on four 64-bit words at a time. They wrap on overflow, so they also serve as signed integers. cimport this
# module by name, so that a call reads `u64x4.add(a, b)`.
from libc.stdint cimport uint64_t

from fastboost._core.simd cimport f64x4
from fastboost._core.simd.vector cimport bits


cdef extern from "simd/u64x4.h" nogil:
    ctypedef struct Words "fb_u64x4":
        pass
    Words load "fb_u64x4_load"(const uint64_t*)
    void store "fb_u64x4_store"(uint64_t*, Words)
    Words fill "fb_u64x4_fill"(uint64_t)
    Words add "fb_u64x4_add"(Words, Words)
    Words subtract "fb_u64x4_subtract"(Words, Words)
    Words both "fb_u64x4_both"(Words, Words)  # bitwise and
    Words either "fb_u64x4_either"(Words, Words)  # bitwise or
    Words shift_left "fb_u64x4_shift_left"(Words, Words)  # by less than 64
    Words shift_right "fb_u64x4_shift_right"(Words, Words)  # the same, with zeros coming in
    Words magnitude "fb_u64x4_magnitude"(Words)  # of signed integers
    f64x4.Vector as_doubles "fb_u64x4_as_doubles"(Words)  # the same bits
    # Reads four pairs of words, and writes their first words to one vector and their second to the other.
    void unzip "fb_u64x4_unzip"(const uint64_t*, const uint64_t*, const uint64_t*, const uint64_t*, Words*, Words*)
    # The reverse: the first two pairs, and the last two.
    void zip "fb_u64x4_zip"(Words firsts, Words seconds, Words* low, Words* high)
    void add_two "fb_add_words"(uint64_t* target, const uint64_t* two)  # adds to two neighbours in memory at once

cdef extern from *:
    # 1.5 * 2^52. A double within 2^51 of it holds the difference as an integer in its low bits. So adding it rounds a
    # double and converts it, and the reverse converts an integer, in instructions that every vector unit has.
    const double MAGIC "6755399441055744.0"


cdef inline f64x4.Vector to_doubles(Words a) noexcept nogil:
    """The values of signed integers below 2^51 in magnitude."""
    return f64x4.subtract(as_doubles(add(a, fill(bits(MAGIC)))), f64x4.fill(MAGIC))


cdef inline uint64_t total(Words a) noexcept nogil:
    cdef uint64_t lanes[4]
    store(lanes, a)
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
