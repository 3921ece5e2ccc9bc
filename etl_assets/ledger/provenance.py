"""The one record of what a table is made from.

A load stores its record before the swap, and the record takes effect with the row of its
publication, so it commits with the table's rows. A rollback stores the earlier record again.
"""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from etl_assets.engines.replies import Reply
from etl_assets.ledger.publications import Publication, publication_of
from etl_assets.ledger.queries import LedgerPart
from etl_assets.project.types import Name


class Definition(msgspec.Struct, frozen=True):
    """Digests of what the project says about a table."""

    keys: str
    """Of its keys in the project file, and its source's SQL."""
    files: str | None = None
    """Of the other files that those name. None if it names none, or the ledger was not told."""
    vars: str | None = None
    """Of the vars that it uses, and its checks' SQL. A value may be a secret, so none is stored."""
    rows: dict[str, str] | None = None
    """Of each part that decides its rows. None if the ledger was not told."""
    order: str | None = None
    """Of the order of its columns, on which a reader may count. None before format 5."""
    key_types: str | None = None
    """Of what spells the values by which rows are matched. None before format 5."""


class Restatement(msgspec.Struct, frozen=True):
    """A load that may have changed any earlier row, which outdates what is built on them."""

    load: int
    run_id: str
    undoes: bool = False
    """Whether it was needed because of a rollback."""
    is_of_vars: bool = False
    """Whether it was needed because a var or a variable had changed."""


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """One publication of a table that a load has read, with some of that table's record."""

    identity: str
    load: int
    origin: int | None = None
    """The newest of its loads whose rows may have been read."""
    restated: Restatement | None = None
    last_rollback: int | None = None
    last_purge: int | None = None
    pending_since: float | None = None
    is_hidden: bool = False
    """Whether the project's files do not show this read, as of a table behind a database's view."""


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    """When a load has read its source, in Unix time, and what it may have missed there."""

    began: float
    ended: float
    pending_since: float | None = None
    """The start of the oldest transaction that was open, at its source or at its inputs' own."""
    open: dict[str, float] | None = None
    """The start of each one at its source. None if that has none, or does not show them."""


class CursorState(msgspec.Struct, frozen=True):
    """What a load's cursor was, and where a later one may have to go back to."""

    column: str
    resumed_from: Any
    left_rows: bool
    """Whether some of its rows were rejected, and so must be read again."""
    marks: list[tuple[float, Any]]
    """The ends of earlier reads, each with the table's greatest value after it."""


class Content(msgspec.Struct, frozen=True):
    """Digests of all the files that a load has read."""

    versions: str
    """Of their names, and of what their store changes whenever it changes one."""
    bytes: str


