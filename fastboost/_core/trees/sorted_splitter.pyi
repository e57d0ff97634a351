from typing import Any

class SortedSplitter:
    def __init__(self, table: Any) -> None: ...
