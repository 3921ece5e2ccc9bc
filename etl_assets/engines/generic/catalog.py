"""What SQLAlchemy's inspector says about tables."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from etl_assets.engines.catalog import (
    Catalog,
    ForeignKey,
    NotATable,
    SourceTable,
    StoredColumn,
    StoredTable,
)
from etl_assets.engines.generic import types
from etl_assets.engines.generic.session import GenericSession
from etl_assets.engines.mariadb import row_id
from etl_assets.engines.mariadb.information_schema import STORAGES_WITH_SNAPSHOTS, ask
from etl_assets.engines.names import PREFIX
from etl_assets.engines.postgres import row_security, source_tables
from etl_assets.project.types import ColumnType, Name

_UNBOUNDED = re.compile(r"\(max\)$|^\w*(text|blob|image|xml)$", re.IGNORECASE)
_SYSTEM = ("information_schema", "performance_schema", "mysql", "sys")


def _ignoring_unknown_types() -> AbstractContextManager[object]:
    return warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning)


def _schemas(inspector: sa.Inspector) -> list[str]:
    return [schema for schema in inspector.get_schema_names() if schema.lower() not in _SYSTEM]


class GenericCatalog(Catalog):
    """What SQLAlchemy's dialect can reflect."""

    session: GenericSession

    def qualified(self, name: Name) -> Name:
        return self.session.matched(super().qualified(name))

    def lacking_rights(self, name: Name, rights: Sequence[str]) -> list[str]:
        session = self.session
        if not (query := session.dialect.sql.has_right) or not self.is_taken(name):
            return []
        needed = ("alter" if right == "truncate" else right for right in rights)
        return [
            f"{right} on {name}"
            for right in needed
            if session.value(query, table=session.table(name), right=right) == 0
        ]

    def is_indexable(self, column: StoredColumn) -> bool:
        return not (self.session.dialect.key_characters and _UNBOUNDED.search(column.native))

    def describe(self, name: Name) -> StoredTable | None:
        with self.session.inspecting() as inspector, _ignoring_unknown_types():
            if not inspector.has_table(name.table, name.schema):
                return None
            views = (Name(name.schema, view) for view in inspector.get_view_names(name.schema))
            if name in map(self.session.matched, views):
                raise NotATable(name, "view")
            columns = self._columns(inspector.get_columns(name.table, name.schema))
            key = inspector.get_pk_constraint(name.table, name.schema)["constrained_columns"]
            indexes = {
                str(index["name"]): tuple(column or "" for column in index["column_names"])
                for index in inspector.get_indexes(name.table, name.schema)
                if not any(
                    o.endswith("_where") and v for o, v in index.get("dialect_options", {}).items()
                )
            }
        if key and key[0] in row_id.NAMES and (hidden := self.row_id(name)):
            columns, key = row_id.without(columns, hidden), []
        return StoredTable(name, columns | self._generated(name, columns), tuple(key), indexes)

    def _columns(self, reflected: Iterable[Mapping[str, Any]]) -> dict[str, StoredColumn]:
        columns = {}
        for found in reflected:
            native = types.spelled(found["type"], self.session.connection.dialect)
            type = types.type_of(native, self.session.dialect.type_names)
            columns[found["name"]] = StoredColumn(
                found["name"], native, type, not found["nullable"], "computed" in found
            )
        return columns

    def source_names(self) -> dict[Name, bool]:
        """Ask the dialect for partitions, which the inspector does not tell from tables."""
        query = self.session.dialect.sql.partitions
        parts = {Name(*row) for row in self.session.rows(query)} if query else set()
        found: dict[Name, bool] = {}
        with self.session.inspecting() as inspector:
            for schema in _schemas(inspector):
                found |= {Name(schema, name): False for name in inspector.get_view_names(schema)}
                found |= {Name(schema, name): True for name in inspector.get_table_names(schema)}
        return {name: is_table and name not in parts for name, is_table in found.items()}

    def describe_source(self, name: Name) -> SourceTable | None:
        with self.session.inspecting() as inspector, _ignoring_unknown_types():
            if not inspector.has_table(name.table, name.schema):
                return None
            found = inspector.get_columns(name.table, name.schema)
            key = inspector.get_pk_constraint(name.table, name.schema)["constrained_columns"]
            comment = None
            with suppress(NotImplementedError):
                comment = inspector.get_table_comment(name.table, name.schema)["text"]
        columns = {label: replace(c, generated=False) for label, c in self._columns(found).items()}
        if key and key[0] in row_id.NAMES and (hidden := self.row_id(name)):
            columns, key = row_id.without(columns, hidden), []
        comments = {c["name"]: text for c in found if (text := c.get("comment"))}
        table = SourceTable(columns, key, comment or "", comments)
        if self.session.dialect.engine == "postgres":
            return source_tables.corrected(self.session, name, table)
        if self.session.dialect.engine == "mariadb":
            storage = ask(self.session, name, "engine", "tables")[0][0]
            return replace(table, is_in_snapshot=storage in STORAGES_WITH_SNAPSHOTS)
        return table

    def require_in_snapshot(self, name: Name) -> None:
        if self.session.dialect.engine == "postgres":
            source_tables.require_in_snapshot(self.session, name)

    @cached_property
    def has_row_security(self) -> bool:
        """Whether the server has PostgreSQL's row security, and not only its protocol."""
        known = "select count(*) from pg_proc where proname = 'row_security_active'"
        return self.session.dialect.engine == "postgres" and bool(self.session.value(known))

    def require_visible(self, name: Name) -> None:
        if self.has_row_security:
            row_security.require_visible(self.session, name)

    def _generated(self, name: Name, columns: dict[str, StoredColumn]) -> dict[str, StoredColumn]:
        """Find the columns that only the database writes. In our own tables they are data."""
        query = self.session.dialect.sql.generated_columns
        rows = self.session.rows(query, table=self.session.table(name)) if query else ()
        found = [columns[column] for (column,) in rows if column in columns]
        if name.table.startswith(PREFIX):
            return {c.name: replace(c, native="BINARY(8)") for c in found}
        return {c.name: replace(c, generated=True) for c in found}

    def row_id(self, name: Name) -> str | None:
        """Name the invisible column that stands in for a primary key on MariaDB or MySQL."""
        return row_id.of(self.session, name) if self.session.dialect.engine == "mariadb" else None

    def identity(self, name: Name) -> str | None:
        """Name the identity column, where the database is particular about writing it."""
        if not self.session.dialect.sql.identity_insert:
            return None
        with self.session.inspecting() as inspector:
            columns = inspector.get_columns(name.table, name.schema)
        return next((column["name"] for column in columns if "identity" in column), None)

    def collations(self, name: Name) -> dict[str, str]:
        with self.session.inspecting() as inspector:
            columns = inspector.get_columns(name.table, name.schema)
        return {c["name"]: own for c in columns if (own := getattr(c["type"], "collation", None))}

    def referrers(self, name: Name) -> list[ForeignKey]:
        matched, usual = self.session.matched, self.session.default_schema
        with self.session.inspecting() as inspector:
            return [
                ForeignKey(
                    matched(Name(schema, table)),
                    tuple(key["constrained_columns"]),
                    tuple(key["referred_columns"]),
                )
                for schema in _schemas(inspector)
                for (_, table), keys in inspector.get_multi_foreign_keys(schema).items()
                for key in keys
                # A parent's schema is left out where it is implied.
                if matched(Name(key["referred_schema"] or usual, key["referred_table"])) == name
            ]

    def view_definitions(self) -> dict[Name, str]:
        with self.session.inspecting() as inspector:
            return {
                Name(schema, view): inspector.get_view_definition(view, schema)
                for schema in _schemas(inspector)
                for view in inspector.get_view_names(schema)
            }

    def is_taken(self, name: Name) -> bool:
        with self.session.inspecting() as inspector:
            return inspector.has_table(name.table, name.schema)

    def holds(self, current: StoredColumn, staged: StoredColumn) -> bool:
        """Let a JSON column hold text too, since JSON is staged as that."""
        return super().holds(current, staged) or (current.type, staged.type) == (
            ColumnType("json"),
            ColumnType("text"),
        )

    def native(self, type: ColumnType) -> str:
        return types.spelled(types.sqlalchemy_type(type), self.session.connection.dialect)

    def is_index_name(self, table: Name, name: str) -> bool:
        """Look at the whole schema, whose tables share index names in many databases."""
        with self.session.inspecting() as inspector:
            found = inspector.get_multi_indexes(table.schema).values()
        taken = {index["name"] for indexes in found for index in indexes}
        return name in taken or super().is_index_name(table, name)