class Snapshot(msgspec.Struct, frozen=True):
    """The moment of another database at which a load has read it."""

    id: str
    taken_at: float


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a table is made from, once one load has been published."""

    load: int | None = None
    """The load that was the last to write these rows. None if they are older than the ledger."""
    previous: int | None = None
    """The `load` of the record that stood before, through which earlier files and periods count."""
    started_from: int | None = None
    """The publication that stood when the load began. It may be a rollback."""
    identity: str = ""
    """The run that made the table. Another tells that it, or its ledger, was made anew."""
    is_first: bool = False
    """Whether it began from nothing, so that the table holds nothing of any earlier load."""
    had_rows: bool = False
    """Whether it adds to rows that were there when it began."""
    overlapped: bool = False
    """Whether another load was published while this one was under way."""
    restated: Restatement | None = None
    last_rollback: int | None = None
    last_purge: int | None = None
    """The last load that took values out of it for good: by a mask or an erasure, here or above."""
    kept_since: int | None = None
    """The load before which no version may be kept, since it may hold such values."""
    last_lift: int | None = None
    """The load by which erased rows were last let in again. Rows from before it lack those."""
    masks: dict[str, str] = {}
    """The mask of each column that has one, as `noted_masks` spells it."""
    forward_only: int | None = None
    """The last load that left earlier rows as they were, on purpose."""
    definition: Definition | None = None
    vars: dict[str, str] = {}
    """A digest of each var that its source has read."""
    stated_vars: str | None = None
    """A digest of what the project says of those, whatever the run was given."""
    fields: dict[str, list[str]] | None = None
    """The `Term` of each column, and after it another one that earlier rows may have had.

    None for a view, a dbt model, and before format 5."""
    inputs: dict[str, Input] = {}
    """By name, the tables of the project that its rows are made from."""
    tasks: dict[str, Input] = {}
    """By name, the tasks whose output its rows are made from."""
    reading: Reading | None = None
    cursor: CursorState | None = None
    recipe: str | None = None
    """A digest of the definition, date and inputs, if they and `content` decide its rows."""
    content: Content | None = None
    position: dict[str, Any] = {}
    """What its source has noted for the next load, such as dlt's state or a table's columns."""
    snapshot: Snapshot | None = None
    text_types: dict[str, str] = {}
    """The columns whose type a database may keep as text or, for `timestamptz`, with no zone."""
    has_text_types: bool = True
    """False if the load is from before format 3, which did not note those."""
    view: str | None = None
    """The SELECT of a view."""

    def following(self, standing: "Provenance | None", adds: bool, run_id: str) -> "Provenance":
        """Link this record to the one that stands. Unless it `adds` to that, it is the first."""
        before = standing or Provenance()
        return msgspec.structs.replace(
            self,
            previous=before.load,
            identity=before.identity if adds and before.identity else run_id,
            is_first=not adds,
            last_rollback=before.last_rollback,
        ).with_purges_of(before)

    def with_purges_of(self, other: "Provenance") -> "Provenance":
        """Take over the purges of another record of the table. Not even a rollback undoes them."""
        return msgspec.structs.replace(
            self,
            last_purge=max(self.last_purge or 0, other.last_purge or 0) or None,
            kept_since=max(self.kept_since or 0, other.kept_since or 0) or None,
            last_lift=max(self.last_lift or 0, other.last_lift or 0) or None,
        )

    def as_input(self, publication: int) -> Input:
        """Describe the table, for the record of a load that reads this publication of it."""
        pending_since = self.reading.pending_since if self.reading else None
        return Input(
            self.identity,
            publication,
            self.load,
            self.restated,
            self.last_rollback,
            self.last_purge,
            pending_since,
        )


class Provenances(LedgerPart):
    """The record of each load."""

    def store(self, load_id: int, record: Provenance) -> None:
        table = self.tables.provenance
        with self.session.batch(), self.session.transaction():
            self.session.execute(table.delete().where(table.c.load_id == load_id))
            self.session.execute(table.insert(), row_of(load_id, record))

    def of(self, load_id: int) -> Provenance | None:
        """Read a load's record. One that has staged nothing has none."""
        return first_record(self.newest(self.tables.provenance, (), load_id=load_id))

    def of_published(self, target: Name) -> dict[int, Provenance]:
        """Read the record of each of the table's publications, by its load."""
        rows = self.newest(self.tables.published_provenance, (), table_name=str(target))
        return {row.load_id: _parsed(row) for row in rows}

    def standing(self, target: Name) -> Provenance | None:
        """Read the record of the table's last publication."""
        return self.ask_standing(target).value

    def ask_standing(self, target: Name) -> Reply[Provenance | None]:
        return self._last(target).then(first_record)

    def as_input(self, target: Name) -> tuple[Input, Provenance] | None:
        """Name the table's last publication, for a load that reads it, and give its record."""
        rows = self._last(target).value
        record = first_record(rows)
        return (record.as_input(rows[0].load_id), record) if record else None

    def _last(self, target: Name) -> Reply[Sequence[Any]]:
        joined = self.tables.published_provenance
        return self.ask_newest(joined, ("published_at", "load_id"), 1, table_name=str(target))

    def stands(self, target: Name, load_id: int) -> bool:
        """Tell whether a load of the table has been published, and not undone."""
        return any(each.load_id == load_id for each in self.lineage(target, past_drops=True))

    def lineage(
        self, target: Name, *, limit: int | None = None, past_drops: bool = False
    ) -> list[Publication]:
        """List the publications that were not undone, newest first, back to the table's creation.

        `limit` is of the publications that are looked at, rollbacks included.
        """
        dated, records = self.dated(self.tables.publications), self.tables.provenance.c
        query = (
            sa.select(dated, records.origin, records.previous, records.is_first)
            .where(dated.c.table_name == str(target), dated.c.load_id == records.load_id)
            .order_by(dated.c.published_at.desc(), dated.c.load_id.desc())
        )
        rows = self.session.rows(query.limit(limit))
        by_load, found = {row.load_id: row for row in rows}, []
        row = by_load.get(rows[0].origin) if rows else None
        while row:
            found.append(publication_of(row))
            row = None if row.is_first and not past_drops else by_load.get(row.previous)
        return found


def row_of(load_id: int, record: Provenance) -> dict[str, Any]:
    """Give the ledger's row. The links are columns too, so that a lineage parses no record."""
    links = {"origin": record.load, "previous": record.previous, "is_first": record.is_first}
    return {"load_id": load_id, "record": text_of(record)} | links


def text_of(record: Provenance) -> str:
    return json.dumps(msgspec.to_builtins(record, enc_hook=str.__str__))


def first_record(rows: Sequence[Any]) -> Provenance | None:
    return _parsed(rows[0]) if rows else None


def _parsed(row: Any) -> Provenance:
    return msgspec.convert(json.loads(row.record), Provenance)
