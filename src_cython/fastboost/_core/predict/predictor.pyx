"""What all predictors share: taking an array in any layout or a sparse matrix, and sharing its rows among threads.

One row takes only as long as a few Python operations, so arrays are checked and made through NumPy's C interface.
"""
import numpy as np

cimport numpy as cnp
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastboost._core.common.thread_pool cimport Cancellation, run, run_watched

from fastboost._threads import thread_count

cnp.import_array()

cdef Py_ssize_t THREAD_COST = 30000  # nanoseconds of work that make a second thread worth waking
cdef Py_ssize_t POLL_COST = 30_000_000  # nanoseconds of work between looks for Ctrl-C
cdef Py_ssize_t GIL_COST = 2000  # nanoseconds of work that are worth handing the interpreter to another thread
cdef Py_ssize_t BATCH_ROWS = 64  # from here on, `for_batches` is the quicker predictor

cdef struct PredictionJob:
    void* predictor
    InputTable X
    char* scratch  # each worker has `scratch_stride` bytes, with room for a block's scores at `score_offset`
    Py_ssize_t block_rows, scratch_stride, score_offset
    double* scores  # the result is one of these two, and the other is NULL
    Py_ssize_t* winners
    void* cancellation  # NULL if the job is short
    Py_ssize_t poll_blocks


cdef void score_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef PredictionJob* job = <PredictionJob*>context
    cdef Py_ssize_t i, k, best, width = (<Predictor>job.predictor).n_outputs
    cdef Py_ssize_t start = block * job.block_rows
    cdef Py_ssize_t n = min(job.block_rows, job.X.cells.n_rows - start)
    cdef char* scratch = job.scratch + worker * job.scratch_stride
    cdef double* scores = job.scores + start * width if job.scores else <double*>(scratch + job.score_offset)
    if job.cancellation:
        if worker == 0 and block % job.poll_blocks == 0:  # only the calling thread can notice a signal
            (<Cancellation>job.cancellation).poll()
        if (<Cancellation>job.cancellation).is_set:
            return
    (<Predictor>job.predictor).score_block(&job.X, start, n, scratch, scores)
    if job.winners:
        for i in range(n):
            best = width == 1 and scores[i] > 0
            for k in range(1, width):
                if scores[i * width + k] > scores[i * width + best]:
                    best = k
            job.winners[start + i] = best


