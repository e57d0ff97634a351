"""The rules that give AutoBoost its settings. They read the table's shape, and whether the targets are classes."""

from typing import NamedTuple, Self

#: From so many rows on, deeper trees pay, and further members gain little.
MANY_ROWS = 10_000
#: Below this, a classifier is done in a few dozen trees, too few to average their noise away.
FEW_ROWS = 1000
#: So many held-out rows judge a round well enough. More would be missed in training.
ENOUGH_HELD_ROWS = 100_000
#: In a model of the default members. This bounds the time of a prediction.
MAX_TREES = 3000
#: Over all the features. Every leaf passes over every bin, which on a wide table is most of the work.
MAX_TOTAL_BINS = 2**17


class Plan(NamedTuple):
    n_members: int
    n_folds: int
    max_rounds: int
    max_depth: int
    max_bins: int
    min_samples_leaf: int
    learning_rate: float = 0.1
    max_features: float = 0.85  # the share that a level draws
    subsample: float = 1.0
    overrun: float = 1.0  # the rounds that are kept, over the best round

    @classmethod
    def for_table(cls, n_rows: int, n_features: int, has_classes: bool, n_members: int | str) -> Self:
        n_folds = min(max(n_rows // ENOUGH_HELD_ROWS, 5), 50)
        usual_members = n_folds if n_rows < MANY_ROWS else 2 if n_folds == 5 else 1
        plan = cls(
            n_members=usual_members if isinstance(n_members, str) else int(n_members),
            n_folds=n_folds,
            max_rounds=MAX_TREES // usual_members,
            max_depth=6 if n_rows < MANY_ROWS else 8,
            max_bins=min(max(n_rows // 16, 64), max(MAX_TOTAL_BINS // n_features, 8), 255),
            # Among so many features, as in text, some part a few rows by chance. The rarest are then never searched.
            min_samples_leaf=5 if n_features > n_rows >= FEW_ROWS else 1,
        )
        if not has_classes or n_rows >= MANY_ROWS:
            return plan
        # A label says less than a number does, so on a small table each member overfits soon. The members are made to
        # differ more. Their mean then overfits later than the single members that the held-out rows judge.
        rate = 0.05 if n_rows < FEW_ROWS else 0.1
        return plan._replace(learning_rate=rate, max_features=0.5, subsample=0.7, overrun=1.5)

    @property
    def tree_settings(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("max_depth", "max_bins", "min_samples_leaf", "max_features")}

    @property
    def refits(self) -> bool:
        """Whether enough rows are held out for the leaves to gain from them."""
        return self.n_folds < 10
