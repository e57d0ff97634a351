"""Finds the rows that repeat in a table, by hashing. Sorting a forest's numbers would take several times as long."""
import numpy as np

from libc.stdint cimport int32_t, uint32_t, uint64_t

from fastboost._core.common.hashing cimport mixed


cdef inline bint are_equal(const uint32_t* first, const uint32_t* second, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n_words):
        if first[k] != second[k]:
            return False
    return True


def distinct_rows(const uint32_t[:, ::1] rows, Py_ssize_t most):
    """The different rows, in the order that they come, and each row's place among them. None if there are more than
    `most`."""
    cdef Py_ssize_t i, k, n_words = rows.shape[1], n_found = 0
    cdef uint64_t slot, mask = (1 << int(2 * most).bit_length()) - 1
    cdef int32_t[::1] slots = np.zeros(mask + 1, np.int32)  # a place plus 1, or 0 if the slot is free
    cdef int32_t[::1] places = np.empty(rows.shape[0], np.int32)
    cdef uint32_t[:, ::1] found = np.empty((most + 1, n_words), np.uint32)
    with nogil:
        for i in range(rows.shape[0]):
            slot = 0
            for k in range(n_words):
                slot = mixed(slot ^ rows[i, k])
            slot &= mask
            while slots[slot] and not are_equal(&found[slots[slot] - 1, 0], &rows[i, 0], n_words):
                slot = (slot + 1) & mask
            if not slots[slot]:
                for k in range(n_words):
                    found[n_found, k] = rows[i, k]
                n_found += 1
                slots[slot] = <int32_t>n_found
                if n_found > most:
                    break
            places[i] = slots[slot] - 1
    return None if n_found > most else (found.base[:n_found], places.base)
