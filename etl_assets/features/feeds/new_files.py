"""Chooses the files that a load takes."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from etl_assets.errors import EtlError, SourceError, for_alert, reworded
from etl_assets.features.feeds.archive import require_archive_untouched, without_leftovers
from etl_assets.features.feeds.bad_files import Fault, fault_of
from etl_assets.features.feeds.earlier_files import Delivery, EarlierFiles, in_order
from etl_assets.features.feeds.file_order import is_ordered, to_replay
from etl_assets.features.feeds.loaded_files import ADD_COLUMN, LoadedFiles
from etl_assets.ledger.facts import PrivateFacts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import FileSource
from etl_assets.sources import files
from etl_assets.sources.request import Request
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile


class Feed:
    """The files of one load of a table with `only_new` or `archive`."""

    def __init__(self, target: Target, place: files.Place, load: Load) -> None:
        self._target, self._place, self._load = target, place, load
        self._source = cast(FileSource, target.table.source)
        self._earlier = EarlierFiles(target, place)
        self._loaded = LoadedFiles(target)
        self._learned: dict[str, object] = {}
        self.deliveries: list[Delivery] = []
        self.set_aside: dict[str, Fault] = {}
        self.unread: list[str] = []
        """The loaded files that this load would have to read again, and does not."""
        self.correction: str | None = None
        """Why all the loaded files are read again, so that they alone decide, if they are."""

    @property
    def files(self) -> list[HashedFile]:
        return [each.file for each in self.deliveries]

    def choose(self, request: Request, rejected: Rejected) -> None:
        """Set `deliveries` to the files that the load reads. `request` serves to try each alone."""
        target, place, table = self._target, self._place, self._target.table
        if not target.rebuilds:
            require_archive_untouched(target, place)
        present = place.settled_files()
        if self._source.only_new:
            chosen = self._new_files(present)
            self._try_each(chosen, request, rejected)
            chosen = [each for each in chosen if each.file.name not in self.set_aside]
        else:
            chosen = self._delivered(without_leftovers(target, present))
        if chosen and self._loaded.held and is_ordered(table):
            listed = {file.name: file for file in present}
            replay = to_replay(table, chosen, self._loaded.held, listed, self._earlier)
            replayed, self.unread, self.correction = replay
            chosen = [*replayed, *chosen]
        if any(column.meta == "run_date" for column in table.meta_columns.values()):
            chosen = list(map(self._earlier.dated, chosen)) if table.is_incremental else chosen
        self.deliveries = in_order(chosen)

    @property
    def reads_each_once(self) -> bool:
        """Whether the table is the sum of all its files, and not of only the last delivery."""
        return self._source.only_new or is_ordered(self._target.table)

    def lacking(self) -> str | None:
        """Name one of the table's files that a rebuild has not found."""
        if not (self._target.rebuilds and self.reads_each_once):
            return None
        found = {name for each in self.deliveries for name in (each.path, each.archived_to)}
        for record in self._loaded.known.values():
            is_found = record.path in found or (record.archived_to and record.archived_to in found)
            if record.row_count and not is_found:
                return record.path
        return None

    @property
    def _reads_archive(self) -> bool:
        return self._target.rebuilds or bool(self._target.run.project.environment)

    def _delivered(self, present: Sequence[StoredFile]) -> list[Delivery]:
        """Choose the files of a table that has an archive, and takes whatever has come."""
        target, place, table = self._target, self._place, self._target.table
        found, run = list(map(Delivery.of, present)), target.run
        if table.period:
            archived, gone = self._earlier.of_period(target.period_of(run.date))
            names = {file.name for file in present}
            is_due = self._reads_archive or run.full or run.force or not self._has_period()
            if present or is_due:
                found += [each for each in archived if each.path not in names]
                self.unread = [path for path in gone if path not in names and self._has_period()]
        elif (self._reads_archive or run.full) and is_ordered(table):
            found = self._earlier.every(present)
        elif self._reads_archive:
            found = found or self._earlier.last_delivery()
        place.require_enough([each.file for each in found])
        for file in () if run.verify else present:
            place.require_fresh(file)
        return found

    def _has_period(self) -> bool:
        """Whether the run's period is published, and neither undone nor gone with the table."""
        target = self._target
        standing = target.ledger.provenance.lineage(target.name) if target.current else []
        period = target.period_of(target.run.date)
        return not target.is_empty and any(each.period == period for each in standing)

    def _new_files(self, present: Sequence[StoredFile]) -> list[Delivery]:
        """Choose the files of a table with `only_new`."""
        target, run, record = self._target, self._target.run, self._target.record
        found = list(map(Delivery.of, present))
        if self._reads_archive or (run.full and is_ordered(target.table)):
            found = self._earlier.every(present)
        elif record and (record.last_rollback or record.overlapped):
            found += self._earlier.undone(self._loaded.held, {file.name for file in present})
        self._place.require_enough([each.file for each in found])
        if not (found or target.current):
            run.warn(f"The table does not exist yet, as {self._place.shortage(0)}")
        rereads = run.full and (not self._loaded.appends or self._loaded.can_replace)
        if run.full and not rereads and self._loaded.held:
            run.warn(f"--full reads no loaded file again, as the table lacks {ADD_COLUMN}.")
        if rereads or self._loaded.is_anew:
            return found
        unknown = self._unknown([d.file for d in found if d.file.name == d.path], run.full)
        names = {file.name for file in unknown}
        return [each for each in found if each.file.name in names]

    def _try_each(self, chosen: Sequence[Delivery], request: Request, rejected: Rejected) -> None:
        """Stop at a file that is too old or cannot be corrected, or set a bad one aside."""
        run, source = self._target.run, self._source
        for delivery in chosen:
            file, is_back = delivery.file, bool(delivery.archived_to)
            if not (is_back or (run.full and file.name in self._loaded.known) or run.verify):
                self._place.require_fresh(file)
            if source.bad_files == "set_aside" and (fault := self._fault(request, file)):
                if is_back and self._loaded.is_anew:  # Nothing would ever try it again.
                    raise _unreadable(delivery, fault)
                self.set_aside[file.name] = fault
                run.warn(f"{file.name} was set aside, and stays new: {fault.reason}")
            elif cause := self._loaded.uncorrectable(file):
                raise EtlError.value_free(cause)
        if source.bad_files == "set_aside":
            rejected.is_per_file = True
            rejected.add([reject for fault in self.set_aside.values() for reject in fault.rejects])
            reasons = {name: fault.reason for name, fault in self.set_aside.items()}
            in_alert = {name: for_alert(reason) for name, reason in reasons.items()}
            rejected.has_left_out_files = bool(reasons)
            facts = PrivateFacts(set_aside=reasons or None, set_aside_in_alert=in_alert or None)
            self._target.ledger.private_facts.store(self._load.id, facts)

    def _fault(self, request: Request, file: HashedFile) -> Fault | None:
        cause = self._loaded.uncorrectable(file)
        if cause:
            return Fault(cause, [])
        return fault_of(request, file, self._target.run.accept, self._learned)

    def _unknown(self, listed: Sequence[HashedFile], doubts: bool) -> list[HashedFile]:
        """List the new and corrected files. A known one is read only if it may have changed."""
        unknown, touched = [], []
        for file in listed:
            known = self._loaded.held.get(file.name)
            self._target.run.stop.check()
            is_untouched = known and file.is_version_sure and known.version == file.version
            if not known or ((doubts or not is_untouched) and known.digest != file.digest):
                unknown.append(file)
                continue
            if file.headers:
                read = self._target.ledger.loads.get(known.load_id).extracted
                files.require_no_more(self._source, file, read)
            if known.version != file.version and not self._target.run.trial:
                touched.append((known, {"version": file.version}))
        self._target.ledger.files.amend(touched)
        return unknown

    def record(self, rows: Counter[str], request: Request) -> None:
        """Write down the files that were read, with the count of each one's rows."""
        self._loaded.record(self._load, self.deliveries, rows, request)


def _unreadable(archived: Delivery, fault: Fault) -> SourceError:
    return SourceError(reworded(fault.reason, lambda cause: f"{archived.archived_to}: {cause}"))
