"""Deciding what kind of column the training data holds. docs/data.md gives the rules."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastboost.data.cells import meaning
from fastboost.data.frames import Column

#: By kind of column: the families of `Meaning` that its cells may have.
FAMILIES = {
    "number": ("number",),
    "whole": ("number",),  # whole numbers that came as text, and so may be codes
    "moment": ("moment",),
    "duration": ("duration",),
    "interval": ("interval",),
    "time": ("moment", "duration"),  # in a file of version 1, which did not record which
}
#: The kinds whose cells are indices into a list. Files of version 1 have "verbatim" ones, which match text exactly.
LISTED = ("category", "ordered", "verbatim")
#: An "empty" column had no value in training, so it may hold anything later.
KINDS = (*FAMILIES, *LISTED, "empty")

#: Distinct cells of each form that a survey keeps, which is plenty to judge by and small enough to send
_MOST_KEPT = 1000


class Survey(NamedTuple):
    """What a column holds. Surveys of its parts can be merged."""

    #: Some distinct cells of each `Meaning.form`, or else family. An array of numbers or times lists none.
    cells: dict[str, set]
    declared: str = ""
    order: tuple = ()  # of an ordered column

    @classmethod
    def of(cls, column: Column) -> "Survey":
        if column.levels is None:
            missing = column.values != column.values if column.missing is None else column.missing
            family = {"M": "moment", "m": "duration"}.get(column.values.dtype.kind, "number")
            return cls({} if missing.all() else {family: set()})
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
        return cls(dict(cells))

    @classmethod
    def merged(cls, surveys: Sequence["Survey"], label: str) -> "Survey":
        cells: dict[str, set] = {}
        for name, found in itertools.chain.from_iterable(survey.cells.items() for survey in surveys):
            cells[name] = set(itertools.islice(cells.get(name, set()) | found, _MOST_KEPT))
        if len(orders := {survey.order for survey in surveys if survey.order}) > 1:
            raise ValueError(f"{label} orders its categories differently in different partitions; give it one dtype")
        merged = cls(cells, max(survey.declared for survey in surveys), max(orders, default=()))
        is_typed = any(not found for survey in surveys for found in survey.cells.values())
        if is_typed and merged.kind(label) in LISTED:
            raise ValueError(f"{label} holds numbers in some partitions and categories in others")
        return merged

    def kind(self, label: str) -> str:
        """One of `KINDS`. `label` names the column in the error, if it could be either of two."""
        if self.declared:
            return _rising_family(self.order) or self.declared
        forms = set(self.cells)
        if not forms:
            return "empty"
        if forms <= {"number", "whole", "code"} and "code" in forms:
            return "category"
        if forms <= {"number", "whole"} and "whole" in forms:
            return "whole"
        if forms <= {"number", "whole", "code", "fraction"}:
            return "number"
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
        are_codes = "code" in sizes and not has_fractions
        # A few distinct numbers may well be labels, though fractions seldom are. And words are no strays if there are
        # more than three, and more than one for every ten numbers.
        if are_codes or n_others <= (10 if has_fractions else 32) or n_words > max(3, n_others // 10):
            return
        main = max(sizes, key=sizes.__getitem__)
        numeric = {"number", "whole", "code", "fraction"}
        readable = numeric if main in (*numeric, "unclear") else {main}
        strays = _some(cell for form, cells in self.cells.items() if form not in readable for cell in cells)
        advice = "If the values are labels with no order, give the column a categorical dtype"
        if main == "unclear":
            raise ValueError(
                f"{label} holds text such as {strays}, which looks like numbers or dates but reads differently from "
                f"country to country. Convert it, as pandas.to_numeric and pandas.to_datetime do. {advice}"
            )
        raise ValueError(
            f"{label} holds {'numbers' if main in numeric else 'times'}, and also {strays}. "
            f"Replace those by NaN or by what they stand for. {advice}"
        )


def _some(cells: Iterable[Any]) -> str:
    shown = sorted(map(repr, cells), key=lambda text: (len(text), text))
    return ", ".join([*(text[:40] for text in shown[:5]), "..."][: len(shown)])


def _rising_family(order: tuple) -> str | None:
    """Ordered categories that are rising numbers or times are just those, so that a new one finds its place."""
    if not order or any(isinstance(level, (str, bytes)) for level in order):
        return None
    families, values, _ = zip(*map(meaning, order))
    is_plain = set(families) in ({"number"}, {"moment"}, {"duration"})
    return families[0] if is_plain and (np.diff(np.array(values, float)) > 0).all() else None
