import numpy as np

SPLIT: np.dtype
LEAF: np.dtype

def to_frequencies(weights: np.ndarray, leaves: np.ndarray, vote: bool) -> int: ...
