# Arithmetic on four doubles at a time. vector.h defines each operation twice, for AVX2 and in portable C, and both
# give the same bits. cimport this module by name, so that a call reads `f64x4.add(a, b)`.
from libc.stdint cimport int8_t


cdef extern from "simd/vector.h" nogil:
    ctypedef struct Vector "fb_f64x4":
        pass
    Vector load "fb_f64x4_load"(const double*)
    void store "fb_f64x4_store"(double*, Vector)
    Vector fill "fb_f64x4_fill"(double)
    Vector of "fb_f64x4_of"(double, double, double, double)
    Vector add "fb_f64x4_add"(Vector, Vector)
    Vector subtract "fb_f64x4_subtract"(Vector, Vector)
    Vector multiply "fb_f64x4_multiply"(Vector, Vector)
    Vector divide "fb_f64x4_divide"(Vector, Vector)
    Vector larger "fb_f64x4_larger"(Vector, Vector)
    Vector magnitude "fb_f64x4_magnitude"(Vector)
    # Reads four pairs of doubles, and writes their first numbers to one vector and their second to the other.
    void unzip "fb_f64x4_unzip"(const double*, const double*, const double*, const double*, Vector*, Vector*)
    # Chooses in each lane by the sign bit of `sign`.
    Vector where "fb_f64x4_where"(Vector sign, Vector negative, Vector positive)
    # Widens four bytes, for `where`. Only the sign bits of the result have a meaning.
    Vector signs "fb_f64x4_signs"(const int8_t*)


cdef inline double total(Vector a) noexcept nogil:
    """The sum of the lanes, in an order that is the same on every vector path."""
    cdef double lanes[4]
    store(lanes, a)
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
