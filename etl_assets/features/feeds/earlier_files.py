"""Finds the files that a table has read before, where they lay or in the archive."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from etl_assets.features.feeds.shared_files import matcher
from etl_assets.ledger.files import FileRecord
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import DATE_CODE, FileSource
from etl_assets.project.natural_order import natural_order
from etl_assets.project.periods import day_of
from etl_assets.sources import folders
from etl_assets.sources.files import Place
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile

_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"\d\d|(?<![a-zA-Z])\d|\d(?:\.|$)")
"""Not the digit in a word such as b2b or s3_export."""
_NUMBERED = re.compile(r"(?P<stem>(?:.*/)?[^./]*)\.(?P<number>\d+)(?P<suffix>\..*)?")
"""A second sales.csv is archived as sales.2.csv."""


@dataclass(frozen=True)
class Delivery:
    """One file for a load, and where it belongs among the others."""

    file: HashedFile
    path: str
    """The name under which it came. An earlier delivery under that name is read under its own."""
    archived_to: str | None = None
    run_date: dt.date | None = None
    """The date of the run that first loaded it."""

    @classmethod
    def of(cls, file: StoredFile) -> "Delivery":
        return cls(file if isinstance(file, HashedFile) else HashedFile.of(file), file.name)


def in_order(deliveries: Iterable[Delivery]) -> list[Delivery]:
    """Sort files by their names, and put the last delivery under a name after the earlier ones."""
    return sorted(deliveries, key=lambda d: (natural_order(d.path), d.file.name == d.path))


def is_reused(source: FileSource, path: str) -> bool:
    """Whether other content under this name may be the next delivery, and not a correction.

    It may, unless the name has a number or a date that the source's own path does not spell out.
    """
    fixed = set(_WORD.findall(DATE_CODE.sub("*", source.path)))
    return not _NUMBER.search(_WORD.sub(lambda word: "" if word[0] in fixed else word[0], path))


class EarlierFiles:
    """The files of a table's publications, also of undone ones. With --env, production's."""

    def __init__(self, target: Target, place: Place) -> None:
        self._target, self._place, self.source = target, place, place.source
        self._takes = matcher(place.project, place.source)

    @cached_property
    def _records(self) -> list[tuple[FileRecord, Publication]]:
        """Each version of each file, newest first."""
        target = self._target
        production = bool(target.run.project.environment)
        with ledger_of(target, target.table, production=production) as (ledger, name):
            return ledger.files.ever_published(name) if ledger else []

    @cached_property
    def _standing(self) -> set[int]:
        """The loads that were not undone."""
        target = self._target
        production = bool(target.run.project.environment)
        with ledger_of(target, target.table, production=production) as (ledger, name):
            lineage = ledger.provenance.lineage(name, past_drops=True) if ledger else []
        return {each.load_id for each in lineage}

    @cached_property
    def _versions(self) -> dict[str, list[FileRecord]]:
        versions = defaultdict(list)
        for record, _ in self._records:
            versions[record.path].append(record)
        return versions

    @cached_property
    def _first_dates(self) -> dict[tuple[str, str], dt.date]:
        return {(r.path, r.digest): day_of(p.run_date) for r, p in self._records if p.run_date}

    @cached_property
    def _archive(self) -> dict[str, tuple[str, StoredFile]]:
        return {file.name: (origin, file) for origin, file in self._place.in_archive()}

    def _at(self, name: str) -> StoredFile | None:
        if name in vars(self).get("_archive", ()):
            return self._archive[name][1]
        store = self._place.store
        return next((file for file in store.list(store.path_of(name)) if file.name == name), None)

    def _archived(self, record: FileRecord, name: str) -> Delivery | None:
        """Find a version of a file in the archive, to be read under this name."""
        if not (record.archived_to and (file := self._at(record.archived_to))):
            return None
        first = self._first_dates.get((record.path, record.digest))
        named = replace(HashedFile.of(file), name=name)
        return Delivery(named, record.path, record.archived_to, first)

    def dated(self, delivery: Delivery) -> Delivery:
        """Give a file that is read again the run date that its rows had."""
        if delivery.run_date or delivery.path not in self._versions:
            return delivery
        first = self._first_dates.get((delivery.path, delivery.file.digest))
        return replace(delivery, run_date=first)

    def of(self, path: str, present: StoredFile | None = None) -> list[Delivery]:
        """Find what has come under a name, oldest first. `present` is the file that is there now.

        A correction takes the place of the earlier version. Under a name with no number, a merge
        takes each for a delivery of its own, unless it was rolled back and followed by another.
        """
        found = [Delivery.of(present)] if present else []
        keeps_all = is_reused(self.source, path) and "latest" in self._target.table.write_mode.takes
        for record in self._versions.get(path, ()):
            if found and not keeps_all:
                break
            if found and record.load_id not in self._standing:
                continue
            is_known = record.archived_to in (each.archived_to for each in found)
            name = record.archived_to if found else path
            if not is_known and name and (earlier := self._archived(record, name)):
                found.append(earlier)
        if not found and self.source.is_dated and (file := self._at(path)):
            found.append(Delivery.of(file))  # Another date's pattern lists it.
        return found[::-1]

    def every(self, listed: Sequence[StoredFile]) -> list[Delivery]:
        """List all that a rebuild reads: these files, those of other dates, and the archive."""
        present, strays = {file.name: file for file in listed}, self._strays()
        paths = {*present, *filter(self._takes, self._versions)}
        found = [each for path in paths for each in self.of(path, present.get(path))]
        known = {each.path for each in found}
        return in_order([*(each for each in strays if each.path not in known), *found])

    def _strays(self) -> list[Delivery]:
        """List the archived files that fit the source's path, and of which no record is left.

        In an archive that another table shares, they may be that one's.
        """
        project, source = self._place.project, self.source
        sources = (table.source for table in project.tables.values())
        sharing = [each for each in sources if getattr(each, "archive", None) == source.archive]
        claimed = {record.archived_to for record, _ in self._records if self._takes(record.path)}
        unclaimed = {name: pair for name, pair in self._archive.items() if name not in claimed}
        if not unclaimed or sum(getattr(each, "store", "") == source.store for each in sharing) > 1:
            return []
        files = [file for _, file in unclaimed.values()]
        if self._place.store.is_folder(self._place.pattern):
            files = folders.to_read(files, source, project)
        versions = defaultdict(list)
        for file in sorted(files, key=lambda file: file.modified):
            origin, numbered = unclaimed[file.name][0], _NUMBERED.fullmatch(file.name)
            if numbered and numbered.expand(r"\g<stem>\g<suffix>") in self._archive:
                origin = self._archive[numbered.expand(r"\g<stem>\g<suffix>")][0]
            versions[origin].append(file)
        found: list[Delivery] = []
        for path in filter(self._takes, versions):
            *older, last = versions[path]
            if is_reused(self.source, path) and "latest" in self._target.table.write_mode.takes:
                found += [Delivery(HashedFile.of(each), path, each.name) for each in older]
            found.append(Delivery(replace(HashedFile.of(last), name=path), path, last.name))
        return found

    def undone(self, held: Mapping[str, FileRecord], listed: Collection[str]) -> list[Delivery]:
        """List the archived files that are new again, since a rollback has undone their load."""
        found: list[Delivery] = []
        for path, (newest, *_) in self._versions.items():
            is_held = path in held and held[path].digest == newest.digest
            if not (is_held or path in listed) and self._takes(path):
                found += filter(None, [self._archived(newest, path)])
        return found

    def last_delivery(self) -> list[Delivery]:
        """Find the archived files of the load that the table is from."""
        target = self._target
        standing = None if target.run.project.environment else target.record
        last = standing.load if standing else next((p.load_id for _, p in self._records), None)
        records = (record for record, _ in self._records if record.load_id == last)
        return list(filter(None, (self._archived(record, record.path) for record in records)))

    def of_period(self, period: dt.date | None) -> tuple[list[Delivery], list[str]]:
        """Find the archived files of a period, and name those of its last load that are gone."""
        records = [record for record, publication in self._records if publication.period == period]
        found: dict[str, Delivery] = {}
        for record in records:
            if record.path not in found and (delivery := self._archived(record, record.path)):
                found[record.path] = delivery
        last = (r for r in records if r.load_id == records[0].load_id and r.row_count)
        return list(found.values()), [record.path for record in last if record.path not in found]
