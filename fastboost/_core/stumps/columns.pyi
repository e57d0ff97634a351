from typing import Any

class ColumnSource:
    n_rows: int
    n_features: int

class StoredColumns(ColumnSource):
    def __init__(self, ranks: Any) -> None: ...
