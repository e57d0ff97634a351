"""A dataset whose targets are numbers."""

import numpy as np
import pandas as pd
import pytest

from fastboost.data.dataset import Dataset
from fastboost.data.schema import Schema


def numeric(y, sample_weight=None):
    return Dataset.numeric(*Schema.learn(np.arange(len(y))[:, None]), y, sample_weight)


def test_a_hold_out_keeps_each_row_with_its_target_and_leaves_out_rows_of_no_weight():
    data = numeric(np.arange(200) / 4, np.arange(200) % 2).by_class()
    training, held = data.hold_out(0.2, np.random.default_rng(0))
    assert (len(training.rows), len(held.rows)) == (80, 20)
    assert sorted([*training.rows, *held.rows]) == list(range(1, 200, 2))
    np.testing.assert_array_equal(held.targets, held.rows / 4)


def test_numbers_are_never_used_as_class_indices():
    with pytest.raises(TypeError, match="needs classes"):
        numeric([0, 1, 1]).class_sizes()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1.0, np.nan], "contains NaN"),
        ([1.0, None], "contains NaN"),
        (pd.Series([1, pd.NA], dtype="Int64"), "contains NaN"),
        (np.ma.array([1, 2], mask=[False, True]), "contains NaN"),
        ([1.0, -np.inf], "contains infinity"),
        (["low", "high"], "needs numbers"),
        ([1j, 2], "Complex"),
        (np.ones((2, 3)), "one number for each of 2 rows"),
    ],
)
def test_targets_that_are_not_finite_numbers_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        numeric(y)
