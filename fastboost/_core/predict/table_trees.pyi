from typing import Any, final

from numpy.typing import NDArray

from fastboost._core.predict.planes import PlanePredictor

def tabulate_trees(model: Any) -> tuple[NDArray, NDArray] | None: ...

@final
class TablePredictor(PlanePredictor):
    def __init__(
        self,
        model: Any,
        planes: Any,
        n_tests: NDArray,
        leaves: NDArray,
        first_values: NDArray,
        values: NDArray,
        outputs: NDArray,
    ) -> None: ...
