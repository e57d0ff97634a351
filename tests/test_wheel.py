"""A check of an installed package that needs NumPy alone. It also runs as a script."""

import pickle
import tempfile
from importlib import resources
from pathlib import Path

import numpy as np

import fastboost as fb


def test_the_package_holds_its_types_and_templates():
    package = resources.files("fastboost")
    assert all(
        (package / name).is_file() for name in ("py.typed", "_core/stumps/search.pyi", "export/templates/trees.c")
    )


def test_every_family_of_kernels_runs():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 5))
    y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.5, 1.5])
    for model in (fb.GentleBoostClassifier(), fb.LogitBoostClassifier(max_depth=4), fb.RandomForestClassifier(20)):
        with tempfile.TemporaryDirectory() as folder:
            model.fit(X[:5000], y[:5000]).save(Path(folder) / "model")
            assert pickle.loads(pickle.dumps(fb.load(Path(folder) / "model"))).score(X[5000:], y[5000:]) > 0.75
    assert "fastboost_predict" in fb.export.to_c(model)

    patches, scene = rng.integers(0, 100, (300, 12, 12), np.uint8), rng.integers(0, 100, (200, 200), np.uint8)
    patches[:, 4:8] += 120
    cascade = fb.cascade.train_cascade(patches, [scene], n_stages=1, n_negatives=300)
    assert (cascade.score_patches(patches).stages == 1).mean() > 0.99
    scene[50:62, 80:92] = patches[0]
    assert [80, 50, 12, 12] in cascade.detect(scene, min_neighbors=0).boxes.tolist()


if __name__ == "__main__":
    test_the_package_holds_its_types_and_templates()
    test_every_family_of_kernels_runs()
    print(f"fastboost {fb.__version__} works on the {fb.VECTOR_PATH} path, from {Path(fb.__file__).parent}")
