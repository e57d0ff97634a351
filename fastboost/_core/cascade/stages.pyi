from typing import Any, final

@final
class Stages:
    width: int
    height: int
    n_stages: int
    most_nodes: int
    is_lbp: bool
    has_tilted: bool
    def __init__(self, arrays: Any) -> None: ...
