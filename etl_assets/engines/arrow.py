"""How each column type travels in Arrow."""

import json
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from etl_assets.project.types import Column, ColumnType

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
_TYPE = b"etl_assets.type"


def arrow_type(type: ColumnType) -> pa.DataType:
    return pa.decimal128(type.size, type.scale) if type.name == "decimal" else _ARROW[type.name]


def field_of(column: Column) -> pa.Field:
    """The field remembers the column's type, since several share Arrow's string."""
    metadata = {_TYPE: str(column.type)}
    return pa.field(column.name, arrow_type(column.type), not column.required, metadata)


def schema_of(columns: Iterable[Column]) -> pa.Schema:
    return pa.schema(map(field_of, columns))


def stated_type(field: pa.Field) -> ColumnType | None:
    """The type that `field_of` gave this field, if it made it."""
    stated = (field.metadata or {}).get(_TYPE)
    return ColumnType.parse(stated.decode()) if stated else None


def columns_of(schema: pa.Schema) -> list[Column]:
    """The inverse of `schema_of`."""
    return [
        Column(field.name, ColumnType.parse(field.metadata[_TYPE].decode()), not field.nullable)
        for field in schema
    ]


def array_of(values: Sequence[Any], type: ColumnType | None) -> pa.Array:
    """A driver's values as an array of this type or, with None, of the type that they have."""
    if type and type.name == "uuid":
        values = [str(value) if isinstance(value, uuid.UUID) else value for value in values]
    if type and type.name == "json":
        values = [v if isinstance(v, str | None) else json.dumps(v) for v in values]
    found = pa.array(values)
    if type is None:
        return found
    if type.name == "timestamptz" and pa.types.is_string(found.type):
        found = found.cast(pa.timestamp("us"))
    if type.name == "decimal" and not pa.types.is_decimal(found.type):
        found = found.cast(pa.string())  # the shortest digits that give the same float
    return found.cast(arrow_type(type))
