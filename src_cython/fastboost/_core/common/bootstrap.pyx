"""Bootstrap samples as counts, drawn straight from a NumPy bit generator."""
import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint32_t (*next_uint32)(void*) noexcept nogil
        double (*next_double)(void*) noexcept nogil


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


cdef class WeightedDraws:
    """Draws with replacement, in proportion to some weights, by Walker's alias method.

    Each place keeps a uniform draw with some chance, and otherwise hands it to one other place.
    """

    cdef double[::1] kept
    cdef int32_t[::1] others

    def __init__(self, weights):
        cdef Py_ssize_t light, heavy, i, n = len(weights), n_light = 0, first_heavy = n
        cdef int32_t[::1] waiting = np.empty(n, np.int32)  # the light places from the front, the heavy from the back
        self.kept, self.others = weights * (n / weights.sum()), np.arange(n, dtype=np.int32)
        for i in range(n):
            if self.kept[i] < 1:
                waiting[n_light], n_light = <int32_t>i, n_light + 1
            else:
                waiting[first_heavy - 1], first_heavy = <int32_t>i, first_heavy - 1
        while n_light and first_heavy < n:
            light, heavy, n_light = waiting[n_light - 1], waiting[first_heavy], n_light - 1
            self.others[light] = <int32_t>heavy
            self.kept[heavy] -= 1 - self.kept[light]
            if self.kept[heavy] < 1:
                waiting[n_light], n_light, first_heavy = <int32_t>heavy, n_light + 1, first_heavy + 1

    def counts(self, bit_generator, Py_ssize_t n_draws):
        cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
        cdef int32_t[::1] counts = np.zeros(self.kept.shape[0], np.int32)
        cdef Py_ssize_t place, n = counts.shape[0]
        cdef double drawn
        with bit_generator.lock, nogil:
            for _ in range(n_draws):
                drawn = source.next_double(source.state) * n
                place = min(<Py_ssize_t>drawn, n - 1)
                counts[place + (self.others[place] - place) * (drawn - place >= self.kept[place])] += 1
        return counts.base
