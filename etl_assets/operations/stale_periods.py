"""The periods that were built by another definition, or from rows that have changed since."""

import datetime as dt
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec

from etl_assets.errors import ProjectError
from etl_assets.ledger import Ledger
from etl_assets.ledger.periods import PeriodStatus
from etl_assets.ledger.publications import Publication
from etl_assets.operations.period_status import periods_of
from etl_assets.operations.stale_inputs import InputHistory
from etl_assets.operations.stale_outputs import TaskHistory, has_outdated_output
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.outdated import sharing_time
from etl_assets.pipeline.situation import definition_of, redefinition_of
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table
from etl_assets.project.order.upstream import tasks_above
from etl_assets.project.periods import Hour
from etl_assets.run import Run


def periods_with_stale(run: Run, table: Table) -> list[PeriodStatus]:
    """List the table's periods as `periods_of` does, with the stale ones told from the rest."""
    found = periods_of(run, table)
    with run.connect(table, read_only=True) as engine:
        ledger = Ledger.find(engine, run.project)
        stale = set(_stale_periods(Target(run, table, engine, ledger))) if ledger else set()
    return [
        replace(each, status="stale")
        if each.status == "published" and each.period in stale
        else each
        for each in found
    ]


def _stale_periods(target: Target) -> Iterator[dt.date]:
    run, table, ledger, inputs = target.run, target.table, target.ledger, Inputs(target)
    definition, records = definition_of(run, table), ledger.provenance.of_published(target.name)
    tables, tasks = _histories(target, inputs)
    waived_by = (target.record and target.record.forward_only) or 0
    purged_by = (target.record and target.record.kept_since) or 0
    for period, own in _standing(target).items():
        # What a waiver has left as it was is held to the record of that load.
        record, read = records[max(own.load_id, waived_by)], records[own.load_id]
        if own.load_id < purged_by:  # A new mask has reached every period.
            record = msgspec.structs.replace(record, masks=record.masks | records[purged_by].masks)
        if (
            (not table.forward_only and redefinition_of(run, table, definition, record))
            or any(each.has_changed(own, read.inputs.get(name)) for name, each in tables.items())
            or has_outdated_output(own, read.tasks, inputs.outputs, tasks)
        ):
            yield period


def _standing(target: Target) -> dict[dt.date, Publication]:
    lineage = target.ledger.provenance.lineage(target.name)
    return {each.period: each for each in reversed(lineage) if each.period}


def _histories(
    target: Target, inputs: Inputs
) -> tuple[dict[str, InputHistory], dict[str, TaskHistory]]:
    """Look up the tables and the tasks that a table is built from. No environment runs a task."""
    latest = {name: now for name in inputs.row_inputs if (now := inputs.latest(name))}
    tables = {name: InputHistory(target, inputs, name, now) for name, now in latest.items()}
    outputs = {} if target.run.project.environment else inputs.outputs
    return tables, {name: TaskHistory(target, name, now, tables) for name, now in outputs.items()}


def dates_to_repeat(run: Run, gaps: Mapping[str, Collection[dt.date]]) -> dict[dt.date, set[str]]:
    """Find the dates for which tasks must run again, before these periods can be built."""
    found = defaultdict[dt.date, set[str]](set)
    for table in (run.project.tables[name] for name in gaps if tasks_above(run.whole, name)):
        with run.connect(table, read_only=True) as engine:
            if not (ledger := Ledger.find(engine, run.project)):
                continue
            target = Target(run, table, engine, ledger)
            stale = [own for period, own in _standing(target).items() if period in gaps[table.name]]
            for name, task in _histories(target, Inputs(target))[1].items():
                for own in stale if task.is_dated else ():
                    for date in task.outdated_dates(own, when_built=False):
                        found[date].add(name)
    return found


def periods_to_build(
    run: Run, steps: Sequence[str], span: tuple[dt.date, dt.date] | None
) -> dict[str, set[dt.date]]:
    """Find each table's periods to build: in the span, or else among those that are over.

    They are those that are not published, or stale, or will be once the others are built.
    """
    project, zone, whole = run.project, run.project.zone, run.whole
    gaps: dict[str, set[dt.date]] = {}
    present = Hour.of(dt.datetime.now(dt.UTC), zone)
    for table in (project.tables[name] for name in steps if name in project.tables):
        if not (spec := table.period):
            continue
        known = periods_with_stale(run, table)
        wanted = {p.period for p in known if p.period < spec.bounds(present)[0] or p.rows}
        wanted = set(spec.between(*span, zone)) if span else wanted
        gaps[table.name] = wanted - {each.period for each in known if each.status == "published"}
        for name in whole.ancestors(table.name, of_rows=True) & gaps.keys() - {table.name}:
            for gap in gaps[name]:
                following = sharing_time(project, table, project.tables[name], gap)
                gaps[table.name] |= wanted.intersection(following)
    if not gaps:
        raise ProjectError("--missing needs a table that has a period.")
    return gaps
