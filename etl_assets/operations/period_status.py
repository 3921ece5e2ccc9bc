"""A table's periods, as its ledger knows them."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from etl_assets.errors import ProjectError
from etl_assets.ledger import Ledger
from etl_assets.ledger.periods import PeriodStatus
from etl_assets.ledger.publications import Publication
from etl_assets.ledger.state import State
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.outdated import concerning, published_since
from etl_assets.pipeline.situation import definition_of, redefinition_of, was_emptied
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
    """Give the ledger's periods, less what has gone with the table's rows, and mark the stale."""
    known = target.ledger.periods.of(target.name, spec)
    is_gone = not target.current or was_emptied(target)
    stale = set() if is_gone else set(_stale_periods(target))
    for period, each in known.items():
        if is_gone:
            is_failed = each.status == "failed"
            known[period] = (
                replace(each, rows=None) if is_failed else PeriodStatus(period, "missing")
            )
        elif each.status == "published" and period in stale:
            known[period] = replace(each, status="stale")
    return known


def _stale_periods(target: Target) -> Iterator[dt.date]:
    """Yield the periods that were built by another definition, or from rows that have changed."""
    run, table, ledger, inputs = target.run, target.table, target.ledger, Inputs(target)
    definition, records = definition_of(run, table), ledger.provenance.of_published(target.name)
    latest = {name: now for name in inputs.row_inputs if (now := inputs.latest(name))}
    histories = {name: inputs.history(name, now) for name, now in latest.items()}
    restatement = cache(inputs.restatement)

    def is_outdated(own: Publication, period: dt.date, name: str) -> bool:
        read, other = records[own.load_id].inputs.get(name), run.project.tables[name]
        if not other.period:
            return bool(restatement(name, read, latest[name]))
        since = [each for each in histories[name] if each.published_at > own.published_at]
        if read:
            since = list(published_since(histories[name], read.load))
        return bool(concerning(target, other, since, period))

    waived_by = (target.record and target.record.forward_only) or 0
    standing = {each.period: each for each in reversed(ledger.provenance.lineage(target.name))}
    for period, own in standing.items():
        # What a waiver has left as it was is held to the record of that load.
        record = records[max(own.load_id, waived_by)]
        is_redefined = not table.forward_only and redefinition_of(run, definition, record)
        if period and (is_redefined or any(is_outdated(own, period, name) for name in latest)):
            yield period


def note_failure(run: Run, table: Table) -> bool:
    """Put on record that this run has failed the table's period, unless it had published it."""
    with targets(run, [table]) as (target,):
        load = target.own_load() or target.open_load()
        if has_failed := load.state is not State.PUBLISHED:
            target.ledger.periods.note_failure(load)
        return has_failed
