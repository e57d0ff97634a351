"""Each export is run, against our own predictions."""

import ctypes
import functools
import itertools
import math
import shutil
import subprocess

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import treelite
from cascades import stock
from samples import CLASSIFIERS, REGRESSORS, brief, coded_table, disc, mixed_table
from skimage import data
from sklearn.naive_bayes import GaussianNB

import fastboost as fb
from fastboost import export
from fastboost.cascade import BoostedCascade, Cascade

CASES = [
    *((name, (("max_depth", 3),)) for name in CLASSIFIERS),
    ("RandomForestClassifier", ()),
    ("RandomForestClassifier", (("n_estimators", 2),)),  # with ties at 0.5
    ("GentleBoostClassifier", ()),
    ("RealAdaBoostClassifier", (("multi_class", "samme.r"),)),
    ("AnyBoostClassifier", (("cost", "squared"), ("output", "real"))),
    ("AnyBoostClassifier", (("cost", "smoothed_hinge"), ("equal_weight_start", True))),
]


@functools.cache
def fitted(name, parameters, n_classes):
    X, y = mixed_table(400, n_classes)
    weights = np.where(y == dict(parameters).get("weightless"), 0, 1)
    model = brief(name, **dict(parameters)).fit(X, y, weights)
    rows = hard_rows(model)
    scores = model.model_.scores(model.schema_.features(rows), None)
    return model, rows, model._for_all_classes(scores, -1e30), model._labels(scores), model._probabilities(scores)


def hard_rows(model):
    """Encoded rows, among them some exactly on each threshold and one step above it."""
    rows = export.encode(model, mixed_table(300, 2, seed=1)[0])
    splits = model.model_.splits[model.model_.splits["feature"] < 3][:100]
    rows[np.arange(len(splits)), splits["feature"]] = splits["threshold"]
    rows[np.arange(len(splits)) + 100, splits["feature"]] = np.nextafter(splits["threshold"], np.inf)
    rows[-2:, 0] = np.inf, -np.inf
    return rows


WEIGHTLESS = [(name, (("weightless", "x"),)) for name in ("LogitBoostClassifier", "GentleBoostClassifier")]


@pytest.fixture(params=[*itertools.product(CASES, (2, 4)), *itertools.product(WEIGHTLESS, (3, 4))], ids=str)
def case(request):
    return fitted(*request.param[0], request.param[1])


def run_onnx(model, rows, outputs=("label", "probabilities")):
    proto = export.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    return onnxruntime.InferenceSession(proto.SerializeToString()).run(outputs, {"X": rows})


def test_onnx(case):
    model, rows, scores, labels, probabilities = case
    found = run_onnx(model, rows)
    # onnxruntime may add the trees in another order, which can break a tie that is not exact.
    top = np.sort(np.hstack([scores, -scores]) if scores.shape[1] == 1 else scores)
    clear = (top[:, -1] - top[:, -2] > 1e-12) | (scores == scores.round()).all(axis=1)
    np.testing.assert_array_equal(found[0][clear], labels[clear])
    np.testing.assert_allclose(found[1], probabilities, atol=1e-12)


@pytest.mark.parametrize("classes", [[-1, 1], [False, True], [2.0, 7.0], np.array([3, 4], object), np.uint8([0, 9])])
def test_onnx_keeps_the_types_of_the_data(classes):
    X, y = disc(100)
    X, y = X.astype(np.float32), np.take(classes, y.astype(int))
    model = fb.LogitBoostClassifier().fit(X, y)
    labels, probabilities = run_onnx(model, X)
    assert (labels.tolist(), probabilities.dtype) == (model.predict(X).tolist(), np.float32)


def test_treelite(case):
    model, rows, scores, _, probabilities = case
    found, link = treelite.gtil.predict(export.to_treelite(model), rows)[:, 0], model.model_.link.name
    if link in ("linear", "hinge") or (link == "logistic" and found.shape[1] > 1):
        np.testing.assert_allclose(found, scores, atol=1e-12)
    elif found.shape[1] == 1:
        np.testing.assert_allclose(found, probabilities[:, 1:], atol=1e-6)
    else:
        np.testing.assert_allclose(found, probabilities, atol=1e-6)


