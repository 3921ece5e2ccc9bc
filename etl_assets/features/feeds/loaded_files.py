"""The record of the files that a table holds, and the checks of what a load adds to it."""

from collections import Counter
from collections.abc import Sequence
from typing import cast

from etl_assets.errors import EtlError, counted, ignoring, value_free
from etl_assets.features.feeds.earlier_files import Delivery, is_reused
from etl_assets.features.feeds.file_order import is_ordered, later_files
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.files import FileRecord, Held
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import FIRST_FEED, REPEATED_FILE, FileSource
from etl_assets.sources.request import Report, Request
from etl_assets.stores.hashing import HashedFile

ADD_COLUMN = "a column that holds the whole name, as in `file: {type: text, meta: file}`"


class LoadedFiles:
    """The files that a table was made from when a load began."""

    def __init__(self, target: Target) -> None:
        self._target, self._source = target, cast(FileSource, target.table.source)
        on_record = target.ledger.files.held(target.name) if target.current else Held({}, True)
        self.is_anew = target.rebuilds or not target.current
        self.known = on_record.files
        """The published table's files, by name."""
        self.held, self._is_record_complete = Held({}, True) if self.is_anew else on_record
        """Those that the load builds on: none, if it makes the table anew."""
        self.appends = self._source.only_new and target.table.write_mode.needs_new_rows
        self.can_replace = _can_replace(target)
        """Whether each row names its file, so that a file's rows can be taken out again."""

    def uncorrectable(self, file: HashedFile) -> str | None:
        """Say why this file cannot take the place of the one that had its name."""
        known = self.held.get(file.name)
        if not (self.appends and known and known.row_count) or self.can_replace:
            return None
        return (
            f"{file.name} was loaded before with other content, and its earlier rows cannot be "
            f"told from the rest. Give the table {ADD_COLUMN}, or load all files again: "
            f"etl-assets run {self._target.table.name} --rebuild"
        )

    def record(
        self, load: Load, deliveries: Sequence[Delivery], rows: Counter[str], request: Request
    ) -> None:
        """Write down the files that were read. That takes effect when the load is published."""
        target, records = self._target, []
        # Rows that were loaded without a record may be from these very files.
        is_on_record = any(record.row_count for record in self.held.values())
        adopts = self.appends and not (self.is_anew or is_on_record)
        may_be_there = adopts or not self._is_record_complete
        is_first = target.table.is_whole or not self.held
        last = (each for each in deliveries if each.file.name == each.path)
        for position, (file, archived_to) in enumerate((d.file, d.archived_to) for d in last):
            known = self.held.get(file.name)
            replaces = self.appends and self.can_replace and (may_be_there or bool(known))
            records.append(
                FileRecord(
                    load.id,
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
        if self.appends and self.can_replace:
            _require_named_rows(target, records)
        target.ledger.files.store(records)
        if any(record.replaces for record in records):
            target.ledger.facts.store(load.id, Facts(replaces_files=True))
        if self._source.only_new:
            repetitions = _repetitions(records, self.held or self._still_read(records))
            request.reports[REPEATED_FILE] = self._reused_name(records) or repetitions

    def _still_read(self, records: Sequence[FileRecord]) -> dict[str, FileRecord]:
        """List a rebuild's files that the table has. Their repetitions were accepted before."""
        return {each.path: each for each in records if each.path in self.known}

    def _reused_name(self, records: Sequence[FileRecord]) -> Report | None:
        """Report a file that may be the next delivery under a fixed name, and no correction."""
        if not self.appends:
            return None
        for record in records:
            known = self.held.get(record.path)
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
        if self.can_replace and target.latest:  # A row that names its file gives way to it.
            unknown = f"t.{session.quote(target.table.file_column or '')} is null"
        if is_keyed or not adopts or not (count := session.count(target.name, unknown)):
            return Report(True, "no row can be from these files already.", 0)
        finding = (
            f"the table has {counted(count, 'row')} of which no file is on record. If any are from "
            "these files, they would be there twice: take those files out first."
        )
        return Report(False, value_free(finding), count)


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
