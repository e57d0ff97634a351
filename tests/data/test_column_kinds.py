"""What a column is taken for, and how new data is held to that."""

import datetime as dt
import decimal
import enum
import io
import ipaddress
import pathlib
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastboost as fb
from fastboost.data.cells import meaning
from fastboost.data.frames import Table
from fastboost.data.kinds import Survey

RANKS = np.random.default_rng(0).permutation(400)
DAY = dt.datetime(2024, 5, 1)
MOMENTS = [DAY + dt.timedelta(hours=7 * rank) for rank in RANKS.tolist()]
SPANS = [dt.timedelta(minutes=17 * rank) for rank in RANKS.tolist()]
CLOCKS = [dt.time(rank // 60, rank % 60) for rank in RANKS.tolist()]
WORDS = [f"level {number}" for number in np.random.default_rng(1).permutation(400)]
LIBRARIES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])


def in_arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


ARROW_ORDERED = pa.DictionaryArray.from_arrays(RANKS, WORDS, ordered=True)
#: Each rises with RANKS.
ORDERED = {
    "fractions as text": (pd.DataFrame, [f"{rank / 7 - 20:.4f}" for rank in RANKS]),
    "exponents and spaces": (pl.DataFrame, [f" {1.1**rank:e} " for rank in RANKS]),
    "whole numbers as text": (pa.table, [str(13 * rank - 500) for rank in RANKS]),
    "numbers and text": (pd.DataFrame, [rank if rank % 2 else f"{rank}.5" for rank in RANKS.tolist()]),
    "minus signs": (pd.DataFrame, [f"{rank / 8 - 20}".replace("-", "\N{MINUS SIGN}") for rank in RANKS]),
    "bytes": (pd.DataFrame, [b"%d.5" % rank for rank in RANKS]),
    "ISO moments": (pd.DataFrame, [moment.isoformat() for moment in MOMENTS]),
    "ISO with zones": (pl.DataFrame, [f"{moment}{'Z' if moment.day % 2 else '+01:00'}" for moment in MOMENTS]),
    "ISO dates": (pa.table, [str(DAY.date() + dt.timedelta(rank)) for rank in RANKS.tolist()]),
    "ISO months": (pd.DataFrame, [f"{1990 + rank // 12}-{rank % 12 + 1:02}" for rank in RANKS]),
    "quarters": (pd.DataFrame, [f"{1950 + rank // 4}Q{rank % 4 + 1}" for rank in RANKS]),
    "interval text": (pd.DataFrame, [f"({rank}, {rank + 1}]" for rank in RANKS]),
    "two spellings of few": (pd.DataFrame, [f"{rank // 2 / 10 + 1:.{1 + rank % 2}f}" for rank in RANKS]),
    "clock text": (pd.DataFrame, [*map(str, CLOCKS)]),
    "duration text": (pd.DataFrame, [str(pd.Timedelta(span)) for span in SPANS]),
    "ISO durations": (pd.DataFrame, [pd.Timedelta(span).isoformat() for span in SPANS]),
    "timedelta objects": (pd.DataFrame, pd.Series(SPANS, dtype=object)),
    "time objects": (pd.DataFrame, CLOCKS),
    "periods": (pd.DataFrame, pd.period_range("1990", periods=400, freq="M")[RANKS]),
    "intervals": (pd.DataFrame, pd.interval_range(0, 400)[RANKS]),
    "pandas' ordered": (pd.DataFrame, pd.Categorical.from_codes(RANKS, WORDS, ordered=True)),
    "pandas' cut": (pd.DataFrame, pd.cut(RANKS, 400)),
    "polars' enum": (pl.DataFrame, pl.Series([WORDS[rank] for rank in RANKS], dtype=pl.Enum(WORDS))),
    "arrow's ordered": (pa.table, ARROW_ORDERED),
    "arrow's ordered in pandas": (pd.DataFrame, in_arrow(ARROW_ORDERED)),
    "128 bits": (pl.DataFrame, pl.Series(RANKS).cast(pl.Int128)),
}
for _name, _values in {
    "durations": SPANS,
    "moments": MOMENTS,
    "zones": [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS],
    "dates": [DAY.date() + dt.timedelta(rank) for rank in RANKS.tolist()],
    "clocks": CLOCKS,
    "decimals": [decimal.Decimal(rank) / 8 for rank in RANKS.tolist()],
    "integers": RANKS.tolist(),
}.items():
    ORDERED[f"{_name} in polars"], ORDERED[f"{_name} in arrow"] = (pl.DataFrame, _values), (pa.table, _values)
    ORDERED[f"{_name} in arrow in pandas"] = pd.DataFrame, in_arrow(_values)


