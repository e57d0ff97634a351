"""Times every estimator and public function, through every way in, and lists the worst ratios first.

Each job stands beside its fastest peer. Where there is none, it stands beside our own nearest plain job, marked "own".
At ten times the usual size it also stands beside ten times its usual time, marked "growth".
"""

import functools
import importlib.util
import pickle
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import forms
import numpy as np
import peers
from harness import arguments, isolated, measure
from training import write_vec

import fastboost as fb
from fastboost.boosting.base import BaseBoosting

SIZES = {"tiny": 300, "usual": 20_000, "ten-times": 200_000}
#: Our booster, the depth, the rate, and our least rows in a leaf. The peers keep their own, which is 20 for LightGBM.
BOOSTED = {
    "stumps": ("GentleBoost", 1, 1.0, 1),
    "logit stumps": ("LogitBoost", 1, 1.0, 1),
    "depth 6": ("LogitBoost", 6, 0.1, 1),
    "depth 6 with leaves of 20": ("LogitBoost", 6, 0.1, 20),
}
#: These jobs are fitted only, and stand beside the same peers as the job on the right
SAME_PEERS = {"logit stumps": "stumps", "depth 6 with leaves of 20": "depth 6"}
ROUNDS, TREES = 50, 20


class PythonLogistic(fb.costs.MarginCost):
    convex = True

    def value(self, margin):
        return np.log1p(np.exp(-margin))

    def derivative(self, margin):
        return -1 / (1 + np.exp(margin))

    def second_derivative(self, margin):
        return 1 / (2 + 2 * np.cosh(margin))


def models(side, threads):
    """By job: the models that one side has for it."""
    if side == "fastboost":
        found = {
            job: [
                getattr(fb, f"{name}Classifier")(
                    n_estimators=ROUNDS, max_depth=depth, learning_rate=rate, min_samples_leaf=leaf
                )
            ]
            for job, (name, depth, rate, leaf) in BOOSTED.items()
        }
        return found | {"forest": [fb.RandomForestClassifier(TREES)], "tree": [fb.DecisionTreeClassifier()]}
    from sklearn import ensemble, tree

    found = {
        job: [peers.booster(name, ROUNDS, depth, rate, threads) for name in ("LightGBM", "XGBoost")]
        for job, (_, depth, rate, _) in BOOSTED.items()
        if job not in SAME_PEERS
    }
    forests = [ensemble.RandomForestClassifier]
    if importlib.util.find_spec("sklearnex"):
        forests.append(importlib.import_module("sklearnex.ensemble").RandomForestClassifier)
    return found | {
        "forest": [kind(TREES, n_jobs=threads) for kind in forests],
        "tree": [tree.DecisionTreeClassifier()],
    }


def through_each_form(side, n_rows, threads):
    for form in [*forms.FORMS, *forms.OTHERS]:
        X, y, weights = forms.make(form, n_rows)
        for job, group in models(side, threads).items():
            # scikit-learn's trees take no categories, so they get the codes.
            needs_codes = form == "categories" and side != "fastboost" and job not in BOOSTED
            given = X.apply(lambda column: getattr(column.array, "codes", column)) if needs_codes else X
            for model in group:
                fit = functools.partial(model.fit, given, y, sample_weight=weights)
                yield f"fit {job}, {form}", fit, None
                if job not in SAME_PEERS:
                    yield f"predict {job}, {form}", functools.partial(model.predict_proba, given), fit
                    yield f"one row {job}, {form}", functools.partial(model.predict, given[:1]), fit


def with_peers(side, n_rows, threads, folder):
    """Staged prediction, files and ONNX."""
    from sklearn import ensemble

    (X, y, _), ours, path = forms.make("float32", n_rows), side == "fastboost", folder / "model"
    for job, depth in (("stumps", 1), ("depth 6", 6)):
        model = models(side, 1)[job][0] if ours else peers.booster("scikit-learn", ROUNDS, depth, 0.1, threads)
        yield (
            f"staged {job}",
            lambda model=model: [None for _ in model.staged_predict(X)],
            functools.partial(model.fit, X, y),
        )
    forest = (fb if ours else ensemble).RandomForestClassifier(TREES, n_jobs=threads)
    save = (lambda: forest.save(path)) if ours else lambda: path.write_bytes(pickle.dumps(forest))
    yield "save forest", save, functools.partial(forest.fit, X, y)
    yield (
        "load forest",
        lambda: fb.load(path) if ours else pickle.loads(path.read_bytes()),
        lambda: (forest.fit(X, y), save()),
    )
    if n_rows <= SIZES["usual"]:
        import skl2onnx  # It imports onnx too, so that neither side is timed doing that.

        export = fb.export.to_onnx if ours else functools.partial(skl2onnx.to_onnx, X=X[:1])
        yield "to_onnx forest", functools.partial(export, forest), functools.partial(forest.fit, X, y)


