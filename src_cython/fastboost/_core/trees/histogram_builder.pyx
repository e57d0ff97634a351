"""The rows of a binned table: rounding their statistics, partitioning them, and adding them up into histograms.

The rows are cut into one shard for each thread. A thread rounds, partitions and counts its own shard, so the rows stay
in its cache for the whole fit. The threads' partial histograms are then added, with the columns shared out. A cluster's
workers are larger shards, and their histograms are added in turn. Where adding would cost more than counting, as in
small nodes and wide tables, the threads share out the columns from the start.
"""
import numpy as np

cimport cython
from libc.string cimport memcmp, memcpy, memset

from fastboost._core.stumps.columns cimport ROW_MASK
from fastboost._core.trees.histograms cimport (
    AT_ONCE, PACKED_AT_ONCE, PACKED_STRIDE, RowSource, add_entries, add_full, add_packed, all_in_bin, flush_packed,
)
from fastboost._core.trees.partition cimport merge_rows, partition_rows
from fastboost._core.trees.rounding cimport round_rows, units_for
from fastboost._core.trees.splitter cimport share_out
from fastboost._core.trees.words cimport PACKED, PACKED_ROWS, add_words, clear_bin, subtract_words


cdef enum:
    PANEL_COLUMNS = 64  # at most, as in fastboost.binning.bin_table
    SHARD_ROWS = 2048  # the fewest that are worth a thread
    SHARED_ROWS = 512  # a node with fewer is partitioned in less time than waking other threads takes
    BLOCK_ROWS = 4096  # that go through all of a panel's columns, so that their bins come from memory once

cdef struct RowJob:
    void* builder
    Node* node
    bint lists_rows
    const int32_t* rows  # for the root; NULL stands for all
    Py_ssize_t n
    int n_partials
    bint is_shared  # among threads; else the shards go one after another

cdef struct PartitionJob:
    void* builder
    Node** nodes
    Py_ssize_t n, column
    const uint8_t* goes_left


cdef void list_task(void* job, Py_ssize_t shard, int worker) noexcept nogil:
    (<HistogramBuilder>(<RowJob*>job).builder).list_rows((<RowJob*>job).node, NULL, 0, shard)


cdef void round_task(void* job, Py_ssize_t shard, int worker) noexcept nogil:
    (<HistogramBuilder>(<RowJob*>job).builder).round_shard(job, shard, worker)


cdef void partition_task(void* context, Py_ssize_t shard, int worker) noexcept nogil:
    cdef const PartitionJob* job = <PartitionJob*>context
    cdef Py_ssize_t i
    for i in range(job.n):
        (<HistogramBuilder>job.builder).partition_shard(job.nodes[i], job.column, job.goes_left, shard, worker)


cdef void count_task(void* context, Py_ssize_t index, int worker) noexcept nogil:
    cdef const RowJob* job = <RowJob*>context
    (<HistogramBuilder>job.builder).count_partial(job.node, job.n_partials, index, worker)


