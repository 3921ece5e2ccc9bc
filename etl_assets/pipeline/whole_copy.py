"""Copies a table whole before a partial publication drops or retypes one of its columns.

The undo of such a publication has only the rows that changed, so earlier states would be lost.
"""

from collections.abc import Sequence

from etl_assets.engines import Engine
from etl_assets.engines.catalog import StoredColumn
from etl_assets.engines.plan import PublishRequest
from etl_assets.ledger.facts import Facts
from etl_assets.ledger.loads import Load
from etl_assets.pipeline.target import Target
from etl_assets.project.types import Name
from etl_assets.publish.planning import column_objections, plan_one


def keep_whole_copy(target: Target, load: Load, request: PublishRequest) -> None:
    """Make the copy, if the table keeps several versions and needs one. Its lock is held."""
    engine, current = target.engine, target.current
    if request.scope.is_whole or not current or not target.keeps_several_versions:
        return
    if target.table.period:  # The other modes have done this for their outcome.
        engine.staging.store_like(request.staged, target.name, keeps_rows=True)
    if not (staged := engine.catalog.describe(request.staged)):
        return
    plan = plan_one(engine, request, staged)
    if (plan.changes.dropped or plan.changes.retyped) and not column_objections(engine, plan):
        name, facts = target.whole_copy_name(load.id), target.ledger.facts
        facts.store(load.id, Facts(whole_copy=0))  # So that it is dropped after a crash.
        engine.staging.drop(name)
        rows = copy_table(engine, target.name, name, current.loadable)
        facts.store(load.id, Facts(whole_copy=rows))


def copy_table(engine: Engine, source: Name, copy: Name, columns: Sequence[StoredColumn]) -> int:
    """Copy these columns of a table into a new work table, and return the number of rows."""
    session = engine.session
    names = session.quote(*(column.name for column in columns))
    session.ensure_schema(copy.schema)
    with session.transaction():
        engine.staging.create(copy, columns)
    return session.execute(
        f"insert into {session.table(copy)} ({names}) select {names} from {session.table(source)}"
    ).count
