"""What information_schema says about tables, and about what depends on them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from etl_assets.engines.catalog import Referrer, Stored, StoredColumn
from etl_assets.engines.mariadb import types
from etl_assets.engines.mariadb.session import DENIED, MariadbSession
from etl_assets.engines.moves import Refusal
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import ColumnType, Name

_SYSTEM = "('mysql', 'sys', 'information_schema', 'performance_schema')"


def ask(session: MariadbSession, name: Name, what: str, view: str, rest: str = "") -> Sequence[Any]:
    """With both names given, the server opens only this table."""
    return session.rows(
        f"select {what} from information_schema.{view} "
        f"where table_schema = :schema and table_name = :name {rest}",
        schema=name.schema or session.default_schema,
        name=name.table,
    )


def kind_of(session: MariadbSession, name: Name) -> str | None:
    return next((kind for (kind,) in ask(session, name, "table_type", "tables")), None)


def columns_of(session: MariadbSession, name: Name) -> dict[str, StoredColumn]:
    """Of a table or a view."""
    what = (
        "column_name, column_type, column_comment, is_nullable, generation_expression, "
        "collation_name"
    )
    rows = ask(session, name, what, "columns", "order by ordinal_position")
    maybe_json = session.is_mariadb and any(
        (r[1], r[5]) == ("longtext", "utf8mb4_bin") for r in rows
    )
    checks = _checks(session, name) if maybe_json else []
    columns = {}
    for column, native, comment, nullable, expression, _ in rows:
        native = types.spelled(native)
        is_json = f"json_valid({session.quote(column)})" in checks
        type = ColumnType("json") if is_json else types.type_of(native, comment)
        columns[column] = StoredColumn(column, native, type, nullable == "NO", bool(expression))
    return columns


def _checks(session: MariadbSession, name: Name) -> list[str]:
    rows = session.rows(
        "select check_clause from information_schema.check_constraints "
        "where constraint_schema = :schema and table_name = :name",
        schema=name.schema or session.default_schema,
        name=name.table,
    )
    return [clause for (clause,) in rows]


def describe(session: MariadbSession, name: Name) -> Stored | None:
    if not (kind := kind_of(session, name)):
        return None
    if kind not in ("BASE TABLE", "SYSTEM VERSIONED"):
        raise EtlError(f"{name} exists already, and is not a table but a {kind.lower()}.")
    columns = columns_of(session, name)
    indexes: dict[str, tuple[str, ...]] = {}
    order = "and index_type not in ('FULLTEXT', 'SPATIAL') order by seq_in_index"
    for index, column in ask(session, name, "index_name, column_name", "statistics", order):
        if column is None or column in columns:  # System versioning adds a hidden one.
            indexes[index] = (*indexes.get(index, ()), column or "")
    return Stored(name, columns, indexes.pop("PRIMARY", ()), indexes)


def collations(session: MariadbSession, name: Name) -> dict[str, str]:
    rows = ask(session, name, "column_name, collation_name", "columns")
    return {column: collation for column, collation in rows if collation}


def storage_engine(session: MariadbSession, name: Name) -> str:
    return str(ask(session, name, "engine", "tables")[0][0])


def triggers(session: MariadbSession, name: Name) -> list[str]:
    rows = session.rows(
        "select trigger_name from information_schema.triggers "
        "where event_object_schema = :schema and event_object_table = :name",
        schema=name.schema,
        name=name.table,
    )
    return [trigger for (trigger,) in rows]


def parents(session: MariadbSession, name: Name) -> list[tuple[Name, Referrer]]:
    """The table's own foreign keys, each with the table that it points at."""
    return _foreign_keys(ask(session, name, _KEY_PARTS, "key_column_usage", _KEY_ORDER))


def referrers(session: MariadbSession, name: Name) -> list[Referrer]:
    if (count := _count_referrers(session, name)) == 0:
        return []
    rows = session.rows(
        f"select {_KEY_PARTS} from information_schema.key_column_usage "
        f"where referenced_table_schema = :schema and referenced_table_name = :name {_KEY_ORDER}",
        schema=name.schema,
        name=name.table,
    )
    exact = not session.value("select @@lower_case_table_names")
    found = [key for parent, key in _foreign_keys(rows) if parent == name or not exact]
    if count and count > len(found):
        raise Refusal(
            name, "a table that our user cannot see references it. Grant select on that table."
        )
    return found


def _count_referrers(session: MariadbSession, name: Name) -> int | None:
    """InnoDB's own list is whole, and is read without opening every table of the server."""
    if not session.is_mariadb:
        return None
    try:
        count = session.value(
            "select count(*) from information_schema.innodb_sys_foreign "
            "where cast(if(@@lower_case_table_names, lower(ref_name), ref_name) as binary) = "
            f"concat({_as_file(':schema')}, '/', {_as_file(':name')})",
            schema=name.schema,
            name=name.table,
        )
    except DatabaseError as error:
        if error.code not in DENIED:
            raise
        return None
    return int(count)


def _as_file(value: str) -> str:
    folded = f"if(@@lower_case_table_names, lower({value}), {value})"
    return f"cast(convert({folded} using filename) as binary)"


_KEY_PARTS = (
    "table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name, "
    "column_name, referenced_column_name"
)
_KEY_ORDER = "and referenced_table_name is not null order by 1, 2, 3, ordinal_position"


def _foreign_keys(rows: Iterable[Any]) -> list[tuple[Name, Referrer]]:
    pairs: dict[tuple[Name, str, Name], list[tuple[str, str]]] = {}
    for schema, table, constraint, parent_schema, parent, column, parent_column in rows:
        key = (Name(schema, table), constraint, Name(parent_schema, parent))
        pairs.setdefault(key, []).append((column, parent_column))
    return [
        (parent, Referrer(child, *zip(*columns, strict=True)))
        for (child, _, parent), columns in pairs.items()
    ]


def view_definitions(session: MariadbSession) -> dict[Name, str]:
    rows = session.rows(
        "select table_schema, table_name, view_definition from information_schema.views "
        f"where table_schema not in {_SYSTEM}"
    )
    return {Name(schema, name): sql for schema, name, sql in rows if sql}


def views_needing(
    session: MariadbSession, name: Name, columns: Sequence[str]
) -> Iterator[tuple[Name, str]]:
    """The server stores a view with every column qualified, by its table or that table's alias."""
    table = ".".join(map(_backticked, (name.schema or "", name.table)))
    for view, sql in view_definitions(session).items() if columns else ():
        if table in sql:
            aliases = re.findall(rf"{re.escape(table)} (`(?:[^`]|``)+`)", sql)
            for column in columns:
                qualifiers = (_backticked(name.table), *aliases)
                if any(f"{q}.{_backticked(column)}".lower() in sql.lower() for q in qualifiers):
                    yield view, column


def _backticked(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def old_transactions(session: MariadbSession, seconds: float) -> list[str]:
    """Who has had a transaction open for this long. Their queries may hold secrets."""
    rows: Sequence[Any] = []
    with suppress(DatabaseError):
        rows = session.rows(
            "select p.id, p.user, p.host from information_schema.processlist p "
            "left join information_schema.innodb_trx t on t.trx_mysql_thread_id = p.id "
            "where p.id <> connection_id() and p.user <> 'system user' "
            "and (t.trx_id is not null or p.command = 'Query' and p.time >= :seconds) "
            "order by t.trx_started is null, t.trx_started limit 3",
            seconds=int(seconds),
        )
    return [f"connection {id} (user {user}, from {host})" for id, user, host in rows]
