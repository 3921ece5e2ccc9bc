"""The tables that are built from an erased one: which of their rows are its, and their rebuild."""

import datetime as dt
import shlex
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from etl_assets.engines import connect
from etl_assets.engines.catalog import NotATable
from etl_assets.errors import EtlError
from etl_assets.kinds.passed_on import unchanged_columns
from etl_assets.operations.erase.matching import Rows
from etl_assets.operations.period_status import periods_of
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.erased_columns import ErasedColumns
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from etl_assets.pipeline.target import Target
from etl_assets.project.model.checks import SHRINK
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.steps import Table
from etl_assets.project.order.dependencies import Relation
from etl_assets.project.order.plan import Plan
from etl_assets.project.types import Name
from etl_assets.run import Run


def built_from(whole: Plan, name: str) -> list[str]:
    """List, in their order, the steps whose rows or effects come from this table's rows."""
    found = [name]
    for step in whole.order:
        reads = whole.dependencies[step].reads
        if step != name and any(
            writer in found for each in reads for writer in whole.writers(each)
        ):
            found.append(step)
    return found[1:]


def behind_tasks(run: Run, steps: Sequence[str], cleared: Collection[str]) -> dict[str, str]:
    """Name the steps that read what one of these has written as a task, and say what to do.

    An erasure runs no task, so only a view or one of the `cleared` tables has lost the rows.
    """
    whole, found = run.whole, dict[str, str]()

    def keeps_rows(written: Relation) -> bool:
        if table := whole.dependencies.tables.get(written):
            return table.name not in cleared
        with connect(run.project, written.connection, read_only=True, production=True) as engine:
            try:
                engine.catalog.describe(Name(written.schema or None, written.name))
            except NotATable as error:
                return error.kind != "view"
        return True

    for task in (run.project.tasks[name] for name in steps if name in run.project.tasks):
        readers = [name for name in built_from(whole, task.name) if name not in found]
        written = whole.dependencies[task.name].writes
        if readers and task.kind != "virtual" and any(map(keeps_rows, written)):
            advice = (
                f"it is built from what the task {task.name} has written, and an erasure runs "
                "no task and cannot see what it keeps, so it says this each time. Unless the task "
                f"has run since the first time: etl-assets run {shlex.quote(task.name)}+"
            )
            found |= dict.fromkeys(readers, advice)
    return found


def passed_on(target: Target, known: Mapping[str, Sequence[Rows]]) -> list[Rows]:
    """Follow its inputs' rows into a table, through the columns that it takes over unchanged."""
    names = target.relation.columns if target.relation else ()
    columns = ErasedColumns(target)  # After an edit, its definition does not tell what it holds.
    as_defined = [name for name in names if columns.published_field(name) == columns.field(name)]
    origins, found = unchanged_columns(target.run, target.table, as_defined), []
    for name, selections in known.items():
        ours = {theirs.lower(): own for own, (parent, theirs) in origins.items() if parent == name}
        for rows in selections:
            if all(column.lower() in ours for column in rows.columns):
                found.append(replace(rows, columns=tuple(ours[c.lower()] for c in rows.columns)))
    return found


def mixes_rows(target: Target, parents: Collection[str]) -> bool:
    """Whether a row may hold values of other rows of these tables, by a second join or a window."""
    project, source = target.run.project, target.table.source
    if not isinstance(source, SqlSource):
        return False
    from etl_assets.project.sql.column_lineage import tables_named  # sqlglot is slow to import

    database = source.connection or project.connection_of(target.table)
    read, has_window = tables_named(project.sql_text(source.sql), project.dialect_of(database))
    dependencies = target.run.whole.dependencies
    tables = (dependencies.tables.get(dependencies.object(database, name)) for name in read)
    return has_window or sum(bool(each and each.name in parents) for each in tables) > 1


def has_read(target: Target, names: Collection[str]) -> bool:
    """Whether one of a table's publications was made from one of these tables."""
    records = target.ledger.provenance.of_published(target.name).values()
    return any(name in record.inputs for record in records for name in names)


def repeatable_dates(target: Target) -> tuple[list[dt.date], int]:
    """List the dates for which a table can be built again, and count its periods that cannot.

    A period that has read an earlier state of a table, as a snapshot does, would get today's rows.
    """
    run, table, ledger = target.run, target.table, target.ledger
    if not table.period:
        return [_date_of_rows(target) or run.date], 0
    inputs, dependencies = Inputs(target), run.whole.dependencies
    origins = {
        name: now.origin
        for name, other in inputs.row_inputs.items()
        if not other.period and (now := inputs.latest(name))
    }
    reads_only_ours = dependencies[table.name].reads <= dependencies.tables.keys()
    records, lineage = ledger.provenance.of_published(target.name), ledger.provenance.lineage
    read = {each.period: records[each.load_id].inputs for each in reversed(lineage(target.name))}
    periods = [each.period for each in periods_of(run, table) if each.rows is not None]

    def is_repeatable(period: dt.date) -> bool:
        then = {name: each.origin for name, each in read.get(period, {}).items()}
        return reads_only_ours and origins.items() <= then.items()

    dates = list(filter(is_repeatable, periods))
    return dates, len(periods) - len(dates)


def _date_of_rows(target: Target) -> dt.date | None:
    """Give the date for which the table was last loaded, if its rows depend on that."""
    latest, record = target.latest, target.record
    if latest and record and target.ledger.loads.get(record.load or latest.load_id).dated:
        return latest.run_date
    return None


def rebuild(run: Run, names: Mapping[str, Sequence[dt.date]]) -> dict[str, str]:
    """Load these tables for these dates, through their checks. Returns why each failed that did.

    A table may be left with few rows, or none.
    """
    project, whole, undone = run.project, run.whole, dict[str, str]()
    accept = [f"{name}.{check}" for name in names for check in ("not_empty", SHRINK)]
    for unit in whole.units:
        if not (own := [name for name in unit if name in names]):
            continue
        tables = [project.tables[name] for name in whole.in_order(unit)]
        # A list is loaded for the periods that all its tables with periods can repeat.
        first, *others = [name for name in own if project.tables[name].period] or own[:1]
        dates = [date for date in names[first] if all(date in names[name] for name in others)]
        try:
            if blocked := [
                n for n in undone if any(n in whole.ancestors(t, of_rows=True) for t in own)
            ]:
                raise EtlError(f"it waits for {blocked[0]}.")
            for date in dates:
                _load(
                    replace(run, id=str(uuid.uuid4()), date=date, accept=accept, force=True), tables
                )
        except EtlError as error:
            undone |= dict.fromkeys(own, str(error))
    return undone


def _load(run: Run, tables: Sequence[Table]) -> None:
    for table in tables:
        truncate(run, table)
        load(run, table)
    for result in evaluate_checks(run, tables):
        if failed := [verdict.name for verdict in result.verdicts if verdict.blocks]:
            name = result.table.name
            way_on = (
                result.held.approval if result.held else f"etl-assets checks {shlex.quote(name)}"
            )
            raise EtlError(f"the rebuild of {name} failed {', '.join(failed)}. Next: {way_on}")
    swap(run, tables)
    for table in tables:
        analyze(run, table)
