"""A table's periods, as its ledger knows them."""

import datetime as dt
from dataclasses import replace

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
        return known
    failed = {p: replace(each, rows=None) for p, each in known.items() if each.status == "failed"}
    return {period: PeriodStatus(period, "missing") for period in known} | failed


def note_failure(run: Run, table: Table) -> bool:
    """Put on record that this run has failed the table's period, unless it had published it."""
    with targets(run, [table]) as (target,):
        load = target.own_load() or target.open_load()
        if has_failed := load.state is not State.PUBLISHED:
            target.ledger.periods.note_failure(load)
        return has_failed
