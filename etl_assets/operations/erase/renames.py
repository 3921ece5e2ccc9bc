"""`erase --inherit`, `--retire` and `--confirm`: what a person decides after a rename or move."""

from etl_assets.engines import connect
from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import Erased, beyond, values_in
from etl_assets.ledger.facts import Erasure
from etl_assets.operations.erase import places
from etl_assets.operations.erase.recording import put_on_record
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.erasures import departed, take_over
from etl_assets.pipeline.predecessors import ErasedTable, Predecessors
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.types import Name
from etl_assets.run import Run


def settle(run: Run, table: Table, former: str, *, inherit: bool) -> int:
    """Give a table the erasures of `former`, or note that it needs none of them. Counts them."""
    with targets(run, [table]) as (target,):
        lock_all([target])
        erasures, name = target.ledger.erasures, target.engine.catalog.resolve(Name.parse(former))
        is_in_ledger = name in departed(target, target.ledger)
        elsewhere = None if is_in_ledger else _left_elsewhere(target, former)
        if is_in_ledger:
            erased = erasures.of(name)
        else:
            erased = _only_noted(target, former, elsewhere.erased if elsewhere else [])
        if inherit and target.latest and values_in(beyond(erased, target.erased)):
            raise EtlError(f"{table.name} may hold those rows already. Repeat each erase.")
        columns = sorted({each.column for each in erased})
        if inherit:
            places.end_loads(target, spares_held=False)
        with target.engine.session.transaction():
            if is_in_ledger:
                erasures.settle(name)
            if inherit:
                erasures.put(target.name, erased)
            elif not target.latest:  # After a lift it takes no erasures, so it gets others' now.
                take_over(target, Predecessors(target, target.ledger, target.name), retired=erased)
            for column in columns:
                put_on_record(target, Erasure(column, 0, is_lifted=not inherit))
        erasure_notes.note(target, erasures.of(target.name))
    if elsewhere and not inherit:
        settle_in_its_ledger(run, elsewhere)
    erasure_notes.forget(run, lambda n: n.has_left(run.project) and not beyond([n.erased], erased))
    return values_in(erased)


def _left_elsewhere(target: Target, former: str) -> ErasedTable | None:
    doubtful = Predecessors(target, target.ledger, target.name).doubtful()
    return next((each for each in doubtful if former in (str(each.name), each.name.table)), None)


def settle_in_its_ledger(run: Run, former: ErasedTable) -> None:
    """Keep further tables from asking about it."""
    connection = str(former.connection)
    try:
        with connect(run.project, connection) as engine:
            Ledger.open(engine, run.project).erasures.settle(former.name)
    except EtlError as error:
        raise EtlError(
            f"that cannot be noted in the connection {connection}: {error} Repeat this command "
            "when it can be written, or take that connection out of the project."
        ) from None


def _only_noted(target: Target, former: str, elsewhere: list[Erased]) -> list[Erased]:
    """List the erasures of `former` in another ledger, and those that only the run history has."""
    notes = erasure_notes.concerning(target, target.ledger, is_new=not target.latest)
    missed = erasure_notes.lacking(notes, target.ledger, target.name, [*target.erased, *elsewhere])
    names = (former, former.rpartition(".")[2]) if elsewhere else (former,)
    if not (erased := [*elsewhere, *(each for name, each in missed if name in names)]):
        raise EtlError(f'{target.table.name} lacks no erasures of a table "{former}".')
    return erased


def confirm(run: Run, table: Table, column: str) -> int:
    """Note that a column has the values that it had when rows were erased by it. Counts those."""
    with targets(run, [table]) as (target,):
        lock_all([target])
        if not (erased := [each for each in target.erased if each.column == column]):
            raise EtlError(f'no rows of {table.name} were erased by "{column}".')
        field = ErasedColumns(target).field(column)
        with target.engine.session.transaction():
            for each in erased:
                target.ledger.erasures.confirm(target.name, each, field)
            put_on_record(target, Erasure(column, 0))
    return values_in(erased)
