"""DuckDB's staging tables, which DuckDB fills from Arrow's batches by itself."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.duckdb import rewriting
from etl_assets.engines.duckdb.catalog import DuckdbCatalog
from etl_assets.engines.duckdb.session import DuckdbSession
from etl_assets.engines.duckdb.values import insertable
from etl_assets.engines.names import PREFIX
from etl_assets.engines.session import Binds
from etl_assets.engines.staging import Key, Rows, Staging
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Column, Name

_ROW_GROUP = 122_880
"""A transaction of so many rows writes them once. A smaller one writes them to the log too."""
_MOST_BYTES = 64 << 20
_INDEX_BYTES = 100
"""The memory to reckon with for each row of an index that is being made, beside its text."""
_UNINDEXABLE = re.compile(r"^(INTERVAL|STRUCT|MAP|UNION|VARIANT)|\]$")


class DuckdbStaging(Staging):
    """Tables that are filled by many short transactions, between which others get the file."""

    session: DuckdbSession
    catalog: DuckdbCatalog

    def write(
        self, name: Name, columns: Sequence[Column], key: Key, batches: Rows, streams: int = 1
    ) -> bool:
        self.create(name, self.columns(columns, key))
        inserting: Future[None] | None = None
        with ThreadPoolExecutor(1, "etl-assets insert") as thread:  # The source reads on meanwhile.
            for group in _row_groups(columns, batches):
                if inserting:
                    inserting.result()
                inserting = thread.submit(self._insert, name, group)
        if inserting:
            inserting.result()
        return False

    def _insert(self, name: Name, rows: pa.Table) -> None:
        session = self.session
        with session.connected() as connection:
            # Several chunks would go to several threads, each of which writes a part of a row
            # group. The next checkpoint would then write the whole table again.
            connection.register("_etl_rows", rows.combine_chunks())
            session.execute(f"insert into {session.table(name)} from _etl_rows")
            connection.unregister("_etl_rows")

    def definition(self, columns: Iterable[StoredColumn], key: Key) -> str:
        columns = list(columns)
        is_plain = not any(_UNINDEXABLE.search(c.native) for c in columns if c.name in key)
        return super().definition(columns, key if is_plain else ())

    def can_index(self, name: Name, key: Key) -> bool:
        """Whether an index takes these columns' types, and fits in memory, as it must."""
        session = self.session
        natives = dict(self.catalog.about(name, "columns", "column_name, data_type"))
        if any(_UNINDEXABLE.search(natives.get(column, "")) for column in key):
            return False
        texts = [f"strlen({session.quote(c)})" for c in key if natives.get(c) == "VARCHAR"]
        sql = (
            f"select coalesce(sum({' + '.join([str(_INDEX_BYTES), *texts])}), 0) < "
            f"parse_formatted_bytes(current_setting('memory_limit')) from {session.table(name)}"
        )
        return bool(session.value(sql))

    def build(self, name: Name, sql: str, binds: Binds, key: Key) -> None:
        """Make a column of bare NULLs text. In its own type it could never hold a value."""
        session = self.session
        session.ensure_schema(name.schema)
        with session.transaction():
            super().build(name, session.exact_sql(sql, binds), binds, key)
            for column, native in self.catalog.about(name, "columns", "column_name, data_type"):
                if native == '"NULL"':
                    table, label = session.table(name), session.quote(column)
                    session.execute(f"alter table {table} alter {label} type varchar")

    def index_key(self, name: Name, key: Key) -> bool:
        session, found = self.session, self.catalog.describe(name)
        table, names = session.table(name), session.quote(*key)
        if not found or found.key == tuple(key):
            return True
        # A key can never be dropped, and keeps a column of our own from being dropped. And a
        # failure would undo the caller's transaction. Joins need no index here.
        is_final = not (found.key or any(column.startswith(PREFIX) for column in found.columns))
        if not is_final or session.connection.in_transaction() or not self.can_index(name, key):
            return not session.rows(
                f"select 1 from {table} group by {names} having count(*) > 1 limit 1"
            )
        try:
            session.execute(f"alter table {table} add primary key ({names})")
        except DatabaseError as error:
            if error.code != "Constraint":
                raise
            return False
        return True

    def drop(self, name: Name) -> None:
        """Drop a table, and the sequence that gives the ids of one of the ledger's."""
        session = self.session
        with session.transaction():
            super().drop(name)
            if name.table in ("_etl_loads", "_etl_tasks"):
                sequence = session.table(Name(name.schema, f"{name.table}_id"))
                session.execute(f"drop sequence if exists {sequence}")

    def analyze(self, name: Name, *, whole: bool = True, columns: Key | None = None) -> str | None:
        """Do nothing, since DuckDB keeps its statistics as it writes."""
        return None

    def overwrite_deleted(self) -> None:
        rewriting.write_anew(self.session)


def _row_groups(columns: Sequence[Column], batches: Rows) -> Iterator[pa.Table]:
    """Gather batches into row groups."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    names = [f"c{place}" for place in range(len(columns))]
    for batch in batches:
        assert isinstance(batch, pa.RecordBatch), "nothing is relayed to this engine"
        held.append(pa.record_batch(list(map(insertable, columns, batch.columns)), names))
        rows, size = rows + len(batch), size + batch.nbytes
        while rows >= _ROW_GROUP or size >= _MOST_BYTES:
            gathered = pa.Table.from_batches(held)
            yield gathered[:_ROW_GROUP]
            rest = gathered[_ROW_GROUP:]
            held, rows, size = rest.to_batches(), len(rest), rest.nbytes if len(rest) else 0
    if rows:
        yield pa.Table.from_batches(held)
