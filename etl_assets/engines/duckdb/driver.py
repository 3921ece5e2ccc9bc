"""As much of a driver and a dialect as SQLAlchemy needs for the ledger. DuckDB ships neither."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import DDLCompiler, IdentifierPreparer

sa.dialects.registry.register("duckdb.etl_assets", __name__, "Dialect")


class Link:
    """A DB-API connection that leads to whichever connection its session has borrowed."""

    def __init__(self, *_: object, **__: object) -> None:
        self.borrowed: Any = None

    def cursor(self) -> "_Cursor":
        return _Cursor(self.borrowed)

    def commit(self) -> None:
        self.borrowed.commit()

    def rollback(self) -> None:
        with suppress(duckdb.TransactionException):  # None is open.
            if self.borrowed:
                self.borrowed.rollback()

    def close(self) -> None:
        """Do nothing, since the session's turn closes what it has lent."""


class _Cursor:
    """A cursor in its connection's transaction. DuckDB's own is another connection."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self.rowcount = connection, -1
        self.description: Any = None
        self.fetchone, self.fetchmany = connection.fetchone, connection.fetchmany
        self.fetchall = connection.fetchall

    def execute(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.rowcount = self._connection.execute(sql, values).rowcount
        # It gives the number of changed rows as a row too.
        self.description = self._connection.description if self.rowcount < 0 else None

    def executemany(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def close(self) -> None:
        """Do nothing, since the connection's next statement ends this one."""


class _Preparer(IdentifierPreparer):
    """The writer of names, whose reserved words are PostgreSQL's."""

    reserved_words = RESERVED_WORDS

    def quote_schema(self, schema: str, *_: Any, **__: Any) -> str:
        """Name the database too where it has the schema's name, which would be ambiguous."""
        quoted = self.quote_identifier(schema)
        return f"{quoted}.{quoted}" if schema.lower() == vars(self.dialect)["catalog"] else quoted


class _Definitions(DDLCompiler):
    """The writer of CREATE TABLE, which makes a sequence for a column that counts up."""

    def get_column_default_string(self, column: sa.Column[Any]) -> str | None:
        if column is column.table.autoincrement_column:
            name = self._sequence(column.table).replace("'", "''")
            return f"nextval('{name}')"
        return super().get_column_default_string(column)

    def visit_create_table(self, create: Any, **options: Any) -> str:
        table, sql = create.element, super().visit_create_table(create, **options)
        if table.autoincrement_column is None:
            return sql
        return f"create sequence if not exists {self._sequence(table)}; {sql}"

    def _sequence(self, table: sa.Table) -> str:
        return f"{self.preparer.quote_schema(table.schema or 'main')}.{table.name}_id"


class Dialect(DefaultDialect):
    """SQLAlchemy's standard SQL, with sequences for ids."""

    name, driver = "duckdb", "etl_assets"
    preparer, ddl_compiler = _Preparer, _Definitions
    supports_statement_cache = supports_native_boolean = supports_native_decimal = True
    supports_multivalues_insert = use_insertmanyvalues = use_insertmanyvalues_wo_returning = True
    insert_returning, postfetch_lastrowid = True, False
    catalog = ""
    """The name that DuckDB gives the file, in lower case."""

    @classmethod
    def import_dbapi(cls) -> Any:
        return duckdb

    def has_table(self, connection: Any, table_name: str, schema: Any = None, **_: Any) -> bool:
        return table_name in self.get_table_names(connection, schema)

    def has_index(self, *_: Any, **__: Any) -> bool:
        """Take each of the ledger's indexes for made. DuckDB reads by none of several columns."""
        return True

    def get_schema_names(self, connection: Any, **_: Any) -> list[str]:
        sql = "select schema_name from duckdb_schemas() where database_name = current_database()"
        return list(connection.exec_driver_sql(sql).scalars())

    def get_table_names(self, connection: Any, schema: Any = None, **_: Any) -> list[str]:
        return self._names(connection, "table", schema)

    def get_view_names(self, connection: Any, schema: Any = None, **_: Any) -> list[str]:
        return self._names(connection, "view", schema)

    def has_schema(self, connection: Any, schema_name: str, **_: Any) -> bool:
        return schema_name.lower() in map(str.lower, self.get_schema_names(connection))

    def _names(self, connection: sa.Connection, kind: str, schema: str | None) -> list[str]:
        sql = (
            f"select {kind}_name from duckdb_{kind}s() where not internal "
            "and database_name = current_database() and lower(schema_name) = lower(?)"
        )
        return list(connection.exec_driver_sql(sql, (schema or "main",)).scalars())
