"""The tests' own way into a DuckDB file, for SQLAlchemy. It shares no code with the product's."""

import time
from contextlib import suppress

import duckdb
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect


def connect(file, seconds=60):
    """A connection, once no other process has the file."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            connection = duckdb.connect(file)
        except (duckdb.IOException, duckdb.ResourceInUseException):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
        else:
            return connection.execute("set autoinstall_known_extensions = false")


class Connection:
    """A DB-API connection that is its own cursor, since DuckDB's cursors share no transaction."""

    def __init__(self, file):
        self.real = connect(file)

    def cursor(self):
        return Cursor(self.real)

    def commit(self):
        self.real.commit()

    def rollback(self):
        with suppress(duckdb.TransactionException):
            self.real.rollback()

    def close(self):
        self.real.close()


class Cursor:
    def __init__(self, real):
        self.real = real

    def __getattr__(self, name):
        return getattr(self.real, name)

    def close(self):
        pass


class Dialect(DefaultDialect):
    name, driver = "duckdb", "tests"
    supports_statement_cache = supports_native_boolean = supports_native_decimal = True

    @classmethod
    def import_dbapi(cls):
        return duckdb

    def connect(self, database):
        return Connection(database)

    def do_begin(self, connection):
        connection.real.begin()

    def _about(self, connection, kind, schema, table=None):
        rows = connection.exec_driver_sql(
            f"from duckdb_{kind}() where database_name = current_database()"
        ).all()
        ours = (row for row in rows if row.schema_name == (schema or "main"))
        return [row for row in ours if not table or row.table_name == table]

    def get_schema_names(self, connection, **_):
        return list(connection.exec_driver_sql("select schema_name from duckdb_schemas").scalars())

    def get_table_names(self, connection, schema=None, **_):
        return [row.table_name for row in self._about(connection, "tables", schema)]

    def get_view_names(self, connection, schema=None, **_):
        return [row.view_name for row in self._about(connection, "views", schema)]

    def get_view_definition(self, connection, view, schema=None, **_):
        return next(r.sql for r in self._about(connection, "views", schema) if r.view_name == view)

    def get_table_comment(self, connection, table, schema=None, **_):
        return {"text": self._about(connection, "tables", schema, table)[0].comment}

    def get_columns(self, connection, table, schema=None, **_):
        return [
            {
                "name": row.column_name,
                "type": type(row.data_type, (sa.types.UserDefinedType,), {"__str__": _name})(),
                "nullable": row.is_nullable,
                "default": row.column_default,
                "comment": row.comment,
            }
            for row in self._about(connection, "columns", schema, table)
        ]

    def get_indexes(self, connection, table, schema=None, **_):
        return [
            {"name": row.index_name, "column_names": row.expressions.strip("[]").split(", ")}
            for row in self._about(connection, "indexes", schema, table)
        ]

    def get_pk_constraint(self, connection, table, schema=None, **_):
        rows = self._about(connection, "constraints", schema, table)
        keys = (row.constraint_column_names for row in rows if row.constraint_type == "PRIMARY KEY")
        return {"constrained_columns": next(keys, [])}

    def get_foreign_keys(self, connection, table, schema=None, **_):
        rows = self._about(connection, "constraints", schema, table)
        return [{"referred_table": row.referenced_table} for row in rows if row.referenced_table]


def _name(type):
    return type.__class__.__name__
