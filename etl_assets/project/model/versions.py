"""`versions`: how many earlier states of a table are kept, or for how long."""

import datetime as dt
from typing import Annotated

from pydantic import PlainSerializer

from etl_assets.project.values import parse_duration, parsed


def _parse(text: str) -> int | dt.timedelta:
    if text.isdecimal() and len(text) < 7:
        return int(text)
    try:
        return parse_duration(text)
    except ValueError:
        raise ValueError(
            f'"{text}" is neither a count such as 7 nor a duration such as 30d.'
        ) from None


Versions = Annotated[int | dt.timedelta, parsed(_parse, int | str), PlainSerializer(str)]
