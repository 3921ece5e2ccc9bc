"""The tables that are built from an erased one: which of their rows are its, and their rebuild."""

import datetime as dt
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace

from etl_assets.errors import EtlError
from etl_assets.operations.erase.matching import Rows
from etl_assets.operations.period_status import periods_of
from etl_assets.pipeline.audit import evaluate_checks
from etl_assets.pipeline.finish import analyze
from etl_assets.pipeline.passed_on import unchanged_columns
from etl_assets.pipeline.prepare import truncate
from etl_assets.pipeline.publish import swap
from etl_assets.pipeline.stage import load
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.checks import SHRINK
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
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


def passed_on(target: Target, known: Mapping[str, Sequence[Rows]]) -> list[Rows]:
    """Follow its inputs' rows into a table, through the columns that it takes over unchanged."""
    names = target.relation.columns if target.relation else ()
    origins, found = unchanged_columns(target.run, target.table, names), []
    for name, selections in known.items():
        ours = {theirs.lower(): own for own, (parent, theirs) in origins.items() if parent == name}
        for rows in selections:
            if all(column.lower() in ours for column in rows.columns):
                found.append(replace(rows, columns=tuple(ours[c.lower()] for c in rows.columns)))
    return found


def rebuild(run: Run, names: Sequence[str]) -> dict[str, str]:
    """Load these tables through their checks, in order. Returns why each that is not done is not.

    A table may be left with few rows, or none.
    """
    project, whole, undone = run.project, run.whole, dict[str, str]()
    accept = [f"{name}.{check}" for name in names for check in ("not_empty", SHRINK)]
    for unit in whole.units:
        if not (own := [name for name in unit if name in names]):
            continue
        tables = [project.tables[name] for name in whole.in_order(unit)]
        try:
            if blocked := [
                n for n in undone if any(n in whole.ancestors(t, of_rows=True) for t in own)
            ]:
                raise EtlError(f"it waits for {blocked[0]}.")
            for date in _dates(run, project.tables[own[0]]):
                _load(
                    replace(run, id=str(uuid.uuid4()), date=date, accept=accept, force=True), tables
                )
        except EtlError as error:
            undone |= dict.fromkeys(own, str(error))
    return undone


def _dates(run: Run, table: Table) -> list[dt.date]:
    if table.period:
        return [each.period for each in periods_of(run, table) if each.rows is not None]
    with targets(run, [table]) as (target,):
        latest = target.latest
        is_dated = (
            latest
            and target.record
            and target.ledger.loads.get(target.record.load or latest.load_id).dated
        )
        return [(latest and is_dated and latest.run_date) or run.date]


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
