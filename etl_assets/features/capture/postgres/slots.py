"""The replication slot, which makes the server keep its log from our position on.

A slot's name is its publication's, then a sign of that publication's oid, then a random part. So a
slot that is made anew is never taken for the earlier one, and neither is one that is older than
its publication, which cannot be read.
"""

import datetime as dt
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from etl_assets.engines.session import Session
from etl_assets.errors import DatabaseError, ignoring
from etl_assets.features.capture.followers import digest

_CANCELED = "57014"
_LISTED = """
select slot_name::text, (confirmed_flush_lsn - '0/0')::bigint,
  restart_lsn is null or wal_status = 'lost'
from pg_replication_slots where database = current_database()
  and substring(slot_name from '^(.*)_[^_]*$') = :name order by 1
"""


@dataclass(frozen=True)
class Slot:
    """A slot as the server lists it."""

    name: str
    start: int | None
    """It gives the transactions that commit from here on."""
    is_lost: bool


def spelled(lsn: int) -> str:
    return f"{lsn >> 32:X}/{lsn & 0xFFFFFFFF:X}"


def listed(session: Session, publication: str) -> list[Slot]:
    return [Slot(*row) for row in session.rows(_LISTED, name=publication)]


def usable(session: Session, publication: str, oid: int) -> Slot | None:
    fitting = (
        s for s in listed(session, publication) if s.name.startswith(_stem(publication, oid))
    )
    return next((slot for slot in fitting if slot.start and not slot.is_lost), None)


def _stem(publication: str, oid: int) -> str:
    return f"{publication}_{digest(oid)[:4]}"


def new_name(publication: str, oid: int) -> str:
    return f"{_stem(publication, oid)}{secrets.token_hex(3)}"


def provisional(name: str) -> str:
    """Name the temporary slot that stands in for one until a table has been published."""
    return f"tmp{name.removeprefix('etl')}"


def start_of(session: Session, name: str) -> int | None:
    found = listed(session, name.rpartition("_")[0])
    return next((slot.start for slot in found if slot.name == name and not slot.is_lost), None)


def places(session: Session) -> int:
    return int(session.value("select current_setting('max_replication_slots')"))


def free_places(session: Session) -> int:
    return places(session) - int(session.value("select count(*) from pg_replication_slots"))


def create(session: Session, name: str, wait: dt.timedelta, *, is_temporary: bool) -> bool:
    """Make a slot. That waits for all open transactions, and gives False if they take too long."""
    try:
        with session.transaction():
            session.execute(f"set local statement_timeout = {_milliseconds(wait)}")
            session.execute(
                "select pg_create_logical_replication_slot(:name, 'pgoutput', :is_temporary)",
                {"name": name, "is_temporary": is_temporary},
            )
    except DatabaseError as error:
        if error.code != _CANCELED:
            raise
        return False
    return True


def make_lasting(session: Session, name: str) -> None:
    """Put a slot in the place of the `provisional` one that this session holds."""
    if not listed(session, name.rpartition("_")[0]):  # Or another first run has been quicker.
        session.execute(
            "select pg_copy_logical_replication_slot(:provisional, :name, false)",
            {"provisional": provisional(name), "name": name},
        )
    drop(session, provisional(name))


def advance(session: Session, name: str, lsn: int) -> None:
    """Move a slot on. Only a second call frees the log up to the last point to restart from."""
    for _ in range(2):
        session.execute(
            "select pg_replication_slot_advance(:name, cast(:lsn as pg_lsn))",
            {"name": name, "lsn": spelled(lsn)},
        )


def drop(session: Session, name: str) -> None:
    session.execute(
        "select pg_drop_replication_slot(slot_name) from pg_replication_slots "
        "where slot_name = :name",
        {"name": name},
    )


def drop_quietly(session: Session, name: str) -> None:
    with ignoring(DatabaseError, during="dropping a temporary slot, which its session's end does"):
        drop(session, name)


def drop_all(session: Session, publication: str, but: str | None = None) -> None:
    for slot in listed(session, publication):
        if slot.name != but:
            drop(session, slot.name)


def change(session: Session, statements: Sequence[str]) -> None:
    """Run DDL that waits neither for a standby, nor long for a lock."""
    with session.transaction():
        session.execute("set transaction read write")
        session.execute("set local synchronous_commit = local")
        session.execute("set local lock_timeout = '20s'")
        for statement in statements:
            session.execute(statement)


def _milliseconds(wait: dt.timedelta) -> int:
    return max(1000, round(wait.total_seconds() * 1000))
