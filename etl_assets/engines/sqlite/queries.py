"""The types of a query's columns, which SQLite itself does not keep."""

import re
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from typing import Any

from etl_assets.engines import arrow
from etl_assets.engines.conditions import ONLY_COLUMNS
from etl_assets.engines.session import Batches, Binds, Session
from etl_assets.engines.sqlite import decimals
from etl_assets.engines.sqlite.values import has_text_affinity, type_of
from etl_assets.errors import EtlError, ignoring
from etl_assets.project.types import MAX_PRECISION, Column, ColumnType, Name

_ROWS = "temp._etl_rows"
_VIEW = "temp._etl_view"
_CASTS_TO_DECIMAL = re.compile(r"\bas\s+(decimal|numeric)\s*\(", re.IGNORECASE)


def extract(session: Session, sql: str, binds: Binds) -> Batches:
    with (
        evaluated(session, sql, binds, may_mix=True) as (table, columns, _),
        closing(_rows(session, table)) as rows,
    ):
        names, types = [c.name for c in columns], [c.type for c in columns]
        yield from arrow.batched(names, rows, types, session.stop)


def _rows(session: Session, table: str) -> Generator[Sequence[Any], None, None]:
    """Yield a table's rows. Text that is not UTF-8, at which the driver stops, comes as bytes."""
    taken = count()
    with session.translating():
        try:
            with closing(session.raw.execute(f"select * from {table}")) as rows:
                yield from map(lambda row, _: row, rows, taken)  # Counts them, and holds none.
            return
        except sqlite3.OperationalError as error:
            if "Could not decode" not in str(error):
                raise
        session.raw.text_factory = _text_or_bytes
        try:
            rest = f"select * from {table} limit -1 offset ?"
            with closing(session.raw.execute(rest, [next(taken)])) as rows:
                yield from rows
        finally:
            session.raw.text_factory = str


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


@contextmanager
def evaluated(
    session: Session, sql: str, binds: Binds, *, may_mix: bool = False, keeps_scales: bool = False
) -> Iterator[tuple[str, list[Column], set[str]]]:
    """Run a query into a temporary table; yield that table's name, its columns, and the names of
    those whose type nothing tells.

    A column that is taken straight from a table has that column's declared type. Any other has
    the narrowest type that holds all of its values, so all must be seen first. If none does, and
    columns `may_mix`, it has its declared type, which some values do not fit, or else is text.
    With `keeps_scales`, an exact sum or product of decimals is a decimal too.
    """
    try:
        # A view takes no binds, and is here only to tell the declared types.
        session.execute(f"create view {_VIEW} as\n{sql}\n", dict.fromkeys(binds))
        declared = [
            (row.name, row.type) for row in session.rows("pragma temp.table_info(_etl_view)")
        ]
        # Columns with no type leave every value as it is.
        session.execute(f"create table {_ROWS} ({session.quote(*(name for name, _ in declared))})")
        named = decimal_relations(session, sql)
        exact, scales = exactly(session, sql, binds, named)
        if keeps_scales and len(scales) == len(declared):
            for place, scale in enumerate(scales):
                if scale is not None and scale <= MAX_PRECISION and not declared[place][1]:
                    native = f"{decimals.AS_FLOATS}({MAX_PRECISION},{scale})"
                    declared[place] = declared[place][0], native
        session.execute(f"insert into {_ROWS}\n{exact}\n", binds)
        if named and not all(type for _, type in declared):
            declared = _with_intervals(session, sql, declared)
        found = ", ".join(
            f"group_concat(distinct typeof({session.quote(name)}))" for name, _ in declared
        )
        (classes,) = session.rows(f"select {found} from {_ROWS}")
        columns, untyped, mixed = [], set(), []
        for (name, stated), kinds in zip(declared, classes, strict=True):
            seen = set((kinds or "").split(",")) - {"", "null"}
            if not (type := _type(stated, seen)):
                mixed.append(f"column {name} mixes {' and '.join(sorted(seen))} values")
                type = _declared(stated) or ColumnType("bytes" if "blob" in seen else "text")
            elif may_mix and type.name == "double" and "integer" in seen:
                type = ColumnType("numeric") if _has_long_integer(session, name) else type
            columns.append(Column(name, type))
            if not seen and not type_of(stated):
                untyped.add(name)
        if mixed and not may_mix:
            raise EtlError(f"{'; '.join(mixed)}. Cast to one type, or declare one under `types`.")
        yield _ROWS, columns, untyped
    finally:
        with ignoring(Exception, during="dropping a temporary table"):
            session.raw.execute(f"drop view if exists {_VIEW}")
            session.raw.execute(f"drop table if exists {_ROWS}")