def test_shap_values_add_up_to_the_score(case):
    model, X = case[0], mixed_table(60, 2, seed=1)[0]
    X.loc[0, "a"] = model.model_.splits["threshold"][model.model_.splits["feature"] == 0][0]
    explanation = export.shap_explainer(model)(X)
    score = getattr(model, "decision_function", model.predict_proba)(X)
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, score, atol=1e-9)


def test_shap_with_background_rows():
    X, y = disc(100)
    model = fb.LogitBoostClassifier(max_depth=2).fit(X, y)
    explainer, scores = export.shap_explainer(model, X[:30]), model.decision_function(X)
    np.testing.assert_allclose(explainer.shap_values(X[30:]).sum(axis=1), scores[30:] - scores[:30].mean(), atol=1e-5)


def test_shap_values_of_category_splits_are_the_shapley_values():
    X, y = mixed_table(400, 2)
    model, X = (
        brief("LogitBoostClassifier", max_depth=3).fit(X.iloc[:, :5], y),
        mixed_table(5, 2, seed=1)[0].iloc[:, :5],
    )
    ensemble, row, n = model.model_, model._matrix(X)[3], X.shape[1]

    def expected(tree, node, known):
        """The mean leaf below a node, given some features, and the node's weight."""
        if node < 0:
            return tree.leaf_values()[~node, 0], float(tree.leaves["weight"][~node])
        threshold, feature, left, right, category_set, missing_left = tree.splits[node].tolist()
        (a, a_weight), (b, b_weight) = expected(tree, left, known), expected(tree, right, known)
        goes_left = missing_left if np.isnan(row[feature]) else row[feature] <= threshold
        if category_set >= 0:
            goes_left = (row[feature] in fb.model.ensemble.set_members(tree.sets, category_set)) != missing_left
        share = goes_left if feature in known else a_weight / (a_weight + b_weight)
        return share * a + (1 - share) * b, a_weight + b_weight

    @functools.cache
    def worth(known):
        return sum(w * expected(ensemble.tree(t), 0, known)[0] for t, w in enumerate(ensemble.tree_weights))

    subsets = [frozenset(subset) for size in range(n) for subset in itertools.combinations(range(n), size)]
    slow = [sum((worth(s | {j}) - worth(s)) / n / math.comb(n - 1, len(s)) for s in subsets) for j in range(n)]
    np.testing.assert_allclose(export.shap_explainer(model).shap_values(X)[3], slow, atol=1e-9)


