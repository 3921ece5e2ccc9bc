"""Times that a cursor's column holds as text, as many do on SQLite."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

ISO = re.compile(
    r"\d{4}-\d\d-\d\d(?:(?P<separator>[T ])(?P<time>\d\d:\d\d(?::\d\d)?)(?P<fraction>\.\d+)?"
    r"(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?)?"
)


def as_time(value: Any) -> dt.date | None:
    """Give a cursor's value as a date or a timestamp, if it is one or spells one in ISO 8601."""
    if isinstance(value, str) and (spelled := ISO.fullmatch(value)):
        with suppress(ValueError):
            return (dt.datetime if spelled["time"] else dt.date).fromisoformat(value)
    return value if isinstance(value, dt.date) else None


def spelled_like(moment: dt.date, model: Any) -> Any:
    """Give a time in the form that `model` has. A text is rounded down to its seconds."""
    if not (isinstance(model, str) and (spelled := ISO.fullmatch(model))):
        return moment
    own = as_time(model)
    if moment == own:
        return model
    if not (isinstance(moment, dt.datetime) and isinstance(own, dt.datetime)):
        return f"{moment:%Y-%m-%d}"
    local = moment.astimezone(own.tzinfo) if own.tzinfo else moment
    time = f"{local:%H:%M:%S}"[: len(spelled["time"])]
    fraction = re.sub(r"\d", "0", spelled["fraction"] or "")
    return f"{local:%Y-%m-%d}{spelled['separator']}{time}{fraction}{spelled['zone'] or ''}"


def below_all_spellings(text: str) -> str:
    """Give a text below every later time, whatever separator or offset that is written with."""
    moment = as_time(text)
    if not isinstance(moment, dt.datetime):
        return text
    return f"{moment - dt.timedelta(days=1 if moment.tzinfo else 0):%Y-%m-%d}"
