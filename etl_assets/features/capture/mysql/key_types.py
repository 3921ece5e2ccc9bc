"""Turns a key's bytes in the binary log into text, and that text into a value of the server's."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from etl_assets.engines.mariadb.types import parts

DESCRIBED = "column_name, column_type, character_set_name, collation_name, character_octet_length"
"""What `key_column` needs of information_schema."""
_MOST_KEY_BYTES = 3072
_DIGIT_BYTES = (0, 1, 1, 2, 2, 3, 3, 4, 4, 4)
"""How many bytes a group of so many decimal digits takes."""


@dataclass(frozen=True)
class KeyColumn:
    """One column of a primary key."""

    name: str
    place: int
    spell: Callable[[bytes], str]
    carrier: str
    """The type of a column of JSON_TABLE that takes its text."""
    value: str = "{}"
    """The SQL that makes its value from that."""


def key_column(place: int, described: Sequence[Any], *, is_in_utc: bool) -> KeyColumn | None:
    """Take a row of `DESCRIBED`. A type that we do not read, such as an enum, gives None."""
    name, native, charset, collation, size = described
    column, (word, sizes) = partial(KeyColumn, name, place), parts(native)
    if word in ("tinyint", "smallint", "mediumint", "int", "bigint"):
        is_signed = "unsigned" not in native
        is_huge = word == "bigint" and not is_signed
        return column(partial(_integer, is_signed), "bigint unsigned" if is_huge else "bigint")
    if word == "decimal":
        return column(partial(_decimal, sizes[0], sizes[1]), f"decimal({sizes[0]},{sizes[1]})")
    if word == "date":
        return column(_date, "date")
    if word == "datetime" and "/*" not in native:  # A comment marks the format of an old server.
        return column(_datetime, "datetime(6)")
    if word == "timestamp" and "/*" not in native and is_in_utc:
        return column(_timestamp, "datetime(6)")
    if word == "uuid":
        return column(_uuid, "char(36) character set ascii", "cast({} as uuid)")
    if word not in ("char", "varchar", "binary", "varbinary") or size > _MOST_KEY_BYTES:
        return None
    digits = f"varchar({2 * size + 2}) character set ascii"
    if word.endswith("binary"):  # The log leaves out the zeros that pad a binary(n).
        return column(partial(_hex, size if word == "binary" else 0), digits, "unhex({})")
    return column(
        partial(_hex, 0), digits, f"convert(unhex({{}}) using {charset}) collate {collation}"
    )


def decimal_bytes(digits: int, scale: int) -> int:
    return sum(4 * (count // 9) + _DIGIT_BYTES[count % 9] for count in (digits - scale, scale))


def _integer(is_signed: bool, data: bytes) -> str:
    return str(int.from_bytes(data, "little", signed=is_signed))


def _hex(padded_to: int, data: bytes) -> str:
    return data.ljust(padded_to, b"\0").hex()


def _uuid(data: bytes) -> str:
    return _hex(16, data)


def _decimal(digits: int, scale: int, data: bytes) -> str:
    """Read groups of nine digits. A negative number has its bits flipped."""
    is_negative = not data[0] & 0x80
    data = bytes([data[0] ^ 0x80]) + data[1:]
    if is_negative:
        data = bytes(byte ^ 0xFF for byte in data)
    whole = digits - scale
    groups = [whole % 9, *[9] * (whole // 9), *[9] * (scale // 9), scale % 9]
    text, at = "", 0
    for count in filter(None, groups):
        text += f"{int.from_bytes(data[at : at + _DIGIT_BYTES[count]]):0{count}}"
        at += _DIGIT_BYTES[count]
    return f"{'-' * is_negative}0{text[:whole]}.{text[whole:]}0"


def _date(data: bytes) -> str:
    """Read a date. Like the others here, it raises ValueError for one with a zero in it."""
    number = int.from_bytes(data, "little")
    return dt.date(number >> 9, number >> 5 & 15, number & 31).isoformat()


def _microseconds(data: bytes) -> int:
    return int(int.from_bytes(data) * 100 ** (3 - len(data)))


def _datetime(data: bytes) -> str:
    number = int.from_bytes(data[:5]) - (1 << 39)
    year, month = divmod(number >> 22, 13)
    clock = number >> 12 & 31, number >> 6 & 63, number & 63
    return str(dt.datetime(year, month, number >> 17 & 31, *clock, _microseconds(data[5:])))


def _timestamp(data: bytes) -> str:
    if not any(data):
        raise ValueError("a zero timestamp")
    since = dt.timedelta(seconds=int.from_bytes(data[:4]), microseconds=_microseconds(data[4:]))
    return str(dt.datetime(1970, 1, 1) + since)