@pytest.mark.parametrize("name", ORDERED)
def test_every_type_with_an_order_is_split_by_it(name):
    """No value that is predicted was seen in training."""
    frame, y = ORDERED[name][0]({"x": ORDERED[name][1]}), RANKS >= 150
    for model in (fb.AdaBoostClassifier(), fb.RandomForestClassifier(5, random_state=0)):
        assert model.fit(frame[:300], y[:300]).score(frame[300:], y[300:]) >= 0.98


def test_an_array_of_text_gives_the_model_of_the_clean_table():
    rng = np.random.default_rng(0)
    x, town = np.where(rng.random(300) < 0.1, np.nan, rng.standard_normal(300)), rng.choice(["Oslo", "Rome"], 300)
    y, text = (x > 0) ^ (town == "Oslo"), np.column_stack([x, town])
    clean = pd.DataFrame({"x": x, "town": town})
    found, expected = (fb.LogitBoostClassifier(max_depth=3).fit(X, y).predict_proba(X) for X in (text, clean))
    np.testing.assert_array_equal(found, expected)


@given(st.floats(allow_nan=False) | st.integers() | st.datetimes(dt.datetime(1000, 1, 1)) | st.times() | st.booleans())
def test_a_value_and_its_text_mean_the_same(value):
    assert meaning(str(value))[:2] == meaning(value)[:2]


@pytest.mark.parametrize(
    "values",
    [[f"{code:05}" for code in range(9)], [str(2**60 + code) for code in range(9)], pd.Categorical(range(9))],
    ids=["zeros", "long", "dtype"],
)
def test_codes_stay_categories(values):
    frame, y = pd.DataFrame({"code": values}), np.arange(9) % 2
    model = fb.DecisionTreeClassifier(max_depth=1).fit(frame, y)
    assert (model.score(frame, y), model.schema_.categories[0]) == (1, tuple(values))


def test_whole_numbers_in_text_serve_by_identity_and_by_order():
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, 1500, 8000)
    frame, by_identity = pd.DataFrame({"n": codes.astype(str)}), (rng.random(1500) < 0.5)[codes]
    model = fb.LogitBoostClassifier(n_estimators=3).fit(frame[:6000], by_identity[:6000])
    assert model.score(frame[6000:], by_identity[6000:]) > 0.99
    even = codes % 2 == 0
    model = fb.RandomForestClassifier(9, random_state=0).fit(frame[even], codes[even] > 1200)
    assert model.score(frame[~even], codes[~even] > 1200) > 0.99


@LIBRARIES
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{rank / 7}" for rank in RANKS] + ["?", "n/a"], r"holds numbers, and also '\?', 'n/a'"),
        ([*map(str, RANKS), "400+"], r"holds numbers, and also '400\+'"),
        ([*map(str, MOMENTS), "unknown"], "holds times, and also 'unknown'"),
        ([f"{rank},5" for rank in RANKS], "holds text such as '0,5'.*country"),
        ([f"${rank},000.00" for rank in RANKS], r"holds text such as '\$0,000.00'"),
        ([f"{moment:%d/%m/%Y}" for moment in MOMENTS], "holds text such as '01/05/2024'.*to_datetime"),
    ],
    ids=["words", "a bound", "times", "commas", "money", "dates"],
)
def test_many_numbers_beside_a_few_words_are_refused(frame, cells, message):
    with pytest.raises(ValueError, match=f"column 'pay' {message}.*categorical dtype"):
        fb.AdaBoostClassifier().fit(frame({"pay": cells}), np.arange(len(cells)) % 2)


@pytest.mark.parametrize(
    "form",
    [
        *["{0}.70 kg", "{0}kg", "{0} years", "{0} g", "{0}.5 knots", "{0}.5M", "USD {0}.70", "{0} EUR"],
        *(f"{{1:{form}}}" for form in ("%d%b%Y", "%d%b%Y:%H:%M", "%a, %d %b %Y %X GMT", "%c", "%b %Y", "%Y-%b-%d")),
    ],
)
def test_units_and_named_months_are_refused(form):
    cells = [form.format(rank, DAY + dt.timedelta(9 * rank)) for rank in RANKS.tolist()]
    with pytest.raises(ValueError, match="column 'x' holds text such as .*Convert it"):
        fb.AdaBoostClassifier().fit(pd.DataFrame({"x": cells}), RANKS % 2)


