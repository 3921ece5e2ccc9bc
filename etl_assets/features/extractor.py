"""The extractor of a source that is simply read, such as Python. The others build on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from etl_assets.engines.transactions import OpenTransactions
from etl_assets.features import production_forecast
from etl_assets.features.cursors.position import Cursor
from etl_assets.features.cursors.staged_values import StagedCursor
from etl_assets.features.environments import guard_deletes, guard_reads
from etl_assets.features.key_spellings import require_one_spelling
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance, Reading
from etl_assets.pipeline.extractor import Extractor, IncrementFallsShort
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.pipeline.target import Target
from etl_assets.planning.cursors import UNKNOWN, transaction_starts
from etl_assets.planning.decisions import Offer
from etl_assets.project.model.sources import PythonSource


class StreamExtractor(Extractor[Target, StagingWriter]):
    """Streams all that the source's reader gives, from the table's cursor if it has one."""

    open_transactions: OpenTransactions | None = None
    """Those of the source's server as the read began, if they were seen."""

    @cached_property
    def cursor(self) -> Cursor | None:
        column = self.target.table.cursor
        return Cursor(self.target, column) if column else None

    @property
    def may_commit_late(self) -> bool:
        """Whether it reads what others write in transactions, while a cursor depends on it."""
        return False

    @contextmanager
    def plan(self, load: Load, record: Provenance | None, rejected: Rejected) -> Iterator[Offer]:
        guard_reads(self.target)
        yield Offer()

    def binds(self) -> dict[str, Any]:
        return {"cursor": self.cursor.value} if self.cursor else {}

    def fill(self, writer: StagingWriter, load: Load) -> None:
        if isinstance(self.target.table.source, PythonSource):
            self.target.engine.session.stand_aside()
        writer.stream()

    def noted(self, record: Provenance, writer: StagingWriter) -> Provenance:
        """Note when the source was read, and what may have been under way there."""
        if not self.target.run.project.has_cursors:
            return record
        began, starts = writer.request.started_at.timestamp(), None
        earlier = self.target.record.reading if self.target.record else None
        if seen := self.open_transactions:
            began, starts = seen.at, transaction_starts(seen.starts, earlier)
        pending = [*(starts or {}).values(), *(i.pending_since for i in record.inputs.values())]
        state = self.cursor and self.cursor.state(left_rows=bool(writer.rejected.count))
        if writer.rejected.count and not self.target.table.max_rejects:
            # Once they are mended, those rows will come late to the tables that follow.
            pending += [earlier.began, earlier.pending_since] if earlier else [UNKNOWN]
        since = min((each for each in pending if each is not None), default=None)
        reading = Reading(began, time.time(), since, starts)
        return msgspec.structs.replace(record, reading=reading, cursor=state)

    def examine(self, writer: StagingWriter, load: Load) -> None:
        target = self.target
        guard_deletes(target, writer.staging)
        if self.cursor or isinstance(target.table.source, PythonSource):
            self._examine_increment(writer, load)
        require_one_spelling(target, writer.staging, writer.context, writer.text_types)

    def _examine_increment(self, writer: StagingWriter, load: Load) -> None:
        """Look at the rows of a source that may leave out what it has given before."""
        target, table, current = self.target, self.target.table, self.target.current
        if table.write_mode.replaces or table.source.has_files or writer.rejected.hopeless:
            return
        staged = target.engine.catalog.describe(writer.staging)
        assert staged
        if current and not (target.run.full or target.is_forward_only):
            loaded = (name for name in staged.columns if name not in table.added_columns)
            if gained := [name for name in loaded if name not in current.columns]:
                raise IncrementFallsShort(f"its source has gained the column {gained[0]}")
        if not (self.cursor and table.cursor):
            return
        values = StagedCursor(
            target, writer, staged.with_types(writer.text_types).columns[table.cursor]
        )
        values.require_sortable(None if target.rebuilds else self.cursor.greatest)
        values.require_nulls_reread(load)
        if self.may_commit_late and not self.open_transactions:
            values.require_lookback()

    def after_outcome(self, writer: StagingWriter, load: Load) -> None:
        if self.target.run.project.environment and not writer.rejected.hopeless:
            production_forecast.tell(self.target, load, writer.written)


def is_written_by_others(target: Target, connection: str) -> bool:
    """Whether a table reads from a server more than the project's own tables, for some cursor.

    The project's tables change only by whole publications, whose records say what was pending.
    """
    run, table, project = target.run, target.table, target.run.project
    if project.dialect_of(connection).has_one_writer or not project.has_cursors:
        return False
    dependencies = run.whole.dependencies
    access = dependencies[table.name]
    read = (dependencies.tables.get(each) for each in access.reads)
    if all(each and not each.view for each in read) and not access.calls_in:
        return False
    following = run.whole.reach([table.name], run.whole.followers)
    return any(project.tables[name].cursor for name in following if name in project.tables)
