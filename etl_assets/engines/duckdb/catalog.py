"""What DuckDB's catalog functions say about a table. Names match in any letter case."""

from collections.abc import Sequence
from typing import Any

from etl_assets.engines.catalog import (
    Catalog,
    ForeignKey,
    NotATable,
    SourceTable,
    StoredColumn,
    StoredTable,
)
from etl_assets.engines.duckdb.values import type_of
from etl_assets.project.types import Name

_HERE = "database_name = current_database()"


class DuckdbCatalog(Catalog):
    """What DuckDB says about the tables of its file."""

    def about(
        self, name: Name, kind: str, what: str = "*", called: str = "table_name"
    ) -> Sequence[Any]:
        """Read a table's rows of one of the catalog functions, such as duckdb_indexes."""
        return self.session.rows(
            f"select {what} from duckdb_{kind}() where {_HERE} "
            f"and lower(schema_name) = lower(:schema) and lower({called}) = lower(:table)",
            schema=name.schema or self.session.default_schema,
            table=name.table,
        )

    def view(self, name: Name) -> Sequence[Any]:
        return self.about(name, "views", "sql, comment", "view_name")

    def describe(self, name: Name) -> StoredTable | None:
        if not (found := self.about(name, "tables", "has_primary_key, index_count")):
            if self.view(name):
                raise NotATable(name, "view")
            return None
        columns = {
            label: StoredColumn(label, native, type_of(native), not is_nullable, is_generated)
            for label, native, is_nullable, is_generated in self.about(
                name, "columns", "column_name, data_type, is_nullable, is_generated"
            )
        }
        key, indexes = (), {}
        if found[0].index_count:
            for kind, names in self.about(
                name, "constraints", "constraint_type, constraint_column_names"
            ):
                key = tuple(names) if kind == "PRIMARY KEY" else key
            spelled = {form: c for c in columns for form in (c, self.session.quote(c))}
            for index, parts in self.about(name, "indexes", "index_name, expressions::varchar[]"):
                indexes[index] = tuple(spelled.get(part, "") for part in parts)
        return StoredTable(name, columns, key, indexes, may_hide_rows=False)

    def describe_source(self, name: Name) -> SourceTable | None:
        notes = dict(self.about(name, "columns", "column_name, comment"))
        comments = {column: text for column, text in notes.items() if text}
        if view := self.view(name):
            described = self.session.rows(f"describe select * from {self.session.table(name)}")
            columns = {c: StoredColumn(c, native, type_of(native)) for c, native, *_ in described}
            return SourceTable(columns, (), view[0].comment or "", comments)
        if not (table := self.describe(name)):
            return None
        ((comment,),) = self.about(name, "tables", "comment")
        return SourceTable(table.columns, table.key, comment or "", comments)

    def source_names(self) -> dict[Name, bool]:
        rows = self.session.rows(
            f"select schema_name, table_name, true from duckdb_tables() where {_HERE} union all "
            f"select schema_name, view_name, false from duckdb_views() where {_HERE} "
            "and not internal"
        )
        return {Name(schema, name): is_table for schema, name, is_table in rows}

    def is_taken(self, name: Name) -> bool:
        return bool(self.about(name, "tables", "1") or self.view(name))

    def is_index_name(self, table: Name, name: str) -> bool:
        return bool(self.about(Name(table.schema, name), "indexes", "1", "index_name"))

    def referrers(self, name: Name) -> list[ForeignKey]:
        """List them. A foreign key never leads into another schema."""
        what = "table_name, constraint_column_names, referenced_column_names"
        return [
            ForeignKey(Name(name.schema, child), tuple(columns), tuple(parents))
            for child, columns, parents in self.about(name, "constraints", what, "referenced_table")
        ]

    def view_definitions(self) -> dict[Name, str]:
        rows = self.session.rows(
            f"select schema_name, view_name, sql from duckdb_views() where {_HERE} and not internal"
        )
        return {Name(schema, name): sql for schema, name, sql in rows}