@pytest.mark.parametrize("form", ["C{}", "user {}", "{}A", "{}M", "E{}.9", "Market 2{:03}", "{} Elm Road", "({}, 4)"])
def test_codes_with_digits_are_not_taken_for_amounts(form):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": [*map(form.format, RANKS)]}), RANKS % 2)
    assert model.schema_.kinds == {0: "category"}


@pytest.mark.parametrize(
    "write",
    [
        lambda k: f"{10 + k % 89}-{k % 97:02}-{k % 83:02}",
        lambda k: f"{'' if k % 40 else 'C'}{536_000 + k}",
        lambda k: f"{k / 10}" if k % 40 else f"V{k // 40}.1",
        lambda k: f"{21_000 + k}{'' if k % 40 else 'A'}",
        lambda k: f"{21_000 + k}{'' if k % 40 else '-1234'}",
    ],
    ids=["sort codes", "invoices", "diagnoses", "stock codes", "postcodes"],
)
def test_nor_are_codes_of_which_some_look_like_numbers_or_dates(write):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": [*map(write, range(1500))]}), np.arange(1500) % 2)
    assert model.schema_.kinds == {0: "category"}


def test_two_spellings_of_a_number_are_two_codes():
    frame, y = pd.DataFrame({"version": ["3.1", "3.10", "3.2", "3.20", "3.9"]}), [0, 1, 0, 1, 0]
    assert fb.DecisionTreeClassifier().fit(frame, y).score(frame, y) == 1
    parts = [Survey.of(Table([[cell]]).columns[0]) for cell in frame["version"]]
    assert Survey.merged(parts, "").kind("") == "category"


@pytest.mark.parametrize("cells", [["-0.0", "0.0", "0.5"], ["7", "7.0", "8"], ["1.5", " 1.5", "2.5"]], ids=str)
def test_but_not_those_that_rounding_and_gaps_bring(cells):
    assert fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": cells}), [0, 0, 1]).schema_.kinds == {0: "numeral"}


def test_decimals_in_text_serve_by_identity():
    rng = np.random.default_rng(0)
    codes = rng.integers(600, size=9000)
    frame, y = pd.DataFrame({"icd": [f"{100 + code / 10:.1f}" for code in codes]}), rng.integers(2, size=600)[codes]
    model = fb.DecisionTreeClassifier(max_depth=1).fit(frame[:6000], y[:6000])
    assert model.score(frame[6000:].astype(float), y[6000:]) > 0.99
    assert "icd in {100, 100.1, 100.8, " in str(model)
    pytest.importorskip("treelite")
    with pytest.raises(ValueError, match="are whole, but column 'icd'"):
        fb.export.to_treelite(model)


def test_a_few_numbers_beside_a_word_are_categories():
    frame, y = pd.DataFrame({"doors": ["2", "3", "4", "5more"] * 5}), [0, 1, 0, 1] * 5
    assert fb.DecisionTreeClassifier(max_depth=1).fit(frame, y).score(frame, y) == 1


DAYS = pd.date_range("2024-01-01", periods=6)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([*map(str, range(10, 16))], range(10, 16)),
        (pd.Categorical(map(str, range(10, 16))), np.arange(10.0, 16)),
        ([f"0{code}" for code in range(6)], range(6)),
        ([str(2**60 + code) for code in range(6)], 2**60 + np.arange(6)),
        (pd.Categorical(range(6)), [*"012345"]),
        (range(6), [*"012345"]),
        (range(6), pd.Categorical(range(6))),
        (pd.Categorical(DAYS), DAYS),
        (pd.Categorical(DAYS.date), DAYS),
        (pd.Categorical(DAYS), DAYS.astype(str)),
        (DAYS, pd.Categorical(DAYS)),
        (DAYS, DAYS.astype(str)),
        ([False, True] * 3, ["FALSE", "true"] * 3),
        (pd.Categorical(["False", "True"] * 3), [False, True] * 3),
        ([*"abcdef"], [letter.encode() for letter in "abcdef"]),
        ([*"abcdef"], [f" {letter}" for letter in "ABCDEF"]),
        (pd.Categorical([*"abcdef"], [*"fedcba"], ordered=True), [*"abcdef"]),
    ],
)
def test_a_column_of_another_type_is_matched_by_value(fitted, given):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": fitted}), [0, 1] * 3)
    assert model.predict(pd.DataFrame({"x": given})).tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        (["red", "blue"], [0, 1], "of another type"),
        (pd.Categorical([1, 2]), ["red", "blue"], "of another type"),
        (["07", "007"], [7, 7], "more than one"),
        ([str(2**60), str(2**60 + 1)], [2.0**60, np.nan], "lost their last digits"),
        ([1, 2], ["high", "low"], "held numbers"),
        ([1, 2], DAYS[:2], "held numbers"),
        (DAYS[:2], [1, 2], "held times"),
        (DAYS[:2], DAYS[:2] - DAYS[0], "held times"),
    ],
)
def test_or_else_the_column_is_named(fitted, given, message):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": fitted}), [0, 1])
    with pytest.raises(ValueError, match=f"column 'x' .*{message}"):
        model.predict(pd.DataFrame({"x": given}))


