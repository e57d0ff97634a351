from typing import final

from numpy.typing import NDArray

from fastboost._core.costs.passes import Passes
from fastboost._core.costs.regression_costs import RegressionKernel

@final
class Scores(Passes):
    scores: NDArray
    cost: RegressionKernel
    gradient_scale: float
    hessian_scale: float
    score_unit: float
    lean: float
    def __init__(
        self,
        targets: NDArray,
        weights: NDArray | None,
        cost: RegressionKernel,
        hessian_floor: float,
        writes_hessian: bool,
        memory: bool,
        n_threads: int,
    ) -> None: ...
