"""What "auto" means for the settings that keep a booster from growing sure of noise."""

from typing import NamedTuple

from fastboost import costs
from fastboost.boosting.descent import DescentSettings
from fastboost.data.dataset import Dataset
from fastboost.learners.base_learner import BaseLearner, Trees


class Shrinkage(NamedTuple):
    """The defaults are the textbook's, which suit stumps."""

    learning_rate: float = 1.0
    smoothing: float = 1e-4
    l2_regularization: float = 0.0


def automatic_shrinkage(learner: BaseLearner, settings: DescentSettings, data: Dataset) -> Shrinkage:
    """The more leaves a tree has, the more noise it fits, so the less of it is taken."""
    if not isinstance(learner, Trees) or (n_leaves := learner.parameters._most_leaves()) == 2:
        return Shrinkage()
    rate = max(1 / n_leaves, 0.1)
    # All that follows counts rows, so a weight of 2 would not equal a repeated row. Setting the leaf size opts out.
    if learner.parameters.min_samples_leaf != "auto":
        return Shrinkage(rate)
    n_rows = data.count_rows()
    # The exponential cost's scores are half log-odds, so a step goes further, which a small table cannot bear.
    if n_rows < 1000 and isinstance(settings.cost, costs.Exponential):
        rate *= 0.6
    # Each leaf is held back as if by a row or so of no clear class, whose logistic hessian is 0.25.
    has_newton_leaves = settings.optimizer.uses_curvature and not settings.discrete
    return Shrinkage(rate, max(2 / n_rows, 1e-4), 0.3 * data.typical_weight() if has_newton_leaves else 0.0)


def l2_for_log_link(data: Dataset) -> float:
    """Under a log link, nothing else keeps a leaf of zeros from falling round after round."""
    # The rarer the counts or claims, the more rows it takes to tell a leaf's mean from chance.
    positive = float(data.mean(data.targets > 0)) or 1.0  # A hold-out may have taken the only one.
    return data.typical_weight() * (20 + 100 * (1 - positive) / positive)
