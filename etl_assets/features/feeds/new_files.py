"""Which files a load takes, and the record of what it took."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from etl_assets.errors import (
    EtlError,
    SourceError,
    counted,
    for_alert,
    ignoring,
    reworded,
    value_free,
)
from etl_assets.features.feeds.archive import require_archive_untouched, without_leftovers
from etl_assets.features.feeds.bad_files import Fault, fault_of
from etl_assets.features.feeds.earlier_files import Delivery, EarlierFiles, in_order, is_reused
from etl_assets.features.feeds.file_order import later_files, to_replay
from etl_assets.ledger.facts import Facts, PrivateFacts
from etl_assets.ledger.files import FileRecord, Held
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import FIRST_FEED, REPEATED_FILE, FileSource
from etl_assets.project.model.steps import Table
from etl_assets.sources import files
from etl_assets.sources.request import Report, Request
from etl_assets.stores import StoredFile
from etl_assets.stores.hashing import HashedFile

_ADD_COLUMN = "a column that holds the whole name, as in `file: {type: text, meta: file}`"


class Feed:
    """The files of one load of a table with `only_new` or `archive`."""

    def __init__(self, target: Target, place: files.Place, load: Load) -> None:
        self._target, self._place, self._load = target, place, load
        self._source = cast(FileSource, target.table.source)
        self._earlier = EarlierFiles(target, place)
        self._is_anew = target.rebuilds or not target.current
        self._known = target.ledger.files.held(target.name) if target.current else Held({}, True)
        self._held, self._is_record_complete = Held({}, True) if self._is_anew else self._known
        self._appends = self._source.only_new and target.table.write_mode.needs_new_rows
        self._can_replace = _can_replace(target)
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
        if chosen and self._held and is_ordered(table):
            listed = {file.name: file for file in present}
            replay = to_replay(table, chosen, self._held, listed, self._earlier)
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
        for record in self._known.files.values():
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
            found += self._earlier.undone(self._held, {file.name for file in present})
        self._place.require_enough([each.file for each in found])
        if not (found or target.current):
            run.warn(f"The table does not exist yet, as {self._place.shortage(0)}")
        rereads = run.full and (not self._appends or self._can_replace)
        if run.full and not rereads and self._held:
            run.warn(f"--full reads no loaded file again, as the table lacks {_ADD_COLUMN}.")
        if rereads or self._is_anew:
            return found
        unknown = self._unknown([d.file for d in found if d.file.name == d.path], run.full)
        names = {file.name for file in unknown}
        return [each for each in found if each.file.name in names]

    def _try_each(self, chosen: Sequence[Delivery], request: Request, rejected: Rejected) -> None:
        """Stop at a file that is too old or cannot be corrected, or set a bad one aside."""
        run, source = self._target.run, self._source
        for delivery in chosen:
            file, is_back = delivery.file, bool(delivery.archived_to)
            if not (is_back or (run.full and file.name in self._known.files) or run.verify):
                self._place.require_fresh(file)
            if source.bad_files == "set_aside" and (fault := self._fault(request, file)):
                if is_back and self._is_anew:  # Nothing would ever try it again.
                    raise SourceError(reworded(fault.reason, f"{delivery.archived_to}: ".__add__))
                self.set_aside[file.name] = fault
                run.warn(f"{file.name} was set aside, and stays new: {fault.reason}")
            elif cause := self._uncorrectable(file):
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
        cause = self._uncorrectable(file)
        if cause:
            return Fault(cause, [])
        return fault_of(request, file, self._target.run.accept, self._learned)

    def _unknown(self, listed: Sequence[HashedFile], doubts: bool) -> list[HashedFile]:
        """List the new and corrected files. A known one is read only if it may have changed."""
        unknown, touched = [], []
        for file in listed:
            known = self._held.get(file.name)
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

    def _uncorrectable(self, file: HashedFile) -> str | None:
        known = self._held.get(file.name)
        if not (self._appends and known and known.row_count) or self._can_replace:
            return None
        return (
            f"{file.name} was loaded before with other content, and its earlier rows cannot be "
            f"told from the rest. Give the table {_ADD_COLUMN}, or load all files again: "
            f"etl-assets run {self._target.table.name} --rebuild"
        )

    def record(self, rows: Counter[str], request: Request) -> None:
        """Write down the files that were read. That takes effect when the load is published."""
        target, records = self._target, []
        # Rows that were loaded without a record may be from these very files.
        is_on_record = any(record.row_count for record in self._held.values())
        adopts = self._appends and not (self._is_anew or is_on_record)
        may_be_there = adopts or not self._is_record_complete
        is_first = target.table.is_whole or not self._held
        last = (each for each in self.deliveries if each.file.name == each.path)
        for position, (file, archived_to) in enumerate((d.file, d.archived_to) for d in last):
            known = self._held.get(file.name)
            replaces = self._appends and self._can_replace and (may_be_there or bool(known))
            records.append(
                FileRecord(
                    self._load.id,
                    position,
                    file.name,
                    file.digest,
                    file.version,
                    rows[file.name],
                    supersedes=known.load_id if known else None,
                    replaces=int(replaces),
                    archived_to=archived_to,
                    is_first=is_first,
                )
            )
        if FIRST_FEED in target.table.built_in_checks():
            request.reports[FIRST_FEED] = self._first_feed(adopts and any(rows.values()))
        if self._appends and self._can_replace:
            _require_named_rows(target, records)
        target.ledger.files.store(records)
        if any(record.replaces for record in records):
            target.ledger.facts.store(self._load.id, Facts(replaces_files=True))
        if self._source.only_new:
            repetitions = _repetitions(records, self._held or self._still_read(records))
            request.reports[REPEATED_FILE] = self._reused_name(records) or repetitions

    def _still_read(self, records: Sequence[FileRecord]) -> dict[str, FileRecord]:
        """List a rebuild's files that the table has. Their repetitions were accepted before."""
        return {each.path: each for each in records if each.path in self._known.files}

    def _reused_name(self, records: Sequence[FileRecord]) -> Report | None:
        """Report a file that may be the next delivery under a fixed name, and no correction."""
        if not self._appends:
            return None
        for record in records:
            known = self._held.get(record.path)
            is_other = (
                known and known.archived_to and known.row_count and known.digest != record.digest
            )
            if is_other and is_reused(self._source, record.path):
                finding = (
                    f"{record.path} has the name of an archived file, and would replace its rows. "
                    "Approve that if it is a correction. Otherwise give each file its own name."
                )
                return Report(False, value_free(finding), 1)
        return None

    def _first_feed(self, adopts: bool) -> Report:
        """Report whether these files may have been loaded already, by another job or mode."""
        target, session = self._target, self._target.engine.session
        is_keyed = bool(target.key) and set(target.key).isdisjoint(target.table.keep)
        unknown = "1 = 1"
        if self._can_replace and target.latest:  # A row that names its file gives way to it.
            unknown = f"t.{session.quote(target.table.file_column or '')} is null"
        if is_keyed or not adopts or not (count := session.count(target.name, unknown)):
            return Report(True, "no row can be from these files already.", 0)
        finding = (
            f"the table has {counted(count, 'row')} of which no file is on record. If any are from "
            "these files, they would be there twice: take those files out first."
        )
        return Report(False, value_free(finding), count)


