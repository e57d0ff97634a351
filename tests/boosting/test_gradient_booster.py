"""The gradient booster knows nothing of classes: objectives written here make it a regressor."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import fastboost as fb
from fastboost.boosting.base import BaseBoosting
from fastboost.boosting.gradient import GradientBooster
from fastboost.boosting.loop import BoostingLoop, Validation
from fastboost.boosting.objectives import Objective
from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema
from fastboost.learners.factory import TreeFactory
from fastboost.learners.sampling import Sampler
from fastboost.model.ensemble import Model
from fastboost.model.links import Link
from fastboost.trees.limits import TreeParameters


class SquaredError(Objective):
    def base_scores(self, data):
        return data.mean([data.targets])

    def update(self, targets, weights, direction, step, n_threads, scores, gradient, hessian):
        scores += step * direction
        residuals = targets - scores[0]
        gradient[0], hessian[0] = weights * residuals, weights
        return weights @ residuals**2 / 2, weights @ np.abs(residuals)


class AbsoluteError(Objective):
    def base_scores(self, data):
        return np.median([data.targets], axis=1)

    def update(self, targets, weights, direction, step, n_threads, scores, gradient, hessian):
        scores += step * direction
        residuals = targets - scores[0]
        gradient[0], hessian[0] = weights * np.sign(residuals), weights
        return (weights @ np.abs(residuals),) * 2

    def refit_leaves(self, hypothesis, data, scores):
        leaves, residuals = hypothesis.tree.leaves_of(data.matrix, 1, data.rows), data.targets - scores
        medians = np.array([np.median(residuals[leaves == leaf]) for leaf in range(leaves.max() + 1)])
        return hypothesis._replace(tree=hypothesis.tree._replace(values=medians[:, None]), output=medians[leaves])


def curve(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3)).astype(np.float32)
    return X, 50 + 10 * np.sin(X[:, 0].astype(float)) + 3 * X[:, 1] ** 2 + rng.standard_normal(n_rows)


def boosted(objective, data, depth, n_rounds, held=None):
    """The loop after the fit, and the function that it has learned."""

    def evaluator(rows):
        return lambda tree: tree.evaluate(rows.matrix, 1, rows.rows)

    limits = TreeParameters(max_depth=depth, max_bins=None, min_samples_leaf=1 if depth == 1 else 20)._limits_for(data)
    booster = GradientBooster(objective, data, TreeFactory(data, limits, Sampler(), n_rounds, 1), 1, learning_rate=0.3)
    follower = held and GradientBooster(objective, held, None, 1, learning_rate=0.3)
    loop = BoostingLoop(booster, held and Validation(follower, evaluator(held), 5, 0.0, by_error=False))
    loop.resume([booster.begin()], evaluator(data))
    loop.run(n_rounds)
    model = Model.from_rounds(loop.rounds, data.schema.n_features, 1, Link("linear"), loop.start)
    return loop, lambda X: model.scores(X, 1)[:, 0]


@pytest.mark.parametrize("depth", [1, 3])
def test_the_squared_error_gives_scikit_learns_gradient_boosting(depth):
    (X, y), weights = curve(500, 0), np.random.default_rng(1).uniform(0.5, 2, 500)
    _, predict = boosted(SquaredError(), Dataset.numeric(*Schema.learn(X), y, weights), depth, 15)
    peer = GradientBoostingRegressor(
        learning_rate=0.3, n_estimators=15, max_depth=depth, min_samples_leaf=1 if depth == 1 else 20
    )
    np.testing.assert_allclose(predict(X), peer.fit(X, y, weights).predict(X), rtol=1e-9)


def test_held_out_numbers_stop_the_fit_at_its_best_round():
    X, y = curve(400, 0)
    data, held = Dataset.numeric(*Schema.learn(X), y).hold_out(0.3, np.random.default_rng(0))
    loop, predict = boosted(SquaredError(), data, 3, 500, held)
    assert 5 < len(loop.rounds) < 400
    assert loop.validated[-1] == min(loop.validated)
    assert loop.validated[-1].cost == pytest.approx(np.mean((predict(held.own_matrix()) - held.targets) ** 2) / 2)


def test_an_objective_that_refits_its_leaves_can_ignore_an_outlier():
    (X, y), (new_X, new_y) = curve(1000, 0), curve(500, 1)
    y[0] = 1e9
    _, predict = boosted(AbsoluteError(), Dataset.numeric(*Schema.learn(X), y), 1, 100)
    assert np.abs(predict(new_X) - new_y).mean() < 1.5


class Regressor(BaseBoosting):
    """All that a task and an algorithm must supply."""

    def __init__(self, **parameters):
        self._store_parameters(fb.LogitBoostClassifier().get_params() | {"learning_rate": 0.3} | parameters)

    def _with_targets(self, schema, matrix, y, sample_weight):
        return Dataset.numeric(schema, matrix, y, sample_weight)

    def _fit(self, data, held=None, *, warn, given):
        run = self._boost(data, held, Link("linear"), warn, given)
        return self._store(run.data, model_=run.model, **run.attributes)

    def _booster(self, data, factory, n_threads):
        return GradientBooster(SquaredError(), data, factory, n_threads, learning_rate=self.learning_rate)

    def predict(self, X):
        return self._scores(X)[:, 0]


def test_the_boosting_estimators_base_needs_no_classes():
    (X, y), (X_test, y_test) = curve(2000, 0), curve(500, 1)
    model = Regressor(n_estimators=1000, max_depth=3, max_bins=None, early_stopping=True, random_state=0).fit(X, y)
    assert (model.stop_reason_, model.feature_importances_.argmin()) == ("early_stopping", 2)
    assert np.std(model.predict(X_test) - y_test) < 1.3
    warm = Regressor(n_estimators=10, warm_start=True).fit(X, y)
    warm.n_estimators = 20
    np.testing.assert_allclose(warm.fit(X, y).predict(X_test), Regressor(n_estimators=20).fit(X, y).predict(X_test))
