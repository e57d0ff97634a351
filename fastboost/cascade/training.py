"""Training an OpenCV-style cascade: mine negatives, boost a stage, save a checkpoint, and repeat."""

import hashlib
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
    Seed,
    check_parameters,
    generator,
    integer,
    number,
    one_of,
)
from fastboost.cascade import memory, pyramid, samples
from fastboost.cascade.arrays import CascadeArrays, check_window
from fastboost.cascade.assembly import append_stage
from fastboost.cascade.checkpoint import Checkpoint
from fastboost.cascade.detector import Cascade
from fastboost.cascade.features import FEATURE_SETS, FeatureSpace, Pool
from fastboost.cascade.mining import MinedNegatives, Miner
from fastboost.cascade.stage import Stage, StageParameters
from fastboost.learners.computed import ComputedFactory
from fastboost.learners.sampling import Sampler

#: Why training may end early, and what to do about it
STOPS = {
    "out_of_negatives": "the negatives ran out; add backgrounds to go further",
    "mining_budget": "mining used up its budget before it found enough negatives; raise mining_budget to go further",
    "inseparable": "a stage could reject no negative; raise max_weak_count, or check the backgrounds for the object",
}
DEFAULT_MAX_POSITIVES, DEFAULT_MIN_NEGATIVES = 10_000, 1000
#: A later stage is still trained if mining finds this share of the negatives. With fewer it would only learn those.
MIN_NEGATIVE_SHARE = 0.25
#: A stage's false alarm rate on its own negatives flatters it, so mining expects at least this rate on fresh ones.
MIN_EXPECTED_FALSE_ALARMS = 0.1
CASCADE_FILE, CHECKPOINT_FILE = "cascade.xml", "checkpoint.npz"


class StageReport(NamedTuple):
    """What `train_cascade` tells `on_stage` about each stage. As a string it is one line for a log.

    Attributes
    ----------
    stage : int
        The stage's number, counted from 1.
    n_trees : int
        How many weak classifiers it has.
    n_positives, n_negatives : int
        How many patches of each kind it was fitted to.
    hit_rate : float
        The share of those positives that it passes.
    false_alarm_rate : float
        The share of those negatives that it passes.
    acceptance_rate : float
        The share of background windows that the stages before it passed.
    seconds : float
        The time taken to mine for it and fit it.

    Examples
    --------
    >>> from fastboost.cascade import StageReport
    >>> print(StageReport(2, 7, 900, 1000, 0.9967, 0.41, 0.38, 1.5))
    stage 2: 7 trees on 900 + 1000 patches, hit rate 0.9967, false alarms 0.410, negatives were 0.38 of windows, 1.5 s
    """

    stage: int
    n_trees: int
    n_positives: int
    n_negatives: int
    hit_rate: float
    false_alarm_rate: float
    acceptance_rate: float
    seconds: float

    def __str__(self) -> str:
        return (
            f"stage {self.stage}: {self.n_trees} trees on {self.n_positives} + {self.n_negatives} patches, "
            f"hit rate {self.hit_rate:.4f}, false alarms {self.false_alarm_rate:.3f}, "
            f"negatives were {self.acceptance_rate:.2g} of windows, {self.seconds:.1f} s"
        )