@pytest.fixture
def compiled(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler named cc")

    def compiled(model):
        (tmp_path / "m.c").write_text(export.to_c(model, "m"), "ascii")
        warnings = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wmissing-prototypes -Wdouble-promotion -Werror"
        command = ["cc", "-std=c99", "-O2", *warnings.split(), "-fPIC", "-shared", "m.c", "-o", "m.so"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return ctypes.CDLL(str(tmp_path / "m.so"))

    return compiled


def test_c(case, compiled):
    model, rows, scores, labels, probabilities = case
    library, found = compiled(model), (np.empty_like(scores), np.empty_like(probabilities))
    for row, *outputs in zip(rows, *found):
        library.m_scores(row.ctypes, outputs[0].ctypes)
        library.m_probabilities(row.ctypes, outputs[1].ctypes)
    np.testing.assert_array_equal(found[0], scores)
    np.testing.assert_allclose(found[1], probabilities, rtol=1e-12, atol=1e-15)
    np.testing.assert_array_equal(model.classes_[[library.m_predict(row.ctypes) for row in rows]], labels)


REGRESSIONS = [
    *((name, {"max_depth": 4}, 1) for name in REGRESSORS),
    ("AnyBoostRegressor", {"cost": "poisson", "optimizer": "conjugate_gradient"}, 1),
    ("AnyBoostRegressor", {"cost": "quantile", "max_depth": 1}, 1),
    ("AdaBoostRegressor", {"n_estimators": 1}, 1),
    ("DecisionTreeRegressor", {"max_depth": 5}, 3),
    ("DecisionTreeRegressor", {"min_samples_leaf": 300}, 2),  # a lone leaf
    ("RandomForestRegressor", {"max_depth": 5, "n_estimators": 7}, 2),
]


@pytest.fixture(scope="module", params=REGRESSIONS, ids=str)
def regression(request):
    """A regressor, encoded rows, and a column of its predictions for each output. Many of the targets are 0."""
    name, parameters, n_outputs = request.param
    X, labels = mixed_table(400, 4)
    counts = np.unique(labels, return_inverse=True)[1]
    y = np.column_stack([counts * np.exp(X["a"] / 2) / 2, -1e6 * counts, X["c"]])[:, :n_outputs]
    model = brief(name, **parameters).fit(X, y.squeeze())
    rows = hard_rows(model)
    return model, rows, model.model_.link.predictions(model.model_.scores(model.schema_.features(rows), None))


def test_a_regressor_in_c(regression, compiled):
    model, rows, predictions = regression
    library, found = compiled(model), np.empty_like(predictions)
    for row, output in zip(rows, found):
        library.m_predict(row.ctypes, output.ctypes)
    np.testing.assert_allclose(found, predictions, rtol=1e-14 if model.model_.link.name == "log" else 0)


def test_a_regressor_in_onnx(regression):
    model, rows, predictions = regression
    found = run_onnx(model, rows, ["predictions"])[0]
    assert found.shape == predictions.squeeze().shape
    np.testing.assert_allclose(found, predictions.squeeze(), rtol=1e-12, atol=1e-12)


def test_onnx_gives_a_regressors_predictions_in_float64():
    X = disc(100)[0].astype(np.float32)
    model = fb.DecisionTreeRegressor().fit(X, 1e12 + np.arange(100))
    np.testing.assert_array_equal(run_onnx(model, X, ["predictions"])[0], model.predict(X))


def test_a_regressor_in_treelite(regression):
    model, rows, predictions = regression
    if isinstance(model, fb.AdaBoostRegressor):
        with pytest.raises(ValueError, match="to_treelite needs a sum of trees, but AdaBoostRegressor predicts"):
            export.to_treelite(model)
        return
    found = treelite.gtil.predict(export.to_treelite(model), rows)
    np.testing.assert_allclose(found[:, :, 0], predictions, rtol=1e-12, atol=1e-12)


def test_a_regressors_shap_values_add_up(regression):
    model, X = regression[0], mixed_table(60, 2, seed=1)[0]
    if isinstance(model, fb.AdaBoostRegressor):
        with pytest.raises(ValueError, match="shap_explainer needs a sum of trees, but AdaBoostRegressor predicts"):
            export.shap_explainer(model)
        return
    explanation = export.shap_explainer(model)(X)
    total = explanation.values.sum(axis=1) + explanation.base_values
    total = np.exp(total) if model.model_.link.name == "log" else total
    np.testing.assert_allclose(total, model.predict(X), rtol=1e-9, atol=1e-7)


def test_names_stay_text_in_c(compiled):
    texts = sorted(['"}; int main', "*/ ??/\n\\", "é1 $p ${P} %s", "long " * 1000])
    X = pd.DataFrame(dict.fromkeys(texts, texts * 5))
    model = fb.DecisionTreeClassifier().fit(X, texts * 5)
    library = compiled(model)
    library.m_category.restype = ctypes.c_double
    for table in ("m_feature_names", "m_classes"):
        assert [text.decode() for text in (ctypes.c_char_p * 4).in_dll(library, table)] == texts
    assert [library.m_category(1, text.encode()) for text in texts] == [0, 1, 2, 3]
    assert np.isnan([library.m_category(1, b"long"), library.m_category(4, b"")]).all()
    assert run_onnx(model, export.encode(model, X))[0].tolist() == texts * 5
    with pytest.raises(ValueError, match="C identifier"):
        export.to_c(model, "a; int b")


@pytest.mark.filterwarnings("ignore:No weak learner")
def test_a_model_with_no_rounds(compiled):
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    model = fb.AdaBoostClassifier().fit(X, [0, 1, 1, 0])
    assert compiled(model).m_predict(X.ctypes) == 0
    assert (run_onnx(model, X)[1] == 0.5).all()
    assert (treelite.gtil.predict(export.to_treelite(model), X) == 0.5).all()


def test_c_for_a_cascade_on_any_features(compiled):
    X, y = disc(500)
    model = BoostedCascade(n_stages=4, min_hit_rate=0.95).fit(X, y)
    library = compiled(model)
    assert [library.m_predict(row.ctypes) for row in X] == model.predict(X).tolist()


BOX = np.dtype([("box", "i4", 4), ("neighbors", "i4"), ("cluster", "i4"), ("score", "f8")])


@pytest.mark.parametrize("name", ["frontalface_default", "frontalface_alt2", "smile", "upperbody", "lbp"])
def test_c_finds_the_boxes_of_a_cascade(name, compiled):
    cascade = Cascade.from_opencv(stock("lbpcascade_frontalface.xml" if name == "lbp" else f"haarcascade_{name}.xml"))
    library, n_found = compiled(cascade), 0
    for image, factor, neighbors in [
        (data.astronaut()[:401, :333, 1], 1.1, 0),
        (data.camera()[:301], 1.23, 1),
        (data.astronaut()[..., 0], 1.15, 3),
    ]:
        image, boxes = np.ascontiguousarray(image), np.zeros(20_000, BOX)
        workspace = np.empty(3 * (image.shape[1] + 1) * (len(image) + 2), np.uint32)
        arguments = (
            image.ctypes,
            *image.shape[::-1],
            ctypes.c_size_t(image.shape[1]),
            ctypes.c_double(factor),
            neighbors,
        )
        found, expected = (
            boxes[: library.m_detect(*arguments, workspace.ctypes, boxes.ctypes, len(boxes))],
            cascade.detect(image, factor, neighbors),
        )
        rows = (found["box"], found["score"], found["neighbors"]), expected
        assert len({tuple(sorted(map(tuple, np.column_stack(table).tolist()))) for table in rows}) == 1
        assert library.m_detect(*arguments, workspace.ctypes, boxes.ctypes, 0) == -1 or not len(found)
        n_found += len(found)
    assert n_found


@pytest.mark.parametrize("job", [export.to_c, export.to_onnx, export.shap_explainer, export.to_treelite])
def test_external_and_unfitted_models_are_refused(job):
    with pytest.raises(ValueError, match="base learner is GaussianNB"):
        job(fb.AdaBoostClassifier(GaussianNB()).fit(*disc(50)))
    with pytest.raises(ValueError, match="not fitted"):
        job(fb.AdaBoostClassifier())


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_exports_take_codes_as_they_are(compiled, dtype, is_warm):
    (X, y), rows = coded_table(600), coded_table(200, seed=1)[0]
    X, rows = ((one % 100_000).astype(dtype) if dtype is np.float32 else one for one in (X, rows))
    model = fb.LogitBoostClassifier(n_estimators=10, max_depth=3, categorical_features=[1, 2], warm_start=True)
    if is_warm:  # The smaller codes then come later among the categories.
        first = (X[:, 1] > 6) & (X[:, 2] > np.nanquantile(X[:, 2], 0.8))
        model.fit(X[first], y[first] > 0).set_params(n_estimators=20)
    expected = model.fit(X, y > 0).predict_proba(rows)
    np.testing.assert_array_equal(export.encode(model, rows), rows, strict=True)
    np.testing.assert_allclose(run_onnx(model, rows)[1], expected, atol=1e-6)
    found = treelite.gtil.predict(export.to_treelite(model), rows.astype(float))
    np.testing.assert_allclose(found.ravel(), expected[:, 1], atol=1e-6)
    explanation = export.shap_explainer(model)(rows)
    sums = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(sums, model.decision_function(rows), atol=1e-6)
    library, found = compiled(model), np.empty_like(expected)
    for row, output in zip(rows.astype(float), found):
        library.m_probabilities(row.ctypes, output.ctypes)
    np.testing.assert_allclose(found, expected, rtol=1e-12)
    library.m_category.restype = ctypes.c_double
    assert library.m_category(1, b"8") == 8


def test_treelite_refuses_negative_codes():
    model = fb.DecisionTreeClassifier(categorical_features=[0]).fit([[-1], [0], [1]], [1, 0, 0])
    with pytest.raises(ValueError, match="column 0 has others"):
        export.to_treelite(model)
