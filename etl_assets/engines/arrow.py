"""How each column type travels in Arrow."""

import datetime as dt
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from operator import length_hint
from typing import Any

import numpy as np
import pyarrow as pa

from etl_assets.project import intervals
from etl_assets.project.types import MAX_PRECISION, Column, ColumnType
from etl_assets.stopping import Stop

FETCH_ROWS = 20_000
FETCH_BYTES = 8 << 20

_ROUND_TRIP_ROWS = 1000
_class_of = type
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_ARROW = {
    "text": pa.string(),
    "varchar": pa.string(),
    "json": pa.string(),
    "uuid": pa.string(),  # in lower case, with dashes
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "bytes": pa.binary(),
}
_FAMILIES = (
    (pa.types.is_string, "text"),
    (pa.types.is_large_string, "text"),
    (pa.types.is_string_view, "text"),
    (pa.types.is_floating, "double"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_date, "date"),
    (pa.types.is_time, "time"),
    (pa.types.is_duration, "interval"),
    (pa.types.is_interval, "interval"),
    (pa.types.is_nested, "json"),
)
_TYPE = b"etl_assets.type"
_FOREIGN = b"etl_assets.foreign"
_JSONB = b"etl_assets.jsonb"
_BITS = b"etl_assets.bits"
_ZONE = b"etl_assets.zone"
_FORMER = b"etl_assets.former"
_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType


def arrow_type(type: ColumnType) -> pa.DataType:
    if type.is_spelled:
        return pa.string()
    return pa.decimal128(type.size, type.scale) if type.name == "decimal" else _ARROW[type.name]


def is_bytes(type: pa.DataType) -> bool:
    kinds = (pa.binary(), pa.large_binary(), pa.binary_view())
    return type in kinds or pa.types.is_fixed_size_binary(type)


def field_of(column: Column) -> pa.Field:
    """Make a column's field, which notes its type, since several share Arrow's string."""
    metadata = {_TYPE: str(column.type)} | ({_JSONB: "yes"} if column.type.is_jsonb else {})
    return pa.field(column.name, arrow_type(column.type), not column.required, metadata)


def stating(name: str, type: ColumnType, held: pa.DataType) -> pa.Field:
    """Make a field that states one type and holds another, for values beyond the first."""
    return field_of(Column(name, type)).with_type(held)


def formerly(field: pa.Field, type: ColumnType) -> pa.Field:
    """Note the type that release 0.1 gave such a column, which the tables that it made keep."""
    return field.with_metadata({**field.metadata, _FORMER: str(type)})


def former_type(field: pa.Field) -> ColumnType | None:
    former = (field.metadata or {}).get(_FORMER)
    return ColumnType.parse(former.decode()) if former else None


def in_zone(field: pa.Field, zone: str) -> pa.Field:
    """Note the zone of a column whose times have none of their own."""
    return field.with_metadata({**(field.metadata or {}), _ZONE: zone})


def zone_of(field: pa.Field) -> str:
    return (field.metadata or {}).get(_ZONE, b"").decode()


def bits_field(name: str, width: int) -> pa.Field:
    """Make the field of MySQL's bit(n), which may be declared as a number or as bytes."""
    number = "bigint" if width < 64 else "decimal(20,0)"
    type = "boolean" if width == 1 else number
    return pa.field(name, pa.binary(), metadata={_TYPE: type, _BITS: "yes", _FORMER: "bytes"})


def holds_bits(field: pa.Field) -> bool:
    return _BITS in (field.metadata or {})


def numbers_of_bits(values: pa.Array) -> pa.Array:
    return pa.array(
        [v if v is None else int.from_bytes(v) for v in values.to_pylist()], pa.uint64()
    )


def is_list(type: pa.DataType) -> bool:
    return isinstance(type, _LISTS) and not pa.types.is_map(type)


def interval_texts(values: pa.Array) -> pa.Array:
    """Write Arrow's durations or intervals in ISO 8601, with whole days as days."""
    if pa.types.is_interval(values.type):
        return pa.array([v and intervals.iso(*v) for v in values.to_pylist()], pa.string())

    def spelled(count: int) -> str:
        days, rest = divmod(abs(count) * _NANOSECONDS[values.type.unit], intervals.DAY * 1000)
        return intervals.iso(0, -days, -rest) if count < 0 else intervals.iso(0, days, rest)

    counts = values.view(pa.int64()).to_pylist()
    return pa.array([n if n is None else spelled(n) for n in counts], pa.string())


