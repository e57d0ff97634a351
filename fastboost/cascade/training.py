"""Training a detector."""

import hashlib
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastboost._core.cascade.patch_columns import PatchColumns, PatchFeatures
from fastboost._threads import thread_count
from fastboost.base.parameters import (
    BOOLEAN,
    NONE,
    POSITIVE,
    Rule,
    check_parameters,
    generator,
    integer,
    number,
    one_of,
)
from fastboost.cascade import pyramid, samples
from fastboost.cascade.arrays import check_window
from fastboost.cascade.checkpoint import Checkpoint, extended
from fastboost.cascade.detector import Cascade
from fastboost.cascade.mining import Haul, Miner
from fastboost.cascade.pools import POOLS, Catalogue
from fastboost.cascade.stage import StageParameters
from fastboost.learners.computed import ComputedFactory
from fastboost.learners.sampling import Sampler

STOPS = {
    "out_of_negatives": "the negatives ran out; add backgrounds to go further",
    "mining_budget": "mining used up its budget before it found enough negatives; raise mining_budget to go further",
    "inseparable": "a stage could reject no negative; raise max_weak_count, or check the backgrounds for the object",
}
#: Shares of the memory budget for decoded backgrounds, and for the interpreter, mining and the like
BACKGROUND_SHARE, SPARE_SHARE = 0.1, 0.15


class StageReport(NamedTuple):
    stage: int  # from 1
    n_trees: int
    n_positives: int
    n_negatives: int
    hit_rate: float
    false_alarm_rate: float
    acceptance_rate: float  # the share of background windows that the stages before it passed
    seconds: float

    def __str__(self) -> str:
        return (
            f"stage {self.stage}: {self.n_trees} trees on {self.n_positives} + {self.n_negatives} patches, "
            f"hit rate {self.hit_rate:.4f}, false alarms {self.false_alarm_rate:.3f}, "
            f"negatives were {self.acceptance_rate:.2g} of windows, {self.seconds:.1f} s"
        )


