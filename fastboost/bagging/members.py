"""Fitting the members of a bagged ensemble, each to its own bag."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import Cancellation
from fastboost._core.trees.grower import Grower
from fastboost.bagging.bags import Bag, Bags
from fastboost.data.dataset import Dataset
from fastboost.model.ensemble import Term
from fastboost.model.external import Member, RegressionMember, fit_clone, takes_weights
from fastboost.trees.growing import BinnedData, Reusable, among_all_classes, with_frequencies
from fastboost.trees.limits import TreeParameters


class MemberFitter(NamedTuple):
    fit: Callable[[Bag], Term]
    n_threads: int  # that may call it at once
    cancellation: Cancellation | None = None


def tree_fitter(
    parameters: TreeParameters, data: Dataset, bags: Bags, votes: bool, n_members: int, n_threads: int
) -> MemberFitter:
    """Our trees, on data that is binned once. If a tree `votes`, a leaf holds one class, and else frequencies."""
    schema, n_classes = data.schema, len(data.classes)
    present = np.flatnonzero(data.class_sizes() if n_classes else [])
    given, data = data, data.of_classes(present)._replace(weights=bags.weights)
    limits = parameters._limits_for(data, bags.features.size)
    binned = BinnedData(data, limits, n_threads, features_vary=not bags.features.takes_all)
    n_threads = n_threads if limits.is_worth_a_thread(len(data.rows)) else 1

    def new_grower() -> Grower:
        own_threads = n_threads if n_members == 1 else 1  # Threads share out whole trees, or else the only one's work.
        if n_classes:
            return binned.class_grower(own_threads, by_counts=data.weights is None)
        return binned.regression_grower(own_threads)

    def grow(grower: Grower, seed: int, weights: NDArray, features: NDArray) -> Term:
        rows = np.flatnonzero(weights > 0)
        # A bootstrap's weights count the draws. Any other bag reports its rows' weights in the user's own unit.
        total = weights.sum() if bags.strata[0].replace or given.weights is None else given.take(rows).total_weight()
        if not n_classes:
            return binned.described(binned.grow_on_targets(grower, seed, weights, rows, features), total)
        grower.take_classes(binned.data.labels, weights)
        grown = binned.described(binned.grow(grower, seed, rows, weights, features), total, votes)
        return grown._replace(tree=among_all_classes(with_frequencies(grown.tree, vote=votes), present, n_classes))

    def fit(bag: Bag) -> Term:
        seed = bag.generator.bit_generator.random_raw() | 1  # The kernel's generator would stay at 0.
        features = np.unique(bag.features) if bags.features.replace else bag.features
        if schema.n_features > schema.n_columns:  # A column brings all the features that encode it.
            features = np.flatnonzero(np.isin(schema.sources, features)).astype(np.int32)
        grower = growers.take()
        grown = grow(grower, seed, bag.weights, features)
        growers.give_back(grower)
        return grown

    growers = Reusable(new_grower)
    return MemberFitter(fit, n_threads, binned.cancellation)


def external_fitter(estimator: Any, data: Dataset, bootstrap: bool, votes: bool, n_threads: int) -> MemberFitter:
    """Copies of another library's estimator. One that takes no weights gets its rows repeated, where that will do."""

    def fit(bag: Bag) -> Term:
        if takes_weights(estimator) or (bag.weights != bag.counts).any():
            positions = np.flatnonzero(bag.counts)
            # Without a bootstrap, the member gets the weights in the user's own unit.
            weights = (bag.weights if bootstrap or data.weights is None else data.weights)[positions]
        else:
            positions, weights = np.arange(len(data.rows)).repeat(bag.counts), None
        features = None if np.array_equal(bag.features, np.arange(data.schema.n_features)) else bag.features
        fitted = fit_clone(estimator, data, positions, data.targets[positions], weights, bag.generator, features)
        if not data.has_classes:
            return Term(RegressionMember(fitted, features))
        return Term(Member(fitted, len(data.classes), not votes, features))

    return MemberFitter(fit, n_threads)
