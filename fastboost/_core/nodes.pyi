import numpy as np

SPLIT: np.dtype
LEAF: np.dtype
