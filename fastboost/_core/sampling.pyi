import numpy as np
from numpy.typing import NDArray

def add_draws(bit_generator: np.random.BitGenerator, n_draws: int, counts: NDArray) -> None: ...
