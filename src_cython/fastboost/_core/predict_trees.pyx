"""Prediction with trees: eight walks at a time, in step and without branches, so that their loads overlap.

Values and thresholds are compared as integers that sort alike. NaN sorts last, so it goes right of itself; the
careful walk, for tiles that hold one and for trees with categories, looks each split's flags up.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from fastboost._core.nodes cimport LeafNode, SplitNode
from fastboost._core.predictor cimport Matrix, Predictor, read_column
from fastboost._core.vector cimport bits, from_bits, key_of, prefetch


cdef enum:
    TILE = 8
    NUMERIC = -1  # in `flags`, for a split that sends NaN right, and for a leaf
    NUMERIC_LEFT = -2

cdef enum Care:
    PLAIN, NANS, SETS

cdef uint64_t MISSING = <uint64_t>-1

cdef struct Step:
    uint64_t threshold  # a leaf has the highest, and is its own left child, so that a finished walk stays put
    uint32_t slot  # TILE times the place of its feature among those in use
    uint32_t left  # the right child comes next

cdef struct Header:
    int64_t first, output, depth, has_sets
    double weight


@cython.final
cdef class TreePredictor(Predictor):
    cdef Step* steps
    cdef Header* headers
    cdef uint8_t[::1] step_memory, header_memory
    cdef int32_t[::1] flags  # by step: NUMERIC, NUMERIC_LEFT, or twice its set's offset plus `missing_left`
    cdef int64_t[::1] payloads  # by leaf: the bits of its score, or its row of `values`, or ~class
    cdef const Py_ssize_t[::1] features
    cdef const uint8_t[::1] is_category  # by slot
    cdef const uint32_t[::1] sets
    cdef const double[:, ::1] values
    cdef Py_ssize_t n_trees, width

    def __init__(self, model):
        """`model` is a checked `fastboost.model.Model`."""
        cdef const int64_t[:, ::1] offsets = model.offsets
        cdef const double[::1] weights = np.ascontiguousarray(model.tree_weights)
        cdef const int32_t[::1] outputs = np.ascontiguousarray(model.terms["output"])
        cdef const uint8_t[::1] leaves = model.leaves.view(np.uint8)
        cdef const uint8_t[::1] splits = model.splits.view(np.uint8) if len(model.splits) else leaves  # never read
        used = np.bincount(model.splits["feature"], minlength=model.n_features) > 0
        cdef const Py_ssize_t[::1] slots = np.cumsum(used, dtype=np.intp) - 1
        cdef Py_ssize_t t, levels = 0, n_steps = len(model.splits) + len(model.leaves)
        self.features, self.values, self.sets = np.flatnonzero(used), model.values, np.append(model.sets,
                                                                                              np.uint32([0, 0]))
        by_set = model.splits["feature"][model.splits["category_set"] >= 0] if len(model.sets) else []
        self.is_category = np.isin(self.features, by_set).view(np.uint8)
        self.n_trees, self.width = len(model.terms), model.values.shape[1]
        self.step_memory = np.empty(n_steps * sizeof(Step) + 64, np.uint8)
        self.header_memory = np.empty(self.n_trees * sizeof(Header), np.uint8)
        self.steps = <Step*>(&self.step_memory[0] + (-<size_t>&self.step_memory[0] & 15))
        self.headers = <Header*>&self.header_memory[0]
        self.flags, self.payloads = np.empty(n_steps, np.int32), np.empty(n_steps, np.int64)
        cdef int32_t[:, ::1] stack = np.empty((np.diff(model.offsets[:, 1]).max() + 1, 3), np.int32)
        with nogil:
            for t in range(self.n_trees):
                self.headers[t] = Header(offsets[t, 0] + offsets[t, 1], outputs[t], 0,
                                         offsets[t + 1, 3] > offsets[t, 3], weights[t])
                self.lay_out(&self.headers[t], <const SplitNode*>&splits[0] + offsets[t, 0],
                             offsets[t + 1, 0] - offsets[t, 0],
                             <const LeafNode*>&leaves[0] + offsets[t, 1], &offsets[t, 0], &slots[0], stack)
                levels += self.headers[t].depth
        self.n_features, self.n_outputs = model.n_features, model.n_outputs
        self.scratch_bytes, self.row_cost = (len(self.features) + 1) * sizeof(uint64_t), 2 + len(self.features) + levels
        # Rows should stay in the fastest cache while small trees stream past; large trees need many rows to pay off.
        cdef Py_ssize_t budget = 24_000 if n_steps < 400 * self.n_trees else 1_000_000
        self.block_rows = min(max(budget // self.scratch_bytes // TILE, 2), 512) * TILE

    cdef void lay_out(self, Header* header, const SplitNode* splits, Py_ssize_t n_splits, const LeafNode* leaves,
                      const int64_t* offsets, const Py_ssize_t* slots, int32_t[:, ::1] stack) noexcept nogil:
        """Depth first, so that the last steps of a walk share cache lines."""
        cdef int64_t row
        cdef Py_ssize_t node, place, depth, side, n = 1, n_placed = 1
        cdef const SplitNode* split
        stack[0, 0], stack[0, 1], stack[0, 2] = 0 if n_splits else ~0, 0, 0
        while n:
            n -= 1
            node, place, depth = stack[n, 0], stack[n, 1], stack[n, 2]
            if node < 0:
                row, header.depth = leaves[~node].value, max(header.depth, depth)
                row += offsets[2] if row >= 0 else 0
                self.steps[header.first + place], self.flags[header.first + place] = Step(MISSING, 0, place), NUMERIC
                if self.width == 1:
                    row = bits((self.values[row, 0] if row >= 0 else 1) * header.weight)
                self.payloads[header.first + place] = row
                continue
            split = &splits[node]
            self.steps[header.first + place] = Step(key_of(split.threshold), TILE * slots[split.feature], n_placed)
            self.flags[header.first + place] = (NUMERIC - split.missing_left if split.category_set < 0
                                                else 2 * (offsets[3] + split.category_set) + split.missing_left)
            for side in range(2):
                stack[n, 0] = split.left if side else split.right
                stack[n, 1], stack[n, 2] = n_placed + 1 - side, depth + 1
                n += 1
            n_placed += 2

    cdef inline Py_ssize_t careful_step(self, bint has_sets, const Step* steps, const int32_t* flags, Py_ssize_t node,
                                        const uint64_t* keys) noexcept nogil:
        cdef uint64_t key = keys[steps[node].slot]
        cdef int32_t flag = flags[node]
        cdef bint goes_right = key + (flag == NUMERIC_LEFT) > steps[node].threshold + (flag == NUMERIC_LEFT)
        if not has_sets:
            return steps[node].left + goes_right
        # Without branches, which would be mispredicted.
        cdef uint64_t is_set = -<uint64_t>(flag >= 0)
        cdef const uint32_t* category_set = &self.sets[0] + (flag >> 1 & is_set)
        cdef uint64_t in_range = -<uint64_t>(key >> 5 < category_set[0])
        cdef uint64_t is_member = category_set[1 + (key >> 5 & in_range)] >> (key & 31) & in_range
        return steps[node].left + (((~(is_member ^ flag) & is_set) | (goes_right & ~is_set)) & 1)

    cdef inline void step_tile(self, Care careful, const Step* steps, const int32_t* flags, const uint64_t* keys,
                               Py_ssize_t* nodes) noexcept nogil:
        cdef const Step* step
        cdef Py_ssize_t i
        for i in range(TILE):
            step = steps + nodes[i]
            if careful:
                nodes[i] = self.careful_step(careful == SETS, steps, flags, nodes[i], keys + i)
            else:
                nodes[i] = step.left + <Py_ssize_t>(keys[step.slot + i] > step.threshold)

    cdef inline void walk_tile(self, Care careful, const Header* header, const uint64_t* keys, Py_ssize_t n,
                               double* scores) noexcept nogil:
        cdef const int64_t* payloads = &self.payloads[header.first]
        cdef Py_ssize_t n_outputs = self.n_outputs
        cdef const Step* steps = self.steps + header.first
        cdef const int32_t* flags = &self.flags[header.first]
        cdef Py_ssize_t nodes[TILE]
        cdef Py_ssize_t i, moving
        for i in range(TILE):
            nodes[i] = 0
        for _ in range(min(header.depth, 8)):
            self.step_tile(careful, steps, flags, keys, nodes)
        for _ in range(8, header.depth, 2):
            self.step_tile(careful, steps, flags, keys, nodes)
            self.step_tile(careful, steps, flags, keys, nodes)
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

    cdef inline void add_leaf(self, const Header* header, Py_ssize_t node, double* scores) noexcept nogil:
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

    cdef void score_row(self, const uint64_t* keys, bint has_missing, double* scores) noexcept nogil:
        """For too few rows to fill a tile, walk eight trees at a time."""
        cdef Py_ssize_t nodes[TILE]
        cdef const Step* steps[TILE]
        cdef Py_ssize_t first, i, n, node, moved
        cdef const Header* headers
        cdef bint careful = has_missing or self.sets.shape[0] > 2
        for first in range(0, self.n_trees, 8):
            headers, n, moved = self.headers + first, min(<Py_ssize_t>TILE, self.n_trees - first), True
            for i in range(TILE):
                nodes[i], steps[i] = 0, self.steps + headers[i % n].first
            while moved:
                moved = 0
                for i in range(TILE):
                    if careful:
                        node = self.careful_step(True, steps[i], &self.flags[steps[i] - self.steps], nodes[i], keys)
                    else:
                        node = steps[i][nodes[i]].left + (keys[steps[i][nodes[i]].slot] > steps[i][nodes[i]].threshold)
                    nodes[i] = node
                    moved |= ~steps[i][node].threshold
            for i in range(n):
                self.add_leaf(headers + i, nodes[i], scores)

    cdef void score_block(self, const Matrix* X, Py_ssize_t start, Py_ssize_t n, void* scratch,
                          double* scores) noexcept nogil:
        cdef Py_ssize_t t, tile, slot, i, size, n_slots = self.features.shape[0], stride = TILE * (n_slots + 1)
        cdef Py_ssize_t n_tiles = n // TILE + (n % TILE > 3), n_outputs = self.n_outputs
        cdef double column[TILE]
        cdef uint64_t* keys
        cdef uint64_t has_missing
        cdef const char* ahead
        memset(scores, 0, n * n_outputs * sizeof(double))
        for i in range(TILE):
            column[i] = INFINITY
        for tile in range((n + TILE - 1) // TILE):  # each tile's keys, then whether any is NaN
            keys, size, has_missing = <uint64_t*>scratch + tile * stride, min(<Py_ssize_t>TILE, n - tile * TILE), 0
            for slot in range(n_slots):
                read_column(X, self.features[slot], start + tile * TILE, size, column)
                for i in range(TILE):
                    keys[TILE * slot + i] = key_of(column[i])
                    has_missing |= column[i] != column[i]
                for i in range(TILE if self.is_category[slot] else 0):  # its key is its index
                    keys[TILE * slot + i] = <int32_t>column[i] if 0 <= column[i] < 2e9 else -1
            keys[TILE * n_slots] = has_missing
        for t in range(self.n_trees if n_tiles else 0):
            # The next tree is fetched in order, a little with each tile, or every first visit would miss the cache.
            ahead = <const char*>(self.steps + self.headers[min(t + 1, self.n_trees - 1)].first)
            size = self.headers[t + 2].first - self.headers[t + 1].first if t + 2 < self.n_trees else 0
            size = size * sizeof(Step) // 64 // n_tiles
            for tile in range(n_tiles):
                for i in range(size if size < 32 else 0):
                    prefetch(ahead + 64 * (tile * size + i))
                keys = <uint64_t*>scratch + tile * stride
                if self.headers[t].has_sets:
                    self.walk_tile(SETS, &self.headers[t], keys, n - tile * TILE, scores + tile * TILE * n_outputs)
                elif keys[TILE * n_slots]:
                    self.walk_tile(NANS, &self.headers[t], keys, n - tile * TILE, scores + tile * TILE * n_outputs)
                else:
                    self.walk_tile(PLAIN, &self.headers[t], keys, n - tile * TILE, scores + tile * TILE * n_outputs)
        keys = <uint64_t*>scratch + n_tiles * stride
        for i in range(n - n_tiles * TILE):
            self.score_row(keys + i, keys[TILE * n_slots], scores + (n_tiles * TILE + i) * n_outputs)
