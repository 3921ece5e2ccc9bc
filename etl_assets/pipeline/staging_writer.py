"""Fills a staging table from a stream of rows, which the rules see as they pass."""

from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from etl_assets import sources
from etl_assets.checks.rules import rules_of
from etl_assets.checks.verdict import Verdict, verdict_of
from etl_assets.engines import arrow
from etl_assets.engines.session import Binds
from etl_assets.engines.staging import EncodedRows
from etl_assets.errors import EtlError, suggestion
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.erasures import erased_from
from etl_assets.pipeline.inputs import reads_own_tables
from etl_assets.pipeline.rejects import Rejected
from etl_assets.pipeline.superseded import ReadingOrder
from etl_assets.pipeline.target import Target, added_columns
from etl_assets.project.types import Column
from etl_assets.sources import files
from etl_assets.sources.context import Context
from etl_assets.sources.request import Request
from etl_assets.stopping import ahead

_UNSHOWN_TYPES = ("json", "numeric", "interval", "timestamptz")


class StagingWriter:
    """Writes one load's rows. Its counts are true also after an error."""

    def __init__(self, target: Target, load: Load, rejected: Rejected) -> None:
        run, self._target = target.run, target
        self.staging = target.work_name(load, "new")
        self.request = source_request(target, load)
        self.context, self.required = self.request.context, self.request.required
        groups = target.work_name(load, "keys")
        self.order = ReadingOrder(target.table, groups, bool(self.request.erased))
        self.rejected, self.written, self.streamed = rejected, 0, True
        self.suppressed = 0
        """The rows that were left out, since they have been erased."""
        self.rules = rules_of(target.table, run.project, run.date)
        self.rows_by_file: Counter[str] = Counter()
        self.text_types: dict[str, str] = {}
        """The columns whose type the catalog may not show."""
        self._written_names: list[str] = []

    @property
    def column_names(self) -> list[str]:
        """The names of the staged columns."""
        if self._written_names:
            return self._written_names
        staged = self._target.engine.catalog.describe(self.staging)
        return list(staged.columns) if staged else []

    def verdicts(self) -> Iterator[Verdict]:
        """Give the verdicts of the rules and the source's own checks, once all rows have passed."""
        for name, check in self._target.table.built_in_checks().items():
            if report := self.request.reports.get(name):
                passed, finding, failing, rows = report
                verdict = verdict_of(name, None, passed, finding, failing, failing, rows)
                yield replace(verdict, level=check.level)
        yield from (rule.verdict() for rule in self.rules)

    @property
    def extracted(self) -> int:
        return self.written + self.rejected.count + self.suppressed

    def stream(self, starting: AbstractContextManager[None] | None = None) -> None:
        """Write all that the source gives. `starting` lasts until its first rows have come."""
        with ExitStack() as stack:
            with starting or nullcontext():
                batches = stack.enter_context(ahead(self._checked(), self._target.run.stop))
                first = next(batches)
            self.write(arrow.columns_of(first.schema), chain([first], batches))

    def write(
        self, columns: Sequence[Column], rows: Iterable[pa.RecordBatch | EncodedRows]
    ) -> None:
        target, self._written_names = self._target, [column.name for column in columns]
        key = target.row_key if set(target.row_key) <= set(self._written_names) else ()
        staging = target.engine.staging
        self.text_types = {c.name: c.type.name for c in columns if c.type.name in _UNSHOWN_TYPES}
        streams = target.table.streams or target.engine.capabilities.usual_streams
        self.streamed = not staging.write(self.staging, columns, key, rows, streams)
        self.order.drop_superseded(target.engine, self.staging, columns, key, self.text_types)

    def note_passed_on_types(self, sql: str, binds: Binds) -> None:
        """Note the types that the staged query's undeclared columns have from what it reads."""
        engine, table = self._target.engine, self._target.table
        outputs = [] if table.columns else engine.session.passed_on_types(sql, binds)
        if not any(type for _, type in outputs):
            return
        staged = engine.catalog.describe(self.staging)
        for place, name in enumerate(staged.columns if staged else ()):
            type = dict(outputs).get(name.lower())
            if type is None and place < len(outputs) and not outputs[place][0]:  # It has no alias.
                type = outputs[place][1]
            if type and name not in table.types:
                self.text_types[name] = type

    def _checked(self) -> Generator[pa.RecordBatch, None, None]:
        """Read and check the rows. It runs beside the writer, so that this costs no time."""
        run, table, order = self._target.run, self._target.table, None
        names_file = table.source.yields_only_new and not table.file_column
        with closing(sources.read(self.request)) as chunks:
            for group in files.gathered(chunks):
                batches = []
                for chunk in group:
                    rows = self._with_added(chunk.rows)
                    order = order or self.ordered(rows.schema.names)
                    self.rejected.add(chunk.rejects)
                    self.written += chunk.rows.num_rows
                    self.suppressed += chunk.suppressed
                    self.rows_by_file[chunk.file.name if chunk.file else ""] += chunk.rows.num_rows
                    batches.append(self.order.number(rows.select(order), chunk))
                    if names_file:
                        self.show(chunk.rows, chunk.origin)
                if self.rules and not names_file:
                    self.show(_joined([chunk.rows for chunk in group]))
                run.progress(self.extracted)
                yield _joined(batches)
                if self.rejected.hopeless:
                    return

    def _with_added(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        table = self._target.table
        for column in (
            added_columns(table, arrow.columns_of(batch.schema)) if table.added_columns else ()
        ):
            if column.name in batch.schema.names:
                raise EtlError.value_free(
                    f"its mode adds {column.name}, which the source has too. Rename that."
                )
            field = arrow.field_of(column)
            batch = batch.append_column(field, pa.nulls(batch.num_rows, field.type))
        return batch

    def show(self, batch: pa.RecordBatch, file: str | None = None) -> None:
        """Show a batch to the rules.

        Rows that fail are noted with their `file`, if one is given.
        """
        for rule in self.rules:
            known = len(rule.sample)
            rule.see(batch)
            if file is not None:
                rule.sample[known:] = [{"(file)": file, **row} for row in rule.sample[known:]]

    def ordered(self, names: Sequence[str]) -> list[str]:
        """Order the columns as they are loaded, or as in a table that someone else made."""
        self.require_named(names)
        current, owned = self._target.current, self._target.owned
        if not current or all(map(owned.has, current.loadable)):
            return list(names)
        return list(dict.fromkeys([*(name for name in current.columns if name in names), *names]))

    def require_named(self, names: Collection[str]) -> None:
        for column, place in self._target.table.named_columns():
            if column not in names and place[0] != "checks":
                raise EtlError.value_free(
                    f'its {place[0]} names "{column}", which the source does not have. '
                    f"{suggestion(column, names)}"
                )


def source_request(target: Target, load: Load) -> Request:
    """Say what this load asks of the table's source."""
    run, table, partners = target.run, target.table, target.partners()
    if table.is_incremental and target.rebuilds and target.current:
        partners = replace(partners, emptied=target.name)
    context = Context(
        run.project,
        table,
        run.binds(table) | target.extractor.binds(),
        run.stop,
        run_id=run.id,
        partners=partners,
        log=run.log,
        vars=run.var_values,
        plan=run.whole,
    )
    return Request(
        run.project,
        table,
        context,
        run.stop,
        {*(target.row_key or table.within), *target.owned.existing_not_null(target.current)},
        run.warn,
        target.record.position if target.record else {},
        started_at=load.started_at,
        starts_anew=run.full or not target.current,
        erased=erased_from(target),
        reads_own_tables=reads_own_tables(target),
    )


def _joined(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)
