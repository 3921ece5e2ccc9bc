"""One table of the project, held against its database and its ledger."""

import datetime as dt
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredTable
from etl_assets.engines.changes import Owned
from etl_assets.engines.names import work_name
from etl_assets.engines.partners import Partners
from etl_assets.engines.plan import PublishRequest
from etl_assets.engines.replies import Reply
from etl_assets.engines.scope import Scope
from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline.extractor import Extractor
from etl_assets.pipeline.kind import Kind
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import bound
from etl_assets.project.types import Column, ColumnType, Name
from etl_assets.publish.mode_context import ModeContext
from etl_assets.publish.modes.replace import RebuiltTable
from etl_assets.registry import imported, registry
from etl_assets.run import Run

_LEAST_WAIT = dt.timedelta(seconds=10)
"""However short `lock_wait` is, loads that run side by side must be able to take turns."""


class _Replies(NamedTuple):
    """What `Target.ask` has asked for."""

    latest: Reply[Publication | None]
    record: Reply[Provenance | None]
    relation: Reply[StoredTable | None]
    own_load: Reply[Load | None]


@dataclass
class Target:
    """A table in one run and one session. What it has looked up is not looked up again."""

    run: Run
    table: Table
    engine: Engine
    ledger: Ledger

    def __post_init__(self) -> None:
        self._asked: _Replies | None = None
        self._erased: Reply[list[Erased]] | None = None
        self._with_erasures: Reply[list[Name]] | None = None
        self.table = self.extractor.complete(self.table)

    def ask(self) -> None:
        """Ask in one batch for `latest`, `record`, `relation` and `load_at_start`."""
        ledger, name = self.ledger, self.name
        with self.engine.session.batch():
            self._asked = _Replies(
                ledger.publications.ask_latest(name),
                ledger.provenance.ask_standing(name),
                self.engine.catalog.ask_relation(name),
                ledger.loads.ask_latest(name, run_id=self.run.id),
            )

    def ask_to_load(self) -> None:
        """Ask for the same, and for erasures, which only a load needs."""
        with self.engine.session.batch():
            self.ask()
            self._erased = self.ledger.erasures.ask(self.name)
            self._with_erasures = self.ledger.erasures.ask_tables()

    @property
    def erased(self) -> list[Erased]:
        return (self._erased or self.ledger.erasures.ask(self.name)).value

    @property
    def tables_with_erasures(self) -> list[Name]:
        return (self._with_erasures or self.ledger.erasures.ask_tables()).value

    @cached_property
    def extractor(self) -> Extractor["Target", Any]:
        return registry().extractor_of(self.table.source)(self)

    @cached_property
    def kind(self) -> Kind["Target", Any]:
        return imported(registry().kinds[self.run.project.kind_of(self.table)])(self)

    @cached_property
    def name(self) -> Name:
        return self.engine.catalog.resolve(self.table.relation)

    @cached_property
    def current(self) -> StoredTable | None:
        """The table as readers see it, or None if there is none."""
        return self.kind.published()

    @cached_property
    def relation(self) -> StoredTable | None:
        """The table or view that has this name, whoever made it."""
        if self._asked:
            return self._asked.relation.value
        return self.engine.catalog.describe_relation(self.name)

    @cached_property
    def load_at_start(self) -> Load | None:
        """This run's load, in the state in which this op found it."""
        return self._asked.own_load.value if self._asked else self.own_load()

    @cached_property
    def latest(self) -> Publication | None:
        if self._asked:
            return self._asked.latest.value
        return self.ledger.publications.latest(self.name)

    @property
    def owned(self) -> Owned:
        recorded = self.latest.owned if self.latest else Owned()
        return recorded.with_all_of(self.current) if self.table.source.defines_table else recorded

    @property
    def latest_id(self) -> int | None:
        return self.latest.load_id if self.latest else None

    @cached_property
    def record(self) -> Provenance | None:
        """What the table is made from, if it has ever been published."""
        if self._asked:
            return self._asked.record.value
        return self.ledger.provenance.standing(self.name)

    @cached_property
    def is_empty(self) -> bool:
        """Whether the table exists, and has no row."""
        return bool(self.current) and not self.engine.session.has_rows(self.name)

    @property
    def rebuilds(self) -> bool:
        """Whether this load reads all that its source has or had, as if nothing were published."""
        return self.table.name in self.run.rebuild

    @property
    def is_forward_only(self) -> bool:
        return self.table.forward_only or self.table.name in self.run.forward_only

    @property
    def keeps_several_versions(self) -> bool:
        return self.run.project.versions_of(self.table) not in (0, 1)

    @property
    def key(self) -> Sequence[str]:
        """The table's key, or that of an existing table that states none."""
        return self.table.key or self.owned.existing_primary_key(self.current)

    @property
    def row_key(self) -> Sequence[str]:
        """The columns that no two staged rows may share. In a history each row is a version."""
        latest = self.table.latest_column if self.table.write_mode.keeps_versions else None
        return list(dict.fromkeys([*self.key, latest])) if latest else self.key

    @property
    def lock(self) -> str:
        """The name of the lock under which the table is published and its old copies dropped."""
        return f"publish {self.name}"

    def period_of(self, date: dt.date) -> dt.date | None:
        """Give the start of the period that a load for this date replaces, if it has periods."""
        return self.table.period_of(date)[0] if self.table.period else None

    def open_load(self, date: dt.date | None = None) -> Load:
        run, date = self.run, date or self.run.date
        return self.ledger.loads.open(
            self.name,
            period=self.period_of(date),
            every=self.table.period.every if self.table.period else None,
            run_id=run.id,
            run_date=date,
            fingerprint=fingerprint(run.project, self.table),
            trial=run.trial,
            along=lambda id: self.ledger.facts.store(id, Facts(project=run.project.name)),
        )

    def own_load(self) -> Load | None:
        return self.ledger.loads.latest(self.name, run_id=self.run.id)

    def work_name(self, load: Load, role: str) -> Name:
        return work_name(self.engine.session, f"{load.id}_{role}_{self.name.table}", self.name)

    def whole_copy_name(self, load_id: int) -> Name:
        return work_name(self.engine.session, f"{load_id}_all_{self.name.table}", self.name)

    def scope(self, load: Load) -> Scope:
        table = self.table
        start, end = table.period_of(load.run_date)
        if table.period and (staged := self.engine.catalog.describe(staging_of(load))):
            type, zone = staged.columns[table.period.column].type, self.run.project.zone
            start, end = (bound(edge, type, zone) for edge in (start, end))
        outcome, scratch, keys = self.derived_names(load)
        facts = self.ledger.facts.of(load.id) if table.is_incremental else Facts()
        derived, rebuilt = facts.basis, facts.rebuilt
        is_rebuilt_whole = bool(rebuilt and not rebuilt.keeps_past)
        context = ModeContext(
            table,
            (start, end),
            load.started_at.astimezone(self.run.project.zone),
            outcome,
            scratch,
            is_first=is_rebuilt_whole or bool(derived and derived.is_first),
            full=bool(derived and derived.full),
            groups=keys if table.within and self.engine.catalog.is_taken(keys) else None,
            load=load.id,
            ledger=self.ledger,
            rebuilds=bool(rebuilt and rebuilt.keeps_past),
            verifies=self.run.verify,
            has_partners=len(self.run.project.partners(table.name)) > 1,
        )
        scope = registry().modes[table.write_mode.name].work(self.extractor.for_mode(load, context))
        return RebuiltTable(scope) if is_rebuilt_whole else scope

    def derived_names(self, load: Load) -> list[Name]:
        """Name a load's outcome, the scratch table for working that out, and its source's keys."""
        return [self.work_name(load, role) for role in ("out", "tmp", "keys")]

    def request(self, load: Load, scope: Scope | None = None) -> PublishRequest:
        scope = scope or self.scope(load)
        outcome = scope.source if scope.is_whole or not self.current else None
        request = request_of(
            self.table,
            self.name,
            self.owned,
            staged=outcome or staging_of(load),
            previous=self.work_name(load, "prev"),
            scope=scope,
            streamed=load.streamed and not outcome,
            rows=0 if outcome else load.written,
            alter=self.table.name in self.run.alter,
        )
        if not self.engine.capabilities.tells_text_types and (
            own := self.ledger.provenance.of(load.id)
        ):
            request = replace(request, text_types=own.text_types)
        if isinstance(scope, RebuiltTable):
            request = replace(request, rebuilds=True, refill="")
        elif self.table.write_mode.needs_key:
            derived = self.ledger.facts.of(load.id).basis
            if derived and derived.full:  # It has filled any new column already.
                request = replace(request, refill="")
        return self.kind.request(request, load)

    def partners(self) -> Partners:
        """Find the other tables of its `together` list that this run has loaded so far.

        A trial publishes nothing, so there it is every table that the run has loaded.
        """
        project, staged = self.run.project, {}
        if not self.extractor.may_read_partners:
            return Partners()
        names = project.tables if self.run.trial else project.partners(self.table.name)
        for other, load in self.staged_among(name for name in names if name != self.table.name):
            if load.state in (State.LOADED, State.READY, State.HELD):
                staged[other.name] = (staging_of(load), other.scope(load))
        return Partners(staged)

    def staged_among(self, names: Iterable[str]) -> Iterator[tuple["Target", Load]]:
        """Yield this run's latest staged load of each of these tables in our connection."""
        project = self.run.project
        home, tables = project.connection_of(self.table), [project.tables[n] for n in names]
        staged = self.ledger.loads.staged_by(self.run.id) if tables else []
        loads = {load.table_name: load for load in reversed(staged)}
        for table in tables:
            if project.connection_of(table) == home and (
                load := loads.get(str(self.engine.catalog.resolve(table.relation)))
            ):
                yield Target(self.run, table, self.engine, self.ledger), load


