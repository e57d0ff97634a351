"""`help()` on an estimator is enough to use it."""

import inspect

import pandas as pd
import pytest
from samples import disc
from shared_docs import ESTIMATORS, entries, in_step, section

import fastboost as fb


def fitted_in_full(cls):
    """With every setting that brings a further attribute."""
    X, y = disc(100)
    if cls is fb.cascade.HaarFeatures:
        return cls().fit(abs(X).reshape(2, 10, 10).astype("uint8"))
    wanted = {"n_estimators": 30, "oob_score": True, "bootstrap": True, "early_stopping": True, "random_state": 0}
    wanted |= {"subsample": 0.9, "n_iter_no_change": 30}
    model = cls(**{name: value for name, value in wanted.items() if name in cls().get_params()})
    return model.fit(pd.DataFrame(X, columns=["a", "b"]), y)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_the_shared_text_and_the_defaults_are_current(cls):
    docstring = inspect.getdoc(cls)
    assert docstring == in_step(cls, docstring), "run python tests/shared_docs.py"
    assert section(docstring, "References")


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_fitted_attribute_is_explained(cls):
    model = fitted_in_full(cls)
    present = {name for name in dir(model) if name.endswith("_") and not name.startswith("_") and hasattr(model, name)}
    assert present == entries(section(inspect.getdoc(cls), "Attributes")).keys()


def test_an_unexplained_parameter_is_noticed():
    class Grown(fb.AdaBoostClassifier):
        def __init__(self, novelty=1):
            pass

    with pytest.raises(LookupError, match="'novelty'"):
        in_step(Grown, inspect.getdoc(fb.AdaBoostClassifier))
