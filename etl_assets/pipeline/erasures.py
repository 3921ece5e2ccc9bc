"""Finds the erased values that a load must leave out."""

from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.types import Name


def erased_from(target: Target) -> list[Erased]:
    """List what was erased from a table. An environment asks production, if its user may.

    The first load of a table that was renamed takes over the erasures of its former name.
    """
    if target.run.project.environment:
        return _erased_in_production(target)
    erased = target.erased
    if erased or target.record or not (former := _former_name(target, target.ledger)):
        return erased
    target.ledger.erasures.copy(former, target.name)
    return target.ledger.erasures.of(target.name)


def _erased_in_production(target: Target) -> list[Erased]:
    with ledger_of(target, target.table, production=True) as (ledger, name):
        if not ledger:
            return target.erased
        if (erased := ledger.erasures.of(name)) or ledger.provenance.standing(name):
            return erased
        former = _former_name(target, ledger)
        return ledger.erasures.of(former) if former else []


def _former_name(target: Target, ledger: Ledger) -> Name | None:
    """Find the last table with erasures that had this one's definition and has left the project."""
    project, found = target.run.project, {}
    for name in ledger.erasures.tables_with_any():
        record = ledger.provenance.standing(name)
        is_in_project = any(each.relation.table == name.table for each in project.tables.values())
        has_left = not is_in_project or name.table == target.table.relation.table
        keys = record.definition.keys if record and record.definition else None
        if record and has_left and keys == fingerprint(project, target.table):
            found[record.load or 0] = name
    return found[max(found)] if found else None
