"""What every boosted classifier shares."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._threads import thread_count
from fastboost.base.classifier import NO_CHANCE, Classifier, accuracy
from fastboost.base.parameters import (
    AUTO,
    BOOLEAN,
    NONE,
    POSITIVE,
    ClassWeight,
    integer,
    number,
    one_of,
)
from fastboost.boosting.loop import Booster, BoostingLoop, Evaluate, Validation
from fastboost.boosting.trials import Outcome, Trials
from fastboost.data.dataset import Dataset
from fastboost.data.encoding import encode_categories
from fastboost.learners.factory import ExternalFactory, LearnerFactory, TreeFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Ensemble, Model
from fastboost.model.external import ExternalModel, check_base
from fastboost.model.links import Link
from fastboost.trees.classifier import portable_tree
from fastboost.trees.limits import SHARE, TREE_PARAMETERS, TreeParameters, native_parameters

Maker = Callable[[Dataset, LearnerFactory | None, int], Booster]


class BoostedClassifier(Classifier, TreeParameters):
    """A subclass supplies a `Booster` and a link. docs/boosting.md describes the parameters."""

    _trial_rows = 5000  # enough held-out rows to fit one slope, or to estimate one error
    _has_cost = True  # one that each round should lower
    estimator: Any
    n_estimators: Annotated[int, integer(1)]
    learning_rate: Annotated[Any, POSITIVE]
    max_depth: Annotated[int | str | None, AUTO, NONE, integer(1)]
    min_samples_leaf: Annotated[float | str, AUTO, integer(1), number(0, 1, "()")]
    criterion: Annotated[str, one_of("auto", "gini", "entropy", "log_loss", "error", "real", "newton", "svm")]
    svm_c: Annotated[float, POSITIVE]
    subsample: Annotated[float, SHARE]
    weight_trim_rate: Annotated[float, SHARE]
    class_weight: ClassWeight
    calibrate: Annotated[bool, BOOLEAN] = True  # read only by a booster that has no link of its own
    early_stopping: Annotated[bool | str, BOOLEAN, AUTO]
    n_iter_no_change: Annotated[int | None, NONE, integer(1)]
    validation_fraction: Annotated[float, number(0, 1, "()")]
    scoring: Annotated[str, one_of("loss", "error")]
    tol: Annotated[float, number(0)]
    warm_start: Annotated[bool, BOOLEAN]
    verbose: Annotated[int, BOOLEAN, integer(0)]

    def _booster(self, data: Dataset, factory: LearnerFactory | None, n_threads: int, **tuned: Any) -> Booster:
        """The algorithm at work on `data`. Without a factory of learners, it will only replay another."""
        raise NotImplementedError

    def _link(self, n_classes: int) -> Link | None:
        """None if it must be fitted."""
        raise NotImplementedError

    def _tune(self, trials: Trials, fitted: dict[str, Any]) -> tuple[dict[str, Any], Outcome | None]:
        """Settings that the data decides, and their held-out scores if known. A warm start has the `fitted` state."""
        return {}, None

    def _sampler(self, seed: int) -> Sampler:
        return Sampler(seed, self.subsample, self.weight_trim_rate)

    def _criterion(self) -> str:
        base = self._base()
        criterion = base.criterion if isinstance(base, TreeParameters) else "auto"
        # "gini" is a tree's default, which leaves the choice to the booster.
        return "auto" if base is not self and criterion == "gini" else criterion.replace("log_loss", "entropy")

    def _base(self) -> Any:
        """The weak learner's `TreeParameters`, or a foreign classifier."""
        if self.estimator is None:
            return self
        check_base(self.estimator)
        tree = native_parameters(self.estimator, self.max_bins)
        for name in TREE_PARAMETERS:
            unset = ("auto",) if name in ("criterion", "max_depth") else ("auto", getattr(TreeParameters, name))
            if getattr(self, name) not in unset and not (tree and name == "max_bins"):
                raise ValueError(f"{name} describes the built-in learner; with estimator=, set it on that estimator")
        return tree or self.estimator

    def _portable(self, value: Any) -> Any:
        return portable_tree(value, self.max_bins) or super()._portable(value)

    def _describe(self, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any]) -> dict[str, Any]:
        """The fitted attributes that depend on the algorithm."""
        costs = [loop.first_cost, *(cost for cost, _ in loop.training)]
        return {
            "estimator_weights_": model.tree_weights[model.terms["round"] >= 0],
            "_credits": np.maximum(-np.diff(costs), 0),  # what each round is worth, for the importances
        }

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit the model. Given `X_val` and `y_val`, it records their cost and error after each round.

        If `early_stopping` or `n_iter_no_change` asks for it, they also decide when to stop, in place of a hold-out.
        """
        data = self._training_data(X, y, sample_weight)
        held = None if X_val is None and y_val is None else self._validation_data(data, X_val, y_val, sample_weight_val)
        return self._fit(data, held, warn=self._warn)

    def _fit(self, data: Dataset, held: Dataset | None = None, *, warn: Callable[[str], None]) -> Self:
        resumed, whole = self._resumes(self.n_estimators), data.by_class()
        scored = self._classes_to_score(whole, resumed)
        data, held = whole.of_classes(scored), held and held.of_classes(scored)
        base, link, seed = self._base(), self._link(len(data.classes)), self._fit_seed(resumed)
        if resumed:
            self._check_resumable(base, link)
        stops_early = self.n_iter_no_change is not None if self.early_stopping == "auto" else self.early_stopping
        if stops_early and held is None:
            data, held = data.hold_out(self.validation_fraction, np.random.default_rng(seed))

        trials = Trials(data, functools.partial(self._prepare_trial, base, seed), self._try, self._trial_rows)
        data, held = self._as_features(data, held, resumed)
        tuned, outcome = self._tune(trials, vars(self) if resumed else {})
        make = functools.partial(self._booster, **tuned)
        earlier = [*(self.model_.rounds() if resumed else ()), *data.shards.recovered]
        loop = self._begin(make, data, self._factory(base, seed, data), held, bool(stops_early), earlier)
        loop.n_kept = self.model_.n_rounds if resumed else 0
        if not earlier:
            data.shards.record(loop.start)
        if resumed and self._is_finished(loop):
            loop.booster.stop_reason = self.stop_reason_
        stop_reason = loop.run(self.n_estimators, bool(self.verbose), report_to=data.shards.record)
        if fault := self._fault(loop):
            warn(fault)
        model = self._model(loop, data, link or Link("logistic"))
        if link is None:
            model = dataclasses.replace(model, link=self._fit_link(model, make, trials, outcome, data, held))
        fitted = {f"{name}_": value for name, value in tuned.items()} | self._records(data, model, loop, tuned, resumed)
        if len(scored) < len(whole.classes):
            fitted["_scored"] = scored
        data = data._replace(classes=whole.classes)
        return self._store(data, model_=model, stop_reason_=stop_reason, _seed=seed, **fitted)

    def _classes_to_score(self, data: Dataset, resumed: bool) -> NDArray:
        """The places in `classes_` of those that have weight. The others take no part in the fit."""
        present = np.flatnonzero(data.class_sizes())
        if len(present) < 2:
            only = data.classes[present[0]]
            raise ValueError(f"a booster needs two classes with weight, but y has only one class, {only!r}")
        if not resumed:
            return present
        scored = np.arange(len(data.classes)) if self._scored is None else self._scored
        if len(new := np.setdiff1d(present, scored)):
            raise ValueError(
                f"a warm start cannot add the classes {data.classes[new].tolist()}, which had no weight before; "
                "set warm_start=False"
            )
        return scored

    def _as_features(self, data: Dataset, held: Dataset | None, resumed: bool) -> tuple[Dataset, Any]:
        """Encodings come from the training rows alone. A foreign learner gets each category's index instead."""
        if isinstance(self._base(), TreeParameters):
            data = encode_categories(data, resumed)
        return data, held and held.as_features(data.schema)

    def _prepare_trial(
        self, base: Any, seed: int, data: Dataset, held: Dataset
    ) -> tuple[Dataset, LearnerFactory, Dataset]:
        data, held = self._as_features(data, held, resumed=bool(data.schema.encodings))
        return data, self._factory(base, seed, data), held

    def _records(
        self, data: Dataset, model: Ensemble, loop: BoostingLoop, tuned: dict[str, Any], resumed: bool
    ) -> dict[str, Any]:
        """The fitted attributes that tell how the rounds went."""
        fitted = loop.booster.report(len(loop.rounds)) | self._describe(model, loop, tuned)
        credits, fitted["n_estimators_"] = fitted.pop("_credits"), len(loop.rounds)
        if isinstance(model, Model):
            fitted |= self._importances(data.schema, model, loop.rounds, credits, resumed)
        fitted["train_cost_"], fitted["train_error_"] = np.reshape(loop.training, (-1, 2)).T
        if loop.validation:
            fitted["validation_cost_"], fitted["validation_error_"] = np.reshape(loop.validated, (-1, 2)).T
        return fitted

    def _is_finished(self, loop: BoostingLoop) -> bool:
        """Whether the last fit left nothing to learn, and a warm start finds its rows as that fit left them."""
        if self.stop_reason_ != "perfect_fit" or not loop.training:
            return False
        return np.allclose(loop.training[-1], (self.train_cost_[-1], self.train_error_[-1]), rtol=1e-9, atol=0)

    def _check_resumable(self, base: Any, link: Link | None) -> None:
        same_link = link is None or self.model_.link[:2] == link[:2]
        if not same_link or isinstance(self.model_, Model) != isinstance(base, TreeParameters):
            raise ValueError("a warm start cannot change the link or the kind of learner; set warm_start=False")

    def _factory(self, base: Any, seed: int, data: Dataset) -> LearnerFactory:
        sampler, n_threads = self._sampler(seed), thread_count(self.n_jobs)
        if isinstance(base, TreeParameters):
            return TreeFactory(data.without_retired(), base._limits_for(data), sampler, self.n_estimators, n_threads)
        return ExternalFactory(data.without_retired(), base, sampler, n_threads)

    def _model(self, loop: BoostingLoop, data: Dataset, link: Link) -> Ensemble:
        kind = Model if isinstance(self._base(), TreeParameters) else ExternalModel
        n_outputs = 1 if len(data.classes) == 2 else len(data.classes)
        return kind.from_rounds(loop.rounds, data.schema.n_features, n_outputs, link, loop.start)

    def _try(self, make: Maker, data: Dataset, factory: LearnerFactory, held: Dataset) -> NDArray:
        """The scores of `held` after a fit on `data`, in units that another fit shares."""
        loop = self._begin(make, data, factory, None, stops_early=False, earlier=())
        loop.run(self.n_estimators)
        model = self._model(loop, data, Link("logistic"))
        return model.scores(held.own_matrix(), self.n_jobs) / self._unit(model, data)

    def _unit(self, model: Ensemble, data: Dataset) -> float:
        """The size of a model's scores, where that differs much between two fits."""
        return 1.0

    def _fit_link(
        self, model: Ensemble, make: Maker, trials: Trials, known: Outcome | None, data: Dataset, held: Dataset | None
    ) -> Link:
        if held is None and self.calibrate and trials.are_possible:
            link = (known or trials.run([make])[0]).link()
            return link._replace(scale=link.scale / self._unit(model, data))
        rows = held or data
        return Outcome(rows, model.scores(rows.own_matrix(), self.n_jobs)).link()

    def _validation_data(self, data: Dataset, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if X is None or y is None:
            raise ValueError("X_val and y_val go together; give both or neither")
        matrix = data.schema.encode(X, "the model", keep_unseen=True)
        held = Dataset.labelled(
            data.schema, matrix, data.classes, y, sample_weight, self.class_weight, "_val"
        ).by_class()
        return held if self.class_weight is None else held.with_no_deciding_row()

    def _begin(
        self,
        make: Maker,
        data: Dataset,
        factory: LearnerFactory,
        held: Dataset | None,
        stops_early: bool,
        earlier: Sequence,
    ) -> BoostingLoop:
        n_threads, validation = factory.n_threads, None
        if held is not None:
            patience = (self.n_iter_no_change or (10 if self._has_cost else 30)) if stops_early else math.inf
            follower = make(held, None, n_threads)
            validation = Validation(follower, self._evaluator(held), patience, self.tol, self.scoring == "error")
        booster = make(data, factory, n_threads)
        loop = BoostingLoop(booster, validation)
        loop.resume(earlier or [booster.begin()], self._evaluator(data))
        return loop

    def _evaluator(self, data: Dataset) -> Evaluate:
        return lambda tree: tree.evaluate(data.matrix, self.n_jobs, data.rows)

    def _fault(self, loop: BoostingLoop) -> str | None:
        if not loop.rounds:
            return (
                "No weak learner beats chance, so the model tells no rows apart. "
                "Stumps cannot split data such as XOR, where no feature helps by itself; try max_depth=2"
            )
        if loop.training[-1][0] > loop.first_cost * (1 - 1e-9) and self._has_cost:
            return (
                f"The cost went from {loop.first_cost:.3g} to {loop.training[-1][0]:.3g} and did not fall, so "
                f"the model is poor; lower learning_rate from {self.learning_rate}"
            )
        return None

    def _sharding_obstacle(self) -> str | None:
        """What needs all the rows in one place, if anything does."""
        if not isinstance(self._base(), TreeParameters):
            return f"the base learner {type(self.estimator).__name__}"
        return "criterion='svm'" if self.criterion == "svm" else None

    def decision_function(self, X: Any) -> NDArray:
        """The score F of each row: positive for `classes_[1]`, or, with more classes, a score for each."""
        return self._decision(self._scores(X))

    def _decision(self, scores: NDArray) -> NDArray:
        scores = self._for_all_classes(self.model_.link.reported(scores), NO_CHANCE)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _staged_scores(self, X: Any) -> Iterator[NDArray]:
        matrix = self._matrix(X)
        return self.model_.staged_scores(matrix, self.n_jobs)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray]:
        """`decision_function` after each round."""
        yield from map(self._decision, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray]:
        """`predict` after each round."""
        yield from map(self._labels, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray]:
        """`predict_proba` after each round."""
        for scores in self._staged_scores(X):
            yield self._probabilities(scores)

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """`score` after each round."""
        for predicted in self.staged_predict(X):
            yield accuracy(predicted, y, sample_weight, self.classes_)
