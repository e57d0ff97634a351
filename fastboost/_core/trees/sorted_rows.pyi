from typing import Any

from fastboost._core.trees.splitter import Splitter

class SortedRows(Splitter):
    def __init__(self, table: Any) -> None: ...
