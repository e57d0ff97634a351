"""Runs a cascade's stages on a tile of windows, eight neighbours to a vector.

A stage sums the leaves of its trees, and rejects the windows whose sum is below its threshold. We try every node on
every window, and let masks choose the leaves. Sums are taken in fixed point, so their order does not matter. The few
that land near the threshold are redone as OpenCV does them, in float64 and in file order.
"""
import numpy as np

cimport cython
from libc.string cimport memcpy

from fastboost._core.cascade.haar_lbp cimport (
    GRID, HALVES, THREE, TWO, WHOLE, Shape, darker_cells, haar, packed, place_grid, place_haar,
)
from fastboost._core.simd cimport i32x8
from fastboost._core.simd.vector cimport lowest_bit


cdef struct Groups:  # of eight neighbouring windows, covering all that are alive
    Py_ssize_t n
    const uint32_t* windows[MAX_GROUPS]
    float norms[8 * MAX_GROUPS]
    uint32_t sums[8 * MAX_GROUPS]
    int places[MAX_GROUPS]  # of the first window in the tile


cdef inline i32x8.Ints goes_left(Shape shape, const CascadeNode* node, const uint32_t* window,
                                 const float* norms) noexcept nogil:
    """A mask of the windows that a node sends left."""
    cdef i32x8.Ints darker[8]
    cdef i32x8.Ints word, bit
    cdef i32x8.Ints zero = i32x8.fill(0)
    if shape != GRID:
        return i32x8.less(haar(shape, &node.feature, window, norms), i32x8.fill_floats(node.threshold))
    darker_cells(&node.feature, window, darker)
    # The masks spell the complement of the LBP code. Its top three bits choose a word of the subset, which is stored
    # backwards for that reason. Its low five bits say how far to shift that word, to bring the code's bit to the sign.
    word = i32x8.pick(i32x8.load(node.subset), i32x8.subtract(zero, packed(darker, 3)))
    bit = i32x8.shift(word, i32x8.subtract(zero, packed(darker + 3, 5)))
    return i32x8.greater(zero, bit)


cdef inline void apply(Shape shape, bint is_stump, const CascadeNode* shared, Groups* groups,
                       uint32_t* reach) noexcept nogil:
    """Try one node on all the groups. Add its leaves to the sums, and note which windows reach its children."""
    cdef CascadeNode node = shared[0]  # a local copy can live in registers
    cdef i32x8.Ints left, here, score, difference = i32x8.fill(node.left_score - node.right_score)
    cdef Py_ssize_t i
    for i in range(groups.n):
        left = goes_left(shape, &node, groups.windows[i], groups.norms + 8 * i)
        score = i32x8.both(left, difference)  # a root's right score is in the stage's thresholds
        if not is_stump:
            here = i32x8.fill(-1)
            if node.place:
                here = i32x8.load(reach + 8 * (MAX_GROUPS * node.place + i))
                score = i32x8.both(here, i32x8.add(score, i32x8.fill(node.right_score)))
            if node.left > 0:
                i32x8.store(reach + 8 * (MAX_GROUPS * node.left + i), i32x8.both(left, here))
            if node.right > 0:
                i32x8.store(reach + 8 * (MAX_GROUPS * node.right + i), i32x8.unless(left, here))
        i32x8.store(groups.sums + 8 * i, i32x8.add(i32x8.load(groups.sums + 8 * i), score))


cdef inline void apply_any(bint is_stump, const CascadeNode* node, Groups* groups, uint32_t* reach) noexcept nogil:
    if node.feature.shape == HALVES:  # constant arguments, so that each loop is compiled for them
        apply(HALVES, is_stump, node, groups, reach)
    elif node.feature.shape == WHOLE:
        apply(WHOLE, is_stump, node, groups, reach)
    elif node.feature.shape == THREE:
        apply(THREE, is_stump, node, groups, reach)
    elif node.feature.shape == GRID:
        apply(GRID, is_stump, node, groups, reach)
    else:
        apply(TWO, is_stump, node, groups, reach)


