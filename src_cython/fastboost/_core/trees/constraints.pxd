# What monotone and interaction constraints leave to the search at one node.
#
# A split on a monotone feature sets a limit midway between its sides' values. All the leaves on one side must stay
# below it, and all on the other above. The search only steers by these limits: monotone.pyx holds the final leaves to
# them, whatever their values came from.
from libc.math cimport INFINITY
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastboost._core.common.criteria cimport Sums
from fastboost._core.simd.vector cimport larger, smaller
from fastboost._core.trees.gains cimport as_sums, mean_of
from fastboost._core.trees.node cimport Constraints, Node, TreeSettings


cdef inline void narrow(double* lower, double* upper, int direction, bint is_right, double left,
                        double right) noexcept nogil:
    """From a parent's limits to those of one child, given the values on both sides."""
    cdef double middle = smaller(larger(left, lower[0]), upper[0]) / 2 + smaller(larger(right, lower[0]), upper[0]) / 2
    if direction == (1 if is_right else -1):
        lower[0] = middle
    elif direction:
        upper[0] = middle


cdef inline void inherit_limits(const TreeSettings* tree, Node* node) noexcept nogil:
    cdef const Node* parent = node.parent
    if parent == NULL:
        node.lower, node.upper = -INFINITY, INFINITY
        return
    cdef Sums own = as_sums(tree.layout.kind, node.sums[0], node.sums[1])
    cdef Sums whole = as_sums(tree.layout.kind, parent.sums[0], parent.sums[1])
    own.positive += (node.centre - parent.centre) * own.hessian
    cdef Sums other = Sums(whole.positive - own.positive, whole.negative - own.negative, whole.hessian - own.hessian)
    node.lower, node.upper = parent.lower, parent.upper
    narrow(&node.lower, &node.upper, tree.constraints.directions[parent.split.feature], node == parent.children[1],
           parent.centre + mean_of(own, tree.layout.penalty.l2), parent.centre + mean_of(other, tree.layout.penalty.l2))


cdef inline bint limits_features(const Constraints* constraints) noexcept nogil:
    return constraints.groups != NULL or constraints.most_on_path


cdef inline void allow_features(const Constraints* constraints, const Node* node, Py_ssize_t n_features,
                                uint8_t* is_allowed) noexcept nogil:
    """A node may use the features of each group that holds all those above it."""
    cdef const Node* above = node.parent
    cdef const uint8_t* members
    cdef Py_ssize_t group, feature, n_on_path = 0
    memset(is_allowed, 0, n_features)
    while above:
        feature = constraints.columns[above.split.feature] if constraints.columns else above.split.feature
        n_on_path += not is_allowed[feature]
        is_allowed[feature], above = True, above.parent
    if n_on_path == constraints.most_on_path > 0:
        if constraints.columns:
            for feature in range(n_features):
                is_allowed[feature] = is_allowed[constraints.columns[feature]]
        return
    if constraints.groups == NULL:
        memset(is_allowed, True, n_features)
    for group in range(constraints.n_groups):
        members, above = constraints.groups + group * n_features, node.parent
        while above and members[above.split.feature]:
            above = above.parent
        if above == NULL:
            for feature in range(n_features):
                is_allowed[feature] |= members[feature]
