"""Boosting, whatever it predicts: the parameters, early stopping, warm starts and the record of the rounds."""

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._threads import thread_count
from fastboost.base.parameters import AUTO, BOOLEAN, NONE, POSITIVE, Rule, check_parameters, integer, number
from fastboost.base.state import Saved
from fastboost.base.supervised import SupervisedEstimator
from fastboost.boosting.loop import Booster, BoostingLoop, Evaluate, Progress, Validation
from fastboost.boosting.scoring import ScoredRows, Scorer, scorer_for
from fastboost.boosting.trials import Outcome, Trials
from fastboost.data.dataset import Dataset
from fastboost.data.folds import with_groups
from fastboost.learners.base_learner import External, Trees, base_learner, portable_tree
from fastboost.learners.factory import LearnerFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble, Model
from fastboost.model.links import Link
from fastboost.trees.constraints import InteractionCst, MonotonicCst
from fastboost.trees.limits import SHARE, TREE_PARAMETERS, BoosterTreeParameters, TreeParameters

#: Sets an algorithm to work on some rows, with some threads. With no factory of learners, it will only replay.
Maker = Callable[[Dataset, LearnerFactory | None, int], Booster]
#: Makes a scorer for some rows
ScorerMaker = Callable[[ScoredRows], Scorer]
SCORER = Rule(
    "'loss', 'error', or a scorer's name or function", lambda value: isinstance(value, str) or callable(value)
)


class Traits(NamedTuple):
    """What the shared code must know of an algorithm."""

    has_cost: bool = True  # one that each round should lower
    balances_classes: bool = False  # whether each learner sees as many rows of each class
    scale_varies: bool = False  # whether the size of the scores differs much between two fits
    n_trial_rows: int = 5000  # enough held-out rows to fit one slope, or to estimate one error
    needs_all_rows: str | None = None  # the step that cannot be shared among workers, if any
    tol_is_relative: bool = False  # whether `tol` is a share of the first validation score, however large that is
    goes_back: bool = True  # whether early stopping drops the rounds that came after the best
    scores_start: bool = False  # whether the validation rows are scored before the first round too


class Given(NamedTuple):
    """Arguments of `fit` as the user gave them, for scorers and callbacks. A fit on Dask has none."""

    X: Any = None
    validation: tuple[Any, Any, Any] | None = None  # X_val, y_val and sample_weight_val
    callback: Callable[[Progress], Any] | None = None
    monitor: Callable[[int, Any, dict[str, Any]], Any] | None = None
    groups: Any = None
    began: float | None = None  # by the monotonic clock, for a time limit


NOTHING_GIVEN = Given()


class Report(NamedTuple):
    """What an algorithm says of its fit."""

    attributes: dict[str, Any]
    credits: NDArray  # what each round is worth, for the importances
    warning: str | None = None


class Run(NamedTuple):
    """A finished fit that is not stored yet, and what a task needs to calibrate it."""

    model: Ensemble
    attributes: dict[str, Any]
    data: Dataset  # as features, like `held`
    held: Dataset | None = None
    make: Any = None  # a `Maker`; this and the next are None if the fit is calibrated already
    trials: Any = None
    outcome: Outcome | None = None  # if tuning found it already


