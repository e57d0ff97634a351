"""Slides a cascade over an image pyramid, by OpenCV's rules.

A task is a band of rows of one level. It shrinks and integrates its own rows just ahead of the scan, so nothing the
size of the image is ever made. A band is scanned in tiles of 64 by 8 windows, and a tile goes through the stages until
none of its windows is left.
"""
import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from fastboost._core.cascade.haar_lbp cimport IntegralLayout, normalise
from fastboost._core.cascade.pixels cimport Image, Integrator, begin, extend, integrator_words
from fastboost._core.cascade.stages cimport MAX_GROUPS, NORM_STRIDE, TILE_HEIGHT, TILE_WIDTH, CascadeNode, Stages, Tile
from fastboost._core.common.thread_pool cimport Cancellation, run_watched
from fastboost._core.simd cimport i32x8
from fastboost._core.simd.vector cimport lowest_bit


cdef struct Hit:
    int32_t band, x, y, padding
    double score

cdef struct Hits:  # of one worker
    Hit* hits
    Py_ssize_t n, capacity
    Py_ssize_t work  # windows since the last look for Ctrl-C
    char padding[64]  # keeps two workers out of one cache line

HIT = np.dtype([("band", "i4"), ("x", "i4"), ("y", "i4"), ("padding", "i4"), ("score", "f8")])
cdef Py_ssize_t POLL_WINDOWS = 2_000_000  # between looks for Ctrl-C


cdef inline uint64_t skipped(uint64_t rejected, uint64_t* carry) noexcept nogil:
    """The windows that OpenCV passes over: each that follows one which it visited and the first stage rejected.

    In a run of rejections that is every second one, counted from the run's start. Adding a run's first bit carries
    through the whole run, which tells the runs that start on odd bits from the others. `carry` says that the first
    window of the next word is passed over.
    """
    cdef uint64_t even = 0x5555555555555555ULL
    rejected &= ~carry[0]
    cdef uint64_t follows = rejected << 1 | carry[0]
    cdef uint64_t through = (rejected & ~even & ~follows) + rejected
    carry[0] = through < rejected
    return (even ^ through << 1) & follows


cdef void scan_task(void* scan, Py_ssize_t band, int worker) noexcept nogil:
    (<Scan>scan).scan_band(band, worker)