def exactly(
    session: Session, sql: str, binds: Binds, named: dict[str, str]
) -> tuple[str, list[int | None]]:
    """Give a statement with its decimals made exact, and the places of each that it selects."""
    if not (named or _CASTS_TO_DECIMAL.search(sql)):
        return sql, []
    if ONLY_COLUMNS.fullmatch(sql) and "view" not in named.values():
        return sql, []
    from sqlglot.errors import SqlglotError  # It is slow to import.

    from etl_assets.engines.sqlite.exact_sql import ExactSql
    from etl_assets.engines.text_types import with_numbers

    with_numbers(session, sql, partial(_intervals_of, session))
    try:
        statement = ExactSql(session, sql, binds)
        return statement.text(), statement.scales()
    except (SqlglotError, RecursionError):
        for name, kind in named.items():
            if kind == "text":
                raise EtlError.value_free(
                    f"{name} keeps decimals as text, and this SQL cannot be parsed to see "
                    "whether it takes them for numbers. Write it more simply."
                ) from None
        return sql, []


def _with_intervals(
    session: Session, sql: str, declared: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Declare each computed column that passes intervals on, as `coalesce` does, and only those."""
    from etl_assets.engines.text_types import result_types  # sqlglot is slow to import.

    traced = result_types(session, sql, partial(_intervals_of, session))
    if len(traced) != len(declared):
        return declared

    def has_only_intervals(name: str) -> bool:
        other = f"ltrim({session.quote(name)}, '-') not glob 'P*'"
        return not session.rows(f"select 1 from {_ROWS} where {other} limit 1")

    return [
        (name, "DURATION_TEXT" if passed_on and not type and has_only_intervals(name) else type)
        for (name, type), (_, passed_on) in zip(declared, traced, strict=True)
    ]


def _intervals_of(session: Session, table: Name) -> dict[str, str]:
    rows = session.rows("select name, type from pragma_table_info(:name)", name=table.table)
    types = {name: "interval" if type == "DURATION_TEXT" else "" for name, type in rows}
    views = (
        "select schema from pragma_table_list(:name) "
        "where type = 'view' and :schema in ('', lower(schema)) limit 1"
    )
    for (schema,) in session.rows(views, name=table.table, schema=(table.schema or "").lower()):
        from etl_assets.engines.sqlite.exact_sql import view_definition
        from etl_assets.engines.text_types import result_types  # sqlglot is slow to import.

        # SQLite declares no type for a column that a view computes.
        definition = view_definition(session, Name(schema, table.table))
        traced = result_types(session, definition, partial(_intervals_of, session))
        if len(traced) == len(types):
            types = {name: types[name] or t for name, (_, t) in zip(types, traced, strict=True)}
    return types


def decimal_relations(session: Session, sql: str) -> dict[str, str]:
    """Find the tables with decimals or intervals, and the views, that this SQL may name.

    Each is a `view`, a `table`, or a table that keeps some as `text`.
    """
    found, words = {}, sql.lower()
    for schema in session.rows("select name from pragma_database_list"):
        for name, kind in session.rows(
            f"select name, iif(type = 'table' and sql like '%{decimals.AS_TEXT}%', 'text', type) "
            f"from {session.quote(schema.name)}.sqlite_master where type = 'view' or "
            "type = 'table' and (sql like '%decimal%' or sql like '%numeric%' "
            "or sql like '%duration_text%')"
        ):
            if name != "_etl_view" and name.lower().replace('"', '""') in words:
                found[name] = kind
    return found


def _has_long_integer(session: Session, name: str) -> bool:
    """Whether a column has an integer that a double might round."""
    value = session.quote(name)
    where = f"typeof({value}) = 'integer' and {value} not between {-(2**53)} and {2**53}"
    return bool(session.value(f"select exists (select 1 from {_ROWS} where {where})"))


def _declared(declared: str) -> ColumnType | None:
    """Give our type for a declared one. Any integer column may hold 64 bits."""
    type = type_of(declared)
    return ColumnType("bigint") if type and type.is_integer else type


def _type(declared: str, classes: set[str]) -> ColumnType | None:
    if (type := _declared(declared)) and classes <= _classes_of(type, declared):
        return type
    for possible, fallback in (
        ({"text"}, "text"),
        ({"integer"}, "bigint"),
        ({"integer", "real"}, "double"),
        ({"blob"}, "bytes"),
    ):
        if classes <= possible:
            return ColumnType(fallback)
    return None


def _classes_of(type: ColumnType, declared: str) -> set[str]:
    if decimals.holds_text(declared):
        return {"text", "integer", "real"}
    if decimals.holds_floats(declared):
        return {"integer", "real"}
    if has_text_affinity(declared) or type.is_temporal or type.is_spelled:
        return {"text"}
    if type.is_integer or type.name == "boolean":
        return {"integer"}
    return {"integer", "real"} if type.is_number else {"blob"}
