# Arithmetic on eight 32-bit integers or floats at a time. Integers wrap on overflow. A comparison gives a mask, whose
# lanes are all ones or zero. cimport this module by name, so that a call reads `i32x8.add(a, b)`.
from libc.stdint cimport int32_t, uint32_t


cdef extern from "simd/i32x8.h" nogil:
    ctypedef struct Ints "fb_ints":
        pass
    ctypedef struct Floats "fb_floats":
        pass
    Ints load "fb_ints_load"(const uint32_t*)
    void store "fb_ints_store"(uint32_t*, Ints)
    Ints fill "fb_ints_fill"(int32_t)
    Ints add "fb_ints_add"(Ints, Ints)
    Ints subtract "fb_ints_subtract"(Ints, Ints)
    Ints multiply "fb_ints_multiply"(Ints, Ints)
    Ints greater "fb_ints_greater"(Ints, Ints)
    Ints both "fb_ints_both"(Ints, Ints)  # bitwise and
    Ints unless "fb_ints_unless"(Ints mask, Ints)  # the second, where the mask is clear
    Ints shift "fb_ints_shift"(Ints, Ints)  # left, by less than 32
    Ints pick "fb_ints_pick"(Ints table, Ints places)  # table[places % 8]
    Ints running "fb_ints_running"(Ints)  # each lane plus all before it
    int signs "fb_ints_signs"(Ints)  # bit i is the sign bit of lane i
    Floats to_floats "fb_ints_to_floats"(Ints)
    Floats load_floats "fb_floats_load"(const float*)
    void store_floats "fb_floats_store"(float*, Floats)
    Floats magnitude "fb_floats_magnitude"(Floats)
    Floats fill_floats "fb_floats_fill"(float)
    Floats add_floats "fb_floats_add"(Floats, Floats)
    Floats multiply_floats "fb_floats_multiply"(Floats, Floats)
    Ints less "fb_floats_less"(Floats, Floats)
