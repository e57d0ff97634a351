"""The thread pool that all kernels share. A job is a function and a number of tasks to call it for.

A boosting round is a handful of jobs of some tens of microseconds, less than a Python pool takes to hand one over.
So workers spin briefly between jobs before they sleep. The caller works too, and never waits for a worker that has
not started: on a busy machine, and inside another job, it simply does all the tasks itself.
"""
import os
import sys

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_start_new_thread, PyThread_type_lock,
)


cdef extern from "common/atomic.h" nogil:
    int load "fb_load"(int*)
    int exchange "fb_exchange"(int*, int)  # returns the old value
    int add "fb_add"(int*, int)  # returns the old value
    bint replace "fb_replace"(int*, int old, int new)  # compare and swap; returns whether it swapped
    void pause "fb_pause"()  # tells the processor that this is a spin loop
    void give_way "fb_yield"()  # lets another thread have the core
    void nap "fb_nap"()  # sleeps for 0.1 to 1 ms
    bint fb_has_avx2()

cdef extern from "Python.h" nogil:
    int attach_to_python "PyGILState_Ensure"()
    void* PyEval_SaveThread()

# A worker's states. The caller makes it INVITED. Then either the worker accepts and is WORKING, or the caller, having
# finished the job without it, sets it back to IDLE. Both use compare and swap, so exactly one of them succeeds.
cdef enum:
    STARTING, IDLE, INVITED, WORKING, ASLEEP

cdef enum:
    SPINS = 16384  # before an idle worker sleeps; they take a few tenths of a millisecond
    SPINS_PER_YIELD = 1024  # if threads outnumber cores, the one that is awaited needs a turn
    CALLER_SPINS = 8 * SPINS  # before the caller takes a job for a long one, and waits in naps
    NAPS_PER_POLL = 64  # a poll for Ctrl-C needs the GIL, so it is rare
    HEADROOM = 40_000_000  # bytes that must be free beside a new stack; so many that malloc asks the system

cdef struct Worker:
    int state
    int cursor, end  # this worker's share of the tasks; keeping to it keeps its data in its own cache
    PyThread_type_lock wake_up
    char padding[128]  # keeps two workers' counters out of one cache line

cdef Worker workers[MAX_THREADS]
cdef int n_workers = 1  # worker 0 is the calling thread
cdef int busy = 0  # the pool runs one job at a time
cdef int job_threads = 0
cdef Task job_task
cdef void* job_context


cdef void work(int worker) noexcept nogil:
    """Do this worker's share of the tasks, then help with what is left of the others' shares."""
    cdef int offset, index
    cdef Worker* slot
    for offset in range(job_threads):
        slot = &workers[(worker + offset) % job_threads]
        while load(&slot.cursor) < slot.end:
            index = add(&slot.cursor, 1)
            if index < slot.end:
                job_task(job_context, index, worker)


cdef inline void spin(int count) noexcept nogil:
    if count % SPINS_PER_YIELD == SPINS_PER_YIELD - 1:
        give_way()
    else:
        pause()


cdef void serve(void* argument) noexcept nogil:
    """The life of a worker's thread."""
    cdef Worker* slot = <Worker*>argument
    cdef int spins = 0
    PyThread_acquire_lock(slot.wake_up, WAIT_LOCK)
    # CPython crashes if it cannot allocate a thread's state, so that is done now, and the state is kept for good.
    attach_to_python()
    PyEval_SaveThread()
    exchange(&slot.state, IDLE)
    while True:
        if load(&slot.state) == INVITED and replace(&slot.state, INVITED, WORKING):
            work(<int>(slot - workers))
            exchange(&slot.state, IDLE)
            spins = 0
        elif spins < SPINS:
            spin(spins)
            spins += 1
        elif replace(&slot.state, IDLE, ASLEEP):
            PyThread_acquire_lock(slot.wake_up, WAIT_LOCK)
            spins = 0


