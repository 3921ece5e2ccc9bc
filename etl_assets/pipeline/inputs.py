"""The publications that a load reads, and whether anything else can change its rows."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from etl_assets.ledger import Ledger
from etl_assets.ledger.other_ledgers import ledger_in
from etl_assets.ledger.provenance import Definition, Input, Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.target import Target
from etl_assets.planning.rebuilds import Cause, of_new_input, restatement
from etl_assets.project.model.steps import Table
from etl_assets.project.order import upstream
from etl_assets.project.order.dependencies import Relation, uses_run_date
from etl_assets.project.types import Name
from etl_assets.tasks.records import outputs_of, restated_outputs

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
        self._whole = whole = target.run.whole
        self._read = upstream.behind(whole, (access.reads | access.check_reads) - access.writes)
        self._above = upstream.tasks_above(whole, target.table.name)
        shown = self._made_from(access.reads - access.ignores | self._awaited(access.ignores))
        hidden = [*hidden, *self._hidden_in(record or target.record)]
        self._sources = shown | self._made_from(self._awaited(hidden))
        self._shown, self._shown_sources = upstream.tables_among(whole, shown), shown
        self.row_inputs = upstream.tables_among(whole, self._sources)
        """The project's tables that its rows are made from, and that it waits for."""
        self._tables = upstream.tables_among(whole, self._read) | self.row_inputs
        self._records: dict[str, Provenance] = {}

    def _made_from(self, relations: set[Relation]) -> set[Relation]:
        own = self._access.writes
        return upstream.behind(self._whole, relations - own, self._above) - own

    def _awaited(self, relations: Collection[Relation]) -> set[Relation]:
        """Keep those whose writers the table waits for anyway, as by `after`."""
        whole = self._target.run.whole
        above = whole.ancestors(self._target.table.name) if relations else set()
        return {each for each in relations if not above.isdisjoint(whole.writers(each))}

    def _hidden_in(self, record: Provenance | None) -> set[Relation]:
        inputs = record.inputs.items() if record else ()
        found = upstream.relations_of(self._whole, (n for n, each in inputs if each.is_hidden))
        tasks = (n for n, each in (record.tasks.items() if record else ()) if each.is_hidden)
        return found.union(*(self._dependencies[n].writes for n in tasks if n in self._above))

    @cached_property
    def outputs(self) -> dict[str, Input]:
        """What each task has written last of all that its rows are made from."""
        tasks = upstream.writers_among(self._whole, self._sources, self._above)
        shown = upstream.writers_among(self._whole, self._shown_sources, self._above)
        return {
            name: msgspec.structs.replace(each, is_hidden=name not in shown)
            for name, each in outputs_of(self._target.run, tasks, self._target.ledger).items()
        }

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
                causes.append(of_new_input(cause) if is_new_input else cause)
            elif not (self._tables[name].view or (read and read.origin == now.origin)):
                has_others_moved = True  # Rows that a rebuild lacks may have gone from this one.
        causes += restated_outputs(record.tasks, self.outputs)
        return [replace(each, undoes=False) for each in causes] if has_others_moved else causes

    def restatement(self, name: str, read: Input | None, now: Input) -> Cause | None:
        def stands(load: int) -> bool:
            with self._ledger_of(name, now) as (ledger, stored):
                return bool(ledger and ledger.provenance.stands(stored, load))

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
    with ledger_in(project, connection, target.ledger, production=production) as ledger:
        yield ledger, ledger.engine.catalog.resolve(name) if ledger else name
