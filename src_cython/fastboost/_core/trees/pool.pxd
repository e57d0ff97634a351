# Memory for items of one size, such as nodes or histograms. A pool serves one thread, and is reused from tree to tree.
from libc.stdlib cimport free, malloc


cdef struct MemoryPool:
    Py_ssize_t item_size, per_block, n_left
    void** first_block  # each block starts with the address of the next
    void** block
    void** returned  # so does each item that was given back
    char padding[80]  # keeps neighbouring threads' pools in different cache lines


cdef inline void open_pool(MemoryPool* pool, Py_ssize_t item_size) noexcept nogil:
    """The pool must be all zero."""
    pool.item_size = (item_size + 63) // 64 * 64
    pool.per_block = max(1, 32768 // pool.item_size)


cdef inline void* take(MemoryPool* pool) noexcept nogil:
    """An item on a cache line's edge, or NULL if there is no memory."""
    cdef void** item = pool.returned
    cdef void*** link
    if item:
        pool.returned = <void**>item[0]
        return item
    if pool.n_left == 0:
        link = <void***>pool.block if pool.block else &pool.first_block
        if link[0] == NULL:
            link[0] = <void**>malloc(pool.per_block * pool.item_size + 64)
            if link[0] == NULL:
                return NULL
            link[0][0] = NULL
        pool.block, pool.n_left = link[0], pool.per_block
    pool.n_left -= 1
    return <char*>pool.block + 64 - (<size_t>pool.block & 63) + pool.n_left * pool.item_size


cdef inline void give_back(MemoryPool* pool, void* item) noexcept nogil:
    """The item may come from another thread's pool."""
    (<void**>item)[0], pool.returned = pool.returned, <void**>item


cdef inline void take_all_back(MemoryPool* pool) noexcept nogil:
    pool.block, pool.returned, pool.n_left = NULL, NULL, 0


cdef inline void free_chain(void*** first) noexcept nogil:
    """Free some blocks, each of which starts with the address of the next."""
    cdef void** block
    while first[0]:
        block = first[0]
        first[0] = <void**>block[0]
        free(block)
