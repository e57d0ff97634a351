from collections.abc import Callable
from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.trees.splitter import Splitter

@final
class StumpSplitter(Splitter):
    def __init__(self, n_rows: int, n_features: int, best_stump: Callable[[NDArray], Any]) -> None: ...
