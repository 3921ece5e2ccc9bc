"""The ways to write a date or a time, as regular expressions whose groups name the parts."""

import re

from etl_assets.errors import SourceError

MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip

_SPACE = r"[ \x{a0}\x{202f}]"
_NAMES = "|".join([*MONTHS, "sept", *(month[:3] for month in MONTHS)])
_WEEKDAY = "(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)"
_YEAR = r"(?P<year>\d{4})"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_NAME = rf"(?P<name>{_NAMES})"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_ORDINAL = rf"{_DAY}(?:st|nd|rd|th|\.)?"
_HALF = r"(?P<half>[ap])\.?m\.?"
_OFFSET = (
    r"(?P<zone>z|utc|gmt|(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)"
)
_FRACTION = r"(?:[.,](?P<fraction>\d+))?"
_CLOCK = (
    rf"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d){_FRACTION})?"
    rf"(?:{_SPACE}?{_HALF})?(?:{_SPACE}?{_OFFSET})?"
)
_BASIC_CLOCK = rf"(?P<hour>\d\d)(?:(?P<minute>\d\d)(?:(?P<second>\d\d){_FRACTION})?)?{_OFFSET}?"
_BASIC_DATE = rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)"
_ISO_DATE = rf"{_YEAR}-{_MONTH}-{_DAY}"
_LEADING_WEEKDAY = rf"(?:{_WEEKDAY}\.?,?{_SPACE})?"
_DATES = (
    _ISO_DATE,
    rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}",
    rf"{_YEAR}/{_MONTH}/{_DAY}",
    rf"{_LEADING_WEEKDAY}{_ORDINAL}(?:[-/]|{_SPACE})?{_NAME}\.?,?(?:[-/]|{_SPACE})?{_YEAR}",
    rf"{_LEADING_WEEKDAY}{_NAME}\.?(?:[-/]|{_SPACE}){_ORDINAL}(?:[-/,]|,?{_SPACE}){_YEAR}",
    _BASIC_DATE,
    rf"{_YEAR}\.{_MONTH}\.{_DAY}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_YEAR}-?w(?P<week>\d\d)-?(?P<weekday>[1-7])",
    rf"{_YEAR}-(?P<day_of_year>\d{{3}})",
)

MOMENTS = (
    *(rf"{date}(?:(?:t|,?{_SPACE}+){_CLOCK})?" for date in _DATES),
    *(rf"{date}t{_BASIC_CLOCK}" for date in (_BASIC_DATE, _ISO_DATE)),
)
TIMES = (rf"t?{_CLOCK}", rf"t{_BASIC_CLOCK}", rf"(?P<hour>\d\d?){_SPACE}?{_HALF}")
NEEDS_FORMAT = r"\d\d?[-/]\d\d?[-/]\d{2,4}\b.*|\d\d?[-/. ]\w+[-/. ]\d\d\b.*"
"""Dates whose order or century is open."""

_SHORTHANDS = {"F": "%Y-%m-%d", "T": "%H:%M:%S", "R": "%H:%M", "D": "%m/%d/%y"}
_CODES = {
    "Y": _YEAR,
    "y": r"(?P<short_year>\d\d)",
    "m": _MONTH,
    "b": _NAME,
    "B": _NAME,
    "d": _DAY,
    "e": f" ?{_DAY}",
    "j": r"(?P<day_of_year>\d{1,3})",
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "G": _YEAR,
    "V": r"(?P<week>\d\d?)",
    "u": r"(?P<weekday>[1-7])",
    "H": r"(?P<hour>2[0-3]|[01]?\d)",
    "I": r"(?P<hour>1[0-2]|0?[1-9])",
    "p": _HALF,
    "M": r"(?P<minute>[0-5]?\d)",
    "S": r"(?P<second>[0-5]?\d)",
    "f": r"(?P<fraction>\d+)",
    "z": _OFFSET,
    "Z": "(?P<zone>z|utc|gmt)",
    "%": "%",
}


def of_format(format: str, dated: bool) -> str:
    """Turn a strptime format into a pattern, as Arrow's strptime reads 31 April as 1 May."""

    def refusal(fault: str) -> SourceError:
        return SourceError.value_free(f'the format "{format}" has {fault}')

    def translate(token: re.Match[str]) -> str:
        if token[1] is None:
            return f"{_SPACE}+" if token[0].isspace() else re.escape(token[0])
        if token[1] not in _CODES:
            codes = " ".join(f"%{code}" for code in [*_CODES, *_SHORTHANDS])
            raise refusal(f'"{token[0]}". Its codes are {codes}.')
        return _CODES[token[1]]

    spelled = re.sub("%(.)", lambda code: _SHORTHANDS.get(code[1], code[0]), format)
    layout = re.sub(r"%[-:]?(.?)| +|.", translate, spelled)
    parts = re.findall(r"\(\?P<(\w+)>", layout)
    if len(parts) != len(set(parts)):
        raise refusal("a part twice. %m is months and %M minutes.")
    if not ({"year", "short_year"} if dated else {"hour"}) & set(parts):
        lacking = "year (%Y)" if dated else "hour (%H)"
        raise refusal(f"no {lacking}. It takes strptime codes.")
    if "%I" in spelled and "half" not in parts:
        raise refusal("%I but no %p. Hours up to 23 are %H.")
    return layout
