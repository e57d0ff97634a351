"""Deciding what kind of column the training data holds. docs/data.md gives the rules."""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastboost.data.cells import Meaning, meaning
from fastboost.data.frames import Column

#: By kind of column: the families of `Meaning` that its cells may have.
FAMILIES = {
    "number": ("number",),
    "numeral": ("number",),  # numbers that came as text, and so may be codes
    "moment": ("moment",),  # with no time zone
    "utc": ("moment",),
    "zoned": ("moment",),
    "duration": ("duration",),
    "interval": ("interval",),
    "time": ("moment", "duration"),  # in a file of version 1, which did not record which
}
#: The kinds whose cells are indices into a list. A "code" column held whole numbers that the user called categories.
#: Files of version 1 have "verbatim" ones, which match text exactly.
LISTED = ("category", "code", "ordered", "verbatim")
#: An "empty" column had no value in training, so it may hold anything later.
KINDS = (*FAMILIES, *LISTED, "empty")

_NUMERIC = {"number", "whole", "code", "fraction"}
_MOMENTS = {"moment", "utc", "zoned"}
#: Distinct cells of each form that a survey keeps, which is plenty to judge by and small enough to send
_MOST_KEPT = 1000
#: How codes are written that stand among plain digits: V10, 21730A or 02139-4307
_CODE = re.compile(r"[A-Z]+-?\d[\dA-Z.]*|\d{4,}[A-Za-z]+|\d{5,}-\d+")


