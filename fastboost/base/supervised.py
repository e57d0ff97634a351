"""What classifiers and regressors share: a model fitted to a table, and the columns that it expects."""

import os
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastboost._optional import sklearn_type
from fastboost._support import insist, warn_user
from fastboost.base.estimator import Estimator
from fastboost.base.parameters import (
    COLUMNS,
    JOBS,
    NONE,
    SEED,
    CategoricalFeatures,
    Seed,
    check_parameters,
    generator,
    one_of,
)
from fastboost.base.state import Saved, SavedAs, saved_fields
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema
from fastboost.model.ensemble import Ensemble, Model, Term


class SupervisedEstimator(Estimator):
    """An estimator whose fitted state is a `Model`.

    A public estimator joins two subclasses of this. One is its method: trees, bagging or boosting. The other is its
    task, such as `Classifier`, which reads the targets and turns scores into predictions.
    """

    n_jobs: Annotated[int | None, NONE, JOBS]
    random_state: Annotated[Seed, NONE, SEED]
    categorical_features: Annotated[CategoricalFeatures, NONE, one_of("from_dtype"), COLUMNS] = "from_dtype"

    _rounds_parameter = "n_estimators"

    model_: Saved[Any]  # a `Model`, or an `ExternalModel` if another library fitted the members
    schema_: Saved[Schema]
    _seed: Annotated[int, SavedAs("seed")]  # behind every draw of the fit, kept for a warm start
    _gains: Annotated[NDArray, SavedAs("feature_gains")]  # the importances before they are normalised

    # `_derive` works these out from what is saved.
    n_features_in_: int
    feature_names_in_: NDArray
    _takes_arrays: bool = False  # whether a plain float array may go straight to the kernel

    # What a task supplies

    def _with_targets(self, schema: Schema, matrix: Any, y: Any, sample_weight: Any) -> Dataset:
        """The training rows, with their targets and weights checked."""
        raise NotImplementedError

    def _n_scores(self, data: Dataset) -> int:
        """The scores that a model of these targets gives for each row."""
        return 1

    # What a method supplies

    def _with_constraints(self, data: Dataset) -> Dataset:
        """The data, with its trees' constraints in its schema. Those that could not hold are refused here."""
        raise NotImplementedError

    # Fitting

    def _check_parameters(self) -> None:
        check_parameters(self)

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        self._check_parameters()
        schema, matrix = Schema.learn(X, self._earlier_schema(), self.categorical_features)
        return self._constrained(self._with_targets(schema, matrix, y, sample_weight))

    def _constrained(self, data: Dataset) -> Dataset:
        """Every fit's data passes through here, so that its schema holds the constraints."""
        data = self._with_constraints(data)
        if self._resumes():
            old, new = self.schema_, data.schema
            if (old.directions, old.groups, old.most_on_path) != (new.directions, new.groups, new.most_on_path):
                raise ValueError(
                    "a warm start cannot change monotonic_cst or interaction_cst, "
                    "since the fitted trees obey the old ones; set warm_start=False"
                )
        return data

    def _earlier_schema(self) -> Schema | None:
        """The schema that a warm start adds to."""
        if not self._resumes():
            return None
        self.schema_.check_marked(self.categorical_features)
        return self.schema_

    def _resumes(self) -> bool:
        """Whether this fit is a warm start."""
        if not (getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()):
            return False
        if (n_estimators := getattr(self, self._rounds_parameter, 1)) < self.model_.n_rounds:
            raise ValueError(
                f"{self._rounds_parameter}={n_estimators} is below the {self.model_.n_rounds} already fitted; "
                "raise it, or set warm_start=False"
            )
        return True

    def _fit_seed(self) -> int:
        return self._seed if self._resumes() else int(generator(self.random_state).integers(2**63))

    def _warn(self, message: str) -> None:
        """Warn that a fit is valid, but not what was hoped for."""
        warn_user(message, sklearn_type("ConvergenceWarning", UserWarning))

    def _feature_gains(
        self, schema: Schema, model: Model, rounds: Sequence[Sequence[Term]], credits: NDArray
    ) -> NDArray:
        """Each round's credit, shared among the columns that it split in proportion to the splits' gains."""
        # Only new rounds know their gains. After a warm start, the earlier ones are counted in `_gains` already.
        gains = np.concatenate([(), *(term.gains for terms in rounds for term in terms)])
        n_old = len(model.splits) - len(gains)
        starts = model.offsets[np.searchsorted(model.terms["round"], np.arange(len(credits) + 1)), 0]
        starts = np.maximum(starts - n_old, 0)
        sizes, totals = np.diff(starts), np.zeros(len(credits))
        totals[sizes > 0] = np.add.reduceat(gains, starts[:-1][sizes > 0])
        gains *= (credits / np.where(totals > 0, totals, np.inf)).repeat(sizes)
        by_feature = np.bincount(model.splits["feature"][n_old:], gains, schema.n_features)
        return np.bincount(schema.sources, by_feature, schema.n_columns) + (self._gains if self._resumes() else 0.0)

    def _store(self, data: Dataset, **fitted: Any) -> Self:
        """Replace the fitted state in one go, so that a failed fit changes nothing."""
        saved = saved_fields(type(self))
        unfitted = {name: value for name, value in vars(self).items() if not name.endswith("_") and name not in saved}
        self.__dict__ = unfitted | fitted | {"schema_": data.schema}
        self._derive()
        return self

    def _derive(self) -> None:
        schema = self.schema_
        self.n_features_in_ = schema.n_columns
        if schema.has_text_names:
            self.feature_names_in_ = np.array(schema.names, object)
        is_sum_of_trees = isinstance(self.model_, Model) and self.model_.is_sum
        self._takes_arrays = is_sum_of_trees and not (schema.has_text_names or schema.kinds)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A user's subclass is pickled as its attributes, and an earlier release may have derived other ones."""
        vars(self).update(state)
        if self.__sklearn_is_fitted__():
            self._derive()

    # The fitted model

    def __sklearn_is_fitted__(self) -> bool:
        return "schema_" in vars(self)

    @property
    def feature_importances_(self) -> NDArray:
        """Each column's share of the gain of all the splits."""
        self._check_fitted()
        if "_gains" not in vars(self):
            raise AttributeError("only a model of fastboost's own trees has feature_importances_")
        return self._gains / (self._gains.sum() or 1)

    @property
    def n_outputs_(self) -> int:
        """The number of targets of a row, which is 1."""
        self._check_fitted()
        return 1

    def _ensembles(self) -> list[Ensemble]:
        return [self.model_]

    def _check_own_trees(self, job: str) -> None:
        if not all(isinstance(part, Model) for part in self._ensembles()):
            base = type(getattr(self, "estimator", None)).__name__
            raise ValueError(f"{job} needs fastboost's own trees, but this model's base learner is {base}")

    def save(self, path: str | os.PathLike) -> None:
        """Write the fitted model to a file for `fastboost.load`.

        Parameters
        ----------
        path : str or path-like
            Any file that is there is replaced in one step.
        """
        self._check_fitted()
        self._check_own_trees("save")
        super().save(path)

    def _saveable_copy(self, value: Any) -> Any:
        if value is self.categorical_features:  # such as a range, or some of a frame's `columns`
            return np.asarray(value).tolist()
        return super()._saveable_copy(value)

    def _check_loaded(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        insist(isinstance(self.schema_, Schema), "it has no schema")
        self._derive()
        for model in self._ensembles():
            fits = isinstance(model, Ensemble) and model.n_features == self.schema_.n_features
            insist(fits, "its columns do not match")

    def _matrix(self, X: Any) -> Any:
        """X as the features that the model's members take."""
        self._check_fitted()
        return self.schema_.features(self.schema_.encode(X, type(self).__name__))

    def _scores(self, X: Any) -> NDArray:
        scores = self.model_.predictor.scores(X, self.n_jobs) if self._takes_arrays else None
        if scores is None:
            matrix = self._matrix(X)
            scores = self.model_.scores(matrix, self.n_jobs)
        return scores

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, sparse=True)
        base: Any = getattr(self, "estimator", None)
        if hasattr(base, "__sklearn_tags__"):
            accepted = base.__sklearn_tags__().input_tags
            inputs.allow_nan, inputs.sparse = accepted.allow_nan, accepted.sparse
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)


def check_model(model: Any, trees_for: str | None = None) -> None:
    """Check that it is one of ours, and fitted. `trees_for` names a job that also needs one ensemble of our trees."""
    if not isinstance(model, SupervisedEstimator):
        raise TypeError(f"expected a fastboost classifier or regressor; got {type(model).__name__}")
    model._check_fitted()
    if not trees_for:
        return
    if model.model_ is None:
        raise TypeError(f"{trees_for} takes one ensemble, and a {type(model).__name__} is several; use to_c or save")
    model._check_own_trees(trees_for)


def check_sum_of_trees(model: Any, job: str) -> None:
    """Check that a fitted model's scores are a weighted sum of our own trees, as `job` needs."""
    check_model(model, trees_for=job)
    if not model.model_.is_sum:
        raise ValueError(
            f"{job} needs a sum of trees, but {type(model).__name__} predicts their weighted median; "
            "use a gradient booster or a forest"
        )
