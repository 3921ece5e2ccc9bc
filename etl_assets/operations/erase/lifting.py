"""`erase --lift`: lets erased rows load again."""

from dataclasses import replace

from etl_assets.engines import connect
from etl_assets.errors import EtlError
from etl_assets.ledger import Ledger
from etl_assets.ledger.erasures import beyond
from etl_assets.ledger.facts import Erasure
from etl_assets.ledger.provenance import Provenance
from etl_assets.operations.erase import environments, places
from etl_assets.operations.erase.recording import note_in_records, put_on_record
from etl_assets.operations.erase.renames import settle_in_its_ledger
from etl_assets.pipeline import erasure_notes
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.erasures import departed
from etl_assets.pipeline.predecessors import Predecessors
from etl_assets.pipeline.publish import lock_all
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.run import Run


def lift(run: Run, table: Table, column: str) -> int:
    """Let the rows that were erased by this column load again. Returns the number of values."""
    count, columns = _lift_in(run, table, column)
    if not count:
        raise EtlError(f'no rows of {table.name} were erased by "{column}".')
    for project in environments(run.project, []):
        with connect(project, project.connection_of(table), read_only=True) as engine:
            has_ledger = bool(Ledger.find(engine, project))
        if has_ledger:
            _lift_in(replace(run, project=project, known_plan=None), table, column)
    erasure_notes.forget(run, lambda n: n.is_of(run.project, table) and n.erased.column in columns)
    return count


def _lift_in(run: Run, table: Table, column: str) -> tuple[int, set[str]]:
    """Forget the values in one ledger. The table's next load is a rebuild, which has their rows.

    Returns their number, and the names that the column had when they were erased.
    """
    with targets(run, [table]) as (target,):
        lock_all([target])
        followed = ErasedColumns(target).followed
        erased = (each for each in target.erased if column in (each.column, followed(each).column))
        if not (columns := {each.column for each in erased}):
            return 0, columns
        places.end_loads(target, spares_held=True)
        if not run.project.environment:
            _settle_former_places(target)
        with target.engine.session.transaction():
            _lift_from_former_names(target, columns)
            count = sum(target.ledger.erasures.lift(target.name, each) for each in columns)
            load = put_on_record(target, Erasure(column, 0, is_lifted=True))
            note_in_records(target, Provenance(last_lift=load))
    return count, columns


def _settle_former_places(target: Target) -> None:
    """Keep its next name from taking the erasures again, from where the table has moved."""
    run, own = target.run, target.erased
    others = {t.relation.table for t in run.project.tables.values() if t.name != target.table.name}
    for former in Predecessors(target, None, target.name).certain():
        if former.name.table in others or beyond(former.erased, own):
            continue
        try:
            settle_in_its_ledger(run, former)
        except EtlError as error:
            run.warn(str(error))


def _lift_from_former_names(target: Target, columns: set[str]) -> None:
    """Lift them where the table has inherited them from, or its next name would take them again."""
    erasures, own = target.ledger.erasures, target.erased
    for name in filter(erasures.is_settled, departed(target, target.ledger)):
        for column in columns:
            if not beyond((each for each in erasures.of(name) if each.column == column), own):
                erasures.lift(name, column)