@cython.final
cdef class Scan:
    """One image's scan. A band is (level width, level height, step, first row, rows of windows)."""

    cdef Stages stages
    cdef Image image
    cdef const int32_t[:, ::1] bands
    cdef IntegralLayout layouts[2]  # by step
    cdef uint8_t[:, ::1] nodes  # placed in each of the two layouts
    cdef uint32_t[:, ::1] memory  # for each worker: integral images, the integrator's workspace, and a tile's `reach`
    cdef Py_ssize_t plane_words, n_rows
    cdef uint8_t[::1] hit_memory
    cdef Hits* found
    cdef Cancellation cancellation
    cdef bint skips, failed

    def run(self, Stages stages, const uint8_t[:, :] image, const int32_t[:, ::1] bands, bint skips, int n_threads):
        """The windows that pass every stage, in no fixed order. `image` must have contiguous rows."""
        cdef Py_ssize_t worker, step, stride, widest = np.max(bands[:, 0])
        self.stages, self.bands, self.skips, self.cancellation = stages, bands, skips, Cancellation()
        self.image = Image(&image[0, 0], image.shape[1], image.shape[0], image.strides[0])
        self.n_rows = np.max(np.multiply(bands[:, 2], bands[:, 4])) + stages.height + 1
        # A row has room to read whole vectors past its end. It is an odd number of cache lines, so that rows do not
        # compete for the same sets of the cache.
        stride = ((widest + 34) // 16 | 1) * 16
        plane = self.n_rows * stride
        self.plane_words = plane * (1 if stages.is_lbp else 2 + stages.has_tilted) + 2 * TILE_WIDTH
        self.nodes = np.empty((2, stages.node_memory.shape[0]), np.uint8)
        for step in range(2):
            self.layouts[step] = IntegralLayout(stride, 1, step + 1, stride // 2, 0 if stages.is_lbp else plane,
                                                2 * plane * stages.has_tilted)
            self.nodes.base[step] = stages.placed(&self.layouts[step])
        n_threads = min(n_threads, bands.shape[0])
        words = self.plane_words + integrator_words(self.image.width, self.n_rows) + 8 * MAX_GROUPS * stages.most_nodes
        self.memory = np.empty((n_threads, words + 32), np.uint32)
        self.hit_memory = np.zeros(n_threads * sizeof(Hits), np.uint8)
        self.found = <Hits*>&self.hit_memory[0]
        try:
            with nogil:
                run_watched(scan_task, <void*>self, bands.shape[0], n_threads, <void*>self.cancellation)
            self.cancellation.check()
            if self.failed:
                raise MemoryError("no memory for the detections")
            return np.frombuffer(b"".join([(<char*>self.found[worker].hits)[:self.found[worker].n * sizeof(Hit)]
                                           for worker in range(n_threads) if self.found[worker].n]), HIT)
        finally:
            for worker in range(n_threads):
                free(self.found[worker].hits)

    cdef void scan_band(self, Py_ssize_t band, int worker) noexcept nogil:
        cdef Py_ssize_t step = self.bands[band, 2], top = self.bands[band, 3], n_rows = self.bands[band, 4]
        cdef Py_ssize_t x, y, i, height, n_columns = (self.bands[band, 0] - self.stages.width) // step + 1
        cdef const IntegralLayout* layout = &self.layouts[step - 1]
        cdef uint32_t* planes = &self.memory[worker, 0]
        cdef uint64_t carries[TILE_HEIGHT]
        cdef Integrator integrator
        cdef Tile tile
        planes += -(<size_t>planes // 4) & 15  # start on a cache line
        begin(&integrator, self.image, self.bands[band, 0], self.bands[band, 1], top, self.n_rows, layout, planes,
              planes + self.plane_words)
        tile.row = step * layout.row
        tile.reach = planes + self.plane_words + integrator_words(self.image.width, self.n_rows)
        for i in range(TILE_HEIGHT * NORM_STRIDE):
            tile.norms[i] = 0
        for y in range(0, n_rows, 8):  # TILE_HEIGHT; Cython needs a literal step
            self.found[worker].work += TILE_HEIGHT * n_columns
            if self.found[worker].work > POLL_WINDOWS:
                self.found[worker].work = 0
                self.cancellation.poll()
            if self.cancellation.is_set or self.failed:
                return
            height = min(<Py_ssize_t>TILE_HEIGHT, n_rows - y)
            extend(&integrator, (y + height - 1) * step + self.stages.height + 1)
            for i in range(TILE_HEIGHT):
                carries[i] = 0
            for x in range(0, n_columns, 64):  # TILE_WIDTH
                tile.origin = planes + y * tile.row + x
                if self.scan_tile(&tile, step, min(<Py_ssize_t>TILE_WIDTH, n_columns - x), height, carries):
                    self.report(&tile, band, x * step, top + y * step, &self.found[worker])

    cdef bint scan_tile(self, Tile* tile, Py_ssize_t step, Py_ssize_t width, Py_ssize_t height,
                        uint64_t* carries) noexcept nogil:
        """Run the stages on one tile. Returns whether any window passed them all."""
        cdef const CascadeNode* nodes = <CascadeNode*>&self.nodes[step - 1, 0]
        cdef uint64_t before[TILE_HEIGHT]
        cdef uint64_t flags, any_alive = 0
        cdef float* norms
        cdef int stage
        cdef Py_ssize_t x, y
        for y in range(TILE_HEIGHT):
            flags = <uint64_t>-1 >> (TILE_WIDTH - width) if y < height else 0
            if flags and not self.stages.is_lbp:
                norms = tile.norms + y * NORM_STRIDE
                normalise(&self.layouts[step - 1], self.stages.width, self.stages.height, tile.origin + y * tile.row,
                          (width + 7) // 8 * 8, norms)
                for x in range(0, width, 8):  # a norm of 0 marks a flat window, which is rejected
                    flags &= ~(<uint64_t>(i32x8.signs(i32x8.less(i32x8.fill_floats(0),
                                                                 i32x8.load_floats(norms + x))) ^ 255) << x)
            before[y] = tile.alive[y] = flags
            any_alive |= flags
        for stage in range(self.stages.n_stages):
            self.stages.run_stage(nodes, stage, tile)
            any_alive = 0
            for y in range(height):
                if stage == 0 and self.skips:
                    tile.alive[y] &= ~skipped(before[y] & ~tile.alive[y], &carries[y])
                any_alive |= tile.alive[y]
            if not any_alive:
                break
        return any_alive != 0

    cdef void report(self, Tile* tile, Py_ssize_t band, Py_ssize_t left, Py_ssize_t top, Hits* found) noexcept nogil:
        """Record a tile's live windows, each with its sum in the last stage."""
        cdef Py_ssize_t x, y, step = self.bands[band, 2]
        cdef Hit* hits
        cdef double score = 0
        if found.n + TILE_WIDTH * TILE_HEIGHT > found.capacity:
            hits = <Hit*>realloc(found.hits, (2 * found.capacity + TILE_WIDTH * TILE_HEIGHT) * sizeof(Hit))
            if hits == NULL:
                self.failed = True
                return
            found.hits, found.capacity = hits, 2 * found.capacity + TILE_WIDTH * TILE_HEIGHT
        for y in range(TILE_HEIGHT):
            while tile.alive[y]:
                x = lowest_bit(tile.alive[y])
                tile.alive[y] &= tile.alive[y] - 1
                if self.stages.n_stages:
                    score = self.stages.exact_sum(<CascadeNode*>&self.nodes[step - 1, 0], self.stages.n_stages - 1,
                                                  tile.origin + y * tile.row + x, tile.norms + y * NORM_STRIDE + x)
                found.hits[found.n] = Hit(band, left + x * step, top + y * step, 0, score)
                found.n += 1


def score_patches(Stages stages, const uint8_t[:, :, ::1] patches, int32_t[::1] passed, double[::1] margins):
    """For each patch, how many stages it passes, and by how much it passed or failed the last that it met."""
    cdef Py_ssize_t i, stage, n_rows = stages.height + 1, plane = n_rows * (stages.width + 1)
    cdef IntegralLayout layout = IntegralLayout(stages.width + 1, 1, 1, 0, plane, 2 * plane * stages.has_tilted)
    cdef uint8_t[::1] nodes = stages.placed(&layout)
    cdef uint32_t[::1] memory = np.zeros(3 * plane + 8 + integrator_words(stages.width, n_rows), np.uint32)
    cdef Integrator integrator
    cdef float norms[8]
    for i in range(8):
        norms[i] = 1
    with nogil:
        for i in range(patches.shape[0]):
            begin(&integrator, Image(&patches[i, 0, 0], stages.width, stages.height, stages.width), stages.width,
                  stages.height, 0, n_rows, &layout, &memory[0], &memory[3 * plane + 8])
            extend(&integrator, n_rows)
            if not stages.is_lbp:
                normalise(&layout, stages.width, stages.height, &memory[0], 1, norms)
            passed[i], margins[i] = 0, 0
            if norms[0] == 0:  # a flat patch meets no stage
                margins[i] = -INFINITY
                continue
            for stage in range(stages.n_stages):
                margins[i] = stages.exact_sum(<CascadeNode*>&nodes[0], stage, &memory[0], norms)
                margins[i] -= stages.stages[stage].threshold
                if margins[i] < 0:
                    break
                passed[i] += 1
