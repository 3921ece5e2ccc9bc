"""What an environment adds to a table: a stop where it would read the wrong rows, and a diff."""

from collections.abc import Iterator
from contextlib import nullcontext

from etl_assets.engines.guarding import guarding_production
from etl_assets.engines.plan import PublishRequest
from etl_assets.errors import EtlError
from etl_assets.pipeline.target import Target
from etl_assets.project.model.sources import SqlSource
from etl_assets.project.model.steps import Table
from etl_assets.project.order.plan import Plan
from etl_assets.project.types import Name
from etl_assets.publish.diff import Diff, diff, plan_between
from etl_assets.publish.modes.replace import WholeTable
from etl_assets.publish.outcome import flagged_rows
from etl_assets.run import Run


def require_built_here(target: Target) -> None:
    """Stop at a table in an environment's schema that the environment has not built."""
    if target.run.project.environment and not target.latest:
        cause = (
            f"{target.name} exists already, and this environment has not built it. "
            "Drop it, or give the environment a schema of its own."
        )
        raise EtlError.value_free(cause)


def guard_reads(target: Target) -> None:
    """Stop or warn where a load in an environment would read production's rows, not its own."""
    _require_redirectable(target)
    for warning in stale_reads(target.run, target.table, target.run.whole):
        target.run.warn(warning)


def guard_deletes(target: Target, staging: Name) -> None:
    """Try `deletes.when` read-only in an environment, before it runs in a statement that writes."""
    session, deletes = target.engine.session, target.table.deletes
    if target.run.project.environment and deletes and deletes.when:
        table = session.table(staging)
        with guarding_production(session, deletes.when):
            session.value(f"select count(*) from {flagged_rows(session, table, deletes.when, 1)} f")


def _require_redirectable(target: Target) -> None:
    """Stop if the table reads one that is built here without naming it in its SQL."""
    project, table, catalog = target.run.project, target.table, target.engine.catalog
    if not (project.environment and table.reads and project.selects_at_home(table)):
        return
    from etl_assets.project.sql.lineage import trace  # sqlglot is slow to import

    assert isinstance(table.source, SqlSource)
    found = trace(project.sql_text(table.source.sql), target.engine.session.dialect)
    shown = {catalog.built_here(name) for name in found.reads}
    for connection, name in (project.find_table(text, table) for text in table.reads):
        is_near = connection == project.connection_of(table)
        if is_near and (built := catalog.built_here(name)) and built not in shown:
            raise EtlError.value_free(
                f"it reads {name} in a way that its SQL does not show, so it would get "
                "production's rows instead of this environment's. Name the table in the SQL."
            )


def stale_reads(run: Run, table: Table, whole: Plan) -> Iterator[str]:
    """Yield a warning for each task or unbuilt view that hides a table which is built here."""
    project = run.project
    if not project.environment:
        return
    edges = (edge for edge in whole.waits[table.name].values() if edge.kind == "data")
    between = [e.before for e in edges if getattr(project.steps[e.before], "view", True)]
    own = {each.name: each.relation for each in project.homes[project.connection_of(table)]}
    with run.connect(table, read_only=True) if between else nullcontext() as engine:

        def is_built(name: str) -> bool:
            return bool(name in own and engine and engine.catalog.built_here(own[name]))

        for step in (step for step in between if not is_built(step)):
            if hidden := sorted(filter(is_built, whole.ancestors(step))):
                yield (
                    f"{table.name} reads what {step} has made in production, and so does not see "
                    f"this environment's {', '.join(hidden)}."
                )


def against_production(run: Run, table: Table) -> Diff:
    """Compare the environment's table with production's, whose rows count as the old ones."""
    with run.connect(table) as engine:
        catalog, name = engine.catalog, table.relation
        if not (built := catalog.describe(catalog.resolve(name))):
            raise EtlError.value_free(
                f"{table.name} is not built in {run.project.origin.environment}. Run it there, "
                "or name a held load with --load."
            )
        current = catalog.describe_relation(theirs := catalog.in_production(name))
        request = PublishRequest(
            built.name,
            theirs,
            theirs,
            WholeTable(),
            built.key,
            keep=table.keep,
            stamps=table.stamps,
        )
        plan = plan_between(request, built, current)
        if current and current.is_view and not engine.session.dialect.has_schemas:
            plan.changes.retyped = []  # SQLite's views have no types.
        return diff(engine, plan)
