"""Finds the erased values that a load must leave out, also after its table was moved."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain

from etl_assets.engines import connect
from etl_assets.errors import EtlError, counted, ignoring, value_free
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, beyond, values_in
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint, source_digest
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name


def erased_from(target: Target) -> list[Erased]:
    """List what was erased from a table. An environment asks production, if its user may."""
    table, is_apart = target.table, target.run.project.environment
    erasure_notes.require_known_above(target)
    found = _erased_in_production(target) if is_apart else _erased_or_inherited(target)
    if found and not _can_erase(table):
        raise EtlError.value_free(
            f"it has erased rows, which a {'view' if table.view else 'dbt model'} cannot "
            "leave out. Erase them from the tables that it reads. Then: etl-assets erase "
            f"{table.name} --lift {found[0].column} --reason TEXT"
        )
    return [renamed(table, each) for each in found]


def fields_of(table: Table) -> dict[str, str]:
    """Give the name that each declared column has in the source. A `meta` column has none."""
    specs = (table.columns or table.types).items()
    return {name: "" if spec.meta else (spec.from_ or name).lower() for name, spec in specs}


def renamed(table: Table, erased: Erased) -> Erased:
    """Follow an erasure to the column that now reads its field, if its own column does not."""
    readers = [name for name, field in fields_of(table).items() if field and field == erased.field]
    return (
        erased._replace(column=readers[0]) if readers and erased.column not in readers else erased
    )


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
        inherit_by_source(target)
    found = target.erased if target.latest and not formers else ledger.erasures.of(own)
    erasure_notes.note(target, found)
    erasure_notes.require_known(target, ledger, own, found, is_new=not target.latest)
    return found


def inherit_by_source(target: Target) -> None:
    """Give a table that has not been published the erasures of those whose rows it would load."""
    for name, erased in _predecessors(target, target.ledger, target.name):
        target.ledger.erasures.put(target.name, erased)
        values = counted(values_in(erased), "value")
        target.run.warn(value_free(f"{target.table.name} leaves out {values} erased from {name}."))


def _erased_in_production(target: Target) -> list[Erased]:
    with ledger_of(target, target.table, production=True) as (ledger, own):
        found, is_new = list(target.erased), True
        if ledger:
            names = dict.fromkeys([own, *_former_names(target, ledger, own)])
            found = [erased for each in names for erased in ledger.erasures.of(each)]
            is_new = not ledger.publications.latest(own)
        for _, erased in _predecessors(target, ledger, own) if is_new else ():
            found += erased
        erasure_notes.require_known(target, ledger, own, found, is_new=is_new)
        return found


def _predecessors(
    target: Target, ledger: Ledger | None, own: Name
) -> Iterator[tuple[Name, list[Erased]]]:
    """Yield the tables with erasures whose rows this new one would load again, in any database."""
    tables = target.run.project.tables.values()
    for other in chain([ledger] if ledger else [], (each for _, each in other_ledgers(target))):
        for name in _with_erasures(target, other):
            if (other is ledger and name == own) or other.erasures.is_settled(name):
                continue
            namesakes = [each.name for each in tables if each.relation.table == name.table]
            has_moved = other is not ledger and namesakes == [target.table.name]
            has_moved = has_moved and _is_ours(target, other, name)
            is_same = has_moved or _reads_alike(target, other, name)
            if not is_same or (ledger and erasure_notes.lifts_of(ledger, own)):
                continue
            if erased := [e for e in other.erasures.of(name) if not _would_mislead(target, e)]:
                yield name, erased


def _would_mislead(target: Target, erased: Erased) -> bool:
    """Tell whether the column of that name reads another field here. Then a person must decide."""
    table, column = target.table, renamed(target.table, erased).column
    is_other = bool(erased.field) and fields_of(table).get(column, erased.field) != erased.field
    return is_other and erased.source == source_digest(target.run.project, table)


def other_ledgers(target: Target) -> Iterator[tuple[str, Ledger]]:
    """Yield each connection that the table may come from with its ledger, if that can be read."""
    project, stop = target.run.project, target.run.stop
    sources = {getattr(table.source, "connection", None) for table in project.tables.values()}
    passed = {project.connection_of(target.table), *(sources - project.homes.keys())}
    for connection in sorted(project.connections.keys() - passed):
        with ExitStack() as stack:
            found = None
            # If that one has erasures, the run history has notes of them, which stop the load.
            with ignoring(EtlError, during="asking another database for erasures"):
                opening = connect(project, connection, stop, read_only=True, production=True)
                found = Ledger.find(stack.enter_context(opening), project)
            if found:
                yield connection, found


def _reads_alike(target: Target, ledger: Ledger, name: Name) -> bool:
    """Tell whether that table had this one's source or definition."""
    project, table = target.run.project, target.table
    records = ledger.provenance.of_published(name).values()
    definitions = {each.definition.keys for each in records if each.definition}
    sources = {each.source for each in ledger.erasures.of(name)}
    return source_digest(project, table) in sources or fingerprint(project, table) in definitions


def _is_ours(target: Target, ledger: Ledger, name: Name) -> bool:
    return ledger.inventory.projects().get(str(name)) in (None, target.run.project.name)


def _with_erasures(target: Target, ledger: Ledger) -> list[Name]:
    is_own = ledger is target.ledger
    return target.tables_with_erasures if is_own else ledger.erasures.ask_tables().value


def departed(target: Target, ledger: Ledger) -> list[Name]:
    """List the tables with erasures that have left the project."""
    project, names = target.run.project, _with_erasures(target, ledger)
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
            and _is_ours(target, ledger, name)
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
