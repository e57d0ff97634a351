"""Running a cascade's stages on a tile of windows, eight neighbours to a vector.

Stage sums are taken in fixed point and in any order. The few that land near a threshold are redone as OpenCV does
them, in float64 and in file order.
"""
import numpy as np

cimport cython

from libc.string cimport memcpy

from fastboost._core.simd cimport i32x8
from fastboost._core.cascade.haar_lbp cimport (
    GRID, HALVES, THREE, TWO, WHOLE, Shape, darker_cells, haar, packed, place_grid, place_haar,
)
from fastboost._core.simd.vector cimport lowest_bit


cdef struct Groups:  # of eight neighbouring windows, covering all that are alive
    Py_ssize_t n
    const uint32_t* windows[MAX_GROUPS]
    float norms[8 * MAX_GROUPS]
    uint32_t sums[8 * MAX_GROUPS]
    int places[MAX_GROUPS]


cdef inline i32x8.Ints goes_left(Shape shape, const Test* test, const uint32_t* window,
                                 const float* norms) noexcept nogil:
    cdef i32x8.Ints darker[8]
    cdef i32x8.Ints zero = i32x8.fill(0)
    if shape != GRID:
        return i32x8.less(haar(shape, &test.feature, window, norms), i32x8.fill_floats(test.threshold))
    darker_cells(&test.feature, window, darker)
    return i32x8.greater(zero, i32x8.shift(i32x8.pick(i32x8.load(test.subset), i32x8.subtract(zero, packed(darker, 3))),
                                           i32x8.subtract(zero, packed(darker + 3, 5))))


cdef inline void apply(Shape shape, bint is_stump, const Test* shared, Groups* groups, uint32_t* reach) noexcept nogil:
    cdef Test test = shared[0]  # a local copy can live in registers
    cdef i32x8.Ints left, here, score, difference = i32x8.fill(test.left_score - test.right_score)
    cdef Py_ssize_t i
    for i in range(groups.n):
        left = goes_left(shape, &test, groups.windows[i], groups.norms + 8 * i)
        score = i32x8.both(left, difference)  # a root's right score is in the stage's thresholds
        if not is_stump:
            here = i32x8.fill(-1)
            if test.place:
                here = i32x8.load(reach + 8 * (MAX_GROUPS * test.place + i))
                score = i32x8.both(here, i32x8.add(score, i32x8.fill(test.right_score)))
            if test.left > 0:
                i32x8.store(reach + 8 * (MAX_GROUPS * test.left + i), i32x8.both(left, here))
            if test.right > 0:
                i32x8.store(reach + 8 * (MAX_GROUPS * test.right + i), i32x8.unless(left, here))
        i32x8.store(groups.sums + 8 * i, i32x8.add(i32x8.load(groups.sums + 8 * i), score))


cdef inline void apply_any(bint is_stump, const Test* test, Groups* groups, uint32_t* reach) noexcept nogil:
    if test.feature.shape == HALVES:  # constant arguments, so that each loop is compiled for them
        apply(HALVES, is_stump, test, groups, reach)
    elif test.feature.shape == WHOLE:
        apply(WHOLE, is_stump, test, groups, reach)
    elif test.feature.shape == THREE:
        apply(THREE, is_stump, test, groups, reach)
    elif test.feature.shape == GRID:
        apply(GRID, is_stump, test, groups, reach)
    else:
        apply(TWO, is_stump, test, groups, reach)


