from numpy.typing import NDArray

def sort_columns(columns: NDArray, orders: NDArray) -> list[int]: ...
def cut_columns(
    columns: NDArray,
    max_bins: NDArray,
    for_trees: tuple | None,
    orders: NDArray | None,
    codes: NDArray,
) -> tuple[NDArray, ...]: ...
def assign_bins(block: NDArray, edges: NDArray, n_bins: NDArray, codes: NDArray, start: int) -> None: ...
