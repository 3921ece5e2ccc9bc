"""PostgreSQL's log, as a load needs it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from etl_assets.engines.session import Session
from etl_assets.engines.snapshots import SnapshotSession
from etl_assets.errors import DatabaseError
from etl_assets.features.capture.log import (
    FIRST_READ,
    OUTDATED,
    REDEFINED,
    ChangeLog,
    Changes,
    Position,
    Positions,
)
from etl_assets.features.capture.postgres import publication, scan, slots
from etl_assets.features.capture.postgres.scan import Place, Scan, Visible
from etl_assets.features.capture.postgres.setup import Mark, Setup
from etl_assets.features.capture.postgres.tables import LoggedTable
from etl_assets.project.model.steps import Table
from etl_assets.run import Run
from etl_assets.sources.table_reading import Query, TableReading

_SLOT_IS_GONE = ("42704", "55000", "58P01")
"""It or its publication does not exist, it was invalidated, or a file of the log is missing."""
_LOST = "the slot that kept its changes is gone"
_OWN_OPERATORS = """
select oprname::text from pg_operator o join pg_proc p on p.oid = oprcode
where o.oid >= 16384 and provolatile <> 'i' and strpos(:condition, oprname::text) > 0
"""
_RESTORED = "its source has gone back to an earlier state"


class TablePosition(msgspec.Struct, frozen=True):
    """A table's place in the log, and what must stay as it is for the log to tell its changes."""

    place: Place
    shape: str
    membership: str
    unsure_to: int | None
    """If set, a transaction up to this id was open, which the log may lack."""


@dataclass
class _Seen:
    """What one snapshot shows, and what the slot has up to it from each earlier place."""

    id: str
    visible: Visible
    tables: dict[str, LoggedTable]
    members: dict[int, str]
    scans: dict[Place | None, tuple[Scan, int] | None] = field(default_factory=dict)


