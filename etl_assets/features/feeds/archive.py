"""Moves published files out of the way. What a crash leaves undone, the next run does."""

import datetime as dt
import posixpath
from collections.abc import Sequence
from itertools import count

from etl_assets.errors import EtlError, counted
from etl_assets.features.feeds.shared_files import OtherReaders
from etl_assets.ledger.files import FileRecord
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import FileSource
from etl_assets.sources import files
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile

_COARSEST_CLOCK = 2
"""Seconds to which a file system or a server may round a file's time."""


def archive_files(target: Target) -> None:
    """Move the published files. A failure only warns, since they are not loaded again."""
    run, source = target.run, target.table.source
    if not (isinstance(source, FileSource) and source.archive) or run.project.environment:
        return
    failures: list[str] = []
    with target.engine.session.lock(f"archive {target.name}", dt.timedelta(0)) as is_ours:
        try:
            with files.place_of(run.project, source, run.date, run.stop) as place:
                failures = _move_all(target, place) if is_ours else []
        except EtlError as error:
            failures.append(str(error))
    if failures:
        more = f" So it went {counted(len(failures), 'time')}." if failures[1:] else ""
        run.warn(f"Not archived, which the next run tries again: {failures[0]}{more}")


def _move_all(target: Target, place: files.Place) -> list[str]:
    store, failures = place.store, list[str]()
    listed = {file.name: file for file in place.listed()}
    others = OtherReaders(target.run, target.table)
    for path, record in sorted(target.ledger.files.published(target.name).items()):
        if path not in listed and record.archived_to is not None:
            continue
        target.run.stop.check()
        try:
            # A file of another date's pattern is not listed.
            found = [listed[path]] if path in listed else store.list(store.path_of(path))
            file = next((each for each in found if each.name == path), None)
            if file and not _is_published(file, record):
                continue
            if file and (waiting := others.needing(record)):
                target.run.log(f"{path} is not archived while {', '.join(waiting)} may need it.")
                continue
            moved = _move(place, file, record.digest) if file else ""
        except EtlError as error:
            if error.transient:
                return [*failures, str(error)]
            failures.append(str(error))
        else:
            target.ledger.files.amend([(record, {"archived_to": moved})])
    return failures


def without_leftovers(target: Target, listed: Sequence[StoredFile]) -> list[StoredFile]:
    """Leave out the files of the last delivery that have not reached the archive yet.

    A table without `only_new` would otherwise load them beside the next delivery. A period's own
    files belong together, and a run that finds no other file loads the same ones again.
    """
    published = target.ledger.files.published(target.name)

    def is_left_over(file: StoredFile) -> bool:
        record = published.get(file.name)
        if not record or record.archived_to is not None:
            return False
        return record.version == file.version and _is_published(file, record)

    if target.table.period:
        return list(listed)
    return [file for file in listed if not is_left_over(file)] or list(listed)


def require_archive_untouched(target: Target, place: files.Place) -> None:
    """Stop if a sender has gone on writing to a file that the last publication archived.

    A program that holds a file open follows it there. In a bucket nobody can.
    """
    latest, store = target.latest, place.store
    if not (latest and place.source.archive) or not store.has_open_files:
        return
    load = target.ledger.loads.get(latest.load_id)
    for record in target.ledger.files.of(load):
        if not record.archived_to:
            continue
        for file in store.list(store.path_of(record.archived_to)):
            is_newer = file.modified > load.started_at.timestamp() - _COARSEST_CLOCK
            if is_newer and HashedFile.of(file).digest != record.digest:
                cause = (
                    f"{file.name} has changed since it was loaded and archived, so the table lacks "
                    f"some of its rows. To have it loaded again, move it back to {record.path}."
                )
                raise EtlError.value_free(cause)


def _is_published(file: StoredFile, record: FileRecord) -> bool:
    is_same_version = file.is_version_sure and file.version == record.version
    return is_same_version or HashedFile.of(file).digest == record.digest


def _move(place: files.Place, file: StoredFile, digest: str) -> str:
    """Move a file to the first free of sales.csv, sales.2.csv and so on, or onto its equal."""
    store, (folder, name) = place.store, posixpath.split(place.archived_path(file))
    stem, dot, endings = name.partition(".")
    numbers = count(2)
    while not store.move(file, path := posixpath.join(folder, name)):
        for there in store.list(path):
            if there.name == file.name:
                raise EtlError.value_free(f"{file.name} lies in the archive already.")
            is_alike = there.name == store.name_of(path) and there.size == file.size
            if is_alike and HashedFile.of(there).digest == digest:
                store.remove(file)
                return there.name
        name = f"{stem}.{next(numbers)}{dot}{endings}"
    return store.name_of(path)
