"""Growing one tree on many shards of rows. Each shard runs the same grower, on sums that are added over all of them.

Whatever steers the growth must be the same on every shard, so it comes from those sums and never from a shard's rows.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastboost._core.trees.partition cimport Test
from fastboost._core.trees.sums cimport copy, weight_of
from fastboost._core.common.thread_pool cimport run


cdef void tally_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    (<AllReduce>context).tally(index, worker)


cdef inline double rest(double whole, double part) noexcept nogil:
    return whole - part if fabs(whole - part) > 1e-12 * fabs(whole) else 0


@cython.final
cdef class AllReduce:
    def __init__(self, HistogramSplitter splitter, all_reduce, cancellation):
        """`all_reduce` sums an array over the shards, in place. No two features of the splitter may share a column."""
        if splitter.panels is None or splitter.n_columns != splitter.n_features:
            raise ValueError("pooling needs bins that the shards have agreed")
        self.splitter, self.all_reduce, self.cancellation = splitter, all_reduce, cancellation
        self.message = np.empty(MAX_POOLED * (splitter.bins_size + splitter.t.width + 8))

    cdef void pool_root(self, Node* root) noexcept nogil:
        cdef int n_tallied = 0
        self.exchange(self.write(root, True, &self.message[0], &n_tallied), 1)
        self.read(root, True, &self.message[0])

    cdef Py_ssize_t partition(self, Node* node) noexcept nogil:
        """Put a node's cut in terms of values, note its lighter side in `index`, and move this shard's rows."""
        cdef Py_ssize_t feature = node.choice.feature, first = self.splitter.bin_starts[feature]
        cdef int bin, width = self.splitter.t.width, missing = self.splitter.n_bins[feature], n_named = 0
        cdef const double* bins = node.bins + self.splitter.code_starts[feature] * <Py_ssize_t>width
        cdef double left = 0, whole = weight_of(&self.splitter.t, node.tally)
        cdef Test test = self.splitter.test_of(node)
        cdef bint present[256]
        cdef int members[256]
        for bin in range(missing + 1):
            left += (test.keys[bin] <= test.limit) * weight_of(&self.splitter.t, bins + bin * width)
            present[bin] = weight_of(&self.splitter.t, bins + bin * width) > 1e-13 * whole
        node.index = 2 * left > whole
        if not present[missing]:
            node.choice.missing_left, test.keys[missing] = node.index, 0 if node.index else 255
        if self.splitter.categorical[feature]:
            for bin in range(missing):
                test.keys[bin] = test.keys[bin if present[bin] else missing]
                if (test.keys[bin] == 0) != node.choice.missing_left:
                    members[n_named], n_named = <int>self.splitter.lows[first + bin], n_named + 1
            self.splitter.name_categories(node, members, n_named)
        else:
            node.threshold = self.splitter.highs[first + node.choice.cut] if node.choice.cut < missing else INFINITY
        return self.splitter.move_rows(node, &test, self.splitter.n_threads).n_left

    cdef void pool_children(self, Node** parents, int n, int max_depth) noexcept nogil:
        """Sum each lighter child over the shards, with its bins unless at `max_depth`. The other has the rest."""
        cdef double* entry = &self.message[0]
        cdef Node* light
        cdef Node* heavy
        cdef Py_ssize_t k
        cdef int i, n_tallied = 0
        for i in range(n):
            light = parents[i].children[parents[i].index]
            entry = self.write(light, light.depth < max_depth, entry, &n_tallied)
        self.exchange(entry, n_tallied)
        entry = &self.message[0]
        for i in range(n):
            light, heavy = parents[i].children[parents[i].index], parents[i].children[1 - parents[i].index]
            entry = self.read(light, light.depth < max_depth, entry)
            heavy.size = parents[i].size - light.size
            heavy.sample_weight = max(parents[i].sample_weight - light.sample_weight, 0)
            for k in range(self.splitter.t.width):
                heavy.tally[k] = rest(parents[i].tally[k], light.tally[k])
            if light.bins:
                heavy.bins, parents[i].bins = parents[i].bins, NULL
                for k in range(self.splitter.bins_size):
                    heavy.bins[k] = rest(heavy.bins[k], light.bins[k])

    cdef double* write(self, Node* node, bint with_bins, double* entry, int* n_tallied) noexcept nogil:
        """A node's entry in the message: its rows, its sample weight, two blanks, its tally, and room for its bins."""
        self.splitter.gather(node, with_bins and node.n < self.splitter.n_rows, self.splitter.n_threads)
        entry[0], entry[1] = node.n, self.splitter.weigh(&self.splitter.rows[node.start], node.n)
        entry[2] = entry[3] = 0
        copy(self.splitter.t.width, entry + 4, node.tally)
        entry += 4 + self.splitter.t.width
        if with_bins:
            self.tallied[n_tallied[0]], self.targets[n_tallied[0]] = node, entry
            n_tallied[0] += 1
        return entry + with_bins * self.splitter.bins_size

    cdef double* read(self, Node* node, bint with_bins, double* entry) noexcept nogil:
        node.size, node.sample_weight = <Py_ssize_t>entry[0], entry[1]
        copy(self.splitter.t.width, node.tally, entry + 4)
        entry += 4 + self.splitter.t.width
        if with_bins:
            self.splitter.take_bins(node, 0)
        if node.bins:
            memcpy(node.bins, entry, self.splitter.bins_size * sizeof(double))
        return entry + with_bins * self.splitter.bins_size

    cdef void tally(self, Py_ssize_t index, int worker) noexcept nogil:
        cdef Py_ssize_t n_panels = self.splitter.panels.shape[0], i = index // n_panels
        self.splitter.tally_panel(self.tallied[i], index % n_panels, self.targets[i], worker)

    cdef void exchange(self, double* end, int n_tallied) noexcept nogil:
        run(tally_task, <void*>self, n_tallied * self.splitter.panels.shape[0], self.splitter.n_threads)
        with gil:
            try:
                self.all_reduce(self.message.base[:end - &self.message[0]])
            except BaseException as error:
                self.cancellation.set(error)
