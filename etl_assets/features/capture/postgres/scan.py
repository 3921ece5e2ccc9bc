"""One reading of a slot: which of its transactions lie between two snapshots.

The order of the log does not say that. A commit can be in the log and not yet visible, as while
it waits for a standby, or visible and not yet on disk. So a position holds its snapshot.
"""

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Self

import msgspec
import pyarrow as pa

from etl_assets.engines.session import Session
from etl_assets.engines.waiting import attempts
from etl_assets.errors import EtlError
from etl_assets.features.capture.keys import KeyBudget
from etl_assets.features.capture.postgres import pgoutput
from etl_assets.features.capture.postgres.pgoutput import Transaction
from etl_assets.features.capture.postgres.tables import LoggedTable

END_OF_LOG = "select (pg_current_wal_insert_lsn() - '0/0')::bigint"
_ON_DISK = "select (pg_current_wal_flush_lsn() - '0/0')::bigint"
_FLUSH_WAIT = dt.timedelta(minutes=1)


class Visible(msgspec.Struct, frozen=True):
    """The transactions that a snapshot sees: those below `end` that were not open."""

    end: int
    open: frozenset[int]

    @classmethod
    def to(cls, session: Session) -> Self:
        _, end, open = session.value("select pg_current_snapshot()::text").split(":")
        return cls(int(end), frozenset(int(xid) for xid in open.split(",") if xid))

    def sees(self, xid: int) -> bool:
        """Whether it sees a transaction, of whose id the lower 32 bits are enough."""
        whole = self.end + (xid - self.end + 2**31) % 2**32 - 2**31
        return whole < self.end and whole not in self.open

    def sees_all_to(self, xid: int) -> bool:
        return min(self.open, default=self.end) > xid

    def covers(self, other: "Visible") -> bool:
        return self.end >= other.end and not any(map(other.sees, self.open))


class Place(msgspec.Struct, frozen=True):
    """Where a snapshot stands in a slot's log."""

    slot: str
    visible: Visible
    lsn: int
    """It sees each transaction that commits before this. So the slot may move up to here."""
    start: int
    """Where the slot stood."""
    last: Transaction | None
    """The last one that it sees. A server that was restored lacks it, and gives its id anew."""


@dataclass
class Scan:
    """What a slot holds between an earlier place and a snapshot."""

    first_unseen: int | None = None
    """The first commit that the snapshot does not see."""
    last: Transaction | None = None
    has_earlier_last: bool = False
    keys: dict[int, pa.Table | str] = field(default_factory=dict)
    """For each table's oid its keys, or why all its rows must be read."""


def flushed_end(session: Session) -> int:
    """Give the end of the log once that is on disk, from where alone it can be read."""
    end = int(session.value(END_OF_LOG))
    for number, _ in enumerate(attempts(session.stop, _FLUSH_WAIT, pause=0.01)):
        if session.value(_ON_DISK) >= end:
            return end
        if number == 0:  # The server flushes by itself only up to the last commit.
            next_xid(session)
    raise EtlError.value_free("its source does not write its log to disk.", transient=True)


def next_xid(session: Session) -> int:
    """Commit a transaction that writes nothing. Its id is above those of all that have begun."""
    with session.transaction():
        session.execute("set local synchronous_commit = local")
        return int(session.value("select pg_current_xact_id()::text"))


def read(
    session: Session,
    slot: str,
    publication: str,
    tables: Mapping[int, LoggedTable],
    since: Place | None,
    visible: Visible,
) -> Scan:
    """Read the slot to its end. With no earlier place, no keys are gathered."""
    found, budget, watched = Scan(), KeyBudget(), defaultdict(list)
    keys = {oid: budget.keys(table.columns, table.estimate) for oid, table in tables.items()}
    for oid, table in tables.items():
        for part in table.parts:
            watched[part].append(keys[oid])

    def counts(transaction: Transaction) -> bool:
        found.has_earlier_last |= bool(since) and transaction == (since and since.last)
        if not visible.sees(transaction.xid):
            found.first_unseen = found.first_unseen or transaction.lsn
            return False
        found.last = transaction
        if not since:
            return False
        is_before = since.last is not None and transaction.lsn <= since.last.lsn
        return not (is_before and since.visible.sees(transaction.xid))

    with closing(pgoutput.messages(session, slot, publication, flushed_end(session))) as messages:
        pgoutput.gather(messages, watched, counts)
    for oid, each in keys.items():
        table_of_keys = each.table()
        found.keys[oid] = each.why_all or table_of_keys
    return found
