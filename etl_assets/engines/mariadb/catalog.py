"""What information_schema says about tables, and about what depends on them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from etl_assets.engines.catalog import (
    Catalog,
    ForeignKey,
    NotATable,
    SourceTable,
    StoredColumn,
    StoredTable,
)
from etl_assets.engines.mariadb import rights as grants
from etl_assets.engines.mariadb import row_id
from etl_assets.engines.mariadb.information_schema import STORAGES_WITH_SNAPSHOTS, ask, columns_of
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.engines.plan import Refusal
from etl_assets.errors import DatabaseError, ignoring, value_free
from etl_assets.project.types import Name

_SYSTEM = "('mysql', 'sys', 'information_schema', 'performance_schema')"


class MariadbCatalog(Catalog):
    """What information_schema says. Each query names its table, so no other is opened."""

    session: MariadbSession

    def qualified(self, name: Name) -> Name:
        return self.session.matched(super().qualified(name))

    def lacking_rights(self, name: Name, rights: Sequence[str]) -> list[str]:
        needed = ["drop" if right == "truncate" else right for right in rights]
        lacked = grants.lacking(self.session, name, needed, or_on_columns=True)
        return [f"{right} on {name}" for right in lacked]

    def row_id(self, name: Name) -> str | None:
        """Name the invisible column that stands in for a primary key. `describe` omits it."""
        return row_id.of(self.session, name)

    def kind_of(self, name: Name) -> str | None:
        return next((kind for (kind,) in ask(self.session, name, "table_type", "tables")), None)

    def describe(self, name: Name) -> StoredTable | None:
        if not (kind := self.kind_of(name)):
            return None
        if kind not in ("BASE TABLE", "SYSTEM VERSIONED"):
            raise NotATable(name, kind.lower())
        return self._stored(name)

    def source_names(self) -> dict[Name, bool]:
        rows = self.session.rows(
            "select table_schema, table_name, table_type <> 'VIEW' from information_schema.tables "
            f"where table_schema not in {_SYSTEM} "
            "and table_type in ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')"
        )
        return {Name(schema, table): bool(is_table) for schema, table, is_table in rows}

    def describe_source(self, name: Name) -> SourceTable | None:
        if not (rows := ask(self.session, name, "table_type, engine, table_comment", "tables")):
            return None
        (kind, storage, comment), stored = rows[0], self._stored(name)
        comments = ask(self.session, name, "column_name, column_comment", "columns")
        return SourceTable(
            stored.columns,
            stored.key,
            "" if kind == "VIEW" else comment,
            {column: text for column, text in comments if text},
            is_in_snapshot=storage in STORAGES_WITH_SNAPSHOTS,
        )

    def _stored(self, name: Name) -> StoredTable:
        columns = columns_of(self.session, name)
        indexes: dict[str, tuple[str, ...]] = {}
        order = "and index_type not in ('FULLTEXT', 'SPATIAL') order by seq_in_index"
        parts = ask(self.session, name, "index_name, column_name", "statistics", order)
        for index, column in parts:
            if column is None or column in columns:  # System versioning adds a hidden one.
                indexes[index] = (*indexes.get(index, ()), column or "")
        key = indexes.pop("PRIMARY", ())
        if key and key[0] in row_id.NAMES and (hidden := self.row_id(name)):
            columns, key = row_id.without(columns, hidden), ()
        return StoredTable(name, columns, key, indexes)

    def collations(self, name: Name) -> dict[str, str]:
        rows = ask(self.session, name, "column_name, collation_name", "columns")
        return {column: collation for column, collation in rows if collation}

    def storage_engine(self, name: Name) -> str:
        return str(ask(self.session, name, "engine", "tables")[0][0])

    def triggers(self, name: Name) -> list[str]:
        rows = self.session.rows(
            "select trigger_name from information_schema.triggers "
            "where event_object_schema = :schema and event_object_table = :name",
            schema=name.schema,
            name=name.table,
        )
        return [trigger for (trigger,) in rows]

    def parents(self, name: Name) -> list[tuple[Name, ForeignKey]]:
        """List the table's own foreign keys, each with the table that it points at."""
        rows = ask(self.session, name, _KEY_PARTS, "key_column_usage", _KEY_ORDER)
        return _foreign_keys(self.session, rows)

    def referrers(self, name: Name) -> list[ForeignKey]:
        if (count := self._count_referrers(name)) == 0:
            return []
        rows = self.session.rows(
            f"select {_KEY_PARTS} from information_schema.key_column_usage "
            "where referenced_table_schema = :schema and referenced_table_name = :name "
            f"{_KEY_ORDER}",
            schema=name.schema,
            name=name.table,
        )
        found = [key for parent, key in _foreign_keys(self.session, rows) if parent == name]
        if count and count > len(found):
            cause = "a table that our user cannot see references it. Grant select on that table."
            raise Refusal(name, value_free(cause))
        return found

    def _count_referrers(self, name: Name) -> int | None:
        """Count foreign keys in InnoDB's own list, which is whole and opens no table."""
        if not self.session.is_mariadb:
            return None
        try:
            count = self.session.value(
                "select count(*) from information_schema.innodb_sys_foreign "
                "where cast(if(@@lower_case_table_names, lower(ref_name), ref_name) as binary) = "
                f"concat({_as_file(':schema')}, '/', {_as_file(':name')})",
                schema=name.schema,
                name=name.table,
            )
        except DatabaseError as error:
            if error.kind != "denied":
                raise
            return None
        return int(count)

    def view_definitions(self) -> dict[Name, str]:
        rows = self.session.rows(
            "select table_schema, table_name, view_definition from information_schema.views "
            f"where table_schema not in {_SYSTEM}"
        )
        return {Name(schema, name): sql for schema, name, sql in rows}

    def views_needing(self, name: Name, columns: Sequence[str]) -> list[tuple[str, str]]:
        """Search the views' text, where each column is qualified by its table or an alias."""
        table, found = ".".join(map(_backticked, (name.schema or "", name.table))), []
        for view, sql in self.view_definitions().items():
            if self.session.server.folds_names:
                table, sql = table.lower(), sql.lower()
            if table not in sql:
                continue
            aliases = re.findall(rf"{re.escape(table)} (`(?:[^`]|``)+`)", sql)
            qualifiers = (_backticked(name.table), *aliases)
            for column in columns:
                qualified = (f"{each}.{_backticked(column)}" for each in qualifiers)
                if any(each.lower() in sql.lower() for each in qualified):
                    found.append((str(view), column))
        return found

    def old_transactions(self, seconds: float) -> list[str]:
        """Say who has had a transaction open this long, without their queries."""
        rows: Sequence[Any] = []
        with ignoring(DatabaseError, during="listing open transactions"):
            rows = self.session.rows(
                "select p.id, p.user, p.host from information_schema.processlist p "
                "left join information_schema.innodb_trx t on t.trx_mysql_thread_id = p.id "
                "where p.id <> connection_id() and p.user <> 'system user' "
                "and (t.trx_id is not null or p.command = 'Query' and p.time >= :seconds) "
                "order by t.trx_started is null, t.trx_started limit 3",
                seconds=int(seconds),
            )
        return [f"connection {id} (user {user}, from {host})" for id, user, host in rows]

    def is_taken(self, name: Name) -> bool:
        return self.kind_of(name) is not None

    def is_index_name(self, table: Name, name: str) -> bool:
        """Look only at this table, since each has index names of its own."""
        taken = ask(self.session, table, "index_name", "statistics")
        return name.lower() in {index.lower() for (index,) in taken}

    def holds(self, current: StoredColumn, staged: StoredColumn) -> bool:
        """Allow for the many types of hand-made tables that we have no word for."""
        old, new = current.type, staged.type
        if not old or not new or old == new:
            return True
        if {old.name, new.name} == {"timestamp", "timestamptz"}:
            return True
        if old.is_integer or "unsigned" in current.native:
            return current.native != self.native(old) and (new.is_integer or new.name == "boolean")
        if current.native.startswith("enum"):
            return new.is_text
        return old.is_text and (new.name in ("json", "uuid") or new.is_spelled)


def _as_file(value: str) -> str:
    folded = f"if(@@lower_case_table_names, lower({value}), {value})"
    return f"cast(convert({folded} using filename) as binary)"


_KEY_PARTS = (
    "table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name, "
    "column_name, referenced_column_name"
)
_KEY_ORDER = "and referenced_table_name is not null order by 1, 2, 3, ordinal_position"


def _foreign_keys(session: MariadbSession, rows: Iterable[Any]) -> list[tuple[Name, ForeignKey]]:
    pairs: dict[tuple[Name, str, Name], list[tuple[str, str]]] = {}
    for schema, table, constraint, parent_schema, parent, column, parent_column in rows:
        child = session.matched(Name(schema, table))
        key = (child, constraint, session.matched(Name(parent_schema, parent)))
        pairs.setdefault(key, []).append((column, parent_column))
    return [
        (parent, ForeignKey(child, *zip(*columns, strict=True)))
        for (child, _, parent), columns in pairs.items()
    ]


def _backticked(name: str) -> str:
    return f"`{name.replace('`', '``')}`"
