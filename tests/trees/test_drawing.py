"""`export_text` and `plot_tree`."""

import datetime
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import tree as reference
from twin_trees import problem, tree_of

import fastboost as fb
from fastboost.export import export_text
from fastboost.plots import plot_tree


def new_axes():
    return FigureCanvasAgg(Figure()).figure.subplots()


def texts(model, draw=plot_tree, **options):
    return [box.get_text() for box in draw(model, ax=new_axes(), **options)]


@pytest.fixture(scope="module", params=["entropy", "squared_error"])
def twins(request):
    X, y, _ = problem(request.param)
    return [tree_of(one, request.param, max_leaf_nodes=7, min_samples_leaf=12).fit(X, y) for one in (fb, reference)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "spacing": 1, "decimals": 4},
        {"show_weights": True, "feature_names": [*"abcd"], "class_names": [*"xyz"]},
    ],
    ids=str,
)
def test_the_text_is_scikit_learns(twins, options):
    assert export_text(twins[0], **options) == reference.export_text(twins[1], **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "node_ids": True, "label": "root", "precision": 1},
        {"proportion": True, "impurity": False, "feature_names": [*"abcd"], "class_names": [*"xyz"], "filled": True},
    ],
    ids=str,
)
def test_the_boxes_say_what_scikit_learns_do(twins, options):
    ours, theirs = texts(twins[0], **options), texts(twins[1], reference.plot_tree, **options)
    # Some releases of scikit-learn write a count as 3.0, and some as 3.
    assert [re.sub(r"\.0\b", "", text) for text in ours] == [re.sub(r"\.0\b", "", text) for text in theirs]


def test_the_boxes_fit_the_axes_and_do_not_overlap():
    X, y, _ = problem("gini")
    ax, model = new_axes(), fb.DecisionTreeClassifier(max_leaf_nodes=14).fit(X, y)
    boxes = plot_tree(model, feature_names=["a long name " * 5, "$x^$", "b", "c"], ax=ax)
    ax.figure.canvas.draw()  # A formula that is not closed would raise here.
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes if box.get_bbox_patch()]
    assert len(frames) == 27
    assert not any(one.overlaps(other) for one, other in itertools.combinations(frames, 2))
    assert all(ax.bbox.contains(*corner) for frame in frames for corner in frame.corners())


MOMENTS = pd.to_datetime(["2024-03-01", "2024-03-02"])


@pytest.mark.parametrize(
    ("cells", "left", "right"),
    [
        (["cook", "vet"], "c in {'cook'}", "c not in {'cook'}"),
        (pd.Categorical(["S", "L"], ["S", "L"], ordered=True), "c <= 'S'", "c >  'S'"),
        (MOMENTS, "c <= 2024-03-01 12:00", "c >  2024-03-01 12:00"),
        (MOMENTS.tz_localize("Europe/Oslo"), "c <= 2024-03-01 11:00 UTC", "c >  2024-03-01 11:00 UTC"),
        (pd.to_timedelta([-4, 1], "h"), "c <= -1:30:00", "c >  -1:30:00"),
        ([datetime.time(8), datetime.time(9)], "c <= 8:30:00", "c >  8:30:00"),
        ([1.0, np.nan], "c is present", "c is missing"),
    ],
)
def test_a_split_speaks_in_its_columns_terms(cells, left, right):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"c": cells}), ["no", "yes"])
    assert export_text(model) == f"|--- {left}\n|   |--- class: no\n|--- {right}\n|   |--- class: yes\n"
    assert texts(model)[0].splitlines()[0] == left


def test_missing_values_are_mentioned_where_they_take_the_lighter_side():
    X = np.array([[0, 1, 2, 3, 4, np.nan]]).T
    assert "missing" not in export_text(fb.DecisionTreeClassifier().fit(X, [0, 1, 1, 1, 1, 1]))
    assert texts(fb.DecisionTreeClassifier().fit(X, [0, 1, 1, 1, 1, 0]))[0].startswith("x[0] <= 0.5 or missing\n")
    assert texts(fb.DecisionTreeClassifier().fit(X, [0, 0, 0, 0, 1, 1]))[0].startswith("x[0] <= 3.5 and not missing\n")


def test_a_box_leaves_out_what_is_not_known():
    X, y = [[0], [0], [0], [1]], [0, 0, 1, 1]
    median = fb.DecisionTreeRegressor(criterion="absolute_error").fit(X, y)
    assert texts(median, filled=True)[0] == "x[0] <= 0.5\nabsolute_error = 0.5\nsamples = 4"
    voter = fb.AdaBoostClassifier(n_estimators=1).fit(X, y)[0]
    assert texts(voter, class_names=True)[1] == "samples = 3\nvalue = [1.0, 0.0]\nclass = 0"
    assert "value: [1.00, 0.00] class: 0" in export_text(voter, show_weights=True)
    assert texts(fb.DecisionTreeClassifier().fit(X, [1] * 4), filled=True) == ["gini = 0.0\nsamples = 4\nvalue = [4]"]


@pytest.mark.parametrize("show", [export_text, plot_tree])
def test_wrong_arguments_are_named(show):
    X, y = [[0], [1]], [0, 1]
    for options in ({"feature_names": ["a", "b"]}, {"feature_names": "a"}, {"class_names": ["a"]}, {"max_depth": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            show(fb.DecisionTreeClassifier().fit(X, y), **options)
    with pytest.raises(TypeError, match="estimators_; got fastboost's RandomForestClassifier"):
        show(fb.RandomForestClassifier(2).fit(X, y))
    with pytest.raises(ValueError, match="not fitted"):
        show(fb.DecisionTreeRegressor())
