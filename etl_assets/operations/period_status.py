"""A table's periods, as its ledger knows them."""

import datetime as dt
from collections.abc import Iterator, Sequence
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
from etl_assets.project.model.spec import ProjectSpec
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
        known = periods_of(run, table)
        wanted = {p.period for p in known if p.period < spec.bounds(present)[0] or p.rows}
        wanted = set(spec.between(*span, zone)) if span else wanted
        gaps[table.name] = wanted - {each.period for each in known if each.status == "published"}
        for name in whole.ancestors(table.name, of_rows=True) & gaps.keys() - {table.name}:
            following = (own for gap in gaps[name] for own in _within(project, table, name, gap))
            gaps[table.name] |= wanted.intersection(following)
    if not gaps:
        raise ProjectError("--missing needs a table that has a period.")
    return gaps


def _within(project: ProjectSpec, table: Table, other: str, period: dt.date) -> Iterator[dt.date]:
    """Yield the table's periods that share time with this period of another table."""
    assert table.period
    start, end = project.tables[other].period_of(period)
    last = start if isinstance(end, Hour) else end - dt.timedelta(days=1)
    return table.period.between(start, last, project.zone)


def note_failure(run: Run, table: Table) -> bool:
    """Put on record that this run has failed the table's period, unless it had published it."""
    with targets(run, [table]) as (target,):
        load = target.own_load() or target.open_load()
        if has_failed := load.state is not State.PUBLISHED:
            target.ledger.periods.note_failure(load)
        return has_failed
