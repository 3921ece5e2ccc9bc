"""A table's periods, as its ledger knows them."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace

from etl_assets.checks.audits import moment_of
from etl_assets.errors import ProjectError
from etl_assets.ledger import Ledger
from etl_assets.ledger.periods import PeriodStatus
from etl_assets.ledger.state import State
from etl_assets.pipeline.situation import was_emptied
from etl_assets.pipeline.target import Target, targets
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import Hour, PeriodSpec, in_order
from etl_assets.run import Run


def periods_of(run: Run, table: Table) -> list[PeriodStatus]:
    """List the periods from `start` to now, or else those between the first and last loaded."""
    if not (spec := table.period):
        raise ProjectError(f"{table.name} has no period. See: etl-assets history {table.name}")
    with run.connect(table, read_only=True) as engine:
        ledger = Ledger.recovered(engine, run.project)
        known = _known(Target(run, table, engine, ledger), spec) if ledger else {}
    zone = run.project.zone
    if spec.start:
        expected = spec.between(spec.start, Hour.of(dt.datetime.now(dt.UTC), zone), zone)
    else:
        expected = spec.between(min(known), max(known), zone) if known else iter(())
    found = {period: PeriodStatus(period, "missing") for period in expected} | known
    return sorted(found.values(), key=lambda each: in_order(each.period))


def _known(target: Target, spec: PeriodSpec) -> dict[dt.date, PeriodStatus]:
    """Give the ledger's periods, less what has gone with the table's rows."""
    known = target.ledger.periods.of(target.name, spec)
    if target.current and not was_emptied(target):
        lineage = target.ledger.provenance.lineage(target.name)
        if all(each.period in known for each in lineage):
            return known
        # It has rows that were loaded whole, or in periods of another length.
        return {
            period: PeriodStatus(period, "missing") for period in periods_of_rows(target)
        } | known
    failed = {p: replace(each, rows=None) for p, each in known.items() if each.status == "failed"}
    return {period: PeriodStatus(period, "missing") for period in known} | failed


def periods_of_rows(target: Target) -> Iterator[dt.date]:
    """Yield the periods from that of the table's first row to that of its last."""
    session, spec, zone = target.engine.session, target.table.period, target.run.project.zone
    if spec and target.current and (column := target.current.columns.get(spec.column)):
        name, table = session.quote(column.name), session.table(target.name)
        ends = session.rows(f"select min({name}), max({name}) from {table}")[0]
        if ends[0] is not None:
            declared = target.table.columns.get(spec.column)
            type = declared.column_type if declared else column.type
            first, last = (Hour.of(moment_of(end, type, zone), zone) for end in ends)
            yield from spec.between(first, last, zone)


def note_failure(run: Run, table: Table) -> bool:
    """Put on record that this run has failed the table's period, unless it had published it."""
    with targets(run, [table]) as (target,):
        load = target.own_load() or target.open_load()
        if has_failed := load.state is not State.PUBLISHED:
            target.ledger.periods.note_failure(load)
        return has_failed
