"""One moment of a source, kept for all the tables of a copy that a run reads."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from etl_assets.engines import Engine, capabilities_of, connect
from etl_assets.engines.transactions import OpenTransactions, watching
from etl_assets.errors import DatabaseError, EtlError, ignoring
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.stopping import Stop

Marking = Callable[[], dict[str, Any]]
"""Notes what must be known of a source from before its snapshot, as JSON holds it."""


@dataclass(frozen=True)
class SnapshotSession:
    """A session that reads one moment of a source."""

    engine: Engine
    id: str
    """Equal for sessions that read the same one. Empty where the database has no snapshots."""
    caveat: str = ""
    """Why it may not be the moment at which the copy's other tables are read."""
    taken_at: float = field(default_factory=time.time)
    open: OpenTransactions | None = None
    """The transactions that it does not see the end of, if a cursor may need them."""
    marks: Mapping[str, Any] = field(default_factory=dict)
    """What the load that first asked for it had noted by then."""


def can_share(project: ProjectSpec, connection: str) -> bool:
    """Whether several sessions, and so several workers, can read one snapshot."""
    return capabilities_of(project, connection).shares_snapshots


def copies_among(project: ProjectSpec, names: Sequence[str]) -> dict[str, list[str]]:
    """List the tables of each copy among these steps."""
    found: dict[str, list[str]] = {}
    for name in names:
        if copy := project.origin.copied.get(name):
            found.setdefault(copy, []).append(name)
    return found


@contextmanager
def own_moment(
    project: ProjectSpec,
    connection: str,
    run_id: str,
    stop: Stop,
    shared: str | None = None,
    caveat: str = "",
    mark: Marking = dict,
) -> Iterator[SnapshotSession]:
    """Open a session that reads the present, or the snapshot that another has `shared`."""
    marks = mark()
    with (
        connect(project, connection, stop, read_only=True, run_id=run_id) as engine,
        ExitStack() as stack,
    ):
        session = engine.session
        with watching(session) if project.has_cursors and not shared else nullcontext() as found:
            stack.enter_context(session.snapshot(shared))
        id = (shared or uuid.uuid4().hex) if session.dialect.sql.snapshot else ""
        yield SnapshotSession(engine, id, caveat, open=found, marks=marks)


_LOST = "the run's first snapshot was lost with its session"


class Snapshots:
    """What a step knows of its run's snapshots. Here nobody keeps any, so each takes its own."""

    run_end: ExitStack | None = None
    """Closed when the run ends. None where the run's later steps may be in other processes."""

    @cached_property
    def shared(self) -> dict[Any, Any]:
        """What one load has found out about a source, for the run's others in this process."""
        return {}

    def tables(self, project: ProjectSpec, copy: str) -> Sequence[str]:
        """List the copy's tables that the run loads."""
        return copies_among(project, list(project.tables))[copy]

    @contextmanager
    def moment(
        self, project: ProjectSpec, copy: str, run_id: str, stop: Stop, mark: Marking = dict
    ) -> Iterator[SnapshotSession]:
        caveat = "the run's executor keeps no snapshot, as those of the project's jobs do"
        connection = project.copies[copy].from_
        with own_moment(project, connection, run_id, stop, caveat=caveat, mark=mark) as moment:
            yield moment


class SnapshotHolder(Snapshots):
    """Holds each copy's snapshot in an open transaction, from its first load until `release`.

    The transaction ends with this process, so a run that is killed leaves none behind.
    """

    def __init__(self, copies: Mapping[str, Sequence[str]]) -> None:
        self._copies = copies
        self._held: dict[str, tuple[ExitStack, SnapshotSession]] = {}
        self._taken: set[str] = set()
        self._lock = threading.RLock()
        self.run_end: ExitStack = ExitStack()

    def tables(self, project: ProjectSpec, copy: str) -> Sequence[str]:
        return self._copies[copy]

    def held(
        self, project: ProjectSpec, copy: str, run_id: str, mark: Marking = dict
    ) -> SnapshotSession:
        """Give a copy's snapshot. It is taken now if there is none, or its session was lost."""
        with self._lock:
            if copy in self._held:
                moment = self._held[copy][1]
                with ignoring(DatabaseError, during="using a snapshot again"):
                    moment.engine.session.execute("select 1")
                    return moment
                self.release(copy)
            with ExitStack() as stack:
                connection = project.copies[copy].from_
                own = stack.enter_context(
                    own_moment(project, connection, run_id, Stop(), mark=mark)
                )
                id = own.engine.session.share_snapshot() or own.id
                moment = replace(own, id=id, caveat=_LOST if copy in self._taken else "")
                self._held[copy] = stack.pop_all(), moment
            self._taken.add(copy)
            return moment

    @contextmanager
    def moment(
        self, project: ProjectSpec, copy: str, run_id: str, stop: Stop, mark: Marking = dict
    ) -> Iterator[SnapshotSession]:
        held, connection = self.held(project, copy, run_id, mark), project.copies[copy].from_
        if can_share(project, connection):
            with own_moment(project, connection, run_id, stop, held.id) as own:
                yield replace(held, engine=own.engine)
            return
        session = held.engine.session
        has_savepoints = session.capabilities.has_savepoints
        if has_savepoints:
            session.execute("savepoint etl_source")
        usual, session.stop = session.stop, stop
        try:
            with stop.interrupting(session.cancel):
                yield held
        finally:
            session.stop = usual
            try:  # This ends a failed statement, and frees the table for its owner's DDL.
                if has_savepoints:
                    session.execute("rollback to savepoint etl_source")
                    session.execute("release savepoint etl_source")
            except DatabaseError:
                self.release(copy)

    def release(self, *copies: str) -> None:
        """End the snapshots of these copies. With none, end all that was kept for the run."""
        with self._lock:
            for copy in copies or list(self._held):
                if held := self._held.pop(copy, None):
                    with ignoring(EtlError, during="ending a snapshot"):
                        held[0].close()
            if not copies:
                self.shared.clear()
                with ignoring(EtlError, during="closing what was kept for the run"):
                    self.run_end.close()
