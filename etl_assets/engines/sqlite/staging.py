"""SQLite's staging tables, filled by INSERTs of many rows."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from etl_assets.dialects import MOST_BINDS
from etl_assets.engines.catalog import StoredColumn, StoredTable
from etl_assets.engines.names import work_name
from etl_assets.engines.session import Binds
from etl_assets.engines.sqlite import decimals, queries
from etl_assets.engines.sqlite.session import SqliteSession
from etl_assets.engines.sqlite.values import has_text_affinity, stored_values
from etl_assets.engines.staging import Key, Rows, Staging
from etl_assets.engines.waiting import attempts
from etl_assets.errors import DatabaseError, EtlError
from etl_assets.project.types import Column, ColumnType, Name


class SqliteStaging(Staging):
    """Tables that are created with their key, which SQLite cannot add later."""

    session: SqliteSession

    def write(
        self, name: Name, columns: Sequence[Column], key: Key, batches: Rows, streams: int = 1
    ) -> bool:
        """Commit each batch by itself, so that a slow source never holds the write lock."""
        stored = [self.catalog.stored(column) for column in columns]
        with self.session.transaction():
            self.create(name, stored, key)
        with (
            self.session.provisional(),
            self.session.pragmas(cache_size=-65536, wal_autocheckpoint=16384),
        ):
            for batch in batches:
                values = self._values(name, stored, batch)
                try:
                    self._insert(name, values)
                except DatabaseError as error:
                    if error.code != "SQLITE_CONSTRAINT_PRIMARYKEY":
                        raise
                    self.recreate(name, stored, key=())
                    self._insert(name, values)
        return False

    def _values(
        self, name: Name, stored: list[StoredColumn], batch: pa.RecordBatch
    ) -> list[list[object]]:
        """Give a batch's columns as values. One that brings its first long decimal becomes text."""
        arrays, long = batch.columns, []
        for place, column in enumerate(stored):
            if decimals.holds_floats(column.native):
                if (floats := decimals.floats_of(arrays[place])) is None:
                    stored[place] = decimals.as_text(column)
                    long.append(column.name)
                else:
                    arrays[place] = floats
        self._keep_as_text(name, long)
        return [stored_values(array) for array in arrays]

    def _keep_as_text(self, name: Name, names: Collection[str]) -> None:
        if names and (table := self.catalog.describe(name)):
            columns = [decimals.as_text(c) if c.name in names else c for c in table.loadable]
            self.recreate(name, columns, table.key)

    def store_like(self, name: Name, target: Name, *, keeps_rows: bool) -> None:
        """Make staged decimals text where the table keeps long ones, or is to get text."""
        staged = self.catalog.describe(name)
        columns = staged.loadable if staged else []
        floats = [column.name for column in columns if decimals.holds_floats(column.native)]
        current = self.catalog.describe_relation(target) if floats else None
        if not current or current.is_view:
            return
        texts = []
        for column in (current.columns[each] for each in floats if each in current.columns):
            if decimals.holds_text(column.native) or (column.type and column.type.is_integer):
                if keeps_rows and self._has_long(self.session.table(target), column.name):
                    texts.append(column.name)
            elif has_text_affinity(column.native) and not self.is_ours(current):
                texts.append(column.name)
        self._keep_as_text(name, texts)

    def _has_long(self, rows: str, column: str) -> bool:
        is_long = decimals.is_long(self.session.quote(column))
        return bool(self.session.value(f"select 1 from {rows} where {is_long} limit 1"))

    def _has_more_places(self, rows: str, column: StoredColumn) -> bool:
        if not (column.type and column.type.size):
            return False
        value = f"({self.session.quote(column.name)} + 0.0)"
        where = decimals.has_more_places(value, column.type.scale)
        return bool(self.session.value(f"select 1 from {rows} where {where} limit 1"))

    def _insert(self, name: Name, columns: list[list[object]]) -> None:
        """Insert many rows with each statement, which halves the cost of each."""
        width, count = len(columns), len(columns[0])
        together = max(1, min(MOST_BINDS // width, 32))
        flat: list[object] = [None] * (width * count)
        for position, values in enumerate(columns):
            flat[position::width] = values
        rest = flat[(count - count % together) * width :]
        row = f"({', '.join('?' * width)})"
        # OR FAIL spares each statement an undo journal of its own. The transaction is undone.
        insert = f"insert or fail into {self.session.table(name)}"
        with self.session.transaction(), self.session.translating():
            for rows, values in ((together, flat), (1, rest)):
                sql = f"{insert} values {', '.join([row] * rows)}"
                # zip leaves out the values that do not fill a statement.
                self.session.raw.executemany(
                    sql, zip(*[iter(values)] * (rows * width), strict=False)
                )

    def recreate(self, name: Name, columns: Sequence[StoredColumn], key: Sequence[str]) -> None:
        """Give a table another definition, which ALTER cannot. Its indexes and triggers go."""
        session, spare = self.session, work_name(self.session, "spare")
        before = self.catalog.describe(name)
        values = []
        for column in columns:
            value = session.quote(column.name)
            is_retyped = before and before.columns[column.name].native != column.native
            values.append(decimals.converted(value, column) if is_retyped else value)
        names = ", ".join(values)
        with session.pragmas(legacy_alter_table="on"), session.transaction():
            session.execute(f"alter table {session.table(name)} rename to {session.table(spare)}")
            self.create(name, columns, key)
            session.execute(
                f"insert into {session.table(name)} select {names} from {session.table(spare)}"
            )
            self.drop(spare)

    def build(self, name: Name, sql: str, binds: Binds, key: Sequence[str]) -> None:
        """Leave a column with no values untyped. As text it would turn a later 10 into '10'."""
        with (
            queries.evaluated(self.session, sql, binds, keeps_scales=True) as evaluated,
            self.session.transaction(),
        ):
            rows, columns, untyped = evaluated
            stored, values = [], []
            for column in map(self.catalog.stored, columns):
                value = self.session.quote(column.name)
                if column.name in untyped:
                    column = StoredColumn(column.name, "", None, False)
                elif decimals.holds_floats(column.native):
                    if self._has_long(rows, column.name):
                        column = decimals.as_text(column)
                    elif self._has_more_places(rows, column):  # A UNION has its first part's type.
                        column = self.catalog.stored(Column(column.name, ColumnType("double")))
                    value = decimals.converted(value, column)
                stored.append(column)
                values.append(value)
            self.create(name, stored)
            self.session.execute(
                f"insert into {self.session.table(name)} select {', '.join(values)} from {rows}"
            )

    def index_key(self, name: Name, key: Sequence[str]) -> bool:
        table = self.catalog.describe(name)
        if table and table.key != tuple(key):
            columns = [replace(c, required=c.required or c.name in key) for c in table.loadable]
            try:
                self.recreate(name, columns, key)
            except DatabaseError as error:
                if not error.code.startswith("SQLITE_CONSTRAINT"):
                    raise
                return False
        return True

    def drop(self, name: Name) -> None:
        """Name `main`, since in an environment a bare name may lead to production's file."""
        super().drop(Name("main", name.table))

    def overwrite_deleted(self) -> None:
        """Write the file anew, and empty its log once no reader needs that."""
        session = self.session
        session.when_free("vacuum")
        tries = attempts(session.stop, dt.timedelta(seconds=30))
        if all(session.value("pragma main.wal_checkpoint(truncate)") for _ in tries):
            raise EtlError.value_free(
                f"a reader keeps the deleted rows in {session.file.name}. End its transaction."
            )

    def is_ours(self, table: StoredTable) -> bool:
        """Whether a table's definition holds nothing but what `create` writes."""
        sql = "select sql from sqlite_master where type = 'table' and name = :name collate nocase"
        ours = self.definition(table.columns.values(), table.key)
        return bool(self.session.value(sql, name=table.name.table).endswith(f" {ours}"))

    def analyze(self, name: Name, *, whole: bool = True, columns: Key | None = None) -> str | None:
        """Analyze within a limit, which bounds only what is read of an index."""
        if whole or ((table := self.catalog.describe(name)) and table.indexes):
            with self.session.pragmas(analysis_limit=1000), self.session.transaction():
                self.session.execute(f"analyze {self.session.table(name)}")
        return None
