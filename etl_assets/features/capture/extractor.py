"""The extractor of a `table` source that says `changes: log`."""

import json
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import msgspec
import pyarrow as pa

from etl_assets.engines.snapshots import SnapshotSession
from etl_assets.errors import EtlError, TableError, reworded, value_free
from etl_assets.features.capture import positions
from etl_assets.features.capture.followers import digest, obstacle_in_project
from etl_assets.features.capture.log import ChangeLog, Changes
from etl_assets.features.capture.logs import log_of
from etl_assets.features.capture.orphans import drop_unread_slots
from etl_assets.features.capture.positions import NOTE, LogNote, note_of, position_of
from etl_assets.features.copies import drift, source_keys
from etl_assets.features.copies.extractor import TableExtractor
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.extractor import IncrementFallsShort
from etl_assets.pipeline.situation import definition_of
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target
from etl_assets.planning.decisions import Offer
from etl_assets.planning.validity import is_overtaken
from etl_assets.project.masking import masks_of
from etl_assets.project.model.steps import Table
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.schema_changes import widens
from etl_assets.sources.sql import naming_the_source
from etl_assets.sources.table_reading import Query, TableReading

_UNCHANGED = "its source's log names no change"
_GAINS_KEY = "gains_key"
"""The note that a load replaces the table, since its published rows have no key to merge by."""
_OWN_NOTES = (NOTE, _GAINS_KEY)


def extractor_for(target: Target) -> TableExtractor:
    """Choose the extractor of a `table` source."""
    return (LogExtractor if target.table.follows_log else MarkingExtractor)(target)


class MarkingExtractor(TableExtractor):
    """A table that may be the first of its copy to ask for a snapshot, which others then share."""

    @cached_property
    def log(self) -> ChangeLog | None:
        """The log that it or its copy follows. An environment leaves that alone."""
        run = self.target.run
        return None if run.project.environment else log_of(run, self.target.table)

    def _offer(self, load: Load, moment: SnapshotSession, reading: TableReading) -> Offer:
        if not self.target.table.follows_log and position_of(self.target.record):
            drop_unread_slots(self.target.run)
        return super()._offer(load, moment, reading)

    def _mark(self) -> dict[str, Any]:
        return self.log.mark(self.target.run, is_first=not self.target.record) if self.log else {}


