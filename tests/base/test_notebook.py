"""The HTML form of an estimator."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from samples import disc
from shared_docs import ESTIMATORS
from sklearn.pipeline import make_pipeline

import fastboost as fb


class Page(HTMLParser):
    def __init__(self, model):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(model._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_parameter_is_shown_and_a_changed_one_first(cls):
    page = Page(cls(n_jobs=3))
    assert page.texts[:5] == [cls.__name__, " (not fitted)", "Parameters", "n_jobs", "3"]
    assert set(cls().get_params()) <= set(page.texts)


def test_a_fitted_model_is_summarised():
    page = Page(fb.AdaBoostClassifier(n_estimators=400).fit(*disc(200)))
    assert page.texts[1] == " (fitted)"
    assert (page.after("classes_"), page.after("train_error_")) == ("[False, True]", "array of shape (400,)")


def test_the_users_text_stays_text():
    X, y = disc(50)
    labels = np.where(y, "<b>yes</b>", "R&D")
    own = type("<i>Own</i>", (fb.AdaBoostClassifier,), {})
    page = Page(own(class_weight={"<b>yes</b>": 2}).fit(pd.DataFrame(X, columns=["<img src=x>", "</table>"]), labels))
    assert page.tags == {"div", "strong", "details", "summary", "table", "tr", "td", "code"}
    assert page.texts[0] == "<i>Own</i>"
    assert page.after("class_weight") == "{'<b>yes</b>': 2}"
    assert page.after("classes_") == "['<b>yes</b>', 'R&D']"
    assert page.after("feature_names_in_") == "['<img src=x>', '</table>']"


def test_scikit_learn_can_draw_a_pipeline_of_ours():
    assert "RandomForestClassifier" in make_pipeline(fb.RandomForestClassifier(3)).fit(*disc(50))._repr_html_()
