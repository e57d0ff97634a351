"""The steps of minimal cost-complexity pruning."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastboost.trees.nodes import Nodes


class PruningPath(dict):
    """`ccp_alphas` and `impurities`, as keys and as attributes, like scikit-learn's `Bunch`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def pruning_path(nodes: Nodes, gains: NDArray) -> PruningPath:
    """A step removes a group of splits, when the price of a leaf reaches their mean gain.

    Going upwards, each split takes into its own group those below it that would outlast it. The `gains` are the
    grower's own, so that a fit prunes at just these prices.
    """
    children = nodes.children.tolist()
    groups: dict[int, list[tuple[float, float, int]]] = {}  # by node: a heap of (-mean gain, gain, splits)
    for node in reversed(range(nodes.n_splits)):
        smaller, below = sorted((groups.pop(child, []) for child in children[node]), key=len)
        for group in smaller:
            heapq.heappush(below, group)
        gain, size = gains.item(node), 1
        while below and -below[0][0] >= gain / size:
            _, more_gain, more_splits = heapq.heappop(below)
            gain, size = gain + more_gain, size + more_splits
        heapq.heappush(below, (-gain / size, gain, size))
        groups[node] = below
    negated, lost, _ = np.array([(0, 0, 0), *sorted(groups.get(0, []), reverse=True)], float).T
    of_leaves = (nodes.impurities * nodes.shares)[nodes.n_splits :].sum()
    # Each price is raised a little, so that a fit with it takes its step whatever the rounding.
    return PruningPath(ccp_alphas=np.abs(negated) * (1 + 1e-9), impurities=of_leaves + lost.cumsum())
