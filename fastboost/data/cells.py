"""What one cell of a table means, be it text or a Python object."""

import datetime
import enum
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
    #: A number in text is "whole", a "code" or a "fraction". A word that looks like an amount or a date, but has no one
    #: reading, is "unclear". A moment with a time zone is "utc" or "zoned".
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
# These three are how pandas writes quarters, weeks and intervals.
_QUARTER = re.compile(r"((?:19|20)\d\d)-?Q([1-4])")
_WEEK = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")
_INTERVAL = re.compile(r"\((\S+), (\S+)\]|\[(\S+), (\S+)\)")

_AMOUNT = r"-?(\d+|\d{1,3}([,.' \xa0]\d{3})+)([.,]\d+)?"
_CURRENCY = "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|brl|mxn|rub|krw|zar|sgd|hkd|rs|kr"
# Units are listed, since a code such as "12A" or "user 17" has the same shape as an amount.
_UNIT = (
    rf"{_CURRENCY}|[kmµ]g|lbs?|oz|[kcmµn]m|mi|miles|ft|in|[mcd]l|m[23²³]|sq ?ft|km/h|[mk]ph|mpg|rpm|cc|b?hp|[km]wh?"
    r"|[kmg]?hz|[kmgt]i?b|°[cf]?|[mµn]s|(sec|second|min|minute|hr|hour|day|week|month|yr|year)s?"
)
_NAMED_MONTH = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)"
    r"\.?"
)
_DAY, _YEAR = r"\d\d?(st|nd|rd|th)?", r"(19|20)\d\d"
_DAY_NUMBER, _MONTH_NUMBER = r"(0?[1-9]|[12]\d|3[01])", "(0?[1-9]|1[0-2])"
_UNCLEAR_AMOUNTS = (
    rf"[-+(]?[$€£¥₹]? ?{_AMOUNT} ?[%$€£]?[-)]?",  # 1,234 or $5
    rf"({_CURRENCY})\.? {_AMOUNT}",  # USD 5
    rf"{_AMOUNT} ?({_UNIT})\.?",  # 63 kg
    rf"{_AMOUNT} [gmlshwv]",  # 63 g
    r"[$€£¥₹]?-?\d+[.,]\d+( [a-z/]{1,8}|[gmlskb])",  # 63.7 knots, or 1.5M
)
_UNCLEAR_DATES = (
    rf"({_DAY_NUMBER}[-/.]{_MONTH_NUMBER}|{_MONTH_NUMBER}[-/.]{_DAY_NUMBER})[-/.]\d\d(\d\d)?",  # 03/04/25
    rf"\d\d[-/.]{_MONTH_NUMBER}[-/.]{_DAY_NUMBER}",  # 98/04/03
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",  # 2025/4/3
    rf"{_DAY}[-/ ]?{_NAMED_MONTH}[-/ ]?\d\d(\d\d)?",  # 3Apr2025
    rf"{_YEAR}[-/ ]{_NAMED_MONTH}([-/ ]{_DAY})?",  # 2025-Apr-03
    rf"{_NAMED_MONTH}[- ]({_DAY},? )?{_YEAR}",  # April 3, 2025
    rf"{_NAMED_MONTH} +{_DAY} \d\d:[\d:]+( \S+)? {_YEAR}",  # Apr  3 21:31:14 2025
)
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_UNCLEAR = re.compile(
    rf"{'|'.join(_UNCLEAR_AMOUNTS)}|({_WEEKDAY})?({'|'.join(_UNCLEAR_DATES)})((,? |:)\d\d?:.*)?", re.IGNORECASE
)
_EPOCH, _MICROSECOND = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)


def is_missing(value: Any) -> bool:
    if value is None or value is np.ma.masked or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return bool(value != value)


def folded(text: str) -> str:
    """Text without what people type carelessly: spaces around it, and the case of its letters."""
    return text.strip().casefold()


def stand_in(cell: Any) -> Any:
    """The plain value that stands for an object such as a UUID: its text. None if its type has no text of its own."""
    if isinstance(cell, enum.Enum) and cell == cell.value:
        return cell.value
    return None if type(cell).__str__ is object.__str__ else str(cell)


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
            # A fiscal quarter is written like the calendar's, and must mean the same once it is read back.
            return meaning(str(cell) if _QUARTER.fullmatch(str(cell)) else cell.start_time)
        if isinstance(cell, pandas.Interval):
            return Meaning("interval", meaning(cell.mid).value)
    return Meaning("word", cell if (plain := stand_in(cell)) is None else folded(str(plain)))


def _of_moment(moment: datetime.date) -> Meaning:
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    offset = moment.utcoffset()
    since = moment.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta())
    return Meaning("moment", since // _MICROSECOND, "" if offset is None else "zoned" if offset else "utc")


def _of_text(text: str) -> Meaning:
    if text in _MISSING_TEXT:
        return MISSING
    text = text.replace("\N{MINUS SIGN}", "-")
    if whole := _WHOLE.fullmatch(text):
        is_code = (whole[1][0] == "0" and len(whole[1]) > 1) or int(whole[1]) > LARGEST_EXACT
        return Meaning("number", int(text), "code" if is_code else "whole")
    if _FRACTION.fullmatch(text):
        return Meaning("number", float(text), "fraction")
    if quarter := _QUARTER.fullmatch(text):
        return _of_moment(datetime.date(int(quarter[1]), 3 * int(quarter[2]) - 2, 1))
    if interval := _INTERVAL.fullmatch(text):
        ends = [float(end) for end in interval.groups() if end and _FRACTION.fullmatch(end)]
        if len(ends) == 2:
            return Meaning("interval", (ends[0] + ends[1]) / 2)
    elif _MOMENT.match(text) or _MONTH.fullmatch(text):
        start = week[1] if (week := _WEEK.fullmatch(text)) else text.replace(" UTC", "Z")
        try:
            return _of_moment(datetime.datetime.fromisoformat(f"{text}-01" if len(text) == 7 else start))
        except ValueError:
            pass
    elif span := _CLOCK.fullmatch(text) or _ISO_DURATION.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in span.groups())
        return Meaning("duration", int((days * 24 + hours) * 60 + minutes) * 60_000_000 + round(seconds * 1e6))
    if (word := text.casefold()) in ("true", "false"):
        return Meaning("number", word == "true")
    return Meaning("word", word, "unclear" if _UNCLEAR.fullmatch(text) else "")
