"""Finds and drops the slots and publications of tables that no longer follow a log."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from etl_assets.engines import connect
from etl_assets.engines.session import Session
from etl_assets.errors import EtlError, for_alert, ignoring, value_free
from etl_assets.features.capture.followers import followers_of, owner_mark
from etl_assets.features.capture.postgres import slots
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.run import Run

_NAMES = """
select pubname::text from pg_publication
union select substring(slot_name from '^(.*)_[^_]*$') from pg_replication_slots
where database = current_database()
"""
_SOUGHT = "unread slots"
_DATABASE = "select pg_postmaster_start_time(), current_database()"


@dataclass(frozen=True)
class OrphanedSlot:
    """A publication of this project's, with its slot, that no table reads any more."""

    name: str
    connection: str
    dropped: bool = False
    remark: str = ""
    """What is left to do by hand."""

    def __str__(self) -> str:
        what = f"No table reads the slot and publication {self.name} in {self.connection}."
        if not self.dropped:
            return f"{what} It holds the log back. To drop it: etl-assets prune --orphans"
        return f"{what} {self.remark or 'They are dropped.'}"


def orphaned_slots(project: ProjectSpec, *, drop: bool) -> list[OrphanedSlot]:
    """Look in each PostgreSQL database that the project has a connection to."""
    if project.environment or project.origin.undiscovered:
        return []
    marks, followers = [], followers_of(project)
    for connection in project.connections:
        with suppress(EtlError):  # Its variable is not set.
            marks.append(owner_mark(project, connection))
    is_ours = re.compile(rf"etl_\w+_({'|'.join(marks)})[0-9a-f]{{4}}").fullmatch
    # Several connections may lead to one database. One that cannot be asked may lead to any.
    found: dict[tuple[object, str], OrphanedSlot] = {}
    databases: dict[str, object] = {}
    for connection in project.connections:
        if project.dialect_of(connection).name != "postgres":
            continue
        with (
            ignoring(EtlError, during="looking for orphaned slots"),
            connect(project, connection, read_only=True) as engine,
        ):
            database = databases[connection] = tuple(engine.session.rows(_DATABASE)[0])
            for (name,) in engine.session.rows(_NAMES):
                if name and is_ours(name):
                    found.setdefault((database, name), OrphanedSlot(name, connection))
    read = [(databases.get(each.connection), each.name(project)) for each in followers if found]
    orphans = [
        each
        for (database, name), each in found.items()
        if (database, name) not in read and (None, name) not in read
    ]
    for place, orphan in enumerate(orphans if drop else ()):
        with connect(project, orphan.connection, read_only=True) as engine:
            orphans[place] = _dropped(engine.session, orphan)
    return orphans


def drop_unread_slots(run: Run) -> None:
    """Drop the slots that no table reads, once a load finds that its table has left one.

    That depends only on the project, so a run's other loads in this process need not look again.
    """
    if run.snapshots.shared.get(_SOUGHT):
        return
    with ignoring(EtlError, during="dropping a slot that no table reads"):
        for orphan in () if run.trial else orphaned_slots(run.project, drop=True):
            (run.warn if orphan.remark else run.log)(value_free(str(orphan)))
        run.snapshots.shared[_SOUGHT] = True


def _dropped(session: Session, orphan: OrphanedSlot) -> OrphanedSlot:
    with session.lock(orphan.name):
        slots.drop_all(session, orphan.name)
        statement = f"drop publication if exists {orphan.name}"
        try:
            slots.change(session, [statement])
        except EtlError as error:
            remark = f"The slot is dropped. {for_alert(error)} Have its owner run: {statement}"
            return replace(orphan, dropped=True, remark=remark)
    return replace(orphan, dropped=True)