@dataclass
class PostgresLog(ChangeLog):
    """Peeks at a slot, and moves it on only when the tables have been published."""

    _provisional: tuple[str, Session] | None = None
    """The name of a slot that does not last yet, and the session that holds it."""
    _seen: _Seen | None = None
    _freed: tuple[tuple[str, int], ...] = ()
    _has_warned: bool = False

    def inspect(self, run: Run, positions: Sequence[Position]) -> list[str]:
        with self.follower.connect(run) as engine:
            setup = Setup(run, self.follower, engine)
            _, slot, _ = setup.look()
            warnings = self._lag(engine.session, slot.start) if slot and slot.start else []
        for name in sorted({_parsed(each).place.slot for each in positions}):
            if not (slot and slot.name == name):
                warnings.append(f"all rows will be read, because {_why_not(name, setup.name)}.")
        return warnings

    def _lag(self, session: Session, start: int) -> list[str]:
        unread = session.value(scan.END_OF_LOG) - start
        return self.lag_warnings(unread, "Our slot keeps them on its disk.")

    def mark(self, run: Run, *, is_first: bool) -> dict[str, Any]:
        with self.follower.connect(run) as engine:
            setup = Setup(run, self.follower, engine)
            with engine.session.lock(setup.name):
                mark = self._marked(setup, is_first)
        return dict(msgspec.to_builtins(mark, str_keys=True)) if mark else {}

    def _marked(self, setup: Setup, is_first: bool) -> Mark | None:
        run, session = setup.run, setup.session
        statements, slot, is_needed = setup.look()
        if slot and slot.start and not self._has_warned:
            self._has_warned = True
            for warning in self._lag(session, slot.start):
                run.warn(warning)
        name = slot.name if slot else self._provisional and self._provisional[0]
        if run.trial:
            return setup.mark(name, name, has_changed=False) if name else None
        if statements:
            slots.change(session, statements)
        slots.drop_all(session, setup.name, but=name if is_needed else None)
        if not is_needed:
            return None
        if name:
            return setup.mark(name, self._listed_as(name), has_changed=bool(statements))
        if not (made := setup.new_slot(is_first)):
            return None
        name, keeper = made
        self._provisional = (name, keeper) if keeper else None
        return setup.mark(name, self._listed_as(name), has_changed=True)

    def _listed_as(self, slot: str) -> str:
        is_provisional = self._provisional and self._provisional[0] == slot
        return slots.provisional(slot) if is_provisional else slot

    def changes(
        self,
        run: Run,
        moment: SnapshotSession,
        table: Table,
        since: Position | None,
        others: Positions,
    ) -> Changes:
        seen, earlier = self._look(run, moment), _parsed(since) if since else None
        logged = seen.tables.get(table.name)
        if not logged or logged.obstacle:
            return Changes(None, why_all=(logged and logged.obstacle) or REDEFINED)
        if not moment.marks:
            return Changes(None, why_all="its source has no slot for it", is_lost=bool(earlier))
        mark = msgspec.convert(moment.marks, Mark, str_keys=True)
        if not (membership := mark.members.get(logged.oid)) or (
            membership != seen.members.get(logged.oid)
        ):
            return Changes(None, why_all="its source is not in the publication yet")
        before = earlier.place if earlier and earlier.place.slot == mark.slot else None
        if not (scanned := self._scan(run, seen, mark.slot, before)):
            return Changes(None, why_all=_LOST, is_lost=True)
        found, start = scanned
        if before and _is_restored(before, found, start):
            self._give_up(run, seen, mark.slot)
            return Changes(None, why_all=_RESTORED, is_lost=True)
        place = _place_of(seen.visible, mark, found, start, before, others)
        unsure_to: int | None = mark.xid
        if earlier and before and earlier.membership == membership:
            unsure_to = earlier.unsure_to
        if unsure_to and seen.visible.sees_all_to(unsure_to):
            unsure_to = None
        now = TablePosition(place, logged.shape, membership, unsure_to)
        changes = self._between(run, earlier, now, found.keys[logged.oid])
        return replace(changes, position=msgspec.to_builtins(now))

    def _between(
        self, run: Run, earlier: TablePosition | None, now: TablePosition, keys: pa.Table | str
    ) -> Changes:
        """Give the keys that the slot has, if they are all that has changed between the two."""
        if not earlier:
            return Changes(None, why_all=FIRST_READ)
        if earlier.place.slot != now.place.slot:
            why = _why_not(earlier.place.slot, self.follower.name(run.project))
            return Changes(None, why_all=why, is_lost=True)
        if not now.place.visible.covers(earlier.place.visible):
            return Changes(None, why_all=OUTDATED, is_outdated=True)
        if now.place.start > earlier.place.lsn:
            return Changes(None, why_all="the slot has moved past its position", is_lost=True)
        if earlier.shape != now.shape:
            return Changes(None, why_all=REDEFINED)
        if earlier.membership != now.membership:
            return Changes(None, why_all="the publication has been changed", is_lost=True)
        if earlier.unsure_to:
            return Changes(None, why_all="a transaction was open when it joined the publication")
        return Changes(None, why_all=keys) if isinstance(keys, str) else Changes(None, keys)

    def _look(self, run: Run, moment: SnapshotSession) -> _Seen:
        """Read the catalog as the snapshot shows it, once for all tables."""
        if not (self._seen and self._seen.id == moment.id):
            setup = Setup(run, self.follower, moment.engine)
            found = publication.find(setup.session, setup.name)
            members = dict(found.members) if found else {}
            self._seen = _Seen(moment.id, Visible.to(setup.session), setup.tables(), members)
        return self._seen

    @contextmanager
    def _holding(self, run: Run, slot: str) -> Iterator[Session]:
        """Give a session that may use the slot, which takes one at a time."""
        name = slot.rpartition("_")[0]
        if self._provisional and self._provisional[0] == slot:
            keeper = self._provisional[1]
            with run.stop.interrupting(keeper.cancel), keeper.lock(name):
                yield keeper
        else:
            with self.follower.connect(run) as engine, engine.session.lock(name):
                yield engine.session

    def _scan(
        self, run: Run, seen: _Seen, slot: str, since: Place | None
    ) -> tuple[Scan, int] | None:
        """Read the slot, and say from where. None if it is gone."""
        if since in seen.scans:
            return seen.scans[since]
        tables = {table.oid: table for table in seen.tables.values() if not table.obstacle}
        listed_as, name, scanned = self._listed_as(slot), slot.rpartition("_")[0], None
        with self._holding(run, slot) as session:
            try:
                found = scan.read(session, listed_as, name, tables, since, seen.visible)
                start = slots.start_of(session, listed_as)
                scanned = (found, start) if start else None
            except DatabaseError as error:
                if error.code not in _SLOT_IS_GONE:
                    raise
        if not scanned:
            self._give_up(run, seen, slot)
        seen.scans[since] = scanned
        return scanned

    def _give_up(self, run: Run, seen: _Seen, slot: str) -> None:
        """Drop a slot that cannot be trusted. The next run makes another."""
        seen.scans.clear()
        if not run.trial:
            with self._holding(run, slot) as session:
                slots.drop(session, self._listed_as(slot))

    def sought(self, reading: TableReading, table: Table, keys: pa.Table) -> tuple[str, Query]:
        quote, compared, values, binds = reading.engine.session.quote, [], [], {}
        for place, name in enumerate(keys.column_names):
            native = reading.found.columns[name].native
            compared.append(f"cast({quote(name)} as {native})")  # A domain may have no `=`.
            values.append(f"cast(k{place} as {native}) as {quote(name)}")
            binds[f"etl_keys_{place}"] = _array_literal(keys[name])
        arrays = ", ".join(f"cast(:{name} as text[])" for name in binds)
        names = ", ".join(f"k{place}" for place in range(len(binds)))
        query = f"select {', '.join(values)} from unnest({arrays}) etl_keys({names})"
        return ", ".join(compared), (query, binds)

    def routine_in(self, reading: TableReading) -> str | None:
        operators = reading.engine.session.rows(_OWN_OPERATORS, condition=reading.where)
        return f"the operator {operators[0][0]}" if operators else super().routine_in(reading)

    def covers(self, ours: Position, theirs: Position) -> bool:
        own, other = _parsed(ours).place, _parsed(theirs).place
        return own.slot == other.slot and own.visible.covers(other.visible)

    def free(self, run: Run, needed: Positions) -> None:
        if self._provisional:
            name = self._provisional[0]
            with self._holding(run, name) as session:
                slots.make_lasting(session, name)
            self._provisional = None
        places = tuple(sorted({(p.place.slot, p.place.lsn) for p in map(_parsed, needed())}))
        if not places or places == self._freed:
            return
        name = self.follower.name(run.project)
        with self.follower.connect(run) as engine, engine.session.lock(name):
            for slot in slots.listed(engine.session, name):
                if slot.is_lost or not slot.start:
                    continue
                # A table that is behind the slot will read all rows anyway.
                own = [lsn for of, lsn in places if of == slot.name and lsn >= slot.start]
                if own and min(own) > slot.start:
                    slots.advance(engine.session, slot.name, min(own))
        self._freed = places


