"""The one thread pool.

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
    int exchange "fb_exchange"(int*, int)
    int add "fb_add"(int*, int)
    bint replace "fb_replace"(int*, int, int)
    void pause "fb_pause"()
    void give_way "fb_yield"()
    void nap "fb_nap"()
    bint fb_has_avx2()

cdef extern from "Python.h" nogil:
    int attach_to_python "PyGILState_Ensure"()
    void* PyEval_SaveThread()

cdef enum:
    STARTING, IDLE, INVITED, WORKING, ASLEEP

cdef enum:
    SPINS = 16384  # a few tenths of a millisecond
    HEADROOM = 40_000_000  # bytes that must be free beside a new stack; so many that malloc asks the system

cdef struct Seat:
    int state
    int cursor, end  # this worker's share of the tasks; keeping to it keeps its data in its own cache
    PyThread_type_lock wake_up
    char padding[128]

cdef Seat seats[MAX_THREADS]
cdef int busy = 0, n_seats = 1, job_threads = 0
cdef Task job_task
cdef void* job_context


cdef void work(int worker) noexcept nogil:
    cdef int offset, index
    cdef Seat* seat
    for offset in range(job_threads):
        seat = &seats[(worker + offset) % job_threads]
        while load(&seat.cursor) < seat.end:
            index = add(&seat.cursor, 1)
            if index < seat.end:
                job_task(job_context, index, worker)


cdef inline void spin(int count) noexcept nogil:
    if count % 1024 == 1023:
        give_way()
    else:
        pause()


cdef void serve(void* argument) noexcept nogil:
    cdef Seat* seat = <Seat*>argument
    cdef int spins = 0
    PyThread_acquire_lock(seat.wake_up, WAIT_LOCK)
    # CPython crashes if it cannot allocate a thread's state, so that is done now, and the state is kept for good.
    attach_to_python()
    PyEval_SaveThread()
    exchange(&seat.state, IDLE)
    while True:
        if load(&seat.state) == INVITED and replace(&seat.state, INVITED, WORKING):
            work(<int>(seat - seats))
            exchange(&seat.state, IDLE)
            spins = 0
        elif spins < SPINS:
            spin(spins)
            spins += 1
        elif replace(&seat.state, IDLE, ASLEEP):
            PyThread_acquire_lock(seat.wake_up, WAIT_LOCK)
            spins = 0


cdef void hire(int n_threads) noexcept with gil:
    """Start workers. If the system refuses one, or memory is short, the job runs on fewer."""
    global n_seats
    cdef Seat* seat
    cdef void* headroom
    cdef bint started
    while n_seats < n_threads and not sys.is_finalizing():
        seat = &seats[n_seats]
        seat.state, seat.wake_up = STARTING, PyThread_allocate_lock()
        if seat.wake_up == NULL:
            return
        PyThread_acquire_lock(seat.wake_up, WAIT_LOCK)
        headroom = PyMem_RawMalloc(HEADROOM)
        started = headroom != NULL and <long>PyThread_start_new_thread(serve, seat) != -1
        PyMem_RawFree(headroom)
        if not started:
            PyThread_free_lock(seat.wake_up)
            return
        with nogil:
            PyThread_release_lock(seat.wake_up)
            while load(&seat.state) == STARTING:
                give_way()
        n_seats += 1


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
    if n_seats < n_threads:
        hire(n_threads)
    job_task, job_context, job_threads = task, context, min(n_threads, n_seats)
    for worker in range(job_threads):
        seats[worker].cursor = <int>(n_tasks * worker // job_threads)
        seats[worker].end = <int>(n_tasks * (worker + 1) // job_threads)
    for worker in range(1, job_threads):
        if exchange(&seats[worker].state, INVITED) == ASLEEP:
            PyThread_release_lock(seats[worker].wake_up)
    work(0)
    for worker in range(1, job_threads):
        replace(&seats[worker].state, INVITED, IDLE)
        spins = 0
        while load(&seats[worker].state) == WORKING:
            if spins < 8 * SPINS:
                spin(spins)
                spins += 1
            else:
                nap()
                spins += 1
                if cancellation and spins % 64 == 0:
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
    return fb_has_avx2()


def _forget_workers():
    global busy, n_seats
    busy, n_seats = 0, 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
