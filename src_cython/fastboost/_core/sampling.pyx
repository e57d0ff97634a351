"""Bootstrap samples as counts, drawn straight from a NumPy bit generator."""
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint32_t (*next_uint32)(void*) noexcept nogil


def add_draws(bit_generator, Py_ssize_t n_draws, int32_t[::1] counts):
    """Draw from `len(counts)` places, uniformly and with replacement, and count each draw."""
    cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef uint32_t n = <uint32_t>counts.shape[0]
    if n == 0:
        raise ValueError("there is nothing to draw from")
    cdef uint32_t biased = (0 - n) % n  # Lemire's method: products whose low half is below this are redrawn
    cdef uint64_t product
    with bit_generator.lock, nogil:
        while n_draws > 0:
            product = <uint64_t>source.next_uint32(source.state) * n
            if <uint32_t>product >= biased:
                counts[product >> 32] += 1
                n_draws -= 1