@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2003Q1", periods=6, freq="Q"),
        pd.period_range("2003Q1", periods=6, freq="Q-MAR"),
        pd.period_range("2003-01-01", periods=6, freq="W"),
        pd.Categorical(pd.period_range("2003Q1", periods=6, freq="Q")),
        pd.cut(np.arange(6) / 7, 6),
        pd.cut(np.arange(6), [-np.inf, 1, 2, 3, 4, 5, np.inf], right=False),
        pd.interval_range(0, 6),
        [uuid.UUID(int=2**127 * 3 // 2 + code) for code in range(6)],
        [pathlib.PurePath("logs", name) for name in "abcdef"],
        [ipaddress.ip_address(code) for code in range(6)],
        list(enum.Enum("Plain", "A B C D E F")),
        pd.Series(list(enum.StrEnum("Text", "A B C D E F")), dtype=object),
        pd.Categorical.from_codes(range(6), list(enum.Enum("Size", "A B C D E F")), ordered=True),
    ],
    ids=lambda values: str(values[0]),
)
def test_objects_are_saved_and_found_again_also_from_a_csv(values, tmp_path):
    frame, y = pd.DataFrame({"x": values}), [0, 1] * 3
    fb.DecisionTreeClassifier().fit(frame, y).save(tmp_path / "model")
    for new in (frame, pd.read_csv(io.StringIO(frame.to_csv(index=False)))):
        assert fb.load(tmp_path / "model").predict(new).tolist() == y


def test_objects_with_no_text_are_refused_at_fit():
    with pytest.raises(TypeError, match="column 'x' holds objects such as frozenset"):
        fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": [frozenset("a"), frozenset("b")]}), [0, 1])


HOURS = pd.Series(pd.date_range("2024-03-01", periods=24, freq="h"))
TIME_TYPES = {
    "pandas": lambda times: pd.DataFrame({"t": times}),
    "polars": lambda times: pl.DataFrame({"t": times}),
    "arrow": lambda times: pa.table({"t": times}),
    "text": lambda times: pd.DataFrame({"t": times.astype(str)}),
    "objects": lambda times: pd.DataFrame({"t": times.astype(object)}),
    "categories": lambda times: pd.DataFrame({"t": pd.Categorical(times)}),
    "ordered": lambda times: pd.DataFrame({"t": pd.Categorical(times, ordered=True)}),
}


