"""What was erased from each table, as keyed digests, so that later loads leave it out."""

import secrets
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from etl_assets.engines.replies import Reply
from etl_assets.ledger.queries import LedgerPart
from etl_assets.project.types import Name

_GROUP = ("column_name", "salt")


class Erased(NamedTuple):
    """The values of one column whose rows were erased."""

    column: str
    key: bytes
    """A random one, and not `mask_key`, a change of which would let the rows come back."""
    digests: Sequence[str]
    hashed_by: str = ""
    """The sign of a `mask_key`, if these are the digests of the values' hashes by that key."""


def _grouped(rows: Sequence[Any]) -> list[Erased]:
    found = []
    for (column, salt), alike in groupby(rows, attrgetter(*_GROUP)):
        key, _, hashed_by = salt.partition(" ")
        found.append(Erased(column, bytes.fromhex(key), [row.digest for row in alike], hashed_by))
    return found


class Erasures(LedgerPart):
    """The erasures of each table. They outlast its rows, its loads and its place in the project."""

    def of(self, target: Name) -> list[Erased]:
        return self.ask(target).value

    def ask(self, target: Name) -> Reply[list[Erased]]:
        return self.ask_newest(self.tables.erasures, _GROUP, table_name=str(target)).then(_grouped)

    def add(
        self, target: Name, column: str, digest_by: Callable[[bytes], str], hashed_by: str = ""
    ) -> None:
        """Note one value, whose digest the function gives for a key. The table's lock is held."""
        alike = (e for e in self.of(target) if (e.column, e.hashed_by) == (column, hashed_by))
        known = next(alike, None)
        key = known.key if known else secrets.token_bytes(16)
        digest, salt = digest_by(key), f"{key.hex()} {hashed_by}".rstrip()
        if not (known and digest in known.digests):
            row = {"table_name": str(target), "column_name": column, "digest": digest, "salt": salt}
            with self.session.transaction():
                self.session.execute(self.tables.erasures.insert(), row)

    def tables_with_any(self) -> list[Name]:
        names = sa.select(self.tables.erasures.c.table_name).distinct()
        return [Name.parse(name) for (name,) in self.session.rows(names)]

    def copy(self, source: Name, target: Name) -> None:
        """Give a table that has no erasures those of another."""
        table = self.tables.erasures
        rows = self.session.rows(sa.select(table).where(table.c.table_name == str(source)))
        with self.session.transaction():
            for row in rows:
                self.session.execute(table.insert(), row._asdict() | {"table_name": str(target)})

    def lift(self, target: Name, column: str) -> int:
        """Forget the values of one column, and return how many there were."""
        table = self.tables.erasures
        own = (table.c.table_name == str(target), table.c.column_name == column)
        with self.session.transaction():
            clear = [e for e in self.of(target) if e.column == column and not e.hashed_by]
            self.session.execute(table.delete().where(*own))
        return sum(len(each.digests) for each in clear)
