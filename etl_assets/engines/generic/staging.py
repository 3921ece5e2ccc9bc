"""The generic engine's staging tables, filled by the driver's executemany."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from etl_assets.dialects import UNKNOWN
from etl_assets.engines import arrow
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.generic.catalog import GenericCatalog
from etl_assets.engines.generic.session import GenericSession
from etl_assets.engines.generic.types import sqlalchemy_type
from etl_assets.engines.mariadb import row_id
from etl_assets.engines.names import private_schema_of, shorten
from etl_assets.engines.postgres import row_security
from etl_assets.engines.session import Binds
from etl_assets.engines.staging import EncodedRows, Key, Rows, Staging, create_private_schema
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Column, ColumnType, Name

_INSERT_ROWS = 5000
_INSERT_BYTES = 8 << 20
"""With `_INSERT_ROWS`, the size of a piece that is small enough to hold as Python objects."""


class GenericStaging(Staging):
    """Staging tables that get an index on their key, and no constraint."""

    session: GenericSession
    catalog: GenericCatalog

    def columns(self, columns: Iterable[Column], key: Sequence[str]) -> list[StoredColumn]:
        return [self._fitted(column, key) for column in super().columns(columns, key)]

    def _fitted(self, column: StoredColumn, key: Sequence[str]) -> StoredColumn:
        """Give a key's column a type that an index can hold."""
        if column.name not in key or self.catalog.is_indexable(column):
            return column
        characters = (self.session.dialect.key_characters or 0) // len(key)
        if column.type == ColumnType("bytes"):
            return replace(column, native=f"VARBINARY({characters * 2})")
        return replace(column, native=self.catalog.native(ColumnType("varchar", characters)))

    def definition(self, columns: Iterable[StoredColumn], key: Key) -> str:
        parts = super().definition(columns, key)
        if key or not self.session.needs_primary_keys:
            return parts
        return f"({row_id.COLUMN}, {parts.removeprefix('(')}"

    def create(self, name: Name, columns: Iterable[StoredColumn], key: Key = ()) -> None:
        if name.schema == private_schema_of(self.session):  # `etl-assets test` opens no ledger.
            create_private_schema(self.session)
        super().create(name, columns, key)

    def write(
        self, name: Name, columns: Sequence[Column], key: Key, batches: Rows, streams: int = 1
    ) -> bool:
        with self.session.transaction():
            self.create(name, self.columns(columns, key))
        table = self.core_table(name, columns)
        for batch in batches:
            assert not isinstance(batch, EncodedRows), "this engine relays no rows"
            self._require_finite(batch)
            named = batch.rename_columns(table.columns.keys())
            for piece in arrow.pieces(named, _INSERT_BYTES, _INSERT_ROWS):
                self.session.execute(table.insert(), self._rows(piece))
        return False

    def _require_finite(self, batch: pa.RecordBatch) -> None:
        if self.session.dialect.stores_nan or self.session.dialect is UNKNOWN:
            return
        for name, values in zip(batch.schema.names, batch.columns, strict=True):
            if pa.types.is_floating(values.type) and pc.is_finite(values).false_count:
                raise EtlError.value_free(
                    f"column {name} holds NaN or an infinity, which this database cannot "
                    "store. Make those values NULL in the source."
                )

    def _rows(self, batch: pa.RecordBatch) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = batch.to_pylist()
        if not self.session.inlines_values:
            return rows
        return [{key: self.session.adapt(value) for key, value in row.items()} for row in rows]

    @staticmethod
    def core_table(name: Name, columns: Sequence[Column]) -> sa.Table:
        """Describe a table to SQLAlchemy, with keys that are fit to name binds."""
        parts = (
            sa.Column(column.name, sqlalchemy_type(column.type), key=f"c{number}", quote=True)
            for number, column in enumerate(columns)
        )
        return sa.Table(
            name.table, sa.MetaData(), *parts, schema=name.schema, quote=True, quote_schema=True
        )

    def build(self, name: Name, sql: str, binds: Binds, key: Sequence[str]) -> None:
        with self.session.users_sql(sql, binds) as runnable:
            self._build(name, runnable, binds, key)

    def _build(self, name: Name, sql: str, binds: Binds, key: Sequence[str]) -> None:
        session = self.session
        if session.dialect.sql.select_into:
            from etl_assets.engines.generic.queries import select_into  # sqlglot is slow to import

            session.ensure_schema(name.schema)
            session.execute(select_into(sql, session.table(name)), binds)
        elif session.needs_primary_keys:
            session.ensure_schema(name.schema)
            table_name = session.table(name)
            session.execute(f"create table {table_name} ({row_id.COLUMN}) as\n{sql}\n", binds)
        else:
            super().build(name, sql, binds, key)
        if not (key and session.dialect.key_characters and (table := self.catalog.describe(name))):
            return
        for column in table.loadable:
            if (fitted := self._fitted(column, key)) != column:  # A longer value is an error.
                quoted = session.quote(column.name)
                action = session.dialect.sql.loosen.format(column=quoted, type=fitted.native)
                session.execute(f"alter table {session.table(name)} {action}")

    def close_to_readers(self, name: Name, *, admit_writers: bool = False) -> None:
        if not self.catalog.has_row_security:
            return
        row_security.close(self.session, name, admit_writers)
        taking = (
            "select pubname from pg_publication_tables where (schemaname, tablename) = (:s, :t)"
        )
        if publication := self.session.value(taking, s=name.schema, t=name.table):
            raise EtlError.value_free(
                f"the publication {publication} would send unpublished rows to its subscribers. "
                "Give the connection engine: auto, which keeps them out."
            )

    def index_key(self, name: Name, key: Sequence[str]) -> bool:
        """Count repeated keys, since drivers differ in how they refuse a unique index."""
        index = index_on(name, shorten(self.session, f"{name.table}_key"), key)
        table = self.catalog.describe(name)
        if (
            table
            and index.name not in table.indexes
            and all(self.catalog.is_indexable(c) for c in table.loadable if c.name in key)
        ):
            self.session.execute(sa.schema.CreateIndex(index))
        groups = (
            f"select 1 as one from {self.session.table(name)} group by {self.session.quote(*key)}"
        )
        return not self.session.value(f"select count(*) from ({groups} having count(*) > 1) g")

    def drop(self, name: Name) -> None:
        session = self.session
        if self.catalog.is_taken(name):
            with nullcontext() if session.connection.in_transaction() else session.impatient():
                session.execute(f"drop table {session.table(name)}")

    def analyze(self, name: Name, *, whole: bool = True, columns: Key | None = None) -> str | None:
        template = self.session.dialect.sql.analyze
        try:
            if whole and template:
                self.session.execute(template.format(table=self.session.table(name)))
        except DatabaseError as error:
            if error.transient:
                raise
            return f"the statistics of {name} are left to the database: {error}"
        return None


def index_on(table: Name, name: str, columns: Sequence[str]) -> sa.Index:
    parts = [sa.Column(column, sa.Integer, quote=True) for column in columns]  # Any type will do.
    sa.Table(table.table, sa.MetaData(), *parts, schema=table.schema, quote=True, quote_schema=True)
    return sa.Index(name, *parts, quote=True)
