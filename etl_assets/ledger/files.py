"""The files that each load read. A table holds those of the loads in its lineage."""

import datetime as dt
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenances
from etl_assets.ledger.publications import Publication, Publications
from etl_assets.ledger.queries import LedgerPart, now
from etl_assets.ledger.state import State
from etl_assets.project.natural_order import natural_order
from etl_assets.project.types import Name


class FileRecord(NamedTuple):
    """One file of one load."""

    load_id: int
    position: int
    path: str
    digest: str
    """The SHA-256 of its content."""
    version: str
    """The store's. While it stays the same, the file need not be read."""
    row_count: int
    supersedes: int | None
    """The load whose version of this file the table held when this one was read."""
    replaces: int
    """1 if the published rows that name this file give way."""
    archived_to: str | None
    """Empty if the file was gone before it could be moved."""
    is_first: bool = False
    """Whether its load began the record anew, so that no earlier load's file counts as held."""


class Held(NamedTuple):
    """What is known of the files whose rows a table has."""

    files: dict[str, FileRecord]
    """The version of each, by its path."""
    is_complete: bool
    """False if some load kept no record of what it read."""


class LoadedFile(NamedTuple):
    """A file that a table holds."""

    path: str
    rows: int
    run_id: str
    at: dt.datetime
    archived_to: str | None


class Files(LedgerPart):
    """Which files each table holds."""

    def store(self, records: Sequence[FileRecord]) -> None:
        for start in range(0, len(records), 2000):
            with self.session.transaction():
                rows = [record._asdict() for record in records[start : start + 2000]]
                self.session.execute(self.tables.files.insert(), rows)

    def of(self, load: Load) -> list[FileRecord]:
        rows = self.newest(self.tables.files, ("position",), load_id=load.id)
        return list(map(_record, reversed(rows)))

    def amend(self, changes: Iterable[tuple[FileRecord, dict[str, Any]]]) -> None:
        if changes := list(changes):
            with self.session.transaction():
                for record, values in changes:
                    key = {"load_id": record.load_id, "position": record.position}
                    self.change(self.tables.files, values, **key)

    def expire(self, target: Name, keep: dt.timedelta) -> None:
        """Forget the files of loads that are too old to be published, unless they are held."""
        loads, files = self.tables.loads.c, self.tables.files
        old = sa.select(loads.id).where(
            loads.table_name == str(target),
            loads.state.not_in([State.PUBLISHED.value, State.HELD.value]),
            loads.started_at < now() - keep,
        )
        self.session.execute(files.delete().where(files.c.load_id.in_(old)))

    def held(self, target: Name) -> Held:
        """Give the files that the table holds. A load that kept no record ends that knowledge."""
        loads, files = self._lineage(target), dict[str, FileRecord]()
        for _, records in loads if loads and loads[0][1] else ():
            for record in records:
                files.setdefault(record.path, record)
            if records and records[0].is_first:
                break
        return Held(files, all(records for _, records in loads))

    def published(self, target: Name) -> dict[str, FileRecord]:
        """Give the last published version of each file, though its rows may have been replaced."""
        return {record.path: record for record, _ in self._published(target)}

    def ever_published(self, target: Name) -> list[tuple[FileRecord, Publication]]:
        """List each version of each file, newest first, also those of loads that were undone."""
        history = Publications(self.session, self.tables).history(target)
        by_load = self._by_load(target)
        return [(record, each) for each in history for record in by_load.get(each.load_id, ())]

    def loaded(self, target: Name) -> list[LoadedFile]:
        """List the files that were published into the table, in name order."""
        found = (
            LoadedFile(
                record.path,
                record.row_count,
                publication.run_id,
                publication.published_at,
                record.archived_to or None,
            )
            for record, publication in self._published(target)
        )
        return sorted(found, key=lambda file: natural_order(file.path))

    def _published(self, target: Name) -> Iterable[tuple[FileRecord, Publication]]:
        found: dict[str, tuple[FileRecord, Publication]] = {}
        for publication, records in self._lineage(target):
            for record in records:
                found.setdefault(record.path, (record, publication))
        return found.values()

    def _lineage(self, target: Name) -> list[tuple[Publication, list[FileRecord]]]:
        """List the publications that stand and read anything, newest first, with their files."""
        # In this order, a publication that comes between the two is left out whole.
        lineage = Provenances(self.session, self.tables).lineage(target)
        by_load = self._by_load(target)
        read = (each for each in lineage if each.row_count or each.load_id in by_load)
        return [(each, by_load.get(each.load_id, [])) for each in read]

    def _by_load(self, target: Name) -> dict[int, list[FileRecord]]:
        files, made = self.tables.files, self.tables.publications.c
        published = sa.select(made.load_id).where(made.table_name == str(target))
        by_load: dict[int, list[FileRecord]] = {}
        for row in self.session.rows(files.select().where(files.c.load_id.in_(published))):
            by_load.setdefault(row.load_id, []).append(_record(row))
        return by_load


def _record(row: sa.Row[Any]) -> FileRecord:
    return FileRecord(*(getattr(row, name) for name in FileRecord._fields))
