from typing import final

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.stages import Stages

HIT: np.dtype

@final
class Scan:
    def run(self, stages: Stages, image: NDArray, bands: NDArray, skips: bool, n_threads: int) -> NDArray: ...

def score_patches(stages: Stages, patches: NDArray, passed: NDArray, margins: NDArray) -> None: ...