def request_of(
    table: Table,
    target: Name,
    owned: Owned,
    *,
    staged: Name,
    previous: Name,
    scope: Scope,
    streamed: bool,
    alter: bool,
    rows: int = 0,
) -> PublishRequest:
    # These keep the cost of a period or a merge in step with the rows loaded.
    sought = table.period.column if table.period else table.cursor
    covered = not sought or any(index[:1] == [sought] for index in (table.key, *table.indexes))
    indexes = table.indexes if covered or not sought else [*table.indexes, [sought]]
    leading = (index[: len(table.within)] for index in (table.key, *indexes))
    if all(set(columns) != set(table.within) for columns in leading):
        indexes = [*indexes, table.within]
    if table.keep and table.key:  # Rows are matched by it, and the primary key may be another.
        indexes = [*indexes, table.primary_key]
    return PublishRequest(
        staged,
        target,
        previous,
        scope,
        key=table.primary_key,
        indexes=indexes,
        keep=table.keep,
        owned=owned,
        declared=bool(table.columns),
        typed=table.types,
        streamed=streamed,
        streams=table.streams or 1,
        method=table.publish,
        alter=alter,
        lock_wait=table.lock_wait,
        rows=rows,
        label=table.name,
        cursor=table.cursor,
        refill=_refill(table),
        stamps=table.stamps,
        derived=table.added_columns,
    )