def train_cascade(
    positives: Any,
    backgrounds: Any,
    features: str = "haar",
    n_stages: int = 20,
    n_positives: int | None = None,
    n_negatives: int | None = None,
    *,
    window: tuple[int, int] | None = None,
    booster: Any = "gentle",
    min_hit_rate: float = 0.995,
    max_false_alarm_rate: float = 0.5,
    max_weak_count: int = 100,
    max_depth: int = 1,
    weight_trim_rate: float = 1.0,
    feature_share: float = 1.0,
    mirror: bool = False,
    jitter: int = 0,
    min_acceptance_rate: float = 0.0,
    mining_budget: float = 2e9,
    memory_mb: float = 2000,
    directory: str | os.PathLike | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool | int = False,
    on_stage: Callable[[StageReport], Any] | None = None,
) -> Cascade:
    """Train a Viola-Jones detector, as opencv_traincascade does.

    Each stage is boosted until it rejects enough negatives while it keeps nearly all positives. The next stage's
    negatives are background windows that the stages so far still accept. All inputs are checked before training starts.

    Parameters
    ----------
    positives : array of shape (n, height, width), list of images, or path
        Pictures of the object, as uint8. A path names a folder of crops, a .vec, .npy or .npz file, or an annotation
        list with lines of ``path count x y width height ...``.
    backgrounds : list of images or paths, or path
        Pictures that do not show the object, even turned or mirrored. A path names a folder, an image, or a file
        with a path on each line.
    features : {"haar", "haar_core", "haar_all", "lbp"}, default="haar"
        The features to choose from. The HAAR sets are OpenCV's BASIC, CORE and ALL; only the last has tilted
        features [2]_. "lbp" is multi-block local binary patterns [3]_.
    n_stages : int, default=20
        The most stages to train.
    n_positives : int, default=None
        How many positives each stage draws from those that the earlier stages pass. None is all, up to 10,000.
    n_negatives : int, default=None
        How many negatives each stage is fitted to. None is half the positives, and at least 1,000.
    window : (int, int), default=None
        The width and height of the detector's window, each from 3 to 256. None is the size of the positives if they
        are arrays of one size, and otherwise 24x24.
    booster : {"gentle", "real", "discrete", "logit", "cg", "mada"} or booster, default="gentle"
        The boosting algorithm of each stage. An instance, such as an `AnyBoostClassifier`, lends its cost, optimizer
        and learning rate.
    min_hit_rate : float, default=0.995
        The share of its positives that each stage must pass.
    max_false_alarm_rate : float, default=0.5
        A stage stops growing once it passes no more than this share of its negatives.
    max_weak_count : int, default=100
        The most trees in a stage.
    max_depth : int, default=1
        The depth of each tree, from 1 (stumps) to 6.
    weight_trim_rate : float, default=1.0
        Each tree sees only the heaviest patches that together hold this share of the weight. 1 is fastest.
    feature_share : float, default=1.0
        The share of the features that each stage draws at random and chooses from.
    mirror : bool, default=False
        Whether to add the mirror image of each positive.
    jitter : int, default=0
        How many slightly turned, scaled and moved copies of each positive to add, up to 100.
    min_acceptance_rate : float, default=0.0
        Training stops once the cascade passes a smaller share of the background windows than this.
    mining_budget : float, default=2e9
        The most background windows to scan for one stage.
    memory_mb : float, default=2000
        The memory to use, in megabytes, besides the arrays passed in. More is faster, and gives the same cascade.
    directory : path, default=None
        A folder that gets cascade.xml and checkpoint.npz after each stage. A run found there is resumed.
    random_state : int, Generator, RandomState or None, default=0
        Seeds all sampling. A seed gives the same cascade at any number of threads.
    n_jobs : int, default=None
        The number of threads. None is every core that the process may use.
    verbose : bool, default=False
        Whether to print progress to standard error.
    on_stage : callable, default=None
        Called with a `StageReport` after each stage.

    Returns
    -------
    Cascade
        The detector.

    Warns
    -----
    UserWarning
        If training ends early because the negatives or the mining budget ran out, or a stage could reject nothing.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features", CVPR, 2001.
    .. [2] R. Lienhart and J. Maydt, "An Extended Set of Haar-like Features for Rapid Object Detection", ICIP, 2002.
    .. [3] S. Liao, X. Zhu, Z. Lei, L. Zhang and S. Z. Li, "Learning Multi-scale Block Local Binary Patterns for Face
       Recognition", ICB, 2007.

    Examples
    --------
    Learn to find a bright bar in noise.

    >>> import numpy as np
    >>> from fastboost.cascade import train_cascade
    >>> rng = np.random.default_rng(0)
    >>> bars, scene = rng.integers(0, 100, (200, 12, 12), np.uint8), rng.integers(0, 100, (90, 90), np.uint8)
    >>> bars[:, 4:8] += 120
    >>> cascade = train_cascade(bars, [scene], n_stages=1, n_negatives=200)
    >>> cascade
    <Cascade of 1 haar stages, 12x12>
    >>> scene[50:62, 30:42] = bars[0]
    >>> [30, 50, 12, 12] in cascade.detect(scene, min_neighbors=0).boxes.tolist()
    True
    """
    return Trainer(locals()).train()


