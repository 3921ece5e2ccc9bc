"""Which loads may be published. This holds whatever was clicked in Dagster."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from etl_assets.errors import DatabaseError, EtlError
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Definition, Provenance
from etl_assets.ledger.state import UNDER_WAY, State
from etl_assets.pipeline.hold import hold_of
from etl_assets.pipeline.masks import mask_change
from etl_assets.pipeline.outdated import why_outdated
from etl_assets.pipeline.situation import obey, situation_of
from etl_assets.pipeline.target import Target
from etl_assets.planning import validity
from etl_assets.planning.decisions import stop_for
from etl_assets.project.fingerprint import fingerprint, vars_digest
from etl_assets.project.named_files import is_edited_since, named_files_digest
from etl_assets.project.row_definition import row_digests, stated_vars_digest

_WHY_NOT = {
    State.REFUSED: "its last load failed a check, and no other is waiting",
    State.HELD: "its last load failed a check, and is held for `etl-assets review`",
    State.PUBLISHED: "its last load is published already, and no other is waiting",
}


def publishable(target: Target) -> Load:
    """Give this run's load or else the last, if it passed. Call it under the table's lock."""
    if target.run.approves(target.table):
        return approved(target)
    own = target.load_at_start
    if own and own.state is State.PUBLISHED:
        return own
    load = own or _last_load(target)
    if load and load.state in (State.READY, State.DISCARDED) and (why := staleness(target, load)):
        raise EtlError(f"{why}.")
    if not load or load.state is not State.READY:
        why = _WHY_NOT.get(load.state) if load else None
        raise EtlError.value_free(
            f"{why or 'no load of it has passed its checks'}. "
            f"Materialize staging/{target.table.name} with it."
        )
    if load.accepted and not own:
        raise EtlError.value_free(
            f"its last load failed {', '.join(load.accepted)}, which was accepted only for run "
            f"{load.run_id[:8]}. Load it again."
        )
    if load.staging and (why := why_outdated(target, load, has_waited=not own)):
        raise EtlError.value_free(f"{why}. Load it again.")
    if load.dated:
        obey(stop_for(situation_of(target, load.run_date, is_dated=True)))
    return load


def _last_load(target: Target) -> Load | None:
    """Find the last load that is not under way. With `start`, it must be of the run's period."""
    loads, period = target.ledger.loads, target.table.period
    if period and period.start:
        found = loads.of_period(target.name, period.bounds(target.run.date)[0])
        return next((load for load in found if load.state not in UNDER_WAY), None)
    if ready := loads.latest(target.name, state=State.READY.value):
        return loads.later(ready, (State.REFUSED, State.HELD, State.DISCARDED)) or ready
    return loads.latest(target.name, trial=False)


def is_waiting(unit: Sequence[Target], *, is_date_stated: bool = False) -> bool:
    """Whether each table has a load that a swap would take.

    An earlier run's finding that there was nothing new is no such load.
    """
    try:
        loads = [publishable(target) for target in unit]
    except DatabaseError:
        raise
    except EtlError:
        return False
    runs = {load.run_id for load in loads}
    if runs == {unit[0].run.id}:
        return True
    fits = (_is_as_asked(*each, is_date_stated) for each in zip(unit, loads, strict=True))
    return len(runs) == 1 and any(load.staging for load in loads) and all(fits)


def _is_as_asked(target: Target, load: Load, is_date_stated: bool) -> bool:
    """Whether another run's load was made with the options that this run states."""
    run, table = target.run, target.table
    if table.is_incremental and (run.full or target.rebuilds):
        return False
    is_dated = is_date_stated and (load.dated or table.period)
    if is_dated and table.period_of(load.run_date) != table.period_of(run.date):
        return False
    record = target.ledger.provenance.of(load.id) if run.vars else None
    stated = vars_digest(run.project, table, run.var_values)
    return not (record and record.definition) or record.definition.vars == stated


def approved(target: Target) -> Load:
    """Give the held load that this run was started for, with its failed checks as accepted."""
    ledger, approval = target.ledger, target.run.approval
    load = ledger.loads.get(approval.loads[target.table.name] if approval else 0)
    if load.state is State.PUBLISHED:
        if (publication := ledger.publications.of(load)).run_id != target.run.id:
            raise EtlError.value_free(
                f"run {publication.run_id[:8]} has published this load already."
            )
        return load
    if why := voided(target, load):
        raise EtlError(f"load {load.id} can no longer be approved: {why}.")
    failed = hold_of(target, load).failing.get(target.table.name, [])
    return replace(load, accepted=[*load.accepted, *failed])


def voided(target: Target, load: Load) -> str | None:
    """Say why a load that was held can never be approved, whatever became of its partners."""
    if load.state is not State.HELD:
        return "it has been discarded"
    if target.ledger.loads.superseding(load):
        return "a later load has taken its place"
    if _is_redefined(target, load):
        return validity.REDEFINED
    held, latest = hold_of(target, load), target.ledger.publications.latest(target.name)
    standing = latest.load_id if latest else None
    if load.period:  # Publications of other periods do not concern it.
        standing = held.after
    partners = target.run.project.partners(target.table.name)
    why = validity.why_void(held, dt.datetime.now(dt.UTC), partners, standing)
    return why or why_outdated(target, load, has_waited=True)


def staleness(target: Target, load: Load) -> str | None:
    """Say why a load can never be published, whatever its checks said."""
    if newer := target.ledger.publications.overtaking(load):
        return f"run {newer.run_id[:8]}, which began later, has published it meanwhile"
    is_old = dt.datetime.now(dt.UTC) - load.started_at > validity.SHELF_LIFE
    if is_old and load.run_id != target.run.id:
        return "its load is more than a day old"
    return validity.REDEFINED if _is_redefined(target, load) else None


def _is_redefined(target: Target, load: Load) -> bool:
    project, table = target.run.project, target.table
    now = Definition(fingerprint(project, table), named_files_digest(project, table))
    has_waited = load.run_id != target.run.id
    record = target.ledger.provenance.of(load.id) if now.files or has_waited else None
    if record and has_waited and _has_other_settings(target, record):
        return True
    then = record.definition if record and record.definition else Definition(load.fingerprint)
    if (
        now.files
        and not then.files
        and is_edited_since(project, table, load.started_at.timestamp())
    ):
        return True  # A load from before format 3 has no digest of them.
    return validity.is_redefined(then, now)


def _has_other_settings(target: Target, record: Provenance) -> bool:
    """Whether something outside the table's own keys has changed, such as a var or `mask_key`."""
    project, table = target.run.project, target.table
    rows = record.definition and record.definition.rows
    if rows and not table.source.defines_table and rows != row_digests(project, table):
        return True
    if record.stated_vars not in (None, stated_vars_digest(project, record.vars)):
        return True
    with suppress(EtlError):  # Who approves a load need not have its key.
        return bool(mask_change(project, table, record))
    return False