def without_peers(n_rows):
    """Yields each job with the plain job that it stands beside."""
    X, y, _ = forms.make("float32", n_rows)
    for name in fb.__all__:
        is_slow = n_rows > SIZES["usual"] and name in ("LPBoostClassifier", "TotalBoostClassifier")
        kind = getattr(fb, name)
        if isinstance(kind, type) and issubclass(kind, BaseBoosting) and not is_slow:
            yield f"fit {name}", functools.partial(kind(n_estimators=ROUNDS).fit, X, y), None
    for name, model in {
        "Python cost": fb.AnyBoostClassifier(PythonLogistic(), "newton", "real"),
        "SVM-stumps": fb.AdaBoostClassifier(criterion="svm"),
        "subsample": fb.LogitBoostClassifier(subsample=0.5),
        "weight trimming": fb.LogitBoostClassifier(weight_trim_rate=0.95),
        "entropy stumps": fb.AdaBoostClassifier(criterion="entropy"),
        "early stopping": fb.LogitBoostClassifier(n_iter_no_change=ROUNDS),
    }.items():
        yield f"fit {name}", functools.partial(model.fit, X, y), None
    yield (
        "fit SAMME, 26 classes",
        functools.partial(fb.AdaBoostClassifier().fit, *forms.make("26 classes", n_rows)),
        None,
    )
    booster, forest = fb.LogitBoostClassifier().fit(X, y), fb.RandomForestClassifier(TREES).fit(X, y)
    for name in ("staged_errors", "margins", "hardest_samples", "error_curves"):
        yield name, functools.partial(getattr(fb.diagnostics, name), booster, X, y), None
    yield "step_functions", functools.partial(fb.diagnostics.step_functions, booster), None
    yield "forest oob_curve", functools.partial(fb.diagnostics.oob_curve, forest, X, y), None
    yield "forest oob_permutation_importance", functools.partial(forest.oob_permutation_importance, X, y), None
    yield "forest to_c", functools.partial(fb.export.to_c, forest), None
    yield "forest apply", functools.partial(forest.apply, X), None


def training(side, n_rows, folder, opencv):
    """One stage of LBP features, on a patch of each kind for every fifty rows."""
    import cv2
    import skimage.data

    n_patches, faces = max(n_rows // 50, 20), (255 * skimage.data.lfw_subset()[:100, :24, :24]).astype(np.int16)
    noise = np.random.default_rng(0).integers(-20, 20, (2 * n_patches, 24, 24))
    write_vec(folder / "faces.vec", (faces[np.arange(len(noise)) % 100] + noise).clip(0, 255))
    names = ["brick", "grass", "gravel", "coins", "moon", "page"]
    for name in names:
        cv2.imwrite(folder / f"{name}.png", getattr(skimage.data, name)())
    (folder / "bg.txt").write_text("\n".join(f"{name}.png" for name in names))
    program = [sys.executable, "-m", "fastboost", "train-cascade"] if side == "fastboost" else [opencv]
    flags = f"-vec faces.vec -bg bg.txt -featureType LBP -numStages 1 -numPos {n_patches} -numNeg {n_patches}".split()

    def train():
        subprocess.run(
            [*program, "-data", tempfile.mkdtemp(dir=folder), *flags], check=True, capture_output=True, cwd=folder
        )

    if program[0]:
        yield "train-cascade command", train, None


def detection(side, n_rows, folder):
    """`fastboost detect` on an image of 15 pixels a row."""
    import cv2
    import skimage.data

    image, cascade = folder / "image.png", cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
    cv2.imwrite(image, cv2.resize(skimage.data.astronaut(), [int((15 * n_rows) ** 0.5)] * 2))
    script = "import cv2, sys; cv2.CascadeClassifier(sys.argv[1]).detectMultiScale(cv2.imread(sys.argv[2]))"
    command = [
        sys.executable,
        *(["-m", "fastboost", "detect"] if side == "fastboost" else ["-c", script]),
        cascade,
        image,
    ]
    yield "detect command", functools.partial(subprocess.run, command, check=True, capture_output=True), None


def times(side, size, options):
    """The best time of each job, and with several models, of the fastest."""
    warnings.simplefilter("ignore")
    found, n_rows = {}, SIZES[size]
    with tempfile.TemporaryDirectory() as folder:
        groups = [
            through_each_form(side, n_rows, options.threads),
            with_peers(side, n_rows, options.threads, Path(folder)),
        ]
        groups += [detection(side, n_rows, Path(folder)), training(side, n_rows, Path(folder), options.opencv)]
        groups += [without_peers(n_rows)] * (side == "fastboost")
        ready = None
        for name, action, preparation in (job for group in groups for job in group):
            if re.search(options.only, name) or name in (
                "fit logit stumps, float32",
                "fit forest, float32",
                "fit stumps, float32",
            ):
                if preparation not in (None, ready):
                    preparation()
                ready = preparation or action
                found[name] = min(found.get(name, np.inf), measure(action, budget=0.1).seconds)
    return found


def main():
    options, ours, lines = arguments(__doc__, list(SIZES), opencv="the full path of opencv_traincascade"), {}, []
    for size in options.jobs:
        ours[size] = isolated(times, "fastboost", size, options)
        if size == "ten-times":
            usual = ours.get("usual") or isolated(times, "fastboost", "usual", options)
            lines += [
                (10 * usual[name] / seconds, "growth", size, name, seconds) for name, seconds in ours[size].items()
            ]
        theirs = isolated(times, "peers", size, options)
        for name, seconds in ours[size].items():
            peer = theirs.get(re.sub("|".join(SAME_PEERS), lambda job: SAME_PEERS[job[0]], name))
            own = ours[size]["fit forest, float32" if name.startswith("forest") else "fit logit stumps, float32"]
            lines.append(((peer or own) / seconds, "peer" if peer else "own", size, name, seconds))
    for ratio, kind, size, name, seconds in sorted(lines, key=lambda line: (line[1] != "peer", line[1], line[0])):
        print(f"{ratio:8.3g}x {kind:<7}{size:<10}{name:<50}{1000 * seconds:>10.3f} ms")


if __name__ == "__main__":
    main()
