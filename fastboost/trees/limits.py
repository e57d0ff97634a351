"""The parameters of a tree."""

import math
from typing import Annotated, Any, NamedTuple, Self

from fastboost._support import warn_user
from fastboost.base.parameters import (
    AUTO,
    NONE,
    Rule,
    integer,
    is_integer,
    number,
    one_of,
)
from fastboost.data.dataset import Dataset
from fastboost.trees.constraints import (
    DIRECTIONS,
    GROUPS,
    MOST_ON_PATH,
    Constraints,
    InteractionCst,
    MonotonicCst,
    constrained,
)

SHARE = number(0, 1, "(]")
FLOAT_SHARE = Rule("a float in (0, 1]", lambda value: SHARE.accepts(value) and not is_integer(value))
CLASS_CRITERION = one_of("gini", "entropy", "log_loss")
USUAL_LEVELS, MAX_LEVELS = 6, 12  # of a symmetric tree
UNLIMITED = 2**31 - 1  # the largest count that a kernel takes


class Limits(NamedTuple):
    """The parameters, worked out for some data."""

    max_depth: int
    max_leaf_nodes: int = 0  # 0: no limit
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    n_drawn: int = UNLIMITED  # features tried at a node
    max_bins: int | None = None
    criterion: str = "gini"
    splitter: str = "best"  # or "random", which needs a seed
    constraints: Constraints = Constraints()
    symmetric: bool = False  # whether the nodes of a level share one split

    @property
    def is_stump(self) -> bool:
        return self.max_depth == 1 or self.max_leaf_nodes == 2

    def is_worth_a_thread(self, n_rows: int) -> bool:
        """Whether one tree takes longer than handing the interpreter from thread to thread does."""
        # The work grows with the cells read, and with the depth, faster than in proportion, up to about 8 levels.
        return n_rows * self.n_drawn * min(self.max_depth, 8) ** 2 > 50_000


