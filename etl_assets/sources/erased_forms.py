"""Knows an erased value again once its column has another type, as 17 in the text 017."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.project.types import Column, ColumnType
from etl_assets.sources.hashes import has_hashes
from etl_assets.sources.text import Converter, Spelling

_TYPES = {
    "number": ColumnType("decimal", 38, 0),
    "uuid": ColumnType("uuid"),
    "date": ColumnType("date"),
}
_READERS: dict[str, Callable[[str], object]] = {
    "number": int,
    "uuid": UUID,
    "date": date.fromisoformat,
}


def kind_of(type: ColumnType) -> str:
    """Name the types that spell a value as this one does."""
    if type.is_text:
        return "text"
    return "number" if type.is_number else str(type)


def kind_of_erased(text: str, type: ColumnType | None) -> str:
    """Name the kind of an erased value. The text 17, which a number spells too, is text:number."""
    if not type or has_hashes(pa.array([text])):  # A hash may be that of any type.
        return ""
    kind = kind_of(type)
    for other, read in _READERS.items() if kind == "text" else ():
        with suppress(ValueError):
            if str(read(text)) == text:
                return f"text:{other}"
    return kind


def as_erased(kind: str, type: ColumnType, values: pa.Array) -> pa.Array | None:
    """Read texts in the type that they had when a value was erased, if that was another."""
    is_spelled = type.is_text or type.name == "numeric"
    if not (is_spelled and (former := _TYPES.get(kind if type.is_text else "number"))):
        return None
    # Each mark is tried alone, since one text may be 17.0 and another 17,0.
    readings = (Converter(Column("", former), Spelling((), mark)) for mark in ".,")
    return pc.coalesce(*(each.fitting(values) for each in readings))


def is_disguised(kind: str, type: ColumnType, values: pa.Array) -> bool:
    """Whether a value that was erased in one kind could be among these and not be known."""
    if not kind or kind_of(type) in kind.split(":"):
        return False
    if kind == "date" and type.is_text and not has_hashes(values):  # Its `format` is not known.
        read = as_erased(kind, type, values)
        return read is None or read.null_count > values.null_count
    return not type.is_text