class Trainer(StageParameters):
    """The parameters of `train_cascade`, and its work."""

    features: Annotated[str, one_of(*POOLS)] = "haar"
    n_positives: Annotated[int | None, NONE, integer(1)] = None
    n_negatives: Annotated[int | None, NONE, integer(1)] = None
    window: Any = None
    feature_share: Annotated[float, number(0, 1, "(]")] = 1.0
    mirror: Annotated[bool, BOOLEAN] = False
    jitter: Annotated[int, integer(0, 100)] = 0
    min_acceptance_rate: Annotated[float, number(0, 1)] = 0.0
    mining_budget: Annotated[float, POSITIVE] = 2e9
    memory_mb: Annotated[float, POSITIVE] = 2000
    directory: Annotated[Any, NONE, Rule("a path", lambda value: isinstance(value, (str, os.PathLike)))] = None
    on_stage: Annotated[Callable[[StageReport], Any] | None, NONE, Rule("a function", callable)] = None
    verbose: Annotated[bool, BOOLEAN, integer(0)] = False

    def __init__(self, **parameters: Any) -> None:
        if unknown := parameters.keys() - {*Trainer.__annotations__, *StageParameters.__annotations__}:
            raise TypeError(f"train_cascade has no parameter {min(unknown)!r}")
        vars(self).update(parameters)

    def train(self, positives: Any, backgrounds: Any) -> Cascade:
        state = self._prepare(positives, backgrounds)
        positives = _passing(state.cascade, self._positives)
        if not len(positives):
            raise ValueError(
                "no positive can be detected: HAAR cascades skip patches whose grey levels deviate by 10 or less"
            )
        stop = None
        while state.cascade.n_stages < self.n_stages and not stop:
            started, random = time.perf_counter(), np.random.default_rng([state.seed, state.cascade.n_stages + 1])
            haul = self._mine(state, random)
            negatives, stop = np.concatenate([state.negatives, haul.patches]), haul.shortfall
            if state.cascade.n_stages and not stop and haul.rate < self.min_acceptance_rate and len(haul.patches):
                break
            if stop and len(negatives) < (self._n_negatives / 4 if state.cascade.n_stages else 1):
                break
            chosen = positives[np.sort(random.permutation(len(positives))[: self._n_positives])]
            pool = self._catalogue.sample(self.feature_share, random)
            stage = self._fit_patches(chosen, negatives, pool)
            if stage is None:
                stop = "inseparable"
                break
            cascade, rate = extended(state.cascade, stage, pool), haul.rate or state.rate
            report = StageReport(
                cascade.n_stages,
                stage.model.n_rounds,
                len(chosen),
                len(negatives),
                stage.hit_rate,
                stage.false_alarm_rate,
                rate,
                time.perf_counter() - started,
            )
            used, expected = np.concatenate([state.used, haul.places]), rate * max(stage.false_alarm_rate, 0.1)
            state, positives = (
                Checkpoint(cascade, _passing(cascade, negatives), used, expected, state.seed),
                _passing(cascade, positives),
            )
            self._announce(state, report)
        if stop and not state.cascade.n_stages:
            raise ValueError(f"no stage could be trained: {STOPS[stop]}")
        if stop:
            warnings.warn(f"Training stopped after {state.cascade.n_stages} stages: {STOPS[stop]}", stacklevel=3)
        return state.cascade

    def _prepare(self, positives: Any, backgrounds: Any) -> Checkpoint:
        """Check every input, and find where to start."""
        check_parameters(self)
        self._settings()
        self._n_threads = thread_count(self.n_jobs)
        window = None if self.window is None else pyramid.check_size(self.window, "window")
        if window:
            check_window(window)
        patches = samples.read_positives(positives, window)
        window, seed = (
            check_window((patches.shape[2], patches.shape[1])),
            int(generator(self.random_state).integers(2**63)),
        )
        state, self._catalogue = (
            Checkpoint.start(window, self.features == "lbp", seed),
            Catalogue(self.features, window),
        )
        n_patches = len(patches) * (1 + self.mirror) * (1 + self.jitter)
        self._n_positives = min(self.n_positives or 10_000, n_patches)
        self._n_negatives = self.n_negatives or max(1000, self._n_positives // 2)
        self._plan_memory(n_patches, window)
        self._backgrounds = samples.Backgrounds(backgrounds, BACKGROUND_SHARE * self.memory_mb * 1e6, self._n_threads)
        if self.directory is not None:
            digest = hashlib.sha256(patches.tobytes()).hexdigest()[:12]
            self._job = {"features": self.features, "window": list(window), "positives": digest}
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            if not os.access(self.directory, os.W_OK):
                raise PermissionError(f"the folder {self.directory} cannot be written to")
            state = state.resumed(Path(self.directory), self._job)
            if state.cascade.n_stages:  # a kill may have come between the two files
                state.cascade.to_opencv(Path(self.directory, "cascade.xml"))
                self._say(f"resuming after stage {state.cascade.n_stages}\n")
        patches = np.concatenate([patches, patches[:, :, ::-1]]) if self.mirror else patches
        random = np.random.default_rng([state.seed, 0])
        self._positives = np.concatenate([patches, *(samples.jittered(patches, random) for _ in range(self.jitter))])
        return state

    def _plan_memory(self, n_patches: int, window: tuple[int, int]) -> None:
        """Choose the bins of each feature, and how many features keep their codes from round to round."""
        n_rows, n_features = (
            self._n_positives + self._n_negatives,
            max(1, round(self.feature_share * len(self._catalogue))),
        )
        area = (window[0] + 1) * (window[1] + 1)
        room = self.memory_mb * 1e6 * (1 - BACKGROUND_SHARE - SPARE_SHARE) - area * (3 * n_patches + 16 * n_rows)
        room -= 250 * n_features + (8 * self.max_weak_count + 150 * self._n_threads) * n_rows
        settings = self._settings()
        sums_curvature = (
            settings.criterion == "newton"
            or settings.l2
            or (settings.optimizer.uses_curvature and not settings.cost.kernel().is_exponential)
        )
        bin_bytes = n_features * (37 if sums_curvature else 21)
        self._n_bins = (
            256 if self.features == "lbp" else min(max(int(math.sqrt(n_rows)), 16), 128, max(int(room / bin_bytes), 16))
        )
        room -= (self._n_bins + 2) * bin_bytes
        if room < 0:
            raise ValueError(
                f"{n_features:,} features of {n_rows:,} patches do not fit in memory_mb={self.memory_mb}; raise it to "
                f"{math.ceil(self.memory_mb - 1.4e-6 * room) + 1:,}, or lower feature_share or the counts"
            )
        self._n_kept = int(room / (2 * n_rows + 64))

    def _mine(self, state: Checkpoint, random: np.random.Generator) -> Haul:
        found, wanted, shown = 0, max(self._n_negatives - len(state.negatives), 0), time.monotonic()

        def report(more: int) -> None:
            nonlocal found, shown
            found += more
            if time.monotonic() > shown + (0.5 if sys.stderr.isatty() else 10):
                shown = time.monotonic()
                self._say(f"mining: {found} of {wanted} negatives" + ("\r" if sys.stderr.isatty() else "\n"))

        miner = Miner(state.cascade, self._backgrounds, state.used, state.rate, random, self._n_threads)
        return miner.mine(wanted, self.mining_budget, report)

    def _fit_patches(self, positives: NDArray, negatives: NDArray, pool: Any) -> Any:
        patches = np.concatenate([positives, negatives])
        columns = PatchColumns(PatchFeatures(patches, pool), self._n_bins, self._n_kept, self._n_threads)
        factory = ComputedFactory(columns, Sampler(trim_rate=self.weight_trim_rate), self.max_depth, self._n_threads)
        return self._fit_stage(np.arange(len(patches)) < len(positives), factory, columns.n_features, self._n_threads)

    def _announce(self, state: Checkpoint, report: StageReport) -> None:
        if self.directory is not None:
            state.save(Path(self.directory), self._job)
        self._say(f"{report}\n")
        if self.on_stage:
            self.on_stage(report)

    def _say(self, text: str) -> None:
        if self.verbose:
            print(text, end="", file=sys.stderr, flush=True)


def _passing(cascade: Cascade, patches: NDArray) -> NDArray:
    return patches[cascade.score_patches(patches).margins >= 0]


def train_cascade(
    positives: Any,
    backgrounds: Any,
    features: str = "haar",
    n_stages: int = 20,
    n_positives: int | None = None,
    n_negatives: int | None = None,
    **parameters: Any,
) -> Cascade:
    """Train a detector. docs/training.md describes the inputs and every parameter.

    `positives` is an array of patches, a folder of crops, a .vec or .npy file, or an annotation list.
    `backgrounds` is a list of images, a folder, or a file that lists images.
    """
    trainer = Trainer(
        features=features, n_stages=n_stages, n_positives=n_positives, n_negatives=n_negatives, **parameters
    )
    return trainer.train(positives, backgrounds)
