"""The publications that a load reads, and whether anything else can change its rows."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from etl_assets.engines import connect
from etl_assets.errors import EtlError, logger
from etl_assets.ledger import Ledger
from etl_assets.ledger.provenance import Definition, Input, Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.target import Target
from etl_assets.planning.rebuilds import Cause, restatement
from etl_assets.project.model.steps import Table
from etl_assets.project.order.dependencies import Relation, uses_run_date
from etl_assets.project.types import Name
from etl_assets.secrets import redact

FoundLedger = tuple[Ledger | None, Name]
"""A ledger, and a table's name in it."""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


class Inputs:
    """The tables that one load reads, also through the project's views.

    `hidden` is what it reads although the project's files do not show that. So is what `record`
    has as hidden, which by default is the table's own.
    """

    def __init__(
        self, target: Target, hidden: Iterable[Relation] = (), record: Provenance | None = None
    ) -> None:
        self._target, self._project = target, target.run.project
        self._dependencies = target.run.whole.dependencies
        self._access = access = self._dependencies[target.table.name]
        self._read = self._through_views((access.reads | access.check_reads) - access.writes)
        self._shown = self._made_from(access.reads - access.ignores | self._awaited(access.ignores))
        hidden = [*hidden, *self._hidden_in(record or target.record)]
        self.row_inputs = self._made_from(self._awaited(hidden)) | self._shown
        """The project's tables that its rows are made from, and that it waits for."""
        self._tables = self._among(self._read) | self.row_inputs
        self._records: dict[str, Provenance] = {}

    def _made_from(self, relations: set[Relation]) -> dict[str, Table]:
        own = self._access.writes
        return self._among(self._through_views(relations - own, tasks=True) - own)

    def _awaited(self, relations: Collection[Relation]) -> set[Relation]:
        """Keep those whose writers the table waits for anyway, as by `after`."""
        whole = self._target.run.whole
        above = whole.ancestors(self._target.table.name) if relations else set()
        return {each for each in relations if not above.isdisjoint(whole.writers(each))}

    def _hidden_in(self, record: Provenance | None) -> set[Relation]:
        inputs = record.inputs.items() if record else ()
        return self._relations(name for name, each in inputs if each.is_hidden)

    def _relations(self, names: Iterable[str]) -> set[Relation]:
        tables = (name for name in names if name in self._project.tables)
        return {each for name in tables for each in self._dependencies[name].writes}

    def _through_views(self, relations: Iterable[Relation], tasks: bool = False) -> set[Relation]:
        """Add what views read and, with `tasks`, what the tasks read that fill these tables."""
        whole, found, pending = self._target.run.whole, set(), list(relations)
        fillers = set()
        if tasks and self._project.tasks:
            fillers = whole.ancestors(self._target.table.name) & self._project.tasks.keys()
        while pending:
            if (relation := pending.pop()) not in found:
                found.add(relation)
                if (table := self._dependencies.tables.get(relation)) and table.view:
                    pending += self._dependencies[table.name].reads
                for task in fillers.intersection(whole.writers(relation)) if fillers else ():
                    pending += self._dependencies[task].reads - self._dependencies[task].ignores
                    # No record tells what else a task has read.
                    pending += self._relations(self._project.tasks[task].after)
        return found

    def _among(self, relations: Iterable[Relation]) -> dict[str, Table]:
        known = self._dependencies.tables
        return {known[each].name: known[each] for each in sorted(relations) if each in known}

    @cached_property
    def _publications(self) -> dict[str, Input]:
        """The publication of each table read. A partner counts as it is about to be published."""
        target = self._target
        partners = set(self._project.partners(target.table.name)) & self._tables.keys()
        staged = {other.table.name: load.id for other, load in target.staged_among(partners)}
        found = {}
        for name in sorted(self._tables):
            if name in staged and (record := target.ledger.provenance.of(staged[name])):
                found[name], self._records[name] = record.as_input(staged[name]), record
            elif latest := self.latest(name):
                found[name] = latest
        return found

    @property
    def publications(self) -> dict[str, Input]:
        """The publication of each of the `row_inputs`."""
        return {
            name: msgspec.structs.replace(each, is_hidden=name not in self._shown)
            for name, each in self._publications.items()
            if name in self.row_inputs
        }

    def record(self, name: str) -> Provenance | None:
        """Give the record of the rows that the load gets from one of the project's tables."""
        target = self._target
        for _, load in target.staged_among([name] if target.run.trial else []):
            return target.ledger.provenance.of(load.id)
        if name not in self._publications and name not in self._records:
            self.latest(name)
        return self._records.get(name)

    def restatements(self, record: Provenance) -> list[Cause]:
        """Say which inputs have taken back rows that this record was made from."""
        causes, has_others_moved = [], False
        for name, now in self.publications.items():
            read = record.inputs.get(name)
            if cause := self.restatement(name, read, now):
                is_new_input = bool(record.inputs) and not read
                causes.append(replace(cause, purges=False) if is_new_input else cause)
            elif not (self._tables[name].view or (read and read.origin == now.origin)):
                has_others_moved = True  # Rows that a rebuild lacks may have gone from this one.
        return [replace(each, undoes=False) for each in causes] if has_others_moved else causes

    def restatement(self, name: str, read: Input | None, now: Input) -> Cause | None:
        def stands(load: int) -> bool:
            with self._ledger_of(name, now) as (ledger, stored):
                lineage = ledger.provenance.lineage(stored, past_drops=True) if ledger else []
            return any(each.load_id == load for each in lineage)

        return restatement(name, read, now, stands)

    def history(self, name: str, now: Input) -> list[Publication]:
        """List an input's publications, newest first."""
        with self._ledger_of(name, now) as (ledger, stored):
            return ledger.publications.history(stored) if ledger else []

    def _ledger_of(self, name: str, now: Input) -> AbstractContextManager[FoundLedger]:
        return ledger_of(self._target, self._tables[name], production=now.load < 0)

    def recipe(self, definition: Definition) -> str | None:
        """Hash all but the files that decides the load's rows. None if it is never skipped."""
        run, table = self._target.run, self._target.table
        if not table.skip_unchanged or table.source.yields_only_new:
            return None
        if unseen := next(self._unseen(), None):
            run.log(f"{table.name} is loaded in spite of skip_unchanged, because of {unseen}.")
            return None
        has_date_column = any(column.meta == "run_date" for column in table.meta_columns.values())
        is_dated = table.period or has_date_column or uses_run_date(run.project, table, checks=True)
        loads = {name: each.load for name, each in self._publications.items()}
        date = run.date if is_dated else None
        parts = [definition.keys, definition.vars, run.project.timezone, date, loads]
        position = self._target.extractor.position()
        return digest(parts if position is None else [*parts, position])

    def _unseen(self) -> Iterator[str]:
        """Yield what may change the load's rows or verdicts, although no input is published."""
        table, access, dependencies = self._target.table, self._access, self._dependencies
        if not table.source.is_repeatable:
            yield f"its {table.source.kind} source"
        yield from (
            f"its check {n}" for n, check in table.checks.items() if not check.is_repeatable
        )
        if access.reads & access.writes and table.write_mode.replaces:
            yield "its reading itself"
        for relation in sorted(self._read | access.writes):
            other, writers = (
                dependencies.tables.get(relation),
                self._target.run.whole.writers(relation),
            )
            if not self._project.tasks.keys().isdisjoint(writers):
                yield f"{relation}, which a task writes"
            elif not other:
                yield f"{relation}, which is not a table of the project"
            elif relation in access.check_reads - access.reads - access.writes and (
                other.name in self._project.partners(table.name)
            ):
                yield f"a check on its partner {other.name}, which may be loaded after it"
        if why := access.varies or access.checks_vary:
            yield f"{why} in the SQL of {table.name}"
        for name, other in sorted(self._tables.items()):
            if other.view and (why := dependencies[name].varies):
                yield f"{why} in the SQL of {name}"
            if name not in self._publications:
                yield f"{name}, which has no publication"

    def latest(self, name: str) -> Input | None:
        """Find an input's last publication. In an environment, production's count negative."""
        for production in (False, True) if self._project.environment else (False,):
            table = self._project.tables[name]
            with ledger_of(self._target, table, production=production) as (ledger, stored):
                if found := ledger and ledger.provenance.as_input(stored):
                    latest, self._records[name] = found
                    return (
                        msgspec.structs.replace(latest, load=-latest.load) if production else latest
                    )
        return None


def reads_own_tables(target: Target) -> bool:
    """Whether some of a table's rows may come from the project's own, and so be masked already."""
    dependencies = target.run.whole.dependencies
    return any(each in dependencies.tables for each in dependencies[target.table.name].reads)


@contextmanager
def ledger_of(target: Target, table: Table, *, production: bool) -> Iterator[FoundLedger]:
    """Open the ledger that knows one of the project's tables, if there is one that we may read."""
    project, name = target.run.project, table.relation
    connection = project.connection_of(table)
    if connection == project.connection_of(target.table) and not production:
        yield target.ledger, target.engine.catalog.resolve(name)
        return
    with ExitStack() as stack:
        found: FoundLedger = None, name
        try:
            opening = connect(project, connection, read_only=True, production=production)
            engine = stack.enter_context(opening)
            found = Ledger.find(engine, project), engine.catalog.resolve(name)
        except EtlError as error:
            if error.transient:  # What it says of rollbacks and erasures must not be missed.
                raise
            logger.info("Another ledger cannot be read: %s", redact(str(error)))
        yield found