@cython.final
cdef class Stages:
    def __init__(self, arrays):
        """`arrays` is a checked `fastboost.cascade.arrays.CascadeArrays`."""
        cdef const int32_t[:, ::1] children = arrays.children
        cdef const int32_t[::1] stage_trees = arrays.stage_starts
        cdef const float[::1] thresholds = arrays.thresholds, limits = arrays.stage_limits()
        cdef const uint32_t[:, ::1] subsets = arrays.subsets
        cdef Py_ssize_t s, t, i, side, word, slack, first, end
        self.width, self.height = arrays.window
        self.is_lbp, self.has_tilted = arrays.is_lbp, arrays.tilted.any()
        self.rectangles, self.weights, self.tilted = arrays.rectangles, arrays.weights, arrays.tilted.view(np.uint8)
        self.features, self.leaves, self.n_stages = arrays.features, arrays.leaves, limits.shape[0]
        self.tree_nodes = arrays.tree_starts
        self.tree_leaves = arrays.tree_starts + np.arange(len(arrays.tree_starts), dtype=np.int32)
        self.most_nodes = np.diff(arrays.tree_starts).max(initial=1)
        self.node_memory = np.zeros((children.shape[0] + 1) * sizeof(CascadeNode), np.uint8)
        self.stage_memory = np.zeros((self.n_stages + 1) * sizeof(PackedStage), np.uint8)
        self.nodes, self.stages = <CascadeNode*>&self.node_memory[0], <PackedStage*>&self.stage_memory[0]
        cdef int32_t scores[2]
        cdef double scale, limit
        cdef CascadeNode* node
        for s in range(self.n_stages):
            # The magnitudes of a stage's leaves are scaled to sum to 2^28, so no sum overflows 32 bits, and a limit
            # beyond 2^29 is as good as infinite. Starting above 0 spares a stage of zeros a division by 0.
            scale = 1e-30
            for i in range(self.tree_leaves[stage_trees[s]], self.tree_leaves[stage_trees[s + 1]]):
                scale += abs(self.leaves[i])
            scale = 2.0**28 / scale
            limit = min(max(limits[s] * scale, -2.0**29), 2.0**29)
            for t in range(stage_trees[s], stage_trees[s + 1]):
                for i in range(self.tree_nodes[t], self.tree_nodes[t + 1]):
                    node = &self.nodes[i]
                    for side in range(2):
                        scores[side] = 0
                        if children[i, side] < 0:
                            scores[side] = <int32_t>(self.leaves[self.tree_leaves[t] + ~children[i, side]] * scale)
                    node.left, node.right, node.place = children[i, 0], children[i, 1], i - self.tree_nodes[t]
                    node.left_score, node.right_score, node.threshold = scores[0], scores[1], thresholds[i]
                    if node.place == 0:  # every window meets a root, so its right score moves into the limit
                        limit -= node.right_score
                    if self.is_lbp:
                        for word in range(8):
                            node.subset[word] = subsets[i, 7 - word]
            # Rounding may move each tree's leaf by one unit, and the limit too. One more unit is to spare.
            slack = stage_trees[s + 1] - stage_trees[s] + 2
            first, end = self.tree_nodes[stage_trees[s]], self.tree_nodes[stage_trees[s + 1]]
            self.stages[s] = PackedStage(stage_trees[s], first, end - first, <int32_t>limit + slack,
                                         <int32_t>limit - slack, limits[s])
        self.stages[self.n_stages].first_tree = stage_trees[self.n_stages]
        # A stage's stumps are sorted by shape, which keeps the choice of loop predictable. Deeper trees keep their
        # order, since a node needs what its parent left in `reach`.
        order = np.arange(children.shape[0])
        if self.most_nodes == 1:
            stage_of = np.arange(self.n_stages).repeat(np.diff(arrays.tree_starts[arrays.stage_starts]))
            order = np.lexsort((self.shapes(), stage_of))
        self.order = order.astype(np.int32)

    cdef list shapes(self):
        cdef IntegralLayout layout = IntegralLayout(self.width + 1, 1, 1, 0, 0, 0)
        cdef uint8_t[::1] memory = self.placed(&layout)
        return [(<CascadeNode*>&memory[0])[i].feature.shape for i in range(self.features.shape[0])]

    cdef object placed(self, const IntegralLayout* layout):
        """A copy of the nodes, with their corners in this layout."""
        cdef uint8_t[::1] memory = self.node_memory.base.copy()
        cdef CascadeNode* nodes = <CascadeNode*>&memory[0]
        cdef Py_ssize_t i, feature
        for i in range(self.features.shape[0]):
            feature = self.features[i]
            if self.is_lbp:
                place_grid(layout, &self.rectangles[feature, 0, 0], &nodes[i].feature)
            else:
                place_haar(layout, &self.rectangles[feature, 0, 0], &self.weights[feature, 0], self.tilted[feature],
                           &nodes[i].feature)
        return memory.base

    cdef double exact_sum(self, const CascadeNode* nodes, int stage, const uint32_t* window,
                          const float* norms) noexcept nogil:
        """One window's sum for a stage, as OpenCV works it out."""
        cdef double total = 0
        cdef int tree, child
        cdef const CascadeNode* node
        for tree in range(self.stages[stage].first_tree, self.stages[stage + 1].first_tree):
            child = 0
            while child >= 0:
                node = nodes + self.tree_nodes[tree] + child
                child = (&node.left)[~i32x8.signs(goes_left(node.feature.shape, node, window, norms)) & 1]
            total += self.leaves[self.tree_leaves[tree] + ~child]
        return total

    cdef void run_stage(self, const CascadeNode* nodes, int number, Tile* tile) noexcept nogil:
        """Clear the flags of the windows that a stage rejects."""
        cdef const PackedStage* stage = &self.stages[number]
        cdef const int32_t* order = &self.order[0] + stage.first_node
        cdef Groups groups
        cdef Py_ssize_t i, x, y, lane, n = 0
        cdef uint64_t left, passed, unsure
        cdef i32x8.Ints sums
        for y in range(TILE_HEIGHT):
            left = tile.alive[y]
            while left:  # each group starts at a live window, which takes fewer than a fixed grid would
                x = lowest_bit(left)
                left &= ~(<uint64_t>255 << x)
                groups.windows[n], groups.places[n] = tile.origin + y * tile.row + x, y * TILE_WIDTH + x
                memcpy(groups.norms + 8 * n, tile.norms + y * NORM_STRIDE + x, 32)
                i32x8.store(groups.sums + 8 * n, i32x8.fill(0))
                n += 1
        groups.n = n
        if self.most_nodes == 1:
            for i in range(stage.n_nodes):
                apply_any(True, nodes + order[i], &groups, NULL)
        else:
            for i in range(stage.n_nodes):
                apply_any(False, nodes + order[i], &groups, tile.reach)
        for i in range(n):
            y, x, sums = groups.places[i] >> 6, groups.places[i] & 63, i32x8.load(groups.sums + 8 * i)  # 64 to a row
            passed = i32x8.signs(i32x8.greater(sums, i32x8.fill(stage.sure_pass)))
            unsure = i32x8.signs(i32x8.greater(sums, i32x8.fill(stage.sure_fail))) & ~passed & tile.alive[y] >> x
            while unsure:
                lane, unsure = lowest_bit(unsure), unsure & (unsure - 1)
                if self.exact_sum(nodes, number, groups.windows[i] + lane,
                                  tile.norms + y * NORM_STRIDE + x + lane) >= stage.threshold:
                    passed |= 1 << lane
            tile.alive[y] &= ~((passed ^ 255) << x)