class BaseBoosting(SupervisedEstimator):
    """A task supplies `_fit`, which calls `_boost`, and `_validation_data`.

    An algorithm supplies `_booster`, and may replace `_traits`, `_tune` and `_report`.
    """

    _traits: ClassVar[Traits] = Traits()

    estimator: Any
    n_estimators: Annotated[int, integer(1)]
    learning_rate: Annotated[Any, POSITIVE]
    svm_c: Annotated[float, POSITIVE]
    subsample: Annotated[float, SHARE]
    weight_trim_rate: Annotated[float, SHARE]
    early_stopping: Annotated[bool | str, BOOLEAN, AUTO]
    n_iter_no_change: Annotated[int | None, NONE, integer(1)]
    validation_fraction: Annotated[float, number(0, 1, "()")]
    scoring: Annotated[Any, SCORER, NONE]
    tol: Annotated[float, number(0)]
    warm_start: Annotated[bool, BOOLEAN]
    verbose: Annotated[int, BOOLEAN, integer(0)]

    # `BoosterTreeParameters` has the rules for these.
    criterion: str
    max_depth: int | str | None
    max_leaf_nodes: int | None
    min_samples_split: float
    min_samples_leaf: float | str
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float
    max_features: float | str | None
    max_bins: int | None
    monotonic_cst: MonotonicCst = None
    interaction_cst: InteractionCst = None
    splitter = "best"
    symmetric: Annotated[bool, BOOLEAN] = False

    n_estimators_: Saved[int]
    estimator_weights_: Saved[NDArray]
    stop_reason_: Saved[str]
    train_cost_: Saved[NDArray]
    train_error_: Saved[NDArray]
    validation_cost_: Saved[NDArray]
    validation_error_: Saved[NDArray]
    validation_score_: Saved[NDArray]

    # What a task supplies

    def _fit(
        self, data: Dataset, held: Dataset | None = None, *, warn: Callable[[str], None], given: Given = NOTHING_GIVEN
    ) -> Self:
        """Fit to checked rows. Dask calls this on each shard."""
        raise NotImplementedError

    def _validation_data(self, data: Dataset, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        raise NotImplementedError

    # What an algorithm supplies

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        """A `Maker`, once it is given the settings from `_tune`."""
        raise NotImplementedError

    def _tune(self, trials: Trials) -> tuple[dict[str, Any], Outcome | None]:
        """Settings that the data decides, and their held-out scores if known. Each parameter's becomes an attribute."""
        return {}, None

    def _report(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> Report:
        """By default, a round is worth the fall in the cost that it brought."""
        costs = [loop.first_cost, *(cost for cost, _ in loop.training)]
        weights = model.tree_weights[model.terms["round"] >= 0]
        return Report({"estimator_weights_": weights}, np.maximum(-np.diff(costs), 0))

    def _stops_early(self, data: Dataset) -> bool:
        return self.n_iter_no_change is not None if self.early_stopping == "auto" else bool(self.early_stopping)

    def _hold_out(self, data: Dataset, seed: int) -> tuple[Dataset, Dataset]:
        return data.hold_out(self.validation_fraction, np.random.default_rng(seed))

    def _score_curves(
        self, loop: BoostingLoop, data: Dataset, given: Given, scorer_on: ScorerMaker | None
    ) -> dict[str, Any]:
        """The fitted attributes that hold what `scoring` measures."""
        return {"validation_score_": np.array(loop.validation_scores)} if loop.validation else {}

    # The weak learner

    def _check_parameters(self) -> None:
        super()._check_parameters()
        scorer_for(self.scoring)
        check_parameters(trees := self._tree_parameters(), type(self).__name__)
        trees._check_symmetric()

    def _tree_parameters(self) -> TreeParameters:
        return BoosterTreeParameters(**{name: getattr(self, name) for name in (*TREE_PARAMETERS, "symmetric")})

    def _base_learner(self) -> Trees | External:
        if self.estimator is None:
            return Trees(self._tree_parameters())
        learner = base_learner(self)
        for name in (*TREE_PARAMETERS, "symmetric"):
            value, unset = getattr(self, name), getattr(BoosterTreeParameters, name)
            is_unset = value is None if unset is None else value == unset or (name, value) == ("min_samples_leaf", 1)
            # scikit-learn's tree has no `max_bins`, so it takes the booster's.
            if not is_unset and (name != "max_bins" or learner.is_external):
                raise ValueError(f"{name} describes the built-in learner; with estimator=, set it on that estimator")
        return learner

    def _with_constraints(self, data: Dataset) -> Dataset:
        return self._base_learner().with_constraints(data)

    def _criterion(self) -> str:
        criterion = self._base_learner().criterion
        if self.estimator is not None and criterion == "gini":  # A tree's default leaves the choice to the booster.
            return "auto"
        return criterion.replace("log_loss", "entropy")

    def _factory(self, data: Dataset, seed: int) -> LearnerFactory:
        sampler = Sampler(seed, self.subsample, self.weight_trim_rate, self._traits.balances_classes)
        return self._base_learner().factory(data, sampler, self.n_estimators, thread_count(self.n_jobs))

    def _saveable_copy(self, value: Any) -> Any:
        return portable_tree(value, self) or super()._saveable_copy(value)

    # A fit

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> Self:
        """Boost for `n_estimators` rounds, or until something ends the fit; see `stop_reason_`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.
        X_val : array-like, sparse matrix or data frame, default=None
            Validation rows, whose cost and error are recorded after each round. If early stopping is on, they take
            the place of its hold-out.
        y_val : array-like, default=None
            Their targets.
        sample_weight_val : array-like, default=None
            Their weights.
        callback : callable, default=None
            Called after each round with a named tuple: `round`, which counts from 1, `train_cost`, `train_error`,
            `validation_cost`, `validation_error` and `validation_score`. The last three are None without validation
            rows. A true result ends the fit. An exception passes through, and leaves the estimator as it was.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_given(y, sample_weight, Given(X, (X_val, y_val, sample_weight_val), callback))

    def _fit_given(self, y: Any, sample_weight: Any, given: Given) -> Self:
        for name, function in (("callback", given.callback), ("monitor", given.monitor)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function or None; got {function!r}")
        data = with_groups(self._training_data(given.X, y, sample_weight), given.groups)
        X_val, y_val, sample_weight_val = given.validation or (None, None, None)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together; give both or neither")
        if X_val is None:
            return self._fit(data, warn=self._warn, given=given._replace(validation=None))
        matrix = data.schema.encode(X_val, "the model", keep_unseen=True)
        held = self._validation_data(data, matrix, y_val, sample_weight_val)
        return self._fit(data, held, warn=self._warn, given=given)

    def _boost(
        self,
        data: Dataset,
        held: Dataset | None,
        link: Link | None,
        warn: Callable[[str], None],
        given: Given,
        **known: Any,
    ) -> Run:
        """Hold rows out, tune, and run the loop. `link` is None if the task will fit one afterwards.

        `known` are the task's own fitted attributes, which a prediction during the fit needs.
        """
        resumed, seed = self._resumes(), self._fit_seed()
        if resumed:
            self._check_resumable(link)
        stops_early = self._stops_early(data)
        if stops_early and held is None:
            data, held = self._hold_out(data, seed)

        trials = Trials(
            data, functools.partial(self._prepare_trial, seed), self._held_out_scores, self._traits.n_trial_rows
        )
        data, held = self._as_features(data, held, resumed)
        tuned, outcome = self._tune(trials)
        make = functools.partial(self._booster, **tuned)
        stand_in = functools.partial(self._stand_in, data, _seed=seed, **known)
        scorer_on, scorer = self._scorer_maker(data, link, stand_in), None
        if held and scorer_on:
            rows = ScoredRows(*given.validation, held) if given.validation else ScoredRows.taken_from(given.X, held)
            scorer = scorer_on(rows)

        # A warm start replays the rounds of the last fit, and a restart on Dask those from before a worker was lost.
        earlier = [*(self.model_.rounds() if resumed else ()), *data.shards.recovered]
        loop = self._start_loop(make, data, self._factory(data, seed), held, stops_early, earlier, scorer)
        if not earlier:
            data.shards.record(loop.start)
        if resumed:
            loop.n_kept = self.model_.n_rounds
            if self._is_finished(loop):
                loop.booster.stop_reason = self.stop_reason_

        def after_round(progress: Progress) -> bool:
            stops = bool(given.callback is not None and given.callback(progress))
            if given.monitor is not None:
                model = self._model(loop, data, link)
                so_far = stand_in(model_=model, **self._training_attributes(data, model, loop, tuned, lambda _: None))
                stops |= bool(given.monitor(progress.round - 1, so_far, progress._asdict()))
            return stops

        callback = None if given.callback is None and given.monitor is None else after_round
        stop_reason = loop.run(self.n_estimators, bool(self.verbose), report_to=data.shards.record, callback=callback)

        model = self._model(loop, data, link)
        if data.schema.directions and (model.tree_weights < 0).any():
            raise ValueError(
                "monotonic_cst cannot hold, since the optimizer gave a tree a negative weight; "
                "use one whose steps and momentum are never negative"
            )
        attributes = {"stop_reason_": stop_reason, "_seed": seed} | self._training_attributes(
            data, model, loop, tuned, warn
        )
        attributes |= self._score_curves(loop, data, given, scorer_on)
        return Run(model, attributes, data, held, make, trials, outcome)

    def _stand_in(self, data: Dataset, **fitted: Any) -> Self:
        """A fitted copy, to show to a user's function while this estimator stays as it was."""
        return SupervisedEstimator._store(copy.copy(self), data, **fitted)

    def _scorer_maker(self, data: Dataset, link: Link | None, stand_in: Callable[..., Self]) -> ScorerMaker | None:
        if (function := scorer_for(self.scoring)) is None:
            return None
        return functools.partial(Scorer, function, stand_in, self._model(None, data, link), link is None)

    def _check_resumable(self, link: Link | None) -> None:
        old = self.model_.link
        same_link = link is None or (old.name, old.scale) == (link.name, link.scale)
        if not same_link or not isinstance(self.model_, self._base_learner().model_type):
            raise ValueError("a warm start cannot change the link or the kind of learner; set warm_start=False")

    def _is_finished(self, loop: BoostingLoop) -> bool:
        """Whether the last fit left nothing to learn, and a warm start finds its rows as that fit left them."""
        if self.stop_reason_ != "perfect_fit" or not loop.training:
            return False
        return np.allclose(loop.training[-1], (self.train_cost_[-1], self.train_error_[-1]), rtol=1e-9, atol=0)

    def _as_features(self, data: Dataset, held: Dataset | None, resumed: bool) -> tuple[Dataset, Any]:
        """Encodings come from the training rows alone."""
        data = self._base_learner().as_features(data, resumed)
        return data, held and held.as_features(data.schema)

    def _start_loop(
        self,
        make: Maker,
        data: Dataset,
        factory: LearnerFactory,
        held: Dataset | None = None,
        stops_early: bool = False,
        earlier: Sequence = (),
        scorer: Scorer | None = None,
    ) -> BoostingLoop:
        """A loop that stands after the `earlier` rounds, or at its start."""
        n_threads, validation = factory.n_threads, None
        if held is not None:
            held = held if self._base_learner().is_external else held.by_column()
            # What stands in for a cost wavers more than a cost does, so it is given longer.
            patience = self.n_iter_no_change or (10 if self._traits.has_cost else 30)
            validation = Validation(
                make(held, None, n_threads),
                self._evaluator(held),
                patience if stops_early else math.inf,
                self.tol,
                self.scoring == "error",
                scorer,
                has_units=not data.has_classes,
                is_relative=self._traits.tol_is_relative,
                goes_back=self._traits.goes_back,
                scores_start=self._traits.scores_start,
            )
        booster = make(data, factory, n_threads)
        loop = BoostingLoop(booster, validation)
        loop.resume(earlier or [booster.begin()], self._evaluator(data))
        return loop

    def _evaluator(self, data: Dataset) -> Evaluate:
        return lambda tree: tree.evaluate(data.matrix, self.n_jobs, data.rows)

    def _model(self, loop: BoostingLoop | None, data: Dataset, link: Link | None) -> Ensemble:
        """A link that is still to be fitted has a stand-in, which does not affect the scores."""
        start, rounds = (loop.start, loop.rounds) if loop else ((), [])
        return self._base_learner().model_type.from_rounds(
            rounds, data.schema.n_features, self._n_scores(data), link or Link("logistic"), start
        )

    def _training_attributes(
        self, data: Dataset, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any], warn: Callable[[str], None]
    ) -> dict[str, Any]:
        """The fitted attributes that tell how the rounds went. If they went badly, this warns."""
        report = self._report(model, loop, tuned)
        if warning := report.warning or self._failure(loop):
            warn(warning)
        fitted = {f"{name}_": value for name, value in tuned.items() if name in vars(self)}
        fitted |= loop.booster.report(len(loop.rounds)) | report.attributes | {"n_estimators_": len(loop.rounds)}
        if isinstance(model, Model):
            fitted["_gains"] = self._feature_gains(data.schema, model, loop.rounds, report.credits)
        fitted["train_cost_"], fitted["train_error_"] = np.reshape(loop.training, (-1, 2)).T
        if loop.validation:
            fitted["validation_cost_"], fitted["validation_error_"] = np.reshape(loop.validated, (-1, 2)).T
        return fitted

    def _failure(self, loop: BoostingLoop) -> str | None:
        if not loop.rounds:
            return (
                "No weak learner beats chance, so the model tells no rows apart. "
                "Stumps cannot split data such as XOR, where no feature helps by itself; try max_depth=2"
            )
        if loop.training[-1][0] > loop.first_cost * (1 - 1e-9) and self._traits.has_cost:
            return (
                f"The cost went from {loop.first_cost:.3g} to {loop.training[-1][0]:.3g} and did not fall, so "
                f"the model is poor; lower learning_rate from {self.learning_rate}"
            )
        return None

    # Trial fits, which leave rows out

    def _prepare_trial(self, seed: int, data: Dataset, held: Dataset) -> tuple[Dataset, LearnerFactory, Dataset]:
        data, held = self._as_features(data, held, resumed=bool(data.schema.encodings))
        return data, self._factory(data, seed), held

    def _held_out_scores(self, make: Maker, data: Dataset, factory: LearnerFactory, held: Dataset) -> NDArray:
        """The scores of `held` after a fit on `data`, in units that another fit shares."""
        loop = self._start_loop(make, data, factory)
        loop.run(self.n_estimators)
        model = self._model(loop, data, None)
        return model.scores(held.own_matrix(), self.n_jobs) / self._score_scale(model, data)

    def _score_scale(self, model: Ensemble, data: Dataset) -> float:
        """The mean size of a model's training scores, or 1 if that is much the same in any fit."""
        if not self._traits.scale_varies:
            return 1.0
        return float(data.mean(np.abs(model.scores(data.matrix, self.n_jobs)[data.rows]).mean(axis=1))) or 1.0

    def _staged_scores(self, X: Any) -> Iterator[NDArray]:
        matrix = self._matrix(X)
        return self.model_.staged_scores(matrix, self.n_jobs)