def foreign_field(name: str, native: str) -> pa.Field:
    """Make a field for values that come as text, since we have no type like `native`."""
    return pa.field(name, pa.string(), metadata={_FOREIGN: native})


def foreign_type(field: pa.Field) -> str | None:
    return (field.metadata or {}).get(_FOREIGN, b"").decode() or None


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema(map(field_of, columns))


def stated_type(field: pa.Field) -> ColumnType | None:
    """Read the type that `field_of` gave this field, if it made it."""
    stated = (field.metadata or {}).get(_TYPE)
    if not stated:
        return None
    return replace(ColumnType.parse(stated.decode()), is_jsonb=_JSONB in field.metadata)


def type_of(field: pa.Field) -> ColumnType | None:
    """Give the type that a field states or, failing that, ours that holds its values."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if stated := stated_type(field):
        return stated
    if foreign_type(field):
        return None
    if is_bytes(kind):
        return ColumnType("bytes")
    if isinstance(kind, pa.JsonType | pa.UuidType):
        return ColumnType(kind.extension_name.removeprefix("arrow."))
    if pa.types.is_decimal(kind):
        fits = 0 <= kind.scale <= kind.precision <= MAX_PRECISION
        return ColumnType("decimal", kind.precision, kind.scale) if fits else ColumnType("numeric")
    if is_list(kind):
        # Lists of lists may differ in length, which the dimensions of an array may not.
        is_flat = not pa.types.is_nested(kind.value_type)
        element = type_of(kind.value_field) if is_flat else None
        return element.array if element else ColumnType("json")
    if pa.types.is_timestamp(kind):
        return ColumnType("timestamptz" if kind.tz else "timestamp")
    if kind == pa.uint64():
        return ColumnType("decimal", 20, 0)
    if pa.types.is_integer(kind):
        bits = kind.bit_width + pa.types.is_unsigned_integer(kind)
        if bits <= 16:
            return ColumnType("smallint")
        return ColumnType("integer" if bits <= 32 else "bigint")
    return next((ColumnType(name) for holds, name in _FAMILIES if holds(kind)), None)


def columns_of(schema: pa.Schema) -> list[Column]:
    """List the columns of a schema that `schema_of` made."""
    return [
        Column(field.name, stated_type(field) or ColumnType("text"), not field.nullable)
        for field in schema
    ]


def pieces(batch: pa.RecordBatch, most_bytes: int, most_rows: int) -> Iterator[pa.RecordBatch]:
    """Halve a batch until each piece is within the limits, or is a single row."""
    if batch.num_rows > most_rows or (batch.num_rows > 1 and batch.nbytes > most_bytes):
        yield from pieces(batch.slice(0, batch.num_rows // 2), most_bytes, most_rows)
        yield from pieces(batch.slice(batch.num_rows // 2), most_bytes, most_rows)
    elif batch.num_rows:
        yield batch


def batches_of(
    result: Any, types: Sequence[ColumnType | None], stop: Stop
) -> Iterator[pa.RecordBatch]:
    """Read the rows of a SQLAlchemy result, in at least one batch."""
    return batched(list(result.keys()), rows_of(result), types, stop)


def rows_of(result: Any) -> Iterator[Sequence[Any]]:
    """Yield the rows of a SQLAlchemy result, holding as few as the driver allows."""
    if not (rows := result.fetchmany(1)):  # SQLAlchemy may hold the first already.
        return
    yield rows.pop()
    cursor, count = result.cursor, 1
    if not getattr(cursor, "name", None):
        yield from iter(cursor.fetchone, None)
        return
    # Each fetch from a named cursor is a round trip, so the rows before tell how many to take.
    while rows := cursor.fetchmany(count):
        fitting = FETCH_BYTES // max(1, *map(_size, rows))
        count = max(1, min(2 * count, fitting, _ROUND_TRIP_ROWS))
        rows.reverse()
        while rows:
            yield rows.pop()


def _size(row: Sequence[Any]) -> int:
    return sum(map(length_hint, row)) + 32 * len(row)


def batched(
    names: Sequence[str],
    rows: Iterable[Sequence[Any]],
    types: Sequence[ColumnType | None],
    stop: Stop,
) -> Iterator[pa.RecordBatch]:
    """Gather a driver's rows in at least one batch, each bounded in rows and in bytes."""
    held, size, is_first = [], 0, True
    for row in rows:
        held.append(row)
        size += _size(row)
        if size >= FETCH_BYTES or len(held) == FETCH_ROWS:
            batch, held, size, is_first = _batch(names, held, types), [], 0, False
            del row  # One may be as large as several batches.
            yield batch
            del batch
            stop.check()
    if held or is_first:
        yield _batch(names, held, types)


