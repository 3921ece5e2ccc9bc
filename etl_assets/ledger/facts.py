"""What the ops of one load tell each other. What a table is made from is in `provenance`."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec
import sqlalchemy as sa

from etl_assets.dialects import MOST_BINDS
from etl_assets.engines.replies import Reply
from etl_assets.engines.session import Session
from etl_assets.ledger.loads import Load
from etl_assets.ledger.queries import LedgerPart, now
from etl_assets.ledger.state import State
from etl_assets.ledger.tables import Tables
from etl_assets.project.types import Name


class Hold(msgspec.Struct, frozen=True):
    """What the approval of a held load needs."""

    unit: dict[str, int]
    """The load of each table that is published with it, its own included."""
    failing: dict[str, list[str]]
    """The checks that stopped those tables."""
    after: int | None
    """The publication with which it was compared."""
    until: dt.datetime
    bytes: int | None
    alter: bool
    """Whether its run had --alter for the table."""


class Signature(msgspec.Struct, frozen=True):
    """Who has decided on a load, and why."""

    by: str
    reason: str
    login: str | None = None
    """The system's user who gave the command. Unlike `by`, it is not chosen."""
    at: dt.datetime | None = None


class Erasure(msgspec.Struct, frozen=True):
    """That rows were erased from a table, or that those erased by a column may load again."""

    column: str
    rows: int
    """How many of them were published."""
    is_lifted: bool = False


class Derivation(msgspec.Struct, frozen=True):
    """The published rows against which an incremental load's outcome was worked out."""

    after: int | None
    is_first: bool
    full: bool


class TombstoneTable(msgspec.Struct, frozen=True):
    """A work table of what was deleted, which one load hands on to the next."""

    made_by: int
    natives: dict[str, str]
    """The types of its key's columns and of its `latest`."""
    has_written: bool = False
    """Whether this load has added to it."""
    is_erased: bool = False
    """Whether an erasure has taken its last row."""


class Rebuilding(msgspec.Struct, frozen=True):
    """Why a load builds an incremental table from nothing."""

    reason: str
    is_asked: bool = False
    undoes: bool = False
    """Whether it follows a rollback."""
    keeps_past: bool = False
    """Whether it only brings the current versions of a history in line."""
    lacks: str | None = None
    """A file that the table was loaded from, and that the rebuild has not read."""
    unmasked: tuple[str, ...] = ()
    """The columns of a history's past that were computed from values which are now masked."""
    is_of_vars: bool = False
    """Whether a var or a variable has changed, in its own definition or in an input's."""
    purges: bool = False
    """Whether values were masked or erased above it."""


class Facts(msgspec.Struct, frozen=True, omit_defaults=True):
    """The facts of one load. Each is a row of the ledger, and None if it is not stored."""

    project: str | None = None
    """The name of the project that made it, since projects may share a ledger."""
    held: Hold | None = None
    approval: Signature | None = None
    discard: Signature | None = None
    rollback: Signature | None = None
    """Of the load that a rollback is."""
    forward_only: Signature | None = None
    """Who had it leave the published rows as they are, although they are out of date."""
    overrides: list[str] | None = None
    """Those of --accept, --alter and --rewind with which it was published."""
    erasure: Erasure | None = None
    """Of the load that stands for an erasure, and publishes nothing."""
    signature: Signature | None = None
    """Who gave those options, or erased."""
    rebuilt: Rebuilding | None = None
    left_empty: bool | None = None
    """Whether the table had no row once it was published."""
    basis: Derivation | None = None
    changes: dict[str, Any] | None = None
    """Of a partial publication: its `counts`, and what `undo.describe` gave."""
    kept: int | None = None
    """The rows of its previous copy, where a crash of the server could empty that."""
    whole_copy: int | None = None
    """The rows of the whole table's copy, which it made before dropping or retyping a column."""
    has_scratch: bool | None = None
    """Whether it has used the tables of `derived_names`, although its mode may need none."""
    restores: int | None = None
    """The load whose rows a rollback has brought back."""
    measures: dict[str, float] | None = None
    """Its figures, from which later loads learn what is usual."""
    source_keys: dict[str, int] | None = None
    """The `count` of the source's keys that are staged beside its rows."""
    snapshot: str | None = None
    """The snapshot of its source in which it found nothing new."""
    tombstones: dict[str, TombstoneTable] | None = None
    """Those of its deleted keys and of its emptied groups."""
    replaces_files: bool | None = None
    """Whether the published rows of some of its files give way."""
    unanalyzed: bool | None = None
    """Whether our user lacked the right to analyze the table."""


class PrivateFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    """The facts that may quote a load's rows. They last until it is published or dropped."""

    verdicts: list[dict[str, Any]] | None = None
    """Those given while its rows passed or, once it is held, all of them."""
    set_aside: dict[str, str] | None = None
    """Each file that it left out, with the reason."""
    set_aside_in_alert: dict[str, str] | None = None


F = TypeVar("F", Facts, PrivateFacts)


class FactTable(LedgerPart, Generic[F]):
    """Stores and reads one kind of facts."""

    def __init__(self, session: Session, tables: Tables, table: sa.Table, kind: type[F]) -> None:
        super().__init__(session, tables)
        self._table = table
        self._kind: type[F] = kind

    def store(self, load_id: int, facts: F) -> None:
        """Store those that are not None, in place of what the load had under their names."""
        rows = [
            {"load_id": load_id, "name": name, "value": json.dumps(value)}
            for name, value in msgspec.to_builtins(facts, enc_hook=str.__str__).items()
        ]
        if rows:
            with self.session.batch(), self.session.transaction():
                self.session.execute(_removal(self._table), rows)
                self.session.execute(self._table.insert(), rows)

    def of(self, load_id: int) -> F:
        return self.ask(load_id).value

    def ask(self, load_id: int) -> Reply[F]:
        reply = self.ask_newest(self._table, (), load_id=load_id)
        values = reply.then(lambda rows: {row.name: json.loads(row.value) for row in rows})
        return values.then(lambda found: msgspec.convert(found, self._kind))

    def having(self, names: str | Sequence[str], load_ids: Sequence[int]) -> dict[int, F]:
        """Read just one fact or a few, for each of these loads that has any of them."""
        table, found = self._table, defaultdict[int, dict[str, Any]](dict)
        wanted = table.c.name.in_([names] if isinstance(names, str) else names)
        for start in range(0, len(load_ids), MOST_BINDS):
            among = table.c.load_id.in_(load_ids[start : start + MOST_BINDS])
            for row in self.session.rows(table.select().where(wanted, among)):
                found[row.load_id][row.name] = json.loads(row.value)
        return {id: msgspec.convert(values, self._kind) for id, values in found.items()}

    def forget(self, load: Load) -> None:
        self.session.execute(self._table.delete().where(self._table.c.load_id == load.id))

    def expire(self, target: Name, keep: dt.timedelta) -> None:
        """Delete those of old loads that never had a staging table, with which they would go."""
        loads, table = self.tables.loads.c, self._table
        is_over = sa.exists().where(
            loads.id == table.c.load_id,
            loads.table_name == str(target),
            loads.staging_table.is_(None),
            loads.state != State.HELD.value,
            loads.started_at < now() - keep,
        )
        self.session.execute(table.delete().where(is_over))


@lru_cache(maxsize=16)
def _removal(table: sa.Table) -> sa.Executable:
    return table.delete().where(*(each == sa.bindparam(each.name) for each in table.primary_key))
