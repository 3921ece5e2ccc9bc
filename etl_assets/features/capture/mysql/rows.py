"""Finds the values in the binary log's row events. It skips over all but those that are wanted."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from etl_assets.features.capture.mysql.key_types import decimal_bytes

Row = dict[int, bytes | None]
"""The wanted values that a row's image has, by their columns' places."""


class Change(Enum):
    """What an event does to its rows."""

    INSERT = "insert"
    UPDATE = "update"
    DELETE = "delete"


class RowEvent(NamedTuple):
    """How one type of row event is laid out."""

    change: Change
    has_extra_data: bool = False
    is_compressed: bool = False
    has_json_diffs: bool = False


ROW_EVENTS = {
    first + offset: RowEvent(change, has_extra_data, is_compressed)
    for first, has_extra_data, is_compressed in (
        (23, False, False),
        (30, True, False),
        (166, False, True),
        (169, True, True),
    )
    for offset, change in enumerate(Change)
} | {39: RowEvent(Change.UPDATE, has_extra_data=True, has_json_diffs=True)}

# The types of columns, by their numbers in the log
_FIXED = {1: 1, 2: 2, 3: 4, 6: 0, 8: 8, 9: 3, 10: 3, 13: 1, 14: 3}
_FLOATS = (4, 5)
_WITH_FRACTION = {17: 4, 18: 5, 19: 3}
_JSON, _BIT, _DECIMAL, _STRING = 245, 16, 246, 254
_BLOBS = (140, 242, _JSON, 252, 255)
_VARCHARS = (15, 141)
_ENUM_AND_SET = (247, 248)


class Layout(NamedTuple):
    """A table's columns, as a Table_map event tells them."""

    sizes: Sequence[int]
    """The bytes of each value or, if negative, of the length that stands before it."""
    json_columns: int


def packed(data: bytes, at: int) -> tuple[int, int]:
    """Read an integer of variable length, and say where it ends."""
    size = {252: 2, 253: 3, 254: 8}.get(data[at])
    if size is None:
        return data[at], at + 1
    return int.from_bytes(data[at + 1 : at + 1 + size], "little"), at + 1 + size


def inflated(data: bytes) -> bytes:
    """Undo MariaDB's log_bin_compress."""
    return zlib.decompress(data[1 + (data[0] & 7) :])


def layout_of(body: bytes, at: int) -> Layout:
    """Read a Table_map event from its count of columns on. An unknown type raises ValueError."""
    count, at = packed(body, at)
    types, sizes = body[at : at + count], []
    details = iter(body[packed(body, at + count)[1] :])
    for type in types:
        if type in _FIXED:
            sizes.append(_FIXED[type])
        elif type in _FLOATS:
            sizes.append(next(details))
        elif type in _WITH_FRACTION:
            sizes.append(_WITH_FRACTION[type] + (next(details) + 1) // 2)
        elif type in _BLOBS:
            sizes.append(-next(details))
        else:
            sizes.append(_size_by_two(type, next(details, 0), next(details, 0)))
    return Layout(sizes, types.count(_JSON))


def _size_by_two(type: int, first: int, second: int) -> int:
    if type in _VARCHARS:
        return -2 if second else -1
    if type == _BIT:
        return second + bool(first)
    if type == _DECIMAL:
        return decimal_bytes(first, second)
    if type != _STRING:
        raise ValueError(f"a column of type {type}")
    if first in _ENUM_AND_SET:
        return second
    return -1 if first & 0x30 == 0x30 else -2  # Those two bits are the length's highest, flipped.


def changed_rows(
    body: bytes, event: RowEvent, layout: Layout, wanted: Collection[int]
) -> Iterator[tuple[Row, Row]]:
    """Yield each row before and after. An image may lack any column but the old primary key's."""
    at = 8 + (int.from_bytes(body[8:10], "little") if event.has_extra_data else 0)
    count, at = packed(body, at)
    if count != len(layout.sizes):
        raise ValueError("another number of columns")
    images = []
    for _ in range(2 if event.change is Change.UPDATE else 1):
        present = int.from_bytes(body[at : at + (count + 7) // 8], "little")
        at += (count + 7) // 8
        places = (place for place in range(count) if present >> place & 1)
        images.append([(layout.sizes[place], place, place in wanted) for place in places])
    if event.is_compressed:
        body, at = inflated(body[at:]), 0
    if not images[0]:
        raise ValueError("an image of no columns")
    while at < len(body):
        first, at = _image(body, at, images[0])
        if event.change is not Change.UPDATE:
            yield ({}, first) if event.change is Change.INSERT else (first, {})
            continue
        if event.has_json_diffs:
            options, at = packed(body, at)
            at += (layout.json_columns + 7) // 8 if options & 1 else 0
        second, at = _image(body, at, images[1])
        yield first, second
    if at != len(body):
        raise ValueError("a row that runs past its event")


def _image(body: bytes, at: int, columns: Sequence[tuple[int, int, bool]]) -> tuple[Row, int]:
    start, row = at + (len(columns) + 7) // 8, Row()
    nulls, at = int.from_bytes(body[at:start], "little"), start
    for size, place, is_wanted in columns:
        if nulls & 1:
            if is_wanted:
                row[place] = None
        else:
            if size == -1:
                size, at = body[at], at + 1
            elif size < 0:
                size, at = int.from_bytes(body[at : at - size], "little"), at - size
            if is_wanted:
                row[place] = body[at : at + size]
            at += size
        nulls >>= 1
    return row, at
