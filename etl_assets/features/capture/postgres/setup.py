"""Makes the publication and the slot, and notes how they stand before a snapshot is taken."""

import datetime as dt
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

import msgspec

from etl_assets.engines import Engine
from etl_assets.engines.postgres.session import PostgresSession
from etl_assets.engines.waiting import attempts
from etl_assets.errors import EtlError, value_free
from etl_assets.features.capture.followers import Follower, obstacle_in_project
from etl_assets.features.capture.postgres import publication, scan, slots, tables
from etl_assets.features.capture.postgres.scan import Visible
from etl_assets.features.capture.postgres.slots import Slot
from etl_assets.features.capture.postgres.tables import LoggedTable
from etl_assets.run import Run

_USUAL_WAIT = dt.timedelta(seconds=30)


class Mark(msgspec.Struct, frozen=True):
    """A slot and its publication, just before a snapshot."""

    slot: str
    start: int
    """Where the slot stood. It is only ever moved past transactions that are visible."""
    end: int
    """The end of the log."""
    members: dict[int, str]
    xid: int
    """A transaction above this id has begun after all that. One below may be missing in the log,
    if it has written to a table before that was in the publication."""


@dataclass
class Setup:
    """What one follower has in its source. Hold the lock of its name while you change that."""

    run: Run
    follower: Follower
    engine: Engine

    def __post_init__(self) -> None:
        self.session = cast(PostgresSession, self.engine.session)
        self.name = self.follower.name(self.run.project)

    def look(self) -> tuple[list[str], Slot | None, bool]:
        """Give the statements to run, the slot, and whether one is needed. Stop if we cannot."""
        session = self.session
        publication.require_settings(session)
        found, described = publication.find(session, self.name), self.tables().values()
        statements = publication.statements(session, self.name, found, described)
        slot = slots.usable(session, self.name, found.oid) if found else None
        is_needed = any(not table.obstacle for table in described)
        if is_needed and not slots.listed(session, self.name) and slots.free_places(session) < 1:
            raise EtlError.value_free(
                f"{self.follower.connection} has no replication slot free. Drop one that nobody "
                "reads, or raise max_replication_slots and restart the server, as in:\n"
                f"  alter system set max_replication_slots = {slots.places(session) + 10};"
            )
        return statements, slot, is_needed

    def tables(self) -> dict[str, LoggedTable]:
        own = [each for each in self.follower.tables if not obstacle_in_project(self.run, each)]
        return tables.describe(self.engine, own, self.session.version)

    @property
    def wait(self) -> dt.timedelta:
        """How long open transactions are waited for, which a table's `lock_wait` may say."""
        stated = (t.lock_wait for t in self.follower.tables if "lock_wait" in t.model_fields_set)
        return max(stated, default=_USUAL_WAIT)

    def mark(self, slot: str, listed_as: str, *, has_changed: bool) -> Mark | None:
        """Note how all stands. After a change, wait for the transactions that began before it."""
        session = self.session
        found, start = publication.find(session, self.name), slots.start_of(session, listed_as)
        if not (found and start):
            return None
        # A trial's position is never published.
        xid = 2**63 if self.run.trial else scan.next_xid(session)
        for _ in attempts(session.stop, self.wait, pause=0.02) if has_changed else ():
            if Visible.to(session).sees_all_to(xid):
                break
        members = {oid: text for oid, text in found.members.items() if oid not in found.filtered}
        end = int(session.value(scan.END_OF_LOG))
        return Mark(slot, start, end, members if found.is_complete else {}, xid)

    def new_slot(self, is_first: bool) -> tuple[str, PostgresSession | None] | None:
        """Make a slot. Gives its name and, if it is only provisional, the session that holds it.

        A first run's is. It ends with that run, however it ends, unless a table is published.
        """
        run, session = self.run, self.session
        found = publication.find(session, self.name)
        assert found, "it has just been made"
        name, keeper = slots.new_name(self.name, found.oid), None
        # A load that waits for a review is published by a later run, which could not keep it.
        is_first &= all(table.review != "always" for table in self.follower.tables)
        if is_first and run.snapshots.run_end is not None and slots.free_places(session) > 1:
            keeper = self._keeper(run.snapshots.run_end, slots.provisional(name))
            with run.stop.interrupting(keeper.cancel):
                is_made = slots.create(
                    keeper, slots.provisional(name), self.wait, is_temporary=True
                )
            run.stop.check()
        else:
            is_made = slots.create(session, name, self.wait, is_temporary=False)
        if is_made:
            return name, keeper
        run.warn(
            value_free(
                f"no slot could be made in {self.follower.connection}, where a transaction stays "
                "open, so the next run reads all rows too. To wait longer, state `lock_wait`."
            )
        )
        return None

    def _keeper(self, run_end: ExitStack, slot: str) -> PostgresSession:
        session = run_end.enter_context(self.follower.connect(self.run.unstopped())).session
        run_end.callback(slots.drop_quietly, session, slot)  # The connection may be used again.
        return cast(PostgresSession, session)