def _refill(table: Table) -> str:
    if table.period:
        return f"To fill it, load those periods again: etl-assets backfill FROM TO {table.name}."
    if table.write_mode.needs_key:
        rows = "the current versions" if table.write_mode.keeps_versions else "it"
        return f"To fill {rows}, load all rows once: etl-assets run {table.name} --full."
    return "" if table.is_whole else f"To fill it: etl-assets run {table.name} --rebuild."


def added_columns(table: Table, loaded: Sequence[Column]) -> list[Column]:
    """List the columns that the table's mode adds, which are NULL in the staged rows."""
    moment = ColumnType("timestamptz")
    valid = next((column.type for column in loaded if column.name == table.latest_column), moment)
    mark = table.deletes and table.deletes.mark
    return [Column(name, moment if name == mark else valid) for name in table.added_columns]


def staging_of(load: Load) -> Name:
    if not load.staging:
        raise EtlError.value_free("its staged rows are gone. Load it again.")
    return load.staging


def require_staged_rows(target: Target, load: Load) -> None:
    """Stop if a load's staging table is gone, or would look empty to our user."""
    catalog = target.engine.catalog
    if not catalog.is_taken(staging_of(load)):
        raise EtlError.value_free("its staged rows are gone. Load it again.")
    catalog.require_visible(staging_of(load))


@contextmanager
def targets(run: Run, tables: Sequence[Table]) -> Iterator[list[Target]]:
    """Open these tables of one connection in one session."""
    wait = max(_LEAST_WAIT, *(table.lock_wait for table in tables))
    with run.connect(tables[0]) as engine, engine.session.lock_timeout(wait):
        ledger = Ledger.open(engine, run.project, alter=bool(run.alter))
        yield [Target(run, table, engine, ledger) for table in tables]
