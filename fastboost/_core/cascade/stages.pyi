from typing import Any

class Stages:
    def __init__(self, arrays: Any) -> None: ...