def _batch(
    names: Sequence[str], rows: Sequence[Sequence[Any]], types: Sequence[ColumnType | None]
) -> pa.RecordBatch:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    made = [column_from(*each) for each in zip(names, columns, types, strict=True)]
    schema = pa.schema(field for field, _ in made)
    return pa.RecordBatch.from_arrays([array for _, array in made], schema=schema)


def column_from(
    name: str, values: Sequence[Any], type: ColumnType | None
) -> tuple[pa.Field, pa.Array]:
    """Make a column of a driver's values, in this type if they all fit it."""
    try:
        array = array_of(values, type)
    except (pa.ArrowException, OverflowError, TypeError):
        array = _as_they_are(values)
        if not type and all(isinstance(value, Decimal | None) for value in values):
            type = ColumnType("numeric")
    return stating(name, type, array.type) if type else pa.field(name, array.type), array


def _as_they_are(values: Sequence[Any]) -> pa.Array:
    """Make an array that loses nothing of values that do not all fit their type."""
    classes = {value.__class__ for value in values if value is not None}
    if classes <= {int, float}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(values)
    texts = [v if isinstance(v, str | bytes | None) else _spelled(v) for v in values]
    return pa.array(texts, pa.binary() if bytes in classes else pa.string())


def _spelled(value: Any) -> str:
    if isinstance(value, dt.timedelta):  # MySQL's time, which may be -1:00 or 37:30
        hours, rest = divmod(abs(value), dt.timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours:02}{str(rest)[1:]}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def array_of(values: Sequence[Any], type: ColumnType | None) -> pa.Array:
    """Make an array of a driver's values, in this type or, with None, in their own."""
    name = type.name if type else None
    if name == "numeric":
        values = [Decimal(repr(v)).normalize() if isinstance(v, float) else v for v in values]
        values = [v if isinstance(v, str | bytes | None) else _spelled(v) for v in values]
    if name == "interval":
        values = [
            str(intervals.Interval.of(v)) if isinstance(v, dt.timedelta) else v for v in values
        ]
    if name == "uuid":
        values = [str(value) if isinstance(value, uuid.UUID) else value for value in values]
    if name == "json":
        values = [v if isinstance(v, str | bytes | None) else json_of(v) for v in values]
    if name == "decimal":  # An unsigned bigint may be too large for Arrow to take as an integer.
        values = [Decimal(v) if isinstance(v, int) and v >= 2**63 else v for v in values]
    classes = set(map(_class_of, values)) - {None.__class__}
    if len(classes) > 1 and classes not in ({int, float}, {int, Decimal}):
        # Arrow would drop a datetime's time among dates, or take a number among them for days.
        raise pa.ArrowInvalid("its values are of several types")
    found = pa.array(values)
    if type is None or (name == "boolean" and pa.types.is_integer(found.type)):
        return found  # Nothing keeps such a boolean from holding 2.
    is_number = pa.types.is_integer(found.type) or pa.types.is_floating(found.type)
    if (is_number and not type.is_number) or (name == "boolean" and str in classes):
        raise pa.ArrowInvalid(f"its values are not of type {type}")
    if name == "time" and pa.types.is_duration(found.type):  # as MySQL's drivers give it
        found = found.cast(pa.int64()).cast(arrow_type(type))
        found.validate(full=True)
    if name == "time" and pa.types.is_string(found.type):
        found = pa.array([v if v is None else _time(v) for v in values], arrow_type(type))
    if name == "timestamptz" and pa.types.is_string(found.type):
        try:
            found = found.cast(pa.timestamp("us"))
        except pa.ArrowInvalid:
            found = found.cast(arrow_type(type))  # Another program stored them with offsets.
    if name == "decimal" and not pa.types.is_decimal(found.type):
        found = found.cast(pa.string())  # the shortest digits that give the same float
    return found.cast(arrow_type(type))


def _time(text: str) -> dt.time:
    with suppress(ValueError):
        if (time := dt.time.fromisoformat(text)).tzinfo is None:
            return time
    raise pa.ArrowInvalid(f'"{text}" is not a time')


def json_of(value: Any) -> str:
    """Write a value as JSON. Raise ValueError or TypeError if it cannot be, as for NaN."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_for_json)


def _for_json(value: Any) -> Any:
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, dt.timedelta) and not getattr(value, "nanoseconds", 0):
        return str(intervals.Interval.of(value))
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"JSON cannot hold a value of type {value.__class__.__name__}")
