"""A query's rows as they are stored, with the types that the server sends ahead of them."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any

import pyarrow as pa
from pymysql.constants import FIELD_TYPE, FLAG

from etl_assets.engines import arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.mariadb import prepared, types, wire, zones
from etl_assets.engines.mariadb.information_schema import columns_of
from etl_assets.engines.mariadb.text_rows import TextRows
from etl_assets.engines.session import Batches, Binds, Session
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.types import MAX_PRECISION, ColumnType, Name

_NATIVE = {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.DATETIME: "datetime",
    FIELD_TYPE.TIMESTAMP: "timestamp",
    FIELD_TYPE.JSON: "json",
}
_STRINGS = (
    FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING, FIELD_TYPE.VARCHAR, FIELD_TYPE.TINY_BLOB,
    FIELD_TYPE.BLOB, FIELD_TYPE.MEDIUM_BLOB, FIELD_TYPE.LONG_BLOB,
)  # fmt: skip
# What a column that arrives as one type may be, by its table's definition.
_REFINED = {
    "text": ("varchar", "json", "uuid", *types.SPELLED),
    "timestamp": ("timestamptz",),
    "smallint": ("boolean",),
}


def extract(session: Session, sql: str, binds: Binds) -> Batches:
    """Read a query's rows. The session is then busy, so another looks their columns up."""
    with query(session, sql, binds) as (fields, rows):
        with ExitStack() as stack:
            another = type(session)(session.settings, session.stop)
            other = cache(lambda: stack.enter_context(another.opened()))
            found = result_types(fields, lambda name: columns_of(other(), name))
        yield from batches(session, fields, rows, found)


@contextmanager
def query(
    session: Session, sql: str, binds: Binds
) -> Iterator[tuple[Sequence[Any], Iterable[Sequence[Any]]]]:
    """Run a query in a way that rounds nothing. Yields its fields and its rows."""
    with session.users_sql(sql, binds) as runnable, _query(session, runnable, binds) as result:
        yield result


@contextmanager
def _query(
    session: Session, sql: str, binds: Binds
) -> Iterator[tuple[Sequence[Any], Iterable[Sequence[Any]]]]:
    with session.transaction(), session.translating():
        statement, values = session.bind(sql, binds)
        with session.raw.cursor() as cursor:
            whole = cursor.mogrify(statement, values or None)
        with prepared.prepared(session.raw, whole, session.cancel) as ready:
            if ready and any(map(prepared.is_rounded, ready.fields)):
                rows = ready.execute()
                yield ready.fields, rows
                return
    with session.cursor(sql, binds) as result:
        fields = wire.fields(result.cursor)
        try:
            if floats := [field.name for field in fields if prepared.is_rounded(field)]:
                raise EtlError.value_free(
                    f"the server would round {', '.join(floats)} to six digits, since it does "
                    "not prepare this query. Cast each FLOAT to DOUBLE in it."
                )
            each = map(partial(prepared.forgotten, result.cursor), arrow.rows_of(result))
            yield fields, TextRows(each, wire.UnreadRows(result.cursor))
        finally:
            with ignoring(Exception, during="abandoning a query"):
                wire.abandon_rows(session.raw, session.cancel)


def batches(
    session: Session,
    fields: Sequence[Any],
    rows: Iterable[Sequence[Any]],
    found: Sequence[ColumnType | None],
) -> Batches:
    found = list(found)
    for position, field in enumerate(fields):
        if position in session.raw.instant_columns and field.type_code == FIELD_TYPE.DATETIME:
            found[position] = ColumnType("timestamptz")
    names, stop = [field.name for field in fields], session.stop
    if isinstance(rows, TextRows):
        read = rows.batches(names, found, stop)
    else:
        read = arrow.batched(names, rows, found, stop)
    for batch in read:
        for position, (field, type) in enumerate(zip(fields, found, strict=True)):
            values = batch[position]
            if field.type_code == FIELD_TYPE.BIT:
                values = _bits(field, values)
                marked = arrow.bits_field(field.name, field.length)
            elif field.type_code == FIELD_TYPE.TIMESTAMP and session.raw.zone is not dt.UTC:
                marked, values = batch.field(position), zones.in_utc(values, session.raw.zone)
            elif type and type.name == "numeric" and field.type_code == FIELD_TYPE.NEWDECIMAL:
                marked = arrow.formerly(batch.field(position), _widest_decimal(field))
            elif zone := session.raw.local_columns.get(position):
                marked = arrow.in_zone(batch.field(position), zone)
            else:
                continue
            batch = batch.set_column(position, marked, values)
        yield batch


def _bits(field: Any, values: pa.Array) -> pa.Array:
    """Read bit values, which for a column come as bytes.

    Those of an expression come so, or as the digits of their number, by the query's plan, and only
    the value tells which.
    """
    if field.org_name or values.null_count == len(values):
        return values.cast(pa.binary())
    size = (field.length + 7) // 8

    def packed(sent: bytes) -> bytes:
        readings = {int.from_bytes(sent)} if len(sent) == size else set()
        readings |= {int(sent)} if re.fullmatch(rb"0|[1-9]\d*", sent) else set()
        if len(numbers := [n for n in readings if n < 2**field.length]) != 1:
            raise EtlError.value_free(
                f"column {field.name} is an expression of bits, which the server sends in a "
                "way that can be read as two numbers. Add + 0 to it."
            )
        return numbers[0].to_bytes(size)

    return pa.array([v and packed(v) for v in values.to_pylist()], pa.binary())


def result_types(
    fields: Sequence[Any], look_up: Callable[[Name], Mapping[str, StoredColumn]]
) -> list[ColumnType | None]:
    known = cache(look_up)
    found = []
    for field in fields:
        type = sent_type(field)
        if type and type.name in _REFINED and field.db and field.org_table:
            origin = known(Name(field.db.decode(), field.org_table)).get(field.org_name)
            if origin and origin.type and origin.type.name in _REFINED[type.name]:
                type = origin.type
        found.append(type)
    return found


def sent_type(field: Any) -> ColumnType | None:
    unsigned = bool(field.flags & FLAG.UNSIGNED)
    if field.type_code in _STRINGS:
        return ColumnType("bytes" if field.charsetnr == prepared.BINARY else "text")
    if field.type_code == FIELD_TYPE.NEWDECIMAL:
        digits = field.length - (field.scale > 0) - (not unsigned)
        if digits <= MAX_PRECISION:
            return ColumnType("decimal", max(1, field.scale, digits), field.scale)
        # Any sum is declared wider than we carry, though its values seldom are.
        return ColumnType("numeric") if field.org_table else _widest_decimal(field)
    native = _NATIVE.get(field.type_code)
    return types.type_of(native + (" unsigned" if unsigned else "")) if native else None


def _widest_decimal(field: Any) -> ColumnType:
    return ColumnType("decimal", MAX_PRECISION, min(field.scale, MAX_PRECISION))
