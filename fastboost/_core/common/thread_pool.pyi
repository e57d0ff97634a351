from collections.abc import Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

class Cancellation:
    def set(self, error: BaseException) -> None: ...
    def check(self) -> None: ...

def parallel_map(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    n_threads: int,
    cancellation: Cancellation | None = None,
) -> list[_Result]: ...
def has_avx2() -> bool: ...
