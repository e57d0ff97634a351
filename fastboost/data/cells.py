"""What one cell of a table means, be it text or a Python object."""

import datetime
import numbers
import re
import sys
from typing import Any, NamedTuple

import numpy as np


class Meaning(NamedTuple):
    """Two cells of one family and one value mean the same, as "7" and 7.0 do."""

    #: "number", "moment", "duration", "interval", "word" or "missing"
    family: str
    #: A time's value is in microseconds, and an interval's is its middle.
    value: Any = None
    #: Of text alone. A number is "whole", a "code" or a "fraction". A word that looks like a number or a date in some
    #: country's format is "unclear".
    form: str = ""


MISSING = Meaning("missing")
LARGEST_EXACT = 2**53  # float64 holds every integer up to this

#: What NumPy, pandas and CSV writers make of a missing value
_MISSING_TEXT = {"", "nan", "NaN", "None", "<NA>", "NaT"}
# The limits on digits keep a whole number within float64, and a duration's parts exact in it.
_WHOLE = re.compile(r"[-+]?([0-9]{1,300})")
_FRACTION = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)", re.IGNORECASE)
_MONTH = re.compile(r"(19|20)\d\d-\d\d")
_MOMENT = re.compile(r"\d{4}-(\d\d-\d\d|W\d\d)|\d{8}T")
_SECONDS = r"\d{1,9}(?:\.\d+)?"
_CLOCK = re.compile(rf"(?:(-?\d{{1,9}}) days?,? \+?)?(\d\d?):([0-5]\d)(?::({_SECONDS}))?")
_ISO_DURATION = re.compile(rf"P(?=.)(?:(\d{{1,9}})D)?(?:T(?=.)(?:(\d{{1,9}})H)?(?:(\d{{1,9}})M)?(?:({_SECONDS})S)?)?")
_NAMED_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
#: Amounts such as "1,234" or "$5", and dates such as "03/04/25", which countries read differently
_UNCLEAR = re.compile(
    r"[-+(]?[$€£¥]? ?-?(\d+|\d{1,3}([,.' \xa0]\d{3})+)([.,]\d+)? ?[%$€£]?[-)]?"
    rf"|(\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]{_NAMED_MONTH}[- ]\d\d(\d\d)?"
    rf"|{_NAMED_MONTH} \d\d?,? \d{{4}})(,? \d\d?:.*)?",
    re.IGNORECASE,
)
_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(value != value)


def folded(text: str) -> str:
    """Text without what people type carelessly: spaces around it, and the case of its letters."""
    return text.strip().casefold()


def meaning(cell: Any) -> Meaning:
    if isinstance(cell, (str, bytes)):
        return _of_text(cell.strip() if isinstance(cell, str) else cell.decode(errors="replace").strip())
    if is_missing(cell):
        return MISSING
    if isinstance(cell, (np.datetime64, np.timedelta64)):
        family = "moment" if isinstance(cell, np.datetime64) else "duration"
        return Meaning(family, int(cell.astype(f"{cell.dtype.kind}8[us]").view(np.int64)))
    if isinstance(cell, (complex, np.complexfloating)):
        raise ValueError("Complex data not supported")
    if isinstance(cell, (numbers.Number, np.bool_)):
        return Meaning("number", cell.item() if isinstance(cell, np.generic) else cell)
    if isinstance(cell, datetime.date):
        return _of_moment(cell)
    if isinstance(cell, datetime.time):
        return Meaning("duration", _of_moment(datetime.datetime.combine(_EPOCH, cell)).value)
    if isinstance(cell, datetime.timedelta):
        return Meaning("duration", cell // _MICROSECOND)
    if pandas := sys.modules.get("pandas"):
        if isinstance(cell, pandas.Period):
            return _of_moment(cell.start_time)
        if isinstance(cell, pandas.Interval):
            return Meaning("interval", meaning(cell.mid).value)
    return Meaning("word", cell)


def _of_moment(moment: datetime.date) -> Meaning:
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    since = moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or datetime.timedelta())
    return Meaning("moment", since // _MICROSECOND)


def _of_text(text: str) -> Meaning:
    if text in _MISSING_TEXT:
        return MISSING
    text = text.replace("\N{MINUS SIGN}", "-")
    if whole := _WHOLE.fullmatch(text):
        is_code = (whole[1][0] == "0" and len(whole[1]) > 1) or int(whole[1]) > LARGEST_EXACT
        return Meaning("number", int(text), "code" if is_code else "whole")
    if _FRACTION.fullmatch(text):
        return Meaning("number", float(text), "fraction")
    if _MOMENT.match(text) or _MONTH.fullmatch(text):
        try:
            complete = f"{text}-01" if len(text) == 7 else text.removesuffix(" UTC")
            return _of_moment(datetime.datetime.fromisoformat(complete))
        except ValueError:
            pass
    elif span := _CLOCK.fullmatch(text) or _ISO_DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        return Meaning("duration", int((days * 24 + hours) * 60 + minutes) * 60_000_000 + round(seconds * 1e6))
    if (word := text.casefold()) in ("true", "false"):
        return Meaning("number", word == "true")
    return Meaning("word", word, "unclear" if _UNCLEAR.fullmatch(text) else "")
