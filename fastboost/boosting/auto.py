"""AutoBoost, whatever it predicts: a small bag of boosters of symmetric trees, with settings that the rows decide.

Each member leaves one fold out. All stop at the round where their left-out rows fare best, and their leaves are then
fitted again on all the rows. The model is the mean of the members.
"""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import note
from fastboost._threads import thread_count
from fastboost.base.parameters import AUTO, NONE, POSITIVE, integer
from fastboost.base.state import Saved
from fastboost.boosting.bag import Bag, Member
from fastboost.boosting.base import BaseBoosting, Given, Run
from fastboost.boosting.loop import BoostingLoop, Progress, Validation
from fastboost.boosting.plan import MAX_TREES, Plan
from fastboost.boosting.trials import Outcome
from fastboost.data.dataset import Dataset
from fastboost.data.folds import deal_folds
from fastboost.learners.base_learner import Trees
from fastboost.learners.refitting import RefitFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble, Model, Term
from fastboost.model.links import Link
from fastboost.trees.limits import BoosterTreeParameters

#: Rounds without progress that end the boosting
PATIENCE = 50
#: On fewer cells, a member's round is over before the interpreter could be handed to another thread.
CELLS_FOR_A_THREAD = 100_000


class BaseAutoBoost(BaseBoosting):
    """A task supplies `_booster`, `_l2`, `_calibrated` and `_held_out_figures`."""

    n_members: Annotated[int | str, AUTO, integer(1)]
    time_limit: Annotated[float | None, NONE, POSITIVE]

    # It has no rule and no value, since scikit-learn takes an attribute of this name for a parameter.
    n_iter_no_change: int | None

    # What other boosters leave to the user
    estimator, n_estimators, learning_rate, symmetric = None, MAX_TREES, 0.1, True
    early_stopping, validation_fraction, scoring, tol = True, 0.2, "loss", 1e-6
    svm_c, subsample, weight_trim_rate, warm_start = 1.0, 1.0, 1.0, False

    n_members_: Saved[int]
    max_depth_: Saved[int]
    learning_rate_: Saved[float]
    l2_regularization_: Saved[float]
    held_out_loss_: Saved[float]
    held_out_score_: Saved[float]

    # What a task supplies

    def _l2(self, data: Dataset) -> float:
        raise NotImplementedError

    def _calibrated(self, outcome: Outcome, base_scores: NDArray) -> tuple[float, float, dict[str, Any]]:
        """A factor on the trees and a shift of the scores that suit the held-out rows, and attributes that tell them.

        The outcome's scores are the trees' alone.
        """
        raise NotImplementedError

    def _held_out_figures(self, outcome: Outcome, link: Link) -> tuple[float, float]:
        """The loss, and what `score` would give."""
        raise NotImplementedError

    # A fit

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callback: Callable[[Progress], Any] | None = None,
    ) -> Self:
        """Boost until the held-out rows fare no better.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The training rows. They may hold missing values, and a data frame also categories, text and times.
        y : array-like of shape (n_samples,)
            Each row's target.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight. A row of weight 0 is left out.
        groups : array-like of shape (n_samples,), default=None
            A label that related rows share, such as those of one patient. A group is held out whole, so the model is
            made for groups that it has not seen.
        X_val : array-like, sparse matrix or data frame, default=None
            Validation rows, such as the latest of a time series. They take the place of the held-out folds, and no
            tree is fitted to them.
        y_val : array-like, default=None
            Their targets.
        sample_weight_val : array-like, default=None
            Their weights.
        callback : callable, default=None
            Called after each round with a named tuple: `round`, which counts from 1, `train_cost`, `train_error`,
            `validation_cost`, `validation_error` and `validation_score`. Each is a mean over the members. A true
            result ends the boosting. An exception passes through, and leaves the estimator as it was.

        Returns
        -------
        self
            The fitted estimator.
        """
        given = Given(X, (X_val, y_val, sample_weight_val), callback, groups=groups, began=time.monotonic())
        return self._fit_given(y, sample_weight, given)

    def _tree_parameters(self, **planned: float) -> BoosterTreeParameters:
        """Random thresholds and features make the members differ, and keep each from fitting the same noise twice."""
        constraints = {"monotonic_cst": self.monotonic_cst, "interaction_cst": self.interaction_cst}
        return BoosterTreeParameters(symmetric=True, splitter="random", **constraints, **planned)

    def _boost(
        self,
        data: Dataset,
        held: Dataset | None,
        link: Link | None,
        warn: Callable[[str], None],
        given: Given,
        **known: Any,
    ) -> Run:
        assert link is not None
        began, seed = given.began or time.monotonic(), self._fit_seed()
        data, held = self._as_features(data, held, resumed=False)
        plan = Plan.for_table(data.count_rows(), data.schema.n_features, data.has_classes, self.n_members)
        steps = {"learning_rate": plan.learning_rate, "l2": self._l2(data)}
        parts = [(data, held)] * plan.n_members if held else _left_out_in_turn(data, plan, seed)
        refits = held is None and plan.refits

        loop = self._loop_of_members(data, parts, plan, steps, seed)
        is_late = _alarm(data, began, self.time_limit, 0.55 if refits else 0.95)
        reason = loop.run(plan.max_rounds, bool(self.verbose), is_late, data.shards.record, given.callback)

        model = self._model(loop, data, link)
        outcome = self._held_out_outcome(model, loop.rounds, [held for _, held in parts])
        factor, shift, attributes = self._calibrated(outcome, model.base_scores)
        outcome = outcome._replace(scores=factor * outcome.scores + model.base_scores + shift)
        attributes["held_out_loss_"], attributes["held_out_score_"] = self._held_out_figures(outcome, link)
        if refits and loop.rounds:
            model = self._model(self._refitted(data, loop, steps), data, link)
        model = _scaled(model, factor / plan.n_members, shift)
        attributes |= self._training_attributes(data, model, loop, {}, warn) | {
            "stop_reason_": "time_limit" if reason == "goal_met" else reason,
            "n_members_": plan.n_members,
            "max_depth_": plan.max_depth,
            "learning_rate_": plan.learning_rate,
            "l2_regularization_": steps["l2"],
            "validation_score_": np.array(loop.validation_scores),
            "_seed": seed,
        }
        note(_summary(attributes), bool(self.verbose))
        return Run(model, attributes, data)

    def _loop_of_members(
        self, data: Dataset, parts: Sequence[tuple[Dataset, Dataset]], plan: Plan, steps: dict[str, float], seed: int
    ) -> BoostingLoop:
        trees = Trees(self._tree_parameters(**plan.tree_settings))
        threads = _, n_threads = self._threads(data, len(parts))
        training, validating = [], []
        for k, (rows, held) in enumerate(parts):
            factory = trees.factory(rows, Sampler(seed + k, plan.subsample), plan.max_rounds, n_threads)
            training.append(Member(self._booster(rows, factory, n_threads, **steps), rows))
            held = held.by_column()
            validating.append(Member(self._booster(held, None, n_threads, **steps), held))
        bag, evaluate = Bag(training, *threads), self._evaluator(data)
        validation = Validation(
            Bag(validating, *threads),
            evaluate,
            PATIENCE,
            self.tol,
            False,
            has_units=True,
            is_relative=True,
            overrun=plan.overrun,
        )
        loop = BoostingLoop(bag, validation)
        loop.resume(data.shards.recovered or [self._booster(data, None, n_threads, **steps).begin()], evaluate)
        if not data.shards.recovered:
            data.shards.record(loop.start)
        return loop

    def _threads(self, data: Dataset, n_members: int) -> tuple[int, int]:
        """How many members work side by side, and the threads of each."""
        n_threads = thread_count(self.n_jobs)
        # Shards must make their all-reduce calls in one order, which threads would not keep.
        is_worth_it = data.shards.is_alone and len(data.rows) * data.schema.n_features >= CELLS_FOR_A_THREAD
        return (n_threads, 1) if is_worth_it and n_members >= n_threads else (1, n_threads)

    def _held_out_outcome(self, like: Ensemble, rounds: Sequence[Sequence[Term]], helds: Sequence[Dataset]) -> Outcome:
        """What each member's trees add on the rows that it left out. Validation rows get the members' mean."""
        scores = []
        for k, held in enumerate(helds):
            member = Model.from_rounds([[terms[k]] for terms in rounds], like.n_features, like.n_outputs, like.link)
            scores.append(member.scores(held.own_matrix(), self.n_jobs))
        if helds[0] is helds[-1]:
            return Outcome(helds[0], np.mean(scores, axis=0))
        return Outcome(Dataset.joined(helds), np.concatenate(scores))

    def _refitted(self, data: Dataset, loop: BoostingLoop, steps: dict[str, float]) -> BoostingLoop:
        """The same splits, with leaves from all the rows. If a round no longer helps, the old leaves stay."""
        data = data.by_column()
        threads = _, n_threads = self._threads(data, len(loop.rounds[0]))
        factories = [RefitFactory(data, terms, n_threads) for terms in zip(*loop.rounds)]
        bag = Bag([Member(self._booster(data, one, n_threads, **steps), data) for one in factories], *threads)
        again = BoostingLoop(bag)
        again.resume([loop.start], self._evaluator(data))
        again.run(len(loop.rounds), bool(self.verbose))
        n_whole = sum(not any(term.is_idle for term in terms) for terms in again.rounds)
        return again if n_whole == len(loop.rounds) else loop

    def _failure(self, loop: BoostingLoop) -> str | None:
        if not loop.first_error or any(len(term.tree.splits) for terms in loop.rounds for term in terms):
            return None
        return "No split of any column helps, so the model tells no rows apart"


