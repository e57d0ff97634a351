from typing import Any

class Predictor:
    n_features: int
    n_outputs: int
    features: Any
    row_cost: int
    for_batches: Predictor | None
    def sparse_scores(self, X: Any, entries: Any, slots: Any, n_jobs: int | None) -> Any: ...
    def scores(self, X: Any, n_jobs: int | None) -> Any: ...
    def winners(self, X: Any, n_jobs: int | None) -> Any: ...