class Trainer(StageParameters):
    """The rules for the parameters of `train_cascade`, and its work."""

    positives: Any
    backgrounds: Any
    features: Annotated[str, one_of(*FEATURE_SETS)]
    n_positives: Annotated[int | None, NONE, integer(1)]
    n_negatives: Annotated[int | None, NONE, integer(1)]
    window: Any
    feature_share: Annotated[float, number(0, 1, "(]")]
    mirror: Annotated[bool, BOOLEAN]
    jitter: Annotated[int, integer(0, 100)]
    min_acceptance_rate: Annotated[float, number(0, 1)]
    mining_budget: Annotated[float, POSITIVE]
    memory_mb: Annotated[float, POSITIVE]
    directory: Annotated[Any, NONE, Rule("a path", lambda value: isinstance(value, (str, os.PathLike)))]
    on_stage: Annotated[Callable[[StageReport], Any] | None, NONE, Rule("a function", callable)]
    verbose: Annotated[bool, BOOLEAN, integer(0)]

    def __init__(self, parameters: dict[str, Any]) -> None:
        vars(self).update(parameters)
        check_parameters(self, "train_cascade")
        settings = self._settings()
        # Under the exponential cost the hessian equals the size of the gradient, so it needs no sums of its own.
        needs_hessians = settings.optimizer.uses_curvature and not settings.cost.kernel().is_exponential
        self._sums_hessians = bool(needs_hessians or settings.criterion == "newton" or settings.l2)
        self._n_threads = thread_count(self.n_jobs)

    def train(self) -> Cascade:
        state, stop = self._prepare(), None
        while state.detector.n_stages < self.n_stages and not stop:
            state, stop = self._add_stage(state)
        n_stages = state.detector.n_stages
        if stop in STOPS:
            if not n_stages:
                raise ValueError(f"no stage could be trained: {STOPS[stop]}")
            warnings.warn(f"Training stopped after {n_stages} stages: {STOPS[stop]}", stacklevel=3)
        return state.detector

    def _prepare(self) -> Checkpoint:
        """Read and check every input, and find where to start."""
        window = None if self.window is None else check_window(pyramid.check_size(self.window, "window"))
        patches = samples.read_positives(self.positives, window)
        window, is_lbp = check_window((patches.shape[2], patches.shape[1])), self.features == "lbp"
        self._space = FeatureSpace(self.features, window)
        n_augmented = len(patches) * (1 + self.mirror) * (1 + self.jitter)
        self._n_positives = min(self.n_positives or DEFAULT_MAX_POSITIVES, n_augmented)
        self._n_negatives = self.n_negatives or max(DEFAULT_MIN_NEGATIVES, self._n_positives // 2)
        self._memory = memory.plan_memory(
            self.memory_mb,
            window=window,
            n_positives=n_augmented,
            n_rows=self._n_positives + self._n_negatives,
            n_features=self._space.sample_size(self.feature_share),
            is_lbp=is_lbp,
            sums_hessians=self._sums_hessians,
            max_weak_count=self.max_weak_count,
            n_threads=self._n_threads,
        )
        cache_bytes = memory.BACKGROUND_SHARE * self.memory_mb * 1e6
        self._backgrounds = samples.Backgrounds(self.backgrounds, cache_bytes, self._n_threads)
        seed = int(generator(self.random_state).integers(2**63))
        state = Checkpoint.start(Cascade(CascadeArrays.empty(window, is_lbp)), seed)
        if self.directory is not None:
            digest = hashlib.sha256(patches.tobytes()).hexdigest()[:12]
            self._job = {"features": self.features, "window": list(window), "positives": digest}
            state = self._resume(state, Path(self.directory))
        augmented = samples.augmented(patches, self.mirror, self.jitter, _generator_for(state, 0))
        self._surviving_positives = _passing(state.detector, augmented)
        if not len(self._surviving_positives):
            raise ValueError(
                "no positive can be detected: HAAR cascades skip patches whose grey levels deviate by 10 or less"
            )
        return state

    def _resume(self, start: Checkpoint, folder: Path) -> Checkpoint:
        """What the folder holds of this job, or `start` if it holds nothing. Another job's work is left alone."""
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(f"the folder {folder} cannot be written to")
        if not (folder / CHECKPOINT_FILE).exists():
            if (folder / CASCADE_FILE).exists():
                raise FileExistsError(
                    f"{folder / CASCADE_FILE} is not from a run that can be resumed; move it, or use another folder"
                )
            return start
        state = start.resumed(folder / CHECKPOINT_FILE, self._job)
        state.detector.to_opencv(folder / CASCADE_FILE)  # The run may have been killed between writing the two files.
        self._say(f"resuming after stage {state.detector.n_stages}\n")
        return state

    def _add_stage(self, state: Checkpoint) -> tuple[Checkpoint, str | None]:
        """The state with one more stage if that is possible, and any reason to train no further."""
        started, is_first = time.perf_counter(), not state.detector.n_stages
        random = _generator_for(state, state.detector.n_stages + 1)
        mined = self._mine(state, random)
        negatives = np.concatenate([state.negatives, mined.patches])
        if mined.shortfall:
            if len(negatives) < (1 if is_first else MIN_NEGATIVE_SHARE * self._n_negatives):
                return state, mined.shortfall
        elif not is_first and len(mined.patches) and mined.acceptance_rate < self.min_acceptance_rate:
            return state, "accurate_enough"
        drawn = random.permutation(len(self._surviving_positives))[: self._n_positives]
        positives = self._surviving_positives[np.sort(drawn)]
        pool = self._space.sample(self.feature_share, random)
        stage = self._fit_patches(positives, negatives, pool)
        if stage is None:
            return state, "inseparable"
        cascade = Cascade(append_stage(state.detector.arrays, stage, pool))
        report = StageReport(
            stage=cascade.n_stages,
            n_trees=stage.model.n_rounds,
            n_positives=len(positives),
            n_negatives=len(negatives),
            hit_rate=stage.hit_rate,
            false_alarm_rate=stage.false_alarm_rate,
            acceptance_rate=mined.acceptance_rate or state.rate,
            seconds=time.perf_counter() - started,
        )
        self._surviving_positives = _passing(cascade, self._surviving_positives)
        state = state._replace(
            detector=cascade,
            negatives=_passing(cascade, negatives),
            used=np.concatenate([state.used, mined.places]),
            rate=report.acceptance_rate * max(stage.false_alarm_rate, MIN_EXPECTED_FALSE_ALARMS),
        )
        self._save_and_report(state, report)
        return state, mined.shortfall

    def _mine(self, state: Checkpoint, random: np.random.Generator) -> MinedNegatives:
        wanted = max(self._n_negatives - len(state.negatives), 0)
        found, last_shown = 0, time.monotonic()

        def report(more: int) -> None:
            nonlocal found, last_shown
            found += more
            # A terminal's line is rewritten twice a second, but a log gets a new line only every ten.
            interval, ending = (0.5, "\r") if sys.stderr.isatty() else (10, "\n")
            if time.monotonic() > last_shown + interval:
                last_shown = time.monotonic()
                self._say(f"mining: {found} of {wanted} negatives{ending}")

        miner = Miner(state.detector, self._backgrounds, state.used, state.rate, random, self._n_threads)
        return miner.mine(wanted, self.mining_budget, report)

    def _fit_patches(self, positives: NDArray, negatives: NDArray, pool: Pool) -> Stage | None:
        """Boost one stage. The learner sees the features as columns that are computed when it asks for them."""
        patches = np.concatenate([positives, negatives])
        columns = PatchColumns(
            PatchFeatures(patches, pool), self._memory.n_bins, self._memory.n_cached, self._n_threads
        )
        factory = ComputedFactory(columns, Sampler(trim_rate=self.weight_trim_rate), self.max_depth, self._n_threads)
        return self._fit_stage(np.arange(len(patches)) < len(positives), factory, columns.n_features, self._n_threads)

    def _save_and_report(self, state: Checkpoint, report: StageReport) -> None:
        if self.directory is not None:
            state.save(Path(self.directory, CHECKPOINT_FILE), self._job)
            state.detector.to_opencv(Path(self.directory, CASCADE_FILE))
        self._say(f"{report}\n")
        if self.on_stage:
            self.on_stage(report)

    def _say(self, text: str) -> None:
        if self.verbose:
            print(text, end="", file=sys.stderr, flush=True)


def _generator_for(state: Checkpoint, stage: int) -> np.random.Generator:
    """Each stage has a stream of its own, so a resumed run draws what an unbroken one would. Stream 0 is for jitter."""
    return np.random.default_rng([state.seed, stage])


def _passing(cascade: Cascade, patches: NDArray) -> NDArray:
    return patches[cascade.score_patches(patches).margins >= 0]