cdef inline Py_ssize_t count_below(const int32_t* rows, Py_ssize_t n, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0
    while low < n:
        middle = (low + n) // 2
        if rows[middle] < row:
            low = middle + 1
        else:
            n = middle
    return low


cdef const void* address_of(array):
    cdef const uint8_t[::1] memory = array.reshape(-1).view(np.uint8)
    return &memory[0] if memory.shape[0] else NULL


@cython.final
cdef class HistogramBuilder:
    def __init__(self, table, all_reduce):
        """`table` is a `fastboost.binning.bin_table.BinTable`. `all_reduce` is None, or sums over a cluster."""
        self.arrays, self.all_reduce = [table], all_reduce
        self.n_rows, self.n_columns = table.n_rows, len(table.columns) - 1
        self.columns, self.by_column, self.by_row = <BinColumn*>address_of(table.columns), table.by_column, table.by_row
        self.panels, self.n_panels = <Chunk*>address_of(table.panels), len(table.panels)
        if table.sparse:
            self.row_starts, self.row_entries, self.column_starts, self.column_rows, self.column_bins = table.sparse
        self.rows, self.spare_rows = np.empty((2, self.n_rows + 1), np.int32)
        self.last_units = Units(1, 1, 1)

    cdef prepare(self, Splitter splitter, WordLayout words):
        cdef int worker, n_threads = splitter.n_threads
        chunks = self.arrays[0].chunks(n_threads)
        self.arrays.append(chunks)
        self.chunks, self.n_chunks = <Chunk*>address_of(chunks), len(chunks)
        self.tree, self.words, self.cancellation = splitter.tree, words, splitter.cancellation
        self.n_words = self.columns[self.n_columns].start * <Py_ssize_t>words.per_bin
        self.n_shards = <int>max(1, min(n_threads, self.n_rows // SHARD_ROWS))
        self.state_size = sizeof(HistogramState) + words.per_bin * sizeof(uint64_t) + self.n_shards * sizeof(Segment)
        self.row_words = <uint64_t*>splitter.reserve(self.n_rows * words.per_row * sizeof(uint64_t))
        self.shard_magnitudes = <Magnitudes*>splitter.reserve(n_threads * sizeof(Magnitudes))
        self.shard_totals = <uint64_t*>splitter.reserve(n_threads * (words.per_bin + 8) * sizeof(uint64_t))
        # With enough panels to share out, no thread needs a histogram of its own.
        if self.n_shards > 1 and self.by_row is not None and self.n_panels < 2 * n_threads:
            self.partial_histograms = <uint64_t*>splitter.reserve(self.n_shards * self.n_words * sizeof(uint64_t))
        self.own = <BuilderWorkspace*>splitter.reserve(n_threads * sizeof(BuilderWorkspace))
        for worker in range(n_threads):
            if words.form == PACKED:
                self.own[worker].packed_bins = <uint64_t*>splitter.reserve(PANEL_COLUMNS * PACKED_STRIDE * 8)
            if self.by_column is None:
                self.own[worker].sparse_column = <uint8_t*>splitter.reserve(self.n_rows)

    cdef void add_over_workers(self, void* numbers, Py_ssize_t n, bint are_words) noexcept nogil:
        if self.all_reduce is not None:  # a function that may take the GIL always does, so that part stands apart
            self.exchange(numbers, n, are_words)

    cdef void exchange(self, void* numbers, Py_ssize_t n, bint are_words) noexcept with gil:
        try:
            self.all_reduce(np.asarray(<uint64_t[:n]>numbers).view(np.uint64 if are_words else float))
        except BaseException as error:
            self.cancellation.set(error)

    # Listing and rounding rows

    cdef Py_ssize_t shard_start(self, Py_ssize_t shard) noexcept nogil:
        """Shards begin at multiples of 64 rows, so that no two share a cache line."""
        return self.n_rows if shard == self.n_shards else self.n_rows * shard // self.n_shards // 64 * 64

    cdef void list_rows(self, Node* root, const int32_t* rows, Py_ssize_t n, Py_ssize_t shard) noexcept nogil:
        cdef Py_ssize_t i, first, start = self.shard_start(shard), end = self.shard_start(shard + 1)
        cdef int32_t* out = &self.rows[0]
        if rows:
            first = count_below(rows, n, start)
            end = start + count_below(rows, n, end) - first
            memcpy(out + start, rows + first, (end - start) * sizeof(int32_t))
        else:
            for i in range(start, end):
                out[i] = <int32_t>i
        segments_of(root, self.words)[shard] = Segment(<int32_t>start, <int32_t>(end - start))

    cdef void list_all_rows(self, Node* root, int n_threads) noexcept nogil:
        cdef RowJob job
        job.builder, job.node = <void*>self, root
        share_out(list_task, &job, self.n_shards, 0, n_threads)

    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n, int n_threads) noexcept nogil:
        cdef RowJob job
        job.builder, job.node, job.lists_rows, job.rows, job.n = <void*>self, root, True, rows, n
        state_of(root).units = self.last_units
        self.round_node(&job, 0, n_threads)
        self.last_units = state_of(root).units

    cdef void round_again(self, Node* node, int worker, int n_threads) noexcept nogil:
        """Give a node the units that suit its own rows."""
        cdef RowJob job
        job.builder, job.node, job.lists_rows = <void*>self, node, False
        self.round_node(&job, worker, n_threads)

    cdef void round_node(self, void* context, int worker, int n_threads) noexcept nogil:
        """The right units show only once the rows have been read. They are usually those of the last tree, so the
        rows are rounded to the units that the node has, and once more if those were wrong."""
        cdef RowJob* job = <RowJob*>context
        cdef HistogramState* state = state_of(job.node)
        cdef uint64_t* totals = totals_of(job.node)
        cdef Magnitudes whole, part
        cdef Units units
        cdef int attempt, shard, place
        job.is_shared = n_threads > 1
        for attempt in range(2):
            if job.is_shared:
                share_out(round_task, job, self.n_shards, worker, n_threads)
            whole = Magnitudes(0, 0, 0, 0)
            clear_bin(totals, self.words.per_bin)
            for shard in range(self.n_shards):
                if not job.is_shared:
                    self.round_shard(job, shard, worker)
                place = shard if job.is_shared else worker
                part = self.shard_magnitudes[place]
                whole = Magnitudes(whole.gradient + part.gradient, whole.hessian + part.hessian,
                                   whole.sample_weight + part.sample_weight, whole.n_rows + part.n_rows)
                add_words(totals, self.shard_totals + place * (self.words.per_bin + 8), self.words.per_bin)
            if attempt == 0:
                self.add_over_workers(&whole, 4, False)
                units, state.n_rounded = units_for(self.words, whole), <Py_ssize_t>whole.n_rows
                if memcmp(&units, &state.units, sizeof(Units)) == 0:
                    break
                state.units, job.lists_rows = units, False
        self.add_over_workers(totals, self.words.per_bin, True)

    cdef void round_shard(self, void* context, Py_ssize_t shard, int worker) noexcept nogil:
        cdef const RowJob* job = <RowJob*>context
        cdef Py_ssize_t place = shard if job.is_shared else worker
        cdef Magnitudes magnitudes
        if job.lists_rows:
            self.list_rows(job.node, job.rows, job.n, shard)
        cdef Segment segment = segments_of(job.node, self.words)[shard]
        round_rows(self.words, state_of(job.node).units, &self.tree.statistics, self.tree.layout.n_outputs,
                   &self.rows[segment.start], segment.n, self.row_words,
                   self.shard_totals + place * (self.words.per_bin + 8), &magnitudes)
        self.shard_magnitudes[place] = magnitudes

    cdef void sum_rows(self, Node* node) noexcept nogil:
        """Find a node's totals from its rows."""
        cdef RowSource source = RowSource(self.words, self.row_words, NULL, 0, 0, NULL)
        cdef Segment segment
        cdef int shard
        clear_bin(totals_of(node), self.words.per_bin)
        for shard in range(self.n_shards):
            segment = segments_of(node, self.words)[shard]
            source.rows, source.n = &self.rows[segment.start], segment.n
            add_entries(&source, NULL, NULL, totals_of(node))

    cdef Py_ssize_t n_own_rows(self, const Node* node) noexcept nogil:
        """Its rows on this worker of a cluster."""
        cdef Py_ssize_t shard, n = 0
        for shard in range(self.n_shards):
            n += segments_of(node, self.words)[shard].n
        return n

    # Partitioning

    cdef const uint8_t* bins_of(self, const Node* node, Py_ssize_t column, Py_ssize_t* stride) noexcept nogil:
        """Where to read one column of a dense table. The rows of a small node lie far apart, and are better read by
        row: the same cache lines then serve its other columns, and its children."""
        cdef Py_ssize_t panel
        if self.by_row is None or 64 * node.size > self.n_rows:
            stride[0] = 1
            return &self.by_column[self.columns[column].place, 0]
        panel, stride[0] = column // self.panels[0].end if self.n_panels > 1 else 0, self.by_row.shape[2]
        return &self.by_row[panel, 0, column - self.panels[panel].first]

    cdef void partition(self, Node** nodes, Py_ssize_t n, Py_ssize_t column, const uint8_t* goes_left, int worker,
                        int n_threads) noexcept nogil:
        """Set the children's segments, for nodes that share one split."""
        cdef PartitionJob job = PartitionJob(<void*>self, nodes, n, column, goes_left)
        cdef Py_ssize_t i, size = 0
        for i in range(n):
            size += nodes[i].size
        share_out(partition_task, &job, self.n_shards, worker, n_threads if size >= SHARED_ROWS else 1)

    cdef void partition_shard(self, Node* node, Py_ssize_t column, const uint8_t* goes_left, Py_ssize_t shard,
                              int worker) noexcept nogil:
        cdef Segment segment = segments_of(node, self.words)[shard]
        cdef int32_t* rows = &self.rows[segment.start]
        cdef uint8_t* written = self.own[worker].sparse_column
        cdef const uint8_t* bins = written
        cdef Py_ssize_t i, feature, stride = 1
        if self.by_column is not None:
            bins = self.bins_of(node, column, &stride)
        elif segment.n:
            for i in range(segment.n):
                written[rows[i]] = <uint8_t>self.columns[column].usual_bin
            feature = self.columns[column].first_feature
            for i in range(self.column_starts[feature], self.column_starts[feature + 1]):
                written[self.column_rows[i] & ROW_MASK] = self.column_bins[i]
        cdef int32_t n_left = <int32_t>partition_rows(bins, stride, goes_left, rows,
                                                      &self.spare_rows[segment.start], segment.n)
        segments_of(node.children[0], self.words)[shard] = Segment(segment.start, n_left)
        segments_of(node.children[1], self.words)[shard] = Segment(segment.start + n_left, segment.n - n_left)

    cdef void join(self, const Node* node) noexcept nogil:
        """Undo `partition`."""
        cdef Segment segment
        cdef int shard
        for shard in range(self.n_shards):
            segment = segments_of(node, self.words)[shard]
            merge_rows(&self.rows[segment.start], &self.spare_rows[segment.start],
                       segments_of(node.children[0], self.words)[shard].n, segment.n)

    # Counting. A `histogram` is the address of a whole one, of which only the chunk's part need exist.

    cdef int count_by_rows(self, const Node* node, int n_threads) noexcept nogil:
        """If it pays, have the threads count their own rows. Returns the number of partial histograms, or else 0."""
        cdef RowJob job
        # Adding a partial histogram costs about as much as counting one row for each of a column's words.
        cdef Py_ssize_t rows_to_pay = self.n_words // max(self.n_columns, 1) + 128
        job.builder, job.node = <void*>self, <Node*>node
        job.n_partials = <int>min(self.n_shards, n_threads, self.n_own_rows(node) // rows_to_pay)
        if self.partial_histograms == NULL or job.n_partials < 2:
            return 0
        share_out(count_task, &job, job.n_partials * self.n_panels, 0, n_threads)
        return job.n_partials

    cdef void count_partial(self, const Node* node, int n_partials, Py_ssize_t index, int worker) noexcept nogil:
        cdef int part = <int>(index // self.n_panels)
        self.count_chunk(node, self.panels[index % self.n_panels], self.n_shards * part // n_partials,
                         self.n_shards * (part + 1) // n_partials, self.partial_histograms + part * self.n_words,
                         worker)

    cdef void fill_chunk(self, const Node* node, Chunk chunk, int n_partials, uint64_t* histogram,
                         int worker) noexcept nogil:
        """Write a chunk of a node's histogram: by adding the partial ones, or, if there are none, by counting."""
        cdef Py_ssize_t part, start = self.columns[chunk.first].start * <Py_ssize_t>self.words.per_bin
        cdef Py_ssize_t n_words = self.columns[chunk.end].start * <Py_ssize_t>self.words.per_bin - start
        if n_partials == 0:
            self.count_chunk(node, chunk, 0, self.n_shards, histogram, worker)
            return
        memcpy(histogram + start, self.partial_histograms + start, n_words * sizeof(uint64_t))
        for part in range(1, n_partials):
            add_words(histogram + start, self.partial_histograms + part * self.n_words + start, n_words)

    cdef void count_chunk(self, const Node* node, Chunk chunk, int first_shard, int end_shard, uint64_t* histogram,
                          int worker) noexcept nogil:
        cdef RowSource source = RowSource(self.words, self.row_words, NULL, 0, 0, NULL)
        cdef uint64_t* histograms[AT_ONCE]
        cdef const uint8_t* bins
        cdef Segment segment
        cdef Py_ssize_t per_bin = self.words.per_bin, start = self.columns[chunk.first].start * per_bin
        cdef int shard, done, column, j, n
        if self.words.form == PACKED and self.by_row is not None:
            self.count_packed(node, chunk, first_shard, end_shard, histogram, worker)
            return
        memset(histogram + start, 0, (self.columns[chunk.end].start * per_bin - start) * sizeof(uint64_t))
        for shard in range(first_shard, end_shard):
            segment = segments_of(node, self.words)[shard]
            for done in range(0, segment.n, 1024):  # a block's words stay in cache over the passes
                source.rows, source.n = &self.rows[segment.start + done], min(1024, segment.n - done)
                if self.by_row is None:
                    add_entries(&source, &self.row_starts[chunk.panel, 0], &self.row_entries[0], histogram)
                    continue
                for column in range(chunk.first, chunk.end, 4):
                    n = min(<int>AT_ONCE, chunk.end - column)
                    for j in range(n):
                        histograms[j] = histogram + self.columns[column + j].start * per_bin
                    bins = &self.by_row[chunk.panel, 0, column - self.panels[chunk.panel].first]
                    add_full(n, False, &source, &bins, self.by_row.shape[2], histograms, NULL)
        if self.by_row is None:
            self.fill_usual_bins(node, chunk, histogram)

    cdef void count_packed(self, const Node* node, Chunk chunk, int first_shard, int end_shard, uint64_t* histogram,
                           int worker) noexcept nogil:
        cdef RowSource source = RowSource(self.words, self.row_words, NULL, 0, 0, NULL)
        cdef const uint8_t* bins = &self.by_row[chunk.panel, 0, chunk.first - self.panels[chunk.panel].first]
        cdef Segment segment
        cdef int shard, done, turn, first, end, n_columns = chunk.end - chunk.first
        cdef int n_passes = (n_columns - 1) // PACKED_AT_ONCE + 1, room = PACKED_ROWS
        cdef bint has_flushed = False
        for shard in range(first_shard, end_shard):
            segment, done = segments_of(node, self.words)[shard], 0
            while done < segment.n:
                if room == 0:
                    self.flush(chunk, has_flushed, histogram, worker)
                    room, has_flushed = PACKED_ROWS, True
                source.rows, source.n = &self.rows[segment.start + done], min(<int>BLOCK_ROWS, room, segment.n - done)
                source.n_listed = segment.n - done
                for turn in range(n_passes):
                    first, end = n_columns * turn // n_passes, n_columns * (turn + 1) // n_passes
                    add_packed(end - first, &source, bins + first, self.by_row.shape[2],
                               self.own[worker].packed_bins + first * PACKED_STRIDE)
                done, room = done + <int>source.n, room - <int>source.n
        self.flush(chunk, has_flushed, histogram, worker)

    cdef void flush(self, Chunk chunk, bint adds, uint64_t* histogram, int worker) noexcept nogil:
        cdef uint64_t* packed = self.own[worker].packed_bins
        cdef Py_ssize_t column, start, n_bins
        for column in range(chunk.first, chunk.end):
            start = self.columns[column].start
            n_bins = self.columns[column + 1].start - start
            if adds:  # a constant argument, so that each loop is compiled for it
                flush_packed(True, packed, n_bins, self.words, histogram + 2 * start)
            else:
                flush_packed(False, packed, n_bins, self.words, histogram + 2 * start)
            packed += PACKED_STRIDE

    cdef void fill_usual_bins(self, const Node* node, Chunk chunk, uint64_t* histogram) noexcept nogil:
        """A sparse table lists no entry in a column's usual bin. That bin is the rest of the node."""
        cdef Py_ssize_t column, i, per_bin = self.words.per_bin
        cdef uint64_t listed[8]
        cdef uint64_t* bins
        cdef uint64_t* usual
        for column in range(chunk.first, chunk.end):
            bins = histogram + self.columns[column].start * per_bin
            usual = bins + self.columns[column].usual_bin * per_bin
            if per_bin == 2:  # four bins at a time
                clear_bin(listed, 8)
                for i in range(0, 2 * self.columns[column].n_bins, 8):
                    add_words(listed, bins + i, 8)
                for i in range(2):
                    usual[i] = totals_of(node)[i] - (listed[i] + listed[2 + i] + listed[4 + i] + listed[6 + i])
                continue
            memcpy(usual, totals_of(node), per_bin * sizeof(uint64_t))
            for i in range(self.columns[column].n_bins):
                if i != self.columns[column].usual_bin:
                    subtract_words(usual, bins + i * per_bin, per_bin)

    cdef void count_columns(self, const Node* node, const int32_t* columns, int n, WordLayout words,
                            const int32_t* class_places, uint64_t** histograms, int8_t* seen) noexcept nogil:
        """Add a node to the histograms of a few columns of a dense table, and flag the bins that it has."""
        cdef RowSource source = RowSource(words, self.row_words, NULL, 0, 0, class_places)
        cdef const uint8_t* bins[AT_ONCE]
        cdef Segment segment
        cdef Py_ssize_t j, stride = 1
        for j in range(n):
            bins[j] = self.bins_of(node, columns[j], &stride)
        for j in range(self.n_shards):
            segment = segments_of(node, self.words)[j]
            source.rows, source.n = &self.rows[segment.start], segment.n
            add_full(n, True, &source, bins, stride, histograms, seen)

    cdef bint is_constant(self, const Node* node, Py_ssize_t column) noexcept nogil:
        cdef const Segment* segments = segments_of(node, self.words)
        cdef Py_ssize_t stride, shard = 0
        cdef const uint8_t* bins = self.bins_of(node, column, &stride)
        while segments[shard].n == 0:
            shard += 1
        cdef uint8_t bin = bins[self.rows[segments[shard].start] * stride]
        for shard in range(self.n_shards):
            if not all_in_bin(bin, bins, stride, &self.rows[segments[shard].start], segments[shard].n):
                return False
        return True
