"""Prediction with trees of any size: eight walks at a time, in step and without branches, so that their loads overlap.

The trees are first laid out again as steps, in which two children are neighbours, so that a comparison's result is
simply added to an index. A tile is eight rows, whose values are turned into keys: integers that sort as the values do.
NaN has the highest key, so it goes right unless care is taken. That care, and the look-up of categories, are compiled
into separate copies of the walk, which run only for the tiles and trees that need them.
"""
import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.common.matrix cimport Matrix, read_column
from fastboost._core.common.nodes cimport LeafNode, SplitNode
from fastboost._core.predict.predictor cimport Predictor, InputTable, entry
from fastboost._core.simd.vector cimport bits, from_bits, key_of, prefetch


cdef enum:
    TILE = 8  # rows that walk one tree together
    ABREAST = 32  # trees that a lone row walks together

cdef enum Care:  # flags for what a walk must handle
    PLAIN = 0
    NANS = 1
    SETS = 2

cdef Py_ssize_t HUGE_TREE = 4096  # steps
cdef Py_ssize_t BLOCK_COST = 200_000_000  # nanoseconds at most, since Ctrl-C is noticed only between blocks
cdef uint64_t MISSING = <uint64_t>-1  # NaN's key

cdef struct WalkStep:
    uint64_t threshold  # a leaf has the highest, and is its own left child, so that a finished walk stays put
    uint32_t slot  # TILE times the place of its feature among those in use
    uint32_t left  # the right child comes next

cdef struct Members:  # of the set that goes right; none in a split by number
    uint32_t first, n_words

cdef struct TreeHeader:  # of a tree
    int64_t first, output, depth, has_sets  # `first` is its root among the steps
    double weight


cdef inline void read_bits(const Matrix* X, Py_ssize_t feature, Py_ssize_t start, Py_ssize_t n,
                           uint64_t* out) noexcept nogil:
    cdef double value
    cdef Py_ssize_t i
    for i in range(n):
        read_column(X, feature, start + i, 1, &value)
        out[i] = bits(value)


