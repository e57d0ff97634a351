from typing import Any, final

from fastboost._core.trees.splitter import Splitter

@final
class SortedSplitter(Splitter):
    def __init__(self, table: Any) -> None: ...