cdef void start_workers(int n_threads) noexcept with gil:
    """Start workers. If the system refuses one, or memory is short, the job runs on fewer."""
    global n_workers
    cdef Worker* slot
    cdef void* headroom
    cdef bint started
    while n_workers < n_threads and not sys.is_finalizing():
        slot = &workers[n_workers]
        slot.state, slot.wake_up = STARTING, PyThread_allocate_lock()
        if slot.wake_up == NULL:
            return
        PyThread_acquire_lock(slot.wake_up, WAIT_LOCK)
        headroom = PyMem_RawMalloc(HEADROOM)
        started = headroom != NULL and <long>PyThread_start_new_thread(serve, slot) != -1
        PyMem_RawFree(headroom)
        if not started:
            PyThread_free_lock(slot.wake_up)
            return
        with nogil:
            PyThread_release_lock(slot.wake_up)
            while load(&slot.state) == STARTING:
                give_way()
        n_workers += 1


cdef class Cancellation:
    """Carries Ctrl-C, or an error in one task, to all the threads of a long job."""

    cdef void poll(self) noexcept nogil:
        with gil:
            try:
                PyErr_CheckSignals()
            except BaseException as error:
                self.set(error)

    def set(self, error):
        with cython.critical_section(self):
            if not self.is_set:
                self.error, self.is_set = error, True

    def check(self):
        if self.is_set:
            raise self.error


cdef void run(Task task, void* context, Py_ssize_t n_tasks, int n_threads) noexcept nogil:
    run_watched(task, context, n_tasks, n_threads, NULL)


cdef void run_watched(Task task, void* context, Py_ssize_t n_tasks, int n_threads, void* cancellation) noexcept nogil:
    """Only the calling thread can notice a signal, so it polls the `Cancellation` while it waits for the others."""
    global job_task, job_context, job_threads
    cdef Py_ssize_t index
    cdef int worker, spins
    n_threads = <int>min(n_threads, n_tasks, MAX_THREADS)
    if n_threads <= 1 or not replace(&busy, 0, 1):
        for index in range(n_tasks):
            task(context, index, 0)
        return
    if n_workers < n_threads:
        start_workers(n_threads)
    job_task, job_context, job_threads = task, context, min(n_threads, n_workers)
    for worker in range(job_threads):
        workers[worker].cursor = <int>(n_tasks * worker // job_threads)
        workers[worker].end = <int>(n_tasks * (worker + 1) // job_threads)
    for worker in range(1, job_threads):
        if exchange(&workers[worker].state, INVITED) == ASLEEP:
            PyThread_release_lock(workers[worker].wake_up)
    work(0)
    for worker in range(1, job_threads):
        replace(&workers[worker].state, INVITED, IDLE)
        spins = 0
        while load(&workers[worker].state) == WORKING:
            if spins < CALLER_SPINS:
                spin(spins)
                spins += 1
            else:
                nap()
                spins += 1
                if cancellation and spins % NAPS_PER_POLL == 0:
                    (<Cancellation>cancellation).poll()
    exchange(&busy, 0)


cdef void call(void* context, Py_ssize_t index, int worker) noexcept with gil:
    function, items, results, cancellation = <tuple>context
    if not (<Cancellation>cancellation).is_set:
        try:
            results[index] = function(items[index])
        except BaseException as error:
            cancellation.set(error)


def parallel_map(function, items, int n_threads, Cancellation cancellation=None):
    """`[function(item) for item in items]` on several threads. The first error stops the rest and is raised."""
    items, cancellation = list(items), cancellation or Cancellation()
    cdef Py_ssize_t n = len(items)
    results = [None] * n
    context = (function, items, results, cancellation)
    with nogil:
        run_watched(call, <void*>context, n, n_threads, <void*>cancellation)
    cancellation.check()
    return results


def has_avx2():
    """Whether this processor can run the AVX2 build of the kernels."""
    return fb_has_avx2()


def _forget_workers():
    """A forked child has none of its parent's threads."""
    global busy, n_workers
    busy, n_workers = 0, 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
