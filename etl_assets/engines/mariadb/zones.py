"""Time zones for a server that may know none by name, and TIMESTAMPs as the instants they are."""

import datetime as dt
from bisect import bisect_left
from contextlib import suppress
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.errors import EtlError

_WEEK = 7 * 86_400
_YEAR_ZERO_TO_1970 = 62_167_219_200
"""What the server's `to_seconds` gives for the start of Unix time."""


def offset_at(zone: dt.tzinfo, unix_time: float) -> int:
    offset = dt.datetime.fromtimestamp(unix_time, zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


@cache
def clock_changes(zone: dt.tzinfo) -> list[int]:
    """List the Unix times at which the zone's offset changes, within the range of a TIMESTAMP."""
    found = []
    for start in range(0, 2**31, _WEEK):
        before = offset_at(zone, start)
        if before != offset_at(zone, start + _WEEK):
            week = range(start, start + _WEEK + 1)
            found.append(week[bisect_left(week, True, key=lambda t: offset_at(zone, t) != before)])
    return found


def as_local(value: str, zone: dt.tzinfo, offset: int) -> str:
    """Return SQL for the zone's local time of a time that is `offset` seconds ahead of UTC."""
    edges = [_YEAR_ZERO_TO_1970 + change + offset for change in clock_changes(zone)]
    return f"({value} + interval {_by_interval(value, edges, zone, offset)} second)"


def from_local(value: str, zone: dt.tzinfo, offset: int) -> str:
    """Return SQL for the inverse of `as_local`. A time that occurs twice is the first."""
    edges = [
        _YEAR_ZERO_TO_1970 + change + max(offset_at(zone, change - 1), offset_at(zone, change))
        for change in clock_changes(zone)
    ]
    return f"({value} - interval {_by_interval(value, edges, zone, offset)} second)"


def _by_interval(value: str, edges: list[int], zone: dt.tzinfo, offset: int) -> str:
    """Return SQL for how far the zone is ahead of `offset`, by the edges that a value is past."""
    ahead = ",".join(str(offset_at(zone, start) - offset) for start in [0, *clock_changes(zone)])
    if not edges:
        return ahead
    passed = f"interval(to_seconds({value}), {','.join(map(str, edges))})"
    return f"cast(elt({passed} + 1, {ahead}) as signed)"


def instant_of(local: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    """Give a local time in UTC, with no zone. One that occurs twice stops the table."""
    if zone.utcoffset(local.replace(fold=0)) != zone.utcoffset(local.replace(fold=1)):
        raise EtlError.value_free(
            f"a TIMESTAMP is in the hour that {zone} has twice, and this SQL cannot tell the "
            "two apart. Select unix_timestamp(COLUMN) instead, with format: epoch_s."
        )
    return local.replace(tzinfo=zone).astimezone(dt.UTC).replace(tzinfo=None)


def in_utc(values: pa.Array, zone: dt.tzinfo) -> pa.Array:
    """Give in UTC the TIMESTAMPs that a session in this zone has sent, as times or as text."""
    if pa.types.is_string(values.type):
        return pa.array(
            [text and _text_in_utc(text, zone) for text in values.to_pylist()], values.type
        )
    if not pa.types.is_timestamp(values.type):
        return values
    if (offset := zone.utcoffset(None)) is not None:
        return pc.subtract(values, pa.scalar(offset))
    local = values.cast(pa.timestamp("us")).to_pylist()
    return pa.array([each and instant_of(each, zone) for each in local], values.type)


def _text_in_utc(text: str, zone: dt.tzinfo) -> str:
    with suppress(ValueError):
        return str(instant_of(dt.datetime.fromisoformat(text), zone))
    return text
