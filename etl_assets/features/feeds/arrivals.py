"""Whether files have come that a table has yet to load."""

import datetime as dt
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from etl_assets.engines import connect
from etl_assets.engines.waiting import briefly
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger import Ledger
from etl_assets.project.model.sources import FileSource
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.sources import files
from etl_assets.stopping import Stop, Stopped
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile

_PATIENCE = 15.0
"""Seconds. A sensor has a minute for all of its work, so a store that stalls must not take it."""
_LARGEST_COMPARED = 32 << 20


@contextmanager
def looking(project: ProjectSpec, source: FileSource, date: dt.date) -> Iterator[files.Place]:
    """Open the source's place, and give up after a short while."""
    stop = Stop()
    (timer := threading.Timer(_PATIENCE, stop.fire)).start()
    try:
        with files.place_of(project, source, date, stop) as place:
            yield place
    except Stopped:
        raise EtlError.value_free(
            f"its store took more than {_PATIENCE:g}s.", transient=True
        ) from None
    finally:
        timer.cancel()


def unloaded(project: ProjectSpec, table: Table, listed: Sequence[StoredFile]) -> list[StoredFile]:
    """List the files that the table's next load would read.

    A large one that was only touched counts too, and is left to the run to compare.
    """
    if not (listed and table.source.yields_only_new):
        return list(listed)
    with briefly(), connect(project, project.connection_of(table), read_only=True) as engine:
        ledger, name = Ledger.find(engine, project), engine.catalog.resolve(table.relation)
        held = ledger.files.held(name).files if ledger else {}

    def is_held(file: StoredFile) -> bool:
        if not (known := held.get(file.name)):
            return False
        if file.version and file.version == known.version:
            return True
        return file.size <= _LARGEST_COMPARED and HashedFile.of(file).digest == known.digest

    return [file for file in listed if not is_held(file)]


def is_settled(file: StoredFile, source: FileSource) -> bool:
    return file.arrived <= time.time() - source.settle.total_seconds()


def has_arrived(project: ProjectSpec, table: Table, date: dt.date) -> bool:
    """Whether there are enough files, all meeting `max_age` and unchanged for `settle`.

    With `only_new`, that is said of the new ones, and there must be one.
    """
    source = cast(FileSource, table.source)
    with (
        ignoring(EtlError, during="looking for new files"),
        looking(project, source, date) as place,
    ):
        if len(listed := place.listed()) < source.fewest_files:
            return False
        new = unloaded(project, table, listed)
        for file in new:
            place.require_fresh(file)
        return bool(new or not source.only_new) and all(is_settled(file, source) for file in new)
    return False
