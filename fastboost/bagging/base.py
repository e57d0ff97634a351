"""Bagging, whatever it predicts: drawing each member's rows, fitting the members side by side, and averaging them."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._core.common.thread_pool import parallel_map
from fastboost._optional import progress
from fastboost._support import insist
from fastboost.bagging.bags import Bags, Draw, fingerprint
from fastboost.bagging.members import MemberFitter
from fastboost.base.parameters import BOOLEAN, NONE, POSITIVE, Rule, integer, is_integer
from fastboost.base.state import Saved, SavedAs
from fastboost.base.supervised import SupervisedEstimator
from fastboost.data.dataset import Dataset
from fastboost.learners.base_learner import External, Trees
from fastboost.model.ensemble import Ensemble, Model, Term
from fastboost.model.links import Link
from fastboost.trees.growing import scaled


def bags_by_member(samplings: Sequence[tuple[Bags | None, int]]) -> list[Bags | None]:
    return [bags for bags, n_members in samplings for _ in range(n_members)]


class BaseBagging(SupervisedEstimator):
    """A public class supplies `_base_learner`, and its task `_member_fitter` and `_out_of_bag`."""

    n_estimators: Annotated[int, integer(1)]
    max_samples: Annotated[float | None, NONE, POSITIVE]
    bootstrap: Annotated[bool, BOOLEAN]
    balanced_bootstrap: Annotated[bool, BOOLEAN] = False
    oob_score: Annotated[bool | Callable, BOOLEAN, Rule("a function of (y, predicted)", callable)]
    warm_start: Annotated[bool, BOOLEAN]
    verbose: Annotated[int, BOOLEAN, integer(0)]

    oob_score_: Saved[float]
    #: For each call of `fit`: how it drew its bags, or None if the workers of a cluster did, and its number of members
    _draws: Annotated[list[tuple[Bags | None, int]], SavedAs("samplings")]

    def _base_learner(self) -> Trees | External:
        raise NotImplementedError

    def _member_fitter(self, data: Dataset, bags: Bags, n_members: int) -> MemberFitter:
        raise NotImplementedError

    def _out_of_bag(
        self, model: Ensemble, bags: list[Bags | None], whole: Dataset, warn: Callable[[str], None]
    ) -> dict[str, Any]:
        """The fitted attributes that `oob_score` asks for. A member with no `bags` is left out."""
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
        y : array-like of shape (n_samples,)
            Each row's label.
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

    # The members

    def __len__(self) -> int:
        self._check_fitted()
        return len(self.model_.terms)

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask `__len__`, which needs a fit.

    @property
    def estimator_(self) -> Any:
        """An unfitted estimator with the members' settings."""
        self._check_fitted()
        return self._base_learner().prototype()

    @property
    def estimators_samples_(self) -> list[NDArray]:
        """The rows that each member was fitted on, with repeats."""
        counts = (bags.row_counts(index) for index, bags in enumerate(self._bags()))
        return [np.arange(len(count), dtype=np.int32).repeat(count) for count in counts]
