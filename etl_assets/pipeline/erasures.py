"""Finds the erased values that a load must leave out, also after its table was moved."""

from collections.abc import Iterator
from contextlib import ExitStack

from etl_assets.engines import connect
from etl_assets.errors import EtlError, counted, ignoring
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, values_in
from etl_assets.pipeline import erasure_tallies
from etl_assets.pipeline.inputs import ledger_of
from etl_assets.pipeline.target import Target
from etl_assets.project.fingerprint import fingerprint, source_digest
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name


def erased_from(target: Target) -> list[Erased]:
    """List what was erased from a table. An environment asks production, if its user may."""
    is_apart = target.run.project.environment
    found = _erased_in_production(target) if is_apart else _erased_or_inherited(target)
    return [renamed(target.table, each) for each in found]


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
        ledger.erasures.copy(former, own)
        ledger.erasures.settle(former)
    if not target.latest:
        inherit_by_source(target)
    found = target.erased if target.latest and not formers else ledger.erasures.of(own)
    _require_all(target, ledger, own, found, is_new=not target.latest)
    return found


def inherit_by_source(target: Target) -> None:
    """Give a table that has not been published the erasures of those whose rows it would load."""
    for other, name in _predecessors(target, target.ledger, target.name):
        target.ledger.erasures.copy(name, target.name, other.erasures)


def _erased_in_production(target: Target) -> list[Erased]:
    with ledger_of(target, target.table, production=True) as (ledger, own):
        found, is_new = list(target.erased), True
        if ledger:
            names = dict.fromkeys([own, *_former_names(target, ledger, own)])
            found = [erased for each in names for erased in ledger.erasures.of(each)]
            is_new = not ledger.publications.latest(own)
        for other, name in _predecessors(target, ledger, own) if is_new else ():
            found += other.erasures.of(name)
        _require_all(target, ledger, own, found, is_new=is_new)
        return found


def _require_all(
    target: Target, ledger: Ledger | None, own: Name, found: list[Erased], *, is_new: bool
) -> None:
    """Stop if the run history knows of more erasures than the ledgers within reach have."""
    project, table = target.run.project, target.table
    tallies = erasure_tallies.concerning(target.run.erasure_tallies(), project, table)
    for name, count in tallies.items():
        is_missed = count > values_in(found) and (name == table.name or is_new)
        if is_missed and _can_erase(table) and not (is_new and ledger and _has_lifted(ledger, own)):
            moved = "If the table has moved, make its former database a connection that works. "
            raise EtlError.value_free(
                f"{counted(count, 'value')} had been erased from {name}, but this database knows "
                f"of {values_in(found)}, so rows could come back. "
                f"{moved + 'Or repeat' if is_new else 'Repeat'} the erasures. To do without them: "
                f"etl-assets erase {table.name} --retire {name} --reason TEXT"
            )


def _predecessors(
    target: Target, ledger: Ledger | None, own: Name
) -> Iterator[tuple[Ledger, Name]]:
    """Yield the tables with erasures whose rows this new one would load again, in any database."""
    project, table = target.run.project, target.table
    if not _can_erase(table):
        return
    has_namesake = sum(each.relation.table == own.table for each in project.tables.values()) > 1
    for other in _ledgers(target, ledger):
        for name in _with_erasures(target, other):
            if (other is ledger and name == own) or other.erasures.is_settled(name):
                continue
            has_moved = other is not ledger and name.table == own.table and not has_namesake
            has_moved = has_moved and _is_ours(target, other, name)
            is_same = has_moved or _reads_alike(target, other, name)
            if is_same and not (ledger and _has_lifted(ledger, own)):
                yield other, name


def _ledgers(target: Target, own: Ledger | None) -> Iterator[Ledger]:
    """Yield the table's ledger, and those that can be read of the databases it may come from."""
    if own:
        yield own
    project, stop = target.run.project, target.run.stop
    sources = {getattr(table.source, "connection", None) for table in project.tables.values()}
    passed = {project.connection_of(target.table), *(sources - project.homes.keys())}
    for connection in sorted(project.connections.keys() - passed):
        with ExitStack() as stack:
            found = None
            # If that one has erasures, the run history knows, and `_require_all` stops the load.
            with ignoring(EtlError, during="asking another database for erasures"):
                opening = connect(project, connection, stop, read_only=True, production=True)
                found = Ledger.find(stack.enter_context(opening), project)
            if found:
                yield found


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


def _has_lifted(ledger: Ledger, own: Name) -> bool:
    facts = (ledger.facts.of(load.id) for load in ledger.loads.ask(table_name=str(own)).value)
    return any(each.erasure and each.erasure.is_lifted for each in facts)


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
