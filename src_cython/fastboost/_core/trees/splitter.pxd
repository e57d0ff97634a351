from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from fastboost._core.common.criteria cimport Ranked
from fastboost._core.common.hashing cimport mixed
from fastboost._core.common.thread_pool cimport Cancellation, Task, run
from fastboost._core.simd cimport f64x4
from fastboost._core.trees.node cimport LEFT, RIGHT, UNSEEN, Node, Split, TreeSettings, add_category
from fastboost._core.trees.sums cimport SumsLayout, ValueLimits, clear, copy


cdef enum:
    MAX_BATCH = 32  # the most nodes that are split in one call
    DRAWN_AT_ONCE = 4  # features
    SHARED_CELLS = 8192  # less work than this is not worth waking other threads for

cdef struct Search:  # one thread's part of the search for one node's best split
    SumsLayout layout
    const double* whole  # the node's sums
    double tolerance  # gains that differ by less than this share of themselves are a tie
    double floor  # no lower gain can win
    Split* contenders  # the best split of each feature that could win when it was searched
    int n_contenders
    ValueLimits value_limits
    const uint8_t* is_allowed  # by feature; NULL if all are
    const Node* node

cdef struct Workspace:  # one thread's scratch space
    Search searches[2]  # for two siblings
    double* items  # the sums of up to 256 bins, runs of equal values or categories
    double* ranked_items
    double* left
    double* right
    double* gains
    int* categories
    Ranked* ranked
    uint8_t* allowed_features  # for two siblings
    int32_t* features  # to draw from
    int32_t* swaps
    Py_ssize_t n_features
    Py_ssize_t work  # since the last look for Ctrl-C
    char padding[64]


cdef class Splitter:
    cdef Py_ssize_t n_rows, n_features
    cdef Py_ssize_t total_rows  # on all the workers of a cluster
    cdef Py_ssize_t state_size  # the bytes that it keeps in a node
    cdef int n_threads, n_shards, max_batch
    cdef const uint8_t[::1] categorical
    cdef TreeSettings* tree
    cdef Workspace* workspaces
    cdef tuple memory
    cdef Cancellation cancellation

    # What the grower calls
    cdef prepare(self, TreeSettings* tree, Cancellation cancellation, int n_threads)
    cdef void start_tree(self, const int32_t* features, Py_ssize_t n_features) noexcept nogil
    cdef void take_rows(self, Node* root, const int32_t* rows, Py_ssize_t n) noexcept nogil
    cdef void search_root(self, Node* root, int n_threads) noexcept nogil
    cdef void search_level(self, Node** leaves, Py_ssize_t n) noexcept nogil
    cdef void search_again(self, Node* node, int worker) noexcept nogil
    cdef void adopt(self, Node* node, Splitter other, int worker) noexcept nogil
    cdef void split(self, Node** parents, int n, bint search, int worker, int n_threads) noexcept nogil
    cdef bint may_split_ahead(self, const Node* node) noexcept nogil
    cdef void join(self, Node* node) noexcept nogil
    cdef void release(self, Node* node, int worker) noexcept nogil
    cdef const int32_t* rows_of(self, const Node* node, int shard, Py_ssize_t* n) noexcept nogil
    cdef bint route_all_rows(self, Node** splits, Py_ssize_t n_splits, uint16_t* leaf_of_row) noexcept nogil
    cdef bint deal_all_rows(self, Node** splits, Py_ssize_t n_splits) noexcept nogil
    cdef void add_over_workers(self, double* sums, Py_ssize_t n) noexcept nogil

    # What `draw_and_search` calls
    cdef bint may_vary(self, Node* node, Py_ssize_t feature) noexcept nogil
    cdef int search_features(self, Node* node, const int32_t* features, int n, int worker) noexcept nogil

    # What the splitters share
    cdef void* reserve(self, Py_ssize_t size) except NULL
    cdef bint is_cancelled(self, int worker, Py_ssize_t work) noexcept nogil
    cdef bint may_split(self, const Node* node) noexcept nogil
    cdef bint is_impure(self, const Node* node) noexcept nogil
    cdef void open_search(self, Node* node, int sibling, double tolerance, int worker, int n_threads) noexcept nogil
    cdef Split* offer(self, Search* search, Py_ssize_t feature, double gain) noexcept nogil
    cdef void close_search(self, Node* node, int sibling, int worker, int n_threads) noexcept nogil
    cdef void draw_and_search(self, Node* node, int worker) noexcept nogil
    cdef void search_categories(self, Workspace* workspace, Search* search, Py_ssize_t feature, int n) noexcept nogil


cdef inline void share_out(Task task, void* job, Py_ssize_t n_tasks, int worker, int n_threads) noexcept nogil:
    """Run tasks on the thread pool, or, for one thread, in this worker's own workspace."""
    cdef Py_ssize_t index
    if n_threads > 1:
        run(task, job, n_tasks, n_threads)
    else:
        for index in range(n_tasks):
            task(job, index, worker)


cdef inline bint open_feature(const TreeSettings* tree, Search* search, Py_ssize_t feature) noexcept nogil:
    """Begin the search of a feature. Returns whether the constraints allow it."""
    if tree.constraints.directions:
        search.value_limits.direction = tree.constraints.directions[feature]
    return search.is_allowed == NULL or search.is_allowed[feature]


cdef inline double random_share(const Search* search, Py_ssize_t feature, int draw) noexcept nogil:
    """A number in [0, 1) that depends on the node, the feature and the number of the draw alone."""
    return (mixed(mixed(search.node.seed - 1 - feature) + draw) >> 11) * 2.0**-53


cdef inline double random_threshold(const Search* search, Py_ssize_t feature, double low, double high) noexcept nogil:
    """One that `low` meets, and that `high` exceeds if they differ."""
    cdef double share = random_share(search, feature, 0), threshold = low * (1 - share) + high * share
    return threshold if low <= threshold < high else low


cdef inline void start_left(const SumsLayout* layout, double* left, const double* missing) noexcept nogil:
    """The left side of a threshold starts with the sums of the NaNs, or, if `missing` is NULL, with nothing."""
    f64x4.store(left, f64x4.fill(0))  # `gains_along` reads a whole vector, even of a pair
    if missing:
        copy(layout.width, left, missing)
    elif layout.width > 4:
        clear(layout.form, layout.width, left)


cdef inline double lowest_tie(const Search* search, double gain) noexcept nogil:
    return gain - search.tolerance * fabs(gain)


cdef inline int first_tie(const Search* search, const double* gains, double best) noexcept nogil:
    """Of a feature's cuts that tie, the lowest wins."""
    cdef double floor = lowest_tie(search, best)
    cdef int i = 0
    while gains[i] < floor:
        i += 1
    return i


cdef inline void set_categories(Split* split, const int* categories, const Ranked* ranked, int n,
                                int n_left) noexcept nogil:
    """Send the first of `n` ranked categories left. NaN is category -1."""
    cdef int i
    split.missing = UNSEEN
    memset(split.categories, 0, sizeof(split.categories))
    for i in range(n):
        if categories[ranked[i].bin] < 0:
            split.missing = LEFT if i < n_left else RIGHT
        else:
            add_category(split.categories[i >= n_left], categories[ranked[i].bin])


cdef inline uint64_t lot_of(const Node* node, Py_ssize_t feature) noexcept nogil:
    """Of features that tie, the highest lot wins. Drawing lots keeps bagged trees diverse."""
    return mixed(node.seed ^ feature) if node.seed else ~<uint64_t>feature