class Survey(NamedTuple):
    """What a column holds. Surveys of its parts can be merged."""

    #: Some distinct cells of each `Meaning.form`, or else family. An array of numbers or times lists none.
    cells: dict[str, set]
    declared: str = ""
    order: tuple = ()  # of an ordered column
    #: The rows, and the distinct cells. Parts may share cells, so the latter is too high once they are merged.
    n_rows: int = 0
    n_levels: int = 0
    is_respelled: bool = False  # whether one number is written in two ways
    is_categorical: bool | None = None  # by `categorical_features`; None leaves that to the cells

    @classmethod
    def of(cls, column: Column, is_categorical: bool | None = None) -> "Survey":
        if is_categorical is False and column.declared == "category":
            column = Column(column.values, column.levels)
        return cls._of_cells(column)._replace(is_categorical=is_categorical)

    @classmethod
    def _of_cells(cls, column: Column) -> "Survey":
        if column.levels is None:
            missing = column.values != column.values if column.missing is None else column.missing
            family = {"M": "moment", "m": "duration"}.get(column.values.dtype.kind, "number")
            return cls({} if missing.all() else {column.zone or family: set()})
        if column.declared:
            return cls({}, column.declared, tuple(column.levels) if column.declared == "ordered" else ())
        # Once there are too many words to be strays, the column holds categories whatever else is in it.
        first = {level for level in column.levels[:_MOST_KEPT] if meaning(level)[::2] == ("word", "")}
        if len(first) > _MOST_KEPT // 10:
            return cls({"word": first})
        cells = collections.defaultdict[str, set](set)
        for level, (family, _, form) in zip(column.levels, column.meanings):
            if family != "missing" and len(kept := cells[form or family]) < _MOST_KEPT:
                kept.add(level)
        is_respelled = cells.keys() <= _NUMERIC and _is_respelled(column.levels, column.meanings)
        return cls(dict(cells), "", (), len(column.values), len(column.levels), is_respelled)

    @classmethod
    def merged(cls, surveys: Sequence["Survey"], label: str) -> "Survey":
        cells: dict[str, set] = {}
        for name, found in itertools.chain.from_iterable(survey.cells.items() for survey in surveys):
            cells[name] = set(itertools.islice(cells.get(name, set()) | found, _MOST_KEPT))
        if len(orders := {survey.order for survey in surveys if survey.order}) > 1:
            raise ValueError(f"{label} orders its categories differently in different partitions; give it one dtype")
        kept = [*itertools.chain(*cells.values())]
        merged = cls(
            cells,
            max(survey.declared for survey in surveys),
            max(orders, default=()),
            sum(survey.n_rows for survey in surveys),
            len(kept) if len(kept) < _MOST_KEPT else sum(survey.n_levels for survey in surveys),
            any(survey.is_respelled for survey in surveys) or _is_respelled(kept, map(meaning, kept)),
            surveys[0].is_categorical,
        )
        is_typed = any(not found for survey in surveys for found in survey.cells.values())
        if is_typed and merged.kind(label) in {*LISTED} - {"code"}:
            raise ValueError(f"{label} holds numbers in some partitions and categories in others")
        return merged

    def kind(self, label: str) -> str:
        """One of `KINDS`. `label` names the column in the error, if it could be either of two."""
        if self.is_categorical and (self.cells or self.declared):
            return "code" if set(self.cells) == {"number"} and not self.declared else "category"
        kind = self._own_kind(label)
        if self.is_categorical is not False or kind not in ("category", "numeral"):
            return kind
        if self.cells.keys() <= _NUMERIC:
            return "number"
        raise ValueError(f"{label} holds categories that are not numbers, so categorical_features must list it")

    def _own_kind(self, label: str) -> str:
        if self.declared:
            return _rising_kind(self.order, label) or self.declared
        forms = set(self.cells)
        if not forms:
            return "empty"
        if forms <= {"number", "whole", "code"} and "code" in forms:
            return "category"
        if forms <= _NUMERIC:
            # "3.1" beside "3.10" shows codes. But where values hardly recur, only their order can be of use.
            if self.is_respelled and self.n_levels <= max(10, self.n_rows / 5):
                return "category"
            return "number" if forms == {"number"} else "numeral"
        if forms <= _MOMENTS:
            return _kind_of_moments(forms, label)
        if len(forms) == 1 and forms <= FAMILIES.keys():
            return forms.pop()
        self._check_for_strays(label)
        return "category"

    def _check_for_strays(self, label: str) -> None:
        """As categories, many numbers or times would lose their order, and new ones would count as missing."""
        sizes = {form: len(cells) for form, cells in self.cells.items()}
        n_words = sizes.pop("word", 0)
        n_others = min(sum(sizes.values()), _MOST_KEPT)
        has_fractions = "fraction" in sizes or any(isinstance(cell, float) for cell in self.cells.get("number", ()))
        n_codes = sum(bool(_CODE.fullmatch(str(word))) for word in self.cells.get("word", ()))
        are_codes = ("code" in sizes and not has_fractions) or (n_codes > 3 and sizes.keys() <= _NUMERIC)
        # A few distinct numbers may well be labels, though fractions seldom are. And words are no strays if there are
        # more than three, and more than one for every ten numbers.
        if are_codes or n_others <= (10 if has_fractions else 32) or n_words > max(3, n_others // 10):
            return
        main = max(sizes, key=sizes.__getitem__)
        readable = _NUMERIC if main in (*_NUMERIC, "unclear") else _MOMENTS if main in _MOMENTS else {main}
        strays = _some(cell for form, cells in self.cells.items() if form not in readable for cell in cells)
        advice = "If the values are labels with no order, give the column a categorical dtype"
        if main == "unclear":
            raise ValueError(
                f"{label} holds text such as {strays}, which looks like numbers or dates, but has units or reads "
                "differently from country to country. Convert it, as pandas.to_numeric and pandas.to_datetime do. "
                f"{advice}"
            )
        held = "numbers" if main in _NUMERIC else "intervals" if main == "interval" else "times"
        raise ValueError(
            f"{label} holds {held}, and also {strays}. Replace those by NaN or by what they stand for. {advice}"
        )


def _some(cells: Iterable[Any]) -> str:
    shown = sorted(map(repr, cells), key=lambda text: (len(text), text))
    return ", ".join([*(text[:40] for text in shown[:5]), "..."][: len(shown)])


def _is_respelled(cells: Iterable[Any], meanings: Iterable[Meaning]) -> bool:
    """Whether two texts are one number. Rounding gives "-0.0" beside "0.0", and a gap turns "7" into "7.0"."""
    numbers = {
        cell.strip(): value
        for cell, (family, value, _) in zip(cells, meanings)
        if isinstance(cell, str) and family == "number" and value
    }
    if all(value % 1 == 0 for value in numbers.values()):
        numbers = {text.removesuffix(".0"): value for text, value in numbers.items()}
    return len(set(numbers.values())) < len(numbers)


def _kind_of_moments(forms: set[str], label: str) -> str:
    if {"moment", "zoned"} <= forms:
        raise ValueError(f"{label} holds times with a time zone, and also times with none; give them all a zone")
    return next(kind for kind in ("zoned", "moment", "utc") if kind in forms)


def _rising_kind(order: tuple, label: str) -> str | None:
    """Ordered categories that are rising numbers or times are just those, so that a new one finds its place."""
    if not order or any(isinstance(level, (str, bytes)) for level in order):
        return None
    families, values, forms = zip(*map(meaning, order))
    is_plain = set(families) in ({"number"}, {"moment"}, {"duration"})
    if not is_plain or not (np.diff(np.array(values, float)) > 0).all():
        return None
    return _kind_of_moments({form or "moment" for form in forms}, label) if families[0] == "moment" else families[0]
