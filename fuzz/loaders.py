"""Fuzzes a loader with atheris: `python fuzz/loaders.py model|xml|vec [libFuzzer's options]`. fuzz/run sets that up.

A loader may raise ValueError. Anything else is a fault, as is a crash while using what it returned.
"""

import hashlib
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["fastboost"]):
    import fastboost as fb
    from fastboost import cascade
    from fastboost.cascade import samples

FILES = Path(__file__).parents[1] / "tests" / "model_files" / "1"
IMAGE = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)
CELLS = np.array([0, 1, -1, 0.3, 7, 40, 1e9, np.nan, np.inf])
# We only write OpenCV's current format, so the old one needs a seed of its own: a tree of two nodes.
OLD_FORMAT = """<opencv_storage><a><size>8 8</size><stages><_><trees><_>
<_><feature><rects><_>0 0 4 4 -1.</_><_>0 2 4 2 2.</_></rects><tilted>0</tilted></feature>
<threshold>0.01</threshold><left_val>1.</left_val><right_node>1</right_node></_>
<_><feature><rects><_>4 0 2 2 -1.</_><_>4 0 1 2 2.</_></rects><tilted>1</tilted></feature>
<threshold>0.02</threshold><left_val>-1.</left_val><right_val>0.5</right_val></_>
</_></trees><stage_threshold>0.</stage_threshold></_></stages></a></opencv_storage>"""


def use(model):
    if isinstance(model, cascade.Cascade):
        model.detect(IMAGE, 1.4)
        model.score_patches(np.resize(IMAGE, (2, *model.window[::-1])))
    elif hasattr(model, "pool_"):
        model.transform(np.resize(IMAGE, (2, *model.window_[::-1])))
    elif hasattr(model, "schema_") and model.n_features_in_ < 1000:
        rows = np.random.default_rng(0).choice(CELLS, (11, model.n_features_in_))
        for ensemble in model._ensembles():
            ensemble.link.probabilities(ensemble.scores(rows, 1))
            list(ensemble.staged_scores(rows, 1))


def sealed(content):
    """A model file needs its checksum, or the fuzzer would get no further than that."""
    return content + hashlib.sha256(content).digest()


def seeds(kind, path):
    stock = fb.load(FILES / "cascade.fb")
    patches = np.random.default_rng(0).integers(0, 256, (60, 10, 10), np.uint8)
    lbp = cascade.train_cascade(patches // 2 + np.eye(10, dtype=np.uint8) * 120, [IMAGE], features="lbp", n_stages=1)
    features = cascade.HaarFeatures(n_features=5).fit(patches)
    X = features.transform(patches)
    y = X[:, 0] + X[:, 1] > 0
    fitted = fb.TotalBoostClassifier(n_estimators=5), fb.RandomForestClassifier(2), cascade.BoostedCascade(n_stages=2)
    writers = {
        "model": [
            one.save for one in (stock, lbp, features, fb.load(FILES / "booster.fb"), *(m.fit(X, y) for m in fitted))
        ],
        "xml": [stock.to_opencv, lbp.to_opencv, lambda path: path.write_text(OLD_FORMAT)],
        "vec": [lambda path: path.write_bytes(np.int32([2, 9, 0]).tobytes() + bytes(2 * 19))],
    }
    for write in writers[kind]:
        write(path)
        content = path.read_bytes()
        yield content[: -hashlib.sha256().digest_size] if kind == "model" else content


def main(kind, folder):
    path, corpus = folder / "input", folder / "corpus"
    corpus.mkdir()
    for number, content in enumerate(seeds(kind, path)):
        (corpus / str(number)).write_bytes(content)
    loaders = {"model": fb.load, "xml": cascade.Cascade.from_opencv, "vec": lambda path: samples.read_vec(path, None)}

    def try_one(content):
        path.write_bytes(sealed(content) if kind == "model" else content)
        try:
            loaded = loaders[kind](path)
        except ValueError:
            return
        use(loaded)

    atheris.Setup([sys.argv[0], *sys.argv[2:], str(corpus)], try_one)
    atheris.Fuzz()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1], Path(name))