@cython.final
cdef class Stages:
    def __init__(self, arrays):
        """`arrays` is a checked `fastboost.cascade.arrays.CascadeArrays`."""
        cdef const int32_t[:, ::1] children = arrays.children
        cdef const int32_t[::1] stage_trees = arrays.stage_starts
        cdef const float[::1] thresholds = arrays.thresholds, limits = arrays.stage_limits()
        cdef const uint32_t[:, ::1] subsets = arrays.subsets
        cdef Py_ssize_t s, t, i, side
        self.width, self.height = arrays.window
        self.is_lbp, self.has_tilted = arrays.is_lbp, arrays.tilted.any()
        self.rectangles, self.weights, self.tilted = arrays.rectangles, arrays.weights, arrays.tilted.view(np.uint8)
        self.features, self.leaves, self.n_stages = arrays.features, arrays.leaves, limits.shape[0]
        self.tree_tests = arrays.tree_starts
        self.tree_leaves = arrays.tree_starts + np.arange(len(arrays.tree_starts), dtype=np.int32)
        self.most_nodes = np.diff(arrays.tree_starts).max(initial=1)
        self.test_memory = np.zeros((children.shape[0] + 1) * sizeof(Test), np.uint8)
        self.stage_memory = np.zeros((self.n_stages + 1) * sizeof(Stage), np.uint8)
        self.tests, self.stages = <Test*>&self.test_memory[0], <Stage*>&self.stage_memory[0]
        cdef int32_t scores[2]
        cdef double scale, limit
        cdef Test* test
        for s in range(self.n_stages):
            scale = 1e-30
            for i in range(self.tree_leaves[stage_trees[s]], self.tree_leaves[stage_trees[s + 1]]):
                scale += abs(self.leaves[i])
            scale = 2.0**28 / scale
            limit = min(max(limits[s] * scale, -2.0**29), 2.0**29)
            for t in range(stage_trees[s], stage_trees[s + 1]):
                for i in range(self.tree_tests[t], self.tree_tests[t + 1]):
                    test = &self.tests[i]
                    for side in range(2):
                        scores[side] = 0
                        if children[i, side] < 0:
                            scores[side] = <int32_t>(self.leaves[self.tree_leaves[t] + ~children[i, side]] * scale)
                    test.left, test.right, test.place = children[i, 0], children[i, 1], i - self.tree_tests[t]
                    test.left_score, test.right_score, test.threshold = scores[0], scores[1], thresholds[i]
                    limit -= 0 if test.place else test.right_score
                    for side in range(8 if self.is_lbp else 0):
                        test.subset[side] = subsets[i, 7 - side]
            i, t = self.tree_tests[stage_trees[s]], stage_trees[s + 1] - stage_trees[s] + 2  # each tree may lose a unit
            self.stages[s] = Stage(stage_trees[s], i, self.tree_tests[stage_trees[s + 1]] - i, <int32_t>limit + t,
                                   <int32_t>limit - t, limits[s])
        self.stages[self.n_stages].first_tree = stage_trees[self.n_stages]
        # Nodes go level by level, and within a level by shape, which keeps the choice of loop predictable.
        cdef Layout layout = Layout(self.width + 1, 1, 1, 0, 0, 0)
        cdef uint8_t[::1] memory = self.placed(&layout)
        shapes = [(<Test*>&memory[0])[i].feature.shape for i in range(children.shape[0] if self.most_nodes == 1 else 0)]
        stage_of = np.arange(self.n_stages).repeat(np.diff(arrays.tree_starts[arrays.stage_starts]))
        self.order = (np.lexsort((shapes, stage_of)) if shapes else np.arange(children.shape[0])).astype(np.int32)

    cdef object placed(self, const Layout* layout):
        """A copy of the tests, with their corners in this layout."""
        cdef uint8_t[::1] memory = self.test_memory.base.copy()
        cdef Test* tests = <Test*>&memory[0]
        cdef Py_ssize_t i, feature
        for i in range(self.features.shape[0]):
            feature = self.features[i]
            if self.is_lbp:
                place_grid(layout, &self.rectangles[feature, 0, 0], &tests[i].feature)
            else:
                place_haar(layout, &self.rectangles[feature, 0, 0], &self.weights[feature, 0], self.tilted[feature],
                           &tests[i].feature)
        return memory.base

    cdef double exact_sum(self, const Test* tests, int stage, const uint32_t* window,
                          const float* norms) noexcept nogil:
        cdef double total = 0
        cdef int tree, node
        cdef const Test* test
        for tree in range(self.stages[stage].first_tree, self.stages[stage + 1].first_tree):
            node = 0
            while node >= 0:
                test = tests + self.tree_tests[tree] + node
                node = (&test.left)[~i32x8.signs(goes_left(test.feature.shape, test, window, norms)) & 1]
            total += self.leaves[self.tree_leaves[tree] + ~node]
        return total

    cdef void run_stage(self, const Test* tests, int number, Tile* tile) noexcept nogil:
        """Clear the flags of the windows that a stage rejects."""
        cdef const Stage* stage = &self.stages[number]
        cdef const int32_t* order = &self.order[0] + stage.first_test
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
            for i in range(stage.n_tests):
                apply_any(True, tests + order[i], &groups, NULL)
        else:
            for i in range(stage.n_tests):
                apply_any(False, tests + order[i], &groups, tile.reach)
        for i in range(n):
            y, x, sums = groups.places[i] >> 6, groups.places[i] & 63, i32x8.load(groups.sums + 8 * i)
            passed = i32x8.signs(i32x8.greater(sums, i32x8.fill(stage.sure_pass)))
            unsure = i32x8.signs(i32x8.greater(sums, i32x8.fill(stage.sure_fail))) & ~passed & tile.alive[y] >> x
            while unsure:
                lane, unsure = lowest_bit(unsure), unsure & (unsure - 1)
                if self.exact_sum(tests, number, groups.windows[i] + lane,
                                  tile.norms + y * NORM_STRIDE + x + lane) >= stage.threshold:
                    passed |= 1 << lane
            tile.alive[y] &= ~((passed ^ 255) << x)
