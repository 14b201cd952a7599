"""The rule that recognizes dates and times stored as text.

No format is listed: a value is a date if, apart from its time of day, it consists of fields that
can be a year, a month and a day, whatever separates them.
"""

import re
from collections.abc import Sequence
from typing import Literal

from tidytree.core.dataframes.text_evidence import MAX_LABEL_COUNT, TextEvidence, match_most

type _Precision = Literal["day", "month", "season", "time"]

_CLOCK = r"(?:\d\d?(?::[0-5]\d){1,2}(?:[.,]\d+)?(?:\s?[ap]\.?m\.?)?|\d\d?\s?[ap]\.?m\b\.?)"
_OFFSET = r"(?:\s?(?:z|utc|gmt|[a-z]{1,3}t)\b)?(?:\s?[-+]\d\d?:?(?:\d\d)?\b)?(?:\s?[\[(].*)?"
_CLOCK_PATTERN = re.compile(rf"\s*{_CLOCK}\s*")
# The time of day, weekday names, ordinal suffixes and connecting words.
_IGNORED_PATTERN = re.compile(
    rf"(?:(?<=\d)t|(?<!\d)){_CLOCK}{_OFFSET}|(?<=\d)t\d{{4,6}}{_OFFSET}|(?<=\d)(?:st|nd|rd|th)\b"
    r"|\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|of|at|the|de)\b"
    r"|[年月日년월일]"
)
_FIELD_PATTERN = re.compile(r"\d+|[^\W\d_]+")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_PREFIXES = frozenset(
    name[:length] for name in _MONTH_NAMES.split() for length in range(3, len(name) + 1)
)
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_YEAR_PATTERN = re.compile(_YEAR)
_COMPACT_DATE_PATTERN = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])[0-3]\d")
# The sequences of `_classify_field` codes. Beside a day and a year, any word is a month's name.
_PATTERNS_BY_PRECISION: frozendict[_Precision, re.Pattern[str]] = frozendict(
    {
        "day": re.compile(r"Y[mN][md]|([md][mNW]|[mNW][md])Y|([md]N|N[md])[mdy]|C"),
        "month": re.compile(r"Y[mN]|[mN]Y|N[mdy]|[mdy]N"),
        "season": re.compile(r"YP[mdy]|P[mdy]Y|mPY"),
    }
)
# Without a full year or a month's name, only the separators distinguish a date from a version.
_SHORT_DATE_PATTERN = re.compile(r"\d\d?([-/])\d\d?\1\d\d|\d\d\.\d\d\.\d\d")
_SHORT_DATE_FIELDS_PATTERN = re.compile(r"(m[md]|dm)[mdy]|[dy]m[md]")
# Up to this count of distinct values, times of day may be the labels of time slots.
_MAX_TIME_SLOT_COUNT = 24


def detect_dates(texts: Sequence[str]) -> TextEvidence | None:
    """Return the evidence that the distinct values `texts` are dates, or None for labels."""
    if not (matches := match_most(_find_precision, texts)):
        return None
    precisions, others = matches
    examples = [next(text for text in texts if text not in others)]
    precision = max(precisions, key=precisions.count)
    if len(precisions) <= MAX_LABEL_COUNT:
        return TextEvidence(examples, is_certain=False) if precision == "day" else None
    is_time_slot = precision == "time" and len(precisions) <= _MAX_TIME_SLOT_COUNT
    return TextEvidence(examples, is_certain=precision != "season" and not is_time_slot)


def _find_precision(text: str) -> _Precision | None:
    """Return what `text` specifies, or None if it is not a date or a time."""
    if _CLOCK_PATTERN.fullmatch(text := text.lower()):
        return "time"
    date_text = _IGNORED_PATTERN.sub(" ", text).strip(" ,")
    fields = _FIELD_PATTERN.findall(date_text)
    codes = "".join(map(_classify_field, fields))
    if _SHORT_DATE_PATTERN.fullmatch(date_text) and _SHORT_DATE_FIELDS_PATTERN.fullmatch(codes):
        return "day"
    if codes == "Ym" and (int(fields[0]) + 1) % 100 == int(fields[1]):
        return "season"  # Such as "2010-11".
    patterns = _PATTERNS_BY_PRECISION.items()
    return next((precision for precision, pattern in patterns if pattern.fullmatch(codes)), None)


def _classify_field(field: str) -> str:
    """Return a code for the most specific part of a date that `field` can be.

    The codes are ``m`` (1 to 12), ``d`` (13 to 31), ``y`` (other two digits), ``Y`` (a year), ``C``
    (a compact date), ``N`` (a month's name), ``P`` (a period's marker) and ``W`` (a word).
    """
    if not field.isdecimal():
        return "N" if field in _MONTH_PREFIXES else "P" if field in ("q", "m", "w") else "W"
    if len(field) <= 2:
        return "m" if 1 <= int(field) <= 12 else "d" if 13 <= int(field) <= 31 else "y"
    if _YEAR_PATTERN.fullmatch(field):
        return "Y"
    return "C" if _COMPACT_DATE_PATTERN.fullmatch(field) else "?"
