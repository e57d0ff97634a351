"""`fastboost train-cascade`, with opencv_traincascade's flags."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

from fastboost.cascade import train_cascade
from fastboost.cascade.samples import DEFAULT_WINDOW

BOOSTERS = {"GAB": "gentle", "RAB": "real", "DAB": "discrete", "LB": "logit"}
MODES = {"BASIC": "haar", "CORE": "haar_core", "ALL": "haar_all"}
#: The flags that only rename a parameter of `train_cascade`: its name, how to read the value, and the help text
FLAGS = {
    "-numPos": ("n_positives", int, "positives in each stage (default: all, up to 10000)"),
    "-numNeg": ("n_negatives", int, "negatives in each stage (default: half the positives, and at least 1000)"),
    "-numStages": ("n_stages", int, "default: 20"),
    "-minHitRate": ("min_hit_rate", float, "of each stage (default: 0.995)"),
    "-maxFalseAlarmRate": ("max_false_alarm_rate", float, "of each stage (default: 0.5)"),
    "-maxDepth": ("max_depth", int, "default: 1, for stumps"),
    "-maxWeakCount": ("max_weak_count", int, "trees in a stage (default: 100)"),
    "-weightTrimRate": ("weight_trim_rate", float, "default: 1, no trimming, which is fastest here"),
    # OpenCV turns this one off with -1, and we with 0.
    "-acceptanceRatioBreakValue": ("min_acceptance_rate", lambda text: max(float(text), 0), "stop below this rate"),
    "-numThreads": ("n_jobs", int, "default: all cores"),
    "-featureShare": ("feature_share", float, "the random share of the pool for each stage (default: 1)"),
    "-jitter": ("jitter", int, "slightly moved copies of each positive (default: 0)"),
    "-miningBudget": ("mining_budget", float, "the most windows to scan for a stage (default: 2e9)"),
    "-seed": ("random_state", int, "default: 0"),
}


def add_command(commands: Any) -> None:
    # OpenCV's -h is the window's height, so argparse must not claim it for help.
    parser = commands.add_parser("train-cascade", help="train a detector", add_help=False, allow_abbrev=False)
    parser.add_argument("--help", action="help", help="show this message")
    parser.add_argument("-data", required=True, metavar="FOLDER", help="gets cascade.xml; a run in it is resumed")
    parser.add_argument(
        "-vec",
        "-info",
        required=True,
        metavar="PATH",
        help="a .vec or .npy file, an annotation list, or a folder of crops",
    )
    parser.add_argument("-bg", required=True, metavar="PATH", help="a list of background images, or a folder of them")
    parser.add_argument("-w", type=int, help="the window's width (default: the positives' own, or 24)")
    parser.add_argument("-h", type=int, help="the window's height")
    parser.add_argument("-featureType", type=str.upper, choices=["HAAR", "LBP"], default="HAAR")
    parser.add_argument("-mode", type=str.upper, choices=MODES, default="BASIC")
    parser.add_argument("-bt", type=str.upper, choices=BOOSTERS, default="GAB")
    parser.add_argument("-stageType", type=str.upper, choices=["BOOST"])
    for flag in ("-precalcValBufSize", "-precalcIdxBufSize"):
        parser.add_argument(
            flag, type=float, default=1000, metavar="MB", help="the two add up to the memory budget (default: 1000)"
        )
    parser.add_argument("-mirror", action="store_true", help="add each positive's mirror image")
    for flag, (name, convert, text) in FLAGS.items():
        parser.add_argument(flag, dest=name, type=convert, metavar="N", help=text)
    parser.set_defaults(run=_train)


def _window(width: int | None, height: int | None) -> tuple[int, int] | None:
    """With neither side given, the positives decide. With one, the other has OpenCV's default."""
    if width is None and height is None:
        return None
    return DEFAULT_WINDOW[0] if width is None else width, DEFAULT_WINDOW[1] if height is None else height


def _train(options: argparse.Namespace) -> int:
    given = {name: getattr(options, name) for name, *_ in FLAGS.values() if getattr(options, name) is not None}
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"fastboost: {message}", file=sys.stderr)  # type: ignore[assignment]
        cascade = train_cascade(
            options.vec,
            options.bg,
            "lbp" if options.featureType == "LBP" else MODES[options.mode],
            window=_window(options.w, options.h),
            booster=BOOSTERS[options.bt],
            memory_mb=options.precalcValBufSize + options.precalcIdxBufSize,
            mirror=options.mirror,
            directory=options.data,
            verbose=True,
            **given,
        )
    print(f"{Path(options.data, 'cascade.xml')} has {cascade.n_stages} stages")
    return 0