@pytest.mark.parametrize("name", TIME_TYPES)
@pytest.mark.parametrize("fitted", [None, "UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("given", [None, "UTC", "Asia/Tokyo"])
def test_a_time_zone_cannot_come_or_go_unless_it_is_utc(name, fitted, given):
    times = {None: HOURS[6:18]} | {
        zone: HOURS[6:18].dt.tz_localize("UTC").dt.tz_convert(zone) for zone in ("UTC", "Asia/Tokyo")
    }
    frame, y = TIME_TYPES[name], np.arange(12) // 6
    model = fb.DecisionTreeClassifier().fit(frame(times[fitted]), y)
    for new in (frame(times[given]), pd.DataFrame({"t": times[given]})):
        if {fitted, given} == {None, "Asia/Tokyo"}:
            with pytest.raises(ValueError, match="column 't' held times with (a|no) time zone"):
                model.predict(new)
        else:
            assert model.score(new, y) == 1


def test_nor_can_a_column_mix_times_with_a_zone_and_without():
    with pytest.raises(ValueError, match="column 't' holds times with a time zone, and also"):
        fb.DecisionTreeClassifier().fit(pd.DataFrame({"t": ["2024-05-01T09:00", "2024-05-01T09:00+09:00"]}), [0, 1])


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (["N", "Y"], ["No", "Yes"]),
        (["female", "male"], ["F", "M"]),
        (["f", "t"], ["no", "yes"]),
        (["s", "xl"], ["size_s", "size_xl"]),
        (["New York", "Los Angeles"], ["new_york", "los_angeles"]),
        ([1, 2], [-0.7, 0.7]),
    ],
    ids=str,
)
def test_a_large_batch_of_recoded_categories_is_refused(fitted, given):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": pd.Categorical(fitted)}), [0, 1])
    with pytest.raises(ValueError, match="column 'x' .* now holds none of them"):
        model.predict(pd.DataFrame({"x": given * 20}))
    assert len(set(model.predict(pd.DataFrame({"x": given})))) == 1


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (["Jan", "Feb"], ["Jul", "Aug"]),
        (["v1", "v2"], ["v10", "v20"]),
        (["spring 23", "fall 23"], ["spring 24", "fall 24"]),
        (["Oslo", "Rome"], ["Oslo East", "Oslo West"]),
        ([2022, 2023], [2024.0, 2025.0]),
        ([1, 2], [2.5, None]),
        (["N", "Y"], [None, None]),
    ],
    ids=str,
)
def test_but_not_one_whose_categories_are_merely_new(fitted, given):
    model = fb.DecisionTreeClassifier().fit(pd.DataFrame({"x": pd.Categorical(fitted)}), [0, 1])
    assert set(model.predict(pd.DataFrame({"x": given * 500}))) == set(model.predict(pd.DataFrame({"x": [None]})))


def test_a_column_with_no_values_may_be_of_any_type():
    table = pd.read_csv(io.StringIO("a,b,c\n1,,x\n2,,y\n"))
    model = fb.DecisionTreeClassifier().fit(table, [0, 1])
    assert model.predict(table.assign(b="text")).tolist() == [0, 1]
    assert model.predict(table.assign(c=np.nan, a=None)).shape == (2,)


@pytest.mark.parametrize(
    "frame",
    [pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch, pd.DataFrame],
    ids=["polars", "lazy", "arrow", "batch", "pandas"],
)
def test_every_kind_of_frame_has_its_names_checked(frame):
    age, pay = [1.0, 2.0], [5.0, 3.0]
    model = fb.DecisionTreeClassifier().fit(frame({"age": age, "pay": pay}), [0, 1])
    assert model.feature_names_in_.tolist() == ["age", "pay"]
    with pytest.raises(ValueError, match="'pay' is where 'age' was"):
        model.predict(frame({"pay": pay, "age": age}))


@pytest.mark.parametrize("names", [[0, 1], [2023, 2024], [("a", 1), ("a", 2)], list(DAYS[:2])], ids=str)
def test_every_kind_of_name_is_checked(names):
    frame = pd.DataFrame([[1, 5], [2, 3]], columns=names)
    model = fb.DecisionTreeClassifier().fit(frame, [0, 1])
    for same in (frame, frame.to_numpy(), frame.set_axis([*map(str, names)], axis=1)):
        assert model.predict(same).tolist() == [0, 1]
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[names[::-1]])


@pytest.mark.parametrize(
    "X",
    [
        [[2**70 + i] for i in range(40)],
        [[2**60 + i, 0.5] for i in range(40)],
        pd.DataFrame({0: [decimal.Decimal(2**70 + i) for i in range(40)]}),
        pl.DataFrame({"0": pl.Series([2**70 + i for i in range(40)], dtype=pl.Int128)}),
        np.ma.masked_equal(2**60 + np.arange(40)[:, None], 2**60),
    ],
    ids=["Python", "beside floats", "decimals", "128 bits", "masked"],
)
def test_integers_of_any_type_that_would_merge_are_refused(X):
    with pytest.raises(ValueError, match="column '?0'? holds integers beyond"):
        fb.AdaBoostClassifier().fit(X, np.arange(40) % 2)


@LIBRARIES
def test_a_column_of_lists_is_named(frame):
    with pytest.raises(TypeError, match="column 'tags'"):
        fb.AdaBoostClassifier().fit(frame({"n": [1, 2], "tags": [[1], [2, 3]]}), [0, 1])