def _parsed(position: Position) -> TablePosition:
    return msgspec.convert(position, TablePosition)


def _why_not(slot: str, name: str) -> str:
    """Say why a table's slot is not the follower's."""
    earlier = slot.rpartition("_")[0]
    if earlier == name:
        return (
            f"{_LOST}. If the connection has led to another database before, drop it there: "
            f"select pg_drop_replication_slot('{slot}')"
        )
    return (
        "its project or copy has another name or target now, and so another slot. Unless another "
        f"project reads the earlier one, drop it: select pg_drop_replication_slot('{slot}'); "
        f"drop publication {earlier}"
    )


def _is_restored(before: Place, found: Scan, start: int) -> bool:
    """Whether the slot is not in the log that it was in at the earlier place."""
    if before.last:
        return before.last.lsn >= start and not found.has_earlier_last
    return start < before.start


def _place_of(
    visible: Visible, mark: Mark, found: Scan, start: int, before: Place | None, others: Positions
) -> Place:
    """Find where a snapshot stands, from a reading of the slot that began at `start`."""

    def vouches(place: Place) -> bool:
        """Whether it shows that the snapshot sees all that the slot has left behind."""
        return place.slot == mark.slot and place.lsn >= start and visible.covers(place.visible)

    is_joined = bool(before and vouches(before))
    lsn = mark.start  # Another run may have moved the slot past commits that we do not see.
    if is_joined or start <= mark.start or any(vouches(_parsed(p).place) for p in others()):
        lsn = max(start, min(mark.end, found.first_unseen or mark.end))
    last = found.last or (before.last if before and is_joined else None)
    return Place(mark.slot, visible, lsn, start, last)


def _array_literal(texts: pa.ChunkedArray) -> str:
    def listed(chunk: pa.Array) -> str:
        escaped = pc.replace_substring_regex(chunk, r'(["\\])', r"\\\1")
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(chunk)], escaped), '","')
        return f'"{joined[0].as_py()}"'

    return f"{{{','.join(listed(chunk) for chunk in texts.chunks if len(chunk))}}}"
