"""DuckDB's types and ours, and how the few that Arrow does not carry as they are travel."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.dialects.duckdb import SCALARS
from etl_assets.engines import arrays, arrow
from etl_assets.engines.duckdb.spelling import as_json, as_text
from etl_assets.errors import EtlError
from etl_assets.project.intervals import Interval
from etl_assets.project.types import Column, ColumnType

_OURS = {native: name for name, native in SCALARS.items() if name != "decimal"} | {
    "VARCHAR": "text", "TINYINT": "smallint", "UTINYINT": "smallint", "USMALLINT": "integer",
    "UINTEGER": "bigint", "UBIGINT": "decimal(20,0)", "HUGEINT": "decimal(38,0)",
    "UHUGEINT": "decimal(38,0)", "BIGNUM": "decimal", "FLOAT": "double",
    "TIMESTAMP_S": "timestamp", "TIMESTAMP_MS": "timestamp", "TIMESTAMP_NS": "timestamp",
    "TIME_NS": "time",
}  # fmt: skip
_NESTED = ("STRUCT", "TUPLE", "MAP", "UNION", "VARIANT")
_LIST = re.compile(r"(.*)\[\d*\]")


def type_of(native: str) -> ColumnType | None:
    """Give our type for one as DuckDB's catalog spells it."""
    if inner := _LIST.fullmatch(native):
        element = type_of(inner[1])
        return element.array if element and not element.is_array else None
    name = native if native.startswith("DECIMAL(") else _OURS.get(native)
    return ColumnType.parse(name) if name else None


def batches_of(
    connection: duckdb.DuckDBPyConnection, sql: str, values: Sequence[Any], passed_on: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """Read a query's rows in at least one batch. `passed_on` tells which texts are decimals."""
    query = connection.sql(f"describe {sql}\n", params=values)
    names, natives = zip(*(row[:2] for row in query.fetchall()), strict=True)
    if len(passed_on) == len(natives):
        pairs = zip(natives, passed_on, strict=True)  # A BIGNUM is read as such a decimal is.
        natives = tuple("BIGNUM" if pair == ("VARCHAR", "numeric") else pair[0] for pair in pairs)
    aliases = [f"c{place}" for place in range(len(names))]
    types, sent = zip(*map(partial(_sent, connection), aliases, natives), strict=True)
    select = f"select {', '.join(sent)} from (\n{sql}\n) q({', '.join(aliases)})"
    with connection.sql(select, params=values).to_arrow_reader(arrow.FETCH_ROWS) as reader:
        batches = iter(reader)
        batch = _next(batches) or pa.RecordBatch.from_pylist([], reader.schema)
        while batch is not None:
            columns = list(map(_received, types, batch.columns))
            fields = map(arrow.stating, names, types, (column.type for column in columns))
            whole = pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields))
            yield from arrow.pieces(whole, arrow.FETCH_BYTES, len(whole)) if whole else [whole]
            batch = _next(batches)


def _next(batches: Iterator[pa.RecordBatch]) -> pa.RecordBatch | None:
    try:
        return next(batches, None)
    except (OSError, pa.ArrowException) as error:  # That is how Arrow hands DuckDB's on.
        raise duckdb.DataError(str(error)) from None


def _sent(connection: duckdb.DuckDBPyConnection, value: str, native: str) -> tuple[ColumnType, str]:
    """Give the type in which a column is read, and the SQL for its values."""
    if not (type := type_of(native)):
        if native.startswith(_NESTED) or native.endswith("]"):
            return ColumnType("json"), as_json(value, connection.sqltype(native))
        return ColumnType("text"), f"cast({value} as varchar)"
    if type.is_array:
        element = as_text("e", native.rpartition("[")[0])
        return type, f"list_transform({value}, lambda e: {element})"
    if type.is_spelled or native.endswith("HUGEINT"):  # That may have a digit too many.
        return type, as_text(value, native)
    if native == "FLOAT":  # 0.1 stays 0.1.
        return type, f"cast(cast({value} as varchar) as double)"
    if native.endswith("_NS"):  # Only the source may round it.
        return type, value
    return type, f"cast({value} as {SCALARS[type.name].format(size=type.size, scale=type.scale)})"


def _received(type: ColumnType, values: pa.Array) -> pa.Array:
    if type.is_array:
        lists = values.to_pylist()
        texts = [each if each is None else _array_text(each, type.element) for each in lists]
        return pa.array(texts, pa.string())
    if type.name == "timestamptz":
        values = values.cast(arrow.arrow_type(type))
    if type.name == "decimal" and pa.types.is_string(values.type):
        digits = pc.max(pc.binary_length(pc.utf8_ltrim(values, "-"))).as_py() or 0
        return values if digits > type.size else values.cast(arrow.arrow_type(type))
    if type.name in ("date", "timestamp", "timestamptz"):
        return _with_infinities(values)
    return values


def _array_text(elements: arrays.Elements, element: ColumnType) -> str:
    """Write an array as JSON, unless its JSON nulls would then pass for NULLs."""
    is_ambiguous = element.name == "json" and "null" in elements
    return arrays.as_literal(elements) if is_ambiguous else arrays.as_json(elements, element)


def _with_infinities(values: pa.Array) -> pa.Array:
    """Give a column as text if it has an infinity, which comes as the greatest number."""
    counts = values.view(f"int{values.type.bit_width}")
    infinity = 2 ** (values.type.bit_width - 1) - 1
    is_infinite = pc.equal(pc.abs(counts), infinity)
    if not pc.any(is_infinite).as_py():
        return values
    finite = pc.if_else(is_infinite, None, values).cast(pa.string())
    return pc.if_else(is_infinite, pc.if_else(pc.less(counts, 0), "-infinity", "infinity"), finite)


def insertable(column: Column, values: pa.Array) -> pa.Array:
    """Give a column in a form that DuckDB's INSERT converts exactly. Most are so already."""
    element = column.type.element
    spell = _SPELLINGS.get(element.name, str)

    def elements(text: str) -> list[Any]:
        found = arrays.parse(text, element)
        if any(isinstance(each, list) for each in found):
            raise EtlError.value_free(
                f"column {column.name} holds an array of several dimensions, and in DuckDB a "
                f"{column.type} has one. Declare it as json."
            )
        return arrays.mapped(found, spell)

    if column.type.is_array:
        return _each(values, elements, pa.list_(pa.binary() if spell is _bytes else pa.string()))
    return _each(values, spell, pa.string()) if column.type.name == "interval" else values


def _each(texts: pa.Array, change: Callable[[str], Any], type: pa.DataType) -> pa.Array:
    """Change each distinct text once."""
    coded = texts.dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), type).take(coded.indices)


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("\\x"))


def _interval(text: str) -> str:
    return "{} months {} days {} microseconds".format(*Interval.parse(text))


_SPELLINGS: dict[str, Callable[[str], Any]] = {"bytes": _bytes, "interval": _interval}
