"""The op `truncate`: clear what earlier loads left, and give this load its id."""

from etl_assets.ledger.loads import Load
from etl_assets.ledger.migrations import SubscribersUnprepared
from etl_assets.pipeline.cleanup import clean_up
from etl_assets.pipeline.dry_run import plan_declared
from etl_assets.pipeline.situation import obey, situation_of
from etl_assets.pipeline.target import targets
from etl_assets.planning.decisions import stop_for
from etl_assets.project.model.steps import Table
from etl_assets.run import Run


def truncate(run: Run, table: Table) -> Load:
    try:
        with targets(run, [table]) as (target,), target.engine.session.provisional():
            clean_up(target)
            obey(stop_for(situation_of(target, run.date)))
            target.kind.prepare()
            return target.open_load()
    except SubscribersUnprepared as stop:
        # One --alter lets both the ledger and the table through, so both are announced.
        with run.connect(table, read_only=True) as engine:
            own = engine.publisher.notice(plan_declared(run.project, engine, None, table))
        statements = [*stop.notice.statements, *(own.statements if own else ())]
        raise SubscribersUnprepared(stop.notice._replace(statements=statements)) from None
