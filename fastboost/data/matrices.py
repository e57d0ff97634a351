"""A matrix is a NumPy array or a SciPy sparse matrix of real numbers, with NaN for what is missing."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_CELLS = 2**20  # 8 MB of float64
_FLOATS = np.dtype(np.float32), np.dtype(float)


def is_sparse(X: Any) -> bool:
    """This never imports SciPy, which is slow. A program that has a sparse matrix has imported it already."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def as_floats(block: NDArray) -> NDArray:
    """`block` in a type that the kernels read. Native float32 and float64 are not copied."""
    if type(block) is np.ndarray and block.dtype in _FLOATS and block.flags.aligned:
        return block
    return np.require(block, np.float32 if np.can_cast(block.dtype, np.float32) else float, ["A", "E"])


def row_blocks(matrix: Any) -> Iterator[NDArray]:
    """A matrix as dense floats, in blocks small enough that no copy of the whole is made."""
    if not is_sparse(matrix) and matrix.dtype in _FLOATS:
        yield as_floats(matrix)
        return
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    # However wide the matrix, a block has enough rows to repay the cost of slicing it.
    size = max(64, _BLOCK_CELLS // matrix.shape[1])
    for start in range(0, matrix.shape[0], size):
        block = matrix[start : start + size]
        yield as_floats(block.toarray() if is_sparse(block) else block)
