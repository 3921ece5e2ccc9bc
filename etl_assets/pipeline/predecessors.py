"""The tables with erasures, in any database, whose rows a new table may load again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from etl_assets.engines import connect
from etl_assets.errors import EtlError, ignoring
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, beyond
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint, source_digest
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name

T = TypeVar("T")


@dataclass(frozen=True)
class ErasedTable:
    """What one ledger says of a table with erasures."""

    name: Name
    connection: str | None
    """None if that is the new table's own ledger."""
    erased: list[Erased]
    definitions: set[str]
    is_ours: bool
    is_settled: bool


class Predecessors:
    """Asks each ledger once, for a table that has not been published."""

    def __init__(self, target: Target, ledger: Ledger | None, own: Name) -> None:
        self._target, self._project = target, target.run.project
        self._ledger, self._own = ledger, own
        self._found = self._describe(ledger, None) if ledger else []
        self._found += ask_other_ledgers(target, self._describe)

    def certain(self) -> list[ErasedTable]:
        """List those that had its source or definition, or its name in another database."""
        found = [
            each
            for each in self._found
            if not each.is_settled
            and (each.connection or each.name != self._own)
            and self._precedes(each, self._target.table)
        ]
        is_lifted = found and self._ledger and erasure_notes.lifts_of(self._ledger, self._own)
        return [] if is_lifted else found

    def doubtful(self) -> list[ErasedTable]:
        """List those that have left the project in another database, with no known successor."""
        tables = self._project.tables.values()

        def is_cared_for(each: ErasedTable) -> bool:
            return bool(not each.connection or each.is_settled or self._namesakes(each))

        held = [erased for each in filter(is_cared_for, self._found) for erased in each.erased]
        return [
            each
            for each in self._found
            if each.is_ours
            and beyond(each.erased, held)
            and not any(self._precedes(each, table) for table in tables)
        ]

    def _describe(self, ledger: Ledger, connection: str | None) -> list[ErasedTable]:
        found = []
        for name in with_erasures(self._target, ledger):
            records = ledger.provenance.of_published(name).values()
            definitions = {each.definition.keys for each in records if each.definition}
            states = is_ours(self._target, ledger, name), ledger.erasures.is_settled(name)
            found.append(
                ErasedTable(name, connection, ledger.erasures.of(name), definitions, *states)
            )
        return found

    def _precedes(self, former: ErasedTable, table: Table) -> bool:
        if former.connection and not former.is_ours:  # There the same path is another file.
            return False
        has_moved = former.connection and self._namesakes(former) == [table.name]
        return bool(
            has_moved
            or source_digest(self._project, table) in {each.source for each in former.erased}
            or fingerprint(self._project, table) in former.definitions
        )

    def _namesakes(self, former: ErasedTable) -> list[str]:
        tables = self._project.tables.values()
        return [each.name for each in tables if each.relation.table == former.name.table]


def ask_other_ledgers(target: Target, question: Callable[[Ledger, str], list[T]]) -> list[T]:
    """Ask the ledger of each other connection, where there is one that can be read."""
    project, stop, answers = target.run.project, target.run.stop, []
    for connection in sorted(project.connections.keys() - {project.connection_of(target.table)}):
        # If that one has erasures, the run history has notes of them, which stop the load.
        with (
            ignoring(EtlError, during="asking another database for erasures"),
            connect(project, connection, stop, read_only=True, production=True) as engine,
        ):
            is_home = connection in project.homes
            if ledger := Ledger.find(engine, project) if is_home else Ledger.find_current(engine):
                answers += question(ledger, connection)
    return answers


def with_erasures(target: Target, ledger: Ledger) -> list[Name]:
    is_own = ledger is target.ledger
    return target.tables_with_erasures if is_own else ledger.erasures.ask_tables().value


def is_ours(target: Target, ledger: Ledger, name: Name) -> bool:
    return ledger.inventory.projects().get(str(name)) in (None, target.run.project.name)
