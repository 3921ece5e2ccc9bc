"""The periods that were built by another definition, or from rows that have changed since."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import msgspec

from etl_assets.errors import ProjectError
from etl_assets.ledger import Ledger
from etl_assets.ledger.periods import PeriodStatus
from etl_assets.ledger.provenance import Input
from etl_assets.ledger.publications import Publication
from etl_assets.operations.period_status import periods_of
from etl_assets.operations.stale_outputs import IsOutdated, TaskOutputs
from etl_assets.pipeline.inputs import Inputs, ledger_of
from etl_assets.pipeline.outdated import sharing_time
from etl_assets.pipeline.situation import definition_of, redefinition_of
from etl_assets.pipeline.target import Target
from etl_assets.project.model.steps import Table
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
    standing = {each.period: each for each in reversed(ledger.provenance.lineage(target.name))}
    definition, records = definition_of(run, table), ledger.provenance.of_published(target.name)
    latest = {name: now for name in inputs.row_inputs if (now := inputs.latest(name))}
    tests = {name: _test_of(target, inputs, name, now) for name, now in latest.items()}
    outputs = TaskOutputs(target, inputs.outputs, tests)
    waived_by = (target.record and target.record.forward_only) or 0
    purged_by = (target.record and target.record.kept_since) or 0
    for period, own in standing.items():
        # What a waiver has left as it was is held to the record of that load.
        record, reads = records[max(own.load_id, waived_by)], records[own.load_id].inputs
        if own.load_id < purged_by:  # A new mask has reached every period.
            record = msgspec.structs.replace(record, masks=record.masks | records[purged_by].masks)
        is_redefined = not table.forward_only and redefinition_of(run, table, definition, record)
        if period and (
            is_redefined
            or any(test(own, reads.get(name)) for name, test in tests.items())
            or outputs.are_outdated(own, records[own.load_id].tasks)
        ):
            yield period


def _test_of(target: Target, inputs: Inputs, name: str, now: Input) -> IsOutdated:
    """Make the test for one input. One with no period passes on what it has read of periods."""
    run, other = target.run, target.run.project.tables[name]
    times = {each.load_id: each.published_at for each in inputs.history(name, now)}
    above = [name] if other.period or other.view else run.whole.ancestors(name, of_rows=True)
    periodic = (run.project.tables.get(each) for each in above)
    newest = [(each, _newest(target, each)) for each in periodic if each and each.period]
    restatement = cache(inputs.restatement)

    def is_outdated(own: Publication, read: Input | None) -> bool:
        assert own.period
        if read and abs(read.load) not in times:  # Its ledger was made anew.
            return True
        if read and read.last_purge != now.last_purge:
            return True
        if not other.period and restatement(name, read, now):
            return True
        since = times[abs(read.load)] if read else own.published_at
        return any(
            published[period] > since
            for table, published in newest
            for period in (None, *sharing_time(run.project, table, target.table, own.period))
            if period in published
        )

    return is_outdated


def _newest(target: Target, table: Table) -> dict[dt.date | None, dt.datetime]:
    """Say when each period of a table was last written, and under None when all of it was."""
    for production in (False, True) if target.run.project.environment else (False,):
        with ledger_of(target, table, production=production) as (ledger, name):
            if history := ledger and ledger.publications.history(name):
                return {each.period: each.published_at for each in reversed(history)}
    return {}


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
