"""The parameters of a tree."""

import math
from typing import Annotated, Any, NamedTuple

from fastboost.base.parameters import (
    NONE,
    Rule,
    check_parameters,
    integer,
    is_integer,
    number,
    one_of,
)
from fastboost.data.dataset import Dataset

SHARE = number(0, 1, "(]")
FLOAT_SHARE = Rule("a float in (0, 1]", lambda value: SHARE.accepts(value) and not is_integer(value))
CLASS_CRITERION = one_of("gini", "entropy", "log_loss")
UNSUPPORTED = Rule("None, since fastboost does not support it", NONE.accepts)
UNLIMITED = 2**31 - 1


class Limits(NamedTuple):
    """The parameters, worked out for some data."""

    max_depth: int
    max_leaf_nodes: int  # 0: no limit
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    ccp_alpha: float
    n_drawn: int  # features tried at a node
    max_bins: int | None
    criterion: str

    @property
    def is_stump(self) -> bool:
        return self.max_depth == 1 or self.max_leaf_nodes == 2

    def is_worth_a_thread(self, n_rows: int) -> bool:
        """Whether one tree takes longer than handing the interpreter from thread to thread does."""
        return n_rows * self.n_drawn * min(self.max_depth, 8) ** 2 > 50_000


class TreeParameters:
    """scikit-learn's tree parameters, and `max_bins`. docs/trees.md describes them."""

    criterion: Annotated[str, CLASS_CRITERION] = "gini"
    max_depth: Annotated[Any, NONE, integer(1)] = None
    min_samples_split: Annotated[float, integer(2), FLOAT_SHARE] = 2
    min_samples_leaf: Annotated[Any, integer(1), number(0, 1, "()")] = 1
    min_weight_fraction_leaf: Annotated[float, number(0, 0.5, "[]")] = 0.0
    max_features: Annotated[float | str | None, NONE, integer(1), SHARE, one_of("sqrt", "log2")] = None
    max_leaf_nodes: Annotated[int | None, NONE, integer(2)] = None
    min_impurity_decrease: Annotated[float, number(0)] = 0.0
    ccp_alpha: Annotated[float, number(0)] = 0.0
    max_bins: Annotated[int | None, NONE, integer(2, 255)] = 255

    def __init__(self, **settings: Any) -> None:
        vars(self).update(settings)

    def _depth(self) -> int | None:
        return (None if self.max_leaf_nodes else 1) if self.max_depth == "auto" else self.max_depth

    def _most_leaves(self) -> int:
        return min(2 ** min(self._depth() or 31, 31), self.max_leaf_nodes or UNLIMITED)

    def _limits(self, n_rows: int, n_columns: int, features_a_column: float = 1.0) -> Limits:
        """`max_features` counts the user's columns, some of which may have become several features."""

        def rows(value: Any) -> int:
            return min(value, UNLIMITED // 2) if is_integer(value) else math.ceil(value * n_rows)

        depth, leaf = self._depth(), self.min_samples_leaf
        if leaf == "auto":  # a leaf of a few rows fits their noise, and boosting soon grows sure of it
            leaf = 1 if self._most_leaves() == 2 else min(max(n_rows // 20, 1), 20)
        named: dict[Any, int] = {None: n_columns, "sqrt": math.isqrt(n_columns), "log2": int(math.log2(n_columns))}
        drawn: Any = named.get(self.max_features, self.max_features)
        limits = Limits(
            min(depth or UNLIMITED, UNLIMITED),
            min(self.max_leaf_nodes or 0, UNLIMITED),
            max(2, rows(self.min_samples_split)),
            rows(leaf),
            self.min_weight_fraction_leaf,
            self.min_impurity_decrease,
            self.ccp_alpha,
            round(max(1, min(n_columns, drawn if is_integer(drawn) else int(drawn * n_columns))) * features_a_column),
            self.max_bins,
            self.criterion.replace("log_loss", "entropy"),
        )
        return limits._replace(max_bins=None) if limits.is_stump else limits

    def _limits_for(self, data: Dataset, n_columns: int | None = None) -> Limits:
        """For trees on all the columns, or on some."""
        schema, n_rows = data.schema, int(data.shards.sum(len(data.rows)))
        return self._limits(n_rows, n_columns or schema.n_columns, schema.n_features / schema.n_columns)


TREE_PARAMETERS = list(TreeParameters.__annotations__)


def native_parameters(base: Any, max_bins: int | None) -> TreeParameters | None:
    """The parameters of a base estimator, if it is our tree or scikit-learn's and our kernels support them all."""
    kind = type(base)
    if kind.__name__ != "DecisionTreeClassifier" or not kind.__module__.startswith(("sklearn.", "fastboost.")):
        return None
    params = {"max_bins": max_bins} | base.get_params()
    plain = {"splitter": "best", "class_weight": None, "monotonic_cst": None}
    for name in params.keys() - {*TREE_PARAMETERS, "random_state", "n_jobs"}:
        if (
            name not in plain
            or not (params[name] is None or isinstance(params[name], str))
            or params[name] != plain[name]
        ):
            return None
    tree = TreeParameters(**{name: params[name] for name in TREE_PARAMETERS})
    check_parameters(tree, kind.__name__)
    return tree