class TreeParameters:
    """scikit-learn's tree parameters, and `max_bins`: a mixin for trees and forests, and a record by itself."""

    criterion: Annotated[str, CLASS_CRITERION] = "gini"
    splitter: Annotated[str, one_of("best", "random")] = "best"
    max_depth: Annotated[Any, NONE, integer(1)] = None
    min_samples_split: Annotated[float, integer(2), FLOAT_SHARE] = 2
    min_samples_leaf: Annotated[Any, integer(1), number(0, 1, "()")] = 1
    min_weight_fraction_leaf: Annotated[float, number(0, 0.5, "[]")] = 0.0
    max_features: Annotated[float | str | None, NONE, integer(1), SHARE, one_of("sqrt", "log2")] = None
    max_leaf_nodes: Annotated[int | None, NONE, integer(2)] = None
    min_impurity_decrease: Annotated[float, number(0)] = 0.0
    ccp_alpha: Annotated[float, number(0)] = 0.0
    max_bins: Annotated[int | None, NONE, integer(2, 255)] = 255
    monotonic_cst: Annotated[MonotonicCst, NONE, DIRECTIONS] = None
    interaction_cst: Annotated[InteractionCst, NONE, one_of(*MOST_ON_PATH), GROUPS] = None
    symmetric = False  # a parameter of gradient boosters alone

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    @classmethod
    def _copied_from(cls, estimator: Any) -> Self:
        return cls(**{name: getattr(estimator, name) for name in TREE_PARAMETERS})

    def _check_criterion(self, data: Dataset) -> None:
        """That the criterion suits these targets. Every criterion for classes does."""

    def _depth(self) -> int | None:
        """A booster's "auto" means stumps, unless the leaves are limited instead, or the trees are symmetric."""
        if self.symmetric and self.max_depth in ("auto", None):
            return min((self.max_leaf_nodes - 1).bit_length(), MAX_LEVELS) if self.max_leaf_nodes else USUAL_LEVELS
        return (None if self.max_leaf_nodes else 1) if self.max_depth == "auto" else self.max_depth

    def _check_symmetric(self) -> None:
        obstacles = {
            f"a max_depth above {MAX_LEVELS}": (self._depth() or 0) > MAX_LEVELS,
            "max_bins=None": self.max_bins is None,
            "min_weight_fraction_leaf": self.min_weight_fraction_leaf > 0,
            f"criterion={self.criterion!r}": self.criterion not in ("auto", "gini", "newton", "squared_error"),
        }
        if self.symmetric and (found := [name for name, holds in obstacles.items() if holds]):
            raise ValueError(f"symmetric=True does not work with {found[0]}")

    def _most_leaves(self) -> int:
        return min(2 ** min(self._depth() or 31, 31), self.max_leaf_nodes or UNLIMITED)

    def _limits(self, n_rows: int, n_columns: int, features_a_column: float = 1.0) -> Limits:
        """`max_features` counts the user's columns, some of which may have become several features."""

        def rows(value: Any) -> int:
            return min(value, UNLIMITED // 2) if is_integer(value) else math.ceil(value * n_rows)

        leaf = self.min_samples_leaf
        if leaf == "auto":  # A leaf of a few rows fits their noise, and boosting soon grows sure of it.
            leaf = 1 if self._most_leaves() == 2 else min(max(n_rows // 20, 1), 20)
        named: dict[Any, int] = {None: n_columns, "sqrt": math.isqrt(n_columns), "log2": int(math.log2(n_columns))}
        drawn: Any = named.get(self.max_features, self.max_features)
        n_drawn = drawn if is_integer(drawn) else int(drawn * n_columns)
        limits = Limits(
            max_depth=min(self._depth() or UNLIMITED, UNLIMITED),
            max_leaf_nodes=min(self.max_leaf_nodes or 0, UNLIMITED),
            min_samples_split=max(2, rows(self.min_samples_split)),
            min_samples_leaf=rows(leaf),
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha,
            n_drawn=round(max(1, min(n_columns, n_drawn)) * features_a_column),
            max_bins=self.max_bins,
            criterion=self.criterion.replace("log_loss", "entropy").replace("friedman_mse", "squared_error"),
            splitter=self.splitter,
            symmetric=self.symmetric,
        )
        # Stumps are always exact. With one split, they are symmetric already.
        return limits._replace(max_bins=None, symmetric=False) if limits.is_stump else limits

    def _n_columns_tried(self, n_columns: int) -> int:
        return self._limits(1, n_columns).n_drawn

    def _limits_for(self, data: Dataset, n_columns: int | None = None) -> Limits:
        """For trees on all the columns, or on some."""
        schema, n_rows = data.schema, data.count_rows()
        limits = self._limits(n_rows, n_columns or schema.n_columns, schema.n_features / schema.n_columns)
        return limits._replace(constraints=Constraints.of(schema))

    def _constrain(self, data: Dataset) -> Dataset:
        return constrained(data, self.monotonic_cst, self.interaction_cst)


class RegressionTreeParameters(TreeParameters):
    """The same for a tree that predicts numbers."""

    criterion: Annotated[str, one_of("squared_error", "absolute_error", "poisson", "friedman_mse")] = "squared_error"

    def _check_criterion(self, data: Dataset) -> None:
        """A row of weight 0 is left out, so it may hold anything."""
        if self.criterion == "friedman_mse":
            message = "criterion='friedman_mse' is deprecated in scikit-learn; it is the same as 'squared_error'"
            warn_user(message, FutureWarning)
        if self.criterion != "poisson":
            return
        targets = data.with_weight().targets
        if (least := -data.shards.max(-targets.min(initial=0))) < 0:
            raise ValueError(f"Some value(s) of y are negative, such as {least:g}; criterion='poisson' needs y >= 0")
        if not data.shards.max(targets.max(initial=0)):
            raise ValueError("Sum of y is not positive; criterion='poisson' needs a target above 0")


class BoosterTreeParameters(TreeParameters):
    """The same as a booster takes them, with more criteria, and with "auto" for what it may decide."""

    criterion: Annotated[str, one_of("auto", "gini", "entropy", "log_loss", "error", "real", "newton", "svm")] = "auto"
    max_depth: Annotated[Any, AUTO, NONE, integer(1)] = "auto"
    min_samples_leaf: Annotated[Any, AUTO, integer(1), number(0, 1, "()")] = "auto"


TREE_PARAMETERS = list(TreeParameters.__annotations__)
