from numpy.typing import NDArray

def sort_columns(columns: NDArray, orders: NDArray) -> list[int]: ...
def cut_columns(
    columns: NDArray,
    max_bins: NDArray,
    for_trees: tuple | None,
    orders: NDArray | None,
    bin_indices: NDArray,
) -> tuple[NDArray, ...]: ...
def assign_bins(
    block: NDArray, features: NDArray, edges: NDArray, n_bins: NDArray, bin_indices: NDArray, start: int
) -> None: ...
def cut_sparse_columns(
    column_starts: NDArray,
    rows: NDArray,
    values: NDArray,
    n_rows: int,
    max_bins: int,
    min_rows: int,
    for_trees: tuple,
    entry_bins: NDArray,
) -> tuple[NDArray, ...]: ...