cdef class Predictor:
    """Immutable once built, so any number of threads may share one."""

    cdef take_model(self, model):
        self.n_features, self.n_outputs, self.base_scores = model.n_features, model.n_outputs, model.base_scores

    cdef void start_scores(self, Py_ssize_t n, double* scores) noexcept nogil:
        """Give `n` rows the base scores. Each copy doubles the number of rows that have them."""
        cdef Py_ssize_t i, done = self.n_outputs, size = n * self.n_outputs
        for i in range(done):
            scores[i] = self.base_scores[i]
        while done < size:
            memcpy(scores + done, scores, min(done, size - done) * sizeof(double))
            done *= 2

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        """Write the scores of `n` rows, from row `start` on."""

    cdef void clear(self, Py_ssize_t n_rows, void* scratch) noexcept nogil:
        """Prepare the scratch space for sparse rows, once for all the blocks."""

    def scores(self, X, n_jobs):
        """The scores, a row for each row of X, or None if X is not a plain float matrix of the right width."""
        return self.evaluate(X, n_jobs, False)

    def winners(self, X, n_jobs):
        """Likewise, the index of each row's highest score. A lone score gives 1 if it is positive, else 0."""
        return self.evaluate(X, n_jobs, True)

    def sparse_scores(self, X, cnp.ndarray entries, const int32_t[::1] slots, n_jobs):
        """The scores of a CSR matrix of the right width, or None if a row lists its columns out of order, or twice.

        `entries` are its data as contiguous floats, and `slots` holds each feature's place in `features`, or -1.
        """
        cdef const int64_t[::1] starts = np.ascontiguousarray(X.indptr, np.int64)
        indices = X.indices if X.indices.itemsize <= 4 else X.indices.clip(-1, self.n_features)  # so that none wraps
        cdef const int32_t[::1] columns = np.ascontiguousarray(indices, np.int32)
        cdef Py_ssize_t row, i, n_rows = X.shape[0], n_entries = min(columns.shape[0], len(entries))
        cdef bint is_sound = starts.shape[0] == n_rows + 1, is_ordered = True
        for row in range(n_rows):
            is_sound = is_sound and 0 <= starts[row] <= starts[row + 1] <= n_entries
            if not is_sound:
                break
            for i in range(starts[row], starts[row + 1]):
                is_sound &= <size_t>columns[i] < <size_t>self.n_features
                is_ordered &= i == starts[row] or columns[i - 1] < columns[i]
        if not is_sound:
            raise ValueError("X is a malformed sparse matrix: its indices are out of range")
        cdef Matrix cells = Matrix(entries.data, n_rows, 0, 0, cnp.PyArray_ITEMSIZE(entries) == 4)
        cdef InputTable table
        table.cells, table.starts, table.slots = cells, &starts[0], &slots[0]
        if n_entries:
            table.columns = &columns[0]
        return self.score_all(table, n_jobs, False) if is_ordered else None

    cdef evaluate(self, X, n_jobs, bint winners):
        if not cnp.PyArray_CheckExact(X):
            return None
        cdef cnp.ndarray array = <cnp.ndarray>X
        cdef int kind = cnp.PyArray_TYPE(array)
        if (cnp.PyArray_NDIM(array) != 2 or cnp.PyArray_DIM(array, 1) != self.n_features
                or cnp.PyArray_DIM(array, 0) == 0 or kind not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
                or not cnp.PyArray_ISBEHAVED_RO(array)):
            return None
        cdef Matrix cells = Matrix(array.data, cnp.PyArray_DIM(array, 0), cnp.PyArray_STRIDE(array, 0),
                                   cnp.PyArray_STRIDE(array, 1), kind == cnp.NPY_FLOAT)
        cdef Predictor quickest = self if cells.n_rows < BATCH_ROWS or self.for_batches is None else self.for_batches
        cdef InputTable table
        table.cells, table.starts = cells, NULL
        return quickest.score_all(table, n_jobs, winners)

    cdef score_all(self, InputTable X, n_jobs, bint winners):
        cdef PredictionJob job
        cdef int worker, n_threads = 1
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = X.cells.n_rows, self.n_outputs
        job.predictor, job.X = <void*>self, X
        cdef cnp.ndarray result = cnp.PyArray_EMPTY(2 - winners, shape, cnp.NPY_INTP if winners else cnp.NPY_DOUBLE, 0)
        job.winners = <Py_ssize_t*>cnp.PyArray_DATA(result) if winners else NULL
        job.scores = NULL if winners else <double*>cnp.PyArray_DATA(result)
        if shape[0] > 8 and shape[0] * self.row_cost > THREAD_COST:
            n_threads = thread_count(n_jobs)
        # A block is a multiple of 8 rows. If blocks are few, they are cut so that the threads get equal shares.
        cdef Py_ssize_t n_turns = (shape[0] - 1) // (self.block_rows * n_threads) + 1
        job.block_rows = self.block_rows if n_turns > 4 else (shape[0] - 1) // (8 * n_threads * n_turns) * 8 + 8
        cdef Py_ssize_t n_blocks = (shape[0] - 1) // job.block_rows + 1, padded = job.block_rows
        n_threads = min(n_threads, n_blocks)
        job.score_offset = padded * self.scratch_bytes + self.fixed_bytes
        # Workspaces start on cache lines of 64 bytes, with a spare line between them.
        job.scratch_stride = (job.score_offset + padded * self.n_outputs * sizeof(double) + 127) // 64 * 64
        cdef Cancellation cancellation = Cancellation() if shape[0] * self.row_cost > POLL_COST else None
        job.cancellation = NULL if cancellation is None else <void*>cancellation
        job.poll_blocks = POLL_COST // (job.block_rows * self.row_cost) + 1
        cdef char* memory = <char*>malloc(n_threads * job.scratch_stride + 64)
        if memory == NULL:
            raise MemoryError("no memory for the scratch space of a prediction")
        job.scratch = memory + (-<size_t>memory & 63)
        if X.starts:
            for worker in range(n_threads):
                self.clear(padded, job.scratch + worker * job.scratch_stride)
        if shape[0] * self.row_cost < GIL_COST:
            run(score_block, &job, n_blocks, 1)
        else:
            with nogil:
                run_watched(score_block, &job, n_blocks, n_threads, job.cancellation)
        free(memory)
        if cancellation is not None:
            cancellation.check()
        return result
