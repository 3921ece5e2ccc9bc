"""The extractor of a `table` source: its snapshot, its key and its drift."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, cast

import msgspec

from etl_assets.engines.partners import Partners
from etl_assets.engines.snapshots import SnapshotSession
from etl_assets.engines.staging import EncodedRows
from etl_assets.errors import EtlError, TableError, value_free
from etl_assets.features.copies import drift, source_keys
from etl_assets.features.copies.source_table import (
    copy_of,
    moment_of,
    reading_of,
    warn_of_new_tables,
)
from etl_assets.features.extractor import StreamExtractor, is_written_by_others
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance, Snapshot
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.planning.decisions import Offer
from etl_assets.project.masking import masks_of
from etl_assets.project.model.steps import Table
from etl_assets.project.model.table_source import TableSource
from etl_assets.project.types import Column
from etl_assets.publish.mode_context import ModeContext
from etl_assets.sources import limits
from etl_assets.sources.screening import without_values
from etl_assets.sources.sql import naming_the_source
from etl_assets.sources.table_reading import TableReading


class TableExtractor(StreamExtractor):
    """Reads a table of another database, from one snapshot with the rest of its copy."""

    _reading: TableReading | None = None
    """Set only while a load has the source open."""
    _snapshot: Snapshot | None = None

    def complete(self, table: Table) -> Table:
        """Take the key that a staged load found, this run's before any other, or the published."""
        if not table.takes_source_key or table is not table.stated:
            return table
        ledger, name, run_id = self.target.ledger, self.target.name, self.target.run.id
        staged = sorted(ledger.loads.with_staging(name), key=lambda load: load.run_id != run_id)
        records = filter(None, (ledger.provenance.of(load.id) for load in staged))
        if record := next(records, None):
            return self._keyed(table, record.position)
        # Not `target.record`, which would remember what was read before the table's lock.
        record = ledger.provenance.standing(name)
        return self._keyed(table, record.position if record else {}, is_published=True)

    def _keyed(self, table: Table, notes: drift.Notes, *, is_published: bool = False) -> Table:
        """Give the table the key that these notes of a load name."""
        return table.with_source_key(list(notes.get("key", ())))

    @contextmanager
    def plan(self, load: Load, record: Provenance | None, rejected: Rejected) -> Iterator[Offer]:
        target, run, table = self.target, self.target.run, self.target.table
        source = cast(TableSource, table.source)
        is_near = source.connection in (None, run.project.connection_of(table))
        partners = target.partners() if is_near else Partners()
        with (
            super().plan(load, record, rejected),
            moment_of(run, table, source, self._mark) as moment,
        ):
            with naming_the_source(moment.engine):
                warn_of_new_tables(run, table, moment.engine)
                self._reading = reading = reading_of(run, table, moment.engine, partners)
            self._snapshot = Snapshot(moment.id, moment.taken_at)
            if moment.caveat:
                run.warn(f"it is not read from one snapshot with its copy, since {moment.caveat}.")
            self.open_transactions = moment.open if self.may_commit_late else None
            yield self._offer(load, moment, reading)

    def _mark(self) -> dict[str, Any]:
        """Note what must be known of the source from before its snapshot."""
        return {}

    def _offer(self, load: Load, moment: SnapshotSession, reading: TableReading) -> Offer:
        target = self.target
        if target.table.takes_source_key:
            target.table = self._keyed(target.table, reading.notes)
        return Offer(shortfall=self._follow_drift(reading))

    @property
    def may_commit_late(self) -> bool:
        table = self.target.table
        stated = cast(TableSource, table.source).connection
        home = self.target.run.project.connection_of(table)
        return is_written_by_others(self.target, stated or home)

    def _follow_drift(self, reading: TableReading) -> str | None:
        """Warn of each change of the source, or stop. Returns why all rows must be read, if so."""
        target, table, current = self.target, self.target.table, self.target.current
        if not current:
            return None
        before, now = target.record.position if target.record else {}, reading.notes
        changes = list(drift.changes(table, before, now))
        if table.name not in target.run.alter:
            drift.require_allowed(table, reading.source.table, changes)
        for change in changes:
            target.run.warn(change.warning(reading.source.table))
        if table.is_whole:
            return None
        # Rows that the source no longer has, and old versions, have no value for a new column.
        reading.nullable = reading.columns.keys() - {c.name for c in current.loadable if c.required}
        reasons = [f"in its source, {change.text}" for change in changes if change.refills]
        masks = masks_of(target.run.project, table)
        lacked = [
            n for n in reading.columns if n not in current.columns and masks.action(n) != "drop"
        ]
        reasons += [f"it lacks the column {name}" for name in lacked]
        return reasons[0] if reasons and not target.is_forward_only else None

    def fill(self, writer: StagingWriter, load: Load) -> None:
        assert self._reading
        writer.context.reading = reading = self._reading
        if self._lists_keys(load):
            source_keys.stage(self.target, reading, load, writer.request)
            reading.lacking = source_keys.lacking(self.target, load)
        with without_values(writer.request):
            is_relayed = not reading.lacking and self._relay(writer, reading)
        if not is_relayed:
            writer.stream()

    def _relay(self, writer: StagingWriter, reading: TableReading) -> bool:
        """Pass the rows on as the source's server sends them, where nothing needs to see them.

        Returns False, having done nothing, if they cannot be.
        """
        target, table = self.target, self.target.table
        is_changed = table.columns or table.types or table.added_columns or writer.order.columns
        is_masked = masks_of(target.run.project, table).among(reading.columns)
        if writer.rules or is_changed or table.source.trims or is_masked or writer.request.erased:
            return False
        found = [reading.columns[name] for name in writer.ordered(list(reading.columns))]
        required = {*writer.required, *reading.required}
        before = target.current.columns if target.current else {}
        if any(
            (column.name in required and not column.required)  # A NULL would be a reject.
            or (column.native == "jsonb" and before.get(column.name, column).native != "jsonb")
            for column in found
        ):
            return False
        query = reading.rows(writer.context.cursor, [column.name for column in found])
        if not (pieces := target.engine.staging.relay(reading.engine.session, found, *query)):
            return False
        connection = reading.engine.session.settings.name

        def counted() -> Generator[EncodedRows, None, None]:
            with naming_the_source(reading.engine), closing(pieces):
                for piece in pieces:
                    if piece.rows == 1:
                        limits.check_row(len(piece.data), connection, writer.written + 1)
                    writer.written += piece.rows
                    target.run.progress(writer.written)
                    yield piece

        writer.request.notes.update(reading.notes)
        with closing(counted()) as rows:
            writer.write(
                [Column(c.name, c.type, c.name in required) for c in found if c.type], rows
            )
        return True

    def noted(self, record: Provenance, writer: StagingWriter) -> Provenance:
        return msgspec.structs.replace(super().noted(record, writer), snapshot=self._snapshot)

    def _lists_keys(self, load: Load) -> bool:
        """Whether the source's keys are staged beside its rows. All rows have them already."""
        if not self.target.table.lists_keys:
            return False
        if self._reading:
            return self.binds()["cursor"] is not None
        return bool(self.target.ledger.facts.of(load.id).source_keys)

    def for_mode(self, load: Load, context: ModeContext) -> ModeContext:
        if not self._lists_keys(load):
            return context
        return replace(context, keys=source_keys.table_of(self.target, load))

    def before_outcome(self, load: Load) -> None:
        if not self._reading and self._lists_keys(load):
            source_keys.require_staged(self.target, load)

    def examine(self, writer: StagingWriter, load: Load) -> None:
        super().examine(writer, load)
        if self._reading and self._reading.lacking and not writer.rejected.count:
            source_keys.require_fetched(self.target, load, writer.suppressed)

    def is_rightly_empty(self, load: Load) -> bool:
        """Whether no rows only say that nothing is new, or that there never were any."""
        target, session = self.target, self.target.engine.session
        if not target.current or (target.ledger.facts.of(load.id).source_keys or {}).get("count"):
            return True
        scope = target.scope(load)
        if target.table.period:
            published = scope.replaced(session, staging_of(load))
        else:
            published = scope.live(session, "t", list(target.current.columns))
        return not session.count(target.name, published, scope.binds)

    def require_agreement(self, partners: Sequence[Target]) -> None:
        """Raise if a retry has read it from a later snapshot than the first table of its copy."""
        project, own = self.target.run.project, self.target
        if not (copy := copy_of(project, own.table)):
            return
        first = next(each for each in partners if copy_of(project, each.table) == copy)
        if first is not own and _own_snapshot(first) != _own_snapshot(own):
            cause = (
                f"{first.table.name} and {own.table.name} were read from different snapshots of "
                f"{copy}, so they may not agree. Their warnings say why. Run them again."
            )
            raise EtlError.value_free(cause)

    def is_still_new(self, load: Load) -> bool:
        """Raise if a later snapshot is published, whose rows this load's keys would delete."""
        target = self.target
        if target.table.name not in target.run.project.origin.copied or not target.latest:
            return True
        own, standing = target.ledger.provenance.of(load.id), target.record
        ours, theirs = own and own.snapshot, standing and standing.snapshot
        if ours and theirs and theirs.taken_at > ours.taken_at:
            cause = (
                f"run {target.latest.run_id[:8]} has published it from a later snapshot meanwhile."
            )
            raise TableError({target.table.name: value_free(cause)})
        return True

    @property
    def may_read_partners(self) -> bool:
        """Whether a check may read a partner, of which a copy may have hundreds to look up."""
        table = self.target.table
        is_copied = table.name in self.target.run.project.origin.copied
        return not is_copied or any(c.tables() or c.queries() for c in table.checks.values())


def _own_snapshot(target: Target) -> str | None:
    load = target.own_load()
    if load and load.is_unchanged and (compared := target.ledger.facts.of(load.id).snapshot):
        return compared
    record = target.ledger.provenance.of(load.id) if load else None
    return record.snapshot.id if record and record.snapshot else None