class LogExtractor(MarkingExtractor):
    """Reads the rows whose keys the log names, or all rows where the log cannot tell."""

    _note: LogNote | None = None
    """What this load adds to the table's record."""
    _keys: Query | None = None
    """The query for the keys that are sought, unless all rows are read."""

    def _keyed(self, table: Table, notes: drift.Notes, *, is_published: bool = False) -> Table:
        is_whole = notes.get("key") == [] or (_GAINS_KEY in notes and not is_published)
        return table.with_source_key(list(notes.get("key", ())), is_whole=is_whole)

    def _offer(self, load: Load, moment: SnapshotSession, reading: TableReading) -> Offer:
        target, run = self.target, self.target.run
        before = target.record.position if target.record else {}
        if reading.key and before.get("key") == [] and target.current:
            reading.notes[_GAINS_KEY] = True
        offer = super()._offer(load, moment, reading)
        if not self.log or (run.trial and target.rebuilds):
            return offer
        return self._by_log(self.log, load, moment, reading, offer)

    def _by_log(
        self,
        log: ChangeLog,
        load: Load,
        moment: SnapshotSession,
        reading: TableReading,
        offer: Offer,
    ) -> Offer:
        """Note the snapshot's position, and narrow the reading to the rows that have changed."""
        target, run = self.target, self.target.run
        log.positions.pop(target.table.name, None)
        earlier = note_of(target.record) if target.current else None
        with naming_the_source(moment.engine):
            changes = self._changes(log, moment, earlier)
        doubt = self._obstacle(reading)
        self._note = LogNote(changes.position, moment.taken_at, self._key_digest(), doubt)
        if changes.is_lost:
            drop_unread_slots(run)
        if offer.shortfall or run.full or target.rebuilds or not earlier:
            return offer
        if earlier.key != self._note.key:
            doubt = "its key is read in another way now"
        if (why := doubt or earlier.doubt) and not changes.is_lost:
            changes = Changes(changes.position, why_all=why)
        is_overlapped = changes.is_outdated and earlier.at > moment.taken_at and not why
        is_unchanged = changes.keys is not None and not len(changes.keys)
        if (is_overlapped or is_unchanged) and self._may_skip(reading):
            target.ledger.facts.store(load.id, Facts(snapshot=moment.id))
            if is_unchanged and not run.trial:
                positions.move_on(target, self._note)
            return Offer(has_nothing_new=True, nothing_new=_UNCHANGED)
        if changes.keys is None:
            self._tell_of_whole_read(changes)
        elif why := self._seek(log, reading, changes.keys):
            self._tell_of_whole_read(Changes(None, why_all=why))
        return offer

    def _changes(self, log: ChangeLog, moment: SnapshotSession, earlier: LogNote | None) -> Changes:
        target, run, table = self.target, self.target.run, self.target.table
        if why := obstacle_in_project(run, table):
            return Changes(None, why_all=why)
        since = earlier.position if earlier else None
        return log.changes(run, moment, table, since, partial(positions.published, target, log))

    def _key_digest(self) -> str:
        table = self.target.table
        specs = (table.columns or table.types).items()
        options = [spec.model_dump(exclude_defaults=True) for n, spec in specs if n in table.key]
        return digest([table.key, options, table.source.trims])

    def _obstacle(self, reading: TableReading) -> str | None:
        """Say why the rows that the log names would not be enough, by what the source is now."""
        key = (name for name in self.target.table.key if name in reading.columns)
        if not reading.found.key:
            return "its source has no primary key"
        if not {reading.columns[name].name for name in key} >= set(reading.found.key):
            return "its key is not its source's primary key"
        if reading.where and (routine := self.log and self.log.routine_in(reading)):
            return f"its `where` may call {routine}, which is defined in its source"
        return "row security decides which of its rows we see" if reading.found.hides_rows else None

    def _may_skip(self, reading: TableReading) -> bool:
        """Whether a load of no rows would change nothing, and its checks' verdicts neither."""
        target, table, record = self.target, self.target.table, self.target.record
        if target.run.force or table.name in target.run.forward_only or not record:
            return False
        described = {n: each for n, each in record.position.items() if n not in _OWN_NOTES}
        if described != json.loads(json.dumps(reading.notes)):
            return False
        if any(c.tables() or c.queries() or not c.is_repeatable for c in table.checks.values()):
            return False
        return record.definition == definition_of(target.run, table)

    def _tell_of_whole_read(self, changes: Changes) -> None:
        target = self.target
        told = value_free(f"all rows of {target.table.name} are read, because {changes.why_all}.")
        was_rolled_back = target.latest and target.latest.action == "rollback"
        if changes.is_lost and not was_rolled_back:
            target.run.warn(told)
        else:
            target.run.log(told)

    def _seek(self, log: ChangeLog, reading: TableReading, keys: pa.Table) -> str | None:
        """Have only the rows with these values read, or else say why that cannot be."""
        ours = {column.name: name for name, column in reading.columns.items()}
        usable = []
        for name in keys.column_names:  # The first few are enough, and the source can look them up.
            if name not in ours or not self._is_kept_apart(reading, ours[name]):
                break
            usable.append(name)
        if not usable:
            return (
                f"its source's log names rows by {keys.column_names[0]}, which is not kept as it is"
            )
        if len(usable) < keys.num_columns:
            keys = keys.group_by(usable, use_threads=False).aggregate([])
        if not (sought := log.sought(reading, self.target.table, keys)):
            return "more of its rows have changed than its source takes keys in one query"
        compared, self._keys = sought
        reading.only = (f"({compared}) in ({self._keys[0]})", self._keys[1])
        assert self._note
        self._note = msgspec.structs.replace(self._note, sought_by=[ours[n] for n in usable])
        return None

    def _is_kept_apart(self, reading: TableReading, name: str) -> bool:
        """Whether values that differ in this column of the source differ in the table too."""
        table, theirs = self.target.table, reading.columns[name].type
        if masks_of(self.target.run.project, table).action(name) in ("drop", "blank"):
            return False
        if table.source.trims and (not theirs or theirs.is_text):
            return False
        if not (spec := (table.columns or table.types).get(name)):
            return True
        ours = spec.column_type
        if spec.format or spec.round or not theirs:
            return False
        return theirs == ours or widens(theirs, ours) or (theirs.is_integer and ours.is_integer)

    def fill(self, writer: StagingWriter, load: Load) -> None:
        target, reading = self.target, self._reading
        assert reading
        if self._note and target.run.full:  # The planner has asked for all rows after all.
            self._keys = reading.only = None
            self._note = msgspec.structs.replace(self._note, sought_by=[])
        if self._note and self._keys:
            self._stage_keys(writer, load, reading, self._keys, self._note.sought_by)
        super().fill(writer, load)
        if target.current and target.table.key and not target.engine.capabilities.joins_by_hash:
            target.engine.staging.index_key(writer.staging, target.table.key)

    def _stage_keys(
        self, writer: StagingWriter, load: Load, reading: TableReading, query: Query, by: list[str]
    ) -> None:
        columns = source_keys.specs_of(self.target, reading, by)
        rows = source_keys.read(self.target, reading, writer.request, query, columns)
        try:
            source_keys.write(self.target, load, by, rows)
        except source_keys.UnreadableKey:
            raise IncrementFallsShort("a key in its source's log does not fit its type") from None

    def noted(self, record: Provenance, writer: StagingWriter) -> Provenance:
        record = super().noted(record, writer)
        if self._note and writer.rejected.count:
            self._note = msgspec.structs.replace(self._note, doubt="its last load rejected some")
        return positions.with_note(record, self._note) if self._note else record

    def _sought_by(self, load: Load) -> list[str]:
        """Name the columns of the load's staged keys. There are none if it has all rows."""
        note = self._note if self._reading else note_of(self.target.ledger.provenance.of(load.id))
        return note.sought_by if note else []

    def for_mode(self, load: Load, context: ModeContext) -> ModeContext:
        if not (by := self._sought_by(load)):
            return context
        return replace(context, keys=source_keys.table_of(self.target, load), keys_sought_by=by)

    def before_outcome(self, load: Load) -> None:
        if not self._reading and self._sought_by(load):
            source_keys.require_staged(self.target, load)

    def is_rightly_empty(self, load: Load) -> bool:
        """Follow a source that was emptied, unless the table says that it never is."""
        return self.target.table.allow_empty is None or bool(self._sought_by(load))

    def is_still_new(self, load: Load) -> bool:
        """Raise unless the rows that were published meanwhile lie within the load's changes."""
        target, records = self.target, self.target.ledger.provenance
        own = records.of(load.id)
        if own and self.log and self._sought_by(load) and is_overtaken(own, target.latest_id):
            start = position_of(records.of(own.started_from or 0))
            standing, end = position_of(target.record), position_of(own)
            covers = self.log.covers
            if not (
                start and standing and end and covers(end, standing) and covers(standing, start)
            ):
                cause = "another run has published it from another moment meanwhile. Load it again."
                raise TableError({target.table.name: value_free(cause)})
        return super().is_still_new(load)

    def on_published(self) -> None:
        """Free the log. The rows are right without that, so a failure is only a warning."""
        target, run = self.target, self.target.run
        if not self.log or run.trial:
            return
        self.log.positions.pop(target.table.name, None)
        try:
            self.log.free(run, partial(positions.needed, target, self.log))
        except EtlError as error:
            run.warn(reworded(error, lambda cause: f"its source's log was not freed: {cause}"))
