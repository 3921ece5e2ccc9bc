"""Finds the erased values that a load must leave out, also those of its table's former name."""

from collections.abc import Iterator

from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name


def erased_from(target: Target) -> list[Erased]:
    """List what was erased from a table. An environment asks production, if its user may.

    A table that was renamed takes over the erasures of its former name.
    """
    if target.run.project.environment:
        return _erased_in_production(target)
    erasures = target.ledger.erasures
    formers = list(_former_names(target, target.ledger, target.name))
    for former in formers:
        erasures.copy(former, target.name)
        erasures.settle(former)
    return erasures.of(target.name) if formers else target.erased


def _erased_in_production(target: Target) -> list[Erased]:
    with ledger_of(target, target.table, production=True) as (ledger, name):
        if not ledger:
            return target.erased
        names = [name, *_former_names(target, ledger, name)]
        return [erased for each in names for erased in ledger.erasures.of(each)]


def departed(target: Target, ledger: Ledger) -> list[Name]:
    """List the tables with erasures that have left the project."""
    project, is_own = target.run.project, ledger is target.ledger
    names = target.tables_with_erasures if is_own else ledger.erasures.ask_tables().value
    for table in project.tables.values():
        if not names:
            break
        if project.connection_of(table) == project.connection_of(target.table):
            present = ledger.engine.catalog.resolve(table.relation)
            names = [name for name in names if name != present]
        else:  # That connection may lead to the same ledger.
            names = [name for name in names if name.table != table.relation.table]
    return names


def _former_names(target: Target, ledger: Ledger, own: Name) -> Iterator[Name]:
    """Yield the names that the table has had. Stop if only a person can tell."""
    if not (names := departed(target, ledger)):
        return
    project, table, erasures = target.run.project, target.table, ledger.erasures
    latest, keys = ledger.publications.latest(own), {each.key for each in erasures.of(own)}
    for name in names:
        is_settled, first = erasures.is_settled(name), erasures.first_load(name)
        is_kin = any(each.key in keys for each in erasures.of(name))
        # One that has been published since the other began is that one only by an earlier rename.
        if latest and (is_settled or not (is_kin or latest.load_id < first)):
            continue
        record = ledger.provenance.standing(name)
        definition = record.definition.keys if record and record.definition else None
        if definition == fingerprint(project, table) or (is_kin and not is_settled):
            yield name
        elif (
            not is_settled
            and _can_erase(table)
            and ledger.inventory.projects().get(str(name)) in (None, project.name)
            and all(definition != fingerprint(project, each) for each in project.tables.values())
        ):
            raise EtlError.value_free(
                f"rows were erased from {name}, which has left the project, and they could come "
                f"back here. If this is that table under another name: etl-assets erase "
                f"{table.name} --inherit {name} --reason TEXT. If no table is: etl-assets erase "
                f"{table.name} --retire {name} --reason TEXT"
            )


def _can_erase(table: Table) -> bool:
    return not (table.view or table.source.defines_table)
