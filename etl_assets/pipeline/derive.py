"""Works out a load's outcome, in the modes that need the published rows for that."""

from dataclasses import replace

from etl_assets.errors import DatabaseError
from etl_assets.ledger.facts import Derivation, Facts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.target import Target, staging_of
from etl_assets.publish.modes.replace import RebuiltTable
from etl_assets.publish.outcome import Derived, derive
from etl_assets.publish.planning import plan_all, plan_first, plan_one


def derive_outcome(target: Target, load: Load, *, full: bool) -> None:
    table, engine, extractor = target.table, target.engine, target.extractor
    if table.write_mode.replaces:
        return
    target = replace(target)  # which has looked nothing up yet
    engine.staging.store_like(staging_of(load), target.name, keeps_rows=True)
    target.ledger.facts.store(load.id, Facts(basis=_derivation(target, full)))
    extractor.before_outcome(load)
    request = replace(target.request(load), staged=staging_of(load))
    plan = plan_one
    if isinstance(request.scope, RebuiltTable):
        request, plan = replace(request, scope=request.scope.first), plan_first
    if isinstance(request.scope, Derived) and (staged := engine.catalog.describe(request.staged)):
        try:
            derive(engine, request.scope, plan(engine, request, staged))
        except DatabaseError as error:
            if not error.transient:  # A value that does not fit is better told as the swap would.
                plan_all(engine, [request])
            raise


def refresh_outcome(target: Target, load: Load) -> None:
    """Derive the outcome again, under the table's lock, if the published rows may have changed.

    A load that another run made may have waited for hours.
    """
    if target.table.write_mode.replaces:
        return
    earlier = target.ledger.facts.of(load.id).basis
    full = bool(earlier and earlier.full)
    if load.run_id != target.run.id or earlier != _derivation(target, full):
        derive_outcome(target, load, full=full)


def _derivation(target: Target, full: bool) -> Derivation:
    return Derivation(target.latest_id, not target.current, full)
