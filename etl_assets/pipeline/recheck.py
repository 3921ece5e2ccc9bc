"""Runs audits again where another publication has come between them and the swap."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace

import msgspec

from etl_assets.checks import audits
from etl_assets.checks.rebuilding import UndoneRows, rebuild
from etl_assets.checks.shrinking import shrink
from etl_assets.checks.staged import Staged
from etl_assets.checks.verdict import Verdict
from etl_assets.errors import EtlError, TableError, ignoring, quoting
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.ledger.state import State
from etl_assets.pipeline.cleanup import discard
from etl_assets.pipeline.hold import diff_of
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.planning.validity import is_overtaken
from etl_assets.project.model.checks import REBUILD, SHRINK, Check, MaxRows, MinRows
from etl_assets.project.model.steps import Table
from etl_assets.registry import registry


def staged_for_audit(target: Target, load: Load) -> Staged:
    run, table = target.run, target.table

    def changes(columns: Sequence[str]) -> tuple[int, int, int]:
        found = diff_of(target, load, columns, sampled=False)
        return found.changed, found.removed, found.unchanged

    return Staged(
        run.project,
        table,
        target.engine,
        staging_of(load),
        target.name,
        target.scope(load),
        load.written,
        run.binds(table),
        target.partners(),
        run.may_retry,
        changes,
    )


def guards(target: Target, load: Load, staged: Staged) -> list[Verdict]:
    """Give the verdicts of the built-in checks on how many of the published rows would go."""
    names, found = target.table.built_in_checks(), []
    if REBUILD in names:
        cause = target.ledger.facts.of(load.id).rebuilt
        undone = _undone_rows(target) if cause and cause.undoes else None
        has_kept_none = cause and cause.undoes and target.record and target.record.is_first
        if cause and (has_kept_none or target.run.project.environment):
            cause = msgspec.structs.replace(cause, is_asked=True)
        found.append(rebuild(staged, target.key or target.table.source.matching_key, cause, undone))
    return [*found, shrink(staged)] if SHRINK in names else found


def _undone_rows(target: Target) -> UndoneRows | None:
    """Find the rows that the table's last load inserted, which may go with a rollback above it."""
    latest = target.latest
    if not (latest and latest.action == "publish" and latest.previous):
        return None
    changes = target.ledger.facts.of(latest.load_id).changes or {}
    if not ("columns" in changes and target.engine.catalog.is_taken(latest.previous)):
        return None
    return UndoneRows(latest.previous, target.table.primary_key, changes["counts"]["inserted"])


def _exposed(table: Table) -> dict[str, Check]:
    """List the checks that may read the published rows, as any program or plug-in may."""
    return {
        name: check
        for name, check in table.checks.items()
        if not (registry().checks[check.kind].streams or isinstance(check, MinRows | MaxRows))
    }


def reads_published(table: Table) -> bool:
    return bool(_exposed(table)) or not table.is_whole or SHRINK in table.built_in_checks()


def recheck(
    unit: Sequence[Target], loads: Sequence[Load], records: Sequence[Provenance | None]
) -> None:
    """Audit again if a load's record is outdated. The tables' locks keep more from changing."""
    if not any(map(_is_outdated, unit, records)):
        return
    for target, load in zip(unit, loads, strict=True):
        if not (failed := [v for v in _verdicts(target, load) if v.blocks]):
            continue
        with target.engine.session.lock("verdicts"), target.engine.session.transaction():
            before = target.ledger.verdicts.ask_executions(load).value
            target.ledger.verdicts.store(load, map(asdict, failed), before)
            refused = target.ledger.loads.advance(load, State.REFUSED)
        with ignoring(EtlError, during="dropping a refused load"):
            discard(target, refused)
        cause = in_alert = "another run published after its checks, which no longer pass."
        for verdict in failed:
            cause += f"\nCheck {verdict.name} failed: {verdict.finding}"
            in_alert += f"\nCheck {verdict.name} failed: {verdict.in_alert}"
        raise TableError({target.table.name: quoting(cause, in_alert=in_alert)})


def _is_outdated(target: Target, record: Provenance | None) -> bool:
    if not reads_published(target.table):
        return False
    return not record or is_overtaken(record, target.latest_id)


def _verdicts(target: Target, load: Load) -> list[Verdict]:
    """Run those checks as the load's own run did. One that cannot run just now raises."""
    then = replace(target.run, id=load.run_id, date=load.run_date, may_retry=True)
    with closing(staged_for_audit(replace(target, run=then), load)) as staged:
        found = [audits.audit(name, c, staged) for name, c in _exposed(target.table).items()]
        found.append(audits.key(staged, target.row_key, is_indexed=True))
        found += guards(target, load, staged)
    return [replace(verdict, accepted=verdict.name in load.accepted) for verdict in found]
