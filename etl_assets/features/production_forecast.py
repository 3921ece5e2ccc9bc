"""Tells, from a load in an environment, what production would do with the same change."""

from collections.abc import Sequence
from dataclasses import replace

from etl_assets.checks import audits
from etl_assets.checks.rebuilding import rebuild
from etl_assets.checks.shrinking import shrink
from etl_assets.engines.changes import Owned
from etl_assets.errors import EtlError, quoting
from etl_assets.ledger.facts import Rebuilding
from etl_assets.ledger.loads import Load
from etl_assets.ledger.provenance import Provenance
from etl_assets.pipeline.inputs import Inputs, ledger_of
from etl_assets.pipeline.recheck import staged_for_audit
from etl_assets.pipeline.situation import definition_of, redefinition_of
from etl_assets.pipeline.target import Target
from etl_assets.planning.rebuilds import Cause
from etl_assets.project.model.checks import SHRINK, MaxShrink
from etl_assets.project.model.learning_checks import MaxChange
from etl_assets.publish.diff import diff
from etl_assets.publish.modes.replace import RebuiltTable
from etl_assets.publish.planning import column_objections, plan_one


def tell(target: Target, load: Load, rows: int) -> None:
    """Stop where production would stop the table, and warn where it would hold the load."""
    table, engine = target.table, target.engine
    theirs = engine.catalog.in_production(table.relation)
    if table.view or not (current := engine.catalog.describe_relation(theirs)) or current.is_view:
        return
    with ledger_of(target, table, production=True) as (ledger, name):
        record = ledger and ledger.provenance.standing(name)
        owned = ledger.publications.owned(name) if ledger else Owned()
    owned = owned.with_all_of(current) if table.source.defines_table else owned
    cause = _why_rebuilt(target, record) if record and table.is_incremental else None
    is_from_nothing = target.rebuilds or not target.current
    scope = target.scope(load)
    if cause and is_from_nothing and not isinstance(scope, RebuiltTable):
        scope = RebuiltTable(scope)
    request = replace(
        target.request(load, scope),
        target=theirs,
        owned=owned,
        rebuilds=bool(cause),
        method="in_place",  # Whether production would rename it does not matter here.
    )
    if not (staged := engine.catalog.describe(request.staged)):
        return
    plan = plan_one(engine, request, staged)
    if objections := column_objections(engine, plan):
        raise EtlError.value_free(f"production would stop it: {objections[0]}")
    if not (scope.is_whole or table.period):
        return

    def changes(columns: Sequence[str]) -> tuple[int, int, int]:
        found = diff(engine, plan, only=columns, sampled=False)
        return found.changed, found.removed, found.unchanged

    against = replace(
        staged_for_audit(target, load), target=theirs, scope=scope, rows=rows, changes=changes
    )
    compared = {n: c for n, c in table.checks.items() if isinstance(c, MaxShrink | MaxChange)}
    verdicts = [audits.audit(name, check, against) for name, check in compared.items()]
    if SHRINK in table.built_in_checks():
        verdicts.append(shrink(against))
    if cause:
        key = target.key or table.source.matching_key
        rebuilding = Rebuilding(cause.reason, is_of_vars=cause.is_of_vars)
        verdicts.append(rebuild(against, key, rebuilding))
    for verdict in verdicts:
        if verdict.blocks:
            start = f"{table.name} would be held in production, by its check {verdict.name}:"
            target.run.warn(
                quoting(f"{start} {verdict.finding}", in_alert=f"{start} {verdict.in_alert}")
            )


def _why_rebuilt(target: Target, record: Provenance) -> Cause | None:
    """Say why production would rebuild the table: for its own change, or for an input's."""
    run, table = target.run, target.table
    if table.name in run.forward_only or table.source.ignores_rebuilds:
        return None
    own = redefinition_of(run, table, definition_of(run, table), record)
    if own and not table.forward_only:
        return own
    for name in Inputs(target).row_inputs:
        if _is_restated(target, name):
            return Cause(f"{name} is rebuilt")
    return None


def _is_restated(target: Target, name: str) -> bool:
    """Whether this table, or one that it is made from, is defined otherwise than in production."""
    run = target.run
    above = {name, *run.whole.ancestors(name, of_rows=True)}
    for table in (run.project.tables[each] for each in above if each in run.project.tables):
        with ledger_of(target, table, production=True) as (ledger, stored):
            record = ledger and ledger.provenance.standing(stored)
        if (
            record
            and not table.forward_only
            and redefinition_of(run, table, definition_of(run, table), record)
        ):
            return True
    return False
