# Random numbers from a hash. Each draw has a seed of its own, so the order of the draws does not matter.
from libc.stdint cimport uint64_t


cdef inline uint64_t mixed(uint64_t x) noexcept nogil:
    """The SplitMix64 hash."""
    x += 0x9e3779b97f4a7c15ULL
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL
    return x ^ x >> 31
