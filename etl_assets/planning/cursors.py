"""Where a cursor resumes, so that no row which commits late lies below it.

A row gets its time or number before it commits. So each load records since when rows may have
been under way that it did not see, and the next one goes back that far.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from typing import TypeVar

from etl_assets.ledger.provenance import Reading

T = TypeVar("T")

UNKNOWN = 0.0
"""The start of a transaction that may have begun at any time."""
_MARGIN = dt.timedelta(hours=1)
_RECENT = dt.timedelta(days=1)
_MOST_MARKS = 20


def transaction_starts(
    seen: Mapping[str, float | None], earlier: Reading | None
) -> dict[str, float]:
    """Give each open transaction the earliest time at which it can have begun.

    The server may hide that. But one that the `earlier` reading did not meet is younger than it.
    """
    if not earlier or earlier.open is None:
        return {id: start or UNKNOWN for id, start in seen.items()}
    return {
        id: max(start or UNKNOWN, earlier.open.get(id, earlier.began)) for id, start in seen.items()
    }


def clock(moment: float, like: dt.date, zone: dt.tzinfo) -> dt.datetime:
    """Give a moment as a time that compares with `like`. With no zone, the earlier of two."""
    instant = dt.datetime.fromtimestamp(moment, dt.UTC)
    if isinstance(like, dt.datetime) and like.tzinfo:
        return instant
    return min(instant.replace(tzinfo=None), instant.astimezone(zone).replace(tzinfo=None))


def time_to_resume(
    position: dt.date, reading: Reading, zone: dt.tzinfo, *, margin: bool, is_relayed: bool
) -> dt.date | None:
    """Hold a cursor of times back to the last read and, with `margin`, an hour before it.

    Values with no zone may run behind our clock, and so may those that `is_relayed` through other
    tables. If the newest of them is recent, it stands for the time of the read.
    """
    if reading.pending_since == UNKNOWN:
        return None
    since = min(reading.began, reading.pending_since or reading.began)
    last_read = clock(since, position, zone)
    if not isinstance(position, dt.datetime):
        return min(position, last_read.date() - dt.timedelta(days=int(margin)))
    if (is_relayed or not position.tzinfo) and position > last_read - _RECENT:
        last_read = min(last_read, position - dt.timedelta(seconds=reading.began - since))
    return min(position, last_read - _MARGIN * margin)


def marks_to_keep(
    marks: Sequence[tuple[float, T]], pending_since: float | None
) -> tuple[T | None, list[tuple[float, T]]]:
    """Choose among the greatest values of earlier loads, each with the end of its read.

    The cursor resumes from the newest that was read before any pending transaction began. It is
    returned with the marks that a later load may need.
    """
    settled = [mark for mark in marks if pending_since is None or mark[0] <= pending_since]
    kept = [*settled[-1:], *marks[len(settled) :]]
    if len(kept) > _MOST_MARKS:
        del kept[1:-1:2]
    return (settled[-1][1] if settled else None), kept
