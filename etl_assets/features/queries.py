"""The extractor of a `sql` source, whose rows need not leave the table's own database."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, cast

import pyarrow as pa

from etl_assets.checks.rules import Rule, rules_of
from etl_assets.checks.verdict import SAMPLE_ROWS
from etl_assets.engines import connect
from etl_assets.engines.guarding import build_guarded
from etl_assets.engines.session import Binds
from etl_assets.engines.transactions import watching
from etl_assets.errors import EtlError, ignoring
from etl_assets.features.extractor import StreamExtractor, is_written_by_others
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.staging_writer import StagingWriter
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.sql import statements
from etl_assets.stopping import call


class QueryExtractor(StreamExtractor):
    """Builds the staging table by its SELECT where it can, and otherwise streams the rows."""

    @property
    def _connection(self) -> str:
        table = self.target.table
        stated = cast(SqlSource, table.source).connection
        return stated or self.target.run.project.connection_of(table)

    @property
    def may_commit_late(self) -> bool:
        return is_written_by_others(self.target, self._connection)

    def position(self) -> Any:
        """Give the cursor's place, since a query may give only the next page of its rows."""
        return self.cursor and self.cursor.greatest

    @contextmanager
    def _watching(self, own_writes: int) -> Iterator[None]:
        """List the server's open transactions around the start of the query."""
        run, engine = self.target.run, self.target.engine
        with ExitStack() as stack:
            if self.may_commit_late:
                if self._connection != engine.session.settings.name:
                    other = connect(
                        run.project, self._connection, run.stop, read_only=True, run_id=run.id
                    )
                    engine = stack.enter_context(other)
                self.open_transactions = stack.enter_context(watching(engine.session, own_writes))
            yield

    def fill(self, writer: StagingWriter, load: Load) -> None:
        is_inside = self.target.run.project.builds_inside(self.target.table)
        if is_inside and not writer.request.erased and self._build(writer):
            writer.streamed = False
            self._check_in_place(writer)
        else:
            writer.stream(starting=self._watching(own_writes=0))
        if self.target.run.project.selects_at_home(self.target.table):
            writer.note_passed_on_types(*self._query(writer))

    def _query(self, writer: StagingWriter) -> tuple[str, Binds]:
        source = cast(SqlSource, self.target.table.source)
        engine, partners = self.target.engine, writer.context.partners
        sql = statements.one(self.target.run.project.sql_text(source.sql), engine.session.dialect)
        return partners.redirect(engine, sql), {**writer.context.binds, **partners.binds}

    def _build(self, writer: StagingWriter) -> bool:
        """Run the SELECT inside the database.

        Returns False, leaving no table, if there are rows to reject or to choose between.
        """
        engine = self.target.engine
        with self._watching(own_writes=1):
            build_guarded(engine.staging, writer.staging, *self._query(writer), self.target.key)
        writer.require_named(names := self._staged_names(writer))
        nulls = [
            f"t.{engine.session.quote(name)} is null" for name in names if name in writer.required
        ]
        if (nulls and engine.session.count(writer.staging, " or ".join(nulls))) or (
            writer.order.columns and not engine.staging.index_key(writer.staging, self.target.key)
        ):
            engine.staging.drop(writer.staging)
            return False
        writer.written = engine.session.count(writer.staging)
        return True

    def _staged_names(self, writer: StagingWriter) -> list[str]:
        staged = self.target.engine.catalog.describe(writer.staging)
        return list(staged.columns) if staged else []

    def _check_in_place(self, writer: StagingWriter) -> None:
        """Show the rules the columns that they check, and whole rows only for their samples."""
        if not writer.rules:
            return
        names, run = self._staged_names(writer), self.target.run
        needed = {name for rule in writer.rules for name in rule.columns or names}
        partial = needed < set(names)
        for batch in self._read(writer, [n for n in names if n in needed] if partial else names):
            call(functools.partial(writer.show, batch), run.stop)  # A user's rule may block.
        fresh = rules_of(self.target.table, run.project, run.date)
        pairs = [pair for pair in zip(writer.rules, fresh, strict=True) if pair[0].failing]
        if partial and pairs:
            with ignoring(EtlError, during="sampling whole rows"):
                # Another column may be of a type that we cannot read.
                self._resample(writer, pairs, names)

    def _resample(
        self, writer: StagingWriter, pairs: list[tuple[Rule[Any], Rule[Any]]], names: list[str]
    ) -> None:
        with closing(self._read(writer, names)) as batches:  # type: ignore[type-var]
            for batch in batches:
                for _, again in pairs:
                    again.see(batch)
                if all(again.failing >= min(r.failing, SAMPLE_ROWS) for r, again in pairs):
                    break
        for rule, again in pairs:
            rule.sample = again.sample

    def _read(self, writer: StagingWriter, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        session = self.target.engine.session
        yield from session.read(
            f"select {session.quote(*names)} from {session.table(writer.staging)}"
        )
