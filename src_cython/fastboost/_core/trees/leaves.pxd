# Passes over a grown tree's rows: which leaf each row is in, and the leaves' true sums. A splitter may search rounded
# sums, but leaf values come from these. The order of the additions does not depend on the number of threads.
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memset

from fastboost._core.common.criteria cimport reads_hessian
from fastboost._core.common.thread_pool cimport run
from fastboost._core.simd.vector cimport add_pair
from fastboost._core.trees.node cimport Node, TreeSettings, fetch_ahead
from fastboost._core.trees.splitter cimport Splitter
from fastboost._core.trees.sums cimport RowStatistics, add_rows, clear
from fastboost._core.trees.targets cimport Targets


cdef enum:
    FEW_LEAVES = 256  # up to here, a block's sums for all the leaves stay in the fastest cache
    BLOCK_ROWS = 16384

cdef struct LeafJob:
    void* splitter  # the root's
    Node** leaves
    Py_ssize_t n_leaves, batch
    uint16_t* leaf_of_row
    double* block_sums  # for each block and leaf: the pair, and the sample weight
    void* targets  # NULL, or the `Targets` that the tree was fitted to


cdef inline void _label_shard(void* context, Py_ssize_t shard, int worker) noexcept nogil:
    cdef const LeafJob* job = <LeafJob*>context
    cdef uint16_t* leaf_of_row = job.leaf_of_row
    cdef const int32_t* rows
    cdef Py_ssize_t leaf, i, n, n_rows
    for leaf in range(job.n_leaves):
        rows = (<Splitter>job.leaves[leaf].splitter).rows_of(job.leaves[leaf], <int>shard, &n)
        n_rows = n  # a copy that the loop can keep in a register
        for i in range(n_rows):
            leaf_of_row[rows[i]] = <uint16_t>leaf


cdef inline void label_rows(LeafJob* job) noexcept nogil:
    run(_label_shard, job, (<Splitter>job.splitter).n_shards, (<Splitter>job.splitter).n_threads)


cdef inline void _sum_leaves(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const LeafJob* job = <LeafJob*>context
    cdef const TreeSettings* tree = (<Splitter>job.splitter).tree
    cdef const double* sample_weight = tree.statistics.sample_weight
    cdef const int32_t* rows
    cdef Node* leaf
    cdef Py_ssize_t i, k, n
    cdef double weight
    cdef int shard
    for k in range(index * job.batch, min((index + 1) * job.batch, job.n_leaves)):
        fetch_ahead(job.leaves, k, 1, job.n_leaves)
        leaf, weight = job.leaves[k], 0
        if job.targets:
            (<Targets>job.targets).sum_leaf(leaf)
            continue
        clear(tree.layout.form, tree.layout.width, leaf.sums)
        for shard in range((<Splitter>leaf.splitter).n_shards):
            rows = (<Splitter>leaf.splitter).rows_of(leaf, shard, &n)
            add_rows(&tree.layout, &tree.statistics, rows, n, leaf.sums,
                     (<Splitter>job.splitter).workspaces[worker].left)
            if sample_weight:
                for i in range(n):
                    weight += sample_weight[rows[i]]
            else:
                weight += n
        leaf.sample_weight = weight


cdef inline void sum_by_leaf(LeafJob* job, int n_threads) noexcept nogil:
    """Go through each leaf's own rows."""
    job.batch = job.n_leaves // (16 * n_threads) + 1
    run(_sum_leaves, job, (job.n_leaves - 1) // job.batch + 1, n_threads)


cdef inline void _add_to_leaf(bint is_newton, const RowStatistics* statistics, Py_ssize_t row,
                              double* sums) noexcept nogil:
    cdef double gradient = statistics.gradient[row]
    if is_newton:
        add_pair(sums, gradient, statistics.hessian[row])
    else:
        add_pair(sums, (fabs(gradient) + gradient) / 2, (fabs(gradient) - gradient) / 2)


cdef inline void _add_block(bint is_newton, RowStatistics statistics, const uint16_t* leaf_of_row, Py_ssize_t start,
                            Py_ssize_t end, double* sums) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(start, end - 3, 4):
        for j in range(4):
            _add_to_leaf(is_newton, &statistics, i + j, sums + 8 * leaf_of_row[i + j] + 2 * j)
    for i in range(end - (end - start) % 4, end):
        _add_to_leaf(is_newton, &statistics, i, sums + 8 * leaf_of_row[i])


cdef inline void _sum_block(void* context, Py_ssize_t block, int worker) noexcept nogil:
    """A leaf has four copies of its sums, taken by turns, so that neighbours in one leaf do not wait for each other."""
    cdef const LeafJob* job = <LeafJob*>context
    cdef const TreeSettings* tree = (<Splitter>job.splitter).tree
    cdef const double* sample_weight = tree.statistics.sample_weight
    cdef Py_ssize_t i, j, start = block * BLOCK_ROWS, end = min(start + BLOCK_ROWS, (<Splitter>job.splitter).n_rows)
    cdef double* out = job.block_sums + 3 * block * job.n_leaves
    cdef double sums[8 * FEW_LEAVES]
    memset(sums, 0, 8 * job.n_leaves * sizeof(double))
    if reads_hessian(tree.layout.kind):  # a constant argument, so that each loop is compiled for it
        _add_block(True, tree.statistics, job.leaf_of_row, start, end, sums)
    else:
        _add_block(False, tree.statistics, job.leaf_of_row, start, end, sums)
    for i in range(job.n_leaves):
        for j in range(2):
            out[3 * i + j] = (sums[8 * i + j] + sums[8 * i + 2 + j]) + (sums[8 * i + 4 + j] + sums[8 * i + 6 + j])
    memset(sums, 0, 4 * job.n_leaves * sizeof(double))
    if sample_weight:
        for i in range(start, end):
            sums[4 * job.leaf_of_row[i] + (i & 3)] += sample_weight[i]
    for i in range(job.n_leaves):
        out[3 * i + 2] = (sums[4 * i] + sums[4 * i + 1]) + (sums[4 * i + 2] + sums[4 * i + 3])


cdef inline void sum_by_row(LeafJob* job, int n_threads) noexcept nogil:
    """Go through all the rows in order, which reads memory once. This is for the gradient's pairs in few leaves."""
    cdef const TreeSettings* tree = (<Splitter>job.splitter).tree
    cdef Py_ssize_t block, k, n, n_blocks = ((<Splitter>job.splitter).n_rows - 1) // BLOCK_ROWS + 1
    cdef const double* part
    cdef Node* leaf
    cdef int shard
    run(_sum_block, job, n_blocks, n_threads)
    for k in range(job.n_leaves):
        leaf = job.leaves[k]
        clear(tree.layout.form, tree.layout.width, leaf.sums)
        leaf.sample_weight = 0
        for block in range(n_blocks):
            part = job.block_sums + 3 * (block * job.n_leaves + k)
            add_pair(leaf.sums, part[0], part[1])
            leaf.sample_weight += part[2]
        if tree.statistics.sample_weight == NULL:
            for shard in range((<Splitter>leaf.splitter).n_shards):
                (<Splitter>leaf.splitter).rows_of(leaf, shard, &n)
                leaf.sample_weight += n