@cython.final
cdef class TreePredictor(Predictor):
    cdef WalkStep* steps
    cdef Members* members  # by step, if there are any
    cdef TreeHeader* headers
    cdef uint8_t[::1] step_memory, member_memory, header_memory
    cdef uint8_t[::1] nan_left  # by step
    cdef int64_t[::1] payloads  # by leaf: the bits of its score, or its row of `values`, or ~class
    cdef const Py_ssize_t[::1] category_slots
    cdef const uint32_t[::1] sets  # after a word with no members
    cdef const double[:, ::1] values
    cdef Py_ssize_t n_trees, width

    def __init__(self, model):
        """`model` is a checked `fastboost.model.ensemble.Model`."""
        cdef const int64_t[:, ::1] offsets = model.offsets
        cdef const double[::1] weights = np.ascontiguousarray(model.tree_weights)
        cdef const int32_t[::1] outputs = np.ascontiguousarray(model.terms["output"])
        cdef const uint8_t[::1] leaves = model.leaves.view(np.uint8)
        cdef const uint8_t[::1] splits = model.splits.view(np.uint8) if len(model.splits) else leaves  # never read
        used = np.bincount(model.splits["feature"], minlength=model.n_features) > 0
        cdef const Py_ssize_t[::1] slots = np.cumsum(used, dtype=np.intp) - 1
        cdef Py_ssize_t t, levels = 0, n_steps = len(model.splits) + len(model.leaves)
        self.features, self.values, self.sets = np.flatnonzero(used), model.values, np.append(np.uint32(0), model.sets)
        by_set = model.splits["feature"][model.splits["category_set"] >= 0] if len(model.sets) else []
        self.category_slots = np.flatnonzero(np.isin(self.features, by_set))
        self.n_trees, self.width = len(model.terms), model.values.shape[1]
        self.step_memory = np.empty(n_steps * sizeof(WalkStep) + 64, np.uint8)
        self.header_memory = np.empty(self.n_trees * sizeof(TreeHeader), np.uint8)
        # Steps are aligned to their size of 16 bytes, so that none straddles two cache lines.
        self.steps = <WalkStep*>(&self.step_memory[0] + (-<size_t>&self.step_memory[0] & 15))
        self.member_memory = np.zeros((n_steps if len(model.sets) else 1) * sizeof(Members), np.uint8)
        self.members = <Members*>&self.member_memory[0]
        self.headers = <TreeHeader*>&self.header_memory[0]
        self.nan_left, self.payloads = np.zeros(n_steps, np.uint8), np.empty(n_steps, np.int64)
        cdef int32_t[:, ::1] stack = np.empty((np.diff(model.offsets[:, 1]).max() + 1, 3), np.int32)
        with nogil:
            for t in range(self.n_trees):
                self.headers[t] = TreeHeader(offsets[t, 0] + offsets[t, 1], outputs[t], 0,
                                             offsets[t + 1, 3] > offsets[t, 3], weights[t])
                self.lay_out(&self.headers[t], <const SplitNode*>&splits[0] + offsets[t, 0],
                             offsets[t + 1, 0] - offsets[t, 0],
                             <const LeafNode*>&leaves[0] + offsets[t, 1], &offsets[t, 0], &slots[0], stack)
                levels += self.headers[t].depth
        self.take_model(model)
        self.scratch_bytes, self.row_cost = (len(self.features) + 1) * sizeof(uint64_t), 2 + len(self.features) + levels
        # Rows should stay in the fastest cache while small trees stream past; large trees need many rows to pay off.
        cdef Py_ssize_t budget = 24_000 if n_steps < 400 * self.n_trees else 1_000_000  # bytes of keys in a block
        self.block_rows = min(max(budget // self.scratch_bytes // TILE, 2), 512) * TILE
        if n_steps > HUGE_TREE * self.n_trees:  # the rows of a block must then repay fetching every tree from memory
            self.block_rows = max(self.block_rows, min(n_steps // self.n_trees, 8 * budget // self.scratch_bytes,
                                                       BLOCK_COST // self.row_cost) // TILE * TILE)

    cdef void lay_out(self, TreeHeader* header, const SplitNode* splits, Py_ssize_t n_splits, const LeafNode* leaves,
                      const int64_t* offsets, const Py_ssize_t* slots, int32_t[:, ::1] stack) noexcept nogil:
        """Turn one tree into steps. They are placed depth first, so that a walk's last steps share cache lines."""
        cdef int64_t row
        cdef Py_ssize_t node, place, depth, side, swapped, n = 1, n_placed = 1
        cdef const SplitNode* split
        cdef WalkStep step
        stack[0, 0], stack[0, 1], stack[0, 2] = 0 if n_splits else ~0, 0, 0
        while n:
            n -= 1
            node, place, depth = stack[n, 0], stack[n, 1], stack[n, 2]
            if node < 0:
                row, header.depth = leaves[~node].value, max(header.depth, depth)
                row += offsets[2] if row >= 0 else 0
                self.steps[header.first + place] = WalkStep(MISSING, 0, place)
                if self.width == 1:
                    row = bits((self.values[row, 0] if row >= 0 else 1) * header.weight)
                self.payloads[header.first + place] = row
                continue
            split = &splits[node]
            step = WalkStep(key_of(split.threshold), TILE * slots[split.feature], n_placed)
            self.nan_left[header.first + place] = split.missing_left and split.category_set < 0
            # A set's members always step right, and all else left, so the children may have to change places.
            swapped = split.category_set >= 0 and not split.missing_left
            if split.category_set >= 0:  # no category's key exceeds this threshold, so the set alone decides
                row = 1 + offsets[3] + split.category_set
                step = WalkStep(MISSING - 1, TILE * slots[split.feature], n_placed)
                self.members[header.first + place] = Members(<uint32_t>row + 1, self.sets[row])
            self.steps[header.first + place] = step
            for side in range(2):
                stack[n, 0] = split.left if side ^ swapped else split.right
                stack[n, 1], stack[n, 2] = n_placed + 1 - side, depth + 1
                n += 1
            n_placed += 2

    cdef inline Py_ssize_t next_node(self, int care, const WalkStep* steps, Py_ssize_t node,
                                     const uint64_t* keys) noexcept nogil:
        """One step of one row. `care` is a constant, so no branch is left to be mispredicted."""
        cdef const WalkStep* step = steps + node
        cdef uint64_t key = keys[step.slot], nan_left = self.nan_left[steps - self.steps + node] if care & NANS else 0
        # If NaN goes left, 1 is added to both sides. That wraps NaN's key round to 0, and keeps the others' order.
        cdef Py_ssize_t child = step.left + <Py_ssize_t>(key + nan_left > step.threshold + nan_left)
        if not care & SETS:
            return child
        cdef const Members* members = self.members + (steps - self.steps) + node
        # A key beyond the set reads word 0, which has no members.
        cdef uint64_t word = (members.first + (key >> 5)) & -<uint64_t>(key >> 5 < members.n_words)
        return child + (self.sets[word] >> (key & 31) & 1)

    cdef inline void step_tile(self, int care, const WalkStep* steps, const uint64_t* keys,
                               Py_ssize_t* nodes) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(TILE):
            nodes[i] = self.next_node(care, steps, nodes[i], keys + i)

    cdef inline void walk_tile(self, int care, const TreeHeader* header, const uint64_t* keys, Py_ssize_t n,
                               double* scores) noexcept nogil:
        cdef const int64_t* payloads = &self.payloads[header.first]
        cdef Py_ssize_t n_outputs = self.n_outputs
        cdef const WalkStep* steps = self.steps + header.first
        cdef Py_ssize_t nodes[TILE]
        cdef Py_ssize_t i, moving
        for i in range(TILE):
            nodes[i] = 0
        # Eight rows seldom all finish within eight steps. After those, we look every second step whether they have.
        for _ in range(min(header.depth, 8)):
            self.step_tile(care, steps, keys, nodes)
        for _ in range(8, header.depth, 2):
            self.step_tile(care, steps, keys, nodes)
            self.step_tile(care, steps, keys, nodes)
            moving = 0
            for i in range(TILE):
                moving |= ~steps[nodes[i]].threshold
            if not moving:
                break
        if self.width == 1 and n >= TILE:
            scores += header.output
            for i in range(TILE):
                scores[i * n_outputs] += from_bits(payloads[nodes[i]])
            return
        for i in range(TILE):
            if i < n:
                self.add_leaf(header, nodes[i], scores + i * n_outputs)

    cdef inline void add_leaf(self, const TreeHeader* header, Py_ssize_t node, double* scores) noexcept nogil:
        cdef int64_t payload = self.payloads[header.first + node]
        cdef const double* values
        cdef double weight = header.weight
        cdef Py_ssize_t k
        if self.width == 1:
            scores[header.output] += from_bits(payload)
        elif payload < 0:
            scores[~payload] += weight
        else:
            values = &self.values[payload, 0]
            for k in range(self.width):
                scores[k] += values[k] * weight

    cdef inline void score_row(self, int care, const uint64_t* keys, double* scores) noexcept nogil:
        """For too few rows to fill a tile, walk several trees at a time."""
        cdef const WalkStep* roots[ABREAST]
        cdef Py_ssize_t nodes[ABREAST]
        cdef Py_ssize_t i, n, moving, first = 0
        while first < self.n_trees:
            n, moving = min(<Py_ssize_t>ABREAST, self.n_trees - first), True
            for i in range(n):
                roots[i], nodes[i] = self.steps + self.headers[first + i].first, 0
                prefetch(self.steps + self.headers[min(first + i + ABREAST, self.n_trees - 1)].first)
            while moving:
                moving = 0
                for i in range(n):
                    nodes[i] = self.next_node(care, roots[i], nodes[i], keys)
                    moving |= ~roots[i][nodes[i]].threshold
            for i in range(n):
                self.add_leaf(self.headers + first + i, nodes[i], scores)
            first += n

    cdef void clear(self, Py_ssize_t n_rows, void* scratch) noexcept nogil:
        """Sparse rows are written among zeros, and erased afterwards, so the zeros are written only once."""
        cdef Py_ssize_t i
        for i in range(n_rows * (self.features.shape[0] + 1)):
            (<uint64_t*>scratch)[i] = key_of(0)

    cdef bint put_entries(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, uint64_t* keys,
                          bint erase) noexcept nogil:
        """Write sparse rows' keys among zeros, or take them out again. Returns whether any value is NaN."""
        cdef Py_ssize_t i, k, slot
        cdef bint has_missing = False
        for i in range(n):
            for k in range(X.starts[start + i], X.starts[start + i + 1]):
                slot = X.slots[X.columns[k]]
                if slot >= 0:
                    keys[TILE * slot + i] = key_of(0 if erase else entry(X, k))
                    has_missing |= keys[TILE * slot + i] == MISSING
        return has_missing

    cdef bint read_tile(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, uint64_t* keys) noexcept nogil:
        """Write the keys of up to eight rows, a feature after another. Returns whether any value is NaN."""
        cdef double column[TILE]
        cdef Py_ssize_t i, k, slot, n_slots = self.features.shape[0]
        cdef uint64_t has_missing = 0
        if X.starts:
            return self.put_entries(X, start, n, keys, False)
        if n < TILE:
            memset(keys, 0, TILE * n_slots * sizeof(uint64_t))
        for slot in range(n_slots):
            if n == TILE:  # a constant, so that the loop is unrolled
                read_bits(&X.cells, self.features[slot], start, TILE, keys + TILE * slot)
            else:
                read_bits(&X.cells, self.features[slot], start, n, keys + TILE * slot)
        for i in range(TILE * n_slots):
            keys[i] = key_of(from_bits(keys[i]))
            has_missing |= keys[i] == MISSING
        for k in range(self.category_slots.shape[0]):  # a category's key is its index, if that fits 32 bits
            slot = self.category_slots[k]
            read_column(&X.cells, self.features[slot], start, n, column)
            for i in range(n):
                keys[TILE * slot + i] = <int32_t>column[i] if 0 <= column[i] < 2e9 else MISSING - 1
            for i in range(n, TILE):
                keys[TILE * slot + i] = 0
        return has_missing

    cdef void score_tiles(self, const uint64_t* all_keys, Py_ssize_t n_tiles, Py_ssize_t n,
                          double* scores) noexcept nogil:
        """Take a block's tiles through one tree after another."""
        cdef Py_ssize_t t, tile, i, size, n_left, n_outputs = self.n_outputs
        cdef Py_ssize_t n_slots = self.features.shape[0], stride = TILE * (n_slots + 1)
        cdef const uint64_t* keys
        cdef const char* ahead
        cdef const TreeHeader* header
        cdef double* out
        for t in range(self.n_trees):
            # The next tree is fetched in order, a little with each tile, or every first visit would miss the cache.
            ahead = <const char*>(self.steps + self.headers[min(t + 1, self.n_trees - 1)].first)
            size = self.headers[t + 2].first - self.headers[t + 1].first if t + 2 < self.n_trees else 0
            size = size * sizeof(WalkStep) // 64 // n_tiles
            for tile in range(n_tiles):
                if size < 32:  # cache lines; a tile would visit little of a larger share
                    for i in range(size):
                        prefetch(ahead + 64 * (tile * size + i))
                keys = all_keys + tile * stride
                header, out, n_left = self.headers + t, scores + tile * TILE * n_outputs, n - tile * TILE
                if header.has_sets and keys[TILE * n_slots]:
                    self.walk_tile(SETS | NANS, header, keys, n_left, out)
                elif header.has_sets:
                    self.walk_tile(SETS, header, keys, n_left, out)
                elif keys[TILE * n_slots]:
                    self.walk_tile(NANS, header, keys, n_left, out)
                else:
                    self.walk_tile(PLAIN, header, keys, n_left, out)

    cdef void score_block(self, const InputTable* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef Py_ssize_t tile, i, n_slots = self.features.shape[0], stride = TILE * (n_slots + 1)
        # A last tile that is at least half full is walked as a tile. Fewer rows go one by one.
        cdef Py_ssize_t n_tiles = n // TILE + (n % TILE > 3), n_outputs = self.n_outputs
        cdef uint64_t* keys
        self.start_scores(n, scores)
        for tile in range((n + TILE - 1) // TILE):  # each tile's keys, then whether any is NaN
            keys = <uint64_t*>scratch + tile * stride
            keys[TILE * n_slots] = self.read_tile(X, start + tile * TILE, min(<Py_ssize_t>TILE, n - tile * TILE), keys)
        if n_tiles:
            self.score_tiles(<uint64_t*>scratch, n_tiles, n, scores)
        keys = <uint64_t*>scratch + n_tiles * stride
        for i in range(n - n_tiles * TILE):
            if self.sets.shape[0] > 1:
                self.score_row(SETS | NANS, keys + i, scores + (n_tiles * TILE + i) * n_outputs)
            elif keys[TILE * n_slots]:
                self.score_row(NANS, keys + i, scores + (n_tiles * TILE + i) * n_outputs)
            else:
                self.score_row(PLAIN, keys + i, scores + (n_tiles * TILE + i) * n_outputs)
        if X.starts:
            for tile in range((n + TILE - 1) // TILE):
                self.put_entries(X, start + tile * TILE, min(<Py_ssize_t>TILE, n - tile * TILE),
                                 <uint64_t*>scratch + tile * stride, True)
