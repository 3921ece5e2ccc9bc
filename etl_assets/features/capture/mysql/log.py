"""The binary log of MariaDB and MySQL, as a load needs it.

MySQL cannot say where in its log a snapshot stands. So a load notes one point from before the
snapshot and one from after it, takes the keys up to the second, and resumes from the first.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import msgspec
import pyarrow as pa

from etl_assets.engines import Engine
from etl_assets.engines.mariadb.session import MariadbSession
from etl_assets.engines.snapshots import SnapshotSession
from etl_assets.features.capture.followers import obstacle_in_project, source_of
from etl_assets.features.capture.log import (
    FIRST_READ,
    OUTDATED,
    REDEFINED,
    ChangeLog,
    Changes,
    Position,
    Positions,
)
from etl_assets.features.capture.mysql import server
from etl_assets.features.capture.mysql.events import UNREADABLE, Bookmark, Events, LogIsLost, Point
from etl_assets.features.capture.mysql.scan import Scan
from etl_assets.features.capture.mysql.tables import Definitions
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run
from etl_assets.sources.table_reading import Query, TableReading

_STATEMENT_BYTES = 1 << 16
"""The room that a query needs beside its keys."""


class TablePosition(msgspec.Struct, frozen=True):
    """A table's place in the log, and what must stay as it is for the log to tell its changes."""

    bookmark: Bookmark
    """Its rows have every change up to here."""
    end: Point
    """They have no change from beyond here."""
    shape: str


class _Reading(NamedTuple):
    """What the log has after one bookmark."""

    scan: Scan
    bookmark: Bookmark | None
    lost: str | None = None


@dataclass
class _Seen:
    """What is known of one snapshot."""

    id: str
    definitions: Definitions
    names: dict[str, Name]
    """The source of each table."""
    end: Point
    readings: dict[Bookmark | None, _Reading] = field(default_factory=dict)


@dataclass
class BinaryLog(ChangeLog):
    """Reads the log as a replica would. The server keeps it by its own rules, and not for us."""

    _seen: _Seen | None = None
    _has_warned: bool = False

    def inspect(self, run: Run, positions: Sequence[Position]) -> list[str]:
        with self.follower.connect(run) as engine:
            server.require_settings(session := _session(engine))
            if not positions:
                return []
            lag = self._lag(session, min(_parsed(each).bookmark.start for each in positions))
        return [f"all rows will be read, because {UNREADABLE}."] if lag is None else lag

    def _lag(self, session: MariadbSession, since: Point) -> list[str] | None:
        unread = server.unread_since(session, since)
        harm = "If the server purges them, all rows must be read."
        return None if unread is None else self.lag_warnings(unread, harm)

    def mark(self, run: Run, *, is_first: bool) -> dict[str, Any]:
        with self.follower.connect(run) as engine:
            server.require_settings(session := _session(engine))
            safe = server.visible_end(session)
        return {"safe": list(safe)} if safe else {}

    def changes(
        self,
        run: Run,
        moment: SnapshotSession,
        table: Table,
        since: Position | None,
        others: Positions,
    ) -> Changes:
        seen, earlier = self._look(run, moment), _parsed(since) if since else None
        name = seen.names[table.name]
        if why := seen.definitions.obstacle(name):
            return Changes(None, why_all=why)
        if not moment.marks:
            why = "a commit in its source is logged, and stays invisible"
            return Changes(None, why_all=why, is_lost=True)
        safe = Point(*moment.marks["safe"])
        if earlier and not self._has_warned:
            self._has_warned = True
            for warning in self._lag(_session(moment.engine), earlier.bookmark.start) or ():
                run.warn(warning)
        reading = self._read(run, seen, safe, earlier.bookmark if earlier else None)
        is_outdated = bool(earlier and (earlier.bookmark.start >= safe or earlier.end > seen.end))
        bookmark = reading.bookmark
        if earlier and (reading.lost or is_outdated):
            bookmark = self._read(run, seen, safe, None).bookmark
        shape = seen.definitions.shape(name)
        now = msgspec.to_builtins(TablePosition(bookmark, seen.end, shape)) if bookmark else None
        if not earlier:
            return Changes(now, why_all=FIRST_READ)
        if reading.lost:
            return Changes(now, why_all=reading.lost, is_lost=True)
        if is_outdated:
            return Changes(now, why_all=OUTDATED, is_outdated=True)
        if reading.scan.hidden:
            return Changes(now, why_all=reading.scan.hidden, is_lost=True)
        keys = reading.scan.keys_of(name) if earlier.shape == shape else REDEFINED
        return Changes(now, why_all=keys) if isinstance(keys, str) else Changes(now, keys)

    def _look(self, run: Run, moment: SnapshotSession) -> _Seen:
        """Describe all tables at once, since one reading of the log serves them all."""
        if self._seen and self._seen.id == moment.id:
            return self._seen
        with self.follower.connect(run) as engine:  # The snapshot's session would keep locks.
            session = _session(engine)
            definitions = Definitions(session, run.project.timezone == "UTC")
            own = (t for t in self.follower.tables if not obstacle_in_project(run, t))
            names = {table.name: engine.catalog.qualified(source_of(table).name) for table in own}
            for name in names.values():
                definitions.add(name)
            # Asked last, so that the log has each ALTER that those definitions show.
            self._seen = _Seen(moment.id, definitions, names, server.end_of_log(session))
        return self._seen

    def _read(self, run: Run, seen: _Seen, safe: Point, since: Bookmark | None) -> _Reading:
        if since not in seen.readings:
            scan = Scan(seen.definitions, seen.names.values())
            with self.follower.connect(run) as engine:
                events = Events(_session(engine), since, safe, seen.end)
                try:
                    scan.read(event for event in events if since)
                    seen.readings[since] = _Reading(scan, events.bookmark)
                except LogIsLost as lost:
                    seen.readings[since] = _Reading(scan, None, str(lost))
        return seen.readings[since]

    def sought(
        self, reading: TableReading, table: Table, keys: pa.Table
    ) -> tuple[str, Query] | None:
        """Send all keys in one query. In several, a collation could make two find the same row."""
        assert self._seen
        session = _session(reading.engine)
        logged = self._seen.definitions.known[self._seen.names[table.name]]
        assert logged
        batches = (zip(*b.to_pydict().values(), strict=True) for b in keys.to_batches(50_000))
        listed = ",".join(json.dumps(list(rows), separators=(",", ":"))[1:-1] for rows in batches)
        if len(listed) + listed.count('"') + _STATEMENT_BYTES > session.server.packet_limit:
            return None
        carriers, values = [], []
        for place, column in enumerate(logged.key[: keys.num_columns]):
            carriers.append(f"etl_key_{place} {column.carrier} path '$[{place}]'")
            value = column.value.format(f"etl_keys.etl_key_{place}")
            values.append(f"{value} as {session.quote(column.name)}")
        source = f"json_table(:etl_keys, '$[*]' columns ({', '.join(carriers)})) etl_keys"
        query = f"select {', '.join(values)} from {source}"
        return session.quote(*keys.column_names), (query, {"etl_keys": f"[{listed}]"})

    def covers(self, ours: Position, theirs: Position) -> bool:
        own, other = _parsed(ours), _parsed(theirs)
        return own.end >= other.end and own.bookmark.start >= other.bookmark.start


def _session(engine: Engine) -> MariadbSession:
    return cast(MariadbSession, engine.session)


def _parsed(position: Position) -> TablePosition:
    return msgspec.convert(position, TablePosition)
