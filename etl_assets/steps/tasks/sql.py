"""Statements in one transaction, which also records that they were run."""

from etl_assets.errors import DatabaseError
from etl_assets.project import statements
from etl_assets.project.tasks import SqlTask
from etl_assets.steps.tasks.work import Work


def perform(work: Work[SqlTask]) -> int:
    engine, project, binds = work.engine, work.run.project, work.run.binds(work.task)
    scripts = (project.sql_text(sql) for sql in work.task.sql)
    pieces = [piece for script in scripts for piece in statements.split(script, engine.dialect)]
    affected = 0
    with engine.transaction():
        for number, piece in enumerate(pieces, 1):
            try:
                result = engine.execute(piece, binds)
            except DatabaseError as error:
                error.args = (f"statement {number} of {len(pieces)} failed: {error}",)
                raise
            affected += 0 if result.rows else max(0, result.count)
        work.finish(affected)
    return affected