def is_ordered(table: Table) -> bool:
    """Whether each of its files changes some rows, so that the later file must win."""
    return "latest" in table.write_mode.takes and not (table.deletes and table.deletes.missing)


def _can_replace(target: Target) -> bool:
    column, current = target.table.file_column, None if target.rebuilds else target.current
    return bool(column and (not current or column in current.columns))


def _require_named_rows(target: Target, records: Sequence[FileRecord]) -> None:
    """Stop a correction if some rows name no file, since its earlier rows may be among them."""
    again = next((record for record in records if record.supersedes), None)
    session, column = target.engine.session, target.table.file_column or ""
    if again and (count := session.count(target.name, f"t.{session.quote(column)} is null")):
        raise EtlError.value_free(
            f"{again.path} was loaded before, and {column} is NULL in {counted(count, 'row')}, "
            "which may be from it. Load all files again: "
            f"etl-assets run {target.table.name} --rebuild"
        )


def _repeated(records: Sequence[FileRecord], held: dict[str, FileRecord]) -> dict[str, str]:
    """Map each file that has a new name to the file whose content it repeats."""
    known = held | {record.path: record for record in records if record.path in held}
    owners = {record.digest: path for path, record in known.items() if record.row_count}
    new = (record for record in records if record.path not in held and record.row_count)
    first = ((record.path, owners.setdefault(record.digest, record.path)) for record in new)
    return {path: owner for path, owner in first if owner != path}


def _repetitions(records: Sequence[FileRecord], held: dict[str, FileRecord]) -> Report:
    if not (repeated := _repeated(records, held)):
        return Report(True, "no file repeats another.", 0)
    rows = [{"file": path, "same_as": owner} for path, owner in repeated.items()]
    finding = value_free(
        f"{counted(len(rows), 'file')} had the content of another. Remove each such copy."
    )
    return Report(False, finding, len(rows), rows[:100])


def has_unpublished_files(target: Target, load: Load) -> bool:
    """Whether the load still brings a file, when another run may have published the same ones.

    Call it under the table's lock. It drops a load that does not.
    """
    ledger = target.ledger
    if ledger.facts.of(load.id).rebuilt:
        return True
    records, held = ledger.files.of(load), ledger.files.held(target.name).files
    if held:  # Another run may have begun the record meanwhile.
        ledger.files.amend((record, {"is_first": False}) for record in records if record.is_first)
    taken = [r for r in records if r.path in held and held[r.path].load_id != r.supersedes]
    differing = [r.path for r in taken if held[r.path].digest != r.digest]
    if records and len(taken) == len(records) and not differing:
        with ignoring(EtlError, during="dropping a load that another run has made too"):
            discard(target, load)
        return False
    appends = target.table.write_mode.needs_new_rows
    clashes = differing or [r.path for r in taken if appends and not _can_replace(target)]
    if records and is_ordered(target.table) and (own := ledger.provenance.of(load.id)):
        later = later_files(held, [record.path for record in records])
        clashes += [path for path in later if held[path].load_id > (own.started_from or 0)]
    if clashes := clashes or (
        [] if REPEATED_FILE in load.accepted else [*_repeated(records, held)]
    ):
        raise EtlError.value_free(
            f"another run has loaded {clashes[0]} meanwhile. Run again for the rest."
        )
    if appends and taken:
        ledger.files.amend((record, {"replaces": 1}) for record in taken)
        ledger.facts.store(load.id, Facts(replaces_files=True))
    return True
