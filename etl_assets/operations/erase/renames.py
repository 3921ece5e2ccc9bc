"""`erase --inherit` and `--retire`: settles the erasures of a table that has left or moved."""

from etl_assets.errors import EtlError
from etl_assets.ledger.erasures import Erased, beyond, values_in
from etl_assets.ledger.facts import Erasure
from etl_assets.operations.erase import places
from etl_assets.operations.erase.recording import put_on_record
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.erasures import departed, inherit_by_source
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
        erased = erasures.of(name) if is_in_ledger else _only_noted(target, former)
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
                inherit_by_source(target)
            for column in columns:
                put_on_record(target, Erasure(column, 0, is_lifted=not inherit))
        erasure_notes.note(target, erasures.of(target.name))
    erasure_notes.forget(run, lambda n: n.has_left(run.project) and not beyond([n.erased], erased))
    return values_in(erased)


def _only_noted(target: Target, former: str) -> list[Erased]:
    """List the erasures of `former` that the run history has, and this table's ledger lacks."""
    notes = erasure_notes.concerning(target, target.ledger, is_new=not target.latest)
    missed = erasure_notes.lacking(notes, target.ledger, target.name, target.erased)
    if not (erased := [each for name, each in missed if name == former]):
        raise EtlError(f'{target.table.name} lacks no erasures of a table "{former}".')
    return erased
