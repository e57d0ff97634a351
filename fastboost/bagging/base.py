"""What bagging and random forests share."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._optional import progress
from fastboost._support import insist
from fastboost._threads import thread_count
from fastboost.bagging import assessment
from fastboost.bagging.bags import Bag, Bags, Draw, fingerprint
from fastboost.base.parameters import (
    BOOLEAN,
    NONE,
    POSITIVE,
    Rule,
    integer,
    is_integer,
    one_of,
)
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.model.ensemble import Model, Term
from fastboost.model.external import ExternalModel, Member, fit_clone, takes_weights
from fastboost.model.links import Link
from fastboost.trees.classifier import Members
from fastboost.trees.growing import BinnedData, Reusable, among_all_classes, scaled, with_frequencies
from fastboost.trees.limits import TreeParameters


def _by_member(draws: list[tuple[Any, int]]) -> list[Bags]:
    insist(all(bags for bags, _ in draws), "its members drew their rows on Dask, so the bags are not known")
    return [bags for bags, n_members in draws for _ in range(n_members)]


class BaggedClassifier(Members):
    """A subclass says what its members are, and which features they get. docs/trees.md describes the parameters."""

    n_estimators: Annotated[int, integer(1)]
    max_samples: Annotated[float | None, NONE, POSITIVE]
    bootstrap: Annotated[bool, BOOLEAN]
    balanced_bootstrap: Annotated[bool, BOOLEAN]
    voting: Annotated[str, one_of("soft", "hard")]
    oob_score: Annotated[bool | Callable, BOOLEAN, Rule("a function of (y, predicted)", callable)]
    warm_start: Annotated[bool, BOOLEAN]
    verbose: Annotated[int, BOOLEAN, integer(0)]

    def _class_weight(self) -> Any:
        class_weight = super()._class_weight()
        # Drawn by balanced weights, every bag is balanced.
        return "balanced" if isinstance(class_weight, str) and class_weight == "balanced_subsample" else class_weight

    def _feature_draw(self, n_features: int) -> Draw:
        return Draw(n_features, n_features, False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        whole, (seed, indices) = self._as_features(self._training_data(X, y, sample_weight)), self._plan()
        if not indices:
            self._warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        return self._assemble(whole, seed, self._fit_members(whole, seed, indices), self._warn)

    @property
    def _encodes(self) -> bool:
        """A foreign member gets each category's index instead."""
        return isinstance(self._base(), TreeParameters)

    def _as_features(self, whole: Dataset) -> Dataset:
        return encode_categories(whole, self._resumes(self.n_estimators)) if self._encodes else whole

    def _plan(self) -> tuple[int, range]:
        """The fit's seed, and the numbers of the members that it must add."""
        resumed = self._resumes(self.n_estimators)
        if resumed and isinstance(self.model_, Model) != isinstance(self._base(), TreeParameters):
            raise ValueError("a warm start cannot mix trees with other base estimators; set warm_start=False")
        return self._fit_seed(resumed), range(self.model_.n_rounds if resumed else 0, self.n_estimators)

    def _assemble(self, whole: Dataset, seed: int, fitted: list[Term], warn: Callable[[str], None]) -> Self:
        """Store new members, after any from before. `whole` has no matrix if each drew its own rows on Dask."""
        resumed, n_features = self._resumes(self.n_estimators), whole.schema.n_features
        kind = Model if isinstance(self._base(), TreeParameters) else ExternalModel
        bags = (
            None
            if whole.matrix is None
            else self._bags_for(self._pool(whole), seed, fingerprint(whole.schema, whole.matrix))
        )
        draws = [*(self._draws if resumed else []), (bags, len(fitted))]
        rounds = (list(self.model_.rounds())[1:] if resumed else []) + [[term] for term in fitted]
        model = kind.from_rounds(rounds, n_features, len(whole.classes), Link("mean", 1 / len(rounds)))
        extras = self._out_of_bag(model, draws, whole, warn) if self.oob_score else {}
        if isinstance(model, Model):
            extras |= self._importances(whole.schema, model, rounds, np.ones(len(rounds)), resumed)
        return self._store(whole, model_=model, _seed=seed, _draws=draws, **extras)

    def _pool(self, whole: Dataset) -> Dataset:
        return whole.by_class() if self.balanced_bootstrap else whole.with_weight()

    @property
    def _bags(self) -> list[Bags]:
        return _by_member(self._draws)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self.__sklearn_is_fitted__():
            matches = all(
                n >= 0
                and (bags is None or (isinstance(bags, Bags) and bags.features.population == self.n_features_in_))
                for bags, n in self._draws
            )
            insist(
                matches and sum(n for _, n in self._draws) == self.model_.n_rounds, "its bags do not match its trees"
            )

    def _bags_for(self, data: Dataset, seed: int, checksums: tuple[int, int] | None = None) -> Bags:
        sizes = [len(data.rows)]
        if self.balanced_bootstrap:
            sizes = [int(count) for count in np.bincount(data.labels) if count]
        n_rows, size = data.matrix.shape[0], self._bag_size(sizes)
        pool = data.rows if self.balanced_bootstrap or len(data.rows) < n_rows else None
        strata = tuple(Draw(population, size, bool(self.bootstrap)) for population in sizes)
        return Bags(
            seed, n_rows, pool, strata, self._feature_draw(data.schema.n_columns), scaled(data.weights), checksums
        )

    def _bag_size(self, sizes: list[int]) -> int:
        """The rows to draw from each of some strata."""
        share: Any = 1.0 if self.max_samples is None else self.max_samples
        size = max(1, share // len(sizes) if is_integer(share) else int(share * min(sizes)))
        if size > min(sizes) and not (self.bootstrap and size < 2**31):
            raise ValueError(
                f"max_samples={share} asks for {size} of {min(sizes)} rows; lower it, or use bootstrap=True"
            )
        if self.oob_score and not self.bootstrap and all(size == population for population in sizes):
            raise ValueError(
                "Out of bag estimation is only available if bootstrap=True, or max_samples leaves rows out"
            )
        return size

    def _fit_members(self, whole: Dataset, seed: int, indices: range) -> list[Term]:
        base, data = self._base(), self._pool(whole.without_retired())
        bags = self._bags_for(data, seed)
        n_threads, cancellation = thread_count(self.n_jobs), None
        if isinstance(base, TreeParameters):
            present = np.flatnonzero(data.class_sizes())
            data = data.of_classes(present)._replace(weights=bags.weights)
            limits = base._limits_for(data, bags.features.size)
            binned = BinnedData(data, limits, n_threads, features_vary=not bags.features.takes_all)
            n_threads = n_threads if limits.is_worth_a_thread(len(data.rows)) else 1
            growers = Reusable(lambda: binned.class_grower(n_threads if len(indices) == 1 else 1))
            fit, cancellation = (
                functools.partial(self._grow, binned, growers, present, len(whole.classes)),
                binned.cancellation,
            )
        else:
            fit = functools.partial(self._fit_external, base, data)
        with progress(indices.start, indices.stop, bool(self.verbose), "member") as report:

            def fit_one(index: int) -> Term:
                result = fit(bags.bag(index))
                report()
                return result

            return parallel_map(fit_one, indices, n_threads, cancellation)

    def _grow(self, binned: BinnedData, growers: Reusable, present: NDArray, n_classes: int, bag: Bag) -> Term:
        weights, schema, seed = bag.weights, binned.data.schema, bag.generator.bit_generator.random_raw() | 1
        features = np.unique(bag.features) if getattr(self, "bootstrap_features", False) else bag.features
        if schema.n_features > schema.n_columns:
            features = np.flatnonzero(np.isin(schema.sources, features)).astype(np.int32)
        grower = growers.take()
        grower.take_classes(binned.data.labels, weights)
        grown = binned.grow(grower, seed, None, weights, features)
        growers.give_back(grower)
        tree = with_frequencies(grown.tree, vote=self.voting == "hard")
        return Term(among_all_classes(tree, present, n_classes), gains=grown.gains)

    def _fit_external(self, base: Any, data: Dataset, bag: Bag) -> Term:
        if takes_weights(base) or (bag.weights != bag.counts).any():
            positions = np.flatnonzero(bag.counts)
            # Without a bootstrap, the member gets the weights in the user's own unit.
            weights = (bag.weights if self.bootstrap or data.weights is None else data.weights)[positions]
        else:
            positions, weights = np.arange(len(data.rows)).repeat(bag.counts), None
        features = None if np.array_equal(bag.features, np.arange(data.schema.n_features)) else bag.features
        fitted = fit_clone(base, data, positions, data.labels[positions], weights, bag.generator, features)
        return Term(Member(fitted, len(data.classes), self.voting == "soft", features))

    def _out_of_bag(self, model: Any, draws: list, whole: Dataset, warn: Callable[[str], None]) -> dict[str, Any]:
        latest = draws[-1][0]
        bags = [
            one if one and (one.n_rows, one.fingerprint) == (latest.n_rows, latest.fingerprint) else None
            for one, n_members in draws
            for _ in range(n_members)
        ]
        probabilities, errors = assessment.aggregate(model, bags, whole, False, self.n_jobs)
        is_unknown, score = np.isnan(probabilities[:, 0]), 1 - errors[-1]
        if not all(bags):
            warn(f"{bags.count(None)} members were fitted on other rows, so the OOB scores leave them out")
        if is_unknown.any() and any(bags):
            warn(
                f"{is_unknown.sum()} rows of the classes {whole.classes[np.unique(whole.labels[is_unknown])].tolist()} "
                "were in every bag, so they have no OOB scores; raise n_estimators, or lower max_samples"
            )
        known = ~is_unknown if whole.weights is None else ~is_unknown & (whole.weights > 0)
        if callable(self.oob_score) and known.any():
            score = self.oob_score(
                whole.classes[whole.labels[known]], whole.classes[probabilities[known].argmax(axis=1)]
            )
        return {"oob_decision_function_": probabilities, "oob_score_": score, "oob_error_curve_": errors}

    def _training_rows(self, X: Any, y: Any) -> tuple[list[Bags | None], Dataset]:
        """The bags of the members that were fitted on these rows, and the rows as they saw them. y may be None."""
        self._check_fitted()
        matrix, bags = self.schema_.encode(X, type(self).__name__), self._bags
        n_rows, n_checked = matrix.shape[0], 1 if y is None else 2
        data = Dataset.labelled(self.schema_, matrix, self.classes_, self.classes_[[0] * n_rows] if y is None else y)
        if latest := next((one for one in reversed(bags) if one.n_rows == n_rows), None):
            data = data._replace(weights=latest.row_weights())
        is_encoded = y is not None and self.schema_.encodings
        data = encode_categories(data, resumed=True) if is_encoded else data.as_features(self.schema_)
        found = fingerprint(data.schema, data.matrix)[:n_checked]
        own = [
            one if one.n_rows == n_rows and (one.fingerprint or found)[:n_checked] == found else None for one in bags
        ]
        if not any(own):
            raise ValueError(
                f"no member was fitted on these {n_rows} rows; "
                "in-bag and out-of-bag estimates need the training rows, in their order"
            )
        return own, data

    def in_bag_proba(self, X: Any) -> NDArray:
        """For the training X: each row's probabilities from the members that saw it. This shows fit, not skill."""
        bags, data = self._training_rows(X, None)
        return assessment.aggregate(self.model_, bags, data, True, self.n_jobs)[0]

    def oob_permutation_importance(self, X: Any, y: Any) -> NDArray:
        """For the training X and y: the mean rise in a member's out-of-bag error when each feature is shuffled."""
        bags, data = self._training_rows(X, y)
        return assessment.permutation_importance(self.model_, bags, data, self._seed, self.n_jobs)

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The rows that each member was fitted on, with repeats."""
        self._check_fitted()
        return [
            np.arange(bags.n_rows, dtype=np.int32).repeat(bags.row_counts(index))
            for index, bags in enumerate(self._bags)
        ]
