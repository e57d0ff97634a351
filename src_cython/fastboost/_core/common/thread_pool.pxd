# How a kernel runs a job on the thread pool: `run` calls `task(context, index, worker)` for each index below `n_tasks`,
# and returns when all have finished.
cdef enum:
    MAX_THREADS = 256

# `worker` is below the thread count, and no two running tasks of one job share it: it indexes scratch space.
ctypedef void (*Task)(void* context, Py_ssize_t index, int worker) noexcept nogil


cdef class Cancellation:
    cdef bint is_set
    cdef object error
    cdef void poll(self) noexcept nogil


cdef void run(Task task, void* context, Py_ssize_t n_tasks, int n_threads) noexcept nogil
cdef void run_watched(Task task, void* context, Py_ssize_t n_tasks, int n_threads, void* cancellation) noexcept nogil
