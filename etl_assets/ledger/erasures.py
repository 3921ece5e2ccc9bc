"""What was erased from each table, as keyed digests, so that later loads leave it out."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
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
    kind: str = ""
    """The kind of type that the values had, if that was noted."""
    source: str = ""
    """The `source_digest` that the table had, if that was noted."""
    field: str = ""
    """The field of the source that the column read, if that was noted. Each confirmed one
    stands on a line before it."""

    @property
    def fields(self) -> list[str]:
        return self.field.split("\n") if self.field else []


def digests_in(erased: Iterable[Erased]) -> set[str]:
    return {digest for each in erased for digest in each.digests}


def values_in(erased: Iterable[Erased]) -> int:
    """Count the erased values. Their hashes by a `mask_key` are the same values again."""
    return len(digests_in(each for each in erased if not each.hashed_by))


def beyond(erased: Iterable[Erased], held: Iterable[Erased]) -> list[Erased]:
    """Keep the erased values that `held` lacks."""
    known = digests_in(held)
    rest = (e._replace(digests=[d for d in e.digests if d not in known]) for e in erased)
    return [each for each in rest if each.digests]


def _grouped(rows: Sequence[Any]) -> list[Erased]:
    digests = defaultdict(list)
    for row in rows:
        notes = (row.hashed_by or "", row.kind or "", row.source or "", row.field or "")
        digests[row.column_name, row.salt, notes].append(row.digest)
    return [
        Erased(column, bytes.fromhex(salt), alike, *notes)
        for (column, salt, notes), alike in digests.items()
    ]


@lru_cache(maxsize=16)
def _names_in(table: sa.Table) -> sa.Executable:
    return sa.select(table.c.table_name).distinct()


class Erasures(LedgerPart):
    """The erasures of each table. They outlast its rows, its loads and its place in the project."""

    def of(self, target: Name) -> list[Erased]:
        return self.ask(target).value

    def ask(self, target: Name) -> Reply[list[Erased]]:
        return self.ask_newest(self.tables.erasures, _GROUP, table_name=str(target)).then(_grouped)

    def add(
        self,
        target: Name,
        column: str,
        digest_by: Callable[[bytes], str],
        hashed_by: str = "",
        **notes: str,
    ) -> None:
        """Note one value, whose digest the function gives for a key. The table's lock is held.

        `notes` are the further fields of `Erased`.
        """
        known = [e for e in self.of(target) if (e.column, e.hashed_by) == (column, hashed_by)]
        key = known[0].key if known else secrets.token_bytes(16)
        if not any(digest_by(each.key) in each.digests for each in known):
            row = {"table_name": str(target), "column_name": column, "digest": digest_by(key)}
            row |= {"salt": key.hex(), "hashed_by": hashed_by, **notes}
            with self.session.transaction():
                self.session.execute(self.tables.erasures.insert(), row)

    def ask_tables(self) -> Reply[list[Name]]:
        """Ask for the tables that have any."""
        reply = self.session.ask(_names_in(self.tables.erasures))
        return reply.then(lambda rows: [Name.parse(name) for (name,) in rows])

    def put(self, target: Name, erased: Iterable[Erased]) -> None:
        """Give a table those of these erasures that it lacks. They keep their keys and digests."""
        with self.session.transaction():
            for each in (new for one in erased for new in beyond([one], self.of(target))):
                row = {"table_name": str(target), "column_name": each.column, "kind": each.kind}
                row |= {"salt": each.key.hex(), "hashed_by": each.hashed_by}
                row |= {"source": each.source, "field": each.field}
                for digest in each.digests:
                    self.session.execute(self.tables.erasures.insert(), row | {"digest": digest})

    def confirm(self, target: Name, erased: Erased, field: str) -> None:
        """Let these values be known by another field. The last one stays, for other branches."""
        table = self.tables.erasures
        own = (table.c.table_name == str(target), table.c.column_name == erased.column)
        both = "\n".join(dict.fromkeys([field, *erased.fields[:1]]))
        with self.session.transaction():
            change = table.update().where(*own, table.c.field == erased.field)
            self.session.execute(change.values(field=both))

    def settle(self, name: Name) -> None:
        """Note that no further table is to ask for these erasures, unless theirs loads again."""
        settled = {"settled_load": self._load(sa.func.max, name)}
        self.change(self.tables.erasures, settled, table_name=str(name))

    def is_settled(self, name: Name) -> bool:
        rows = self.newest(self.tables.erasures, _GROUP, table_name=str(name))
        loads = [row.settled_load for row in rows if row.settled_load is not None]
        return bool(loads) and max(loads) >= self._load(sa.func.max, name)

    def first_load(self, name: Name) -> int:
        return self._load(sa.func.min, name)

    def _load(self, extreme: Any, name: Name) -> int:
        """Give the id of a table's first or last load, or 0."""
        load = self.tables.loads.c
        query = sa.select(extreme(load.id)).where(load.table_name == str(name))
        return int(self.session.value(query) or 0)

    def lift(self, target: Name, column: str) -> int:
        """Forget the values of one column, and return how many there were."""
        table = self.tables.erasures
        own = (table.c.table_name == str(target), table.c.column_name == column)
        with self.session.transaction():
            count = values_in(each for each in self.of(target) if each.column == column)
            self.session.execute(table.delete().where(*own))
        return count
