"""Draws samples of rows.

A bootstrap sample comes straight from a NumPy bit generator, as the number of times that each row was drawn, so
no list of row indices is ever made.
"""
import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, uint32_t, uint64_t

from fastboost._core.common.hashing cimport mixed


cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint32_t (*next_uint32)(void*) noexcept nogil
        double (*next_double)(void*) noexcept nogil


def add_draws(bit_generator, Py_ssize_t n_draws, int32_t[::1] counts):
    """Draw from `len(counts)` rows, uniformly and with replacement, and count each draw."""
    cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    cdef uint32_t n = <uint32_t>counts.shape[0]
    if n == 0:
        raise ValueError("there is nothing to draw from")
    # This is Lemire's method. The high half of a random word times n is the row. Some rows would get one word more
    # than others, so the 2^32 mod n products with the smallest low halves are drawn again.
    cdef uint32_t biased = (0 - n) % n
    cdef uint64_t product
    with bit_generator.lock, nogil:
        while n_draws > 0:
            product = <uint64_t>source.next_uint32(source.state) * n
            if <uint32_t>product >= biased:
                counts[product >> 32] += 1
                n_draws -= 1


cdef class WeightedDraws:
    """Draws with replacement, in proportion to some weights, by Walker's alias method.

    A row is drawn uniformly. It keeps the draw with the chance `kept`, and otherwise hands it to its one alias.
    """

    cdef double[::1] kept
    cdef int32_t[::1] aliases

    def __init__(self, weights):
        cdef Py_ssize_t light, heavy, i, n = len(weights), n_light = 0, first_heavy = n
        # Rows lighter than the mean are stacked from the front, and the heavy ones from the back.
        cdef int32_t[::1] waiting = np.empty(n, np.int32)
        self.kept, self.aliases = weights * (n / weights.sum()), np.arange(n, dtype=np.int32)
        for i in range(n):
            if self.kept[i] < 1:
                waiting[n_light], n_light = <int32_t>i, n_light + 1
            else:
                waiting[first_heavy - 1], first_heavy = <int32_t>i, first_heavy - 1
        # Each light row hands what it lacks to a heavy row, which may then become light itself.
        while n_light and first_heavy < n:
            light, heavy, n_light = waiting[n_light - 1], waiting[first_heavy], n_light - 1
            self.aliases[light] = <int32_t>heavy
            self.kept[heavy] -= 1 - self.kept[light]
            if self.kept[heavy] < 1:
                waiting[n_light], n_light, first_heavy = <int32_t>heavy, n_light + 1, first_heavy + 1

    def counts(self, bit_generator, Py_ssize_t n_draws):
        """How often each row comes up in `n_draws` draws."""
        cdef bitgen_t* source = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
        cdef int32_t[::1] counts = np.zeros(self.kept.shape[0], np.int32)
        cdef Py_ssize_t row, n = counts.shape[0]
        cdef double drawn
        with bit_generator.lock, nogil:
            for _ in range(n_draws):
                drawn = source.next_double(source.state) * n
                row = min(<Py_ssize_t>drawn, n - 1)
                # The fraction of `drawn` is a second uniform number. A branch on it would often be mispredicted.
                counts[row + (self.aliases[row] - row) * (drawn - row >= self.kept[row])] += 1
        return counts.base


def draw_spread(uint64_t seed, Py_ssize_t population, Py_ssize_t size):
    """Draw `size` rows without replacement, in rising order, at a cost that goes by `size` alone.

    The rows are cut into that many runs, and one row is drawn from each. The runs go round from a random start, so that
    every row has the same chance, although some runs are a row longer than others.
    """
    if not 0 < size <= population < 2**31:
        raise ValueError(f"cannot draw {size} of {population} rows")
    cdef int32_t[::1] drawn = np.empty(size, np.int32)
    cdef Py_ssize_t i, length, excess = 0, n_unwrapped = 0, start = mixed(~seed) % <uint64_t>population
    cdef Py_ssize_t shortest = population // size, n_longer = population % size, row
    cdef bint is_longer
    with nogil:
        for i in range(size):
            is_longer = excess + n_longer >= size
            length, excess = shortest + is_longer, excess + n_longer - size * is_longer
            row = start + <Py_ssize_t>((mixed(seed + i) >> 32) * length >> 32)
            drawn[i] = <int32_t>(row if row < population else row - population)
            start, n_unwrapped = start + length, n_unwrapped + (row < population)
    return np.concatenate([drawn.base[n_unwrapped:], drawn.base[:n_unwrapped]])
