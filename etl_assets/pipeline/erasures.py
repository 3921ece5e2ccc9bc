"""Finds the erased values that a load must leave out, also after its table was moved."""

from collections.abc import Iterator, Sequence

from etl_assets.errors import EtlError, counted, value_free
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, beyond, values_in
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.predecessors import Predecessors, is_ours, with_erasures
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name


def erased_from(target: Target) -> list[Erased]:
    """List what was erased from a table. An environment asks production, if its user may."""
    table, is_apart = target.table, target.run.project.environment
    erasure_notes.require_known_above(target)
    found = _erased_in_production(target) if is_apart else _erased_or_inherited(target)
    if not found:
        return []
    if not _can_erase(table):
        raise EtlError.value_free(
            f"it has erased rows, which a {'view' if table.view else 'dbt model'} cannot "
            "leave out. Erase them from the tables that it reads. Then: etl-assets erase "
            f"{table.name} --lift {found[0].column} --reason TEXT"
        )
    columns = ErasedColumns(target)
    columns.require_same(followed := [columns.followed(each) for each in found])
    return followed


def _erased_or_inherited(target: Target) -> list[Erased]:
    """Have the table take over the erasures of its former name, or place, or of its source."""
    ledger, own = target.ledger, target.name
    formers = list(_former_names(target, ledger, own))
    for former in formers:
        missed = beyond(ledger.erasures.of(former), ledger.erasures.of(own))
        if target.latest and values_in(missed):
            named = [(str(former), each) for each in missed]
            raise erasure_notes.stop_for(target.table, named, is_new=False)
        ledger.erasures.put(own, missed)
        ledger.erasures.settle(former)
    if not target.latest:
        predecessors = Predecessors(target, ledger, own)
        take_over(target, predecessors)
        _require_no_doubt(target, predecessors)
    found = target.erased if target.latest and not formers else ledger.erasures.of(own)
    erasure_notes.note(target, found)
    erasure_notes.require_known(target, ledger, own, found, is_new=not target.latest)
    return found


def take_over(target: Target, predecessors: Predecessors, retired: Sequence[Erased] = ()) -> None:
    """Give a table that has not been published the erasures of those whose rows it would load."""
    for former in predecessors.certain():
        if erased := beyond(former.erased, retired):
            target.ledger.erasures.put(target.name, erased)
            values, name = counted(values_in(erased), "value"), target.table.name
            target.run.warn(value_free(f"{name} leaves out {values} erased from {former.name}."))


def _erased_in_production(target: Target) -> list[Erased]:
    with ledger_of(target, target.table, production=True) as (ledger, own):
        found, is_new = list(target.erased), True
        if ledger:
            names = dict.fromkeys([own, *_former_names(target, ledger, own)])
            found = [erased for each in names for erased in ledger.erasures.of(each)]
            is_new = not ledger.publications.latest(own)
        if is_new:
            predecessors = Predecessors(target, ledger, own)
            found += (erased for each in predecessors.certain() for erased in each.erased)
            _require_no_doubt(target, predecessors)
        erasure_notes.require_known(target, ledger, own, found, is_new=is_new)
        return found


def _require_no_doubt(target: Target, predecessors: Predecessors) -> None:
    if _can_erase(target.table) and (doubtful := predecessors.doubtful()):
        raise _question(target.table, doubtful[0].name)


def departed(target: Target, ledger: Ledger) -> list[Name]:
    """List the tables with erasures that have left the project."""
    project, names = target.run.project, with_erasures(target, ledger)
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
            and is_ours(target, ledger, name)
            and all(definition != fingerprint(project, each) for each in project.tables.values())
        ):
            raise _question(table, name)


def _question(table: Table, former: Name) -> EtlError:
    return EtlError.value_free(
        f"rows were erased from {former}, which has left the project, and they could come "
        f"back here. If this is that table under another name: etl-assets erase "
        f"{table.name} --inherit {former} --reason TEXT. If no table is: etl-assets erase "
        f"{table.name} --retire {former} --reason TEXT"
    )


def _can_erase(table: Table) -> bool:
    return not (table.view or table.source.defines_table)
