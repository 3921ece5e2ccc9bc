"""PostgreSQL's staging tables, filled by binary COPY."""

import re
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import chain, islice

from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.names import shorten
from etl_assets.engines.postgres import copy, locks, reading, row_security
from etl_assets.engines.postgres.catalog import PostgresCatalog
from etl_assets.engines.postgres.rename import granting
from etl_assets.engines.postgres.rights import revoking
from etl_assets.engines.postgres.session import UNIQUE_VIOLATION, PostgresSession
from etl_assets.engines.session import Binds, Session
from etl_assets.engines.staging import EncodedRows, Key, Rows, Staging
from etl_assets.errors import DatabaseError
from etl_assets.project.types import Column, Name


class PostgresStaging(Staging):
    """Tables that are created and filled in one transaction, unless by several streams."""

    session: PostgresSession
    catalog: PostgresCatalog

    def write(
        self, name: Name, columns: Sequence[Column], key: Key, batches: Rows, streams: int = 1
    ) -> bool:
        session, table = self.session, self.session.table(name)
        pieces: Iterator[EncodedRows] = map(partial(copy.encoded, columns), batches)
        if streams > 1:  # No more than there are pieces, so a small table is still frozen.
            first = list(islice((piece for piece in pieces if piece.rows), streams))
            streams, pieces = len(first), chain(iter(first), pieces)
            del first
        session.ensure_schema(name.schema)  # on its own, or other loads would wait for it
        with session.batch(), session.transaction():
            self._create(name, self.columns(columns, key), ())
            if streams <= 1:
                copy.copy_in(session, name, pieces, freeze=True)
                return False
            session.execute(f"alter table {table} set (autovacuum_enabled = off)")
        copy.copy_in_streams(session, name, pieces, streams)
        # This also dates the table after its last row. The swap tells old snapshots by that date.
        session.execute(f"alter table {table} reset (autovacuum_enabled)")
        return True

    def _creating(self, name: Name) -> str:
        """Keep the table out of publications by leaving it unlogged. A crash then empties it."""
        kind = "unlogged table" if self.session.publications_taking(name.schema) else "table"
        return f"create {kind} {self.session.table(name)}"

    def relay(
        self, source: Session, columns: Sequence[StoredColumn], sql: str, binds: Binds
    ) -> Generator[EncodedRows, None, None] | None:
        """Relay all but intervals: an older server takes an infinite one for a long one."""

        def is_alike(column: StoredColumn) -> bool:
            if not column.type or column.type.element.name == "interval":
                return False
            # char(n) is sent as text without its padding, as it is read too.
            native = re.sub(r"^character(\(\d+\))$", r"character varying\1", column.native)
            return self.catalog.native(column.type) == (
                "text" if native == "character varying" else native
            )

        if isinstance(source, PostgresSession) and all(map(is_alike, columns)):
            return reading.unread(source, sql, binds, columns)
        return None

    def reset_grants(self, name: Name, like: Name | None = None) -> None:
        table = self.session.table(name)
        self.session.run_all(revoking(table, self.catalog.grants(name)))
        if like:
            given = [grant for grant in self.catalog.grants(like) if not grant.to_owner]
            self.session.run_all(granting(self.catalog, table, given, ()))

    def close_to_readers(self, name: Name, *, admit_writers: bool = False) -> None:
        if not admit_writers:
            self.reset_grants(name)
        row_security.close(self.session, name, admit_writers)

    def index_key(self, name: Name, key: Sequence[str]) -> bool:
        session = self.session
        index = session.quote(shorten(self.session, f"{name.table}_key"))
        on = f"{session.table(name)} ({session.quote(*key)})"
        try:
            session.execute(f"create unique index if not exists {index} on {on}")
        except DatabaseError as error:
            if error.code != UNIQUE_VIOLATION:
                raise
            return False
        return True

    def drop(self, name: Name) -> None:
        with self.session.batch(), self.session.transaction():
            locks.take(self.session, [f"drop table if exists {self.session.table(name)}"], 2.5)

    def analyze(self, name: Name, *, whole: bool = True, columns: Key | None = None) -> str | None:
        if not self.catalog.may_analyze(name):
            return f"our user may not analyze {name}, so its statistics are left to autovacuum."
        # Waiting until a tenth has changed keeps the cost in step with the rows loaded.
        due = (
            "select pg_stat_get_mod_since_analyze(oid) >= reltuples / 10 or relpages < 1000 "
            "and relkind = 'r' from pg_class where oid = @table"
        )
        if whole or self.catalog.ask(name, due)[0][0]:
            listed = f" ({self.session.quote(*columns)})" if columns else ""
            self.session.execute(f"analyze {self.session.table(name)}{listed}")
        return None