def _left_out_in_turn(data: Dataset, plan: Plan, seed: int) -> list[tuple[Dataset, Dataset]]:
    """Each member's training rows and held-out rows. When the folds are used up, new ones are dealt."""
    parts: list[tuple[Dataset, Dataset]] = []
    generator = np.random.default_rng(seed)
    while len(parts) < plan.n_members:
        folds = deal_folds(data, plan.n_folds, generator)
        sizes = np.bincount(folds + 1, minlength=plan.n_folds + 1)[1:]
        # Every shard needs rows on both sides.
        usable = np.flatnonzero(data.shards.max((sizes == 0) | (sizes == len(folds))) == 0)
        if not len(usable):
            unit = "sample" if data.groups is None else "group"
            problem = f"every class has 1 {unit}" if data.has_classes else f"there is 1 {unit}"
            problem = problem if data.shards.is_alone else "a worker has too few rows"
            raise ValueError(f"{problem}, so nothing can be held out; give more {unit}s, or X_val and y_val")
        for fold in usable[: plan.n_members - len(parts)]:
            training, held = data.take(np.flatnonzero(folds != fold)), data.take(np.flatnonzero(folds == fold))
            parts.append((training, held.with_no_deciding_row()))
    return parts


def _alarm(data: Dataset, began: float, time_limit: float | None, share: float) -> Callable[[], bool]:
    """Tells when the boosting has had its share of the time that is left. The shards must agree on that."""
    if time_limit is None:
        return lambda: False
    deadline = time.monotonic() + share * (began + time_limit - time.monotonic())
    return lambda: bool(data.shards.max(time.monotonic() >= deadline))


def _scaled(model: Ensemble, factor: float, shift: float) -> Ensemble:
    terms = model.terms.copy()
    terms["step"] *= factor
    return dataclasses.replace(model, terms=terms, base_scores=model.base_scores + shift)


def _summary(fitted: dict[str, Any]) -> str:
    return (
        "{n_members_} members of {n_estimators_} trees of depth {max_depth_}, stopped by {stop_reason_}. "
        "Held out: loss {held_out_loss_:.4g}, score {held_out_score_:.4g}"
    ).format_map(fitted)
