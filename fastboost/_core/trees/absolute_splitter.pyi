from typing import final

from fastboost._core.trees.sorted_rows import SortedRows

@final
class AbsoluteSplitter(SortedRows): ...
