"""An engine's third part: makes, fills and drops our own tables."""

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from etl_assets.engines.catalog import Catalog, StoredColumn
from etl_assets.engines.names import private_schema_of, require_short
from etl_assets.engines.session import Binds, Session
from etl_assets.project.types import Column, Name

Key = Sequence[str]


class EncodedRows(NamedTuple):
    """Whole rows, in a form that a database's bulk loader reads."""

    form: str
    data: memoryview
    rows: int


Rows = Iterable[pa.RecordBatch | EncodedRows]


@dataclass
class Staging(ABC):
    """The maker of our own tables, which are closed to readers."""

    session: Session
    catalog: Catalog

    @abstractmethod
    def write(
        self, name: Name, columns: Sequence[Column], key: Key, batches: Rows, streams: int = 1
    ) -> bool:
        """Create a table and fill it, repeated keys included, through up to so many connections.

        Return True if using several has hidden rows from snapshots older than the table.
        """

    def relay(
        self, source: Session, columns: Sequence[StoredColumn], sql: str, binds: Binds
    ) -> Generator[EncodedRows, None, None] | None:
        """Yield a query's rows as the source sends them, if `write` can take them so.

        They must be stored just as if they had been read. `columns` are the source's. A row
        beyond the limit for a row must come alone.
        """
        return None

    @abstractmethod
    def index_key(self, name: Name, key: Key) -> bool:
        """Index a staged table by its key. False if a key repeats."""

    @abstractmethod
    def analyze(self, name: Name, *, whole: bool = True, columns: Key | None = None) -> str | None:
        """Gather statistics, of these `columns` at least. Returns a warning if our user may not.

        Unless the `whole` table was replaced, the cost must not follow the table's size.
        """

    def columns(self, columns: Iterable[Column], key: Key) -> list[StoredColumn]:
        """Give the columns that `write` makes. A type may depend on the others, or on the key."""
        return [self.catalog.stored(column) for column in columns]

    def build(self, name: Name, sql: str, binds: Binds, key: Key) -> None:
        """Create a table, and fill it from a SELECT that runs inside the database."""
        self.session.ensure_schema(name.schema)  # on its own, or other loads would wait for it
        with self.session.transaction():
            self.session.execute(f"{self._creating(name)} as\n{sql}\n", binds)
            self.close_to_readers(name)

    def create(self, name: Name, columns: Iterable[StoredColumn], key: Key = ()) -> None:
        self.session.ensure_schema(name.schema)
        self._create(name, columns, key)

    def _create(self, name: Name, columns: Iterable[StoredColumn], key: Key) -> None:
        self.session.execute(f"{self._creating(name)} {self.definition(columns, key)}")
        self.close_to_readers(name)

    def _creating(self, name: Name) -> str:
        return f"create table {self.session.table(name)}"

    def definition(self, columns: Iterable[StoredColumn], key: Key) -> str:
        quote, parts = self.session.quote, []
        for column in columns:
            require_short(self.session, column.name)
            null = " not null" if column.required else ""
            parts.append(f"{quote(column.name)} {column.native}{null}")
        parts += [f"primary key ({quote(*key)})"] if key else []
        return f"({', '.join(parts)})"

    def drop_columns(self, name: Name, columns: Sequence[str]) -> None:
        for column in map(self.session.quote, columns):
            self.session.execute(f"alter table {self.session.table(name)} drop column {column}")

    def store_like(self, name: Name, target: Name, *, keeps_rows: bool) -> None:  # noqa: B027
        """Give staged columns the native types that the target's values need, among `natives`."""

    def collate_like(self, name: Name, target: Name, columns: Iterable[str]) -> None:  # noqa: B027
        """Have these columns compare as the target's do, where a join would not by itself."""

    def reset_grants(self, name: Name, like: Name | None = None) -> None:  # noqa: B027
        """Take back what the database grants on a new table, and give it those of another."""

    def close_to_readers(self, name: Name, *, admit_writers: bool = False) -> None:  # noqa: B027
        """Hide a table's rows from other users, whatever they are granted, now or later.

        Several loaders may share a ledger, so its tables `admit_writers`.
        """

    def overwrite_deleted(self) -> None:  # noqa: B027
        """Leave no deleted row in the database's files, where those are ours to write."""

    def drop(self, name: Name) -> None:
        """Drop one of our own tables. It raises rather than wait long for a lock."""
        with self.session.transaction():
            self.session.execute(f"drop table if exists {self.session.table(name)}")


def create_private_schema(session: Session) -> None:
    """Make the schema of `private_schema_of`, if there is to be one and it is missing."""
    schema = private_schema_of(session)
    exists = "select 1 from information_schema.schemata where schema_name = :name"
    statements = session.dialect.private_schema
    if not (schema and statements) or session.value(exists, name=schema):
        return
    options = []
    if statements.show_defaults:  # Its tables must get the same collation and encryption.
        home = session.quote(session.default_schema or "")
        shown = session.rows(statements.show_defaults.format(schema=home))[0][1]
        options = re.findall(r"/\*!\d+ DEFAULT [^*]*\*/", shown)
    for statement in statements.create:
        session.execute(statement.format(schema=session.quote(schema), options=" ".join(options)))


@contextmanager
def dropping(session: Session) -> Iterator[None]:
    """Let drops and the ledger's note of them share a commit, where that saves round trips."""
    shares = session.capabilities.batches_statements
    with session.batch(), session.transaction() if shares else nullcontext():
        yield
