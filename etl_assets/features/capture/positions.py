"""The positions of a follower's tables, which their records of provenance hold."""

import datetime as dt

import msgspec

from etl_assets.features.capture.log import ChangeLog, Position
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.state import ENDED, State
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table

NOTE = "log"
"""The name of a `LogNote` among the notes of a table's source."""


class LogNote(msgspec.Struct, frozen=True):
    """What a load has read of its source's log."""

    position: Position | None
    """None if the log will not tell what follows."""
    at: float
    """The time of its snapshot."""
    key: str
    """A digest of how it has read the table's key, by which later loads find the rows."""
    doubt: str | None = None
    """Why the next load must read all rows, whatever the log says."""
    sought_by: list[str] = []
    """The columns by whose values it has fetched rows. Empty if it has read all."""


def note_of(record: Provenance | None) -> LogNote | None:
    noted = record.position.get(NOTE) if record else None
    return msgspec.convert(noted, LogNote) if noted else None


def position_of(record: Provenance | None) -> Position | None:
    note = note_of(record)
    return note.position if note else None


def with_note(record: Provenance, note: LogNote) -> Provenance:
    notes = record.position | {NOTE: msgspec.to_builtins(note)}
    return msgspec.structs.replace(record, position=notes)


def move_on(target: Target, note: LogNote) -> None:
    """Note that the published rows are those of a later moment too, so that the log can go.

    If another run is publishing the table, that one's position will count.
    """
    records, load = target.ledger.provenance, target.latest_id
    with target.engine.session.lock(target.lock, dt.timedelta(0)) as is_held:
        record = records.of(load) if is_held and load else None
        if load and record and note_of(record) == note_of(target.record):
            records.store(load, with_note(record, note))


def needed(target: Target, log: ChangeLog) -> list[Position]:
    """List the positions from which later loads will read: published ones, and staged ones.

    It is empty while a load is under way whose position is not known yet.
    """
    known = log.positions
    for table in log.follower.tables:
        if table.name not in known or None in known[table.name]:
            known[table.name] = _needed_by(target, table)
    found = [position for positions in known.values() for position in positions]
    return [] if None in found else list(filter(None, found))


def _needed_by(target: Target, table: Table) -> list[Position | None]:
    with ledger_of(target, table, production=False) as (ledger, name):
        if not ledger:
            return []
        loads = [load for load in ledger.loads.with_staging(name) if not load.trial]
        if any(load.state is State.LOADING for load in loads):
            return [None]
        records = [ledger.provenance.of(load.id) for load in loads if load.state not in ENDED]
        records.append(ledger.provenance.standing(name))
        return list(filter(None, map(position_of, records)))


def published(target: Target, log: ChangeLog) -> list[Position]:
    """Read the published position of each of the follower's tables that has one."""
    found = []
    for table in log.follower.tables:
        with ledger_of(target, table, production=False) as (ledger, name):
            found.append(position_of(ledger.provenance.standing(name) if ledger else None))
    return list(filter(None, found))
