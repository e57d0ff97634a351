from typing import Any, final

from fastboost._core.trees.splitter import Splitter

@final
class HistogramSplitter(Splitter):
    def __init__(self, table: Any, all_reduce: Any, is_exact: bool, may_pack: bool) -> None: ...
