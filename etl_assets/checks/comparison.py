"""Holds one value against `equals`, `min`, `max` and `tolerance`."""

import datetime as dt
import math
import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import Verdict, plain, verdict_of
from etl_assets.errors import EtlError, legible, quoting
from etl_assets.project.model.checks import ComparingCheck, is_query

FLOAT_NOISE = 1e-13
"""The share by which a float may miss. SQLite adds decimals as floats, so 0.1 + 0.2 is not 0.3."""


# Stricter than Decimal, which reads the hash 1e567890 as a number of half a million digits.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|[+-]?inf(inity)?", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d:[\d:.]+")


def compared(name: str, check: ComparingCheck, value: Any, staged: Staged) -> Verdict:
    """Hold a value to the check's bounds. NULL passes no bound."""
    have = _comparable(value)
    shown = plain(have if isinstance(value, str) and isinstance(have, Decimal) else value)
    said = f"the value is {legible(shown)}"
    bounds = (
        (check.equals, "", (0,)),
        (check.min, "at least ", (0, 1)),
        (check.max, "at most ", (-1, 0)),
    )
    for stated, words, passing in bounds:
        if stated is None:
            continue
        bound = _meant(stated, staged)
        floats = (
            each for each in (value, bound) if isinstance(each, float) and math.isfinite(each)
        )
        slack = check.tolerance + Decimal(max(map(abs, floats), default=0) * FLOAT_NOISE)
        if _side(have, _comparable(bound), slack, words) not in passing:
            wanted = legible(plain(bound))
            within = f", give or take {check.tolerance}" if check.tolerance else ""
            finding = quoting(
                f"{said}; expected {words}{wanted}{within}.",
                in_alert=f"the value is not {words}{stated}{within}.",
            )
            return verdict_of(name, check, False, finding, shown)
    return verdict_of(name, check, True, f"{said}.", shown)


def _meant(bound: str, staged: Staged) -> Any:
    """Evaluate a bound, which is a query, a bind such as `:run_date`, or a plain value."""
    if is_query(bound):
        with staged.running(bound) as sql:
            return staged.value(sql)
    return staged.run_binds.get(bound[1:], bound) if bound.startswith(":") else bound


def _side(have: Any, bound: Any, slack: Decimal, ordered: str) -> int | None:
    """Return -1 below the bound, 0 on it, 1 above it, and None if they cannot be equal."""
    if have is None or bound is None:
        return None
    if isinstance(have, Decimal) and isinstance(bound, Decimal):
        if have.is_nan() or bound.is_nan():
            return None
        if have == bound or abs(have - bound) <= slack:
            return 0
    elif type(have) is not type(bound):
        if ordered:
            raise EtlError(f"{plain(have)} cannot be compared with {plain(bound)}.")
        return None
    return (have > bound) - (have < bound)


def _comparable(value: Any) -> Any:
    """Bring a value to one type, whether an engine gave it or the project file's text."""
    if isinstance(value, bool | int | float | Decimal):
        return Decimal(str(value + 0))
    if value is None:
        return None
    text = str(value).strip()
    if text.lower() in ("true", "false"):
        return Decimal(text.lower() == "true")
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    with suppress(ValueError):
        if _CLOCK.fullmatch(text):
            return dt.time.fromisoformat(text)
        moment = dt.datetime.fromisoformat(text)
        return moment.astimezone(dt.UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return str(value)
