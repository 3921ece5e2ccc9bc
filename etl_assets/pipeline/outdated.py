"""Whether a load still follows from its table and its inputs, as those are now."""

import datetime as dt
from collections.abc import Iterator, Sequence

import msgspec

from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Input, Provenance
from etl_assets.ledger.publications import Publication
from etl_assets.pipeline.inputs import Inputs
from etl_assets.pipeline.target import Target
from etl_assets.planning.validity import is_overtaken, why_outrun
from etl_assets.project.model.spec import ProjectSpec
from etl_assets.project.model.steps import Table
from etl_assets.project.periods import Hour
from etl_assets.tasks.records import restated_outputs


def why_outdated(target: Target, load: Load, *, has_waited: bool) -> str | None:
    """Say what has happened since a load began that rules out publishing it.

    A load that `has_waited` for a person or another run is void once an input is published. A
    run's own is void only once an input is rolled back, or a table that is loaded every minute
    would stop all that take longer.
    """
    table, ledger = target.table, target.ledger
    if table.is_whole and table.source.has_files and not table.reads:
        return None
    if not (record := ledger.provenance.of(load.id)):
        return None
    if table.is_incremental and not (ledger.facts.of(load.id).rebuilt and record.is_first):
        if why := why_outrun(record, target.record, bool(target.current)):
            return why
        if record.had_rows and target.is_empty and not is_overtaken(record, target.latest_id):
            return "the table has been emptied since it was loaded"
    for name, read, now in _moved_inputs(target, record):
        if now.last_purge != read.last_purge:
            return f"values of {name}, which it has read, have been masked or erased since"
        if now.restated != read.restated and target.erased:  # A column may hold other values.
            return f"{name}, which it has read, has been rebuilt since"
        inputs, other = Inputs(target, record=record), target.run.project.tables[name]
        since = _published_since(inputs.history(name, now), read.load)
        if load.period and other.period:
            theirs = {None, *sharing_time(target.run.project, other, table, load.period)}
            since = [each for each in since if each.period in theirs]
        if any(each.action == "rollback" for each in since):
            return f"{name}, which it has read, has been rolled back since"
        if has_waited and since:
            return f"{name}, which it has read, has been published since"
    outputs = Inputs(target, record=record).outputs if record.tasks else {}
    return next((f"{c.reason} since" for c in restated_outputs(record.tasks, outputs)), None)


def _moved_inputs(target: Target, record: Provenance) -> list[tuple[str, Input, Input]]:
    """List the inputs, other than its partners, whose last publication is not the one read."""
    partners = target.run.project.partners(target.table.name)
    if not (names := [name for name in record.inputs if name not in partners]):
        return []
    inputs = Inputs(target, record=record)
    latest = {name: inputs.latest(name) for name in names if name in inputs.row_inputs}
    return [
        (name, record.inputs[name], now)
        for name, now in latest.items()
        if now
        and (now.load, now.last_purge) != (record.inputs[name].load, record.inputs[name].last_purge)
    ]


def _published_since(history: Sequence[Publication], load_id: int) -> Sequence[Publication]:
    """List those of a table's publications, newest first, that came after this one."""
    ids = [each.load_id for each in history]
    return history[: ids.index(abs(load_id))] if abs(load_id) in ids else history


def sharing_time(
    project: ProjectSpec, table: Table, other: Table, period: dt.date
) -> Iterator[dt.date]:
    """Yield the table's periods that share time with this period of another table."""
    assert table.period
    start, end = other.period_of(period)
    last = start if isinstance(end, Hour) else end - dt.timedelta(days=1)
    return table.period.between(start, last, project.zone)


def relinked(target: Target, load: Load, record: Provenance) -> Provenance:
    """Bring a load's record in line with what has been published since the load began."""
    inputs = dict(record.inputs)
    for name, read, now in _moved_inputs(target, record):  # It may have read the later rows too.
        inputs[name] = msgspec.structs.replace(read, origin=now.origin)
    record, standing = msgspec.structs.replace(record, inputs=inputs), target.record
    is_overlapped, exists = is_overtaken(record, target.latest_id), bool(target.current)
    if not is_overlapped and (exists or record.is_first):
        return record
    is_rebuilt = target.table.is_incremental and target.ledger.facts.of(load.id).rebuilt
    adds = exists and not (is_rebuilt and record.is_first)
    if adds and standing and not target.table.is_whole and not is_rebuilt:
        is_own = record.restated and record.restated.load == load.id and not record.is_first
        restated = record.restated if is_own else standing.restated
        record = msgspec.structs.replace(record, restated=restated)
    record = msgspec.structs.replace(record, overlapped=is_overlapped)
    return record.following(standing, adds, load.run_id)
