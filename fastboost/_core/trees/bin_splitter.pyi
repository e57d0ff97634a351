from typing import Any

from fastboost._core.trees.splitter import Splitter

class BinSplitter(Splitter):
    def __init__(self, table: Any, all_reduce: Any, is_exact: bool, may_pack: bool) -> None: ...
