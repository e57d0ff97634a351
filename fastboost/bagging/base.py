"""Bagging, whatever it predicts: drawing each member's rows, fitting the members side by side, and averaging them."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._optional import progress
from fastboost._support import insist
from fastboost._threads import thread_count
from fastboost.bagging import assessment
from fastboost.bagging.bags import Bags, Draw, fingerprint
from fastboost.bagging.members import MemberFitter, external_fitter, tree_fitter
from fastboost.base.parameters import BOOLEAN, NONE, POSITIVE, Rule, integer, is_integer
from fastboost.base.state import Saved, SavedAs
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.data.schema import Schema
from fastboost.learners.base_learner import External, Trees
from fastboost.model.ensemble import Ensemble, Model, Term
from fastboost.model.links import Link
from fastboost.trees.growing import scaled
from fastboost.trees.members import HasMembers


def bags_by_member(samplings: Sequence[tuple[Bags | None, int]]) -> list[Bags | None]:
    return [bags for bags, n_members in samplings for _ in range(n_members)]


class BaseBagging(HasMembers):
    """A public class supplies `_base_learner`, and its task `_with_known_targets` and `_oob_attributes`."""

    n_estimators: Annotated[int, integer(1)]
    max_samples: Annotated[float | None, NONE, POSITIVE]
    bootstrap: Annotated[bool, BOOLEAN]
    balanced_bootstrap: Annotated[bool, BOOLEAN] = False
    oob_score: Annotated[bool | Callable, BOOLEAN, Rule("a function of (y, predicted)", callable)]
    warm_start: Annotated[bool, BOOLEAN]
    verbose: Annotated[int, BOOLEAN, integer(0)]

    oob_score_: Saved[float]
    oob_error_curve_: Saved[NDArray]
    #: For each call of `fit`: how it drew its bags, or None if the workers of a cluster did, and its number of members
    _draws: Annotated[list[tuple[Bags | None, int]], SavedAs("samplings")]

    def _base_learner(self) -> Trees | External:
        raise NotImplementedError

    @property
    def _votes(self) -> bool:
        """Whether a member gives one class, in place of probabilities."""
        return False

    def _with_known_targets(self, schema: Schema, matrix: Any, y: Any) -> Dataset:
        """Rows with targets such as the model was fitted to. If y is None, any will do."""
        raise NotImplementedError

    def _oob_attributes(self, means: NDArray, error: float, whole: Dataset, known: NDArray) -> dict[str, Any]:
        """The out-of-bag `means` under the task's name for them, and their score over the `known` rows."""
        raise NotImplementedError

    def _feature_draw(self, n_features: int) -> Draw:
        """How a member's features are drawn. By default it gets them all."""
        return Draw(n_features, n_features, False)

    # A fit, in steps that Dask can run on different machines

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw each member's rows, and fit it to them.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Each row's label, or for a regressor its target, or several.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        self
            The fitted estimator.
        """
        whole = self._as_features(self._training_data(X, y, sample_weight))
        seed, indices = self._plan()
        if not indices:
            self._warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        return self._assemble(whole, seed, self._fit_members(whole, seed, indices), self._warn)

    def _with_constraints(self, data: Dataset) -> Dataset:
        return self._base_learner().with_constraints(data)

    def _as_features(self, whole: Dataset) -> Dataset:
        return self._base_learner().as_features(whole, self._resumes())

    def _plan(self) -> tuple[int, range]:
        """The fit's seed, and the numbers of the members that it must add."""
        resumed = self._resumes()
        if resumed and not isinstance(self.model_, self._base_learner().model_type):
            raise ValueError("a warm start cannot mix trees with other base estimators; set warm_start=False")
        return self._fit_seed(), range(self.model_.n_rounds if resumed else 0, self.n_estimators)

    def _fit_members(self, whole: Dataset, seed: int, indices: range) -> list[Term]:
        data = self._pool(whole.without_retired())
        bags = self._bags_for(data, seed)
        fitter = self._member_fitter(data, bags, len(indices))
        with progress(indices.start, indices.stop, bool(self.verbose), "member") as report:

            def fit_one(index: int) -> Term:
                member = fitter.fit(bags.bag(index))
                report()
                return member

            return parallel_map(fit_one, indices, fitter.n_threads, fitter.cancellation)

    def _member_fitter(self, data: Dataset, bags: Bags, n_members: int) -> MemberFitter:
        learner, n_threads = self._base_learner(), thread_count(self.n_jobs)
        if isinstance(learner, External):
            return external_fitter(learner.estimator, data, self.bootstrap, self._votes, n_threads)
        return tree_fitter(learner.parameters, data, bags, self._votes, n_members, n_threads)

    def _assemble(self, whole: Dataset, seed: int, members: list[Term], warn: Callable[[str], None]) -> Self:
        """Store new members, after any from before. `whole` has no matrix if each drew its own rows on Dask."""
        bags = None
        if whole.matrix is not None:
            bags = self._bags_for(self._pool(whole), seed, fingerprint(whole.schema, whole.matrix))
        draws, rounds = [(bags, len(members))], [[member] for member in members]
        if self._resumes():
            _, *earlier = self.model_.rounds()
            draws, rounds = self._draws + draws, earlier + rounds
        model = self._base_learner().model_type.from_rounds(
            rounds, whole.schema.n_features, self._n_scores(whole), Link("mean", 1 / len(rounds))
        )
        fitted: dict[str, Any] = {}
        if self.oob_score and bags:
            usable = [one if one and one.has_rows_of(bags) else None for one in bags_by_member(draws)]
            if not all(usable):
                warn(f"{usable.count(None)} members were fitted on other rows, so the OOB scores leave them out")
            fitted = self._out_of_bag(model, usable, whole, warn)
        if isinstance(model, Model):
            fitted["_gains"] = self._feature_gains(whole.schema, model, rounds, np.ones(len(rounds)))
        return self._store(whole, model_=model, _seed=seed, _draws=draws, **fitted)

    # The bags

    def _pool(self, whole: Dataset) -> Dataset:
        """The rows that may be drawn, with each stratum's together."""
        return whole.by_class() if self.balanced_bootstrap else whole.with_weight()

    def _bags_for(self, data: Dataset, seed: int, checksums: tuple[int, int] | None = None) -> Bags:
        sizes = [len(data.rows)]
        if self.balanced_bootstrap:
            sizes = [int(count) for count in np.bincount(data.strata) if count]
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

    def _bags(self) -> list[Bags]:
        """How each member's bag was drawn."""
        self._check_fitted()
        known = [bags for bags in bags_by_member(self._draws) if bags]
        insist(len(known) == len(self), "its members drew their rows on Dask, so the bags are not known")
        return known

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if not self.__sklearn_is_fitted__():
            return
        fault = "its bags do not match its trees"
        for bags, n_members in self._draws:
            insist(bags is None or (isinstance(bags, Bags) and bags.features.population == self.n_features_in_), fault)
            insist(n_members >= 0, fault)
        insist(sum(n_members for _, n_members in self._draws) == self.model_.n_rounds, fault)

    # Estimates from the rows that a member did or did not draw

    def _out_of_bag(
        self, model: Ensemble, bags: list[Bags | None], whole: Dataset, warn: Callable[[str], None]
    ) -> dict[str, Any]:
        """The fitted attributes that `oob_score` asks for. A member with no `bags` is left out."""
        means, errors = assessment.aggregate(model, bags, whole, False, self.n_jobs)
        is_unknown = np.isnan(means[:, 0])
        if is_unknown.any() and any(bags):
            rows = f"{is_unknown.sum()} rows"
            if whole.has_classes:
                rows += f" of the classes {whole.classes[np.unique(whole.labels[is_unknown])].tolist()}"
            warn(f"{rows} were in every bag, so they have no OOB scores; raise n_estimators, or lower max_samples")
        known = ~is_unknown if whole.weights is None else ~is_unknown & (whole.weights > 0)
        return {"oob_error_curve_": errors, **self._oob_attributes(means, errors[-1], whole, known)}

    def _training_rows(self, X: Any, y: Any) -> tuple[list[Bags | None], Dataset]:
        """The bags of the members that were fitted on these rows, and the rows as they saw them. y may be None."""
        bags, schema, is_encoded = self._bags(), self.schema_, y is not None and self.schema_.encodings
        # The model does not keep identifiers, but the encodings' folds may depend on them.
        schema, matrix = Schema.learn(X, schema) if is_encoded else (schema, schema.encode(X, type(self).__name__))
        n_rows = matrix.shape[0]
        data = self._with_known_targets(schema, matrix, y)
        if latest := next((one for one in reversed(bags) if one.n_rows == n_rows), None):
            data = data._replace(weights=latest.row_weights())
        data = encode_categories(data, resumed=True) if is_encoded else data.as_features(self.schema_)
        # Target encodings cannot be made again without y, so then only the plain features' checksum is compared.
        n_checked = 1 if y is None else 2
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

    def _in_bag_means(self, X: Any) -> NDArray:
        bags, data = self._training_rows(X, None)
        return assessment.aggregate(self.model_, bags, data, True, self.n_jobs)[0]

    def oob_permutation_importance(self, X: Any, y: Any) -> NDArray:
        """Measure how much the members rely on each column, on the rows that they did not draw.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows, in their order.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Each row's label, or for a regressor its target, or several.

        Returns
        -------
        ndarray of shape (n_features,)
            The mean rise in a member's out-of-bag error when that column is shuffled. For a regressor, that is the
            mean squared error.
        """
        bags, data = self._training_rows(X, y)
        return assessment.permutation_importance(self.model_, bags, data, self._seed, self.n_jobs)

    # The members

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The rows that each member was fitted on, with repeats."""
        counts = (bags.row_counts(index) for index, bags in enumerate(self._bags()))
        return [np.arange(len(count), dtype=np.int32).repeat(count) for count in counts]
